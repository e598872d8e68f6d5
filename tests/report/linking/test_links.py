import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from otel_capture.report.analysis.summary import report_on
from otel_capture.report.linking import join
from tests.report.crafted import call, digest, document, edited, lines, recorded, span_id, trace_id


def outcome(record):
    return record["status"], record["parent_span_id"]


def child_of(name, status="continued"):
    return status, span_id(name)


def test_a_join_links_calls_and_claims_no_measurement(linked):
    child = linked(call("a"), call("b", 2, after="a"))["b"]
    assert outcome(child) == child_of("a")
    assert (child["link"], child["idle_seconds"]) == ("joined", 1.5)
    assert (child["reused_tokens"], child["lost_tokens"], child["echo"]) == (None, None, None)


def test_order_and_duplicates_do_not_change_the_conversations(linked):
    spans = [call("a"), call("b", 1, after="a"), call("c", 2, after="b"), call("d", 2, after="b")]
    shuffled = linked(*reversed(spans), *spans[:3]).json
    assert shuffled["conversations"] == linked(*spans).json["conversations"]
    assert (shuffled["totals"]["calls"], shuffled["totals"]["duplicates"]) == (4, 3)


@pytest.mark.parametrize(
    "parent",
    [
        call("a", conversation="other"),
        call("a", others={"session.id": "other"}),
        call("a", ours={"fingerprint.version": 2}),
        call("a", ours={"fingerprint.key_id": "k2"}),
        call("a", ours={"fingerprint.next_assistant": digest("other call ids")}),
        call("a", at=62),
    ],
    ids=["conversation", "session", "version", "key", "turns", "later"],
)
def test_an_equal_history_is_no_parent_when_something_else_disagrees(linked, parent):
    assert outcome(linked(parent, call("b", 1, after="a", conversation="mine"))["b"]) == ("unknown", None)


def test_a_reply_whose_tool_calls_had_no_ids_joins_by_history_alone(linked):
    parent = call("a", ours={"fingerprint.next_assistant": None})
    assert outcome(linked(parent, call("b", 1, after="a"))["b"]) == child_of("a")


def test_a_parent_on_a_fast_clock_is_linked_and_listed_first(linked):
    result = linked(call("a", 30), call("b", 1, after="a"))
    assert [outcome(each) for each in result.calls] == [("root", None), child_of("a")]
    assert result["b"]["idle_seconds"] is None


def test_twins_are_ambiguous_to_a_stranger(linked):
    result = linked(call("a", reply="hi"), call("b", 1, reply="hi"), call("c", 2, after="hi"))
    assert outcome(result["c"]) == ("ambiguous", None)


@pytest.mark.parametrize("near", [{"conversation": "c"}, {"trace": "t"}])
def test_the_latest_earlier_twin_of_the_same_conversation_or_trace_wins(linked, near):
    twins = [call("old", 0, reply="hi", **near), call("new", 1, reply="hi", **near)]
    others = [call("stranger", 2, reply="hi"), call("future", 4, reply="hi", **near)]
    assert outcome(linked(*twins, *others, call("c", 3, after="hi", **near))["c"]) == child_of("new")


def test_a_recorded_parent_keeps_its_measurements_beside_a_twin(linked):
    measured = recorded("a", "reserialized", lost=300, change_index=2, echo="exact")
    child = linked(call("a", reply="hi"), call("b", 1, reply="hi"), call("c", 2, after="hi", ours=measured))[
        "c"
    ]
    assert outcome(child) == child_of("a", "rewritten")
    assert (child["link"], child["reused_tokens"], child["lost_tokens"]) == ("recorded", 700, 300)


def test_a_recorded_stranger_yields_to_a_twin_in_the_same_trace(linked):
    twins = call("stranger", reply="hi"), call("mine", 1, reply="hi", trace="t")
    child = call("c", 2, after="hi", trace="t", ours=recorded("stranger"))
    assert outcome(linked(*twins, child)["c"]) == child_of("mine")


