"""Seeded conversations of prose, JSON and code, and what agents do to them between two calls.

The prose is Python's language reference and the code its standard library, so both vary with its version.
"""

import inspect
import json
import random
import re
import uuid
from collections.abc import Callable
from functools import cache
from importlib import import_module
from pydoc_data.topics import topics

Request = dict
Step = Callable[[Request, random.Random], None]

_MODULES = ("argparse", "calendar", "difflib", "heapq", "ipaddress", "shutil", "statistics", "tarfile")
_CITIES = ("Lisbon", "Kraków", "São Paulo", "Nairobi", "Osaka", "Montréal", "Leeds", "Zürich")
_TOOLS = {
    "read_file": ("Read a text file of the repository, from the given line on.", "path", "line"),
    "search_docs": ("Search the language reference and return the best passages.", "query", "limit"),
    "list_orders": ("List a customer's most recent orders, with status and total.", "customer", "limit"),
}


@cache
def _paragraphs() -> list[str]:
    blocks = {" ".join(block.split()) for topic in topics.values() for block in topic.split("\n\n")}
    return sorted(block for block in blocks if 120 < len(block) < 600 and re.fullmatch(r"[A-Z].*\.", block))


@cache
def _functions() -> list[str]:
    found = [f for name in _MODULES for _, f in inspect.getmembers(import_module(name), inspect.isfunction)]
    return [source for source in map(inspect.getsource, found) if 150 < len(source) < 700]


def _prose(rng: random.Random) -> str:
    return rng.choice(_paragraphs())


def long_prose(rng: random.Random, chars: int) -> str:
    return "\n".join(rng.sample(_paragraphs(), len(_paragraphs())))[:chars]


def _code(rng: random.Random) -> str:
    return f"```python\n{rng.choice(_functions())}```"


def _json(rng: random.Random) -> str:
    orders = [
        {
            "id": uuid.UUID(int=rng.getrandbits(128)).hex[:12],
            "placed": f"2025-{rng.randint(1, 12):02}-{rng.randint(1, 28):02}",
            "city": rng.choice(_CITIES),
            "status": rng.choice(("paid", "shipped", "returned", "awaiting_payment")),
            "total": round(rng.uniform(5, 900), 2),
        }
        for _ in range(rng.randint(1, 3))
    ]
    return json.dumps({"orders": orders}, indent=rng.choice((None, 2)), ensure_ascii=False)


def question(rng: random.Random) -> dict:
    ask = rng.choice(("Explain this.", "What stands out here?", "Summarise the following.", "Any mistakes?"))
    return {"role": "user", "content": f"{ask}\n{rng.choice((_prose, _code, _json))(rng)}"}


def _tool(name: str, description: str, text: str, number: str) -> dict:
    properties = {text: {"type": "string"}, number: {"type": "integer"}}
    parameters = {"type": "object", "properties": properties, "required": [text]}
    return {
        "type": "function",
        "function": {"name": name, "description": description, "parameters": parameters},
    }


def opening(rng: random.Random, with_tools: bool) -> Request:
    """A first request. With tools, it resumes a transcript whose earlier calls lineage has not seen."""
    rules = (
        f"You help the developers of a web shop. Be brief. Keep this in mind:\n{_prose(rng)}\n{_prose(rng)}"
    )
    messages = [{"role": "system", "content": f"Time: 09:00:00\n{rules}\nLast sync: 09:00:00"}, question(rng)]
    if not with_tools:
        return {"messages": messages}
    for name, argument, result in zip(
        _TOOLS, ("util.py", "scope", "C-17"), (_code, _prose, _json), strict=True
    ):
        call_id = f"call_{rng.getrandbits(32):08x}"
        function = {"name": name, "arguments": json.dumps({_TOOLS[name][1]: argument})}
        call = {"id": call_id, "type": "function", "function": function}
        messages.append({"role": "assistant", "content": "", "tool_calls": [call]})
        messages.append({"role": "tool", "tool_call_id": call_id, "content": result(rng)})
    return {"messages": messages, "tools": [_tool(name, *rest) for name, rest in _TOOLS.items()]}


# Each step gets the parent's request followed by the parent's reply. A new question is added afterwards.


def append(request: Request, rng: random.Random) -> None:
    pass


def append_two(request: Request, rng: random.Random) -> None:
    request["messages"].append(question(rng))


def append_system_note(request: Request, rng: random.Random) -> None:
    request["messages"].append({"role": "system", "content": f"{rng.randint(2, 40)} steps are left."})


