"""The report as one self-contained HTML page.

Read `render_page` first, then `page.html` and `main.js`. The template writes the totals and the causes. The
conversations are embedded as JSON, and the script draws one at a time, so thousands of them cost little.
"""

import base64
import hashlib
from importlib.resources import files
from pathlib import PurePath
from typing import Any

import jinja2

from ...analysis.conversations import Conversation
from ...analysis.summary import Report
from ...model.calls import ReportedCall
from ..json_output import call_record, conversation_record, moment
from ..wording import caveats, counted, figure, headline
from .findings import RowKeys, finding_groups, findings_of, row_keys

# A browser is still quick with this many. The worst conversations come first, so they are the ones kept.
_CALLS_IN_PAGE = 100_000
# These scripts are concatenated into one JavaScript module, in this order.
_SCRIPTS = ("dom", "data", "address", "tree", "call", "conversation", "list", "main")


def render_page(report: Report) -> str:
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters.update(figure=figure, counted=counted, csp_hash=_csp_hash)
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    groups = finding_groups(report)
    keys = row_keys(groups)
    notes = caveats(report)
    if report.totals.calls > _CALLS_IN_PAGE:
        notes.append(
            f"This page holds the first {_CALLS_IN_PAGE:,} calls, worst conversations first. "
            "The totals and causes cover all calls, and --json lists them."
        )
    return environment.from_string(_asset("page.html")).render(
        report=report,
        totals=report.totals,
        period=_period(report),
        source=PurePath(report.files[0]).name
        if len(report.files) == 1
        else counted(len(report.files), "file"),
        headline=headline(report),
        groups=groups,
        keys=keys,
        notes=notes,
        data=_data(report, keys),
        style=_asset("page.css"),
        script="\n".join(_asset(f"{name}.js") for name in _SCRIPTS),
    )


def _period(report: Report) -> str:
    first = moment(min(call.start for call in report.calls()))
    last = moment(max(call.end for call in report.calls()))
    day = "" if last.date() == first.date() else f"{last:%Y-%m-%d} "
    return f"{first:%Y-%m-%d %H:%M:%S} to {day}{last:%H:%M:%S}"


def _data(report: Report, keys: RowKeys) -> dict[str, Any]:
    """Return the data for the page's script: the conversations, and their calls as columns.

    To keep the page small, a column lists its distinct `values` once, and its `cells` are indexes into those.
    For example, the models a, a, b become `{"values": ["a", "b"], "cells": [0, 0, 1]}`.
    """
    conversations: list[dict[str, Any]] = []
    values: dict[str, dict[object, int]] = {}
    cells: dict[str, list[int]] = {}
    room = _CALLS_IN_PAGE
    for conversation in report.conversations:
        calls = conversation.calls[:room]
        if not calls:
            break
        room -= len(calls)
        conversations.append(_conversation(conversation, len(calls)))
        numbers = {call: number for number, call in enumerate(calls)}
        for call in calls:
            for field, value in _call(call, numbers, keys).items():
                seen = values.setdefault(field, {})
                cells.setdefault(field, []).append(seen.setdefault(value, len(seen)))
    columns = {field: {"values": list(values[field]), "cells": cells[field]} for field in cells}
    return {"conversations": conversations, "columns": columns}


def _conversation(conversation: Conversation, calls_held: int) -> dict[str, Any]:
    sizes = {"held": calls_held, "size": len(conversation.calls)}
    return {**conversation_record(conversation), "label": conversation.label, **sizes}


def _call(call: ReportedCall, numbers: dict[ReportedCall, int], keys: RowKeys) -> dict[str, Any]:
    record = call_record(call) | findings_of(call, keys)
    record["start"] = call.start // 1000
    record["parent"] = numbers[call.parent] if call.parent else None
    if call.parent:
        record["parent_trace_id"] = record["parent_span_id"] = None
    for field in ("duration_seconds", "idle_seconds"):
        record[field] = record[field] and round(record[field], 2)
    return record


def _asset(name: str) -> str:
    return files(__name__).joinpath(name).read_text(encoding="utf-8")


def _csp_hash(source: str) -> str:
    return "sha256-" + base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()
