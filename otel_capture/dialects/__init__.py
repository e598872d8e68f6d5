"""Requests and replies in any dialect. No caller names one: a value's shape says which it is."""

from collections.abc import Iterator
from typing import Any

from ..items import Item, Reply, Request, split_open_turn
from ..items.canonical import parsed
from ..items.errors import ShapeError, check_count
from ..items.values import Fields, as_fields, as_list, as_text, check_sharing, optional_fields, tidy, unwrap
from . import caching, completions, genai, invoke
from .dialect import Dialect
from .messages import ENTRIES, read_entries, read_instructions
from .streams import whole_reply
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
_ENTRIES_AT_ONCE = 100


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
    check_sharing(conversation)
    return instructions, conversation


def read_items(conversation: Any) -> Iterator[Item]:
    """A few at a time, or the garbage collector would visit a long history's items again and again."""
    pending, entries = split_conversation(conversation)
    for start in range(0, len(entries), _ENTRIES_AT_ONCE):
        some = entries[start : start + _ENTRIES_AT_ONCE]
        closed, pending = split_open_turn(read_entries(some, pending, start, is_bounded=True))
        yield from closed
    yield from pending


def read_request(body: Any) -> tuple[Request, Dialect]:
    fields, host = invoke.open_request(as_fields(parsed(body)))
    if fields.get("extra_body"):  # the clients merge it into what they send
        fields = {**fields, **optional_fields(fields["extra_body"])}
    for dialect in DIALECTS:
        request = dialect.request(fields)
        if request is not None:
            request.model, request.host = request.model or as_text(fields.get("model")), host
            request.options = read_options(fields, dialect.not_options)
            request.caching = caching.read_cache_options(fields, request)
            return request, dialect
    raise ShapeError("expected a request with messages, input, contents or a prompt")


def read_render_options(body: Fields) -> Request:
    """A request for which only the render options matter, so that it may come without messages."""
    body, _ = invoke.open_request(body)
    if body.keys().isdisjoint(("messages", "input", "contents")) and not completions.has_prompt(body):
        body = {**body, "contents" if "config" in body else "messages": []}
    return read_request(body)[0]


def read_reply(body: Any) -> tuple[Reply, Dialect]:
    """A provider's reply, or the list of its stream's chunks; or the messages or entries of one."""
    body = invoke.open_reply(body)
    if type(body) is list:
        whole = whole_reply(body)
        if whole is None:
            return _listed_reply(body), genai.DIALECT
        body = whole
    fields = as_fields(body)
    for dialect in DIALECTS:
        reply = dialect.reply(fields)
        if reply is not None:
            if len(reply.choices) > 1:  # each is read, and checked, alone
                check_sharing(reply.choices)
            reply.caching = caching.read_cache_receipt(fields)
            return reply, dialect
    if fields.get("role") in ("assistant", "model"):
        return genai.output_messages([fields]), genai.DIALECT
    raise ShapeError("expected a reply with choices, output, content, candidates or steps")


def _listed_reply(values: list[Any]) -> Reply:
    """The entries of one turn, as a reply's ``output`` has them; or messages, each of which is a choice."""
    entries = list(map(as_fields, values))
    if any(as_text(entry.get("type")) in ENTRIES for entry in entries):
        return Reply([entries])
    if any(entry.keys().isdisjoint(("role", "parts", "content", "tool_calls")) for entry in entries):
        raise ShapeError("expected a list of messages, or of a stream's chunks")
    return genai.output_messages(entries)


def read_options(body: Fields, skipped: tuple[str, ...] = ()) -> Fields:
    """The render options other than the model and the tools, by the names that the dialects share."""
    options = {}
    for key in sorted((body.keys() & _OPTIONS.keys()).difference(skipped)):
        for place in _OPTIONS[key]:
            if isinstance(place, str):
                options[place] = body[key]
            elif type(inner := unwrap(body[key])) is dict:
                options.update({name: inner[k] for k, name in place.items() if inner.get(k) is not None})
    return {name: value for name, value in options.items() if unwrap(value) is not None}


def read_tools(definitions: Any) -> list[Fields]:
    """Tool definitions, with functions in one form: name, description, parameters and any other field."""
    check_sharing(definitions)
    tools: list[Fields] = []
    for definition in map(as_fields, as_list(definitions)):
        forms = (dialect.tool(definition) for dialect in DIALECTS)
        tools += next((form for form in forms if form is not None), [definition])
    return [tidy(tool) for tool in tools]
