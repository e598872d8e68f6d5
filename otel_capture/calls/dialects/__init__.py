"""Read the requests and replies of any provider's API into the neutral form of ``items``.

- A *dialect* is one API's format, such as Chat Completions. We detect it from a value's shape.
- A *body* is a whole request or reply. An *entry* is one element of its message list.
- A *block* is one element of a message's content. Blocks become parts.
- *Render options* are the settings that change the prompt's tokens, such as the tools or the tool choice.
- *The conventions* are OpenTelemetry's semantic conventions for GenAI, whose messages are a dialect too.

Read ``dialect.py`` first, then ``anthropic.py`` as an example. ``table.py`` lists all the dialects.
``messages.py`` uses their tables to read entries and blocks. The entry points are below.
"""

import re
from collections.abc import Iterator
from typing import Any

from ...errors import ShapeError, check_count, check_size
from ..items import Item, Reply, Request
from ..items.json_text import JsonText, parse_json_in, parsed, utf8
from ..items.values import Fields, as_fields, as_list, as_text, check_sharing, optional_fields, tidy, unwrap
from . import bedrock, completions, genai
from .dialect import Dialect
from .messages import ENTRIES, read_entries, read_instructions, split_open_turn
from .streams import whole_reply
from .table import DIALECTS, merge
from .usage import LAST_ENTRIES, add_bill, read_cache_options

__all__ = ["read_entries", "read_instructions", "split_open_turn"]  # entry points too, from `messages.py`

_OPTIONS = merge(dialect.options for dialect in DIALECTS)
_ENTRIES_AT_ONCE = 100
HISTORY_KEYS = ("messages", "input")
_MAX_TRIES = 200  # to find the last entries; one with very many blocks is not worth the search
_KEY = re.compile(rb'[{,] ?"(\w+)": ?')
_NEXT_KEY = re.compile(rb',\s*"')
_COMMA, _SPACE, _CLOSING_BRACKET = b", ]"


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
    fields, host = bedrock.open_request(as_fields(parsed(body)))
    if fields.get("extra_body"):  # the clients merge it into what they send
        fields = {**fields, **optional_fields(fields["extra_body"])}
    for dialect in DIALECTS:
        request = dialect.request(fields)
        if request is not None:
            request.model, request.host = request.model or as_text(fields.get("model")), host
            request.options = read_options(fields, dialect.not_options)
            request.caching = read_cache_options(fields, request)
            request.body = fields
            return request, dialect
    raise ShapeError("expected a request with messages, input, contents or a prompt")


def read_render_options(body: Fields) -> Request:
    """Read a request for its render options alone. Unlike ``read_request``, this needs no messages."""
    body, _ = bedrock.open_request(body)
    if body.keys().isdisjoint(("messages", "input", "contents")) and not completions.has_prompt(body):
        body = {**body, "contents" if "config" in body else "messages": []}
    return read_request(body)[0]


def read_reply(body: Any, *, is_from_json: bool = False) -> tuple[Reply, Dialect]:
    """Read a reply from a provider's body, a list of stream chunks, or the reply's messages or entries.

    ``is_from_json`` says that we parsed the body ourselves, so that it cannot have shared references.
    """
    body = bedrock.open_reply(body)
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
            add_bill(reply, fields)
            reply.body = fields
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


def read_request_text(text: str | bytes) -> tuple[Request, Dialect]:
    """Give what ``read_request`` gives, but with a long history left as ``JsonText``. Bytes are UTF-8.

    An agent sends its history again on every call. The memo in ``digests`` recognises the old entries by
    their bytes, which is several times faster than parsing them.
    """
    body, key, history = split(text)
    if history is None:
        return read_request(body)
    ends = _first_and_last_entries(*history.as_bytes())
    if ends:
        request, dialect = read_request({**body, key: ends})
        if request.messages == ends and not body.get("extra_body"):  # the dialect took the list as it is
            request.messages = history
            return request, dialect
    return read_request({**body, key: history.load()})


def _first_and_last_entries(data: bytes, list_start: int, list_end: int) -> list[Any]:
    """Parse the entries in which ``read_request`` looks for cache markers. Give ``[]`` if that is hard."""
    first, first_end = _value_at(data, list_start + 1)
    if not first_end:
        return []
    last: list[Any] = []
    start = end = list_end - 1
    for _ in range(_MAX_TRIES):
        start = data.rfind(b'{"', first_end, start)
        if start < 0:
            break
        comma = start - 2 if data[start - 1] == _SPACE else start - 1
        if data[comma] != _COMMA:
            continue
        entry, entry_end = _value_at(data, start)
        if entry_end == end:  # an object inside an entry closes before the entry does
            last.insert(0, entry)
            end = comma
            if len(last) == LAST_ENTRIES:
                return [first, *last]
    return []


def _value_at(data: bytes, start: int) -> tuple[Any, int]:
    """The JSON value at ``start`` and its end, which is 0 if there is none."""
    try:
        return parse_json_in(data, start)
    except (ValueError, RecursionError):
        return None, 0


def split(text: str | bytes) -> tuple[Fields, str, JsonText | None]:
    """Parse a body except for its message list, which grows on every call and is mostly in the memo.

    Return the body with that list emptied, the list's key, and the list as unparsed JSON. If the text is not
    laid out as expected, return ``(the whole parsed body, "", None)``.
    """
    check_size(len(text))
    data = utf8(text)
    head, key, start = _members(data, 0, HISTORY_KEYS)
    if key:
        # The message list ends at the first `]` that is followed only by members and the body's last `}`.
        for list_end in _list_ends(data, start):
            tail, _, end = _members(data, list_end, ())
            if end == len(data) - 1 and data.endswith(b"}"):
                return {**head, key: [], **tail}, key, JsonText(data, slice(start, list_end))
            if data.startswith(b",", end):  # a member that is not laid out as expected
                break
    return as_fields(JsonText(text).load()), "", None


def _list_ends(data: bytes, position: int) -> Iterator[int]:
    """The places after a `]` where a member or the body's end follows. ``find`` is faster than a pattern."""
    last = len(data) - 1
    while position := data.find(_CLOSING_BRACKET, position, last) + 1:
        if position == last or (data[position] == _COMMA and _NEXT_KEY.match(data, position)):
            yield position


def _members(data: bytes, position: int, list_keys: tuple[str, ...]) -> tuple[Fields, str, int]:
    """Parse an object's members from ``position`` until they end, or a list under ``list_keys`` starts.

    Return the members, that list's key or ``""``, and the position at which we stopped.
    """
    members: Fields = {}
    while member := _KEY.match(data, position):
        key = member[1].decode()
        if key in list_keys and data.startswith(b"[", member.end()):
            return members, key, member.end()
        value, end = _value_at(data, member.end())
        if not end:
            break
        members[key] = value
        position = end
    return members, "", position
