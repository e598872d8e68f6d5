"""An agent and two providers, simulated with no code of the package, so that they can judge the report.

The tokenizer gives a word of prose one token, and base64 about two for every three characters. One cache
works as OpenAI's does: it keeps every prefix, and reads in steps of 128 tokens. The other works as
Anthropic's: it keeps only what ends at a marker, and looks for that up to 20 blocks before each marker.
"""

import base64
import json
import random
import re
from collections import Counter
from dataclasses import dataclass, field
from functools import cache, cached_property
from itertools import islice

from tests.report.test_real_spans import exported
from tests.tracing import Pipeline, clock

CLAUDE, GPT, HAIKU, GPT_5 = "claude-sonnet-4-5", "gpt-4o", "claude-haiku-4-5", "gpt-5"
# The shortest prefix that each model caches, and for how many seconds.
FLOORS = {CLAUDE: 1024, GPT: 1024, HAIKU: 4096, GPT_5: 1024}
LIFETIMES = {CLAUDE: 300, GPT: 300, HAIKU: 300, GPT_5: 1800}
LOOKBACK = 20
# Dollars for a million tokens: plain, read, written, written for an hour, output.
PRICES = {
    CLAUDE: (3, 0.3, 3.75, 6, 15),
    GPT: (2.5, 1.25, 2.5, 2.5, 10),
    HAIKU: (1, 0.1, 1.25, 2, 5),
    GPT_5: (1.25, 0.125, 1.25, 1.25, 10),
}
PRICE_FILE = "model,input,cache_read,cache_write,long_cache_write,output\n" + "".join(
    f"{model},{','.join(map(str, prices))}\n" for model, prices in PRICES.items()
)
_TOKEN = re.compile(r"[a-z]{1,6}|[A-Z0-9]|[^\w\s]{1,3}")
_WORDS = ["".join(random.Random(n).choices("etaoinshrdlu", k=2 + n % 4)) for n in range(500)]


