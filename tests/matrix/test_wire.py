"""With the wire on beside any instrumentation, each HTTP call is one row with the facts of its bodies."""

import json

from tests.matrix import runs
from tests.matrix.calls import calls_of, rows_of, spans_of
from tests.matrix.cases import each
from tests.matrix.setups import MODEL_SETUPS, SETUPS

# What depends on the clock, on span ids or on the instrumentation. Gemini's client echoes a stream in pieces.
_VARYING = (
    *("source", "count.removed_fields", "cache.age_seconds"),
    *("lineage.parent_", "lineage.idle_seconds", "lineage.echo"),
    # The reference has a process of its own, and only some environments have the list prices.
    *("process_id", "call_number", "cost.status"),
)
_INPUT_TOKENS = ("gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens", "llm.token_count.prompt")
# DSPy has an HTTP client of its own, so its calls are still read from its spans.
_UNSEEN = ("dspy",)
# These make their span after the reply has come, or on another thread. The call then gets a span of ours.
_LATE_SPANS = ("crewai", "litellm", "openllmetry", "openllmetry-flattened")


def facts(attributes, play):
    # The reference has no reply for an abandoned stream, though that may have arrived whole.
    prefixes = ("fingerprint.conversation", "replay.") if "abandoned" in play else ("",)
    # A first call can share its opening with another act's, which the reference has not seen.
    varying = (*_VARYING, "cache.") if attributes["lineage.status"] == "root" else _VARYING
    names = [name for name in attributes if name.startswith(prefixes) and not name.startswith(varying)]
    return {name: json.dumps(attributes[name]) for name in names}


@each("name", MODEL_SETUPS)
def test_each_http_call_is_one_row_with_the_facts_that_model_call_gives(name):
    run = runs.result(name, runs.WIRE)
    for play, exchanges in run.exchanges.items():
        if play.endswith(".embedding"):
            statuses = [row.attributes["otel_capture.status"] for row in rows_of(run, play)]
            assert statuses == ["usage_only"]
            continue
        calls, source = calls_of(run, play), "span" if name in _UNSEEN else "wire"
        assert [call.found["source"] for call in calls] == [source] * len(exchanges), play
        for call in calls if source == "wire" else ():
            assert facts(call.found, play) == facts(call.raw, play), play


@each("name", [name for name in MODEL_SETUPS if name not in _UNSEEN])
def test_no_other_model_call_span_has_the_usage(name):
    run = runs.result(name, runs.WIRE)
    for play in SETUPS[name].plays("plain", "streamed"):
        counted = [
            span
            for span in spans_of(run, play)
            if span.attributes.keys() & _INPUT_TOKENS and not _sums_up_calls(span.attributes)
        ]
        assert counted == [call.span for call in calls_of(run, play)], play


def _sums_up_calls(attributes):
    is_agent = attributes.get("openinference.span.kind") in ("AGENT", "CHAIN")
    return is_agent or attributes.get("gen_ai.operation.name") in ("invoke_agent", "invoke_workflow")


@each("name", [name for name in MODEL_SETUPS if name not in _LATE_SPANS])
def test_the_row_is_the_instrumentations_own_span(name):
    run = runs.result(name, runs.WIRE)
    for play in SETUPS[name].plays("plain"):
        assert "otel_capture" not in {call.span.scope for call in calls_of(run, play)}, play
