"""Fingerprints: the same for one conversation in every dialect, and after what harnesses do to a reply.

Forgiven: re-serialised arguments, ``None`` versus ``""``, dropped reasoning (a leading ``<think>`` block
too) and white space at the ends of model text. Any other edit changes ``conversation_digest``.
"""

from typing import Any

from ..settings import Key, key_bytes
from .dialects import read_items
from .digests.layout import ASSISTANT_TURNS, CONVERSATION, chain, digest_item, encode, forgive, publish
from .items import ASSISTANT, Item


def assistant_fingerprint(messages: Any, *, key: Key = None) -> str:
    """The digest of the model's turns alone, or ``""`` if there is none.

    ``messages`` is a list in any dialect, or a whole request.
    """
    secret = key_bytes(key)
    turns = [_digest(item) for item in read_items(messages) if item.role == ASSISTANT]
    return publish(chain(ASSISTANT_TURNS, turns), secret) if turns else ""


def conversation_digest(messages: Any, *, key: Key = None) -> str:
    """The digest of all items, whoever wrote them.

    ``messages`` is a list in any dialect, or a whole request, whose instructions are then item 0.
    """
    secret = key_bytes(key)
    return publish(chain(CONVERSATION, list(map(_digest, read_items(messages)))), secret)


def _digest(item: Item) -> bytes:
    return digest_item(item, list(map(encode, forgive(item))))
