"""Check lineage against a real prompt cache: python -m benchmarks.real_cache [--seed 0] [--rounds 2]

Conversations go through `model_call` and the `openai` client to llama.cpp's server, whose `cached_tokens`
is the truth. Exits with 1 if a verdict disagrees with it. benchmarks/README.md has the method and results.
"""

import argparse
import math
import platform
import random
import statistics
import sys
from collections.abc import Iterator
from dataclasses import dataclass

import openai

from otel_capture import attributes

from . import real_cache_edits as edits
from .real_cache_caller import Caller
from .real_cache_server import MODEL, SetupError, serve

# The model's own template leaves tools out. This is the same ChatML with them, in either of two places.
_WITH_TOOLS = r"""
{%- macro list_tools() %}{{ '<tools>\n' }}
  {%- for tool in tools or [] %}{{ tool | tojson }}{{ '\n' }}{% endfor %}{{ '</tools>\n' }}
{%- endmacro %}
{%- for message in messages %}{{ '<|im_start|>' + message.role + '\n' }}
  {%- if loop.first and tools_first %}{{ list_tools() }}{% endif %}
  {{- message.content or '' }}
  {%- if loop.first and not tools_first %}{{ '\n' }}{{ list_tools() }}{% endif %}
  {%- for call in message.tool_calls or [] %}
    {{- '<tool_call>{"name": "' + call.function.name + '", "arguments": ' }}
    {{- call.function.arguments | tojson }}{{ '}</tool_call>' }}
  {%- endfor %}{{ '<|im_end|>\n' }}
{%- endfor %}
{%- if add_generation_prompt %}{{ '<|im_start|>assistant\n' }}{% endif %}"""
TEMPLATES = {
    "no tools": None,
    "tools first": "{% set tools_first = true %}" + _WITH_TOOLS,
    "system first": "{% set tools_first = false %}" + _WITH_TOOLS,
}


@dataclass(frozen=True)
class Outcome:
    """One call after the first of its conversation."""

    template: str
    step: str
    # What the server said.
    parent_tokens: int
    cached_tokens: int
    # What lineage said.
    status: str
    has_right_parent: bool
    change: str
    lost_tokens: int | None

    @property
    def is_hit(self) -> bool:
        return self.cached_tokens >= self.parent_tokens

    @property
    def real_loss(self) -> int:
        """Never negative: the cache may hold the parent's reply too."""
        return max(self.parent_tokens - self.cached_tokens, 0)

    @property
    def agrees(self) -> bool:
        expected = "continued" if self.is_hit else "rewritten"
        return self.status == expected and self.has_right_parent and self.lost_tokens is not None

    @property
    def error(self) -> int:
        return (self.lost_tokens or 0) - self.real_loss


def converse(caller: Caller, template: str, steps: list[edits.Step], rng: random.Random) -> Iterator[Outcome]:
    conversation = f"{rng.getrandbits(64):x}"
    request = edits.opening(rng, with_tools=TEMPLATES[template] is not None)
    parent, _, parent_span = caller.call(request, conversation)
    for step in steps:
        request["messages"].append(parent.choices[0].message.model_dump(exclude_none=True))
        step(request, rng)
        request["messages"].append(edits.question(rng))
        response, _, span = caller.call(request, conversation)
        said = span.attributes
        yield Outcome(
            template,
            step.__name__,
            parent_tokens=parent.usage.prompt_tokens,
            cached_tokens=response.usage.prompt_tokens_details.cached_tokens,
            status=said.get(attributes.LINEAGE_STATUS, "-"),
            has_right_parent=said.get(attributes.LINEAGE_PARENT_SPAN_ID)
            == f"{parent_span.context.span_id:016x}",
            change=said.get(attributes.LINEAGE_CHANGE, "-"),
            lost_tokens=said.get(attributes.LINEAGE_LOST_TOKENS),
        )
        parent, parent_span = response, span


