"""Digest a history strictly, so that you can check whether two calls sent the same items.

The fingerprints ignore small changes to a history. These digests do not: reasoning, white space and ``None``
versus ``""`` all count. Only the key order and spacing of JSON, as in tool arguments, are ignored.

Call ``replay_context`` on a history, ``summarize_replay`` on the result, and ``same_replay_source`` on two
summaries. What to do with the answer is up to you.
"""

from dataclasses import dataclass
from itertools import starmap
from typing import Any

from ..errors import MALFORMED, UnsupportedItemError, located
from ..settings import Key, key_bytes
from .dialects import read_entries, read_render_options, split_conversation
from .digests.item import ItemDigest, digest
from .digests.layout import EMPTY_TOOL_CONTENT, SOURCE, link, publish, start
from .digests.render import digest_render
from .items import UNKNOWN, Item
from .items.values import as_fields


@dataclass(frozen=True, slots=True)
class ReplayContext:
    """A history as roles and digests. The digests at index ``n`` cover its first ``n`` items."""

    roles: tuple[str, ...]
    source_digests: tuple[str, ...]
    empty_tool_content_digests: tuple[str, ...]
    render_digest: str | None


@dataclass(frozen=True, slots=True)
class ReplaySummary:
    """The digests of a history's first ``item_count`` items."""

    item_count: int
    source_digest: str
    empty_tool_content_digest: str
    render_digest: str | None


def render_options_digest(payload: Any, *, key: Key = None) -> str:
    """The digest of what shapes the rendered prompt: model, tools, tool choice, formats and templates.

    Messages, sampling, limits, streaming and metadata stay out.
    """
    secret, body = key_bytes(key), as_fields(payload)
    try:
        request = read_render_options(body)
        render = digest_render(request.model, request.tools, request.options)
    except MALFORMED as error:
        raise located(error, "render options") from None
    return publish(render.digest, secret)


def replay_context(items: Any, render_digest: str | None = None, *, key: Key = None) -> ReplayContext:
    """The context of a message list in any dialect, or of a whole request.

    Raises ``UnsupportedItemError`` for a top-level item of unknown kind.
    """
    secret = key_bytes(key)
    roles, sources, lenient = [], [start(SOURCE)], [start(EMPTY_TOOL_CONTENT)]
    for item in starmap(ItemDigest, map(digest, _known_items(items))):
        roles.append(item.role)
        sources.append(link(SOURCE, sources[-1], item.strict))
        lenient.append(link(EMPTY_TOOL_CONTENT, lenient[-1], item.lenient))
    return ReplayContext(
        tuple(roles),
        tuple(publish(chain, secret) for chain in sources),
        tuple(publish(chain, secret) for chain in lenient),
        render_digest,
    )


def _known_items(conversation: Any) -> list[Item]:
    items, entries = split_conversation(conversation)
    for index, entry in enumerate(entries):
        if read_entries([entry], items, index, is_bounded=True)[-1].role == UNKNOWN:
            raise UnsupportedItemError(index)
    return items


def summarize_replay(context: ReplayContext, item_count: int | None = None) -> ReplaySummary:
    """The summary of the whole history, or of its first ``item_count`` items."""
    count = len(context.roles) if item_count is None else item_count
    if type(count) is not int:
        raise TypeError(f"item_count must be an integer, not {type(count).__name__}")
    if not 0 <= count <= len(context.roles):
        raise ValueError(f"item_count must be between 0 and {len(context.roles)}, not {count}")
    return ReplaySummary(
        count, context.source_digests[count], context.empty_tool_content_digests[count], context.render_digest
    )


def same_replay_source(
    left: ReplaySummary, right: ReplaySummary, allow_empty_tool_content: bool = False
) -> bool:
    """Whether two summaries cover the same items. This does not compare ``render_digest``.

    With ``allow_empty_tool_content``, a model turn that calls tools may have the content ``None`` in one
    history and ``""`` in the other.
    """
    if left.item_count != right.item_count:
        return False
    return left.source_digest == right.source_digest or (
        allow_empty_tool_content and left.empty_tool_content_digest == right.empty_tool_content_digest
    )
