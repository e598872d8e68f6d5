"""Check the cache verdict against a real cache, on long prompts: python -m benchmarks.real_cache_causes

Exits with 1 if a verdict disagrees with llama.cpp's server. benchmarks/README.md has the method and results.
"""

import argparse
import random
import statistics
import sys
from collections.abc import Iterator
from dataclasses import dataclass

import openai

from otel_capture import attributes

from . import real_cache_edits as edits
from .real_cache_caller import Caller, Traced
from .real_cache_server import SetupError, serve

MISS_TOKENS = 1024
INSTRUCTION_CHARS, DOCUMENT_CHARS = 9500, 5000
_ROW = "{:<22}{:>7}{:>9}{:>7}  {:<16}{:<16}{:>7}{:>7}  {}"


@dataclass(frozen=True)
class Step:
    name: str
    cause: str  # what we did to it, should it miss
    reusable: int  # the server's count for the earlier prompt that it could have read
    traced: Traced

    @property
    def cached(self) -> int:
        return self.traced.response.usage.prompt_tokens_details.cached_tokens

    @property
    def truth(self) -> str:
        return self.cause if self.reusable - self.cached >= MISS_TOKENS else "hit" if self.cached else "cold"

    @property
    def verdict(self) -> str:
        said = self.traced.span.attributes
        return said.get(attributes.CACHE_CAUSE) or said[attributes.CACHE_STATUS]

    @property
    def estimate_error(self) -> int | None:
        if self.cause != "rewritten":
            return None
        return self.traced.blind_span.attributes[attributes.LINEAGE_LOST_TOKENS] - (
            self.reusable - self.cached
        )


class Conversation:
    def __init__(self, caller: Caller, rng: random.Random, instructions: str) -> None:
        self._caller, self._rng, self._id = caller, rng, f"{rng.getrandbits(64):x}"
        self.request = {"messages": [{"role": "system", "content": instructions}]}
        self.sent = 0

    def ask(self, name: str, cause: str = "", document: str = "", reusable: int = 0) -> Step:
        question = edits.question(self._rng)
        self.request["messages"].append({**question, "content": question["content"] + document})
        step = Step(name, cause, self.sent or reusable, self._caller.call(self.request, self._id))
        self.request["messages"].append(step.traced.response.choices[0].message.model_dump(exclude_none=True))
        self.sent = step.traced.response.usage.prompt_tokens
        return step

    def edit(self, edit: edits.Step) -> Step:
        edit(self.request, self._rng)
        return self.ask(edit.__name__, "rewritten")


def steps(caller: Caller, rng: random.Random) -> Iterator[Step]:
    rules = f"Time: 09:00:00\n{edits.long_prose(rng, INSTRUCTION_CHARS)}\nLast sync: 09:00:00"
    one = Conversation(caller, rng, rules)
    yield one.ask("first")
    opening = one.sent
    yield one.ask("append")
    yield one.edit(edits.clock_at_end)
    yield one.edit(edits.clock_at_end)
    yield one.ask("append a document", document=edits.long_prose(rng, DOCUMENT_CHARS))
    yield one.edit(edits.clock_at_end)
    yield one.ask("append")

    same = Conversation(caller, rng, one.request["messages"][0]["content"])
    yield same.ask("same instructions", reusable=opening)
    yield same.edit(edits.clock_at_start)
    job = Conversation(caller, rng, f"Job 7.\n{same.request['messages'][0]['content']}")
    yield job.ask("a job id before them", "opening_varies", reusable=opening)

    other = Conversation(caller, rng, edits.long_prose(rng, INSTRUCTION_CHARS))
    yield other.ask("another agent")
    for conversation in (job, other):
        yield conversation.ask("evicted by the other", "unexplained")
    yield other.ask("append")
    yield other.ask("append")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--threads", type=int, default=1, help="for the server")
    options = parser.parse_args()
    print(_ROW.format("step", "input", "reusable", "cached", "truth", "verdict", "missed", "error", ""))
    done = []
    try:
        with serve(threads=options.threads) as base_url:
            for step in steps(Caller(base_url), random.Random(options.seed)):
                done.append(step)
                figures = step.traced.response.usage.prompt_tokens, step.reusable, step.cached
                ours = (
                    step.traced.span.attributes[attributes.CACHE_MISSED_TOKENS],
                    "" if step.estimate_error is None else step.estimate_error,
                )
                note = "" if step.truth == step.verdict else "DISAGREES"
                print(_ROW.format(step.name, *figures, step.truth, step.verdict, *ours, note), flush=True)
    except (SetupError, openai.APIError) as error:
        print(error, file=sys.stderr)
        return 2
    agreed = sum(step.truth == step.verdict for step in done)
    errors = [abs(step.estimate_error) for step in done if step.name == edits.clock_at_end.__name__]
    print(f"Agreement: {agreed} of {len(done)} calls")
    print(f"Median error of lost_tokens for a clock at the end: {statistics.median(errors)} tokens")
    return 0 if agreed == len(done) else 1


if __name__ == "__main__":
    sys.exit(main())
