"""What a span says about the contents of its request, in characters, and the parts that a context has."""

from typing import NamedTuple

TOOLS = "tools"
INSTRUCTIONS = "instructions"
USER = "user"
MODEL = "model"
REASONING = "reasoning"
TOOL_RESULTS = "tool_results"
MEDIA = "media"
UNKNOWN = "unknown"
PARTS = (TOOLS, INSTRUCTIONS, USER, MODEL, REASONING, TOOL_RESULTS, MEDIA, UNKNOWN)

Part = str
"""One of `PARTS`, followed by the tool if that is known: `user`, or `tool_results/search`."""
ToolSizes = tuple[tuple[str, int], ...]
"""Pairs of a tool's name and a number of characters."""


class RequestContents(NamedTuple):
    """The facts about a request that seldom change from call to call, so that many calls share them."""

    parts: tuple[Part, ...]
    """In the order of the prompt. `ReportedCall.sizes` has a number for each."""
    is_detailed: bool
    """False for a span of an earlier release, which names no tool and counts no repeated text."""
    shows_tools: bool
    """Whether the size of the tools is known, even if it is 0."""
    definitions: ToolSizes
    """Often empty, because another call with the same `Setup.tools` has them."""
    called: tuple[str, ...]
    large_results: ToolSizes
    """A name is empty if the tool is not known."""


def part_of(name: str, tool: str | None) -> Part:
    return name if tool is None else f"{name}/{tool}"


def name_and_tool(part: Part) -> tuple[str, str | None]:
    name, _, tool = part.partition("/")
    return name, tool or None
