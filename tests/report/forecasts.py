"""Agents that run on the simulated providers twice: as they are, and with the change that we forecast."""

import contextlib
import io
import json
import random
from dataclasses import dataclass, replace
from functools import cache

from otel_capture.cli.main import main
from tests.report.simulated import (
    CLAUDE,
    GPT,
    GPT_5,
    HAIKU,
    PRICE_FILE,
    Block,
    Provider,
    dense,
    prose,
    shortened,
)


@dataclass(frozen=True)
class Agent:
    """Sizes are in characters, and a pair is the range from which each is drawn."""

    model: str = CLAUDE
    conversations: int = 3
    turns: int = 9
    instructions: int = 7000
    results: tuple = (2000, 30_000)
    parallel: int = 1
    """How many results come with each turn, where they are of the tool `search`."""
    is_dense: bool = False
    """Whether `read` returns base64."""
    pauses: tuple = (3, 8, 20)
    between: int = 40
    marker: str | None = "end"
    lifetime: int | None = None
    limit: int | None = None
    """The most tokens of a tool's result."""
    unused: int = 0
    has_clock: bool = False
    greets_by_name: bool = False
    reminds: bool = False
    window: int | None = None
    sends_twice: bool = False
    seed: int = 0


@cache
def run(agent):
    """Return the provider's bill and the spans."""
    provider = Provider(agent.model, agent.marker, agent.lifetime)
    tools = ("read", "search", *(f"idle_{number}" for number in range(agent.unused)))
    for number in range(agent.conversations):
        _converse(agent, provider, tools, f"c{agent.seed}-{number}")
    return provider.bill, provider.spans


def _converse(agent, provider, tools, name):
    rng = random.Random(name)
    history = [Block("user", prose(500, name))]
    for turn in range(agent.turns):
        rules = prose(agent.instructions, "rules")
        rules = (
            f"You talk to {name}.\n" * agent.greets_by_name
            + f"It is {provider.now}.\n" * agent.has_clock
            + rules
        )
        tool = tools[rng.random() < 0.5 if turn > 1 else turn]
        count = agent.parallel if tool == "search" else 1
        reply = Block("model", prose(300, (name, turn)), tool, f"{name}_{turn}", count)
        sent = [Block("instructions", rules), *history]
        pause = rng.choice(agent.pauses)
        provider.send(tools, sent, reply, name, pause if turn else agent.between)
        if agent.sends_twice:
            provider.send(tools, sent, replace(reply, call_id=f"{reply.call_id}b"), name, 0.01)
            provider.now -= 0.01
        history.append(reply)
        for call_id in reply.call_ids:
            write = dense if agent.is_dense and tool == "read" else prose
            text = shortened(write(rng.randint(*agent.results), call_id), agent.limit)
            history.append(Block("tool_results", text, tool, call_id))
        if agent.reminds or not turn:
            history.append(Block("user", prose(2500, "reminder")))
        if agent.window and len(history) > 1 + 2 * agent.window + 1:
            history = history[:1] + history[-2 * agent.window :]


CODER = Agent()
SMALL = Agent(results=(1500, 5000))
SLOW = replace(SMALL, pauses=(10, 420, 900), between=700)
ONE_SHOTS = replace(SMALL, conversations=12, turns=1, instructions=14_000)
OPENAI = {"model": GPT}

