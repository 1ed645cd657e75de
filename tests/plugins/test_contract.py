"""Our own backends pass the check that plugin authors are given. vLLM's turn is in test_vllm.py."""

import json
from pathlib import Path

import pytest

from msop_harness.testing import check_backend, make_context
from support.local import VISION
from support.providers import Anthropic, Chat, Gemini, OpenAI

FUNCTION = """
from msop_harness.api import Response

def answer(request):
    if "Count" in request.messages[0].text:
        return Response("1 " * request.generation.max_tokens, "truncated")
    return {"can_fly": True}
"""


@pytest.fixture
def context(work):
    return make_context(work.path)


def scripted(server, word_for_length):
    def script(body):
        return server.message("1 2 3", word_for_length) if "Count" in body else json.dumps({"can_fly": True})

    server.script = script
    return server


@pytest.mark.parametrize(
    ("provider", "settings", "word_for_length"),
    [
        (Chat, "", "length"),
        (OpenAI, "", "length"),
        (OpenAI, ",api=responses", "length"),
        (Anthropic, "", "max_tokens"),
        (Gemini, "", "MAX_TOKENS"),
    ],
)
def test_the_providers(context, provider, settings, word_for_length):
    with scripted(provider(), word_for_length) as server:
        check_backend(f"{server.model}{settings},api_key=sk-0123456789", context)
    assert len(server.batches) == 1


def test_python(context):
    Path("mine.py").write_text(FUNCTION)
    check_backend("python:mine.py:answer", context)


def test_ray(context):
    pytest.importorskip("ray")
    with scripted(Chat(), "length") as server:
        check_backend(f"ray:{server.model}", context)
    assert server.calls


@pytest.mark.weights
def test_transformers(context):
    pytest.importorskip("torch")
    check_backend(f"transformers:{VISION},image_size=512,logprobs=true", context)
