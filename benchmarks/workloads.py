"""Seeded conversations for the benchmarks, as Chat Completions messages."""

import base64
import json
import random
from dataclasses import dataclass

_WORDS = [
    "".join(random.Random(n).choices("etaoinshrdlucmfwyp", k=2 + n % 9)) + ("\n" if n % 13 == 0 else "")
    for n in range(2000)
]
TOOLS = [
    {
        "type": "function",
        "function": {
            "name": name,
            "description": f"Use {name} on a path in the repository, and return what it prints.",
            "parameters": {
                "type": "object",
                "properties": {"path": {"type": "string"}, "line": {"type": "integer"}},
                "required": ["path"],
            },
        },
    }
    for name in ("read_file", "search", "run_tests", "edit_file")
]


@dataclass(frozen=True)
class Call:
    conversation: str
    messages: list[dict]
    reply: dict
    is_rewrite: bool = False

    @property
    def response_id(self) -> str:
        return f"{self.conversation}-{id(self.reply)}"

    @property
    def input_tokens(self) -> int:
        return 1000 + 300 * len(self.messages)

    @property
    def cached_tokens(self) -> int:
        """A rewrite misses, so that its cause has to be found."""
        return 0 if self.is_rewrite or len(self.messages) == 2 else self.input_tokens - 600


def prose(rng: random.Random, chars: int) -> str:
    return " ".join(rng.choices(_WORDS, k=chars // 7)).strip()


def _opening(rng: random.Random, system_chars: int) -> list[dict]:
    return [
        {"role": "system", "content": prose(rng, system_chars)},
        {"role": "user", "content": prose(rng, 400)},
    ]


def agent_history(rng: random.Random, steps: int) -> list[dict]:
    """Each step adds a model turn with one tool call, and a result: about 2.2 KB."""
    messages = _opening(rng, 5000)
    for _ in range(steps):
        call_id = f"call_{rng.getrandbits(96):x}"
        arguments = json.dumps({"path": f"src/{rng.choice(_WORDS).strip()}.py", "line": rng.randrange(900)})
        call = {"id": call_id, "type": "function", "function": {"name": "read_file", "arguments": arguments}}
        messages.append({"role": "assistant", "content": prose(rng, 150), "tool_calls": [call]})
        messages.append({"role": "tool", "tool_call_id": call_id, "content": prose(rng, 1750)})
    return messages


def agent_run(rng: random.Random, calls: int) -> list[Call]:
    name, messages = f"{rng.getrandbits(64):x}", agent_history(rng, calls)
    return [Call(name, messages[:length], messages[length]) for length in range(2, len(messages), 2)]


def chat(
    rng: random.Random, calls: int, image_bytes: int = 0, question_chars: int = 80, reply_chars: int = 300
) -> list[Call]:
    name, messages, run = f"{rng.getrandbits(64):x}", _opening(rng, 300), []
    for _ in range(calls):
        reply = {"role": "assistant", "content": prose(rng, reply_chars)}
        run.append(Call(name, messages, reply))
        content = prose(rng, question_chars)
        if image_bytes:
            url = "data:image/png;base64," + base64.b64encode(rng.randbytes(image_bytes)).decode()
            content = [{"type": "text", "text": content}, {"type": "image_url", "image_url": {"url": url}}]
        messages = [*messages, reply, {"role": "user", "content": content}]
    return run


def interleaved(rng: random.Random, conversations: int, calls: int) -> list[Call]:
    runs = [agent_run(rng, calls) for _ in range(conversations)]
    return [run[turn] for turn in range(calls) for run in runs]


def eliding(rng: random.Random, calls: int) -> list[Call]:
    """An agent that keeps only its last five tool results whole."""
    elided: dict[int, dict] = {}

    def shown(message: dict, is_old: bool) -> dict:
        if not is_old or message["role"] != "tool":
            return message
        return elided.setdefault(id(message), {**message, "content": "[elided]"})

    return [
        Call(
            c.conversation,
            [shown(m, i < len(c.messages) - 10) for i, m in enumerate(c.messages)],
            c.reply,
            len(c.messages) > 12,
        )
        for c in agent_run(rng, calls)
    ]


def windowed(rng: random.Random, calls: int, window: int = 40) -> list[Call]:
    """An agent that keeps its instructions, its task and its last messages."""
    return [
        Call(c.conversation, c.messages[:2] + c.messages[2:][-window:], c.reply, len(c.messages) > window + 2)
        for c in agent_run(rng, calls)
    ]


def with_clock(rng: random.Random, calls: int) -> list[Call]:
    """The worst case: the first message differs on every call, so no prefix has been seen before."""
    return [
        Call(
            c.conversation,
            [{"role": "system", "content": f"{n} {c.messages[0]['content']}"}, *c.messages[1:]],
            c.reply,
            n > 0,
        )
        for n, c in enumerate(agent_run(rng, calls))
    ]
