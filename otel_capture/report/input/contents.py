"""Read the attributes that say what fills a request."""

from array import array

from ... import attributes
from ...calls.items.printable import printable
from ..model import contents as parts
from ..model.contents import Part, RequestContents, ToolSizes, part_of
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
_MOST_CHARS = 1 << 32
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
            number if type(number) is int else int(number or 0)  # type: ignore[arg-type]
            for number in counts
        ]
        names, named = _split(results)
        user = whole - instructions - model - reasoning - all_results
        # Sealed reasoning has no characters. One for each turn is enough to see it come and go.
        sizes = array("I", [tools, instructions, user, reasoning + sealed, model, *named])
        sizes.extend((all_results - sum(named), media, repeated))
        shows_tools = counts[5] is not None or (counts[9] is not None and not tool_count)
        shared = _contents(names, counts[2] is not None, shows_tools, definitions, called, large)
        return shared, sizes.tobytes()
    except (TypeError, ValueError, OverflowError):
        return _NOT_KNOWN


@memoized
def _contents(
    answered: tuple[str, ...],
    is_detailed: bool,
    shows_tools: bool,
    listed: Value,
    called: Value,
    large: Value,
) -> RequestContents:
    in_order, used = _parts(answered, is_detailed), tuple(map(printable, strings(called)))
    return RequestContents(in_order, is_detailed, shows_tools, _sizes(listed), used, _sizes(large))


@memoized
def _parts(answered: tuple[str, ...], is_detailed: bool) -> tuple[Part, ...]:
    # Earlier releases did not tell the user's characters from the model's.
    user = parts.USER if is_detailed else parts.UNKNOWN
    results = [part_of(parts.TOOL_RESULTS, tool) for tool in (*map(printable, answered), None)]
    return (parts.TOOLS, parts.INSTRUCTIONS, user, parts.REASONING, parts.MODEL, *results, parts.MEDIA)


@memoized
def _sizes(entries: Value) -> ToolSizes:
    names, chars = _split(entries)
    if min(chars, default=0) < 0 or max(chars, default=0) >= _MOST_CHARS:
        raise ValueError
    return tuple(zip(map(printable, names), chars, strict=True))


def _split(entries: Value) -> tuple[tuple[str, ...], list[int]]:
    """Split entries such as `search=120` into the names and the numbers. Raises `ValueError`."""
    fields = "=".join(strings(entries)).split("=") if entries else []
    if len(fields) % 2:
        raise ValueError
    return tuple(fields[::2]), list(map(int, fields[1::2]))
