"""Read a POST, and tell a model call from a request that only looks like one, such as a survey's.

No single feature tells them apart, so we count *signs*. A request with two is a call, whatever becomes of it.
A request with fewer is a call only once its reply has brought the rest.

The signs are a path that is spelled as a provider spells it, a request that says who is to answer, a field
that only prompts have, and a provider's error. A model's reply is enough by itself. So we miss a real call
only if it has fewer than two signs and fails without a provider's error, as when `{"prompt": "Hi"}` meets a
refused connection.
"""

import codecs
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from ..calls import facts
from ..calls.dialects import read_reply, read_request_text, usage_only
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
_OBJECT_OR_FORM = re.compile(rb"(?:\xef\xbb\xbf)?\s*\{|--")
# In JSON or in a form. A batch names its model in the file of its requests.
_MODEL_FIELD = re.compile(rb'"(?:model|modelId|input_file_id)"\s*:\s*"|; name="model"')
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
    server: tuple[str, int]
    path: str
    unread: bytes | None = None  # the body, if it is no conversation


def read_sent_request(
    host: str, port: int, path: str, headers: Mapping[str, str], body: bytes | str
) -> SentRequest | None:
    """Read a POST, or give ``None`` if it is no model call. ``headers`` has its names in lower case."""
    found = endpoints.endpoint_of(host, port, path)
    if found is None:
        return None
    endpoint, model = found
    provider = endpoints.provider_of(host, path)
    request = None
    unread = None
    dialect = Dialect()
    try:
        check_size(len(body))
        if not isinstance(body, str):
            body = decompress(body, headers.get("content-encoding", "")).removeprefix(codecs.BOM_UTF8)
        if endpoint.operation:
            unread = utf8(body)
        else:
            request, dialect = read_request_text(body)
    except (TooLargeError, RecursionError):
        unread = b"" if endpoint.operation else None
    except Exception:  # an ordinary body may be anything, and each decompressor has an error of its own
        unread = utf8(body)
    if request is not None:
        model = request.model = model or request.model
        request.host = provider or request.host or endpoint.provider
    signs = endpoint.is_own_path(path) + (bool(model) or _DEPLOYMENT in path or _names_a_model(request, body))
    if signs < ENOUGH and request is not None:  # only now, as the text may be long
        signs += _PROMPT_FIELD.search(utf8(body)) is not None
    if endpoint is endpoints.OTHER:  # a request to make an assistant names a model too, and is free
        signs = 0

    session_id = endpoints.session_id(headers)
    session = layout.digest_text(layout.SESSION, session_id) if session_id and not is_id(session_id) else b""
    known = fields.of_request(request, dialect, model, None if session else session_id)
    known |= {facts.SERVER_ADDRESS[0]: host, facts.SERVER_PORT: port}
    provider = request.host if request else provider or endpoint.provider
    if unread is not None:
        known |= fields.of_operation(endpoint.operation or dialect.operation)
        known |= {facts.PROVIDER[0]: provider} if provider else {}
    return SentRequest(request, known, provider, session, signs, (host, port), path, unread)


def _names_a_model(request: Request | None, body: bytes | str) -> bool:
    """A stored prompt has its model. A body that is no conversation or is past a limit is only searched."""
    if request is not None:
        return "stored_prompt" in request.options
    data = utf8(body)
    return _OBJECT_OR_FORM.match(data) is not None and _MODEL_FIELD.search(data) is not None


def signs_in_reply(request: SentRequest, get_reply: Callable[[], bytes]) -> int:
    """A model's reply, or the start of its stream, is enough by itself. A provider's error is one sign."""
    with suppress(Exception):  # an ordinary reply may be anything
        body = usage_only.content_of(get_reply())
        if _is_providers_error(body[0] if type(body) is list else body):
            return 1
        return ENOUGH if _states_new_usage(request, body) or _is_answer(request, body) else 0
    return 0


def _states_new_usage(request: SentRequest, body: object) -> bool:
    """A request that changes a stored response, or a session, gets its old usage again."""
    reply = usage_only.read_usage(body)
    return reply is not None and not (reply.id and reply.id in request.path.split("/"))


def _is_answer(request: SentRequest, body: object) -> bool:
    operation = request.fields[facts.OPERATION]
    if operation == endpoints.OTHER.operation:
        return False
    if request.signs and usage_only.operation_of(body) == operation:
        return True
    first = body[0] if type(body) is list else body
    if type(first) is dict and "done" in first and "response" in first:  # Ollama's `/api/generate`
        return "model" in first
    reply, _ = read_reply(body)
    has_usage = reply.output_tokens is not None
    return has_usage or (bool(reply.model) and (bool(reply.choices) or type(body) is list))


def _is_providers_error(body: object) -> bool:
    error = body.get("error") if isinstance(body, dict) else None
    return isinstance(error, dict) and "message" in error and not error.keys().isdisjoint(_ERROR_KINDS)
