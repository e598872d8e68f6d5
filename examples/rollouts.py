"""Collect four rollouts, find the two that are broken, and keep the segments that can be trained on.

The model is a stand-in that answers as vLLM does.
"""

import json
import re
import uuid
import zlib
from typing import Any

from openai import OpenAI

from examples.loopback import Answer, serve
from otel_capture.testing import recording

RESULTS = ("Find the bug in parser.py.", "Line 3 forgets the comma.", "All tests pass now.")


def collect(client: OpenAI, name: str, store: dict[str, tuple[list[int], list[int]]]) -> None:
    """Run one rollout, and store each call's prompt ids and sampled ids under its response id."""
    messages: list[Any] = []
    for step, result in enumerate(RESULTS):
        if name == "trims" and step == 2:
            messages[2]["content"] = "[trimmed]"
        messages.append({"role": "user", "content": result})
        reply: Any = client.chat.completions.create(
            model="policy",
            messages=messages,
            user=name,
            extra_body={"return_token_ids": True},
            extra_headers={"x-session-id": name},  # the conversation id
        )
        messages.append({"role": "assistant", "content": reply.choices[0].message.content})
        store[reply.id] = reply.prompt_token_ids, reply.choices[0].token_ids


def training_sample(segment: list[dict[str, Any]], store: dict[str, Any]) -> tuple[list[int], list[bool]]:
    """Return a segment's token ids, and for each whether the model sampled it."""
    prompt, sampled = store[segment[-1]["response_id"]]
    tokens = prompt + sampled
    mask = [False] * len(tokens)
    for call in segment:
        start = call["prompt_tokens"]
        mask[start : start + call["sampled_tokens"]] = [True] * call["sampled_tokens"]
    return tokens, mask


def main() -> None:
    store: dict[str, tuple[list[int], list[int]]] = {}
    with serve(answer) as url, recording() as run:
        client = OpenAI(base_url=f"{url}/v1", api_key="none")
        for name in ("first", "second", "trims", "splits"):
            collect(client, name, store)

    for rollout in run.rollouts:
        print(f"{rollout['id']}: {rollout['verdict']}", *(found["cause"] for found in rollout["breaks"]))
        for segment in rollout["segments"]:
            tokens, mask = training_sample(segment, store)
            print(f"  train on {sum(mask)} of {len(tokens)} tokens")


# The stand-in


def encode(text: str) -> list[int]:
    """A token is a word or another character."""
    return [zlib.crc32(piece.encode()) % 50_000 for piece in re.findall(r" ?\w+|\W", text)]


def answer(path: str, body: bytes) -> Answer:
    request = json.loads(body)
    messages = request["messages"]
    prompt = encode("".join(f"{one['role']}:\n{one['content']}\n" for one in messages) + "assistant:\n")
    text = f"Understood. This is step {len(messages) // 2 + 1}."
    sampled = encode(text + "\n")
    if request["user"] == "splits" and len(messages) == 1:
        # The model samples one word as two tokens. The next prompt has the same text, but as one token.
        sampled = encode(text[:5]) + encode(text[5:] + "\n")
    message = {"role": "assistant", "content": text}
    completion = {
        "id": f"chatcmpl-{uuid.uuid4().hex}",
        "model": request["model"],
        "choices": [{"index": 0, "message": message, "finish_reason": "stop", "token_ids": sampled}],
        "prompt_token_ids": prompt,
        "usage": {"prompt_tokens": len(prompt), "completion_tokens": len(sampled)},
    }
    return 200, "application/json", json.dumps(completion).encode()


if __name__ == "__main__":
    main()
