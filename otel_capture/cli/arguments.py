"""Define the subcommands and options of `otel-capture`."""

import argparse
from functools import partial
from importlib.metadata import PackageNotFoundError, version

from ..privacy.recognition import MAX_CHARS
from .report_options import add_fail_on, add_report_options
from .sources import add_files, add_selection

_EXIT_STATUS = (
    "The exit status is 0 if all is well, 1 if a guard failed, 2 if there is no report or a guard could not "
    "judge, and 3 if part of the input could not be read."
)


def parser() -> argparse.ArgumentParser:
    # Abbreviated options are refused: a new option could make one ambiguous, and break a user's script.
    command = argparse.ArgumentParser(
        prog="otel-capture",
        description="Find out what an LLM agent's model calls cost and what to fix first, without "
        "keeping their text.",
        epilog="To begin, try: otel-capture run -- python agent.py",
        allow_abbrev=False,
    )
    command.add_argument("--version", action="version", version=f"%(prog)s {_version()}")
    commands = command.add_subparsers(dest="command", required=True)
    add_command = partial(commands.add_parser, allow_abbrev=False)

    run = add_command(
        "run",
        help="run an agent, and report on its model calls",
        description="Run an agent unchanged, record its model calls, and print the report when it ends.",
        epilog=f"{_EXIT_STATUS} If the agent itself fails, it is the agent's status. "
        "If the agent cannot be started, it is 126 or 127.",
    )
    run.add_argument(
        "--output",
        metavar="FILE",
        help="keep the spans in this file, replacing older ones. A failed run never replaces its baseline",
    )
    run.add_argument(
        "--proxy",
        action="store_true",
        help="read the calls through a local proxy, for an agent that is not written in Python",
    )
    add_report_options(run)
    run.add_argument(
        "agent",
        nargs=argparse.REMAINDER,
        metavar="-- COMMAND",
        help="the agent's own command, such as: python agent.py",
    )

    proxy = add_command(
        "proxy",
        help="forward HTTP requests to a model server, and export a span for each model call",
        description="Forward every request to one model server, and export a span without text for each "
        "model call. Use the proxy's address as your agent's base URL.",
        epilog="The exit status is 0 after SIGTERM, SIGHUP or Ctrl-C, and 2 if the proxy could not start.",
    )
    proxy.add_argument("upstream", metavar="UPSTREAM", help="the server's URL, such as http://localhost:8000")
    proxy.add_argument(
        "--listen",
        metavar="[HOST:]PORT",
        type=_address,
        default="127.0.0.1:4319",
        help="the address to listen on (default: %(default)s)",
    )
    proxy.add_argument("--output", metavar="FILE", help="append the spans to this file")

    report = add_command(
        "report",
        help="show what the calls in exported spans cost, and what to fix first",
        description="Read exported spans, and show the bill, what to fix first, and what fills the context. "
        "Pass the files of all your processes together.",
        epilog=_EXIT_STATUS,
    )
    add_files(report)
    add_report_options(report)

    rollouts = add_command(
        "rollouts",
        help="show which rollouts are one token sequence, and why the others broke",
        description="Read exported spans, and say of each conversation whether it can be trained on as one "
        "sequence of tokens.",
        epilog=_EXIT_STATUS,
    )
    add_files(rollouts)
    rollouts.add_argument("--json", action="store_true", help="print a line of JSON for each rollout")
    add_selection(rollouts)
    add_fail_on(rollouts)
    rollouts.set_defaults(max_cost=None, min_cached=None, min_calls=None)

    audit = add_command(
        "audit",
        help="find long text that is left in exported spans and log records",
        description="List each place in exported spans and log records that holds prose: a text of over "
        f"{MAX_CHARS} characters. The text itself is never printed.",
        epilog="The exit status is 0 if no prose was found, 1 if some was found, 2 if nothing could be read, "
        "and 3 if none was found but part of the input could not be read.",
    )
    add_files(audit, or_backends=False)
    audit.add_argument("--json", action="store_true", help="print JSON instead of text")
    audit.add_argument(
        "--spare",
        metavar="GLOB[,GLOB]",
        type=lambda text: [glob.strip() for glob in text.split(",")],
        action="extend",
        default=[],
        help="skip the spans of these tracers of your own, except for any GenAI content on them",
    )

    explain = add_command(
        "explain",
        help="show the meaning and the cure of a cause, a finding or a status",
        description="Show the meaning and the cure of a name that a report or a span has.",
    )
    explain.add_argument("name", nargs="?", metavar="NAME", help="such as expired; leave it out to list all")
    return command


def _version() -> str:
    try:
        return version("otel-capture")
    except PackageNotFoundError:  # the package was copied, and not installed
        return "unknown"


def _address(text: str) -> tuple[str, int]:
    host, _, port = text.rpartition(":")
    if not port.isdecimal() or int(port) > 65535:
        raise argparse.ArgumentTypeError("expected a port, or an address such as 127.0.0.1:4319")
    return host.strip("[]"), int(port)
