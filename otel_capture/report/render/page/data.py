"""Build the data for the page's script: the conversations, and their calls as columns."""

from functools import lru_cache
from typing import Any

from ...analysis.context import context_by_call
from ...analysis.conversations import Conversation
from ...analysis.summary import Report
from ...analysis.tool_sets import ToolSet
from ...model.calls import ReportedCall
from ...model.contents import PARTS, RequestContents, name_and_tool
from ...model.values import memoized
from ..json_output import call_record, conversation_record
from .findings import Chips


def page_data(report: Report, chips: Chips, room: int) -> dict[str, Any]:
    """Return the data of the first `room` calls.

    To keep the page small, a column lists its distinct `values` once, and its `cells` are indexes into those.
    For example, the models a, a, b become `{"values": ["a", "b"], "cells": [0, 0, 1]}`.
    """
    conversations: list[dict[str, Any]] = []
    values: dict[str, dict[object, int]] = {}
    cells: dict[str, list[int]] = {}
    for conversation in report.conversations:
        calls = conversation.calls[:room]
        if not calls:
            break
        room -= len(calls)
        conversations.append(_conversation(conversation, len(calls)))
        numbers = {call: number for number, call in enumerate(calls)}
        contexts = context_by_call(calls, report.evidence.sizer)
        for call, context in zip(calls, contexts, strict=True):
            record = _call(call, numbers) | chips.of_call(call) | _context(context or {})
            record["tools"] = _tools(call, report.evidence.tool_sets.get(call.setup.tools))
            for field, value in record.items():
                seen = values.setdefault(field, {})
                cells.setdefault(field, []).append(seen.setdefault(value, len(seen)))
    columns = {field: {"values": list(values[field]), "cells": cells[field]} for field in cells}
    return {"conversations": conversations, "columns": columns}


def _conversation(conversation: Conversation, calls_held: int) -> dict[str, Any]:
    is_partial = any(call.total_cost_usd is None and not call.is_refused for call in conversation.calls)
    about = {"label": conversation.label, "is_partial": is_partial}
    return conversation_record(conversation) | about | {"held": calls_held, "size": len(conversation.calls)}


def _call(call: ReportedCall, numbers: dict[ReportedCall, int]) -> dict[str, Any]:
    record = call_record(call)
    del record["dimensions"]
    record["start"] = call.start // 1000
    record["parent"] = numbers[call.parent] if call.parent else None
    if call.parent:
        record["parent_trace_id"] = record["parent_span_id"] = None
    for field in ("duration_seconds", "idle_seconds"):
        record[field] = record[field] and round(record[field], 2)
    return record


def _tools(call: ReportedCall, offered: ToolSet | None) -> str:
    """Return the names by which the search finds the call: of the tools that it used, and that none did."""
    used = _used_tools(call.contents) if call.contents else ""
    return f"{used} {_unused_tools(offered)}" if offered else used


@memoized
def _used_tools(contents: RequestContents) -> str:
    answered = [name_and_tool(part)[1] for part in contents.parts]
    return " ".join(sorted(filter(None, {*contents.called, *answered})))


@lru_cache(maxsize=64)
def _unused_tools(offered: ToolSet) -> str:
    return " ".join(offered.unused)


def _context(tokens: dict[str, int]) -> dict[str, int]:
    return {f"context_{part}": tokens.get(part, 0) for part in PARTS}
