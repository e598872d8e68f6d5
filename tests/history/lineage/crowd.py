"""Agents that share a trace and their replies, and an oracle that knows each call's real past."""

import json
import random
from dataclasses import dataclass

from opentelemetry import trace

import otel_capture
from tests.tracing import Pipeline, Row

COMMANDS = ("ls", "pytest")
IDS = {
    "text": None,  # the command is the reply's text, and its result a user message
    "prose": None,
    "one id": lambda rng, step: "call_0",
    "counted ids": lambda rng, step: f"call_{step}",
    "random ids": lambda rng, step: f"call_{rng.getrandbits(96):024x}",
}


@dataclass(frozen=True)
class Crowd:
    agents: int
    workers: int = 1
    steps: int = 10
    window: int = 0  # the messages that are kept after the task; 0 is all
    whole_results: int = 0  # the results that are not elided; 0 is all
    clock: bool = False
    one_task: bool = False
    ids: str = "text"
    common_results: float = 0  # their share
    named: bool = False  # whether each agent has a conversation id
    lockstep: bool = False


@dataclass(eq=False)
class Step:
    messages: list
    reply: dict
    parent: "Step | None"
    row: Row | None = None

    def extends(self, other):
        return self.messages[: len(other.messages)] == other.messages

    def is_twin(self, other):
        return (self.messages, self.reply) == (other.messages, other.reply)

    def ancestors(self):
        return [self.parent, *self.parent.ancestors()] if self.parent else []


def exchange(crowd, rng, step):
    command, unique = rng.choice(COMMANDS), f"{rng.getrandbits(32):x}" * rng.randint(1, 9)
    output = rng.choice(("ok", "1 failed")) if rng.random() < crowd.common_results else unique
    if IDS[crowd.ids] is None:
        command = f"Next I will run `{command}` in the repository." if crowd.ids == "prose" else command
        return [{"role": "assistant", "content": command}, {"role": "user", "content": output}]
    function = {"name": "shell", "arguments": json.dumps({"command": command})}
    call = {"id": IDS[crowd.ids](rng, step), "type": "function", "function": function}
    reply = {"role": "assistant", "content": None, "tool_calls": [call]}
    return [reply, {"role": "tool", "tool_call_id": call["id"], "content": output}]


def run_of(crowd, rng, agent):
    task = "Make the failing test in the repository pass." + (
        "" if crowd.one_task else f" It is no. {agent}."
    )
    history, step = [], None
    for number in range(crowd.steps):
        old = len(history) - 2 * crowd.whole_results if crowd.whole_results else 0
        shown = [{**m, "content": "[elided]"} if n % 2 and n < old else m for n, m in enumerate(history)]
        prompt = "You fix code." + (f" It is {rng.random()}." if crowd.clock else "")
        opening = [{"role": "system", "content": prompt}, {"role": "user", "content": task}]
        history += exchange(crowd, rng, number)
        step = Step(opening + shown[-crowd.window :], history[-2], step)
        yield step


def serve(crowd, seed):
    """Every call, with its row, in the order made. Each goes to a worker at random."""
    rng = random.Random(seed)
    workers = [Pipeline([otel_capture.LineageProcessor()]) for _ in range(crowd.workers)]
    runs = [run_of(crowd, rng, agent) for agent in range(crowd.agents)]
    order, steps = list(range(crowd.agents)) * crowd.steps, []
    if not crowd.lockstep:
        rng.shuffle(order)
    with trace.use_span(workers[0].tracer.start_span("rollouts")):
        for agent in order:
            step, worker = next(runs[agent]), rng.choice(workers)
            response = {"choices": [{"message": step.reply, "finish_reason": "stop"}]}
            step.row = worker.call({"messages": step.messages}, response, str(agent) if crowd.named else None)
            worker.exporter.clear()
            steps.append(step)
    return steps


def faults(steps):
    """A link is right if it is to the parent, or to an ancestor whose request and reply are still there.

    A twin, with the very same request and reply, is as good as the call itself.
    """
    by_id = {step.row.id: step for step in steps}
    for number, step in enumerate(steps):
        if step.row.parent is None:
            continue
        linked = by_id[step.row.parent]
        if not (step.parent and linked.is_twin(step.parent)):
            is_there = step.messages[1 : len(linked.messages) + 1] == [*linked.messages[1:], linked.reply]
            if not (is_there and any(map(linked.is_twin, step.ancestors()))):
                yield number, "wrong link"
        if (status := step.row["lineage.status"]) != "repeated" and (status == "continued") != step.extends(
            linked
        ):
            yield number, f"wrongly {status}"
