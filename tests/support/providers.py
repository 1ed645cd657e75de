"""The far side of each provider's API. `script` maps a request's text to the answer's text, or to a whole `Reply`."""

import json
import re
from datetime import UTC, datetime

from .rules import anthropic_faults, gemini_faults, openai_faults
from .server import Reply, Server


def number_in(text):
    return int(re.search(r"sample (\d+)", text)[1])


def right_answer(text):
    return json.dumps({"n": number_in(text)})


def _lines(values):
    return b"\n".join(json.dumps(value).encode() for value in values)


class Provider(Server):
    def __init__(self):
        super().__init__()
        self.script = right_answer
        self.batches = []
        self.batches_end = True
        self.listed = []
        """What the provider's list tells of each batch, the newest first."""

    def complete(self, body):
        if refusal := next(self.faults(body), None):
            return self.error(400, refusal)
        result = self.script(json.dumps(body))
        if isinstance(result, Reply):
            return result
        return self.tool_call(result) if "tools" in body else self.message(result)

    def batch_results(self, number, key, request):
        """In reverse, since no provider keeps the order."""
        return [(entry[key], self.complete(entry[request])) for entry in reversed(self.batches[int(number)])]


class Chat(Provider):
    """A compatible server, which takes any schema; with `strict`, OpenAI itself."""

    strict = False
    reasons = False
    """Whether its model reasons unless it is told not to."""

    @property
    def model(self):
        return f"openai:m,base_url={self.url}/v1" + ",dialect=openai" * self.strict

    def message(self, text, end="stop", **more):
        choice = {"index": 0, "message": {"role": "assistant", "content": text, **more}, "finish_reason": end}
        usage = {"prompt_tokens": 100, "completion_tokens": 20, "prompt_tokens_details": {"cached_tokens": 40}}
        return Reply(
            {"model": "m", "choices": [choice], "usage": usage | {"completion_tokens_details": {"reasoning_tokens": 5}}}
        )

    def tool_call(self, arguments, end="tool_calls"):
        call = {"id": "c", "type": "function", "function": {"name": "answer", "arguments": arguments}}
        return self.message(None, end, tool_calls=[call])

    def complete(self, body):
        reply = super().complete(body)
        return Reply(_as_response(reply.body)) if "input" in body and "choices" in reply.body else reply

    def error(self, status, message, code=None, headers=None):
        return Reply(
            {"error": {"message": message, "type": "error", "param": None, "code": code}}, status, headers or {}
        )

    def faults(self, body):
        if None in body.values():
            yield "null is no value"
        form = body.get("response_format") or body.get("text", {}).get("format", {})
        schemas = [tool.get("function", tool)["parameters"] for tool in body.get("tools", ())]
        if any(schema.get("type") != "object" for schema in schemas):
            yield "Invalid schema for function 'answer': it must be an object"
        if not self.strict:
            return
        schemas += [form.get("json_schema", form)["schema"]] if form.get("type") == "json_schema" else []
        yield from (f"Invalid schema for response_format: {fault}" for each in schemas for fault in openai_faults(each))
        if form.get("type") == "json_object" and "json" not in str(body.get("messages") or body["input"]).lower():
            yield "'messages' must contain the word 'json' in some form"
        if self.reasons and "tools" in body and "messages" in body and body.get("reasoning_effort") != "none":
            yield "Function tools with reasoning_effort are not supported here. Use /v1/responses."

    def answer(self, call):
        if "/chat/completions" in call.path or "/responses" in call.path:
            return self.complete(call.body)
        if call.path == "/v1/files":
            self.uploaded = [json.loads(line) for line in call.content.splitlines() if line.startswith(b'{"custom_id"')]
            return {"id": f"file-{len(self.calls)}"}
        if call.path.startswith("/v1/batches?"):
            return {"data": self.listed, "has_more": False}
        if call.path == "/v1/batches":
            if {entry["url"] for entry in self.uploaded} != {call.body["endpoint"]}:
                return self.error(400, "a batch has one endpoint")
            self.listed.insert(0, {"id": str(len(self.batches)), "input_file_id": call.body["input_file_id"]})
            self.batches.append(self.uploaded)
            return self.listed[0]
        number = call.path.split("/")[3]
        if call.path.startswith("/v1/batches/"):
            return {
                "id": number,
                "status": "completed" if self.batches_end else "in_progress",
                "output_file_id": number,
            }
        results = self.batch_results(number, "custom_id", "body")
        return _lines({"custom_id": key, "response": {"status_code": r.status, "body": r.body}} for key, r in results)


