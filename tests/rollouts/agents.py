"""The kinds of rollout, an agent that plays each against the stand-in, and what the ledger says of them."""

import json
from copy import deepcopy
from dataclasses import dataclass, field
from functools import cache
from itertools import count

import httpx

from tests.rollouts.stand_in import END, WRITERS

STEPS = 4
SYSTEM = "You fix bugs in a parser. Work in small steps, and say what you find before you change anything."
TASK = "The test of trailing commas has failed since Monday. Find out why, and make it pass again."
NEWS = "Here is the output of the command that you asked for: 3 tests ran, 2 passed and 1 failed at line {}."


@dataclass(frozen=True)
class Kind:
    cause: str | None = None  # None if the rollout is one sequence
    api: str = "vllm_chat"
    server: dict = field(default_factory=dict)  # what the server does at each step
    client: str = ""  # what the agent does before its third call
    n: int = 1
    fails: str = ""  # how the first attempt at each call fails
    sends_text: bool = False  # as the prompt of a text completion
    has_examples: bool = False


THINKS = {1: "think", 2: "drop_thoughts", 3: "drop_thoughts"}
KINDS = {
    **{api: Kind(api=api) for api in WRITERS if api != "no_ids"},
    "retries": Kind(fails="refuse"),
    "retries with ids": Kind(api="completions", fails="refuse"),
    "broken streams": Kind(api="vllm_chat_stream", fails="hang_up"),
    "new call ids": Kind(server={0: "call", 1: "call"}, client="rename_calls"),
    "kept reasoning": Kind(server={0: "think", 1: "think"}),
    "example turns": Kind(has_examples=True),
    "text prompts": Kind(api="completions", sends_text=True),
    "split word sent as ids": Kind(api="completions", server={1: "split"}),
    "three choices": Kind(n=3),
    "three streamed choices": Kind(api="vllm_chat_stream", n=3),
    "three choices in sglext": Kind(api="sglext_stream", n=3),
    "three generated choices": Kind(api="generate", n=3),
    "three generated streams": Kind(api="generate_deltas_stream", n=3),
    "split word": Kind("rerendered", server={1: "split"}),
    "split word in a stream": Kind("rerendered", "vllm_chat_stream", {0: "split"}, n=3),
    "split word in a text": Kind("rerendered", "completions", {1: "split"}, sends_text=True),
    "split word at NeMo Gym": Kind("rerendered", "nemo_responses", {1: "split"}),
    "respaced arguments": Kind("rerendered", server={1: "call_tightly"}),
    "stop string": Kind("rerendered", "sglang_chat", {1: "stop_string"}),
    "template drops reasoning": Kind("reasoning_dropped", server=THINKS),
    "template drops tags": Kind("reasoning_dropped", server=THINKS | {1: "think_aloud"}),
    "template drops old reasoning": Kind("reasoning_dropped", server=THINKS | {0: "think", 1: ""}),
    "agent drops reasoning": Kind("reasoning_dropped", server={1: "think"}, client="drop_reasoning"),
    "cut prompt": Kind("truncated", server={3: "cut"}),
    "cut ids": Kind("truncated", "completions", {3: "cut"}),
    "edited result": Kind("client_rewrote", client="edit_news"),
    "edited result and retries": Kind("client_rewrote", client="edit_news", fails="refuse"),
    "edited reply": Kind("client_rewrote", client="edit_reply"),
    "edited ids": Kind("client_rewrote", "generate", client="edit_news"),
    "edited ids and retries": Kind("client_rewrote", "completions", client="edit_news", fails="refuse"),
    "edited reply as ids": Kind("client_rewrote", "completions", client="edit_reply"),
    "window": Kind("client_rewrote", client="slide"),
    "clock": Kind("client_rewrote", client="set_clock"),
    "branch": Kind("branched", client="branch"),
    "branch of ids": Kind("branched", "generate", client="branch"),
    "resampled": Kind("branched", client="resample"),
    "restart": Kind("restarted", client="restart"),
    "restart of ids": Kind("restarted", "completions", client="restart"),
}


@dataclass
class Turn:
    message: dict
    ids: list | None = None  # of a reply, where the agent works with ids
    source: tuple | None = None  # of a reply: the number of its call in the ledger, and the choice


