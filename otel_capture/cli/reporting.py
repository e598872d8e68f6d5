"""Build a report, show it, and apply the guards."""

import os
from argparse import Namespace
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from ..calls.items.printable import printable
from ..calls.prices import OwnPrices
from ..report.analysis.baseline import Side, side_of, with_baseline
from ..report.analysis.halves import part_of_report
from ..report.analysis.summary import Report
from ..report.analysis.what_if import WhatIf, forecast
from ..report.input.files import STANDARD_INPUT
from ..report.model.errors import Failure, require_extra
from ..report.model.selection import Selection
from ..report.pricing import is_priced, read_prices
from ..report.render import guards
from ..report.render.json_output import render_json
from ..report.render.wording import unused_prices
from .destination import PAGE, Destination
from .output import say, write
from .sources import build, no_cycle_collection, selection_of
from .status import FAILED, MATCHED, OK, PARTLY_READ, status_of


def reporter(arguments: Namespace, span_files: Sequence[str]) -> Callable[[Sequence[str]], int]:
    """Check the options, and return a function that reports on files and returns the exit status.

    The checks come first so that a mistake, such as a bad price file, is refused before a long read or run.
    """
    needs = {"rich": not arguments.json, "jinja2": arguments.html is not None}
    require_extra("report", filter(needs.get, needs), ", or use --json alone, which needs no extra")
    if arguments.html is not None:
        _check_page_path(Path(arguments.html), span_files)
    prices = () if arguments.prices is None else read_prices(arguments.prices)
    _check_what_if(arguments.what_if, prices)
    baseline = _baseline(arguments, span_files, prices)
    return lambda files: status_of(lambda: _show_report(arguments, files, prices, baseline))


def _baseline(arguments: Namespace, span_files: Sequence[str], prices: OwnPrices) -> Side | None:
    if arguments.baseline is None:
        if arguments.max_cost and arguments.max_cost.is_percentage and not arguments.baseline_where:
            raise Failure("--max-cost with a percentage needs --baseline or --baseline-where")
        return None
    if arguments.baseline == STANDARD_INPUT and STANDARD_INPUT in span_files:
        raise Failure("standard input cannot be both the baseline and the spans to report on")
    try:
        with no_cycle_collection():
            # The earlier run has times of its own, so the window is not for it.
            selection = Selection(where=tuple(arguments.where), by=arguments.by)
            return side_of(build([arguments.baseline], prices, selection))
    except Failure as failure:
        raise Failure(f"--baseline needs the spans of an earlier run: {failure}") from None


def _check_what_if(what_if: WhatIf, prices: OwnPrices) -> None:
    if what_if.model and not is_priced(what_if.model, prices):
        raise Failure(f"--what-if: no price is known for {what_if.model}; --prices sets one")


def _check_page_path(page: Path, span_files: Sequence[str]) -> None:
    if os.path.realpath(page) in map(os.path.realpath, span_files):  # it may not hold its spans yet
        raise Failure(f"--html would overwrite {printable(str(page))}; give it a path like report.html")
    if not _is_a_stream(page):
        Destination(page, PAGE).check()


def _is_a_stream(path: Path) -> bool:
    """A pipe or a device, such as `/dev/stdout`, holds nothing that could be lost."""
    return path.is_fifo() or path.is_char_device()


def _show_report(arguments: Namespace, files: Sequence[str], prices: OwnPrices, baseline: Side | None) -> int:
    # The report is not kept in a variable, so it is freed before the garbage collector is back on and would
    # have to scan it.
    with no_cycle_collection():
        return _present(_report(arguments, files, prices, baseline), arguments)


def _report(arguments: Namespace, files: Sequence[str], prices: OwnPrices, baseline: Side | None) -> Report:
    if arguments.baseline_where:
        baseline, report = _halves(files, prices, selection_of(arguments), arguments.baseline_where)
    else:
        report = build(files, prices, selection_of(arguments))
    report = replace(report, per=arguments.per)
    if arguments.what_if != WhatIf():
        report = replace(report, forecast=forecast(report, arguments.what_if))
    return with_baseline(report, baseline) if baseline else report


class _AlsoReading(Selection):
    """A selection that reads one more attribute, and selects nothing by it."""

    key: str

    @property
    def keys(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys([*super().keys, *Selection(by=self.key).keys]))


def _halves(
    files: Sequence[str], prices: OwnPrices, selection: Selection, condition: tuple[str, str]
) -> tuple[Side, Report]:
    """Read the input once, and split it. A `--where` on the baseline's key narrows only the report's side."""
    key, value = condition
    both = _AlsoReading(*selection._replace(where=tuple(each for each in selection.where if each[0] != key)))
    both.key = key
    whole = build(files, prices, both)
    is_before = Selection(where=(condition,)).matches
    before = part_of_report(whole, is_before, prices)
    if before is None:
        raise Failure(f"--baseline-where: no call has {key}={value}")
    after = part_of_report(whole, lambda call: selection.matches(call) and not is_before(call), prices)
    if after is None:
        raise Failure(f"--baseline-where: no call is left to compare with those that have {key}={value}")
    return side_of(before), after


def _present(report: Report, arguments: Namespace) -> int:
    if warning := unused_prices(report):
        say(warning)
    if arguments.json:
        write(render_json(report), is_json=True)
    else:
        from ..report.render.terminal import render_tables

        # Rendered inside `write`, because Rich touches standard output too, and that can fail.
        write(map(render_tables, [report], [arguments.details]), is_json=False)
    if arguments.html is not None:
        _write_page(report, Path(arguments.html))
    return exit_status(report, arguments)


def _write_page(report: Report, path: Path) -> None:
    from ..report.render.page import render_page

    page = render_page(report)
    if _is_a_stream(path):
        path.write_text(page, encoding="utf-8", newline="\n")
    else:
        Destination(path, PAGE).write(page)


def exit_status(report: Report, arguments: Namespace) -> int:
    """Apply the guards. One that fails goes before one that cannot judge."""
    wanted = (
        (guards.fail_on, arguments.fail_on or None),
        (guards.max_cost, arguments.max_cost),
        (guards.min_cached, arguments.min_cached),
        (guards.min_calls, arguments.min_calls),
    )
    results = [guard(report, value) for guard, value in wanted if value is not None]
    objections = list(filter(None, results))
    for objection in objections:
        say(objection.message)
    if objections:
        return MATCHED if any(objection.is_certain for objection in objections) else FAILED
    if results and (warning := guards.unlinked_warning(report)):
        say(warning)
    is_partly_read = report.problems.count or (report.baseline and report.baseline.problems.count)
    return PARTLY_READ if is_partly_read else OK
