"""The two bodies of an exchange: the request as it was sent, and the reply as it arrives."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from ..calls import facts
from ..calls.dialects.dialect import Dialect
from ..calls.dialects.request_text import read_request_text
from ..calls.items import Request
from ..errors import TooLargeError, check_size
from ..processors import call_span
from . import endpoints, signs
from .compression import decompress
from .signs import ENOUGH


class SentRequest(NamedTuple):
    request: Request | None  # None if it is past a size limit
    fields: dict[str, Any]  # the span's attributes
    provider: str  # empty if only the reply can tell
    signs: int = ENOUGH  # of a model call; with too few, the reply must show that it is one

    def read(self) -> Request:
        if self.request is None:
            raise TooLargeError("the request is past a limit")
        return self.request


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
            body = decompress(body, headers.get("content-encoding", "")).decode().removeprefix("\ufeff")
        request, dialect = read_request_text(body)
    except (TooLargeError, RecursionError):
        request, dialect = None, Dialect()
    except Exception:  # an ordinary body may be anything, and each decompressor has an error of its own
        return None
    count = int(endpoint.is_own_path(path))
    if request is not None and isinstance(body, str):
        model = request.model = model or request.model
        request.host = request.host or endpoint.provider
        count += signs.in_request(request, body, path, count)
    else:
        count += signs.in_unread_request(body, model, path)
    fields = call_span.request_fields(request, dialect, model, endpoints.session_id(headers))
    fields |= {facts.SERVER_ADDRESS[0]: host, "server.port": port}
    return SentRequest(request, fields, request.host if request else endpoint.provider, count)
