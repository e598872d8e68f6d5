import gc
import random
import tracemalloc
from dataclasses import replace

import pytest

from otel_capture import CacheProcessor, LineageProcessor
from otel_capture.calls.digests import incremental
from otel_capture.calls.digests.memo import Memo
from tests.conversations import (
    CHAT,
    DIALECTS,
    GENAI,
    STORY,
    model,
    random_conversation,
    random_exchange,
    random_text,
    random_user,
    result,
    system,
    user,
)
from tests.tracing import Pipeline, clock


class Agent(Pipeline):
    def __init__(self, dialect="chat", **options):
        super().__init__(**options)
        self.writer = DIALECTS[dialect]

    def say(self, says, reply=None, conversation=None):
        return self.call(self.writer.request(says), reply and self.writer.reply(reply), conversation)


@pytest.fixture(params=DIALECTS)
def agent(request):
    return Agent(request.param)


def outcome(row):
    return row["lineage.status"], row.parent


def test_branches_share_their_parent(agent):
    root = agent.say(STORY[:2], STORY[2])
    branches = [agent.say([*STORY[:4], result("c2", {"n": n})], STORY[5]) for n in range(2)]
    leaf = agent.say([*STORY[:4], result("c2", {"n": 0}), *STORY[5:7]])
    assert [outcome(row) for row in (root, *branches)] == [("root", None), *[("continued", root.id)] * 2]
    assert (leaf.parent, leaf["lineage.depth"]) == (branches[0].id, 2)


def test_sub_agents_in_one_trace_keep_apart(agent):
    with agent.trace():
        tasks = [[system(f"You are {name}."), user("Check it.")] for name in ("a", "b")]
        roots = [agent.say(task, model("Done.")) for task in tasks]
        rows = [agent.say([*task, model("Done."), user("Sure?")]) for task in tasks]
        stranger = agent.say([system("You are c."), user("Other."), model("Done."), user("Sure?")])
    assert [outcome(row) for row in rows] == [("continued", root.id) for root in roots]
    assert outcome(stranger) == ("unknown", None)


def test_a_retry_repeats_and_the_next_call_continues_the_one_that_answered(agent):
    root = agent.say(STORY[:2], STORY[2], "c")
    agent.say(STORY[:5], None, "c")
    retry = agent.say(STORY[:5], STORY[5], "c")
    assert (*outcome(retry), retry["lineage.depth"]) == ("repeated", root.id, 1)
    assert "lineage.changes" not in retry
    assert outcome(agent.say(STORY[:7], None, "c")) == ("continued", retry.id)


def test_twins_are_ambiguous_unless_one_is_of_the_same_conversation_or_trace(agent):
    twins = [agent.say(STORY[:2], STORY[2], conversation) for conversation in ("a", "b")]
    assert [row["lineage.status"] for row in twins] == ["root", "root"]
    assert outcome(agent.say(STORY[:5])) == ("ambiguous", None)
    assert outcome(agent.say(STORY[:5], None, "a")) == ("continued", twins[0].id)
    assert outcome(agent.say(STORY[:5], None, "c")) == ("unknown", None)


@pytest.mark.parametrize(("start", "parent"), [(5, 0), (20, 1)], ids=["one has ended", "both have ended"])
def test_of_twins_the_parent_is_the_latest_that_ended_before_the_call_began(agent, start, parent):
    twins = []
    for seconds in (1, 10):
        with clock(0, seconds):
            twins.append(agent.say(STORY[:2], STORY[2], "c"))
    with clock(start, 10):
        assert outcome(agent.say(STORY[:5], None, "c")) == ("continued", twins[parent].id)


def test_hundreds_of_rollouts_of_one_prompt_each_find_their_own():
    agent = Agent()
    roots = [agent.say(STORY[:2], STORY[2], f"c{n}") for n in range(200)]
    assert [agent.say(STORY[:5], None, f"c{n}").parent for n in range(200)] == [root.id for root in roots]
    assert outcome(agent.say(STORY[:5])) == ("ambiguous", None)


def test_samples_differ_by_their_call_ids_or_their_reasoning(agent):
    replies = [model("", (id, "f", {}), reasoning=why) for id, why in (("a", "x"), ("b", "x"), ("b", "y"))]
    samples = [agent.say(STORY[:2], reply) for reply in replies]
    for sample, reply in zip(samples, replies, strict=True):
        assert agent.say([*STORY[:2], reply, result(reply.calls[0][0], {})]).parent == sample.id


def test_a_session_id_is_a_conversation_too():
    pipeline = Pipeline()
    with pipeline.trace():
        pipeline.span(GENAI.attributes(STORY[:2], STORY[2]) | {"session.id": "a"})
        assert outcome(pipeline.span(GENAI.attributes(STORY[:5]) | {"session.id": "b"})) == ("unknown", None)


