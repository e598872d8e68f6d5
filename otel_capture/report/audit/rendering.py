"""An audit as JSON or as plain text. Neither needs an extra, so that it runs beside any service."""

import orjson

from ...redaction.prose import MAX_CHARS
from ..wording import counted, figure
from .findings import Audit, Finding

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
    chars = sum(finding.chars for finding in audit.findings)
    lines = [f"Prose found: {counted(chars, 'character')} in {read}."]
    for cure in dict.fromkeys(finding.cure for finding in audit.findings):
        rows = [_row(finding) for finding in audit.findings if finding.cure == cure]
        lines += ["", *_aligned([_HEADERS, *rows]), f"Cure: {cure}"]
    return "\n".join([*lines, ""])


def _row(finding: Finding) -> tuple[str, ...]:
    sizes = map(figure, (finding.count, finding.chars, finding.longest))
    return finding.scope or "(unknown)", f"{finding.signal} {finding.place}", finding.key or "", *sizes


def _aligned(rows: list[tuple[str, ...]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [
        "  ".join(
            cell.ljust(widths[at]) if at < _TEXT_COLUMNS else cell.rjust(widths[at])
            for at, cell in enumerate(row)
        )
        for row in rows
    ]
