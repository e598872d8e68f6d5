"""Define the subcommands and options of `otel-capture`."""

import argparse
import re

from .analysis.bill import SPLITS
from .analysis.conditions import NAMES
from .render.guards import CostLimit

_NUMBER = r"([0-9]{1,15}(\.[0-9]*)?|\.[0-9]+)"
_EXIT_STATUS = (
    "exit status: 0 done; 1 a guard failed; 2 no report or no verdict could be given; "
    "3 part of the input could not be read, and the rest was reported"
)


def parser() -> argparse.ArgumentParser:
    # Abbreviated options are refused: a new option could make one ambiguous, and break a user's script.
    command = argparse.ArgumentParser(prog="otel-capture", allow_abbrev=False)
    commands = command.add_subparsers(dest="command", required=True)

    run = commands.add_parser(
        "run",
        help="run an agent with its model calls traced, and report on them",
        epilog="exit status: the command's if it failed, 126 or 127 if it could not be started; "
        "else that of report",
        allow_abbrev=False,
    )
    run.add_argument("--output", metavar="FILE", help="keep the spans in this file, which is replaced")
    run.add_argument(
        "--proxy",
        action="store_true",
        help="read the calls through a local proxy, for an agent that is not written in Python",
    )
    _add_report_options(run)
    run.add_argument("agent", nargs=argparse.REMAINDER, metavar="-- COMMAND")

    proxy = commands.add_parser(
        "proxy",
        help="forward HTTP requests to a model server, and export a span for each model call",
        epilog="exit status: 0 stopped by SIGTERM or Ctrl-C; 2 could not start",
        allow_abbrev=False,
    )
    proxy.add_argument("upstream", metavar="UPSTREAM", help="the server's URL, such as http://localhost:8000")
    proxy.add_argument(
        "--listen",
        metavar="[HOST:]PORT",
        type=_address,
        default="127.0.0.1:4319",
        help="default: %(default)s",
    )
    proxy.add_argument("--output", metavar="FILE", help="append the spans to this file")

    report = commands.add_parser(
        "report",
        help="show what the calls in exported spans cost, and what to fix first",
        description="Link the model calls in exported spans into conversations, across processes, "
        "and show the bill, what fills the context, and what each waste costs.",
        epilog=_EXIT_STATUS,
        allow_abbrev=False,
    )
    _add_files(report)
    _add_report_options(report)

    audit = commands.add_parser(
        "audit",
        help="find the prose that is left in exported spans and log records",
        description="Count the prose in exported spans and log records, by scope and key. It quotes none.",
        epilog="exit status: 0 none found; 1 some found; 2 nothing could be read; "
        "3 none found, but part of the input could not be read",
        allow_abbrev=False,
    )
    _add_files(audit)
    audit.add_argument("--json", action="store_true", help="print JSON instead of text")
    audit.add_argument(
        "--spare",
        metavar="GLOB[,GLOB]",
        type=lambda text: [glob.strip() for glob in text.split(",")],
        action="extend",
        default=[],
        help="the application's own scopes, whose prose is wanted; their GenAI content still counts",
    )
    return command


def _address(text: str) -> tuple[str, int]:
    host, _, port = text.rpartition(":")
    if not port.isdecimal() or int(port) > 65535:
        raise argparse.ArgumentTypeError("expected a port, or an address such as 127.0.0.1:4319")
    return host.strip("[]"), int(port)


def _add_files(command: argparse.ArgumentParser) -> None:
    command.add_argument(
        "files",
        nargs="+",
        metavar="FILE",
        help="OTLP JSON, or JSON from Tempo, Jaeger or the console exporter, gzipped or not; "
        "a folder of such files; - is standard input",
    )


def _add_report_options(command: argparse.ArgumentParser) -> None:
    command.add_argument("--json", action="store_true", help="print JSON instead of tables")
    command.add_argument("--html", metavar="PAGE", help="also write a self-contained page to this path")
    command.add_argument(
        "--prices",
        metavar="FILE",
        help="dollars for a million tokens, as CSV: "
        "model,input,cache_read,cache_write,long_cache_write,output",
    )
    command.add_argument("--by", choices=SPLITS, help="split the bill")
    command.add_argument("--baseline", metavar="FILE", help="compare with the spans of an earlier run")
    command.add_argument(
        "--max-cost",
        metavar="DOLLARS|N%",
        type=_cost_limit,
        help="exit with 1 if the bill is above these dollars, or this share of the baseline's",
    )
    command.add_argument(
        "--min-cached",
        metavar="PERCENT",
        type=_percentage,
        help="exit with 1 if less of the input was read from the cache",
    )
    command.add_argument("--min-calls", metavar="N", type=_count, help="exit with 1 if there are fewer calls")
    command.add_argument(
        "--fail-on",
        metavar="NAME[,NAME]",
        type=_conditions,
        action="extend",
        default=[],
        help=f"exit with 1 if a call or a finding matches one of: {', '.join(NAMES)}",
    )


def _cost_limit(text: str) -> CostLimit:
    if not re.fullmatch(rf"\$?{_NUMBER}|{_NUMBER}%", text):
        raise argparse.ArgumentTypeError(
            "expected dollars such as 1.50, or a share of the baseline such as 110%"
        )
    return CostLimit(float(text.strip("$%")), text.endswith("%"))


def _percentage(text: str) -> float:
    if not re.fullmatch(f"{_NUMBER}%?", text) or float(text.rstrip("%")) > 100:
        raise argparse.ArgumentTypeError("expected a percentage from 0 to 100, such as 80")
    return float(text.rstrip("%"))


def _count(text: str) -> int:
    if not re.fullmatch("[0-9]{1,15}", text):
        raise argparse.ArgumentTypeError("expected a whole number, such as 10")
    return int(text)


def _conditions(text: str) -> list[str]:
    names = [name.strip() for name in text.split(",")]
    for name in names:
        if name not in NAMES:
            raise argparse.ArgumentTypeError(f"{name!r} is not one of: {', '.join(NAMES)}")
    return names
