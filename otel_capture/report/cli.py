"""`otel-capture report`: read the files, show the report, and say in the exit status how it went."""

import gc
import io
import os
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from functools import partial
from importlib.util import find_spec
from pathlib import Path

from .. import attributes
from .arguments import parser
from .files import STANDARD_INPUT
from .json_output import render_json
from .loader import Loader
from .progress import progress_bar
from .summary import Report, summarize
from .values import printable
from .wording import counted

_OK, _MATCHED, _FAILED, _PARTLY_READ, _INTERRUPTED = 0, 1, 2, 3, 130


class _Failure(Exception):
    """The command cannot do what it was asked."""


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command and return its exit status."""
    try:
        arguments = parser().parse_args(argv)
    except SystemExit as stop:
        return _FAILED if stop.code else _OK
    try:
        _require_extra(tables=not arguments.json, page=arguments.html is not None)
        if arguments.html is not None:
            _check_page_path(Path(arguments.html), arguments.files)
        with _no_cycle_collection():
            report = _build(arguments.files)
            _print(report, arguments.json)
            if arguments.html is not None:
                _write_page(report, Path(arguments.html))
            return _verdict(report, arguments.fail_on)
    except _Failure as failure:
        _say(str(failure))
        return _FAILED
    except KeyboardInterrupt:
        return _INTERRUPTED


def _require_extra(tables: bool, page: bool) -> None:
    missing = [
        name for name, needed in (("rich", tables), ("jinja2", page)) if needed and not find_spec(name)
    ]
    if missing:
        raise _Failure(
            f"{' and '.join(missing)} not found: install otel-capture with its `report` extra "
            '(in a clone, pip install ".[report]"), or use --json alone, which needs no extra'
        )


def _check_page_path(page: Path, files: Sequence[str]) -> None:
    """Refuse before a long read, and never let `--html *.jsonl` overwrite the spans."""
    if not os.path.isdir(page.parent) or os.path.isdir(page):
        raise _Failure(f"cannot write {printable(str(page))}: --html needs a file in an existing folder")
    if os.path.isfile(page):
        is_input = any(os.path.isfile(file) and page.samefile(file) for file in files)
        if is_input or page.suffix.lower() in (".json", ".jsonl", ".ndjson", ".gz"):
            raise _Failure(f"--html would overwrite {printable(str(page))}; give it a path like report.html")


@contextmanager
def _no_cycle_collection() -> Iterator[None]:
    """Parsing makes no cycles, yet would have the collector go over all the calls again and again."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _build(files: Sequence[str]) -> Report:
    size = sum(map(os.path.getsize, files)) if all(map(os.path.isfile, files)) else None
    with progress_bar(size) as show:
        with closing(Loader()) as loader:
            for file in files:
                label = "<stdin>" if file == STANDARD_INPUT else printable(file)
                loader.read(file, label, partial(show, f"Reading {label}"))
        show(f"Linking {counted(len(loader.calls), 'call')}", 0)
        report = summarize(loader)
    for problem in report.problems.listed:
        _say(str(problem))
    if unlisted := report.problems.count - len(report.problems.listed):
        _say(f"and {counted(unlisted, 'more problem')}")
    if not report.totals.spans:
        raise _Failure("found no spans")
    if not report.totals.calls:
        raise _Failure(
            f"found {counted(report.totals.spans, 'span')} but no call: none has `{attributes.STATUS}`. "
            "Does the application call otel_capture.install()?"
        )
    return report


def _print(report: Report, as_json: bool) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        # JSON is UTF-8 in any locale. Tables suit the terminal, and spell out what it cannot show.
        sys.stdout.reconfigure(encoding="utf-8" if as_json else None, errors="backslashreplace")
    try:
        if as_json:
            sys.stdout.writelines(render_json(report))
        else:
            from .terminal import render_tables

            sys.stdout.write(render_tables(report))
        sys.stdout.flush()
    except BrokenPipeError:
        # `| head` has seen enough. The page and the verdict are still due.
        with suppress(OSError), open(os.devnull, "wb") as nowhere:
            os.dup2(nowhere.fileno(), sys.stdout.fileno())
    except OSError as error:
        raise _Failure(f"cannot write to standard output: {error.strerror}") from None


def _write_page(report: Report, path: Path) -> None:
    from .page import render_page

    try:
        path.write_text(render_page(report), encoding="utf-8", newline="\n")
    except OSError as error:
        raise _Failure(f"cannot write {printable(str(path))}: {error.strerror}") from None


def _verdict(report: Report, conditions: Sequence[str]) -> int:
    if conditions:
        seen = Counter(
            name for call in report.calls() for name in (call.lineage.status, *call.lineage.changes)
        )
        matches = [
            f"{name} in {counted(seen[name], 'call')}" for name in dict.fromkeys(conditions) if seen[name]
        ]
        if matches:
            _say(f"--fail-on: {', '.join(matches)}")
            return _MATCHED
        # A guard that can see nothing must not pass.
        if all(call.request is None and call.parent_id is None for call in report.calls()):
            raise _Failure(f"--fail-on cannot judge: no call has digests; see their `{attributes.STATUS}`")
    return _PARTLY_READ if report.problems.count else _OK


def _say(message: str) -> None:
    print(f"otel-capture: {message}", file=sys.stderr)
