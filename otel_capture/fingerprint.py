"""Fingerprints: the same for one conversation in every dialect, and after what harnesses do to a reply.

Forgiven: re-serialised arguments, ``None`` versus ``""``, dropped reasoning (a leading ``<think>`` block
too) and white space at the ends of model text. Any other edit changes ``conversation_digest``.
"""

from collections.abc import Iterator
from typing import Any

from .dialects import read_entries, split_conversation
from .digests.layout import ASSISTANT_TURNS, CONVERSATION, chain, digest_item, encode, forgive, publish
from .items import ASSISTANT, Item, split_open_turn
from .settings import Key, key_bytes

_ENTRIES_AT_ONCE = 100


def assistant_fingerprint(messages: Any, *, key: Key = None) -> str:
    """The digest of the model's turns alone, or ``""`` if there is none.

    ``messages`` is a list in any dialect, or a whole request.
    """
    secret = key_bytes(key)
    turns = [_digest(item) for item in _items(messages) if item.role == ASSISTANT]
    return publish(chain(ASSISTANT_TURNS, turns), secret) if turns else ""


def conversation_digest(messages: Any, *, key: Key = None) -> str:
    """The digest of all items, whoever wrote them.

    ``messages`` is a list in any dialect, or a whole request, whose instructions are then item 0.
    """
    secret = key_bytes(key)
    return publish(chain(CONVERSATION, list(map(_digest, _items(messages)))), secret)


def _items(messages: Any) -> Iterator[Item]:
    """A few at a time, or the garbage collector would visit a long history's items again and again."""
    turn, entries = split_conversation(messages)
    for start in range(0, len(entries), _ENTRIES_AT_ONCE):
        some = entries[start : start + _ENTRIES_AT_ONCE]
        closed, turn = split_open_turn(read_entries(some, turn, start, is_bounded=True))
        yield from closed
    yield from turn


def _digest(item: Item) -> bytes:
    return digest_item(item, list(map(encode, forgive(item))))