def measure(seed: int, rounds: int, threads: int) -> Iterator[Outcome]:
    for template, source in TEMPLATES.items():
        rng = random.Random(f"{seed} {template}")
        with serve(source, threads) as base_url:
            caller = Caller(base_url)
            # The two templates with tools share their rounds.
            for _ in range(math.ceil(rounds / 2) if source else rounds):
                for steps in edits.plans(rng, with_tools=source is not None):
                    yield from converse(caller, template, steps, rng)
    print(f"\n{MODEL}, llama.cpp {caller.server_build}, openai {openai.__version__}", end=", ")
    print(f"Python {platform.python_version()}, seed {seed}")


_CALL = "{:<13}{:<20}{:>7}{:>7}  {:<6}{:<11}{:<21}{:>5}{:>9}{:>7}  {}"
_ERRORS = "{:<20}{:>6}{:>8}{:>6}{:>7}{:>9}{:>7}{:>7}{:>7}{:>7}"


def print_call(o: Outcome) -> None:
    server = o.parent_tokens, o.cached_tokens, "hit" if o.is_hit else "miss"
    tokens = o.real_loss, str(o.lost_tokens), f"{o.error:+}"
    note = "" if o.agrees else "DISAGREES" if o.has_right_parent else "DISAGREES: not linked to its parent"
    print(_CALL.format(o.template, o.step, *server, o.status, o.change, *tokens, note).rstrip(), flush=True)


def print_summary(outcomes: list[Outcome]) -> None:
    hits, misses = [o for o in outcomes if o.is_hit], [o for o in outcomes if not o.is_hit]
    print(f"Agreement: {sum(o.agrees for o in outcomes)} of {len(outcomes)} calls")
    print(f"  hits that were continued:   {sum(o.status == 'continued' for o in hits)} of {len(hits)}")
    print(f"  misses that were rewritten: {sum(o.status == 'rewritten' for o in misses)} of {len(misses)}")
    print(f"  linked to the call before:  {sum(o.has_right_parent for o in outcomes)} of {len(outcomes)}")
    if not misses:
        return
    print("\nAbsolute error of lost_tokens over the misses, in tokens and as a share of the parent's input")
    print(_ERRORS.format("", "calls", *["median", "p90", "worst"] * 2, "over", "under"))
    _print_errors("all", misses)
    for field in ("template", "step"):
        print()
        for name in sorted({getattr(o, field) for o in misses}):
            _print_errors(name, [o for o in misses if getattr(o, field) == name])
    estimated, real = sum(o.lost_tokens or 0 for o in misses), sum(o.real_loss for o in misses)
    print(f"\nIn sum: {estimated} tokens estimated, {real} lost ({estimated / real - 1:+.1%})")


def _print_errors(name: str, misses: list[Outcome]) -> None:
    tokens = [f"{value:.0f}" for value in _spread([abs(o.error) for o in misses])]
    shares = [f"{value:.1%}" for value in _spread([abs(o.error) / o.parent_tokens for o in misses])]
    over, under = sum(o.error > 0 for o in misses), sum(o.error < 0 for o in misses)
    print(_ERRORS.format(name, len(misses), *tokens, *shares, over, under))


def _spread(values: list[float]) -> tuple[float, float, float]:
    """The median, the 90th percentile by nearest rank, and the largest."""
    values = sorted(values)
    return statistics.median(values), values[math.ceil(0.9 * len(values)) - 1], values[-1]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--rounds", type=int, default=2, help="how often each kind of edit is made")
    parser.add_argument("--threads", type=int, default=1, help="for the server")
    options = parser.parse_args()
    if min(options.rounds, options.threads) < 1:
        parser.error("--rounds and --threads must be at least 1")

    columns = "template step parent cached cache lineage change lost estimate error"
    print(_CALL.format(*columns.split(), "").rstrip())
    outcomes = []
    try:
        for outcome in measure(options.seed, options.rounds, options.threads):
            print_call(outcome)
            outcomes.append(outcome)
    except (SetupError, openai.APIError) as error:
        print(error, file=sys.stderr)
        return 2
    print_summary(outcomes)
    return 0 if all(outcome.agrees for outcome in outcomes) else 1


if __name__ == "__main__":
    sys.exit(main())
