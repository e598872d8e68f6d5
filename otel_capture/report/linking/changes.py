"""Explain each kind of rewrite, and work out from two spans alone what changed between their calls."""

from typing import NamedTuple

from ...history.lineage import CONTINUED, REPEATED, REWRITTEN, diagnosis
from ..model.calls import Relation, ReportedCall


class Explanation(NamedTuple):
    meaning: str
    advice: str

    @classmethod
    def of(cls, meaning: str, cure: str) -> "Explanation":
        """Make an explanation from two phrases in lower case."""
        return cls(meaning[0].upper() + meaning[1:], f"{cure[0].upper()}{cure[1:]}.")


ITEMS_CHANGED = "items_changed"
_NO_CHANGE_SEEN = Relation(CONTINUED, joined=True)

CHANGES = {
    diagnosis.MODEL_CHANGED: Explanation(
        "The call went to another model", "Keep a conversation on one model."
    ),
    diagnosis.TOOLS_REORDERED: Explanation("The same tools were sent in another order", "Sort the tools."),
    diagnosis.TOOLS_CHANGED: Explanation(
        "A tool was added, removed or edited",
        "Always send the same tools. Narrow the choice with `allowed_tools`.",
    ),
    diagnosis.INSTRUCTIONS_CHANGED: Explanation(
        "The system prompt changed between calls",
        "Move what varies, such as a clock, into the newest message.",
    ),
    diagnosis.OPTIONS_CHANGED: Explanation(
        "The tool choice, response format or reasoning setting changed",
        "Keep these the same throughout a conversation.",
    ),
    diagnosis.COMPACTED: Explanation(
        "A summary replaced several earlier messages", "Summarise seldom, and much at a time."
    ),
    diagnosis.ITEMS_REMOVED: Explanation(
        "Earlier messages were removed", "Drop many messages at once, and not on every call."
    ),
    diagnosis.ITEMS_INSERTED: Explanation(
        "New messages were inserted among earlier ones", "Append new context at the end."
    ),
    diagnosis.ITEMS_REORDERED: Explanation(
        "Earlier messages changed places", "Keep the order in which you first sent them."
    ),
    diagnosis.MEDIA_REMOVED: Explanation(
        "An earlier message lost its image or file", "Remove many at once, less often."
    ),
    diagnosis.REASONING_DROPPED: Explanation(
        "An earlier reply lost its reasoning", "Keep reasoning once it has been sent."
    ),
    diagnosis.ITEM_EDITED: Explanation(
        "An earlier message or tool result was edited", "Shorten a result before you first send it."
    ),
    diagnosis.RESERIALIZED: Explanation(
        "The same content was sent with another key order or spacing", "Store and send the original text."
    ),
    ITEMS_CHANGED: Explanation(
        "An earlier message differs, but the spans do not show which",
        "Only append. To learn which message it is, run the conversation in one process.",
    ),
}

# `ITEMS_CHANGED` may stand for any of these.
ITEM_CHANGES = CHANGES.keys() - {
    diagnosis.MODEL_CHANGED,
    diagnosis.TOOLS_REORDERED,
    diagnosis.TOOLS_CHANGED,
    diagnosis.INSTRUCTIONS_CHANGED,
    diagnosis.OPTIONS_CHANGED,
}
_TRIMS = (
    diagnosis.COMPACTED,
    diagnosis.ITEMS_REMOVED,
    diagnosis.MEDIA_REMOVED,
    diagnosis.REASONING_DROPPED,
    diagnosis.ITEM_EDITED,
    ITEMS_CHANGED,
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
            diagnosis.INSTRUCTIONS_CHANGED if _instructions_differ(parent, child) else ITEMS_CHANGED
        )
    if not changes:
        dropped = diagnosis.dropped_tokens(_input_count(parent), _input_count(child))
        return Relation(CONTINUED, dropped_tokens=dropped, joined=True) if dropped else _NO_CHANGE_SEEN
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
        if before.options is not None and after.options is not None:
            has_other_options = before.options != after.options
        else:  # the render digest covers the model and the tools too, and options that have their default
            has_other_options = before.render != after.render and not changes
        if has_other_options:
            changes.append(diagnosis.OPTIONS_CHANGED)
    return changes


def _input_count(call: ReportedCall) -> diagnosis.InputCount:
    # Spans of earlier releases have no options, and do not say whether their tokens are a sum.
    is_summed = call.setup.options is None or bool(call.cache.request_tokens)
    counted_by = call.endpoint.server, call.endpoint.backend, call.origin.scope
    return diagnosis.InputCount(call.input_tokens, call.input_size or 0, is_summed, counted_by)


def _instructions_differ(parent: ReportedCall, child: ReportedCall) -> bool:
    summarized = parent.setup.render is not None and child.setup.render is not None
    return summarized and parent.setup.instructions != child.setup.instructions
