"""The fast path is a memo in front of the plain one, and must never differ from it."""

import gc
import json
import random
import tracemalloc
from dataclasses import replace

import pytest

from otel_capture import FingerprintProcessor, conversation_digest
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
    system,
    user,
)
from tests.tracing import Pipeline

WRITERS = [
    json.dumps,
    lambda value: json.dumps(value, separators=(",", ":"), ensure_ascii=False),
    lambda value: json.dumps(value, indent=2, sort_keys=True),
]


def evolve(rng, says):
    index = rng.randrange(1, len(says))
    edited = replace(says[index], payload={"cut": index}) if says[index].role == "tool" else user("other")
    return rng.choice(
        [
            says + random_exchange(rng),
            says + random_exchange(rng),
            says + random_exchange(rng)[:1],  # ends in a model turn, which the next entry may continue
            says[: index + 1],
            [system(f"It is {rng.random()}."), *says[1:], *random_exchange(rng)],
            says[1:] + random_exchange(rng),
            says[:index] + says[index + 1 :] + random_exchange(rng),
            [*says[:index], edited, *says[index + 1 :]],
        ]
    )


def facts(row):
    return {key: value for key, value in row.items() if not key.startswith(("lineage.", "cache."))}


def plainly(send):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(incremental, "history", lambda request, _: incremental.plain_history(request))
        return send()


@pytest.mark.parametrize("memo_bytes", [30_000, 2**24])
@pytest.mark.parametrize("seed", range(9))
def test_it_equals_the_plain_path_under_edits_and_eviction(seed, memo_bytes, monkeypatch):
    monkeypatch.setattr(incremental, "PREFIXES", Memo(memo_bytes))
    rng, pipeline = random.Random(seed), Pipeline(key=False)
    dialect, write = list(DIALECTS.values())[seed % 6], WRITERS[seed % 3]
    conversations = [random_conversation(rng) for _ in range(3)]
    for _ in range(40):
        which = rng.randrange(3)
        says = conversations[which] = evolve(rng, conversations[which])
        reply = random_exchange(rng)[0]
        for send in (
            lambda says=says, reply=reply: pipeline.call(dialect.request(says), dialect.reply(reply)),
            lambda says=says, reply=reply: pipeline.span(GENAI.attributes(says, reply, write=write)),
        ):
            row = send()
            assert facts(row) == facts(plainly(send))
            assert row["fingerprint.conversation"] == conversation_digest(CHAT.request(says))


@pytest.mark.parametrize("write", [None, *WRITERS])
def test_only_the_new_entries_are_read(write, monkeypatch):
    pipeline, read, real = Pipeline(key=False), [], incremental.read_entries
    monkeypatch.setattr(
        incremental, "read_entries", lambda entries, *a, **k: read.extend(entries) or real(entries, *a, **k)
    )
    says = [user(f"a new conversation {random.random()}")]
    for number in range(30):
        says += [model(f"answer {number}"), user(f"question {number}")]
        if write:
            pipeline.span(GENAI.attributes(says, write=write))
        else:
            pipeline.call(CHAT.request(says), None)
    assert len(read) == len(says)


def test_values_that_json_writes_alike_are_told_apart():
    pipeline, digests = Pipeline(key=False), set()
    values = [None, float("nan"), float("inf"), 1, 1.0, True, "1"]
    for value in values:
        request = DIALECTS["anthropic"].request([user("a"), model("", ("c", "f", {"x": value})), user("b")])
        digests.add(pipeline.call(request, None)["fingerprint.conversation"])
    assert len(digests) == len(values)


def test_a_message_changed_in_place_is_seen():
    pipeline, request = Pipeline(key=False), CHAT.request(STORY[:7])
    pipeline.call(request, None)
    request["messages"][3]["content"] = "trimmed"
    assert pipeline.call(request, None)["fingerprint.conversation"] == conversation_digest(request)


