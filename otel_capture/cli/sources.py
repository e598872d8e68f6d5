"""Where the spans come from and which of them count: the options, and reading with a progress bar."""

import argparse
import gc
import re
import time
from argparse import Namespace
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from ..calls.items.printable import printable
from ..calls.prices import OwnPrices
from ..report.analysis.summary import Report, summarize
from ..report.analysis.whole_bill import with_whole_bill
from ..report.input.backends import EXAMPLES
from ..report.model.calls import MICROSECONDS
from ..report.model.errors import Failure
from ..report.model.selection import SHORT_NAMES, Selection
from ..report.model.values import microseconds_of
from ..report.reading import Reading, read_calls
from ..report.render.wording import counted, several_keys
from .output import progress_bar, say

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 7 * 86_400}
# The options that would be wrong on a sample.
_EXACT = ("fail_on", "min_cached", "min_calls", "baseline", "baseline_where", "what_if", "per")
_AGO = re.compile(rf"([0-9]{{1,9}}(?:\.[0-9]+)?)([{''.join(_SECONDS)}])")


def add_files(command: argparse.ArgumentParser, or_backends: bool = True) -> None:
    command.add_argument(
        "files",
        nargs="+",
        metavar="SOURCE" if or_backends else "FILE",
        help="a file of OTLP JSON, or of JSON from Tempo, Jaeger, Phoenix, ClickHouse or the console "
        "exporter. It may be gzipped. You can also pass a folder, or - for standard input"
        + (f". A backend's address looks like {EXAMPLES}" if or_backends else ""),
    )


def add_selection(command: argparse.ArgumentParser) -> None:
    options = command.add_argument_group(
        "selection",
        "A TIME is a span before now, such as 30m, 24h or 7d, or a date or time such as 2026-03-01T14:00, "
        f"in UTC unless it says otherwise. A KEY is {', '.join(SHORT_NAMES)}, or any attribute of a call's "
        "span or its resource.",
    )
    options.add_argument("--since", metavar="TIME", type=_moment, help="leave out calls that began earlier")
    options.add_argument(
        "--until", metavar="TIME", type=_moment, help="leave out calls that began then or later"
    )
    options.add_argument(
        "--where",
        metavar="KEY=VALUE",
        type=key_and_value,
        action="append",
        default=[],
        help="keep only the calls with this value. If you repeat the option, a call must match each one",
    )
    options.add_argument("--by", metavar="KEY", type=_key, help="show a bill for each value of this key")


def _moment(text: str) -> int:
    if ago := _AGO.fullmatch(text):
        return max(time.time_ns() // 1000 - round(float(ago[1]) * _SECONDS[ago[2]] * MICROSECONDS), 0)
    try:
        return max(microseconds_of(text), 0)
    except ValueError:
        raise argparse.ArgumentTypeError(
            "expected a span such as 30m, 24h or 7d, or a time such as 2026-03-01 or 2026-03-01T14:00+01:00"
        ) from None


def key_and_value(text: str) -> tuple[str, str]:
    key, sign, value = text.partition("=")
    if not sign:
        raise argparse.ArgumentTypeError("expected KEY=VALUE, such as tenant.id=acme")
    return _key(key), printable(value)


def _key(text: str) -> str:
    if not text or not text.isprintable():
        raise argparse.ArgumentTypeError("expected the key of an attribute, such as tenant.id")
    return text


def selection_of(arguments: Namespace) -> Selection:
    if None not in (arguments.since, arguments.until) and arguments.since >= arguments.until:
        raise Failure("--since must be earlier than --until")
    exact = [vars(arguments).get(name) for name in _EXACT]
    allows_sample = arguments.command == "report" and all(map(_is_unset, exact))
    return Selection(arguments.since, arguments.until, tuple(arguments.where), arguments.by, allows_sample)


def _is_unset(option: object) -> bool:
    return option == type(option)()


@contextmanager
def no_cycle_collection() -> Iterator[None]:
    """Turn the garbage collector off. Parsing makes no cycles, but would make it scan all calls often."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def build(files: Sequence[str], prices: OwnPrices, selection: Selection) -> Report:
    with progress_bar(files) as show:
        reading = read_calls(files, prices, show, selection)
        report = summarize(reading, prices, selection.by)
        if reading.sums:
            show("Adding up the bill", 0)
            report = with_whole_bill(report, reading, prices)
    for message in report.problems.messages():
        say(message)
    if not report.totals.calls:
        raise Failure(_why_no_call(reading, selection))
    if reading.sums:  # the JSON has no notes
        say(f"the bill is that of all calls, but the findings come from a sample of {len(reading.calls):,}")
    if warning := several_keys(report.totals):
        say(warning)
    if report.by and all(split.name is None for split in report.splits):
        say(f"no call has a name or a number as `{report.by}` on its span or its resource")
    return report


def _why_no_call(reading: Reading, selection: Selection) -> str:
    conditions = [f"has {key}={value}" for key, value in selection.where]
    if selection.has_window:
        conditions.append("began in that window")
    if reading.left_out:
        return f"found {counted(reading.left_out, 'call')}, but none {' and '.join(conditions)}"
    place = " in that window" if selection.has_window else ""
    if not reading.spans:
        return ". ".join([f"found no spans{place}", *reading.notes])
    found = f"found {counted(reading.spans, 'span')} but no call{place}"
    return ". ".join([found, " ".join(reading.notes) or "Does the application call otel_capture.install()?"])
