"""JSON mode, tool calls and token probabilities, through each real SDK."""

import asyncio
import json
import math

import pytest
from pydantic import TypeAdapter

from msop_harness import open_model
from msop_harness.api import Message, Request
from support.providers import Anthropic, Chat, Gemini, OpenAI, number_in
from support.workspace import SCHEMA

FUNCTION = {"name": "answer", "description": "Give the answer."}


def conforms(value, kind):
    """By the SDK's own types, which hold no key that the provider does not document."""

    def read(value):
        if isinstance(value, dict):
            return {key: read(item) for key, item in value.items()}
        return [read(item) for item in value] if hasattr(value, "__next__") or isinstance(value, list) else value

    adapter = TypeAdapter(kind)
    return read(adapter.validate_python(value)) == value


def sent(work, api, decoding, model=None):
    result = work.run(work.task(1), model or api.model, "--decoding", decoding)
    assert (result.value("full_match"), result.lines[0]["usage"]["output_tokens"]) == (1, 20), result.err
    return api.taken()[-1]


def test_chat_completions(work):
    from openai.types.chat.completion_create_params import CompletionCreateParamsNonStreaming as Params

    with OpenAI() as api:
        plain, tool = (sent(work, api, decoding).body for decoding in ("json", "tool"))
    assert plain["response_format"] == {"type": "json_object"}
    assert "response_format" not in tool
    assert tool["tools"] == [{"type": "function", "function": FUNCTION | {"parameters": SCHEMA, "strict": True}}]
    assert tool["tool_choice"] == {"type": "function", "function": {"name": "answer"}}
    assert conforms(plain, Params)
    assert conforms(tool, Params)


def test_the_responses_api(work):
    from openai.types.responses.response_create_params import ResponseCreateParamsNonStreaming as Params

    with OpenAI() as api:
        model = f"{api.model},api=responses,reasoning_effort=low,seed=1"
        calls = [sent(work, api, decoding, model) for decoding in ("free", "json", "tool", "constrained")]
    free, plain, tool, constrained = (call.body for call in calls)
    assert all(call.path == "/v1/responses" and conforms(call.body, Params) for call in calls)
    assert (free["store"], free["reasoning"], free["max_output_tokens"]) == (False, {"effort": "low"}, 4096)
    assert plain["text"] == {"format": {"type": "json_object"}}
    assert "text" not in free | tool
    assert constrained["text"]["format"] == {"type": "json_schema", "name": "answer", "schema": SCHEMA, "strict": True}
    assert tool["tools"] == [FUNCTION | {"type": "function", "parameters": SCHEMA, "strict": True}]
    assert tool["tool_choice"] == {"type": "function", "name": "answer"}


@pytest.mark.parametrize(
    ("name", "paths"),
    [
        ("gpt-5.6", ["/v1/responses"]),
        ("gpt-6-sol", ["/v1/responses"]),
        ("gpt-5.6,reasoning_effort=none", ["/v1/chat/completions"]),
        ("my-deployment", ["/v1/chat/completions", "/v1/responses"]),
    ],
)
def test_a_reasoning_model_s_tool_goes_to_the_responses_api(work, name, paths):
    with OpenAI() as api:
        api.reasons = True
        result = work.run(work.task(1), api.model.replace(":m", f":{name}"), "--decoding", "tool")
    assert result.value("full_match") == 1
    assert [call.path for call in api.calls] == paths


def test_the_responses_api_s_endings(work, mock):
    replies = [mock.message(None, "length"), mock.message("", "content_filter"), mock.message(None, refusal="No.")]
    mock.script = lambda text: [*replies, mock.message(None)][number_in(text)]
    result = work.run(work.task(4), mock.model + ",api=responses,retries=0")
    assert [line["status"] for line in result.lines] == ["truncated", "refused", "refused", "failed"]


def test_anthropic_s_tool(work):
    from anthropic.types import ToolChoiceToolParam, ToolParam

    with Anthropic() as api:
        body = sent(work, api, "tool").body
    assert body["tools"] == [FUNCTION | {"input_schema": SCHEMA, "strict": True}]
    assert "output_config" not in body
    assert body["tool_choice"] == {"type": "tool", "name": "answer", "disable_parallel_tool_use": True}
    assert conforms(body["tools"][0], ToolParam)
    assert conforms(body["tool_choice"], ToolChoiceToolParam)


@pytest.mark.parametrize(
    ("name", "has_tool"),
    [("haiku-5-5", True), ("opus-5", True), ("opus-5-5", False), ("fable-5-1", False), ("opus-5,thinking=2048", False)],
)
def test_what_an_anthropic_model_lacks_is_no_row(work, name, has_tool):
    with Anthropic() as api:
        result = work.run(work.task(1), api.model.replace("sonnet-4-6", name), "--decoding", "free,json,tool")
    assert [row["decoding"] for row in result.rows] == ["free", "tool"][: 1 + has_tool]


def test_gemini(work):
    from google.genai import types

    with Gemini() as api:
        plain, tool = (sent(work, api, decoding).body for decoding in ("json", "tool"))
    assert plain["generationConfig"] == {"maxOutputTokens": 4096, "responseMimeType": "application/json"}
    assert tool["generationConfig"] == {"maxOutputTokens": 4096}
    assert types.Tool(**tool["tools"][0]).function_declarations[0].parameters_json_schema == SCHEMA
    assert types.ToolConfig(**tool["toolConfig"]).function_calling_config == types.FunctionCallingConfig(
        mode="ANY", allowed_function_names=["answer"]
    )


