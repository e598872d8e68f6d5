"""Tell a model call from an ordinary request that only looks like one, such as a survey's `/responses`.

No single feature tells them apart, so we count signs. A request with two is a call, whatever becomes of it.
A request with fewer is a call only once its reply has brought the rest. README.md lists the signs.
"""

import re
from collections.abc import Callable
from contextlib import suppress

from ..calls import framing
from ..calls.dialects import read_reply
from ..calls.items import Request

ENOUGH = 2

_DEPLOYMENT = "/openai/deployments/"  # Azure's name for a model
_MODEL_FIELD = re.compile(rb'"model"\s*:\s*"')
_PROMPT_FIELD = re.compile(
    r'"role"\s*:\s*"(?:system|developer|user|assistant)"'
    r'|"(?:max_(?:output_|completion_)?tokens|n_predict|top_p|previous_(?:response|interaction)_id)"\s*:'
)
_ERROR_KINDS = ("type", "status", "code")


def in_request(request: Request, text: str, path: str, so_far: int) -> int:
    """Whether the request says who is to answer, and whether it has a field that only prompts have."""
    count = int(bool(request.model) or "stored_prompt" in request.options or _DEPLOYMENT in path)
    if so_far + count < ENOUGH and _PROMPT_FIELD.search(text):  # the text may be long
        count += 1
    return count


def in_unread_request(body: bytes | str, model: str, path: str) -> int:
    """For a body that is past a limit, and so is not parsed."""
    data = body.encode(errors="replace") if isinstance(body, str) else body
    return int(bool(model) or _DEPLOYMENT in path or _MODEL_FIELD.search(data) is not None)


def in_reply(get_reply: Callable[[], bytes]) -> int:
    """A model's reply, or the start of its stream, is enough by itself. A provider's error is one sign."""
    with suppress(Exception):  # an ordinary reply may be anything
        body = framing.unframe(get_reply())
        if _is_providers_error(body[0] if type(body) is list else body):
            return 1
        reply, _ = read_reply(body)
        has_usage = reply.input_tokens is not None or reply.output_tokens is not None
        is_answer = bool(reply.model) and (bool(reply.choices) or type(body) is list)
        return ENOUGH if has_usage or is_answer else 0
    return 0


def _is_providers_error(body: object) -> bool:
    error = body.get("error") if isinstance(body, dict) else None
    return isinstance(error, dict) and "message" in error and not error.keys().isdisjoint(_ERROR_KINDS)
