"""Spans built directly, for the cases that real processors make rarely or never."""

import hashlib
import json
from typing import Any

EPOCH_SECONDS = 1_780_000_000


def digest(label: str) -> str:
    return hashlib.sha256(label.encode()).hexdigest()


def span_id(name: str) -> str:
    return digest(f"span {name}")[:16]


def trace_id(name: str) -> str:
    return digest(f"trace {name}")[:32]


def key_values(values: dict[str, Any]) -> list[dict[str, Any]]:
    return [{"key": key, "value": _any_value(value)} for key, value in values.items() if value is not None]


def _any_value(value: Any) -> dict[str, Any]:
    if isinstance(value, list):
        return {"arrayValue": {"values": [_any_value(each) for each in value]}}
    if isinstance(value, int):
        return {"intValue": str(value)}
    return {"doubleValue" if isinstance(value, float) else "stringValue": value}


def call(
    name: str,
    at: float = 0,
    *,
    after: str | None = None,
    reply: str | None = "",
    conversation: str | None = None,
    trace: str | None = None,
    tokens: int | None = 1000,
    ours: dict[str, Any] | None = None,
    others: dict[str, Any] | None = None,
) -> dict[str, Any]:
    """A call that starts `at` seconds in, in a trace of its own, from a process that knew no parent.

    Its history ends with the reply called `after`. Its own `reply` has its name by default, and is None if
    it failed. `ours` and `others` add attributes, or remove them with None.
    """
    reply = name if reply == "" else reply
    captured = {
        "status": "ok",
        "fingerprint.version": 1,
        "fingerprint.conversation": digest(f"request {name}"),
        "fingerprint.history": after and digest(f"history {after}"),
        "fingerprint.assistant": after and digest(f"turns {after}"),
        "fingerprint.next_history": reply and digest(f"history {reply}"),
        "fingerprint.next_assistant": reply and digest(f"turns {reply}"),
        "replay.render_digest": digest("options"),
        "replay.tools_digest": digest("tools"),
        "replay.instructions_digest": digest("instructions"),
        "lineage.status": "unknown" if after else "root",
        **(ours or {}),
    }
    values = {
        "gen_ai.request.model": "gpt-4o",
        "gen_ai.conversation.id": conversation,
        "gen_ai.usage.input_tokens": tokens,
        **{f"otel_capture.{key}": value for key, value in captured.items()},
        **(others or {}),
    }
    start = EPOCH_SECONDS * 10**9 + round(at * 10**9)
    return {
        "traceId": trace_id(trace or name),
        "spanId": span_id(name),
        "name": "chat",
        "startTimeUnixNano": str(start),
        "endTimeUnixNano": str(start + 10**9 // 2),
        "attributes": key_values(values),
        "status": {},
    }


def recorded(parent: str, *changes: str, lost: int | None = None, **lineage: Any) -> dict[str, Any]:
    """The lineage that a process records when it finds a parent."""
    values = {
        "status": "rewritten" if changes else "continued",
        "parent_trace_id": trace_id(parent),
        "parent_span_id": span_id(parent),
        "changes": list(changes) or None,
        "lost_tokens": lost,
        **lineage,
    }
    return {f"lineage.{key}": value for key, value in values.items()}


def edited(name: str) -> dict[str, Any]:
    """Attributes of a call that edited its history, but left the model's turns as they were."""
    return {"fingerprint.history": digest(f"edited {name}")}


def document(*spans: Any, service: str = "agent", scope: str = "otel_capture") -> dict[str, Any]:
    resource = {"attributes": key_values({"service.name": service})}
    scopes = [{"scope": {"name": scope}, "spans": list(spans)}]
    return {"resourceSpans": [{"resource": resource, "scopeSpans": scopes}]}


def lines(*documents: Any) -> str:
    return "".join(json.dumps(each, separators=(",", ":"), ensure_ascii=False) + "\n" for each in documents)


def as_jaeger(otlp: dict[str, Any]) -> dict[str, Any]:
    """Convert a document to roughly what Jaeger's UI exports. tests/stack tests against a real Jaeger."""

    def tags(holder: dict[str, Any]) -> list[dict[str, Any]]:
        def plain(typed: dict[str, Any]) -> Any:
            ((kind, value),) = typed.items()
            if kind == "arrayValue":
                return json.dumps([plain(each) for each in value["values"]])
            return int(value) if kind == "intValue" else value

        return [{"key": entry["key"], "value": plain(entry["value"])} for entry in holder["attributes"]]

    spans, processes = [], {}
    for number, entry in enumerate(otlp["resourceSpans"]):
        processes[f"p{number}"] = {"serviceName": tags(entry["resource"])[0]["value"], "tags": []}
        (scoped,) = entry["scopeSpans"]
        spans += [
            {
                "traceID": span["traceId"],
                "spanID": span["spanId"],
                "operationName": span["name"],
                "startTime": int(span["startTimeUnixNano"]) // 1000,
                "duration": (int(span["endTimeUnixNano"]) - int(span["startTimeUnixNano"])) // 1000,
                "tags": [{"key": "otel.scope.name", "value": scoped["scope"]["name"]}, *tags(span)],
                "processID": f"p{number}",
            }
            for span in scoped["spans"]
        ]
    return {"data": [{"spans": spans, "processes": processes}], "total": 0, "errors": None}


def sample() -> list[dict[str, Any]]:
    """Two conversations in three documents: one with two rewrites, one served by two processes."""
    clock = recorded("a1", "instructions_changed", lost=900, change_index=0, change_role="system")
    trim = recorded("a2", "items_removed", "item_edited", lost=1200, change_index=2, change_role="tool")
    return [
        document(
            call("a1", 0, conversation="café-7"),
            call("a2", 1, after="a1", conversation="café-7", tokens=1500, ours=clock | edited("a1")),
        ),
        document(call("b1", 2), call("a3", 3, after="a2", conversation="café-7", ours=trim | edited("a2"))),
        document(call("b2", 4, after="b1", tokens=1100), service="worker"),
    ]