def test_figures_measured_against_an_older_ancestor_are_dropped(linked):
    stale = recorded(
        "a", "reasoning_dropped", lost=400, change_index=2, change_role="assistant", echo="altered"
    )
    result = linked(call("a"), call("b", 1, after="a"), call("c", 2, after="b", ours=stale))
    assert outcome(result["c"]) == child_of("b")
    assert not any(result["c"][field] for field in ("changes", "change_index", "change_role", "echo"))
    assert result["c"]["lost_tokens"] is None
    assert result.json["causes"] == []


def test_a_strangers_twin_does_not_stand_in_for_a_call_that_the_files_lack(linked):
    result = linked(
        call("twin", reply="hi"),
        call("b", 1, after="hi", ours=recorded("missing")),
        call("c", 1, after="hi", ours={"lineage.status": "ambiguous"}),
    )
    assert outcome(result["b"]) == child_of("missing")
    assert outcome(result["c"]) == ("ambiguous", None)
    assert result.json["totals"]["conversations"] == 3


OTHER_RENDER = {"replay.render_digest": digest("other")}


@pytest.mark.parametrize(
    ("differences", "changes", "lost"),
    [
        ({"ours": OTHER_RENDER, "others": {"gen_ai.request.model": "gpt-4o-mini"}}, ["model_changed"], 1000),
        ({"ours": OTHER_RENDER | {"replay.tools_digest": digest("other")}}, ["tools_changed"], 1000),
        ({"ours": OTHER_RENDER | {"replay.tools_digest": None}}, ["tools_changed"], 1000),
        ({"ours": OTHER_RENDER}, ["options_changed"], 1000),
        ({"ours": {"replay.render_digest": None, "replay.tools_digest": None}}, [], None),
        ({"others": {"gen_ai.request.model": None}}, [], None),
    ],
)
def test_a_join_shows_changes_of_model_tools_and_options(linked, differences, changes, lost):
    child = linked(call("a"), call("b", 1, after="a", **differences))["b"]
    assert outcome(child) == child_of("a", "rewritten" if changes else "continued")
    assert (child["changes"], child["lost_tokens"]) == (changes, lost)


@pytest.mark.parametrize(("model", "changes"), [("openai/gpt-4o", []), ("claude", ["model_changed"])])
def test_two_instrumentations_are_compared_by_model_alone(report, model, changes):
    child = call("b", 1, after="a", ours=OTHER_RENDER, others={"gen_ai.request.model": model})
    assert (
        report(lines(document(call("a")), document(child, scope="other")), "--json")["b"]["changes"]
        == changes
    )


@pytest.mark.parametrize(
    ("ours", "change"),
    [({"replay.instructions_digest": digest("12:01")}, "instructions_changed"), ({}, "items_changed")],
)
def test_a_rewrite_across_processes_is_found_within_a_conversation(linked, ours, change):
    child = linked(
        call("a", conversation="c"), call("b", 1, after="a", conversation="c", ours=ours | edited("a"))
    )["b"]
    assert outcome(child) == child_of("a", "rewritten")
    assert (child["changes"], child["lost_tokens"]) == ([change], None)


def test_equal_model_turns_link_nothing_without_a_conversation_id(linked):
    result = linked(call("a", trace="t"), call("b", 1, after="a", trace="t", ours=edited("a")))
    assert outcome(result["b"]) == ("unknown", None)


def test_equal_model_turns_do_not_reach_past_a_later_reply(linked):
    earlier = call("a", conversation="x"), call("b", 1, after="a", conversation="x")
    result = linked(*earlier, call("c", 2, after="a", conversation="x", ours=edited("a")))
    assert outcome(result["c"]) == ("unknown", None)


def test_a_retry_in_another_process_is_repeated_and_its_loss_counts_once(linked):
    request = {
        "fingerprint.conversation": digest("same"),
        "fingerprint.assistant": digest("trimmed"),
    } | edited("a")
    result = linked(
        call("a", conversation="c"),
        call(
            "b",
            1,
            after="a",
            reply=None,
            conversation="c",
            ours=request | recorded("a", "compacted", lost=800),
        ),
        call("retry", 2, after="a", conversation="c", ours=request),
        call("stranger", 3, after="a", conversation="d", ours=request),
    )
    assert outcome(result["retry"]) == child_of("a", "repeated")
    assert outcome(result["stranger"]) == ("unknown", None)
    assert result.json["totals"]["lost_tokens"] == 800


