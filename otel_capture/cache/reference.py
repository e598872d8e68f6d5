"""The call that another is compared with, and what is kept so that this one can be compared with in turn."""

from ..call import Call
from ..lineage import Earlier, Lineage, Verdict
from .facts import CacheUsage, Reference
from .note import ATTEMPT_BYTES, NOTE_BYTES, Note, compared, note_of
from .openings import find_opening, keys_of, reusable_of_opening
from .parent import add_changes, reusable_of_parent
from .providers import Rules
from .verdict import is_miss


def find_reference(
    rules: Rules, usage: CacheUsage, lineage: Lineage, verdict: Verdict, call: Call, note: Note, start: int
) -> tuple[Earlier | None, Reference | None]:
    """For a call that could be read. A parent whose tokens are not known tells us nothing."""
    if (parent := verdict.earlier) and parent.input_tokens is not None:
        reusable = reusable_of_parent(verdict, call, parent.input_tokens, usage.input_tokens)
        if not is_miss(rules, usage, reusable):
            return parent, Reference(reusable)
        reference = compared(parent, note, start, reusable)
        add_changes(reference, rules, usage, verdict, call)
        return parent, reference
    opening = find_opening(rules, lineage, verdict, call, start)
    if opening is None:
        return parent, None
    reference = compared(opening.earlier, note, start, reusable_of_opening(rules, opening, call, usage))
    reference.is_parent, reference.opening_varies = False, opening.varies
    if not opening.has_items:
        reference.marked_only_the_unshared = note_of(opening.earlier).marks_opening is False
    return opening.earlier, reference


def remember(lineage: Lineage, placed: Verdict, verdict: Verdict, call: Call, note: Note) -> None:
    """``verdict`` is the call's own, ``placed``, unless it retried a call that failed."""
    parent = verdict.earlier
    if call.input_tokens is not None:
        is_new = parent is None or parent.input_tokens is None or verdict.change_index == 0
        lineage.keep(placed, note[:], NOTE_BYTES, keys_of(call, is_new))
    elif not call.replies and parent and parent.input_tokens is not None:
        lineage.keep(placed, Note(attempt=verdict)[:], ATTEMPT_BYTES + len(parent.instructions.blocks))
