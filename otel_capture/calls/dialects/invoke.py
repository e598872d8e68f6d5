"""Bedrock's InvokeModel: an envelope around the model's own body, which is in one of the other dialects."""

import io
from typing import Any

from ..items.canonical import parsed
from ..items.values import Fields, as_fields
from . import bedrock

_CLAUDE_VERSION = "bedrock-2023-05-31"
_ENVELOPE = {"body", "contentType", "stream"}


def open_request(request: Fields) -> tuple[Fields, str]:
    """Unwrap the body from InvokeModel's arguments. Any other request is returned unchanged.

    The second value is Bedrock's provider name if the request goes to Bedrock, and otherwise ``""``.
    """
    if "body" in request and request.keys().isdisjoint(("messages", "input", "contents")):
        body = as_fields(_opened(request["body"]))
        if request.get("modelId"):
            return {**body, "model": request["modelId"]}, bedrock.DIALECT.provider
        request = body
    return request, bedrock.DIALECT.provider if request.get("anthropic_version") == _CLAUDE_VERSION else ""


def open_reply(response: Any) -> Any:
    """The body or the events inside the client's response, once the application has read them."""
    response = parsed(response)
    if type(response) is dict and ("ResponseMetadata" in response or response.keys() <= _ENVELOPE):
        for key in ("body", "stream"):
            if key in response:
                return _opened(response[key])
    return response


def _opened(body: Any) -> Any:
    """Parse a body. The only stream that we read is ``BytesIO``, as we would use up any other."""
    return parsed(body.getvalue() if isinstance(body, io.BytesIO) else body)
