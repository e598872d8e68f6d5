"""What otel-capture says of each call is what the bodies on the wire give, or it says nothing."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

from tests.matrix import conversation as said
from tests.matrix import runs
from tests.matrix.calls import Call, calls_of, rows_of, spans_of
from tests.matrix.cases import RUNS, VARIANTS, each, plays
from tests.matrix.outcomes import CACHE, DIFFERS, EQUAL, FINGERPRINTS, compare
from tests.matrix.running import Run
from tests.matrix.setups import MODEL_SETUPS, SETUPS

# The verdicts on the second and third call of the acts that rewrite their history.
REWRITES = {
    "clock": [("rewritten", "instructions_changed")] * 2,
    "added_tool": [("rewritten", "tools_changed"), ("continued", None)],
}


def echoes(call: Call) -> tuple[str | None, ...]:
    """The raw bodies also show other spacing in a call's arguments, which no span does."""
    echo = call.raw.get("lineage.echo")
    return (echo, "exact") if echo == "reserialized" else (echo,)


@each("name play", plays("plain", "streamed"))
def test_the_stateless_join_holds_and_each_call_has_one_row(name: str, play: str) -> None:
    calls = calls_of(runs.result(name, runs.CAPTURED), play)
    if not SETUPS[name].joins(play):
        assert not any("fingerprint.next_history" in call.found for call in calls[:-1])
        return
    assert [call.found["status"] for call in calls] == ["ok"] * 3
    assert {compare(call, ("replay.empty_tool_content_digest",)) for call in calls} == {EQUAL}
    assert [call.found["lineage.status"] for call in calls] == ["root", "continued", "continued"]
    undigested = [call for call in calls if "fingerprint.next_history" not in call.found]
    assert bool(undigested) == (play in SETUPS[name].doubtful_replies)
    for parent, child in pairwise(calls):
        assert child.found["lineage.parent_span_id"] == parent.span.span_id
        if parent in undigested:
            assert child.found["lineage.echo"] == "unverified"
            continue
        assert child.found.get("lineage.echo") in echoes(child)
        # Not where the server keeps the history, or the framework sends a reply back in other words.
        if child.raw.get("fingerprint.history") == parent.raw["fingerprint.next_history"]:
            assert child.found["fingerprint.history"] == parent.found["fingerprint.next_history"]
            assert parent.found.get("fingerprint.next_assistant") in (
                None,
                child.found["fingerprint.assistant"],
            )


@each("name play", plays("clock", "added_tool"))
def test_a_clock_in_the_system_prompt_and_an_added_tool_are_named(name: str, play: str) -> None:
    calls = calls_of(runs.result(name, runs.CAPTURED), play)
    verdicts = [(call.found["lineage.status"], call.found.get("lineage.change")) for call in calls]
    if SETUPS[name].hides_added_tool(play):
        assert verdicts == [("root", None), ("continued", None), ("continued", None)]
        assert not any(
            call.found.keys() & {"replay.tools_digest", "count.tool_definitions"} for call in calls
        )
    elif SETUPS[name].joins(play):
        assert verdicts == [("root", None), *REWRITES[play.partition(".")[2]]]


def all_calls(run: Run) -> Iterator[tuple[str, Call]]:
    return ((play, call) for play in run.exchanges for call in calls_of(run, play))


def verdict(attributes: dict[str, Any]) -> list[Any]:
    return [attributes.get(f"lineage.{key}") for key in ("status", "change", "change_index")]


READ_FROM_SPANS = [(name, kind) for name, kind in RUNS if name in MODEL_SETUPS and kind != runs.WIRE]


@each("name kind", READ_FROM_SPANS)
def test_no_call_is_ok_with_wrong_lineage(name: str, kind: str) -> None:
    run = runs.result(name, kind)
    for play in run.exchanges:
        parent = None  # the latest call of the act that could be read
        for call in calls_of(run, play):
            found = call.found
            if found["status"] == "ok" and found["lineage.status"] not in ("unknown", "ambiguous"):
                assert verdict(found) == verdict(call.raw) or SETUPS[name].hides_added_tool(play), play
                assert found.get("lineage.parent_span_id") == parent, play
                assert found.get("lineage.echo") in (*echoes(call), "unverified"), play
            if "fingerprint.conversation" in found:
                parent = call.span.span_id


@each("name kind", READ_FROM_SPANS)
def test_no_status_fingerprint_or_cache_figure_is_wrong(name: str, kind: str) -> None:
    for play, call in all_calls(runs.result(name, kind)):
        assert call.found["status"] in ("ok", "incomplete", "no_content"), play
        # Only an error flag that was never recorded may change a fingerprint.
        assert compare(call, FINGERPRINTS) != DIFFERS or play.endswith(".failing"), play
        if call.found["lineage.status"] == call.raw["lineage.status"] and "abandoned" not in play:
            assert compare(call, CACHE) != DIFFERS, play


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
def test_other_settings_give_the_statuses_that_are_known(name: str, variant: str) -> None:
    statuses = {call.found["status"] for _, call in all_calls(runs.result(name, variant))}
    assert statuses == set(SETUPS[name].variants[variant].statuses.split())


@each("name", [name for name, setup in SETUPS.items() if "embedding" in setup.acts and "chat" in setup.apis])
def test_an_embedding_keeps_its_model_and_is_at_most_one_call_with_usage_only(name: str) -> None:
    run = runs.result(name, runs.CAPTURED)
    assert said.EMBEDDING_MODEL in repr(spans_of(run, "chat.embedding"))
    statuses = [row.attributes["otel_capture.status"] for row in rows_of(run, "chat.embedding")]
    assert statuses in ([], ["usage_only"])  # without the wire, a span may lack the tokens
