"""Read a provider's own request or reply body, which some libraries record whole as JSON."""

from typing import Any

from ..calls.dialects import HISTORY_KEYS, read_reply, read_request, read_request_text, split
from ..calls.items import Reply, Request
from ..calls.items.values import as_fields, as_list


def request(text: str) -> Request | None:
    """``None`` for a body without messages, such as that of a plain text completion."""
    body, key, history = split(text)
    if body.keys().isdisjoint((*HISTORY_KEYS, "previous_response_id")):
        return None
    if key == "input" and '"additional_tools"' in text:  # the dialect must see whether they open the input
        return read_request_text(text)[0]
    found, _ = read_request(body)
    if history is not None and found.messages == [] and key not in (body.get("extra_body") or ()):
        found.messages = history
    return found


def reply(body: Any) -> Reply | None:
    body = as_fields(body)
    choices = [as_fields(choice) for choice in as_list(body.get("choices"))]
    if any("message" not in choice for choice in choices):
        return None
    found, _ = read_reply(body)
    if not all(choice.get("finish_reason") for choice in choices):  # what an abandoned stream left
        found.choices = []
    return found
