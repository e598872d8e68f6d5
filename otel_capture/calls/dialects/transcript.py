"""Conversations as text for a person to read. Only the exchange ring uses this."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any
from zlib import crc32

from ..items import Hint, Item, Media, Opaque, Part, Reasoning, Reply, Request, Text, ToolCall
from ..items.json_text import JsonText, canonical_base64, canonical_json, is_shallow, loaded
from ..items.values import as_list, check_sharing, tidy
from . import read_entries, read_instructions, read_items, read_reply, read_tools

MAX_TEXT_CHARS = 100_000
_EMPTY_PROMPT = "[empty prompt]"
_MAX_ITEM_CHARS = 2_000_000  # for all items of one transcript; diffs leave out the items past it


@dataclass(slots=True)
class Transcript:
    prompt: str
    response: str = ""
    # For diffs: each item, and the render options by name.
    items: list[str] = field(default_factory=list)
    render: dict[str, str] = field(default_factory=dict)


def prompt_text(transcript: Any) -> str:
    """A string, or messages or a request in any dialect, as text. It never raises, and is never blank."""
    return _shown(_prompt_text, transcript, _EMPTY_PROMPT)


def response_text(turn: Any) -> str:
    """A provider's reply, or an object with ``text``, ``tool_requests`` and ``stop_reason``, as text.

    It never raises, and is never blank.
    """
    return _shown(_response_text, turn, _empty(None))


def _shown(to_text: Callable[[Any], str], value: Any, placeholder: str) -> str:
    try:
        check_sharing(value)
        text = "" if value is None else value if isinstance(value, str) else to_text(value)
    except Exception:
        text = _fallback(value)
    return cut(text) if text.strip() else placeholder


def _prompt_text(conversation: Any) -> str:
    return "\n\n".join(map(item_text, read_items(conversation)))


def _response_text(turn: Any) -> str:
    if _get(turn, "tool_requests") is None:
        try:
            return reply_text(read_reply(turn)[0])
        except TypeError:
            if _get(turn, "text") is None and _get(turn, "stop_reason") is None:
                raise
    parts: list[Part] = [Text(str(_get(turn, "text") or ""))]
    for request in _get(turn, "tool_requests") or ():
        parts.append(ToolCall("", str(_get(request, "name")), "", _get(request, "arguments")))
    text = _parts_text(parts)
    return text if text.strip() else _empty(_get(turn, "stop_reason"))


def reply_text(reply: Reply) -> str:
    choices = [
        [part for item in read_entries(entries, []) for part in item.parts]
        for entries in reply.choices[: len(reply.finish_reasons) or None]
    ]
    text = "\n\n[another choice]\n".join(map(_parts_text, choices))
    return cut(text) if text.strip() else _empty(", ".join(reply.finish_reasons))


def transcribe(request: Request | None) -> Transcript:
    if request is None:
        return Transcript("[the prompt was not recorded whole]")
    try:
        instructions = read_instructions(loaded(request.instructions))
        items = [item_text(item) for item in read_entries(as_list(loaded(request.messages)), instructions)]
        render = {
            "model": request.model,
            "tools": canonical_json(read_tools(loaded(request.tools)), sort_keys=False),
            "options": canonical_json(tidy(request.options), sort_keys=False),
        }
    except Exception:
        return Transcript(_fallback(request.messages))
    transcript = Transcript(cut("\n\n".join(items)) or _EMPTY_PROMPT, render=render)
    room = _MAX_ITEM_CHARS
    for text in items:
        room -= len(text)
        if room < 0:
            break
        transcript.items.append(text)
    return transcript


def item_text(item: Item) -> str:
    return f"[{item.role} {item.name}".rstrip() + f"]\n{_parts_text(item.parts)}"


def cut(text: str) -> str:
    """Shorten a long text by removing its middle, as the instructions and the latest turns matter most."""
    if len(text) <= MAX_TEXT_CHARS:
        return text
    half = MAX_TEXT_CHARS // 2 - 40
    return f"{text[:half]}\n[... {len(text) - 2 * half} characters truncated ...]\n{text[-half:]}"


def _parts_text(parts: list[Part]) -> str:
    lines = [_part_text(part) for part in parts if type(part) is not ToolCall]
    calls = [_part_text(part) for part in parts if type(part) is ToolCall]
    return "\n".join(filter(None, [*lines, "[tool calls]", *calls] if calls else lines))


def _part_text(part: Part) -> str:
    if isinstance(part, Text):
        return part.text if part.source is None else _as_sent(part.source)
    if isinstance(part, ToolCall):
        return f"{part.name}({_as_sent(part.source)})" + (f" [id {part.id}]" if part.id else "")
    if isinstance(part, Reasoning):
        return "[sealed reasoning]" if part.sealed else f"[reasoning] {part.text}"
    if isinstance(part, Media):
        content = canonical_base64(part.content) if part.inline else str(part.content)
        return f"[{part.type} {crc32(content.encode(errors='surrogatepass')):08x}]"
    if isinstance(part, (Opaque, Hint)):
        return part.json
    return f"[{'error' if part.is_error else 'result'} of {part.call_id or 'a call'}]"


def _as_sent(value: Any) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    try:
        return canonical_json(value, sort_keys=False)
    except (TypeError, ValueError):
        return _fallback(value)


def _get(value: Any, name: str) -> Any:
    return value.get(name) if isinstance(value, dict) else getattr(value, name, None)


def _empty(stop_reason: Any) -> str:
    return cut(f"[empty reply; stop reason: {stop_reason or 'unknown'}]")


def _fallback(value: Any) -> str:
    with suppress(Exception):
        if type(value) is JsonText:
            value = value.text
        check_sharing(value)
        if is_shallow(value):
            return cut(value if isinstance(value, str) else repr(value))
    return f"[unreadable {type(value).__name__}]"