def test_a_known_prefix_does_not_vouch_for_a_damaged_tail():
    pipeline, attributes = Pipeline(key=False), GENAI.attributes(STORY[:7])
    text = attributes["gen_ai.input.messages"]
    assert pipeline.span(attributes)["status"] == "ok"
    for damaged in [
        text + "]",
        text[:-1] + ",]",
        *(text[:length] for length in range(1, len(text), 7)),
        text[:-1],
    ]:
        row = pipeline.span(attributes | {"gen_ai.input.messages": damaged})
        assert row["status"] == "incomplete" and "fingerprint.conversation" not in row


@pytest.mark.parametrize("text", [': "a"}]', "}}}}", '[{"a"}]', "[" + " " * 99 + "{}]"])
def test_text_that_does_not_open_as_messages_do_is_refused(text):
    row = Pipeline(key=False).span({"gen_ai.operation.name": "chat", "gen_ai.input.messages": text})
    assert row["status"] in ("error", "incomplete")


def test_the_memo_keeps_within_its_bytes(monkeypatch):
    limit, rng = 400_000, random.Random(0)
    pipeline = Pipeline([FingerprintProcessor(key=False)])
    requests = [CHAT.request(random_conversation(rng, 10)) for _ in range(100)]
    monkeypatch.setattr(incremental, "PREFIXES", Memo(limit))
    tracemalloc.start()
    for request in requests:
        pipeline.call(request, None)
    held = tracemalloc.get_traced_memory()[0]
    incremental.PREFIXES = Memo(limit)
    gc.collect()
    held -= tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert limit / 10 < held <= limit


@pytest.mark.parametrize("write", [None, *WRITERS])
@pytest.mark.parametrize("rewrite", ["clock", "window", "no opening"])
def test_an_entry_is_read_once_wherever_it_stands(rewrite, write, monkeypatch):
    pipeline, read, real = Pipeline([FingerprintProcessor(key=False)]), [], incremental.read_entries
    monkeypatch.setattr(
        incremental, "read_entries", lambda entries, *a, **k: read.extend(entries) or real(entries, *a, **k)
    )
    name, history = random.random(), []
    for number in range(20):
        history += [model(f"answer {name} {number}"), user(f"question {name} {number}")]
        says = {
            "clock": [user(f"{name} at {number}"), *history],
            "window": [user(f"{name}"), *history[-12:]],
            "no opening": history[1:][-11:],
        }[rewrite]
        if write:
            row = pipeline.span(GENAI.attributes(says, write=write))
        else:
            row = pipeline.call(CHAT.request(says), None)
        assert row["fingerprint.conversation"] == conversation_digest(CHAT.request(says))
    assert len(history) - 1 <= len(read) <= len(history) + 20  # and at most each first entry


@pytest.mark.parametrize("write", [None, *WRITERS])
@pytest.mark.parametrize(
    ("habit", "agents", "places"),
    [("appends", 1, [1]), ("edits", 1, [1]), ("slides", 1, []), ("appends", 3, [4])],
)
def test_an_agent_with_a_habit_makes_no_search_in_vain(habit, agents, places, write, monkeypatch):
    pipeline, tried, real = (
        Pipeline([FingerprintProcessor(key=False)]),
        [],
        incremental._HistoryReader._longest_known,
    )
    monkeypatch.setattr(
        incremental._HistoryReader,
        "_longest_known",
        lambda reader, position, cuts: tried.append(len(cuts)) or real(reader, position, cuts),
    )
    name = random.random()
    examples = [user(f"task {name}"), *(say(f"example {name}") for say in (model, user, model, user))]
    conversations = [list(examples) for _ in range(agents)]
    for number in range(20 * agents):
        says = conversations[number % agents]
        says += [model(f"answer {name} {number}"), user(f"question {name} {number}")]
        if habit == "edits" and len(says) > 9:
            says[-9] = user("[elided]")
        elif habit == "slides":
            says[1:-12] = []
        tried.clear()
        if write:
            row = pipeline.span(GENAI.attributes(says, write=write))
        else:
            row = pipeline.call(CHAT.request(says), None)
        assert row["fingerprint.conversation"] == conversation_digest(CHAT.request(says))
        assert tried == places or number < 10 * agents
