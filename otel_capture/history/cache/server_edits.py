"""Tell whether the provider changed a prompt after it was sent. The application only appended to it."""

from itertools import takewhile

from ...calls.call import Call
from ...calls.digests.item import REASONING, SEALED, ItemDigest, role_of
from ...calls.items import USER
from ..lineage import Verdict
from .note import Note, note_of
from .providers import Rules


def server_rewrote(rules: Rules, verdict: Verdict, call: Call, own: Note, parent: Note) -> bool:
    """Whether the input shrank, the reply lists other edits than the parent's, or thinking was stripped.

    A server applies its edits afresh to each request, so equal edits leave the prompt as it was.
    """
    if verdict.dropped_tokens or (call.cache_receipt and own.edits != parent.edits):
        return True
    return _strips_thinking(rules, call) and _ends_a_turn_with_thinking(verdict, call, parent)


def _strips_thinking(rules: Rules, call: Call) -> bool:
    for said in (call.cache_receipt, call.cache_options):
        if said and said.keeps_thinking is not None:
            return not said.keeps_thinking
    return rules.strips_thinking


def _ends_a_turn_with_thinking(verdict: Verdict, call: Call, parent: Note) -> bool:
    """Whether the call adds a user message, and the parent's prompt had thinking after its last one."""
    assert call.closed
    items = call.closed.items_from(0)
    split = len(items) - verdict.added.items
    if USER not in map(role_of, items[split:]):
        return False
    turn = takewhile(lambda item: role_of(item) != USER, reversed(items[:split]))
    return parent.holds_thinking or any(has_thinking(ItemDigest(*item)) for item in turn)


def has_thinking(item: ItemDigest) -> bool:
    return REASONING in item.kinds or SEALED in item.kinds


def holds_thinking(verdict: Verdict, call: Call) -> bool:
    """Whether the history that the server holds for this call has thinking after its last user message."""
    if not (call.previous_response_id and verdict.earlier and call.closed):
        return False
    parent = note_of(verdict.earlier)
    return (parent.has_thought or parent.holds_thinking) and USER not in map(
        role_of, call.closed.items_from(0)
    )