class Agent:
    """``post`` takes a path and a request, and returns the reply's bytes."""

    def __init__(self, name, kind, server_url, post):
        self.name = name
        self.kind = kind
        self.server_url = server_url
        self.post = post
        self.answered = count()
        self.turns = [Turn({"role": "system", "content": SYSTEM}), Turn({"role": "user", "content": TASK})]
        if kind.has_examples:
            self.turns[1:1] = [Turn({"role": role, "content": "Ready."}) for role in ("user", "assistant")]

    def play(self):
        for step in range(STEPS):
            if step == 2 and self.kind.client:
                getattr(self, self.kind.client)()
            if self.kind.fails:
                self.post(*self.request(step, self.kind.fails))
            body = self.post(*self.request(step, self.kind.server.get(step, "")))
            choice = (step + 1) % self.kind.n
            message, ids = read_choice(body, self.kind.api, choice)
            self.turns.append(Turn(message, ids, (next(self.answered), choice)))
            news = {"role": "user", "content": NEWS.format(step)}
            for call in message.get("tool_calls", ()):
                news |= {"role": "tool", "tool_call_id": call["id"]}
            self.turns.append(Turn(news))

    def request(self, step, act):
        api = self.kind.api
        parent = next((turn.source for turn in reversed(self.turns) if turn.source), None)
        order = {
            "rollout": self.name,
            "step": step,
            "act": act,
            "api": api,
            "n": self.kind.n,
            "parent": parent,
        }
        request = {"stand_in": order, "stream": api.endswith("stream")}
        if api.startswith("generate"):
            return "/generate", request | {"input_ids": self.prompt_ids(), "sampling_params": {}}
        request["model"] = "policy"
        if api.startswith("completions"):
            prompt = "".join(map(text_of, self.turns)) if self.kind.sends_text else self.prompt_ids()
            return "/v1/completions", request | {"prompt": prompt}
        messages = deepcopy([turn.message for turn in self.turns])
        if api == "nemo_responses":
            return "/v1/responses", request | {"input": messages}
        return "/v1/chat/completions", request | {"messages": messages}

    def prompt_ids(self):
        return [
            token for turn in self.turns for token in turn.ids or tokenize(self.server_url, text_of(turn))
        ]

    def rename_calls(self):
        for number in (2, 4):
            self.turns[number].message["tool_calls"][0]["id"] = f"call_{number}"
            self.turns[number + 1].message["tool_call_id"] = f"call_{number}"

    def drop_reasoning(self):
        del self.turns[-2].message["reasoning_content"]

    def edit_news(self):
        self.turns[3].message["content"] = "[left out]"

    def edit_reply(self):
        self.turns[-2].message["content"] = self.turns[-2].message["content"].replace(",", ";")
        self.turns[-2].ids = None

    def slide(self):
        del self.turns[2:4]

    def set_clock(self):
        self.turns[0].message["content"] += " It is noon."

    def resample(self):
        del self.turns[-2:]

    def branch(self):
        self.resample()
        self.turns[-1].message["content"] = "Try another way."

    def restart(self):
        del self.turns[2:]


def text_of(turn):
    role = turn.message["role"]
    if role == "assistant":
        return turn.message["content"] + END
    opening = "\n<|im_start|>assistant\n" if role == "user" else ""
    return f"\n<|im_start|>{role}\n{turn.message['content']}{END}{opening}"


@cache
def tokenize(server_url, text):
    return httpx.post(f"{server_url}/tokenize", json={"text": text}, verify=False, trust_env=False).json()


def read_choice(body, api, index):
    """Return one choice of a reply: its message, and its ids if the API takes ids as a prompt."""
    if api.endswith("stream"):
        chunks = [json.loads(event[6:]) for event in body.split(b"\n\n")[:-2]]
    else:
        chunks = [json.loads(body)]
    if api == "nemo_responses":
        return {"role": "assistant", "content": chunks[0]["output"][0]["content"][0]["text"]}, None
    if api == "generate":
        pieces = [chunks[0][index] if type(chunks[0]) is list else chunks[0]]
    else:
        listed = (piece for chunk in chunks for piece in chunk.get("choices", [chunk]))
        pieces = [piece for piece in listed if piece.get("index", 0) == index]
    if api == "generate_stream":
        pieces = pieces[-1:]
    if "message" in pieces[0]:
        return pieces[0]["message"], None
    text = "".join(piece["delta"]["content"] if "delta" in piece else piece["text"] for piece in pieces)
    ids = [token for piece in pieces for token in piece.get("token_ids") or piece.get("output_ids", ())]
    return {"role": "assistant", "content": text}, ids


def truth(entries):
    """Read one rollout's ledger. Return its segments, and the id and the exact place of each break."""
    steps = [
        {"response_id": entry["id"], "choice": 0, "prompt_tokens": len(entry["prompt"])} for entry in entries
    ]
    segments = [[steps[0]]]
    breaks = []
    continued = set()
    for entry, step in zip(entries[1:], steps[1:], strict=True):
        shared = 0
        if entry["parent"]:
            number, choice = entry["parent"]
            before = entries[number]["prompt"] + entries[number]["sampled"][choice]
            shared = common_length(before, entry["prompt"])
            if number not in continued:
                continued.add(number)
                steps[number]["choice"] = choice
                if shared == len(before):
                    next(segment for segment in segments if segment[-1] is steps[number]).append(step)
                    continue
        segments.append([step])
        breaks.append((entry["id"], shared))
    for entry, step in zip(entries, steps, strict=True):
        step["sampled_tokens"] = len(entry["sampled"][step["choice"]])
    return segments, breaks


def common_length(one, other):
    pairs = enumerate(zip(one, other, strict=False))
    return next((place for place, (a, b) in pairs if a != b), min(len(one), len(other)))
