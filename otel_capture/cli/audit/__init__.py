"""`otel-capture audit`: find the prose (long free text) that is left in exported spans and log records.

This file counts it by scope and key, and shows it with a cure. `records.py` finds the prose in one record.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import orjson

from ...privacy.recognition import MAX_CHARS, is_genai_scope
from ...privacy.scrub import matcher
from ...report.input.loader import ShowProgress, load
from ...report.input.sections import Extractor, Tally
from ...report.render.wording import counted, figure
from .records import LOG, ProseRecord, log_prose, span_prose

_INSTALL = "Call otel_capture.install() in this service. If it does that already, upgrade otel-capture."
_LOOK_AT_KEEP = (
    "otel-capture let these through. Check whether `keep` names the key. If not, upgrade otel-capture."
)
_EVERY_SPAN = (
    "Set OTEL_CAPTURE_EVERY_SPAN=true. If the scope is the application's own and its text is wanted, "
    "name it in OTEL_CAPTURE_SPARE and in --spare."
)
_OWN_LOGS = (
    "Ordinary logs lose only their quotes of a model call. "
    "Change the logging call, or drop the field in the Collector."
)
_INDEX = re.compile(r"(?<=\.)\d+(?=\.|$)")
VERSION = 1
_HEADERS = ("Scope", "Where", "Key", "Count", "Characters", "Longest")
_TEXT_COLUMNS = 3


@dataclass(slots=True)
class Leak:
    """All the prose that was found in one place, such as one attribute of one scope's spans."""

    signal: str
    scope: str
    place: str
    key: str | None
    """Keys that differ only in an index, like `gen_ai.prompt.0.content`, count under the first one seen."""
    cure: str
    count: int = 0
    chars: int = 0
    longest: int = 0


@dataclass(frozen=True, slots=True)
class Audit:
    tally: Tally
    findings: list[Leak]
    """Sorted by their number of characters, largest first."""


def audit(files: Sequence[str], spare: list[str], show: ShowProgress) -> Audit:
    """Find the prose in these files. In scopes that match a glob in `spare`, only GenAI content counts."""
    tally = Tally()
    is_spared = matcher(spare)
    found: dict[tuple[str, ...], Leak] = {}
    for record in load(files, Extractor(span_prose, log_prose), tally, show):
        if is_spared and is_spared(record.scope) and _can_be_spared(record):
            continue
        cure = _cure(record)
        for place, key, chars in record.passages:
            kind = record.signal, record.scope, place, _INDEX.sub("", key or ""), cure
            leak = found.setdefault(kind, Leak(record.signal, record.scope, place, key, cure))
            leak.count += 1
            leak.chars += chars
            leak.longest = max(leak.longest, chars)
    return Audit(tally, [found[kind] for kind in sorted(found, key=lambda kind: (-found[kind].chars, kind))])


def _can_be_spared(record: ProseRecord) -> bool:
    return not (record.has_genai_content or is_genai_scope(record.scope))


def _cure(record: ProseRecord) -> str:
    if record.was_filtered:
        return _LOOK_AT_KEEP
    if record.is_genai:
        return _INSTALL
    return _OWN_LOGS if record.signal == LOG else _EVERY_SPAN


def audit_json(audit: Audit) -> str:
    tally = audit.tally
    record = {
        "version": VERSION,
        "files": tally.files,
        "problem_count": tally.problems.count,
        "problems": tally.problems.listed,
        "spans": tally.spans,
        "log_records": tally.log_records,
        "findings": audit.findings,
    }
    return orjson.dumps(record, option=orjson.OPT_APPEND_NEWLINE).decode()


def audit_text(audit: Audit) -> str:
    read = f"{counted(audit.tally.spans, 'span')} and {counted(audit.tally.log_records, 'log record')}"
    if not audit.findings:
        return f"No prose in {read}. A text of up to {MAX_CHARS} characters is not looked for.\n"
    chars = sum(leak.chars for leak in audit.findings)
    lines = [f"Prose found: {counted(chars, 'character')} in {read}."]
    for cure in dict.fromkeys(leak.cure for leak in audit.findings):
        rows = [_row(leak) for leak in audit.findings if leak.cure == cure]
        lines += ["", *_aligned([_HEADERS, *rows]), f"Cure: {cure}"]
    return "\n".join([*lines, ""])


def _row(leak: Leak) -> tuple[str, ...]:
    sizes = map(figure, (leak.count, leak.chars, leak.longest))
    return leak.scope or "(unknown)", f"{leak.signal} {leak.place}", leak.key or "", *sizes


def _aligned(rows: list[tuple[str, ...]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [
        "  ".join(
            cell.ljust(widths[at]) if at < _TEXT_COLUMNS else cell.rjust(widths[at])
            for at, cell in enumerate(row)
        )
        for row in rows
    ]
