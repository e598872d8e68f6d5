"""Gemini's Interactions API. Its history is a list of steps."""

from functools import partial
from itertools import dropwhile
from typing import Any

from ..items import ASSISTANT, SYSTEM, USER, Item, Part, Reasoning, Reply, Request, Text
from ..items.json_text import canonical_base64
from ..items.values import Fields, as_count, as_fields, as_list, as_text, optional_fields, unwrap
from .dialect import (
    ContentReader,
    Dialect,
    Nesting,
    flatten,
    hint,
    inline_media,
    known_total,
    linked_media,
    opaque,
    read_payload,
    tool_call,
    tool_result,
)
from .responses import opaque_item

# The Responses API also has `input`. These tell the two apart.
_OWN_FIELDS = ("agent_config", "generation_config", "previous_interaction_id", "system_instruction")
_RESPONSES_FIELDS = ("instructions", "previous_response_id", "conversation")
_MEDIA = ("image", "audio", "video", "document")
_CONTENT = ("text", *_MEDIA)
_INPUT_STEPS = ("user_input", "system_input", "function_result")
_OWN_STEPS = (*_INPUT_STEPS, "model_output", "thought")
_SERVER_TOOLS = (
    "code_execution",
    "file_search",
    "google_maps",
    "google_search",
    "mcp_server_tool",
    "processing",
    "retrieval",
    "tool_search",
    "url_context",
)
_UNFINISHED = ("queued", "in_progress", "failed", "cancelled")


def _kind(value: Any) -> Any:
    fields = unwrap(value)
    if type(fields) is not dict or "role" in fields:
        return None
    return fields.get("type", "text" if "text" in fields else None)


def _parts(read_content: ContentReader, content: Any) -> list[Part]:
    """Read a step's content. Media bypasses ``read_content``, as other dialects use the same type names."""
    parts: list[Part] = []
    for block in [content] if isinstance(content, str) else as_list(content):
        parts += _media(as_fields(block)) if _kind(block) in _MEDIA else flatten(read_content([block]))
    return parts


def _media(block: Fields) -> list[Part]:
    if block.get("data") is not None:
        media = inline_media(block["type"], block.get("mime_type"), block["data"])
    elif block.get("uri") is not None:
        media = linked_media(block["type"], block["uri"])
    else:
        return opaque(block)
    settings = {key: block.get(key) for key in ("name", "processing", "channels", "sample_rate")}
    return [media, *hint(detail=block.get("resolution"), **settings)]


def _message(role: str, read_content: ContentReader, step: Fields) -> Item:
    tools = {key: step[key] for key in ("added_tools", "removed_tools") if step.get(key)}
    return Item(role, _parts(read_content, step.get("content")) + (opaque(tools) if tools else []))


def _thought(read_content: ContentReader, step: Fields) -> Item:
    summary = _parts(read_content, step.get("summary"))
    parts: list[Part] = [Reasoning(part.text) for part in summary if type(part) is Text]
    if signature := unwrap(step.get("signature")):
        parts.append(Reasoning(canonical_base64(signature), sealed=True))
    return Item(ASSISTANT, parts)


def _function_call(step: Fields) -> Item | None:
    if "call_id" in step or isinstance(step.get("arguments"), str):  # the Responses API's
        return None
    return Item(ASSISTANT, [tool_call(step.get("id"), step.get("name"), step.get("arguments") or {})])


def _function_result(read_content: ContentReader, step: Fields) -> Item:
    result = unwrap(step.get("result"))
    is_content = type(result) is list and all(_kind(block) in _CONTENT for block in result)
    payload = _parts(read_content, result) if is_content else read_payload(read_content, result)
    return tool_result(step.get("call_id"), payload, bool(step.get("is_error")))


def _request(body: Fields) -> Request | None:
    if "messages" in body or not ("input" in body or "previous_interaction_id" in body):
        return None
    if any(map(body.get, _RESPONSES_FIELDS)):
        return None
    steps, agent = unwrap(body.get("input")), body.get("agent")
    agent = agent if isinstance(agent, str) else None  # Azure's Responses has an object of this name
    if type(steps) is dict:
        steps = [steps]
    first = _kind(steps[0]) if type(steps) is list and steps else None
    if not (first in _OWN_STEPS or first in _CONTENT or agent or any(map(body.get, _OWN_FIELDS))):
        return None
    if type(steps) is str or first in _CONTENT:
        steps = [{"type": "user_input", "content": steps}]
    return Request(
        as_list(steps),
        instructions=body.get("system_instruction"),
        tools=as_list(body.get("tools")),
        model=as_text(body.get("model")) or as_text(agent),
        previous_response_id=as_text(body.get("previous_interaction_id")),
    )


def _reply(body: Fields) -> Reply | None:
    if "status" not in body or not ("steps" in body or body.get("object") == "interaction"):
        return None
    # An interaction that is fetched again starts with its input.
    steps = list(dropwhile(lambda step: _kind(step) in _INPUT_STEPS, as_list(body.get("steps"))))
    status, usage = as_text(body["status"]), optional_fields(body.get("usage"))
    thoughts = as_count(usage.get("total_thought_tokens"))
    return Reply(
        [steps] if steps and status not in _UNFINISHED else [],
        id=as_text(body.get("id")),
        model=as_text(body.get("model")),
        finish_reasons=(status,),
        input_tokens=as_count(usage.get("total_input_tokens")),
        output_tokens=known_total(as_count(usage.get("total_output_tokens")), thoughts),
        reasoning_tokens=thoughts,
        cache_read_tokens=as_count(usage.get("total_cached_tokens")),
    )


DIALECT = Dialect(
    provider="gcp.gen_ai",
    operation="generate_content",
    entries={
        "user_input": Nesting(partial(_message, USER)),
        "system_input": Nesting(partial(_message, SYSTEM)),
        "model_output": Nesting(partial(_message, ASSISTANT)),
        "thought": Nesting(_thought),
        "function_call": _function_call,
        "function_result": Nesting(_function_result),
        **{
            f"{tool}_{step}": partial(opaque_item, ASSISTANT)
            for tool in _SERVER_TOOLS
            for step in ("call", "result")
            if f"{tool}_{step}" != "tool_search_call"  # the Responses API's reader serves both
        },
    },
    request=_request,
    reply=_reply,
    options={
        "agent_config": "agent_config",
        "generation_config": {"thinking_level": "reasoning_effort", "tool_choice": "tool_choice"},
    },
)
