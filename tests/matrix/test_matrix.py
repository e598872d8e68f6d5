"""Real libraries, real exporters and a stand-in for the model, with otel-capture and without."""

import json
import re
import struct
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import pytest

from tests.matrix import conversation as said
from tests.matrix import runs, table
from tests.matrix.calls import Call, calls_of, finished_spans, rows_of, spans_of
from tests.matrix.outcomes import DIFFERS, EQUAL, FINGERPRINTS, compare
from tests.matrix.running import Run
from tests.matrix.setups import CAUSES, SETUPS

CELLS = [(name, api) for name, setup in SETUPS.items() for api in setup.apis]
VARIANTS = [(name, variant) for name, setup in SETUPS.items() for variant in setup.variants]
# The verdicts on the second and third call of the acts that rewrite their history.
REWRITES = {
    "clock": [("rewritten", "instructions_changed")] * 2,
    "added_tool": [("rewritten", "tools_changed"), ("continued", None)],
}


def plays(*acts: str) -> list[tuple[str, str]]:
    return [(name, play) for name, setup in SETUPS.items() for play in setup.plays(*acts)]


def each(names: str, cases: Any) -> pytest.MarkDecorator:
    cases = [case if isinstance(case, tuple) else (case,) for case in cases]
    return pytest.mark.parametrize(
        names.split(),
        [pytest.param(*case, marks=() if SETUPS[case[0]].quick else pytest.mark.slow) for case in cases],
    )


def markers(run: Run) -> set[str]:
    """Return the kinds of content that are anywhere in the bytes that the backend got."""
    sent = b"".join(run.backend.bodies)
    found = {match.decode() for match in re.findall(said.MARKER.encode() + rb"_([a-z]*)", sent)}
    values = [value for span in run.backend.spans for value in span.attributes.values()]
    if said.ORDER_NUMBER in values or re.search(rb"(?<![\d.])%d(?!\d)" % said.ORDER_NUMBER, sent):
        found.add("number")
    if str(said.VECTOR[0]).encode() in sent or struct.pack("<d", said.VECTOR[0]) in sent:
        found.add("vector")
    if said.IMAGE[:64].encode() in sent or bytes(range(64)) in sent:
        found.add("image")
    return found


def has_marker(found: str, *places: object) -> bool:
    return f"{said.MARKER}_{found}" in repr(places)


@each(
    "name kind",
    [(name, kind) for name in SETUPS for kind in (runs.CAPTURED, runs.LIMITED) if kind in runs.kinds(name)],
)
def test_no_content_reaches_the_backend(name: str, kind: str) -> None:
    run = runs.result(name, kind)
    assert run.backend.spans
    assert markers(run) == set()
    assert "otel_capture" not in run.stderr  # it would name us in a hint or in a traceback


@each("name api", CELLS)
def test_without_otel_capture_content_does_reach_it(name: str, api: str) -> None:
    bare = runs.result(name, runs.BARE)
    # With the hook, content capture is off. The provider's error gets through all the same.
    is_hooked = "otel_capture" in SETUPS[name].settings.values()
    expected = [] if is_hooked else [("plain", "question"), ("plain", "answer")]
    if (name, api) != ("openllmetry-flattened", "messages"):  # it exports no span for a failed call
        expected.append(("refused", "refused"))
    for act, marker in expected:
        spans = spans_of(bare, f"{api}.{act}")
        ids = {span.span_id for span in spans}
        assert has_marker(marker, spans, [record for record in bare.backend.logs if record.span_id in ids])
        assert marker in markers(bare)


@each("name", [name for name in SETUPS if "logfire" in name])
def test_logfire_still_sends_its_pending_spans(name: str) -> None:
    def pending(kind: str) -> list[Any]:
        spans = runs.result(name, kind).backend.spans
        return [
            s for s in spans if s.attributes.get("logfire.span_type") == "pending_span" and s.scope != "shop"
        ]

    assert pending(runs.CAPTURED)
    if name == "logfire":  # the others start their spans without content
        assert said.MARKER in repr(pending(runs.BARE))