def reply_reworded(request: Request, rng: random.Random) -> None:
    request["messages"][-1]["content"] = "Let me look into that."


def sampling_changed(request: Request, rng: random.Random) -> None:
    request["seed"] = rng.getrandbits(31)


def cache_marker_added(request: Request, rng: random.Random) -> None:
    message = _old(request, rng)
    message["content"] = [
        {"type": "text", "text": message["content"], "cache_control": {"type": "ephemeral"}}
    ]


def clock_at_start(request: Request, rng: random.Random) -> None:
    _tick(request, r"(?<=^Time: 09:)\d\d")


def clock_at_end(request: Request, rng: random.Random) -> None:
    _tick(request, r"(?<=Last sync: 09:)\d\d")


def edited_at_start(request: Request, rng: random.Random) -> None:
    message = _old(request, rng)
    message["content"] = f"(Answered.) {message['content']}"


def edited_at_end(request: Request, rng: random.Random) -> None:
    _old(request, rng)["content"] += " (Answered.)"


def trimmed_at_start(request: Request, rng: random.Random) -> None:
    message = _old(request, rng)
    message["content"] = f"[cut] {message['content'][len(message['content']) // 2 :]}"


def trimmed_at_end(request: Request, rng: random.Random) -> None:
    message = _old(request, rng)
    message["content"] = f"{message['content'][: len(message['content']) // 2]} [cut]"


def removed(request: Request, rng: random.Random) -> None:
    start = rng.choice(_questions(request)[:-1])
    del request["messages"][start : start + 2]


def inserted(request: Request, rng: random.Random) -> None:
    memory = {"role": "user", "content": f"From memory: {_prose(rng)}"}
    request["messages"].insert(rng.choice(_questions(request)), memory)


def reordered(request: Request, rng: random.Random) -> None:
    messages = request["messages"]
    one, other = rng.sample(_questions(request), 2)
    messages[one], messages[other] = messages[other], messages[one]


def compacted(request: Request, rng: random.Random) -> None:
    request["messages"][1:-2] = [{"role": "user", "content": f"Summary of the work so far: {_prose(rng)}"}]


def tool_result_elided(request: Request, rng: random.Random) -> None:
    rng.choice([m for m in request["messages"] if m["role"] == "tool"])["content"] = "[output removed]"


def tools_reordered(request: Request, rng: random.Random) -> None:
    tools = request["tools"]
    one, other = rng.sample(range(len(tools)), 2)
    tools[one], tools[other] = tools[other], tools[one]


def tool_added(request: Request, rng: random.Random) -> None:
    request["tools"].append(_tool("run_tests", "Run the tests whose names match.", "pattern", "timeout"))


def tool_edited(request: Request, rng: random.Random) -> None:
    rng.choice(request["tools"])["function"]["description"] += " Prefer this to guessing."


def _tick(request: Request, minutes: str) -> None:
    system = request["messages"][0]
    system["content"] = re.sub(minutes, lambda match: f"{int(match[0]) + 1:02}", system["content"])


def _questions(request: Request) -> list[int]:
    return [index for index, message in enumerate(request["messages"]) if message["role"] == "user"]


def _old(request: Request, rng: random.Random) -> dict:
    """One of the parent's questions or tool results, as plain text."""
    messages = [m for m in request["messages"] if m["role"] in ("user", "tool")]
    return rng.choice([m for m in messages if isinstance(m["content"], str)])


APPENDS: list[Step] = [append_two, append_system_note, reply_reworded, sampling_changed, cache_marker_added]
EDITS: list[Step] = [
    clock_at_start, clock_at_end, edited_at_start, edited_at_end, trimmed_at_start, trimmed_at_end,
    removed, inserted, reordered, compacted,
]  # fmt: skip
TOOL_EDITS: list[Step] = [tool_result_elided, tools_reordered, tool_added, tool_edited, clock_at_end]


def plans(rng: random.Random, with_tools: bool) -> list[list[Step]]:
    """The steps of some conversations, which between them have each kind of step once."""
    if with_tools:
        return [[append, *rng.sample(TOOL_EDITS, len(TOOL_EDITS))]]
    steps = rng.sample(APPENDS + EDITS, len(APPENDS + EDITS))
    # Short conversations, because one CPU thread reads a prompt slowly.
    return [[append, append, *steps[start : start + 5]] for start in range(0, len(steps), 5)]
