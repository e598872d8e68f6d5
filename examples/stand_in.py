"""A scripted model behind the Chat Completions API, with a prompt cache. A token is four characters."""

import json
import uuid
from typing import Any

from examples.loopback import Answer

# A reply's text, then the tool that it calls and the tool's argument.
_SCRIPT = (
    ("Let me look at that order.", "find_order", "A-1042"),
    ("I will check how the parcel travelled.", "track_parcel", "P-77"),
    ("It was dented on the way. I will see if we have another.", "check_stock", "front wheel, 28 inch"),
    ("Sorry about that! The carrier dented the parcel. Would you like a new wheel?", None, None),
    ("I am sending it now.", "send_replacement", "A-1042"),
    ("A new wheel is on its way in parcel P-91.", None, None),
)
_CACHE_MINIMUM, _CACHE_STEP = 1024, 128  # tokens, as at OpenAI


class StandIn:
    def __init__(self) -> None:
        self._prompts = [""]

    def answer(self, path: str, body: bytes) -> Answer:
        request = json.loads(body)
        text, tool, argument = _SCRIPT[sum(message["role"] == "assistant" for message in request["messages"])]
        message: dict[str, Any] = {"role": "assistant", "content": text}
        if tool:
            function = {"name": tool, "arguments": json.dumps({"id": argument})}
            message["tool_calls"] = [
                {"id": f"call_{uuid.uuid4().hex}", "type": "function", "function": function}
            ]

        prompt = "".join(map(json.dumps, [*request["tools"], *request["messages"]]))
        known = max(_shared_chars(prompt, earlier) for earlier in self._prompts) // 4
        cached = known - known % _CACHE_STEP if known >= _CACHE_MINIMUM else 0
        self._prompts.append(prompt)
        completion = {
            "id": f"chatcmpl-{uuid.uuid4().hex}",
            "object": "chat.completion",
            "created": 0,
            "model": request["model"],
            "choices": [{"index": 0, "message": message, "finish_reason": "tool_calls" if tool else "stop"}],
            "usage": {
                "prompt_tokens": len(prompt) // 4,
                "completion_tokens": len(json.dumps(message)) // 4,
                "prompt_tokens_details": {"cached_tokens": cached},
            },
        }
        return 200, "application/json", json.dumps(completion).encode()


def _shared_chars(one: str, other: str) -> int:
    pairs = enumerate(zip(one, other, strict=False))
    return next((n for n, (a, b) in pairs if a != b), min(len(one), len(other)))