@each("name", SETUPS)
def test_the_provider_gets_the_same_requests(name: str) -> None:
    bare, captured = runs.result(name, runs.BARE), runs.result(name, runs.CAPTURED)
    assert captured.exchanges == bare.exchanges
    assert {len(captured.exchanges[play]) for play in SETUPS[name].plays("plain", "streamed")} == {3}


@each("name play", plays("plain", "streamed"))
def test_the_stateless_join_holds_and_each_call_has_one_row(name: str, play: str) -> None:
    calls = calls_of(runs.result(name, runs.CAPTURED), play)
    if not SETUPS[name].joins(play):
        assert not any("fingerprint.next_history" in call.found for call in calls[:-1])
        return
    assert [call.found["status"] for call in calls] == ["ok"] * 3
    assert {compare(call, ("replay.empty_tool_content_digest",)) for call in calls} == {EQUAL}
    assert calls[0].found["lineage.status"] == "root"
    for parent, child in pairwise(calls):
        assert child.found["fingerprint.history"] == parent.found["fingerprint.next_history"]
        assert parent.found.get("fingerprint.next_assistant") in (None, child.found["fingerprint.assistant"])
        assert child.found["lineage.parent_span_id"] == parent.span.span_id
        assert (child.found["lineage.status"], child.found["lineage.echo"]) == ("continued", "exact")


@each("name play", plays("clock", "added_tool"))
def test_a_clock_in_the_system_prompt_and_an_added_tool_are_named(name: str, play: str) -> None:
    calls = calls_of(runs.result(name, runs.CAPTURED), play)
    verdicts = [(call.found["lineage.status"], call.found.get("lineage.change")) for call in calls]
    if SETUPS[name].joins(play):
        assert verdicts == [("root", None), *REWRITES[play.partition(".")[2]]]


def all_calls(run: Run) -> Iterator[tuple[str, Call]]:
    return ((play, call) for play in run.exchanges for call in calls_of(run, play))


def assert_nothing_is_wrong(run: Run) -> None:
    for play, call in all_calls(run):
        assert call.found["status"] in ("ok", "incomplete", "no_content"), play
        assert call.found["lineage.status"] != "rewritten" or call.raw["lineage.status"] == "rewritten", play
        assert call.found.get("lineage.echo") in (None, "exact", "unverified"), play
        # Only an error flag that was never recorded may change a fingerprint.
        assert compare(call, FINGERPRINTS) != DIFFERS or play.endswith(".failing"), play


@each("name", SETUPS)
def test_no_fingerprint_or_verdict_is_wrong(name: str) -> None:
    assert_nothing_is_wrong(runs.result(name, runs.CAPTURED))


@each(
    "name play kind count",
    [(*case, runs.CAPTURED, 1) for case in plays("long")]
    + [(name, play, runs.LIMITED, 3) for name, play in plays("plain") if SETUPS[name].limited],
)
def test_a_limit_gives_the_right_digests_or_incomplete(name: str, play: str, kind: str, count: int) -> None:
    calls = calls_of(runs.result(name, kind), play)
    assert len(calls) == count
    for call in calls:
        assert call.found["status"] in ("ok", "incomplete")
        assert compare(call, (*FINGERPRINTS, "replay.empty_tool_content_digest")) != DIFFERS
        assert call.found["status"] == "incomplete" or "fingerprint.next_history" in call.found
    assert kind == runs.LIMITED or calls[0].raw["count.input_items"] == 200


@each("name variant", VARIANTS)
def test_other_settings_give_no_text_and_no_wrong_digest(name: str, variant: str) -> None:
    run = runs.result(name, variant)
    assert markers(run) == set()
    assert_nothing_is_wrong(run)
    own = [span for span in finished_spans(run) if span.scope == "shop"]
    assert all("shop.note" in span.attributes for span in own) == (variant != "on-the-applications-span")
    assert {call.found["status"] for _, call in all_calls(run)} == set(
        SETUPS[name].variants[variant].statuses.split()
    )


