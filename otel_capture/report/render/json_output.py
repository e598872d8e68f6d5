"""The report as JSON. Within a version, fields are only ever added."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from itertools import islice
from typing import Any

import orjson

from ..analysis.baseline import PER, TOTAL, Change, RunComparison, Side
from ..analysis.bill import Split
from ..analysis.conversations import Conversation
from ..analysis.findings import Estimate, Finding
from ..analysis.gaps import reason_of
from ..analysis.summary import Report, Summary
from ..analysis.what_if import Forecast
from ..model.calls import EPOCH, MICROSECONDS, ReportedCall, hex_ids
from ..pricing import miss_cost, rounded
from .wording import all_cured_usd, finding_note, forecast_sentences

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
        "baseline": report.comparison and _baseline_record(report.comparison.before),
        "comparison": report.comparison and _comparison_record(report.comparison),
        "all_cured": report.all_cured
        and {"total_cost_usd": all_cured_usd(report), **_saving_record(report.all_cured)},
        "what_if": report.forecast and _forecast_record(report, report.forecast),
    }


def _baseline_record(side: Side) -> dict[str, Any]:
    return {**_summary_record(side.summary), "splits": list(map(_split_record, side.splits))}


def _comparison_record(comparison: RunComparison) -> dict[str, Any]:
    return {
        "per": comparison.per or TOTAL,
        **{per: _change_record(comparison.whole(per)) for per in PER},
        "bill": [{"part": each.label, **_change_record(each)} for each in comparison.bill],
        "context": [
            {"part": each.label, "tool": each.name, **_change_record(each)}
            for each in comparison.context + comparison.tools
        ],
        "splits": [{"name": each.label, **_change_record(each)} for each in comparison.splits],
        "findings": [
            {"kind": each.label, "name": each.name, "change": each.change, "status": each.status}
            | _change_record(each)
            for each in comparison.findings
        ],
    }


def _change_record(change: Change) -> dict[str, Any]:
    before, after = change.sides
    return {
        "before_usd": before.cost_usd,
        "after_usd": after.cost_usd,
        "difference_usd": change.more_usd,
        "difference_tokens": change.more_tokens,
    }


def _saving_record(saving: Estimate) -> dict[str, Any]:
    return {"saving_usd": saving.cost_usd, **_bounds_record(saving)}


def _bounds_record(saving: Estimate) -> dict[str, Any]:
    return {"is_upper_bound": saving.may_be_lower, "is_lower_bound": saving.may_be_higher}


def _forecast_record(report: Report, forecast: Forecast) -> dict[str, Any]:
    return {
        "changes": forecast.changes,
        "total_cost_usd": forecast.bill.total_cost_usd,
        "complete": forecast.bill.is_complete,
        "bill": forecast.bill.rows,
        "splits": list(map(_split_record, forecast.splits)),
        **_saving_record(forecast.saving),
        "note": " ".join(forecast_sentences(report, forecast)),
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
        "tokens": finding.saving.tokens,
        "unpriced_tokens": finding.saving.unpriced_tokens,
        **_bounds_record(finding.saving),
        "change": finding.change,
        "limit_tokens": finding.limit,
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
