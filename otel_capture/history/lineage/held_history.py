"""Complete a call with what the server holds for it, as its request names only the previous response."""

from dataclasses import replace

from ...calls.call import Call
from ...calls.digests.render import Render
from .query import Query
from .record import Record


def take_over(query: Query, call: Call, previous: Record) -> None:
    """Give the call the tools and instructions that the server carries over from ``previous``.

    If ``previous`` only warmed the server up, there is no history, so the call is treated as a whole request.
    """
    record = query.call
    if call.continues_thread:
        record.outer_instructions, record.outer_chars = previous.outer_instructions, previous.outer_chars
    if (call.continues_thread or previous.stores_tools) and not query.render.tool_count:
        query.render = _with_tools(query.render, query.index.render(previous))
        record.stores_tools = True
    if _is_warm_up(previous):
        call.previous_response_id = ""


def _is_warm_up(record: Record) -> bool:
    """Whether the call had no items besides instructions that the server does not keep, and got no reply."""
    return record.depth == 0 and not record.choices and record.extent[0] == bool(record.outer_chars)


def _with_tools(own: Render, earlier: Render) -> Render:
    if (own.model, own.options) == (earlier.model, earlier.options):
        return earlier
    return replace(earlier, model=own.model, bare_model=own.bare_model, options=own.options)