def test_a_rewrite_that_only_the_retrys_process_saw_is_kept(linked):
    request = {"fingerprint.conversation": digest("same")} | edited("a")
    result = linked(
        call("a", trace="t"),
        call("b", 1, after="a", reply=None, trace="t", ours=request),
        call("retry", 2, after="a", trace="t", ours=request | recorded("a", "compacted", lost=800)),
    )
    assert outcome(result["retry"]) == child_of("a", "rewritten")
    assert result.json["totals"]["lost_tokens"] == 800


def test_a_retried_first_call_shares_a_conversation_with_its_first_attempt(linked):
    same = {"trace": "t", "ours": {"fingerprint.conversation": digest("same")}}
    result = linked(call("a", reply=None, **same), call("retry", 1, **same), call("b", 2, after="retry"))
    assert [each["status"] for each in result.calls] == ["root", "repeated", "continued"]
    assert result.json["totals"]["conversations"] == 1


def test_equal_requests_are_no_repeat_when_the_provider_keeps_the_history(linked):
    def says_yes(name, at, parent):
        return call(
            name, at, conversation="c", ours=recorded(parent) | {"fingerprint.conversation": digest("yes")}
        )

    result = linked(call("a", conversation="c"), says_yes("b", 1, "a"), says_yes("c", 2, "b"))
    assert outcome(result["c"]) == child_of("b")


def test_fingerprints_are_enough_without_the_lineage_processor(linked):
    bare = {"lineage.status": None}
    result = linked(call("a", ours=bare), call("b", 1, after="a", ours=bare))
    assert [outcome(each) for each in result.calls] == [("root", None), child_of("a")]


def test_a_call_without_an_id_does_not_bridge_two_conversations(linked):
    result = linked(
        call("a", conversation="x"), call("b", 1, after="a"), call("c", 2, after="b", conversation="y")
    )
    assert [(each["id"], len(each["calls"])) for each in result.json["conversations"]] == [("x", 2), ("y", 1)]
    assert outcome(result["c"]) == ("unknown", None)


def test_a_loop_of_recorded_parents_is_cut(linked):
    result = linked(
        call("a", ours=recorded("b")), call("b", 1, ours=recorded("a")), call("c", 2, ours=recorded("c"))
    )
    assert [outcome(each) for each in result.calls] == [("unknown", None), child_of("b"), ("unknown", None)]


def test_a_chain_longer_than_the_recursion_limit_is_one_conversation(linked):
    chain = [call(str(number), number, after=str(number - 1) if number else None) for number in range(1500)]
    assert [len(each["calls"]) for each in linked(*chain).json["conversations"]] == [1500]


PLACES = st.fixed_dictionaries(
    {
        "at": st.sampled_from([0, 1, 1, 2, 3, 50, 100]),
        "conversation": st.sampled_from([None, "x", "y"]),
        "trace": st.sampled_from([None, "t", "u"]),
        "after": st.sampled_from([None, "hi"]),
        "reply": st.sampled_from(["hi", "hi", "other"]),
        "ours": st.sampled_from(
            [
                {},
                {"fingerprint.next_assistant": None},
                {"fingerprint.key_id": "k"},
                recorded("0", parent_trace_id=trace_id("t")),
            ]
        ),
    }
)


@given(st.lists(PLACES, min_size=5, max_size=30))
@settings(max_examples=150, deadline=None, derandomize=True)
def test_indexing_many_equal_replies_chooses_as_looking_at_each_does(places):
    content = lines(document(*(call(str(number), **place) for number, place in enumerate(places)))).encode()

    def links(few):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(content)))
            patch.setattr(join, "_FEW_REPLIES", few)
            return {each.id: (each.parent_id, each.lineage) for each in report_on(["-"]).calls()}

    assert links(few=0) == links(few=len(places))


@pytest.mark.parametrize(
    ("names", "status"), [("item_edited", 2), ("item_edited,items_changed", 1), ("tools_changed", 0)]
)
def test_a_guard_on_one_change_does_not_pass_a_change_that_is_not_known(report, names, status):
    spans = call("a", conversation="c"), call("b", 1, after="a", conversation="c", ours=edited("a"))
    assert report(lines(document(*spans)), "--fail-on", names).status == status
