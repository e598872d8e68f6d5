"""Explain each kind of rewrite, and work out from two spans alone what changed between their calls."""

from typing import NamedTuple

from ...lineage import CONTINUED, REPEATED, REWRITTEN, diagnosis
from ..model.calls import Relation, ReportedCall


class Explanation(NamedTuple):
    meaning: str
    advice: str

    @classmethod
    def of(cls, meaning: str, cure: str) -> "Explanation":
        """Make an explanation from two phrases in lower case."""
        return cls(meaning[0].upper() + meaning[1:], f"{cure[0].upper()}{cure[1:]}.")


_ITEMS_CHANGED = "items_changed"
_NO_CHANGE_SEEN = Relation(CONTINUED, joined=True)

CHANGES = {
    diagnosis.MODEL_CHANGED: Explanation("Another model", "Keep a conversation on one model."),
    diagnosis.TOOLS_REORDERED: Explanation("The same tools in another order", "Sort the tools."),
    diagnosis.TOOLS_CHANGED: Explanation(
        "The tool definitions differ", "Keep the tools fixed; narrow them by tool choice."
    ),
    diagnosis.INSTRUCTIONS_CHANGED: Explanation(
        "The system prompt differs", "Move what varies, such as a clock, into the newest message."
    ),
    diagnosis.OPTIONS_CHANGED: Explanation(
        "Another render option", "Keep the format and the thinking settings fixed."
    ),
    diagnosis.COMPACTED: Explanation(
        "Items were replaced by fewer, new ones", "Compact rarely, and much at a time."
    ),
    diagnosis.ITEMS_REMOVED: Explanation(
        "Earlier items were removed", "Trim in large steps, not on every call."
    ),
    diagnosis.ITEMS_INSERTED: Explanation(
        "Items were inserted into the history", "Append new context at the end."
    ),
    diagnosis.ITEMS_REORDERED: Explanation(
        "Earlier items changed places", "Keep items in the order first sent."
    ),
    diagnosis.MEDIA_REMOVED: Explanation("An item lost its media", "Drop old media in batches."),
    diagnosis.REASONING_DROPPED: Explanation(
        "An item lost its reasoning", "Keep reasoning once it has been sent."
    ),
    diagnosis.ITEM_EDITED: Explanation(
        "An earlier item was edited", "Shorten a result before it is first sent."
    ),
    diagnosis.RESERIALIZED: Explanation(
        "The same meaning in other bytes", "Serialize with a stable key order."
    ),
    _ITEMS_CHANGED: Explanation(
        "Some item differs; no process saw both calls",
        "Serve a conversation from one process to learn which.",
    ),
}

_TRIMS = (
    diagnosis.COMPACTED,
    diagnosis.ITEMS_REMOVED,
    diagnosis.MEDIA_REMOVED,
    diagnosis.REASONING_DROPPED,
    diagnosis.ITEM_EDITED,
    _ITEMS_CHANGED,
)


def trim_of(call: ReportedCall) -> str | None:
    """Return the first of a call's changes that is a *trim*: one that can shorten the history."""
    return next(filter(_TRIMS.__contains__, call.lineage.changes), None)


def compare(parent: ReportedCall, child: ReportedCall) -> Relation:
    """Return how `child` relates to `parent`, as far as the attributes of their spans show."""
    if child.lineage.status == REPEATED:
        return Relation(REPEATED, joined=True)
    changes = _setup_changes(parent, child)
    # The model, tools and options precede all messages, so a change to them loses whatever the provider did
    # not read from its cache. For any other change, only the text could tell how much was lost.
    lost_tokens = None
    if changes and parent.input_tokens is not None:
        lost_tokens = max(parent.input_tokens - (child.cached_tokens or 0), 0)
    if parent.next_history != child.history:
        changes.append(
            diagnosis.INSTRUCTIONS_CHANGED if _instructions_differ(parent, child) else _ITEMS_CHANGED
        )
    if not changes:
        return _NO_CHANGE_SEEN
    ordered = tuple(change for change in CHANGES if change in changes)
    return Relation(REWRITTEN, ordered, lost_tokens=lost_tokens, joined=True)


def _setup_changes(parent: ReportedCall, child: ReportedCall) -> list[str]:
    before, after = parent.setup, child.setup
    models_differ = before.model is not None and after.model is not None and before.model != after.model
    if parent.origin.scope != child.origin.scope:
        # Two instrumentations record different parts of a request, and spell one model in two ways.
        one, other = before.model or "", after.model or ""
        return [diagnosis.MODEL_CHANGED] if one not in other and other not in one else []
    changes = [diagnosis.MODEL_CHANGED] if models_differ else []
    if before.render is not None and after.render is not None:
        if before.tools != after.tools:
            changes.append(diagnosis.TOOLS_CHANGED)
        if before.render != after.render and not changes:
            changes.append(diagnosis.OPTIONS_CHANGED)
    return changes


def _instructions_differ(parent: ReportedCall, child: ReportedCall) -> bool:
    summarized = parent.setup.render is not None and child.setup.render is not None
    return summarized and parent.setup.instructions != child.setup.instructions
