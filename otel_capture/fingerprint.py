"""Fingerprints: the same for one conversation in every dialect, and after what harnesses do to a reply.

Forgiven: re-serialised arguments, ``None`` versus ``""``, dropped reasoning (a leading ``<think>`` block
too) and white space at the ends of model text. Any other edit changes ``conversation_digest``.
"""

from typing import Any

from .dialects import read_entries, split_conversation
from .hashing import (
    ASSISTANT_TURNS,
    CONVERSATION,
    Key,
    chain,
    digest_item,
    encode,
    forgive,
    key_bytes,
    publish,
)
from .items import ASSISTANT, Item
from .shortcuts import OTHER_SPEAKERS, chat_digest, ends_a_turn


def assistant_fingerprint(messages: Any, *, key: Key = None) -> str:
    """The digest of the model's turns alone, or ``""`` if there is none.

    ``messages`` is a list in any dialect, or a whole request.
    """
    secret = None if key is None else key_bytes(key)
    turns = _item_digests(messages, True)
    return publish(chain(ASSISTANT_TURNS, turns), secret) if turns else ""


def conversation_digest(messages: Any, *, key: Key = None) -> str:
    """The digest of all items, whoever wrote them.

    ``messages`` is a list in any dialect, or a whole request, whose instructions are then item 0.
    """
    secret = None if key is None else key_bytes(key)
    return publish(chain(CONVERSATION, _item_digests(messages, False)), secret)


def _item_digests(conversation: Any, model_only: bool) -> list[bytes]:
    items, entries = split_conversation(conversation)  # `items` waits, as the next entry may continue it
    digests: list[bytes] = []
    count = len(entries)
    for index, entry in enumerate(entries):
        role = entry.get("role") if type(entry) is dict else None
        digest = None
        if role in OTHER_SPEAKERS:
            if not model_only:
                digest = chat_digest(entry, role)
            elif type(entry.get("content")) in (str, list) and "type" not in entry:
                digest = b""
        elif role == ASSISTANT and not items and (index + 1 == count or ends_a_turn(entries[index + 1])):
            digest = chat_digest(entry, role)
        if digest is None:
            read_entries([entry], items, index)
        if items and (digest is not None or items[-1].role != ASSISTANT):
            digests += _digests(items, model_only)
            items = []
        if digest:
            digests.append(digest)
    return digests + _digests(items, model_only) if items else digests


def _digests(items: list[Item], model_only: bool) -> list[bytes]:
    wanted = [item for item in items if item.role == ASSISTANT] if model_only else items
    return [digest_item(item, list(map(encode, forgive(item)))) for item in wanted]