def _as_response(completion):
    """A chat completion in the shape of the Responses API."""
    choice, output = completion["choices"][0], [{"type": "reasoning", "summary": [{"text": '{"n": -1}'}]}]
    message = choice["message"]
    output += [{"type": "function_call", "call_id": "c", **call["function"]} for call in message.get("tool_calls", ())]
    if message.get("refusal"):
        output.append({"type": "message", "content": [{"type": "refusal", "refusal": message["refusal"]}]})
    if message["content"] is not None:
        logprobs = choice.get("logprobs", {}).get("content")
        output.append(
            {"type": "message", "content": [{"type": "output_text", "text": message["content"], "logprobs": logprobs}]}
        )
    reason = {"length": "max_output_tokens", "content_filter": "content_filter"}.get(choice["finish_reason"])
    usage = {"input_tokens": 100, "input_tokens_details": {"cached_tokens": 40}}
    return {
        "object": "response",
        "model": "m",
        "status": "incomplete" if reason else "completed",
        "incomplete_details": reason and {"reason": reason},
        "error": None,
        "output": output,
        "usage": usage | {"output_tokens": 20, "output_tokens_details": {"reasoning_tokens": 5}},
    }


class OpenAI(Chat):
    strict = True


class Anthropic(Provider):
    @property
    def model(self):
        return f"anthropic:claude-sonnet-4-6,base_url={self.url}"

    def message(self, text, end="end_turn"):
        content = [{"type": "thinking", "thinking": '{"n": -1}', "signature": "s"}, {"type": "text", "text": text}]
        usage = {
            "input_tokens": 60,
            "cache_read_input_tokens": 40,
            "cache_creation_input_tokens": None,
            "output_tokens": 20,
        }
        usage["output_tokens_details"] = {"thinking_tokens": 5}
        return Reply({"type": "message", "model": "m", "content": content, "stop_reason": end, "usage": usage})

    def tool_call(self, arguments, end="tool_use"):
        reply = self.message("Here it is.", end)
        reply.body["content"].append({"type": "tool_use", "id": "c", "name": "answer", "input": json.loads(arguments)})
        return reply

    def error(self, status, message, code=None, headers=None):
        kind = "invalid_request_error" if status == 400 else "api_error"
        error = {"type": kind, "message": message, "details": {"error_code": code}}
        return Reply({"type": "error", "error": error}, status, headers or {})

    def faults(self, body):
        yield from (f"{key} is not supported" for key in ("temperature", "top_p") if key in body)
        if "max_tokens" not in body or any(message["role"] == "system" for message in body["messages"]):
            yield "malformed request"
        if "format" in body.get("output_config", {}):
            faults = anthropic_faults(body["output_config"]["format"]["schema"])
            yield from (f"output_config.format.schema: {fault}" for fault in faults)
        for tool in body.get("tools", ()):
            yield from (f"tools.0.input_schema: {fault}" for fault in anthropic_faults(tool["input_schema"]))

    def answer(self, call):
        if "/batches" not in call.path:
            return self.complete(call.body)
        if call.method == "POST":
            counts, now = {"processing": len(call.body["requests"]), "succeeded": 0}, datetime.now(UTC).isoformat()
            self.listed.insert(0, {"id": str(len(self.batches)), "created_at": now, "request_counts": counts})
            self.batches.append(call.body["requests"])
            return self.listed[0]
        if "/batches?" in call.path:
            return {"data": self.listed, "has_more": False}
        number = call.path.split("/")[4]
        if not call.path.endswith("/results"):
            status = "ended" if self.batches_end else "in_progress"
            return {"id": number, "processing_status": status, "results_url": f"{self.url}{call.path}/results"}
        return _lines(
            {
                "custom_id": key,
                "result": {"type": "succeeded", "message": r.body}
                if r.status == 200
                else {"type": "errored", "error": r.body},
            }
            for key, r in self.batch_results(number, "custom_id", "params")
        )


