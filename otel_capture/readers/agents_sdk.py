"""The span data of the OpenAI Agents SDK, which OpenInference and Logfire both copy as JSON."""

from typing import Any

from ..calls.items import USER, Reply, Request
from ..calls.items.json_text import JsonText, loaded
from ..calls.items.values import as_fields, as_list, as_text, optional_fields
from ..errors import IncompleteError
from . import bodies
from .view import check_uncut


def responses_request(entries: str, response: Any, value_limit: int | None) -> Request:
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


def reply(output: Any) -> Reply | None:
    """Read the SDK's output, which has one of three forms.

    The Responses API gives a response. Chat Completions gives a list of one message or, if it was streamed, a
    list of one response that the SDK made up.
    """
    output = loaded(output)
    if type(output) is not list:
        return None if output is None else bodies.reply(output)
    if not output:
        return None
    first = as_fields(output[0])
    return Reply([as_list(first["output"]) if "output" in first else [first]])
