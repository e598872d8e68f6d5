"""Write the attributes that name tools. Each is a bounded list, and most entries are ``name=characters``.

A model can make a name up, so a name leaves the process only if ``Render.tool_names`` has it.
"""

from heapq import nlargest
from operator import itemgetter
from typing import Any

from .. import attributes
from ..calls.digests.contents import Contents
from ..calls.digests.item import ItemDigest
from ..calls.digests.render import Render
from ..privacy.names import MAX_NAMES, MAX_TOOLS

_MAX_RESULT_TOOLS = 10
_chars = itemgetter(1)


def definitions(render: Render) -> tuple[str, ...]:
    """Return the size of each tool's definition. If there are too many, the smallest are left out."""
    # With no tool to name, one entry without a name tells the report that the list was not lost.
    return _entries(list(render.tool_sizes) or [("", render.tool_chars)], MAX_TOOLS)


def results(contents: Contents, render: Render) -> dict[str, Any]:
    names, fields = render.tool_names, {}
    if named := [(names[tool], chars) for tool, chars in contents.result_chars.items() if tool in names]:
        fields[attributes.TOOLS_RESULTS] = _entries(named, _MAX_RESULT_TOOLS)
    if large := contents.large_results:
        entries = sorted([f"{names.get(tool, '')}={chars}" for chars, tool in large])
        fields[attributes.TOOLS_LARGE_RESULTS] = tuple(entries)
    return fields


def called(reply: ItemDigest, render: Render) -> tuple[str, ...]:
    names = render.tool_names
    return tuple(sorted({names[tool] for tool in reply.called_tools if tool in names})[:MAX_NAMES])


def _entries(sizes: list[tuple[str, int]], most: int) -> tuple[str, ...]:
    if len(sizes) > most:
        sizes = nlargest(most, sizes, key=_chars)
    return tuple([f"{name}={chars}" for name, chars in sizes])
