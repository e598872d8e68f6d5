"""The command line."""

import argparse

from ..lineage import AMBIGUOUS, REPEATED, REWRITTEN, UNKNOWN
from .changes import CHANGES

_CONDITIONS = (REWRITTEN, REPEATED, AMBIGUOUS, UNKNOWN, *CHANGES)
_EXIT_STATUS = (
    "exit status: 0 done; 1 --fail-on matched; 2 no report or no verdict could be given; "
    "3 part of the input could not be read, and the rest was reported"
)


def parser() -> argparse.ArgumentParser:
    # An abbreviation that works today would have to work for ever.
    command = argparse.ArgumentParser(prog="otel-capture", allow_abbrev=False)
    report = command.add_subparsers(dest="command", required=True).add_parser(
        "report",
        help="show the conversations in exported spans, and what rewrote them",
        description="Link the model calls in exported spans into conversations, across processes, "
        "and rank what rewrote them by the tokens lost.",
        epilog=_EXIT_STATUS,
        allow_abbrev=False,
    )
    report.add_argument(
        "files",
        nargs="+",
        metavar="FILE",
        help="OTLP JSON as the Collector's file exporter writes it, gzipped or not; - is standard input",
    )
    report.add_argument("--json", action="store_true", help="print JSON instead of tables")
    report.add_argument("--html", metavar="PAGE", help="also write a self-contained page to this path")
    report.add_argument(
        "--fail-on",
        metavar="NAME[,NAME]",
        type=_conditions,
        action="extend",
        default=[],
        help=f"exit with 1 if a call has this status or change: {', '.join(_CONDITIONS)}",
    )
    return command


def _conditions(text: str) -> list[str]:
    names = [name.strip() for name in text.split(",")]
    for name in names:
        if name not in _CONDITIONS:
            raise argparse.ArgumentTypeError(f"{name!r} is not one of: {', '.join(_CONDITIONS)}")
    return names
