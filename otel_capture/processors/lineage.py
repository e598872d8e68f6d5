from typing import Any

from opentelemetry.trace import Link, SpanContext, TraceFlags

from .. import attributes
from ..calls.call import Call
from ..calls.digests.render import Render
from ..history.cache.lost_tokens import lost_tokens
from ..history.lineage import CONTINUED, REWRITTEN, Verdict
from ..history.ring.diff import Rewrite
from ..readers.cache_usage import cache_usage, rules_of
from . import tool_lists
from .sdk import spans
from .shared_lineage import PlacingProcessor
from .state import SpanState

# Spans get lost, and files are cut. So a long conversation lists its tools again after this many calls.
_RELIST_AFTER = 50


class LineageProcessor(PlacingProcessor):
    """Puts ``otel_capture.lineage.*`` on each model call, and links it to the call that it continued.

    It remembers recent calls as digests, in at most ``max_bytes`` (``OTEL_CAPTURE_LINEAGE_MAX_BYTES``).
    """

    def __init__(self, *, max_bytes: int | None = None) -> None:
        super().__init__(max_bytes)

    def _annotate(self, span: Any, state: SpanState, call: Call) -> None:
        verdict = self._verdict(span, state, call)
        known: dict[str, Any] = {attributes.LINEAGE_STATUS: verdict.status}
        if verdict.depth is not None:
            known[attributes.LINEAGE_DEPTH] = verdict.depth
        if verdict.echo is not None:
            known[attributes.LINEAGE_ECHO] = verdict.echo
            known[attributes.LINEAGE_REUSED_CHARS] = verdict.reused_chars
        if (lost := _lost_tokens(span, verdict, call)) is not None:
            known[attributes.LINEAGE_LOST_TOKENS] = lost
        if verdict.dropped_tokens:
            known[attributes.LINEAGE_DROPPED_TOKENS] = verdict.dropped_tokens
        if verdict.changes:
            known[attributes.LINEAGE_CHANGES] = verdict.changes
            known[attributes.LINEAGE_CHANGE] = verdict.changes[0]
        if verdict.change_index is not None:
            known[attributes.LINEAGE_CHANGE_INDEX] = verdict.change_index
            known[attributes.LINEAGE_CHANGE_ROLE] = verdict.change_role
        if verdict.change_tool:
            known[attributes.LINEAGE_CHANGE_TOOL] = verdict.change_tool
        if call.render and call.render.tool_count and _lists_tools(verdict, call.render):
            known[attributes.TOOLS_DEFINITIONS] = tool_lists.definitions(call.render)
        if parent := verdict.parent:
            known[attributes.LINEAGE_PARENT_SPAN_ID] = f"{parent.span_id:016x}"
            known[attributes.LINEAGE_PARENT_TRACE_ID] = f"{parent.trace_id:032x}"
            known[attributes.LINEAGE_IDLE_SECONDS] = max(span.start_time - parent.end, 0) / 1e9
            if verdict.changes:
                place = verdict.change_index, verdict.change_role, verdict.change_tool
                state.rewrite.append(Rewrite(f"{parent.span_id:016x}", verdict.changes, *place))
            flags = TraceFlags(parent.trace_flags)
            spans.add_link(span, Link(SpanContext(parent.trace_id, parent.span_id, False, flags)))
        spans.add_attributes(span, known)


def _lists_tools(verdict: Verdict, render: Render) -> bool:
    """Whether the span needs the list of tools. The report finds it on an earlier span by its digest."""
    before = verdict.earlier and verdict.earlier.render
    if not before or before.tools_digest != render.tools_digest:
        return True
    return verdict.depth is not None and verdict.depth % _RELIST_AFTER == 0


def _lost_tokens(span: Any, verdict: Verdict, call: Call) -> int | None:
    if verdict.status != REWRITTEN:
        return 0 if verdict.status == CONTINUED else None
    fields = spans.attributes_of(span)
    rules = rules_of(call, fields)
    usage = cache_usage(rules, call, spans.scope_name(span), fields, verdict.earlier)
    return lost_tokens(rules, verdict, call, usage.read if usage else 0)
