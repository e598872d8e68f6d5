"""The options of a report: its outputs, its baseline and its guards."""

import argparse
import re

from ..report.analysis.conditions import NAMES
from ..report.render.guards import CostLimit
from .sources import add_selection

_NUMBER = r"([0-9]{1,15}(\.[0-9]*)?|\.[0-9]+)"


def add_report_options(command: argparse.ArgumentParser) -> None:
    command.add_argument("--json", action="store_true", help="print JSON instead of tables")
    command.add_argument("--html", metavar="PAGE", help="also write the report as a web page")
    command.add_argument(
        "--prices",
        metavar="FILE",
        help="use your own prices, in dollars for a million tokens. The file is CSV with the columns "
        "model, input, cache_read, cache_write, long_cache_write and output",
    )
    add_selection(command)
    command.add_argument(
        "--baseline",
        metavar="FILE",
        help="compare with the spans of an earlier run, as `run --output` keeps them",
    )
    guards = command.add_argument_group("guards", "Each of these makes the command exit with 1 if it fails.")
    guards.add_argument(
        "--max-cost",
        metavar="DOLLARS|N%",
        type=_cost_limit,
        help="fail if the bill is over this many dollars, or over this share of the baseline's bill",
    )
    guards.add_argument(
        "--min-cached",
        metavar="PERCENT",
        type=_percentage,
        help="fail if under this percentage of the input was read from the cache",
    )
    guards.add_argument("--min-calls", metavar="N", type=_count, help="fail if there are fewer than N calls")
    add_fail_on(guards)


def add_fail_on(options: "argparse._ActionsContainer") -> None:
    options.add_argument(
        "--fail-on",
        metavar="NAME[,NAME]",
        type=_conditions,
        action="extend",
        default=[],
        help="fail if a call or a finding has one of these names, which docs/guards.md explains: "
        f"{', '.join(NAMES)}",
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
