"""Check a call's token ids against its parent's, and drop them. The rules are in `history/tokens.py`."""

from .. import attributes
from ..calls.call import Call
from ..calls.token_ids import CallIds
from ..history.lineage import CONTINUED, REPEATED, REWRITTEN, Lineage, Verdict, diagnosis
from ..history.tokens import DIVERGES, EXTENDS, Comparison, TokenVerdict, check
from .fields import Fields


def check_call(call: Call, placed: Verdict, lineage: Lineage) -> tuple[Verdict, Fields]:
    """Return the call's lineage, which the ids may correct, and the attributes of the check."""
    ids = call.token_ids
    call.token_ids = None
    if ids is None or not ids.prompt:
        return placed, {}
    verdict = check(lineage, call, ids, placed)
    fields = _fields(verdict, ids)
    parent = verdict.parent
    if parent is None or parent.origin == placed.parent:
        return placed, fields
    if not (parent.keeps_prompt or call.is_completion):
        return placed, fields  # the ids cannot tell what became of the messages
    linked = _linked(parent, ids, verdict.depth)
    if placed.status == REPEATED:
        return Verdict(REPEATED, linked.parent, linked.depth), fields
    if linked.status == REWRITTEN:
        fields[attributes.LINEAGE_LOST_TOKENS] = parent.hashes.length - parent.shared
    return linked, fields


def _fields(verdict: TokenVerdict, ids: CallIds) -> Fields:
    fields: Fields = {
        attributes.TOKENS_STATUS: verdict.status,
        attributes.TOKENS_PROMPT: verdict.prompt_tokens,
    }
    if ids.sampled:
        fields[attributes.TOKENS_SAMPLED] = tuple(sampled.count(b",") for sampled in ids.sampled)
    parent = verdict.parent
    if parent is not None:
        if len(parent.hashes.choices) > 1:
            fields[attributes.TOKENS_PARENT_CHOICE] = parent.choice
        if parent.status == DIVERGES:
            fields[attributes.TOKENS_SHARED] = parent.shared
        if parent.shift is not None:
            fields[attributes.TOKENS_SHIFT] = parent.shift
    return fields


def _linked(parent: Comparison, ids: CallIds, depth: int | None) -> Verdict:
    """The lineage of a call whose parent only the ids have shown."""
    linked = Verdict(CONTINUED, parent.origin, depth)
    is_as_sent = ids.sent == ids.prompt
    is_cut_by_server = len(ids.sent) > len(ids.prompt)
    if not (parent.keeps_prompt or is_cut_by_server):
        linked.status = REWRITTEN
        linked.changes = (diagnosis.ITEM_EDITED,)
    elif parent.status == EXTENDS:
        linked.echo = diagnosis.EXACT
    elif parent.status == DIVERGES and is_as_sent:
        linked.echo = diagnosis.ALTERED
    else:
        linked.echo = diagnosis.UNVERIFIED
    return linked
