"""The options of a report: its outputs, its baseline and its guards."""

import argparse
import re
from collections.abc import Callable, Collection

from ..report.analysis.baseline import PER
from ..report.analysis.conditions import NAMES
from ..report.analysis.what_if import CURABLE, WhatIf
from ..report.render.guards import CostLimit
from .sources import add_selection, key_and_value

_NUMBER = r"([0-9]{1,15}(\.[0-9]*)?|\.[0-9]+)"
_EXAMPLES = "model=NAME, lifetime=1h, tool_results=2000 or cure=KIND,KIND"
_SECONDS = {"m": 60, "h": 3600}
_MISS_AS_PRINTED = re.compile(r"\bmiss \((\w+)\)")  # the report writes `miss (expired)`


def add_report_options(command: argparse.ArgumentParser) -> None:
    command.add_argument("--json", action="store_true", help="print JSON instead of tables")
    command.add_argument(
        "--details", action="store_true", help="also show every finding, miss, rewrite and note"
    )
    command.add_argument("--html", metavar="PAGE", help="also write the report as a web page")
    command.add_argument(
        "--prices",
        metavar="FILE",
        help="use your own prices, in dollars for a million tokens. The file is CSV with the columns "
        "model, input, cache_read, cache_write, long_cache_write and output",
    )
    add_selection(command)
    comparing = command.add_argument_group("comparing")
    baselines = comparing.add_mutually_exclusive_group()
    baselines.add_argument(
        "--baseline",
        metavar="FILE",
        help="compare with the spans of an earlier run, as `run --output` keeps them",
    )
    baselines.add_argument(
        "--baseline-where",
        metavar="KEY=VALUE",
        type=key_and_value,
        help="take the calls with this value as the baseline, and report on the others",
    )
    comparing.add_argument("--per", choices=PER, help="what a comparison and --max-cost measure")
    comparing.add_argument(
        "--what-if",
        metavar="CHANGE",
        action=_AddChange,
        default=WhatIf(),
        help=f"bill the same calls again with a change: {_EXAMPLES}. You may repeat the option",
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
        help="fail if a call or a finding has one of these names, which `otel-capture explain` explains: "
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


def _conditions(text: str, known: Collection[str] = NAMES) -> list[str]:
    names = [name.strip() for name in _MISS_AS_PRINTED.sub(r"\1", text).split(",")]
    for name in names:
        if name not in known:
            raise argparse.ArgumentTypeError(f"{name!r} is not one of: {', '.join(known)}")
    return names


def _model(text: str) -> str:
    if not text or not text.isprintable():
        raise argparse.ArgumentTypeError("expected a model's name, as in model=claude-haiku-4-5")
    return text


def _lifetime(text: str) -> int:
    if not re.fullmatch("[1-9][0-9]{0,5}[mh]", text):
        raise argparse.ArgumentTypeError("expected minutes or hours, as in lifetime=5m or lifetime=1h")
    return int(text[:-1]) * _SECONDS[text[-1]]


def _tokens(text: str) -> int:
    if not re.fullmatch("[1-9][0-9]{0,9}", text):
        raise argparse.ArgumentTypeError("expected a number of tokens over 0, as in tool_results=2000")
    return int(text)


_CHANGES: dict[str, Callable[[str], object]] = {
    "model": _model,
    "lifetime": _lifetime,
    "tool_results": _tokens,
    "cure": lambda text: tuple(_conditions(text, CURABLE)),
}


class _AddChange(argparse.Action):
    """Gathers all `--what-if` options in one `WhatIf`."""

    def __call__(
        self, parser: object, namespace: argparse.Namespace, text: object, option: object = None
    ) -> None:
        name, _, value = str(text).partition("=")
        if name not in _CHANGES:
            raise argparse.ArgumentError(self, f"expected one of {_EXAMPLES}")
        changes = namespace.what_if._asdict()
        if changes[name] and name != "cure":
            raise argparse.ArgumentError(self, f"{name} is given twice; report once for each value")
        try:
            parsed = _CHANGES[name](value)
        except argparse.ArgumentTypeError as error:
            raise argparse.ArgumentError(self, str(error)) from None
        changes[name] = changes[name] + parsed if name == "cure" else parsed
        namespace.what_if = WhatIf(**changes)
