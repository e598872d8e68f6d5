"""The message format of OpenTelemetry's GenAI conventions."""

from typing import Any

from ...errors import IncompleteError
from ..items import Part, Reasoning, Reply, Text, ToolCall
from ..items.values import Fields, as_fields, as_list, as_text
from .dialect import (
    ContentReader,
    Dialect,
    Nesting,
    Pieces,
    inline_media,
    linked_media,
    modality_of,
    read_payload,
    tool_call,
    tool_result,
)


def _recorded(block: Fields, key: str) -> Any:
    """Return a required field. If it is missing, the instrumentation hid the content, so we raise."""
    if key not in block:
        raise IncompleteError(f"a part has no {key}")
    return block[key]


def _text(block: Fields) -> Pieces | None:
    text = block.get("content")
    if type(text) is str:
        return [Text(text)]
    return None if "text" in block else [Text(as_text(_recorded(block, "content")))]


def _modality(block: Fields) -> str:
    return modality_of(block.get("mime_type") or block.get("modality"))


def _tool_result(read_content: ContentReader, block: Fields) -> Pieces:
    payload = block["result"] if "result" in block else _recorded(block, "response")
    return [tool_result(block.get("id"), read_payload(read_content, payload))]


def _reasoning(block: Fields) -> Pieces | None:
    return [Reasoning(as_text(block["content"]))] if "content" in block else None


def text_first(parts: list[Part], blocks: Any) -> list[Part]:
    """Move a turn's tool calls after its text: instrumentations of Chat Completions list the calls first."""
    if len(parts) > 1 and type(parts[0]) is ToolCall and type(parts[-1]) is Text and _is_ours(blocks):
        return sorted(parts, key=lambda part: type(part) is ToolCall)
    return parts


def _is_ours(blocks: Any) -> bool:
    return as_fields(as_list(blocks)[0]).get("type") == "tool_call"


def output_messages(messages: Any) -> Reply:
    """Read each output message as one choice. The finish reason ``error`` means a broken stream: no reply."""
    choices = [as_fields(message) for message in as_list(messages)]
    reasons = tuple([as_text(choice.get("finish_reason")) for choice in choices])
    if "error" in reasons:
        return Reply([], finish_reasons=reasons)
    return Reply([[{**choice, "role": "assistant"}] for choice in choices], finish_reasons=reasons)


DIALECT = Dialect(
    blocks_by_type={
        "text": _text,
        "reasoning": _reasoning,
        "thinking": _reasoning,
        "tool_call": lambda block: [tool_call(block.get("id"), block.get("name"), block.get("arguments"))],
        "tool_call_response": Nesting(_tool_result),
        "blob": lambda block: [
            inline_media(_modality(block), block.get("mime_type"), _recorded(block, "content"))
        ],
        "uri": lambda block: [linked_media(_modality(block), _recorded(block, "uri"))],
        "file": lambda block: [linked_media(_modality(block), _recorded(block, "file_id"))],
    },
)
