"""The prose in one span or log record: where it is and how long, never what it says."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from ... import attributes
from ...privacy.names import is_identifier
from ...privacy.recognition import has_genai_content, has_genai_keys, is_genai_span, is_prose, text_size
from ...report.model.rows import LogRow, SpanRow

SPAN, LOG = "span", "log"
# Shown in place of a key or a scope name that is not an identifier, since that could be prose itself.
_WITHHELD = "(not shown)"
# These are long on any span, so they count only on GenAI records, where an error may quote the prompt.
_ERROR_KEYS = ("exception.message", "exception.stacktrace", "error.message")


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
    scope: str


def span_prose(span: SpanRow) -> ProseRecord | None:
    passages = [
        *_text("name", span.name),
        *_text("status description", span.status_message),
        *_attributes("attribute", span.attributes),
    ]
    for event in span.events:
        passages += [*_text("event name", event.name), *_attributes("event", event.attributes)]
    for link in span.links:
        passages += _attributes("link", link)
    return _record(SPAN, span, passages, is_genai_span("", span.name, {}))


def log_prose(record: LogRow) -> ProseRecord | None:
    name = record.name or str(record.attributes.get("event.name") or "")
    passages = [
        *_text("body", _texts(record.body)),
        *_text("event name", record.name),
        *_attributes("attribute", record.attributes),
    ]
    return _record(LOG, record, passages, is_identifier(name) and has_genai_keys([name]))


def _record(
    signal: str, row: SpanRow | LogRow, passages: list[Passage], has_genai_name: bool
) -> ProseRecord | None:
    if not passages:
        return None
    fields = row.attributes
    is_genai = has_genai_name or has_genai_keys(fields) or is_genai_span(row.scope, "", {})
    return ProseRecord(
        signal,
        [passage for passage in passages if is_genai or passage.key not in _ERROR_KEYS],
        is_genai,
        has_genai_content=has_genai_name or has_genai_content(fields),
        was_filtered=attributes.COUNT_REMOVED_FIELDS in fields,
        scope=row.scope if not row.scope or is_identifier(row.scope.removeprefix("@")) else _WITHHELD,
    )


def _text(place: str, value: Any) -> Iterator[Passage]:
    if is_prose("", value):
        yield Passage(place, None, text_size(value))


def _attributes(place: str, fields: Mapping[str, Any]) -> Iterator[Passage]:
    for key, value in fields.items():
        texts = _texts(value)
        if is_prose("" if key in _ERROR_KEYS else key, texts):
            yield Passage(place, key if is_identifier(key) else _WITHHELD, text_size(texts))
        yield from _text(f"{place} key", key)


def _texts(value: object) -> object:
    """Make each map a list of its values and of those keys that may be prose."""
    if isinstance(value, dict):
        return [*map(_texts, value.values()), *(key for key in value if not is_identifier(key))]
    return list(map(_texts, value)) if isinstance(value, list | tuple) else value