# Each case: the agent, the values of `--what-if`, and what the second run does differently.
CASES = {
    "long results": (CODER, "tool_results=2000", {"limit": 2000}),
    "long results, on GPT": (replace(CODER, **OPENAI), "tool_results=2000", {"limit": 2000}),
    "short results": (SMALL, "tool_results=400", {"limit": 400}),
    "base64 results": (replace(CODER, is_dense=True), "tool_results=3000", {"limit": 3000}),
    "parallel results": (replace(CODER, parallel=3, turns=6), "tool_results=2000", {"limit": 2000}),
    "results in a window": (replace(CODER, window=3), "tool_results=2000", {"limit": 2000}),
    "results under a clock": (replace(CODER, has_clock=True), "tool_results=2000", {"limit": 2000}),
    "an hour": (SLOW, "lifetime=1h", {"lifetime": 3600}),
    "an hour that does not pay": (SMALL, "lifetime=1h", {"lifetime": 3600}),
    "five minutes": (replace(SMALL, lifetime=3600), "lifetime=5m", {"lifetime": 300}),
    "five minutes that do not pay": (replace(SLOW, lifetime=3600), "lifetime=5m", {"lifetime": 300}),
    "Sonnet to Haiku": (SMALL, f"model={HAIKU}", {"model": HAIKU}),
    "Haiku to Sonnet": (replace(SMALL, model=HAIKU), f"model={CLAUDE}", {"model": CLAUDE}),
    "Sonnet to GPT-5": (SLOW, f"model={GPT_5}", {"model": GPT_5}),
    "Sonnet to GPT-4o": (CODER, f"model={GPT}", OPENAI),
    "GPT-4o to Haiku": (replace(SMALL, **OPENAI), f"model={HAIKU}", {"model": HAIKU}),
    "GPT-5 to Sonnet": (replace(SLOW, model=GPT_5), f"model={CLAUDE}", {"model": CLAUDE}),
    "a window, GPT-4o to Sonnet": (replace(SMALL, window=3, **OPENAI), f"model={CLAUDE}", {"model": CLAUDE}),
    "unused tools": (replace(SMALL, unused=30), "cure=unused_tools", {"unused": 0}),
    "unused tools, on GPT": (replace(SMALL, unused=30, **OPENAI), "cure=unused_tools", {"unused": 0}),
    "a reminder": (replace(SMALL, reminds=True), "cure=repeated_text", {"reminds": False}),
    "a clock": (replace(SMALL, has_clock=True), "cure=instructions_changed", {"has_clock": False}),
    "a clock, on GPT": (replace(SMALL, has_clock=True, **OPENAI), "cure=miss", {"has_clock": False}),
    "a name in the prompt": (
        replace(ONE_SHOTS, greets_by_name=True, marker="instructions"),
        "cure=opening_varies",
        {"greets_by_name": False},
    ),
    "a window": (replace(SMALL, window=3), "cure=items_removed", {"window": None}),
    "no marker": (replace(SMALL, marker=None), "cure=not_enabled", {"marker": "end"}),
    "no marker on single calls": (replace(ONE_SHOTS, marker=None), "cure=miss", {"marker": "instructions"}),
    "an early marker": (replace(SMALL, marker="instructions"), "cure=marker_misplaced", {"marker": "end"}),
    "pauses": (SLOW, "cure=expired", {"lifetime": 3600}),
    "each request twice": (replace(SMALL, sends_twice=True), "cure=repeated_request", {"sends_twice": False}),
    "no marker, and a clock": (
        replace(SMALL, marker=None, has_clock=True),
        "cure=miss",
        {"marker": "end", "has_clock": False},
    ),
    "pauses, and a clock": (
        replace(SLOW, has_clock=True),
        "cure=miss",
        {"lifetime": 3600, "has_clock": False},
    ),
    "three: model, lifetime, results": (
        replace(SLOW, results=CODER.results),
        f"model={HAIKU} lifetime=1h tool_results=2000",
        {"model": HAIKU, "lifetime": 3600, "limit": 2000},
    ),
    "three: from GPT, with an hour and no unused tools": (
        replace(SLOW, unused=30, **OPENAI),
        f"model={CLAUDE} lifetime=1h cure=unused_tools",
        {"model": CLAUDE, "lifetime": 3600, "unused": 0},
    ),
    "three: a clock, unused tools, results": (
        replace(CODER, has_clock=True, unused=30),
        "cure=instructions_changed,unused_tools tool_results=1000",
        {"has_clock": False, "unused": 0, "limit": 1000},
    ),
    "three: a window, a marker, results": (
        replace(CODER, window=3, marker=None),
        "cure=items_removed,not_enabled tool_results=2000",
        {"window": None, "marker": "end", "limit": 2000},
    ),
}


def report_on(spans, folder, *options):
    (folder / "spans.jsonl").write_text(spans)
    (folder / "prices.csv").write_text(PRICE_FILE)
    command = ["report", str(folder / "spans.jsonl"), "--json", "--prices", str(folder / "prices.csv")]
    with contextlib.redirect_stdout(io.StringIO()) as out, contextlib.redirect_stderr(io.StringIO()):
        assert main([*command, *options]) == 0
    return json.loads(out.getvalue())


def savings(case, folder, seed=0):
    """Return the saving that the report forecasts from the first run's spans, and that of the second run."""
    agent, changes, difference = CASES[case]
    agent = replace(agent, seed=seed)
    bill, spans = run(agent)
    report = report_on(spans, folder, *(f"--what-if={change}" for change in changes.split()))
    return report["what_if"]["saving_usd"], bill - run(replace(agent, **difference))[0]
