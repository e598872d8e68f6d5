"""A call as a record, and the keys under which later calls will look for it."""

from ..call import Call
from ..digests.chain import Prefix
from ..digests.item import forgiving_of, identity_of
from ..digests.plain_tuples import Flat
from .query import Query
from .record import (
    ANSWERED,
    CONVERSATION,
    DIALOGUE,
    HISTORY,
    RAREST,
    REPLY,
    REQUEST,
    TRACE,
    Choice,
    Record,
    flatten_choice,
    key,
)
from .scope import LAST_ITEMS
from .verdict import Origin

_MAX_ANSWERED = 8  # the items of one call that it is found by


def new_record(serial: int, origin: Origin, conversation: str) -> Record:
    keys = key(TRACE, origin.trace_id), key(CONVERSATION, conversation)
    return Record(serial, tuple(origin), conversation, keys, family=serial)


def describe(record: Record, call: Call, request: Prefix) -> None:
    instructions = request.instructions
    record.instruction_items, record.instructions = instructions.items, hash(instructions.digest)
    record.outer_instructions = call.outer_instructions.strict
    record.outer_chars = call.outer_instructions.chars
    record.choices = tuple([_choice(request, reply) for reply in call.replies])
    record.extent = request.count, request.chars, request.media, request.blocks
    record.identity = hash((request.identity, *map(identity_of, instructions.items)))
    record.dialogue_identity, record.dialogue = request.identity, request.dialogue
    record.opening = request.opening
    record.setting = hash((call.render and call.render.digest, instructions.digest))
    record.is_prefilled, record.is_verbatim = call.request is not request, call.is_verbatim
    record.input_tokens, record.chars = call.request_tokens, request.chars
    record.reply_chars = call.replies[0].chars - request.chars if call.replies else 0


def _choice(request: Prefix, reply: Prefix) -> Flat:
    assert reply.turn is not None
    items = reply.items_from(request.count)[: reply.turn.index - request.count + 1]
    return flatten_choice(Choice(items[0], items[-1], len(items)))


def request_key(call: Call, record: Record) -> int:
    return key(REQUEST, (record.identity, record.is_prefilled, call.previous_response_id))


def content_keys(query: Query, replies: list[Prefix]) -> list[int]:
    request = query.request
    keys = [key(DIALOGUE, request.dialogue)]
    for reply in replies:
        assert reply.turn is not None
        item = reply.turn.item
        keys += key(HISTORY, reply.turn.history), key(DIALOGUE, reply.turn.dialogue)
        keys.append(key(REPLY, item.anonymous if item.lacks_call_ids else item.forgiving))
    if replies:
        start = request.turn.index + 1 if request.turn else request.instructions.count
        last = request.items_from(max(start, request.count - _MAX_ANSWERED))
        answered = [key(ANSWERED, forgiving_of(item)) for item in last]
        keys += answered
        if request.turn and all(map(query.index.count, answered)):
            last = request.items_from(max(request.instructions.count, request.count - LAST_ITEMS))
            if rarest := next(query.near.rare_items(last[: len(last) - len(answered)]), None):
                keys.append(key(RAREST, forgiving_of(rarest)))
    return keys