def prose(chars, seed):
    rng = random.Random(str(seed))
    return "\n".join(" ".join(rng.choices(_WORDS, k=15)) for _ in range(max(chars // 68, 1)))


def dense(chars, seed):
    return base64.b64encode(random.Random(str(seed)).randbytes(chars * 3 // 4)).decode()


def shortened(text, limit):
    """Cut a text so that its block has no more than `limit` tokens."""
    ends = [token.end() for token in islice(_TOKEN.finditer(text), limit - 3)] if limit else [len(text)]
    return text[: ends[-1]]


@cache
def definition(name):
    return {"name": name, "description": prose(500, name), "parameters": {"type": "object"}}


@dataclass(frozen=True)
class Block:
    part: str
    text: str
    tool: str | None = None
    call_id: str = ""
    tool_calls: int = 1

    @property
    def call_ids(self):
        return [self.call_id + "x" * number for number in range(self.tool_calls)] if self.tool else []

    @cached_property
    def tokens(self):
        return 3 + len(_TOKEN.findall(self.text))


@dataclass
class Provider:
    """`marker` is the place of a request's last one for Claude: `end`, `instructions` or `None`."""

    model: str
    marker: str | None = "end"
    lifetime: int | None = None
    processes: int = 1
    bill: float = 0
    now: float = 0
    by_part: Counter = field(default_factory=Counter)

    def __post_init__(self):
        self.pipelines, self.calls = [Pipeline() for _ in range(self.processes)], 0
        self.lifetime = self.lifetime or LIFETIMES[self.model]
        self.is_claude = self.model.startswith("claude")
        self.cached = {}  # a prefix -> when it can be read from, and until

    def send(self, tools, history, reply, conversation="c", pause=5, attributes=None):
        self.now += pause
        blocks = [Block("tools", json.dumps(definition(name)), name) for name in tools] + history
        read, written = self._use_cache(blocks, len(tools) + 1)
        self._charge(blocks, read, written, reply.tokens)
        write = _anthropic if self.is_claude else _chat
        request, response = write(self, tools, history, reply, (sum(b.tokens for b in blocks), read, written))
        pipeline, self.calls = self.pipelines[self.calls % self.processes], self.calls + 1
        with clock(self.now):
            pipeline.call(request, response, conversation, attributes=attributes)

    def _use_cache(self, blocks, opening):
        """Return the tokens read and written. The first `opening` blocks are the tools and instructions."""
        prefixes, tokens, key = [], 0, 0
        for block in blocks:
            tokens, key = tokens + block.tokens, hash((key, block))
            prefixes.append((key, tokens))
        kept = sought = prefixes
        if self.is_claude:
            ends = {"end": (opening, len(blocks)), "instructions": (opening,), None: ()}[self.marker]
            kept = [prefixes[end - 1] for end in ends]
            sought = [prefix for end in ends for prefix in prefixes[max(end - LOOKBACK, 0) : end]]
        kept = [(key, tokens) for key, tokens in kept if tokens >= FLOORS[self.model]]
        found = sorted((prefix for prefix in sought if self._is_alive(prefix[0])), key=lambda each: each[1])
        for key, _ in kept + found[-1:]:
            ready = self.cached[key][0] if self._is_alive(key) else self.now + 1
            self.cached[key] = ready, self.now + self.lifetime
        read = found[-1][1] if found else 0
        return (read, kept[-1][1] - read if kept else 0) if self.is_claude else (read // 128 * 128, 0)

    def _is_alive(self, key):
        return key in self.cached and self.cached[key][0] <= self.now <= self.cached[key][1]

    def _charge(self, blocks, read, written, output):
        plain_price, read_price, write_price, long_price, output_price = PRICES[self.model]
        write_price = long_price if self.lifetime > 300 else write_price
        start = 0
        for block in blocks:
            was_read = min(max(read - start, 0), block.tokens)
            was_written = min(max(read + written - start, 0), block.tokens) - was_read
            plain = block.tokens - was_read - was_written
            cost = (was_read * read_price + was_written * write_price + plain * plain_price) / 1e6
            self.by_part[block.part, block.tool if block.part != "model" else None] += cost
            self.bill, start = self.bill + cost, start + block.tokens
        self.bill += output * output_price / 1e6

    @property
    def spans(self):
        return exported(*self.pipelines)


def _chat(provider, tools, history, reply, usage):
    def message(block):
        if block.part == "tool_results":
            return {"role": "tool", "tool_call_id": block.call_id, "content": block.text}
        role = {"instructions": "system", "user": "user", "model": "assistant"}[block.part]
        function = {"name": block.tool, "arguments": "{}"}
        calls = [{"id": call_id, "type": "function", "function": function} for call_id in block.call_ids]
        return {"role": role, "content": block.text} | ({"tool_calls": calls} if block.tool else {})

    functions = [{"type": "function", "function": definition(name)} for name in tools]
    counts = {"prompt_tokens": usage[0], "completion_tokens": reply.tokens}
    return {"model": provider.model, "tools": functions, "messages": list(map(message, history))}, {
        "choices": [{"message": message(reply), "finish_reason": "stop"}],
        "usage": counts | {"prompt_tokens_details": {"cached_tokens": usage[1]}},
    }


def _anthropic(provider, tools, history, reply, usage):
    def content(block):
        if block.part == "tool_results":
            return [{"type": "tool_result", "tool_use_id": block.call_id, "content": block.text}]
        calls = [{"type": "tool_use", "id": each, "name": block.tool, "input": {}} for each in block.call_ids]
        return [{"type": "text", "text": block.text}, *calls]

    marker = {"cache_control": {"type": "ephemeral", "ttl": "1h" if provider.lifetime > 300 else "5m"}}
    messages = [
        {"role": "assistant" if b.part == "model" else "user", "content": content(b)} for b in history[1:]
    ]
    system = [content(history[0])[0] | (marker if provider.marker else {})]
    if provider.marker == "end":
        messages[-1]["content"][-1] |= marker
    listed = [
        {"name": d["name"], "description": d["description"], "input_schema": d["parameters"]}
        for d in map(definition, tools)
    ]
    whole, read, written = usage
    return {"model": provider.model, "tools": listed, "system": system, "messages": messages}, {
        "content": content(reply),
        "stop_reason": "end_turn",
        "usage": {
            "input_tokens": whole - read - written,
            "cache_read_input_tokens": read,
            "cache_creation_input_tokens": written,
            "output_tokens": reply.tokens,
        },
    }


def converse(
    provider,
    *,
    turns=12,
    tools=("read", "search"),
    output=lambda turn, seed: prose(3000 + 1500 * (turn % 3), (turn, seed)),
    trim=lambda history: history,
    instructions=lambda turn: prose(6000, "rules"),
    pauses=(),
    twice=False,
    name="c",
):
    """Run an agent that calls its first two tools in turn."""
    history = [Block("user", prose(400, name))]
    for turn in range(turns):
        tool, call_id, history = tools[turn % 2], f"{name}_{turn}", trim(history)
        reply = Block("model", prose(200, call_id), tool, call_id)
        sent = [Block("instructions", instructions(turn)), *history]
        provider.send(tools, sent, reply, name, pauses[turn] if turn < len(pauses) else 5)
        if twice:
            provider.send(tools, sent, Block("model", prose(200, sent), tool, f"{call_id}b"), name, 0.013)
        history = [*history, reply, Block("tool_results", output(turn, name), tool, call_id)]
    return provider


def one_shots(provider, shares_instructions):
    for number in range(20):
        rules = Block("instructions", prose(6000, shares_instructions or number))
        question = Block("user", prose(9000, f"document {number}"))
        provider.send((), [rules, question], Block("model", prose(200, f"answer {number}")), None)
    return provider


def window(history):
    return history[:1] + history[1:][-8:]