@pytest.mark.parametrize("batch", ["false", "true"])
@pytest.mark.parametrize("kind", [Chat, OpenAI, Anthropic, Gemini])
def test_a_tool_s_arguments_are_restored_and_scored(work, kind, batch):
    item = {"type": "object", "properties": {"note": {"type": "string"}, "n": {"type": "integer"}}, "required": ["n"]}
    schema = {"type": "array", "items": {"$ref": "#/$defs/item"}, "$defs": {"item": item}}
    task = work.task([{"id": "a", "text": "x", "target": [{"n": 1}]}], schema=schema)
    with kind() as api:
        api.script = lambda text: json.dumps({"value": [{"n": 1} | ({"note": None} if kind is OpenAI else {})]})
        result = work.run(task, f"{api.model},batch={batch}", "--decoding", "tool")
    assert (result.value("full_match"), result.value("schema_valid")) == (1, 1)
    assert json.loads(result.lines[0]["restored"]) == [{"n": 1}]


def test_a_batch_holds_one_endpoint_s_requests(work):
    with OpenAI() as api:
        api.reasons = True
        model = api.model.replace(":m", ":gpt-5.6") + ",batch=true"
        result = work.run(work.task(2), model, "--decoding", "free,json,tool,constrained")
    assert [result.value("full_match", row) for row in range(4)] == [1] * 4
    assert [(batch[0]["url"], len(batch)) for batch in api.batches] == [
        ("/v1/chat/completions", 6),
        ("/v1/responses", 2),
    ]


@pytest.mark.parametrize(("kind", "settings"), [(Chat, ""), (Chat, ",api=responses"), (Anthropic, ""), (Gemini, "")])
def test_text_in_place_of_a_tool_call_is_not_scored_as_one_and_not_paid_again(work, kind, settings):
    with kind() as api:
        api.script = lambda text: api.message('{"n": 0}')
        results = [work.run(work.task(1), api.model + settings, "--decoding", "tool") for _ in range(2)]
    assert [result.rows[0]["failed"] for result in results] == [1, 1]
    assert "did not force the tool" in results[1].lines[0]["error"]
    assert len(api.calls) == 1


def test_a_decoding_that_the_server_lacks_is_no_miss_and_stops_no_other_row(work, mock):
    refusal = mock.error(400, "'response_format' of type 'json_schema' is not supported with this model.")
    mock.script = lambda text: refusal if "response_format" in text else '{"n": 0}'
    result = work.run(work.task(30), mock.model, "--decoding", "constrained,free")
    assert [(row["failed"], row["unsupported"]) for row in result.rows] == [(30, 0), (0, 0)]


def tokens(model):
    async def main():
        async with open_model(model) as opened:
            return [await opened.ask(Request((Message("user", ("x",)),))) for _ in range(2)]

    fresh, cached = asyncio.run(main())
    assert fresh.status == "ok"
    assert fresh.tokens == cached.tokens
    return [token[:2] for token in fresh.tokens]


@pytest.mark.parametrize(
    ("api", "asked"), [("chat", {"logprobs": True}), ("responses", {"include": ["message.output_text.logprobs"]})]
)
def test_openai_s_token_probabilities_spell_the_text(work, mock, api, asked):
    pieces = [(b'"', -0.5), (b"\xc3", -1.0), (b'\xa9"', -math.inf), (b"<|im_end|>", -0.25)]
    entries = [{"token": repr(piece), "bytes": list(piece), "logprob": logprob} for piece, logprob in pieces]
    mock.script = lambda text: reply
    (reply := mock.message('"é"')).body["choices"][0]["logprobs"] = {"content": entries}
    assert tokens(f"{mock.model},api={api},logprobs=true") == [('"', -0.5), ("", -1), ('é"', -9999)]
    assert mock.calls[0].body.items() >= asked.items()
    del entries[0]
    assert tokens(f"{mock.model},api={api},logprobs=true,max_tokens=9") == []


def test_gemini_s_token_probabilities(work):
    with Gemini() as api:
        chosen = [{"token": "[", "logProbability": -0.5}, {"token": "1]"}]
        (reply := api.message("[1]")).body["candidates"][0]["logprobsResult"] = {"chosenCandidates": chosen}
        api.script = lambda text: reply
        assert tokens(api.model + ",logprobs=true") == [("[", -0.5), ("1]", 0)]
    assert api.calls[0].body["generationConfig"]["responseLogprobs"] is True


LIST = {"type": "array", "items": SCHEMA}


@pytest.mark.parametrize(
    "schema",
    [LIST, {"$ref": "#/$defs/a", "$defs": {"a": LIST}}, {"anyOf": [LIST, SCHEMA]}, {"type": ["array", "null"]}, {}],
)
def test_a_list_is_not_asked_of_a_json_mode_that_writes_only_objects(work, mock, schema):
    rows = [{"id": "a", "text": "sample 1", "target": [{"n": 1}], "schema": schema}]
    result = work.run(
        work.task([*rows, {"id": "b", "text": "sample 2", "target": {"n": 2}}]), mock.model, "--decoding", "json"
    )
    assert [line["status"] for line in result.lines] == ["failed", "ok"]
    assert "Choose another --decoding" in result.lines[0]["error"]
    assert len(mock.calls) == 1


def test_an_object_is_asked_where_the_schema_would_also_take_a_list(work, mock):
    result = work.run(work.task(1, schema={"anyOf": [LIST, SCHEMA]}), mock.model, "--decoding", "json")
    assert result.value("full_match") == 1


def test_gemini_s_json_mode_writes_a_list(work):
    with Gemini() as api:
        api.script = lambda text: '[{"n": 1}]'
        task = work.task([{"id": "a", "text": "x", "target": [{"n": 1}]}], schema=LIST)
        assert work.run(task, api.model, "--decoding", "json").value("full_match") == 1