@each("name", [name for name, setup in SETUPS.items() if "embedding" in setup.acts and "chat" in setup.apis])
def test_an_embedding_keeps_its_model_and_is_no_call(name: str) -> None:
    run = runs.result(name, runs.CAPTURED)
    assert said.EMBEDDING_MODEL in repr(spans_of(run, "chat.embedding"))
    assert rows_of(run, "chat.embedding") == []


# What dashboards are built on, told by the words in a key and not by the allow-list.
_FACT = re.compile(
    r"(?<!metadata)\.(usage|token_count|cost)|(usage|cost)_details|\.model(_name|\.name)?$"
    r"|(session|conversation)\.id|tool\.name|(error|exception)\.type|observation\.level"
)


def facts(run: Run) -> Counter[tuple[str, str, str]]:
    found: Counter[tuple[str, str, str]] = Counter()
    for span in finished_spans(run):
        fields = [*span.attributes.items(), *(pair for _, event in span.events for pair in event.items())]
        for key, value in fields:
            if _FACT.search(key) and span.name != "raw_gen_ai_request":  # LiteLLM's copy of the raw bodies
                is_json = isinstance(value, str) and value.startswith("{")
                found[span.name, key, repr(re.findall(r"\d[\d.]*", value) if is_json else value)] += 1
    return found


@each("name", SETUPS)
def test_usage_cost_models_sessions_tools_and_errors_still_arrive(name: str) -> None:
    bare, captured = facts(runs.result(name, runs.BARE)), facts(runs.result(name, runs.CAPTURED))
    assert not bare - captured
    values = json.dumps([value for _, _, value in captured])
    assert str(said.INPUT_TOKENS) in values
    assert any(model in values for model in (said.OPENAI_MODEL, said.ANTHROPIC_MODEL, said.GEMINI_MODEL))
    assert any(span.failed for span in finished_spans(runs.result(name, runs.CAPTURED)))


@each("name", [name for name in SETUPS if SETUPS[name].tool_spans])
def test_a_tool_span_keeps_its_name(name: str) -> None:
    spans = spans_of(runs.result(name, runs.CAPTURED), SETUPS[name].plays("plain")[0])
    names = [(s.name, s.attributes.get("gen_ai.tool.name"), s.attributes.get("tool.name")) for s in spans]
    assert sum(said.TOOL_NAME in triple for triple in names) == 3


@each("name", SETUPS)
def test_every_span_arrives_with_its_timing_and_outcome(name: str) -> None:
    def shape(kind: str) -> Counter[Any]:
        spans = finished_spans(runs.result(name, kind))
        return Counter((span.name, span.failed, span.end > span.start, len(span.events)) for span in spans)

    assert shape(runs.CAPTURED) == shape(runs.BARE)


@each("name", SETUPS)
def test_the_applications_own_spans_are_unchanged(name: str) -> None:
    def own(kind: str) -> list[Any]:
        spans = [span for span in finished_spans(runs.result(name, kind)) if span.scope == "shop"]
        return [(span.name, span.attributes, span.events, span.links, span.failed) for span in spans]

    # Logfire sums metrics on them, by the stand-in's port.
    captured, bare = (re.sub(r'port": \d+', "", repr(own(kind))) for kind in (runs.CAPTURED, runs.BARE))
    assert captured == bare
    assert [span[0] for span in own(runs.CAPTURED)] == SETUPS[name].plays()
    assert all(
        ("shop.refused" in attributes) == play.endswith("refused")
        for play, attributes, *_ in own(runs.CAPTURED)
    )


@each("name", SETUPS)
def test_the_table_in_the_docs_is_current(name: str) -> None:
    assert table.published_rows(name) == table.rows(name), "run `python -m tests.matrix.table`"


def test_the_table_has_just_the_set_ups_and_the_causes_in_use() -> None:
    rows = [row for name in SETUPS for row in table.published_rows(name)]
    assert table.published() == table.render(rows)
    assert len(rows) == len(CELLS)
    assert set(map(int, re.findall(r"\((\d+)\)", "".join(rows)))) == set(range(1, len(CAUSES) + 1))
