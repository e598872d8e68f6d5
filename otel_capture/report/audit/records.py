"""The prose in one span or log record: where it is and how long, never what it says."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from ... import attributes
from ...redaction.names import is_identifier
from ...redaction.prose import is_prose, text_size
from ...redaction.recognition import has_genai_content, has_genai_keys, is_genai_span
from ..input.formats import Json
from ..model.errors import BadInput
from ..model.values import scope_name

SPAN, LOG = "span", "log"
# A key or a scope can itself be a sentence.
_WITHHELD = "(not shown)"
# Long by nature on any span; but a model's error quotes the prompt.
_ERROR_KEYS = ("exception.message", "exception.stacktrace", "error.message")
_WRONG_SHAPE = (TypeError, KeyError, AttributeError, RecursionError)


class Passage(NamedTuple):
    place: str
    key: str | None
    chars: int


@dataclass(slots=True)
class ProseRecord:
    signal: str
    passages: list[Passage]
    is_genai: bool
    has_genai_content: bool
    """Then it is filtered even in a scope that is spared."""
    was_filtered: bool
    scope: str = ""


def span_prose(span: Any) -> ProseRecord | None:
    try:
        fields = _fields(span)
        passages = [
            *_text("name", span.get("name")),
            *_text("status description", (span.get("status") or {}).get("message")),
            *_attributes("attribute", fields),
        ]
        for event in span.get("events") or ():
            passages += [*_text("event name", event.get("name")), *_attributes("event", _fields(event))]
        for link in span.get("links") or ():
            passages += _attributes("link", _fields(link))
        return _record(SPAN, passages, fields, is_genai_span("", str(span.get("name") or "")))
    except _WRONG_SHAPE:
        raise BadInput("its attributes, events, links or status are not as OTLP has them") from None


def log_prose(record: Any) -> ProseRecord | None:
    try:
        fields = _fields(record)
        name = str(record.get("eventName") or fields.get("event.name") or "")
        passages = [
            *_text("body", _plain(record.get("body"))),
            *_text("event name", record.get("eventName")),
            *_attributes("attribute", fields),
        ]
        return _record(LOG, passages, fields, is_identifier(name) and has_genai_keys([name]))
    except _WRONG_SHAPE:
        raise BadInput("its attributes or body are not as OTLP has them") from None


def place_records(records: list[ProseRecord], _: Any, scope: Any) -> None:
    name = scope_name(scope) or ""
    for record in records:
        record.scope = name if not name or is_identifier(name.removeprefix("@")) else _WITHHELD
        record.is_genai = record.is_genai or is_genai_span(name, "")
        if not record.is_genai:
            record.passages = [passage for passage in record.passages if passage.key not in _ERROR_KEYS]


def _record(signal: str, passages: list[Passage], fields: Json, has_genai_name: bool) -> ProseRecord | None:
    if not passages:
        return None
    is_genai = has_genai_name or has_genai_keys(fields)
    was_filtered = attributes.COUNT_REMOVED_FIELDS in fields
    return ProseRecord(signal, passages, is_genai, has_genai_name or has_genai_content(fields), was_filtered)


def _text(place: str, value: Any) -> Iterator[Passage]:
    if is_prose("", value):
        yield Passage(place, None, text_size(value))


def _attributes(place: str, fields: Json) -> Iterator[Passage]:
    for key, value in fields.items():
        if is_prose("" if key in _ERROR_KEYS else key, value):
            yield Passage(place, key if is_identifier(key) else _WITHHELD, text_size(value))
        yield from _text(f"{place} key", key)


def _fields(holder: Any) -> Json:
    """A key that is repeated, as some exporters allow, has the longest of its values."""
    fields: Json = {}
    for entry in holder.get("attributes") or ():
        key, value = str(entry["key"]), _plain(entry.get("value"))
        fields[key] = max(fields[key], value, key=text_size) if key in fields else value
    return fields


def _plain(typed: Any) -> Any:
    """An OTLP value as the SDK had it, as far as its text goes."""
    if type(typed) is not dict:
        return typed
    if array := typed.get("arrayValue"):
        return list(map(_plain, array.get("values") or ()))
    if entries := typed.get("kvlistValue"):
        inner = _fields({"attributes": entries.get("values")})
        return [*inner.values(), *(key for key in inner if not is_identifier(key))]
    if encoded := typed.get("bytesValue"):
        return bytes(len(encoded.rstrip("=")) * 3 // 4)
    return next(iter(typed.values()), None) if len(typed) == 1 else typed
