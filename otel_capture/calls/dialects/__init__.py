"""Read the requests and replies of any provider's API into the neutral form of ``items``.

- A *dialect* is one API's format, such as Chat Completions. We detect it from a value's shape.
- A *body* is a whole request or reply. An *entry* is one element of its message list.
- A *block* is one element of a message's content. Blocks become parts.
- *Render options* are the settings that change the prompt's tokens, such as the tools or the tool choice.
- *The conventions* are OpenTelemetry's semantic conventions for GenAI, whose messages are a dialect too.

Read ``dialect.py`` first, then ``anthropic.py`` as an example. ``table.py`` lists all the dialects.
``messages.py`` and ``content.py`` use their tables to read entries and blocks. The entry points are below.
"""

from collections.abc import Iterator
from typing import Any

from ...errors import ShapeError, check_count
from ..items import Item, Reply, Request, split_open_turn
from ..items.canonical import parsed
from ..items.values import Fields, as_fields, as_list, as_text, check_sharing, optional_fields, tidy, unwrap
from . import caching, completions, genai, invoke
from .dialect import Dialect
from .messages import ENTRIES, read_entries, read_instructions
from .streams import whole_reply
from .table import DIALECTS, merge
from .usage import billed_usd, usage_of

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
    """Return the instructions, as items, and the unread entries of a message list or a whole request."""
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
    """Yield a conversation's items. We read in batches, so the garbage collector has few items to visit."""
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
    """Read a request for its render options alone. Unlike ``read_request``, this needs no messages."""
    body, _ = invoke.open_request(body)
    if body.keys().isdisjoint(("messages", "input", "contents")) and not completions.has_prompt(body):
        body = {**body, "contents" if "config" in body else "messages": []}
    return read_request(body)[0]


def read_reply(body: Any, *, is_from_json: bool = False) -> tuple[Reply, Dialect]:
    """Read a reply from a provider's body, a list of stream chunks, or the reply's messages or entries.

    ``is_from_json`` says that we parsed the body ourselves, so that it cannot have shared references.
    """
    body = invoke.open_reply(body)
    if type(body) is list:
        whole = whole_reply(body, is_from_json)
        if whole is None:
            return _listed_reply(body), genai.DIALECT
        body = whole
    fields = as_fields(body)
    for dialect in DIALECTS:
        reply = dialect.reply(fields)
        if reply is not None:
            if len(reply.choices) > 1:  # later checks see one choice at a time, and miss what they share
                check_sharing(reply.choices)
            usage = usage_of(fields)
            reply.caching, reply.billed_usd = caching.read_cache_receipt(fields, usage), billed_usd(usage)
            return reply, dialect
    if fields.get("role") in ("assistant", "model"):
        return genai.output_messages([fields]), genai.DIALECT
    raise ShapeError("expected a reply with choices, output, content, candidates or steps")


def _listed_reply(values: list[Any]) -> Reply:
    """Read a list as one turn if it has entries such as ``function_call``, or else as one choice each."""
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
