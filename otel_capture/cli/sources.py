"""Where the spans come from and which of them count: the options, and reading with a progress bar."""

import argparse
import gc
from argparse import Namespace
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from .. import attributes
from ..calls.prices import OwnPrices
from ..report.analysis.bill import SPLITS
from ..report.analysis.summary import Report, summarize
from ..report.model.errors import Failure
from ..report.model.selection import Selection
from ..report.reading import read_calls
from ..report.render.wording import counted, several_keys
from .output import progress_bar, say


def add_files(command: argparse.ArgumentParser) -> None:
    command.add_argument(
        "files",
        nargs="+",
        metavar="FILE",
        help="a file of OTLP JSON, or of JSON from Tempo, Jaeger or the console exporter. It may be gzipped. "
        "You can also pass a folder, or - for standard input",
    )


def add_selection(command: argparse.ArgumentParser) -> None:
    command.add_argument("--by", choices=SPLITS, help="show a bill for each model, service, agent or day")


def selection_of(arguments: Namespace) -> Selection:
    return Selection(by=arguments.by)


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
        report = summarize(read_calls(files, prices, show, selection), prices, selection.by)
    for message in report.problems.messages():
        say(message)
    if not report.totals.spans:
        raise Failure("found no spans")
    if not report.totals.calls:
        raise Failure(
            f"found {counted(report.totals.spans, 'span')} but no call: none has `{attributes.STATUS}`. "
            "Does the application call otel_capture.install()?"
        )
    if warning := several_keys(report.totals):
        say(warning)
    return report