def test_any_of_several_choices_may_be_continued():
    pipeline, replies = Pipeline(), [model("One."), model("Two.")]
    response = {"choices": [CHAT.reply(reply)["choices"][0] for reply in replies]}
    parent = pipeline.call(CHAT.request(STORY[:2]), response)
    for reply in replies:
        child = pipeline.call(CHAT.request([*STORY[:2], reply, user("Go on.")]), None)
        assert (*outcome(child), child["lineage.echo"]) == ("continued", parent.id, "exact")


LONG = "I am sorry to hear that. To look into it I need your customer number and the date of the order."
LOOKUP = [model("", ("call_0", "orders", {})), result("call_0", {"orders": ["a long list"] * 99})]


@pytest.mark.parametrize(
    ("known", "stranger"),
    [
        ([user("Where is my bell?"), model(LONG)], [user("Where is my lamp?"), model(LONG)]),
        ([user("Open?"), *LOOKUP, model("Done.")], [user("Ready?"), *LOOKUP, model("Done.")]),
        (
            [user("Hi"), model("Who?"), user("Me"), *LOOKUP, model("Done.")],
            [user("It is me"), *LOOKUP, model("Done.")],
        ),
        (
            [user("Hi"), model(LONG), user("7"), model(LONG)],
            [user("Hi"), model(LONG), user("8"), model(LONG)],
        ),
    ],
)
def test_strangers_with_the_same_reply_are_not_linked(known, stranger, agent):
    agent.say([STORY[0], *known[:-1]], known[-1])
    assert outcome(agent.say([STORY[0], *stranger, user("And?")])) == ("unknown", None)


@pytest.mark.parametrize(("turns", "status"), [(3, "unknown"), (8, "rewritten")])
def test_another_question_is_an_edit_only_with_a_long_dialogue_in_common_after_it(turns, status, agent):
    dialogue = [say for number in range(turns) for say in (user(str(number)), model(f"{LONG} {number}"))]
    agent.say([STORY[0], user("Where is my bell?"), *dialogue[:-1]], dialogue[-1])
    row = agent.say([STORY[0], user("Where is my lamp?"), *dialogue, user("And?")])
    assert row["lineage.status"] == status


def test_a_past_of_its_own_shows_that_a_likeness_is_no_rewrite(agent):
    agent.say(STORY[:9], STORY[9])
    other = [STORY[0], user("So far: Friday, Cascais.")]
    agent.say(other, STORY[5])
    assert outcome(agent.say([*other, *STORY[5:11]])) == ("unknown", None)


def test_after_a_compaction_a_reply_that_recurs_links_to_the_call_whose_items_remain(agent):
    says, rows = [STORY[0], user("Question 0")], []
    for number, reply in enumerate(["Noted.", "Something else.", "Noted."], 1):
        rows.append(agent.say(says, model(reply), "c"))
        says = [*says, model(reply), user(f"Question {number}")]
    row = agent.say([STORY[0], user("A summary."), *says[-3:]], None, "c")
    assert (row.parent, row["lineage.changes"]) == (rows[2].id, ("compacted",))
    assert outcome(agent.say([STORY[0], user("Another."), *says[-2:]], None, "c")) == ("ambiguous", None)


def test_behind_turns_of_the_harness_or_of_another_process_it_finds_the_nearest_ancestor(agent):
    root = agent.say(STORY[:2], STORY[2], "c")
    row = agent.say(STORY[:7], None, "c")
    assert (*outcome(row), row["lineage.echo"]) == ("continued", root.id, "exact")
    assert "lineage.depth" not in row  # there may have been a call in between
    assert outcome(agent.say(STORY[:9])) == ("unknown", None)


def test_after_damaged_telemetry_the_answer_is_unknown():
    pipeline, scope = Pipeline(), {"gen_ai.conversation.id": "c"}
    pipeline.span(GENAI.attributes(STORY[:2], STORY[2]) | scope)
    damaged = pipeline.span(GENAI.attributes(STORY[:5], STORY[5], write=lambda v: str(v)[:9]) | scope)
    after = pipeline.span(GENAI.attributes(STORY[:7], STORY[7]) | scope)
    assert outcome(damaged) == outcome(after) == ("unknown", None)
    assert outcome(pipeline.span(GENAI.attributes(STORY[:9]) | scope)) == ("continued", after.id)


def test_history_on_the_server():
    pipeline, writer = Pipeline(), DIALECTS["responses"]

    def send(previous, id, instructions="Be brief."):
        request = {"input": "Yes.", "instructions": instructions, "previous_response_id": previous}
        return pipeline.call(request, writer.reply(model("Good.")) | {"id": id}, "c")

    rows = [send(None, "r0"), send("r0", "r1"), send("r1", "r2")]
    assert [outcome(row) for row in rows] == [
        ("root", None),
        ("continued", rows[0].id),
        ("continued", rows[1].id),
    ]
    assert rows[2]["lineage.reused_chars"] == len("Be brief.Yes.Good.Yes.")
    assert outcome(send("r1", "r3")) == ("repeated", rows[1].id)
    assert send("r2", "r4", "Be kind.")["lineage.changes"] == ("instructions_changed",)
    assert outcome(send("never seen", "r5")) == ("unknown", None)
    assert outcome(pipeline.call({"input": "Yes.", "conversation": "held"}, None)) == ("unknown", None)


