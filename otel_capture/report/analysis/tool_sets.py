"""Find each call's list of tools, which most spans leave to an earlier one, and see which were used."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from ..model.calls import ReportedCall
from ..model.contents import RequestContents, ToolSizes, name_and_tool


@dataclass(slots=True, eq=False)
class ToolUse:
    """The calls whose tools have the same names, in whatever order and with whatever descriptions."""

    calls: int = 0
    used: set[str | None] = field(default_factory=set)
    is_known: bool = False
    """Whether we saw a reply, so that a tool which is not in `used` was not used."""


@dataclass(frozen=True, slots=True, eq=False)
class ToolSet:
    sizes: ToolSizes
    use: ToolUse

    @property
    def unused(self) -> list[str]:
        if not self.use.is_known:
            return []
        return [name for name, _ in self.sizes if name and name not in self.use.used]


@dataclass(slots=True)
class _Seen:
    """What the calls with one digest of their tools show."""

    calls: int = 0
    has_reply: bool = False
    contents: dict[int, RequestContents] = field(default_factory=dict)
    """Each one once, by its `id`. Many calls share one, and it is slow to hash."""

    def add(self, contents: RequestContents, has_reply: bool) -> None:
        self.calls += 1
        self.has_reply = self.has_reply or has_reply
        self.contents[id(contents)] = contents


def tool_sets(calls: Iterable[ReportedCall]) -> dict[int | None, ToolSet]:
    """Return the tools by their digest. A digest is absent if no span lists its tools."""
    uses: dict[frozenset[str], ToolUse] = {}
    by_digest: defaultdict[int, _Seen] = defaultdict(_Seen)
    held_by_server = set()
    for call in calls:
        if call.setup.tools is not None and call.contents:
            by_digest[call.setup.tools].add(call.contents, call.outcome.tool_call_streak is not None)
        elif call.setup.tools is None and call.history is None and call.parent:
            # Such a request defines no tools, so its span names none.
            held_by_server.add(call.parent.setup.tools)
    sets: dict[int | None, ToolSet] = {}
    for digest, seen in by_digest.items():
        sizes = next((each.definitions for each in seen.contents.values() if each.definitions), None)
        if sizes:
            use = uses.setdefault(frozenset([name for name, _ in sizes]), ToolUse())
            use.calls += seen.calls
            use.is_known = use.is_known or seen.has_reply
            for contents in seen.contents.values():
                use.used.update(contents.called, [name_and_tool(part)[1] for part in contents.parts])
            sets[digest] = ToolSet(sizes, use)
    for held in held_by_server & sets.keys():
        sets[held].use.is_known = False
    return sets
