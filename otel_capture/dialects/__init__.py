"""Requests and replies in any dialect. No caller names one: a value's shape says which it is."""

from typing import Any

from ..items import Item, Reply, Request
from ..items.errors import ShapeError, check_count
from ..items.values import Fields, as_fields, as_list, as_text, optional_fields, tidy, unwrap
from . import genai
from .dialect import Dialect
from .messages import read_entries, read_instructions
from .table import DIALECTS, merge

__all__ = [
    "read_entries",
    "read_instructions",
    "read_items",
    "read_options",
    "read_render_options",
    "read_reply",
    "read_request",
    "read_tools",
    "split_conversation",
]

_OPTIONS = merge(dialect.options for dialect in DIALECTS)


def split_conversation(conversation: Any) -> tuple[list[Item], list[Any]]:
    """The instructions and the entries of a message list, or of a whole request."""
    if type(conversation) is not list:
        conversation = unwrap(conversation)
    instructions = []
    if type(conversation) is dict:
        request, _ = read_request(conversation)
        instructions, conversation = read_instructions(request.instructions), as_list(request.messages)
    elif type(conversation) is not list:
        raise ShapeError.expected("a list of messages or a request", conversation)
    check_count(len(conversation))
    return instructions, conversation


def read_items(conversation: Any) -> list[Item]:
    instructions, entries = split_conversation(conversation)
    return read_entries(entries, instructions)


def read_request(body: Any) -> tuple[Request, Dialect]:
    fields = as_fields(body)
    if fields.get("extra_body"):  # the clients merge it into what they send
        fields = {**fields, **optional_fields(fields["extra_body"])}
    for dialect in DIALECTS:
        request = dialect.request(fields)
        if request is not None:
            request.model = request.model or as_text(fields.get("model"))
            request.options = read_options(fields)
            return request, dialect
    raise ShapeError("expected a request with messages, input or contents")


def read_render_options(body: Fields) -> Request:
    """A request for which only the render options matter, so that it may come without messages."""
    if body.keys().isdisjoint(("messages", "input", "contents")):
        body = {**body, "contents" if "config" in body else "messages": []}
    return read_request(body)[0]


def read_reply(body: Any) -> tuple[Reply, Dialect]:
    """A provider's reply; or a bare message, or a list of the conventions' output messages."""
    body = unwrap(body)
    if type(body) is list:
        return genai.output_messages(body), genai.DIALECT
    fields = as_fields(body)
    for dialect in DIALECTS:
        reply = dialect.reply(fields)
        if reply is not None:
            return reply, dialect
    if fields.get("role") in ("assistant", "model"):
        return genai.output_messages([fields]), genai.DIALECT
    raise ShapeError("expected a reply with choices, output, content or candidates")


def read_options(body: Fields) -> Fields:
    """The render options other than the model and the tools, by the names that the dialects share."""
    options = {}
    for key in sorted(body.keys() & _OPTIONS.keys()):
        for place in _OPTIONS[key]:
            if isinstance(place, str):
                options[place] = body[key]
            elif type(inner := unwrap(body[key])) is dict:
                options.update({name: inner[k] for k, name in place.items() if inner.get(k) is not None})
    return {name: value for name, value in options.items() if unwrap(value) is not None}


def read_tools(definitions: Any) -> list[Fields]:
    """Tool definitions, with functions in one form: name, description, parameters and any other field."""
    tools: list[Fields] = []
    for definition in map(as_fields, as_list(definitions)):
        forms = (dialect.tool(definition) for dialect in DIALECTS)
        tools += next((form for form in forms if form is not None), [definition])
    return [tidy(tool) for tool in tools]