def test_an_anthropic_thread_is_history_on_the_server_too():
    pipeline, writer = Pipeline(), DIALECTS["anthropic"]
    first = pipeline.call(writer.request([user("Hi.")]), writer.reply(model("Hello.")) | {"id": "m1"})
    thread = {"type": "continue", "previous_message_id": "m1"}
    second = pipeline.call(writer.request([user("Go on.")]) | {"thread": thread}, None)
    assert outcome(second) == ("continued", first.id)


def test_the_least_recently_used_call_is_evicted_and_then_unknown():
    agent, rng = Agent(lineage_max_bytes=60_000), random.Random(0)
    forgotten, used = [user("Forget me.")], [user("Use me.")]
    agent.say(forgotten, model("Yes."), "a")
    parent = agent.say(used, model("Yes."))
    for number in range(40):
        agent.say([random_user(rng)], model("Hello."))
        assert agent.say([*used, model("Yes."), user(f"Branch {number}")]).parent == parent.id
    assert outcome(agent.say([*forgotten, model("Yes."), user("Well?")], None, "a")) == ("unknown", None)


def bytes_held_by_the_index(max_bytes, calls, monkeypatch):
    monkeypatch.setattr(incremental, "PREFIXES", Memo(0))  # so that nothing is shared with it
    processor = LineageProcessor(max_bytes=max_bytes)
    agent = Agent(processors=[processor, CacheProcessor()])
    tracemalloc.start()
    for says, reply, conversation in calls:
        agent.say(says, reply, conversation)
        agent.exporter.clear()
    gc.collect()
    held = tracemalloc.get_traced_memory()[0]
    processor._linker.lineage._index.clear()
    gc.collect()
    held -= tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    return held


@pytest.mark.parametrize("exchanges", [1, 8])
def test_the_index_keeps_within_its_bytes(exchanges, monkeypatch):
    rng = random.Random(0)
    calls = ((random_conversation(rng, exchanges), random_exchange(rng)[0], f"c{n}") for n in range(120))
    assert 100_000 < bytes_held_by_the_index(300_000, calls, monkeypatch) <= 300_000


def test_memory_grows_with_the_items_and_not_with_their_square(monkeypatch):
    says = [say for n in range(80) for say in (user(f"Question {n}"), model(f"Answer {n}"))]
    small, large = (
        bytes_held_by_the_index(2**30, [(says[:n], says[n], "c") for n in range(1, length, 2)], monkeypatch)
        for length in (40, 160)
    )
    assert large < 5 * small


def random_edit(rng, says):
    """An edit of anything before the last model turn, which it leaves as it is."""
    last_turn = max(n for n, say in enumerate(says) if say.role == "assistant")
    index = rng.randrange(last_turn)
    say = says[index]
    replacements = [
        [replace(say, payload={"cut": 1}) if say.role == "tool" else replace(say, text=random_text(rng))]
    ]
    replacements += [[replace(say, reasoning="", image=b"")], [say, random_user(rng)]]
    if say.role == "assistant":  # without anything else, two model turns might meet and become one
        replacements.append([])
    return says[:index] + rng.choice(replacements) + says[index + 1 :]


@pytest.mark.parametrize("scope", ["none", "trace", "conversation"])
@pytest.mark.parametrize("seed", range(12))
def test_random_trees_with_random_edits(seed, scope):
    rng, agent = random.Random(seed), Agent(list(DIALECTS)[seed % 6])
    calls, rewritten = [], 0
    with agent.trace(scope == "trace"):
        for number in range(80):
            parent = rng.choice(calls[-10:]) if number >= 4 else None
            if parent:
                says = parent["says"] + parent["exchange"] + [random_user(rng)]
                says = random_edit(rng, says) if rng.random() < 0.4 else says
            else:
                says = [system("One prompt for all."), random_user(rng)]
            exchange = random_exchange(rng)
            if rng.random() < 0.3:
                exchange = [model("Done."), user("Go on.")]
            tree = parent["tree"] if parent else str(number)
            row = agent.say(says, exchange[0], tree if scope == "conversation" else None)
            calls.append({"says": says, "exchange": exchange, "tree": tree, "row": row})
            if parent is None:
                assert outcome(row) == ("root", None)
                continue
            differing = (n for n, say in enumerate(parent["says"]) if n >= len(says) or say != says[n])
            index = next(differing, None)
            assert row.parent == parent["row"].id or (
                row.parent is None
                and says[: len(parent["says"]) + 1] != parent["says"] + parent["exchange"][:1]
            )
            if row.parent:
                assert row.get("lineage.change_index") == index
                assert row["lineage.status"] == ("continued" if index is None else "rewritten")
                rewritten += index is not None
    assert rewritten >= 3
