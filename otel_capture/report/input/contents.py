"""Read the attributes that say what fills a request."""

import re
from array import array

from ... import attributes
from ..model import contents as parts
from ..model.contents import RequestContents, ToolSizes
from ..model.values import Value, memoized, strings

KEYS = (
    attributes.COUNT_INPUT_CHARS,
    attributes.COUNT_INSTRUCTION_CHARS,
    attributes.COUNT_MODEL_CHARS,
    attributes.COUNT_REASONING_CHARS,
    attributes.COUNT_TOOL_RESULT_CHARS,
    attributes.COUNT_TOOL_DEFINITION_CHARS,
    attributes.COUNT_REPEATED_CHARS,
    attributes.COUNT_MEDIA,
    attributes.COUNT_SEALED_TURNS,
    attributes.COUNT_TOOL_DEFINITIONS,
    attributes.TOOLS_RESULTS,
    attributes.TOOLS_DEFINITIONS,
    attributes.TOOLS_CALLED,
    attributes.TOOLS_LARGE_RESULTS,
)
_ENTRY = re.compile(r"([\w.:/-]*)=(\d{1,9})", re.ASCII)
_NOT_KNOWN = None, b""


def read_contents(values: tuple[Value, ...]) -> tuple[RequestContents | None, bytes]:
    """Turn the values of `KEYS` into `ReportedCall.contents` and `.sizes`.

    Counts that are missing, or that contradict each other, leave the contents unknown.
    """
    *counts, results, definitions, called, large = values
    if counts[0] is None or counts[1] is None:
        return _NOT_KNOWN
    try:
        whole, instructions, model, reasoning, all_results, tools, repeated, media, sealed, tool_count = [
            int(number) if number else 0  # type: ignore[arg-type]
            for number in counts
        ]
        names, named = _split(results)
        user = whole - instructions - model - reasoning - all_results
        # Sealed reasoning has no characters. One for each turn is enough to see it come and go.
        sizes = [
            tools,
            instructions,
            user,
            reasoning + sealed,
            model,
            *named,
            all_results - sum(named),
            media,
        ]
        packed = array("I", [*sizes, repeated]).tobytes()
    except (TypeError, ValueError, OverflowError):
        return _NOT_KNOWN
    shows_tools = counts[5] is not None or (counts[9] is not None and not tool_count)
    return _contents(names, counts[2] is not None, shows_tools, definitions, called, large), packed


@memoized
def _contents(
    answered: tuple[str, ...],
    is_detailed: bool,
    shows_tools: bool,
    listed: Value,
    called: Value,
    large: Value,
) -> RequestContents:
    # Earlier releases did not tell the user's characters from the model's.
    user = parts.USER if is_detailed else parts.UNKNOWN
    first = [(part, None) for part in (parts.TOOLS, parts.INSTRUCTIONS, user, parts.REASONING, parts.MODEL)]
    in_order = (*first, *[(parts.TOOL_RESULTS, tool) for tool in (*answered, None)], (parts.MEDIA, None))
    return RequestContents(in_order, is_detailed, shows_tools, _sizes(listed), strings(called), _sizes(large))


def _sizes(entries: Value) -> ToolSizes:
    return tuple([(found[1], int(found[2])) for found in map(_ENTRY.fullmatch, strings(entries)) if found])


def _split(entries: Value) -> tuple[tuple[str, ...], list[int]]:
    sizes = dict(_sizes(entries)) if entries else {}
    return tuple(sizes), list(sizes.values())
