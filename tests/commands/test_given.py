"""Nothing that a caller gives is ignored, and no key is written."""

import asyncio
import json

import pytest

import msop_harness
from msop_harness.api import InputError

ECHO = """
class Echo:
    def __init__(self, spec, context):
        self.text = " ".join(map(str, spec.settings.values()))

    async def generate(self, request):
        return Response(str(len(self.text)))

@hookimpl
def msop_backends():
    return {"echo": Echo}
"""
KEY = "canary-0123456789"


@pytest.mark.parametrize(
    "setting",
    [f"{name}={KEY}" for name in "apikey API_KEY x-api-key token hf_token my_token key aws_secret_access_key".split()]
    + [f"extra={json.dumps(value)}" for value in ({"a": [{"apiKey": KEY}]}, {"Authorization": KEY}, [f"Bearer {KEY}"])]
    + [f"url=https://me:{KEY}@host/v1", f"proxy=http://host/?sig={KEY}", f"other=sk-{KEY}"]
    + [f'fallback="openai:m,api_key={KEY}"'],
)
def test_no_key_is_written_wherever_it_stands(work, install, setting):
    install("echo", ECHO)
    result = work.run(work.task(1), f"echo:m,{setting}")
    written = b"".join(
        file.read_bytes() for folder in ("cache", result.folder) for file in (work.path / folder).glob("*.*")
    )
    assert result.status == 0 and b"canary" not in written + (result.out + result.err).encode()


@pytest.mark.parametrize(("name", "cached"), [("stop_token", False), ("my_token", False), ("hf_token", True)])
def test_a_setting_that_is_only_named_like_a_key_is_in_the_cache_key(work, install, name, cached):
    install("echo", ECHO)
    lines = [work.run(work.task(1), f"echo:m,{name}={value}").lines[0] for value in ("a", "bb")]
    assert lines[1]["cached"] == cached


def test_a_field_may_be_called_password(work, mock):
    metrics = [{"structure": {"rules": {"password": "ignore"}}}]
    task = work.task([{"text": "sample 1", "target": {"password": "x"}}], metrics=metrics, schema={"type": "object"})
    assert work.run(task, mock.model).rows[0]["scoring"][0]["settings"] == {"rules": {"password": "ignore"}}


@pytest.mark.parametrize(
    "flags",
    [("--limit", 1, "--limit=2"), ("--set", "version=1", "--set", "version=2")],
)
def test_a_value_that_a_later_one_replaces_is_warned_of(work, mock, flags):
    result = work.run(work.task(), mock.model, *flags)
    assert result.status == 0 and "The last one counts" in result.err


def test_a_misspelt_hook_and_a_wrong_result_are_named(work, install):
    install("sloppy", "@hookimpl\ndef msop_backend():\n    pass\n@hookimpl\ndef msop_metrics():\n    return [1]")
    said = work.cli("ls").err
    assert "Did you mean 'msop_backends'" in said and "msop_metrics must return a dict" in said


def test_the_other_functions_check_their_types(work):
    task = msop_harness.load_task(work.task())
    for call in (
        lambda: msop_harness.load_task(3),
        lambda: msop_harness.load_task("t.yaml", overrides=["a"]),
        lambda: msop_harness.load_results(["a", "b"]),
        lambda: task.score(next(task.samples()), {"n": 0}),
        lambda: asyncio.run(msop_harness.open_model("openai:m", max_cost="much").__aenter__()),
    ):
        with pytest.raises(InputError):
            call()
