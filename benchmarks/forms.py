"""A workload's calls in the forms that instrumentations give them."""

import base64
import dataclasses
import json

from opentelemetry.util.genai import types

from benchmarks.workloads import TOOLS, Call

FUNCTIONS = [types.FunctionToolDefinition(**tool["function"]) for tool in TOOLS]
_COMMON = {"gen_ai.provider.name": "openai", "gen_ai.request.model": "model", "server.address": "localhost"}


def _parts(message: dict) -> list:
    if message["role"] == "tool":
        return [types.ToolCallResponsePart(message["content"], message["tool_call_id"])]
    content = message["content"]
    parts = [
        types.TextPart(block["text"])
        if block["type"] == "text"
        else types.BlobPart(
            "image/png", "image", base64.b64decode(block["image_url"]["url"].partition(",")[2])
        )
        for block in ([{"type": "text", "text": content}] if isinstance(content, str) else content)
    ]
    for call in message.get("tool_calls", ()):
        function = call["function"]
        parts.append(
            types.ToolCallRequestPart(json.loads(function["arguments"]), function["name"], call["id"])
        )
    return parts


def _json(value) -> str:
    return json.dumps(
        dataclasses.asdict(value), separators=(",", ":"), default=lambda b: base64.b64encode(b).decode()
    )


def as_bytes(value) -> bytes:
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False).encode()


def as_events(response: dict) -> list[bytes]:
    """Stream a reply that is only text: a word in each chunk, then the finish reason, then the usage."""
    first, *words = response["choices"][0]["message"]["content"].split(" ")
    deltas = [{"role": "assistant", "content": first}, *({"content": f" {word}"} for word in words)]
    choices = [{"index": 0, "delta": delta, "finish_reason": None} for delta in deltas]
    choices.append({"index": 0, "delta": {}, "finish_reason": "stop"})
    head = {"id": response["id"], "object": "chat.completion.chunk", "model": "model"}
    chunks = [{**head, "choices": [choice]} for choice in choices]
    chunks.append({**head, "choices": [], "usage": response["usage"]})
    return [*(b"data: %b\n\n" % as_bytes(chunk) for chunk in chunks), b"data: [DONE]\n\n"]


class Forms:
    """Converts each message once. The lists and the strings around them are new on every call."""

    def __init__(self) -> None:
        self._known: dict[int, tuple] = {}
        self._sent: dict[int, tuple] = {}

    def _converted(self, message: dict) -> tuple:
        if id(message) not in self._known:
            typed = types.InputMessage(message["role"], _parts(message))
            self._known[id(message)] = _json(typed), message
        return self._known[id(message)]

    def bare_attributes(self, call: Call) -> dict:
        return {
            **_COMMON,
            "gen_ai.operation.name": "chat",
            "gen_ai.conversation.id": call.conversation,
            "gen_ai.response.id": call.response_id,
            "gen_ai.response.finish_reasons": ("stop",),
            "gen_ai.usage.input_tokens": call.input_tokens,
            "gen_ai.usage.cache_read.input_tokens": call.cached_tokens,
            "gen_ai.usage.output_tokens": 60,
        }

    def json_attributes(self, call: Call) -> dict:
        reply = types.OutputMessage("assistant", _parts(call.reply), "stop")
        return {
            **self.bare_attributes(call),
            "gen_ai.input.messages": f"[{','.join(self._converted(m)[0] for m in call.messages)}]",
            "gen_ai.output.messages": f"[{_json(reply)}]",
            "gen_ai.tool.definitions": f"[{','.join(map(_json, FUNCTIONS))}]",
        }

    def flattened_attributes(self, call: Call) -> dict:
        """OpenInference's form, without the raw request that it may record beside it."""
        fields = {
            "openinference.span.kind": "LLM",
            "llm.model_name": "model",
            "session.id": call.conversation,
        }
        fields["llm.finish_reason"] = "stop"
        fields["llm.token_count.prompt"] = call.input_tokens
        fields["llm.token_count.prompt_details.cache_read"] = call.cached_tokens
        for side, messages in (("input", call.messages), ("output", [call.reply])):
            for index, message in enumerate(messages):
                fields |= {f"llm.{side}_messages.{index}.message.{k}": v for k, v in _flattened(message)}
        return fields | {f"llm.tools.{n}.tool.json_schema": json.dumps(tool) for n, tool in enumerate(TOOLS)}

    def request_bytes(self, call: Call) -> bytes:
        for message in call.messages:
            if id(message) not in self._sent:
                self._sent[id(message)] = as_bytes(message), message
        messages = b",".join(self._sent[id(message)][0] for message in call.messages)
        return b'{"messages":[%b],"model":"model","tools":%b}' % (messages, as_bytes(TOOLS))

    def bodies(self, call: Call) -> tuple[dict, dict]:
        usage = {"prompt_tokens": call.input_tokens, "completion_tokens": 60}
        usage["prompt_tokens_details"] = {"cached_tokens": call.cached_tokens}
        choices = [{"index": 0, "message": call.reply, "finish_reason": "stop"}]
        response = {"id": call.response_id, "choices": choices, "usage": usage}
        return {"model": "model", "messages": call.messages, "tools": TOOLS}, response


def _flattened(message: dict):
    yield "role", message["role"]
    if isinstance(message["content"], str):
        yield "content", message["content"]
    else:
        text, image = message["content"]
        yield "contents.0.message_content.type", "text"
        yield "contents.0.message_content.text", text["text"]
        yield "contents.1.message_content.type", "image"
        yield "contents.1.message_content.image.image.url", image["image_url"]["url"]
    if "tool_call_id" in message:
        yield "tool_call_id", message["tool_call_id"]
    for index, call in enumerate(message.get("tool_calls", ())):
        yield f"tool_calls.{index}.tool_call.id", call["id"]
        yield f"tool_calls.{index}.tool_call.function.name", call["function"]["name"]
        yield f"tool_calls.{index}.tool_call.function.arguments", call["function"]["arguments"]
