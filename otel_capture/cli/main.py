"""The `otel-capture` command: read the files, show the result, and say in the exit status how it went."""

import json
import re
from argparse import Namespace
from collections.abc import Sequence
from itertools import chain

from ..report.analysis.rollouts import NO_IDS
from ..report.model.errors import Failure
from ..report.render import glossary
from ..report.render.rollouts import rollout_row, summary_lines
from .arguments import parser
from .audit import audit, audit_json, audit_text
from .output import progress_bar, say, wrapped, write
from .reporting import exit_status, reporter
from .sources import build, no_cycle_collection, selection_of
from .status import FAILED, MATCHED, OK, PARTLY_READ, status_of


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command and return its exit status."""
    try:
        arguments = parser().parse_args(argv)
    except SystemExit as stop:
        return FAILED if stop.code else OK
    return status_of(lambda: _COMMANDS[arguments.command](arguments))


def _report(arguments: Namespace) -> int:
    return reporter(arguments, arguments.files)(arguments.files)


def _run(arguments: Namespace) -> int:
    from .run import run

    report_on = reporter(arguments, [arguments.output] if arguments.output else [])
    return run(
        arguments.agent, arguments.output, arguments.baseline, report_on, arguments.json, arguments.proxy
    )


def _proxy(arguments: Namespace) -> int:
    from .proxy import proxy

    return proxy(arguments.upstream, arguments.listen, arguments.output)


def _audit(arguments: Namespace) -> int:
    with no_cycle_collection(), progress_bar(arguments.files) as show:
        result = audit(arguments.files, arguments.spare, show)
    for message in result.tally.problems.messages():
        say(message)
    if not result.tally.spans and not result.tally.log_records:
        raise Failure("found no spans and no log records")
    write([audit_json(result) if arguments.json else audit_text(result)], arguments.json)
    return MATCHED if result.findings else PARTLY_READ if result.tally.problems.count else OK


def _rollouts(arguments: Namespace) -> int:
    with no_cycle_collection():
        report = build(arguments.files, (), selection_of(arguments))
    rollouts = report.rollouts()
    if not rollouts:
        raise Failure("found no rollout: no call was answered")
    rows = (f"{json.dumps(rollout_row(one))}\n" for one in rollouts)
    write(rows if arguments.json else wrapped(summary_lines(rollouts)), arguments.json)
    if arguments.json and any(NO_IDS in rollout.doubts for rollout in rollouts):
        say(f"{NO_IDS.meaning}. {NO_IDS.advice}")
    return exit_status(report, arguments)


def _explain(arguments: Namespace) -> int:
    names = re.findall(r"[^\s(),]+", arguments.name or "")  # the report writes `miss (expired)`
    found = chain.from_iterable(map(glossary.paragraphs_on, names))
    paragraphs = list(found if arguments.name else glossary.all_names())
    if not paragraphs:
        raise Failure("that is no name of ours; `otel-capture explain` lists them all")
    write(wrapped(paragraphs), is_json=False)
    return OK


_COMMANDS = {
    "report": _report,
    "rollouts": _rollouts,
    "run": _run,
    "proxy": _proxy,
    "audit": _audit,
    "explain": _explain,
}
