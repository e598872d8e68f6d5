"""The `otel-capture` command: read the files, show the result, and say in the exit status how it went."""

import gc
import json
import os
import traceback
from argparse import Namespace
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from .. import attributes
from ..calls.items.printable import printable
from ..calls.prices import OwnPrices
from ..report.analysis.rollouts import NO_IDS, rollouts_of
from ..report.analysis.summary import Report, Summary, report_on
from ..report.input.files import STANDARD_INPUT
from ..report.model.errors import Failure, require_extra
from ..report.pricing import read_prices
from ..report.render import guards
from ..report.render.json_output import render_json
from ..report.render.rollouts import rollout_row, summary_lines
from ..report.render.wording import counted, several_keys, unused_prices
from .arguments import parser
from .audit import audit, audit_json, audit_text
from .destination import PAGE, Destination
from .output import progress_bar, say, write

_OK = 0
_MATCHED = 1
_FAILED = 2
_PARTLY_READ = 3
_INTERRUPTED = 130
_NO_MEMORY = "out of memory; allow it more, or give it fewer spans at a time"


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command and return its exit status."""
    try:
        arguments = parser().parse_args(argv)
    except SystemExit as stop:
        return _FAILED if stop.code else _OK
    return _status_of(lambda: _COMMANDS[arguments.command](arguments))


def _status_of(work: Callable[[], int]) -> int:
    """Do the work, and turn any error into status 2. Python would give 1, which means a match."""
    try:
        return work()
    except KeyboardInterrupt:
        return _INTERRUPTED
    except MemoryError:
        reason = _NO_MEMORY  # said below, when the work's memory is free again
    except ImportError as error:  # a library cannot be mapped into memory, or is damaged
        reason = f"cannot load a library, perhaps for lack of memory: {error}"
    except (Failure, OSError) as failure:
        reason = str(failure)
    except Exception as error:
        # Not its message, which may quote the input.
        place = traceback.extract_tb(error.__traceback__)[-1]
        reason = f"unexpected {type(error).__name__} at {place.filename}:{place.lineno}"
    say(reason)
    return _FAILED


def _report(arguments: Namespace) -> int:
    return _reporter(arguments, arguments.files)(arguments.files)


def _run(arguments: Namespace) -> int:
    from .run import run

    reporter = _reporter(arguments, [arguments.output] if arguments.output else [])
    return run(
        arguments.agent, arguments.output, arguments.baseline, reporter, arguments.json, arguments.proxy
    )


def _proxy(arguments: Namespace) -> int:
    from .proxy import proxy

    return proxy(arguments.upstream, arguments.listen, arguments.output)


def _audit(arguments: Namespace) -> int:
    with _no_cycle_collection(), progress_bar(arguments.files) as show:
        result = audit(arguments.files, arguments.spare, show)
    for message in result.tally.problems.messages():
        say(message)
    if not result.tally.spans and not result.tally.log_records:
        raise Failure("found no spans and no log records")
    write([audit_json(result) if arguments.json else audit_text(result)], arguments.json)
    return _MATCHED if result.findings else _PARTLY_READ if result.tally.problems.count else _OK


def _rollouts(arguments: Namespace) -> int:
    with _no_cycle_collection():
        report = _build(arguments.files, ())
    rollouts = rollouts_of(report.conversations)
    if not rollouts:
        raise Failure("found no rollout: no call was answered")
    lines = (json.dumps(rollout_row(one)) for one in rollouts) if arguments.json else summary_lines(rollouts)
    write((f"{line}\n" for line in lines), arguments.json)
    if arguments.json and any(NO_IDS in rollout.doubts for rollout in rollouts):
        say(f"{NO_IDS.meaning}. {NO_IDS.advice}")
    return _exit_status(report, arguments)


_COMMANDS = {"report": _report, "rollouts": _rollouts, "run": _run, "proxy": _proxy, "audit": _audit}


def _reporter(arguments: Namespace, span_files: Sequence[str]) -> Callable[[Sequence[str]], int]:
    """Check the options, and return a function that reports on files and returns the exit status.

    The checks come first so that a mistake, such as a bad price file, is refused before a long read or run.
    """
    needs = {"rich": not arguments.json, "jinja2": arguments.html is not None}
    require_extra("report", filter(needs.get, needs), ", or use --json alone, which needs no extra")
    if arguments.html is not None:
        _check_page_path(Path(arguments.html), span_files)
    prices = () if arguments.prices is None else read_prices(arguments.prices)
    baseline = _baseline(arguments, span_files, prices)
    return lambda files: _status_of(lambda: _show_report(arguments, files, prices, baseline))


def _baseline(arguments: Namespace, span_files: Sequence[str], prices: OwnPrices) -> Summary | None:
    if arguments.baseline is None:
        if arguments.max_cost and arguments.max_cost.is_percentage:
            raise Failure("--max-cost with a percentage needs --baseline")
        return None
    if arguments.baseline == STANDARD_INPUT and STANDARD_INPUT in span_files:
        raise Failure("standard input cannot be both the baseline and the spans to report on")
    try:
        with _no_cycle_collection():
            return _build([arguments.baseline], prices).summary()
    except Failure as failure:
        raise Failure(f"--baseline needs the spans of an earlier run: {failure}") from None


def _check_page_path(page: Path, span_files: Sequence[str]) -> None:
    if os.path.realpath(page) in map(os.path.realpath, span_files):  # it may not hold its spans yet
        raise Failure(f"--html would overwrite {printable(str(page))}; give it a path like report.html")
    if not _is_a_stream(page):
        Destination(page, PAGE).check()


def _is_a_stream(path: Path) -> bool:
    """A pipe or a device, such as `/dev/stdout`, holds nothing that could be lost."""
    return path.is_fifo() or path.is_char_device()


def _show_report(
    arguments: Namespace, files: Sequence[str], prices: OwnPrices, baseline: Summary | None
) -> int:
    # The report is not kept in a variable, so it is freed before the garbage collector is back on and would
    # have to scan it.
    with _no_cycle_collection():
        return _present(replace(_build(files, prices, arguments.by), baseline=baseline), arguments)


def _present(report: Report, arguments: Namespace) -> int:
    if warning := unused_prices(report):
        say(warning)
    if arguments.json:
        write(render_json(report), is_json=True)
    else:
        from ..report.render.terminal import render_tables

        # Rendered inside `write`, because Rich touches standard output too, and that can fail.
        write(map(render_tables, [report]), is_json=False)
    if arguments.html is not None:
        _write_page(report, Path(arguments.html))
    return _exit_status(report, arguments)


@contextmanager
def _no_cycle_collection() -> Iterator[None]:
    """Turn the garbage collector off. Parsing makes no cycles, but would make it scan all calls often."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _build(files: Sequence[str], prices: OwnPrices, by: str | None = None) -> Report:
    with progress_bar(files) as show:
        report = report_on(files, prices, show, by)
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


def _write_page(report: Report, path: Path) -> None:
    from ..report.render.page import render_page

    page = render_page(report)
    if _is_a_stream(path):
        path.write_text(page, encoding="utf-8", newline="\n")
    else:
        Destination(path, PAGE).write(page)


def _exit_status(report: Report, arguments: Namespace) -> int:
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
        return _MATCHED if any(objection.is_certain for objection in objections) else _FAILED
    if results and (warning := guards.unlinked_warning(report)):
        say(warning)
    is_partly_read = report.problems.count or (report.baseline and report.baseline.problems.count)
    return _PARTLY_READ if is_partly_read else _OK
