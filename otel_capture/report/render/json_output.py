"""The report as JSON. Within a version, fields are only ever added."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from itertools import islice
from typing import Any

import orjson

from ..analysis.bill import Split
from ..analysis.conversations import Conversation
from ..analysis.findings import Finding
from ..analysis.gaps import reason_of
from ..analysis.summary import Report, Summary
from ..model.calls import EPOCH, MICROSECONDS, ReportedCall, hex_ids
from ..pricing import miss_cost, rounded
from .wording import finding_note

VERSION = 1
_LINES_AT_ONCE = 100


def render_json(report: Report) -> Iterator[str]:
    """One JSON document with a line for each call, in pieces, so that it is never in memory whole."""
    lines = _lines(report)
    while piece := b"".join(islice(lines, _LINES_AT_ONCE)):
        yield piece.decode()


def _lines(report: Report) -> Iterator[bytes]:
    yield _left_open(_head_record(report), "conversations")
    for position, conversation in enumerate(report.conversations):
        yield (b",\n" if position else b"\n") + _left_open(conversation_record(conversation), "calls")
        for number, call in enumerate(conversation.calls):
            yield (b",\n" if number else b"\n") + orjson.dumps(call_record(call))
        yield b"]}"
    yield b"]}\n"


def _head_record(report: Report) -> dict[str, Any]:
    return {
        "version": VERSION,
        **_summary_record(report),
        "misses": report.misses,
        "causes": report.causes,
        "troubles": report.troubles,
        "by": report.by,
        "splits": list(map(_split_record, report.splits)),
        "baseline": report.baseline and _summary_record(report.baseline),
    }


def _summary_record(summary: Summary) -> dict[str, Any]:
    return {
        "files": summary.files,
        "problem_count": summary.problems.count,
        "problems": summary.problems.listed,
        "totals": summary.totals,
        "bill": summary.bill.rows,
        "context": summary.context,
        "findings": list(map(_finding_record, summary.findings)),
    }


def _split_record(split: Split) -> dict[str, Any]:
    bill = split.bill
    return {
        "name": split.name,
        "calls": bill.calls,
        "total_cost_usd": bill.total_cost_usd,
        "unknown_totals": bill.unpriced,
        "complete": bill.is_complete,
        "bill": bill.rows,
    }


def _finding_record(finding: Finding) -> dict[str, Any]:
    return {
        "kind": finding.kind,
        "name": finding.name,
        "calls": finding.calls,
        "cost_usd": finding.cost_usd,
        "tokens": finding.tokens,
        "unpriced_tokens": finding.unpriced_tokens,
        "is_upper_bound": finding.is_upper_bound,
        "tools": finding.tools,
        "meaning": finding.description.meaning,
        "note": finding_note(finding),
        "cure": finding.description.advice,
    }


def conversation_record(conversation: Conversation) -> dict[str, Any]:
    return {
        "id": conversation.id,
        "services": conversation.services,
        "models": conversation.models,
        "rewrites": len(conversation.rewrites),
        "input_tokens": conversation.input_tokens,
        "lost_tokens": conversation.lost_tokens,
        "cost_usd": rounded(conversation.cost_usd),
        "missed_tokens": conversation.missed_tokens,
        "miss_cost_usd": rounded(conversation.miss_cost_usd),
        "output_cost_usd": rounded(conversation.output_cost_usd),
        "total_cost_usd": rounded(conversation.total_cost_usd),
    }


def call_record(call: ReportedCall) -> dict[str, Any]:
    lineage, outcome, cache = call.lineage, call.outcome, call.cache
    trace_id, span_id = hex_ids(call.id)
    parent_trace_id, parent_span_id = hex_ids(call.parent_id) if call.parent_id else (None, None)
    return {
        "trace_id": trace_id,
        "span_id": span_id,
        "start": moment(call.start),
        "duration_seconds": max(0, call.end - call.start) / MICROSECONDS,
        "service": call.origin.service,
        "process": call.origin.process,
        "model": call.setup.model,
        "capture": outcome.capture,
        "error": outcome.error,
        "status": lineage.status,
        "link": call.parent_id and ("joined" if lineage.joined else "recorded"),
        "parent_trace_id": parent_trace_id,
        "parent_span_id": parent_span_id,
        "idle_seconds": call.idle_seconds,
        "changes": lineage.changes,
        "change_index": lineage.change_index,
        "change_role": lineage.change_role,
        "change_tool": lineage.change_tool,
        "dropped_tokens": lineage.dropped_tokens,
        "echo": lineage.echo,
        "input_items": outcome.input_items,
        "tool_call_streak": outcome.tool_call_streak,
        "input_tokens": call.input_tokens,
        "output_tokens": call.output_tokens,
        "cached_tokens": call.cached_tokens,
        "reused_tokens": call.reused_tokens,
        "lost_tokens": lineage.lost_tokens,
        "written_tokens": call.written_tokens,
        "cache_status": cache.status,
        "cache_cause": cache.cause,
        "missed_tokens": cache.missed_tokens,
        "cost_usd": rounded(call.cost_usd),
        "miss_cost_usd": rounded(miss_cost(call)),
        "harmless": call.is_harmless,
        "tool_cycle_turns": outcome.tool_cycle_turns,
        "loop": outcome.is_loop,
        "source": call.origin.source,
        "backend": call.endpoint.backend,
        "service_tier": call.endpoint.tier,
        "reasoning_tokens": call.reasoning_tokens,
        "billed_usd": call.billed_usd,
        "agent": call.origin.agent,
        "gap": reason_of(call),
        "output_cost_usd": rounded(call.output_cost_usd),
        "total_cost_usd": rounded(call.total_cost_usd),
        "fees_usd": rounded(call.fees_usd),
        "cost_status": call.cost_status,
        "dimensions": dict(call.dimensions),
    }


def moment(microseconds: int) -> datetime:
    return EPOCH + microseconds * timedelta.resolution


def _left_open(record: dict[str, Any], list_name: str) -> bytes:
    """Serialize `record` with a last member `list_name`, but stop after that list's opening bracket."""
    return orjson.dumps({**record, list_name: []}).removesuffix(b"]}")