class Gemini(Provider):
    @property
    def model(self):
        return f"gemini:gemini-3.5-flash,base_url={self.url}"

    def message(self, text, end="STOP"):
        content = {"role": "model", "parts": [{"text": '{"n": -1}', "thought": True}, {"text": text}]}
        usage = {
            "promptTokenCount": 100,
            "cachedContentTokenCount": 40,
            "candidatesTokenCount": 15,
            "thoughtsTokenCount": 5,
        }
        return Reply(
            {
                "candidates": [{"content": content, "finishReason": end, "continuationToken": "eA=="}],
                "usageMetadata": usage,
                "modelVersion": "m",
            }
        )

    def tool_call(self, arguments, end="STOP"):
        reply = self.message("", end)
        call = {"functionCall": {"name": "answer", "args": json.loads(arguments)}, "thoughtSignature": "eA=="}
        reply.body["candidates"][0]["content"]["parts"][1] = call
        return reply

    def error(self, status, message, code=None, headers=None):
        details = [{"reason": code}, *({"retryDelay": f"{value}s"} for value in (headers or {}).values())]
        return Reply({"error": {"code": status, "message": message, "status": "ERROR", "details": details}}, status)

    def faults(self, body):
        config = body.get("generationConfig", {})
        if "responseJsonSchema" in config:
            yield from (f"Invalid schema: {fault}" for fault in gemini_faults(config["responseJsonSchema"]))
            if config["responseMimeType"] != "application/json":
                yield "a schema needs the JSON media type"
        for tool in body.get("tools", ()):
            schema = tool["functionDeclarations"][0]["parametersJsonSchema"]
            yield from (f"Invalid schema: {fault}" for fault in gemini_faults(schema))
            if schema.get("type") != "object" or "responseMimeType" in config:
                yield "parameters are an object, and a forced call takes no media type"

    def answer(self, call):
        if ":generateContent" in call.path:
            return self.complete(call.body)
        if call.path.startswith("/upload/"):
            return Reply({}, headers={"x-goog-upload-url": f"{self.url}/content"})
        if call.path == "/content":
            self.uploaded = list(map(json.loads, call.content.splitlines()))
            return Reply({"file": {"name": f"files/input{len(self.calls)}"}}, headers={"x-goog-upload-status": "final"})
        if ":batchGenerateContent" in call.path:
            named = {"displayName": call.body["batch"]["displayName"]}
            self.listed.insert(0, {"name": f"batches/{len(self.batches)}", "metadata": named})
            self.batches.append(self.uploaded)
            return self.listed[0]
        if call.path.endswith("/batches"):
            return {"operations": self.listed}
        number = re.search(r"/(?:batches|files)/(\d+)", call.path)[1]
        if "/batches/" in call.path:
            state = "BATCH_STATE_SUCCEEDED" if self.batches_end else "BATCH_STATE_RUNNING"
            return {
                "name": f"batches/{number}",
                "metadata": {"state": state, "output": {"responsesFile": f"files/{number}"}},
            }
        results = self.batch_results(number, "key", "request")
        return _lines(
            {"key": key, "response": r.body} if r.status == 200 else {"key": key} | r.body for key, r in results
        )
