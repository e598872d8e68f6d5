"""The prose in one span or log record: where it is and how long, never what it says."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from ... import attributes
from ...privacy.names import is_identifier
from ...privacy.recognition import has_genai_content, has_genai_keys, is_genai_span, is_prose, text_size
from ...report.input.formats import Json
from ...report.model.errors import BadInput
from ...report.model.values import scope_name

SPAN, LOG = "span", "log"
# Shown in place of a key or a scope name that is not an identifier, since that could be prose itself.
_WITHHELD = "(not shown)"
# These are long on any span, so they count only on GenAI records, where an error may quote the prompt.
_ERROR_KEYS = ("exception.message", "exception.stacktrace", "error.message")
_WRONG_SHAPE = (TypeError, KeyError, AttributeError, RecursionError)


class Passage(NamedTuple):
    """One piece of prose: its place in the record (such as "event"), its key and its length."""

    place: str
    key: str | None
    chars: int


@dataclass(slots=True)
class ProseRecord:
    signal: str
    passages: list[Passage]
    is_genai: bool
    has_genai_content: bool
    """If true, the record's prose counts even in a scope that `--spare` names."""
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
        return _record(SPAN, passages, fields, is_genai_span("", str(span.get("name") or ""), {}))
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


def set_record_scopes(records: list[ProseRecord], _: Any, scope: Any) -> None:
    """Set each record's scope, and drop the error texts of records that turn out not to be GenAI ones."""
    name = scope_name(scope) or ""
    for record in records:
        record.scope = name if not name or is_identifier(name.removeprefix("@")) else _WITHHELD
        record.is_genai = record.is_genai or is_genai_span(name, "", {})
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
    """Return the attributes as a dict. Some exporters repeat a key; its longest value is kept."""
    fields: Json = {}
    for entry in holder.get("attributes") or ():
        key, value = str(entry["key"]), _plain(entry.get("value"))
        fields[key] = max(fields[key], value, key=text_size) if key in fields else value
    return fields


def _plain(typed: Any) -> Any:
    """Unwrap an OTLP value so that its text can be measured.

    A map becomes a list of its values and of those keys that may be prose. Bytes become as many zero bytes.
    """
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
