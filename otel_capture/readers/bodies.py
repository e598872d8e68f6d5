"""Read a provider's own request or reply body, which some libraries record as JSON."""

from typing import Any

from ..calls.dialects import HISTORY_KEYS, read_reply, read_request, read_request_text, split
from ..calls.items import USER, Reply, Request
from ..calls.items.json_text import JsonText, loaded
from ..calls.items.values import as_fields, as_list, as_text, optional_fields
from ..errors import IncompleteError
from .view import check_uncut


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


# The OpenAI Agents SDK's copy of the bodies, which OpenInference and Logfire both record.


def agents_request(entries: str, response: Any, value_limit: int | None) -> Request:
    """Rebuild a Responses request. The SDK records only the input, but the response repeats the rest."""
    echo = optional_fields(loaded(response))
    if not echo:
        raise IncompleteError("the instructions were not recorded")
    messages: Any = JsonText(entries)
    if not entries.startswith(("[{", "[]")):
        check_uncut(entries, value_limit)
        messages = [{"role": USER, "content": entries}]
    return Request(
        messages,
        echo.get("instructions"),
        as_list(echo.get("tools")),
        previous_response_id=as_text(echo.get("previous_response_id")),
        server_conversation=as_text(optional_fields(echo.get("conversation")).get("id")),
    )


def agents_reply(output: Any) -> Reply | None:
    """Read the SDK's output, which has one of three forms.

    The Responses API gives a response. Chat Completions gives a list of one message or, if it was streamed, a
    list of one response that the SDK made up.
    """
    output = loaded(output)
    if type(output) is not list:
        return None if output is None else reply(output)
    if not output:
        return None
    first = as_fields(output[0])
    return Reply([as_list(first["output"]) if "output" in first else [first]])
