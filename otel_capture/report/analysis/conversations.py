"""Gather linked calls into conversations."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

from ...history.cache import MISS
from ...history.lineage import REPEATED, REWRITTEN, UNKNOWN
from ..linking.join import may_share_a_tree
from ..model.calls import Relation, ReportedCall, hex_ids
from ..pricing import miss_cost

_Figure = TypeVar("_Figure", int, float)


@dataclass(eq=False)
class Conversation:
    """All the calls with one conversation id; where there is no id, one tree of calls.

    `rewrites` and `misses` are worked out once, so read them only after all calls are linked and judged.
    """

    id: str | None
    calls: list[ReportedCall]
    """In time order, except that a call always follows its parent."""

    @property
    def label(self) -> str:
        """The id, or else the span id of the first call."""
        return self.id or f"span {hex_ids(self.calls[0].id)[1]}"

    @property
    def is_usage_only(self) -> bool:
        """Whether it only holds calls such as embeddings, which the report must list somewhere."""
        return all(call.is_usage_only for call in self.calls)

    @property
    def services(self) -> list[str]:
        return _distinct([call.origin.service for call in self.calls])

    @property
    def models(self) -> list[str]:
        return _distinct([call.setup.model for call in self.calls])

    @cached_property
    def rewrites(self) -> list[ReportedCall]:
        return [call for call in self.calls if call.lineage.status == REWRITTEN]

    @property
    def lost_tokens(self) -> int | None:
        """The tokens lost in the rewrites that were measured. `None` if there are rewrites, but none was."""
        rewrites = self.rewrites
        return total(call.lineage.lost_tokens for call in rewrites) if rewrites else 0

    @property
    def input_tokens(self) -> int | None:
        return total([call.input_tokens for call in self.calls])

    @property
    def cost_usd(self) -> float | None:
        return total([call.cost_usd for call in self.calls])

    @property
    def output_cost_usd(self) -> float | None:
        return total([call.output_cost_usd for call in self.calls])

    @property
    def total_cost_usd(self) -> float | None:
        return total([call.total_cost_usd for call in self.calls])

    @cached_property
    def misses(self) -> list[ReportedCall]:
        return [call for call in self.calls if call.cache.status == MISS]

    @property
    def missed_tokens(self) -> int | None:
        return total([call.cache.missed_tokens for call in self.calls])

    @property
    def miss_cost_usd(self) -> float | None:
        return cost_of_misses(self.misses, self.calls)


def total(figures: Iterable[_Figure | None]) -> _Figure | None:
    """The sum of the figures that are known, if any is."""
    known = [figure for figure in figures if figure is not None]
    return sum(known) if known else None


def cost_of_misses(misses: Sequence[ReportedCall], calls: Iterable[ReportedCall]) -> float | None:
    """The sum over the misses that have a price. With no miss it is 0, if any call has a price."""
    if misses:
        return total(map(miss_cost, misses))
    return next((0.0 for call in calls if miss_cost(call) is not None), None)


def gather(calls: Sequence[ReportedCall]) -> list[Conversation]:
    """Group calls, which come in time order, into conversations.

    A link is cut if it would close a loop, or connect two different conversation ids.
    """
    conversations: list[Conversation] = []
    named: dict[str, Conversation] = {}
    for call, tree in _assign_trees(calls).items():
        conversation = named.setdefault(tree.id, tree) if tree.id else tree
        if not conversation.calls:
            conversations.append(conversation)
        conversation.calls.append(call)
    return conversations


def _assign_trees(calls: Sequence[ReportedCall]) -> dict[ReportedCall, Conversation]:
    """Map each call to a still empty `Conversation` that stands for its tree. Parents precede children."""
    trees: dict[ReportedCall, Conversation] = {}
    # A retry of a first call has no parent, and belongs with the attempt that it repeats.
    retried = {_attempt(call) for call in calls if call.lineage.status == REPEATED and not call.parent}
    first_attempts: dict[tuple[bytes, int | None], Conversation] = {}
    for latest in calls:
        for call in _unassigned_ancestry(latest, trees):
            tree = trees.get(call.parent) if call.parent else None
            if call.parent and not (tree and may_share_a_tree(tree.id, call.conversation_id)):
                call.link(None, Relation(UNKNOWN))
                tree = None
            if tree is None:
                tree = Conversation(None, [])
                if retried and call.conversation_id is None and _attempt(call) in retried:
                    tree = first_attempts.setdefault(_attempt(call), tree)
            tree.id = tree.id or call.conversation_id
            trees[call] = tree
    return trees


def _attempt(call: ReportedCall) -> tuple[bytes, int | None]:
    return call.trace_id, call.request


def _unassigned_ancestry(
    call: ReportedCall | None, trees: dict[ReportedCall, Conversation]
) -> Iterable[ReportedCall]:
    """Return a call and its ancestors that have no tree yet, oldest first. Stop if the links form a loop."""
    line: dict[ReportedCall, None] = {}
    while call and call not in trees and call not in line:
        line[call] = None
        call = call.parent
    return reversed(line)


def _distinct(names: Iterable[str | None]) -> list[str]:
    return [name for name in dict.fromkeys(names) if name is not None]
