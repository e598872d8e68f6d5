"""Read a POST, and tell a model call from a request that only looks like one, such as a survey's.

No single feature tells them apart, so we count *signs*. A request with two is a call, whatever becomes of it.
A request with fewer is a call only once its reply has brought the rest. README.md lists the signs.
"""

import codecs
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from ..calls import facts, framing
from ..calls.dialects import read_reply, read_request_text
from ..calls.dialects.dialect import Dialect
from ..calls.digests import layout
from ..calls.http_body import decompress
from ..calls.items import Request
from ..calls.items.json_text import utf8
from ..errors import TooLargeError, check_size
from ..privacy.names import is_id
from ..processors import fields
from . import endpoints

ENOUGH = 2

_DEPLOYMENT = "/openai/deployments/"  # Azure's name for a model
_MODEL_FIELD = re.compile(rb'"model"\s*:\s*"')
_PROMPT_FIELD = re.compile(
    rb'"role"\s*:\s*"(?:system|developer|user|assistant)"'
    rb'|"(?:max_(?:output_|completion_)?tokens|n_predict|top_p|previous_(?:response|interaction)_id)"\s*:'
)
_ERROR_KINDS = ("type", "status", "code")


@dataclass(slots=True)
class SentRequest:
    request: Request | None  # None if it is past a size limit
    fields: dict[str, Any]  # the span's attributes
    provider: str  # empty if only the reply can tell
    session: bytes  # the digest of a session header that is not shaped like an id, and so may be text
    signs: int


def read_sent_request(
    host: str, port: int, path: str, headers: Mapping[str, str], body: bytes | str
) -> SentRequest | None:
    """Read a POST, or give ``None`` if it is no model call. ``headers`` has its names in lower case."""
    found = endpoints.endpoint_of(path)
    if found is None:
        return None
    endpoint, model = found
    try:
        check_size(len(body))
        if not isinstance(body, str):
            body = decompress(body, headers.get("content-encoding", "")).removeprefix(codecs.BOM_UTF8)
        request, dialect = read_request_text(body)
    except (TooLargeError, RecursionError):
        request = None
        dialect = Dialect()
    except Exception:  # an ordinary body may be anything, and each decompressor has an error of its own
        return None
    if request is not None:
        model = request.model = model or request.model
        request.host = request.host or endpoint.provider
    signs = endpoint.is_own_path(path) + (bool(model) or _DEPLOYMENT in path or _names_a_model(request, body))
    if signs < ENOUGH and request is not None:  # only now, as the text may be long
        signs += _PROMPT_FIELD.search(utf8(body)) is not None

    session_id = endpoints.session_id(headers)
    session = layout.digest_text(layout.SESSION, session_id) if session_id and not is_id(session_id) else b""
    known = fields.of_request(request, dialect, model, None if session else session_id)
    known |= {facts.SERVER_ADDRESS[0]: host, facts.SERVER_PORT: port}
    return SentRequest(request, known, request.host if request else endpoint.provider, session, signs)


def _names_a_model(request: Request | None, body: bytes | str) -> bool:
    """A stored prompt has its model. A body that is past a limit is not parsed, so we search its text."""
    if request is not None:
        return "stored_prompt" in request.options
    return _MODEL_FIELD.search(utf8(body)) is not None


def signs_in_reply(get_reply: Callable[[], bytes]) -> int:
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
