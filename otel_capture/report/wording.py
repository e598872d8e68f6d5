"""Figures and sentences that the terminal and the page have in common."""

from ..lineage import AMBIGUOUS, UNKNOWN
from .summary import Report


def figure(number: int | None) -> str:
    return "unknown" if number is None else f"{number:,}"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}" if number == 1 else f"{number:,} {noun}s"


def no_rewrites(report: Report) -> str:
    """The headline of a report without rewrites, which is good news only if there were steps to check."""
    linked = any(call.parent_id for call in report.calls())
    return "No rewrite was found" if linked else "No call was linked to an earlier one"


def caveats(report: Report) -> list[str]:
    """What a reader must know before trusting the totals."""
    totals = report.totals
    degraded = ", ".join(f"{calls:,} {status}" for status, calls in totals.capture.items() if status != "ok")
    unlinked = totals.statuses[UNKNOWN] + totals.statuses[AMBIGUOUS]
    sentences = {
        f"{counted(report.problems.count, 'part')} of the input could not be read.": report.problems.count,
        f"Calls not fully captured: {degraded}.": degraded,
        f"{counted(unlinked, 'call')} could not be linked, so a rewrite there is not seen.": unlinked,
        f"{counted(totals.joined, 'call')} joined by digests, which overlook dropped reasoning and "
        "reserialized arguments.": totals.joined,
        f"The tokens lost in {counted(totals.unmeasured, 'rewrite')} are not known, and are in no total.": (
            totals.unmeasured
        ),
    }
    return [sentence for sentence, applies in sentences.items() if applies]
