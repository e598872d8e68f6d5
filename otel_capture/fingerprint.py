"""Fingerprints: the same for one conversation in every dialect, and after what harnesses do to a reply.

Forgiven: re-serialised arguments, ``None`` versus ``""``, dropped reasoning (a leading ``<think>`` block
too) and white space at the ends of model text. Any other edit changes ``conversation_digest``.
"""

from typing import Any

from .dialects import read_items
from .hashing import (
    ASSISTANT_TURNS,
    CONVERSATION,
    Key,
    digest_item,
    encode,
    forgive,
    key_bytes,
    link,
    publish,
    start,
)
from .items import ASSISTANT, Item

_STARTS = {domain: start(domain) for domain in (ASSISTANT_TURNS, CONVERSATION)}


def assistant_fingerprint(messages: Any, *, key: Key = None) -> str:
    """The digest of the model's turns alone, or ``""`` if there is none.

    ``messages`` is a list in any dialect, or a whole request.
    """
    secret = key_bytes(key)
    turns = [item for item in read_items(messages, model_only=True) if item.role == ASSISTANT]
    return publish(_chain(ASSISTANT_TURNS, turns), secret) if turns else ""


def conversation_digest(messages: Any, *, key: Key = None) -> str:
    """The digest of all items, whoever wrote them.

    ``messages`` is a list in any dialect, or a whole request, whose instructions are then item 0.
    """
    secret = key_bytes(key)
    return publish(_chain(CONVERSATION, read_items(messages)), secret)


def _chain(domain: bytes, items: list[Item]) -> bytes:
    chain = _STARTS[domain]
    for item in items:
        chain = link(domain, chain, digest_item(item, list(map(encode, forgive(item)))))
    return chain
