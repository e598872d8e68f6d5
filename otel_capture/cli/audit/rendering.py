"""Show an audit as JSON or as plain text. Neither needs the `report` extra to be installed."""

import orjson

from ...privacy.recognition import MAX_CHARS
from ...report.render.wording import counted, figure
from .findings import Audit, Leak

VERSION = 1
_HEADERS = ("Scope", "Where", "Key", "Count", "Characters", "Longest")
_TEXT_COLUMNS = 3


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
