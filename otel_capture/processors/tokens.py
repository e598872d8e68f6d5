"""Check a call's token ids against its parent's, and drop them. The rules are in `history/tokens.py`."""

from .. import attributes
from ..calls.call import Call
from ..calls.token_ids import BLOCK, CallIds
from ..history.lineage import CONTINUED, REPEATED, REWRITTEN, Lineage, Verdict, diagnosis
from ..history.tokens import DIVERGES, EXTENDS, Candidate, TokenVerdict, check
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
    if parent is None or parent.origin == placed.parent or (parent.is_guess and not call.is_completion):
        return placed, fields
    linked = _link_completion(parent, ids) if call.is_completion else _link_chat(parent)
    linked.depth = verdict.depth
    if linked.status == REWRITTEN:  # even for a retry, as its failed attempt had no ids to show the rewrite
        fields[attributes.LINEAGE_LOST_TOKENS] = max(parent.hashes.length - parent.shared, 0)
    elif placed.status == REPEATED:
        linked.status = REPEATED
    return linked, fields


def _fields(verdict: TokenVerdict, ids: CallIds) -> Fields:
    fields: Fields = {
        attributes.TOKENS_STATUS: verdict.status,
        attributes.TOKENS_PROMPT: verdict.prompt_tokens,
    }
    if ids.sampled:
        # Strings, like our other arrays, so that every backend's export of them is read in one way.
        fields[attributes.TOKENS_SAMPLED] = tuple(str(sampled.count(b",")) for sampled in ids.sampled)
    parent = verdict.parent
    if parent is not None:
        if len(parent.hashes.choices) > 1:
            fields[attributes.TOKENS_PARENT_CHOICE] = parent.choice
        if parent.status == DIVERGES:
            fields[attributes.TOKENS_SHARED] = parent.shared
        if parent.shift is not None:
            fields[attributes.TOKENS_SHIFT] = parent.shift
    return fields


def _link_chat(parent: Candidate) -> Verdict:
    """The lineage of a chat whose parent only the ids have shown. They cannot tell which message changed."""
    if parent.status != DIVERGES or parent.has_same_messages:
        return Verdict(CONTINUED, parent.origin, echo=diagnosis.UNVERIFIED)
    if parent.keeps_prompt:
        return Verdict(CONTINUED, parent.origin, echo=diagnosis.ALTERED)
    return Verdict(REWRITTEN, parent.origin)


def _link_completion(parent: Candidate, ids: CallIds) -> Verdict:
    if parent.status == EXTENDS:
        return Verdict(CONTINUED, parent.origin, echo=diagnosis.EXACT)
    if ids.sent:
        is_edited = not (parent.keeps_prompt or ids.is_cut)
    else:  # the tokenizer may join the end of a text to the reply that now follows it
        is_edited = not parent.keeps_prompt and parent.shared + BLOCK < parent.hashes.length
    if is_edited:
        return Verdict(REWRITTEN, parent.origin, changes=(diagnosis.ITEM_EDITED,))
    is_altered = parent.status == DIVERGES and ids.sent == ids.prompt
    return Verdict(CONTINUED, parent.origin, echo=diagnosis.ALTERED if is_altered else diagnosis.UNVERIFIED)
