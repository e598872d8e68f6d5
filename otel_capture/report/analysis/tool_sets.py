"""Find each call's list of tools, which most spans leave to an earlier one, and see which were used."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from ..model.calls import ReportedCall
from ..model.contents import ToolSizes, name_and_tool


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


def tool_sets(calls: Iterable[ReportedCall]) -> dict[int | None, ToolSet]:
    """Return the tools by their digest. A digest is absent if no span lists its tools."""
    with_tools = [call for call in calls if call.setup.tools is not None or call.history is None]
    uses: dict[frozenset[str], ToolUse] = {}
    sets: dict[int | None, ToolSet] = {}
    for call in with_tools:
        digest = call.setup.tools
        if call.contents and call.contents.definitions and digest is not None and digest not in sets:
            names = frozenset([name for name, _ in call.contents.definitions])
            sets[digest] = ToolSet(call.contents.definitions, uses.setdefault(names, ToolUse()))
    seen, held_by_server = set(), set()
    for call in with_tools:
        if (found := sets.get(call.setup.tools)) and call.contents:
            use = found.use
            use.calls += 1
            use.is_known = use.is_known or call.outcome.tool_call_streak is not None
            if (key := (use, id(call.contents))) not in seen:
                seen.add(key)
                use.used.update(call.contents.called)
                use.used.update([name_and_tool(part)[1] for part in call.contents.parts])
        elif call.setup.tools is None and call.parent and (found := sets.get(call.parent.setup.tools)):
            held_by_server.add(found.use)  # such a request defines no tools, so its span names none
    for use in held_by_server:
        use.is_known = False
    return sets
