import gc
import random
import sys
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

import otel_capture
from otel_capture import exchanges_for_rows, get_exchanges, prompt_text, response_text
from otel_capture.history.ring import RING, exchanges, store
from tests.conversations import CHAT, DIALECTS, GENAI, STORY, model, user
from tests.tracing import Pipeline

FLAG, NOTHING = "OTEL_CAPTURE_DEBUG_EXCHANGES", (None, None)


def capture(number, tokens=None, run="run", prompt=None):
    tokens = number if tokens is None else tokens
    otel_capture.capture_exchange(
        run_id=run, prompt=prompt or f"p{number}", turn=f"r{number}", input_tokens=tokens, model="m"
    )


def prompts(*tokens, run="run"):
    return [prompt for prompt, _ in exchanges_for_rows([{"run_id": run, "input_tokens": t} for t in tokens])]


@pytest.mark.parametrize(
    ("value", "on"), [("1", True), (" TRUE\n", True), ("Yes", True), ("on", False), ("", False)]
)
def test_the_flag(value, on, monkeypatch):
    monkeypatch.setenv(FLAG, value)
    assert otel_capture.debug_exchanges_enabled() is on


def test_off_it_stores_renders_and_gives_nothing(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(exchanges, "prompt_text", None)
        capture(0)
        Pipeline().call(CHAT.request(STORY[:2]), None, "run")
    monkeypatch.setenv(FLAG, "1")
    assert get_exchanges("run") == []
    capture(1)
    monkeypatch.delenv(FLAG)
    assert (get_exchanges("run"), prompts(1)) == ([], [None])


def test_entries_are_copies_oldest_first(ring_on):
    capture(7), capture(8, run="other"), capture(9)
    get_exchanges("run")[0]["prompt"] = "changed"
    assert get_exchanges("run") == [
        {
            "run_id": "run",
            "ordinal": n,
            "model": "m",
            "input_tokens": t,
            "prompt": f"p{t}",
            "response": f"r{t}",
        }
        for n, t in enumerate((7, 9))
    ]
    otel_capture.clear_exchanges()
    assert get_exchanges("run") == []


def test_a_span_joins_by_its_id_in_its_conversation_or_trace(ring_on):
    pipeline = Pipeline()
    row = pipeline.call(CHAT.request([user("Hi")]), CHAT.reply(model("Hello"), tokens=3), "c", "m")
    assert get_exchanges("c") == [
        {"run_id": "c", "ordinal": 0, "model": "m", "input_tokens": 3}
        | {"prompt": "[user]\nHi", "response": "Hello", "span_id": row.id}
    ]
    rows = [{"run_id": "c", "input_tokens": 3, "span_id": id} for id in ("f" * 16, row.id)]
    assert exchanges_for_rows(rows) == [NOTHING, ("[user]\nHi", "Hello")]
    trace_id = pipeline.span(GENAI.attributes([user("Hi")])).span.context.trace_id
    assert len(get_exchanges(f"{trace_id:032x}")) == 1


def test_rows_join_by_position_and_tokens(ring_on):
    for number, tokens in enumerate((5, 5, 6)):
        capture(number, tokens)
    assert prompts(5, 5, 6) == ["p0", "p1", "p2"]
    assert prompts(5, 9, 6, 7) == [None, None, "p2", None]
    assert exchanges_for_rows([SimpleNamespace(call_id="run", input_tokens=t) for t in (5, 5, 6)])[2] == (
        "p2",
        "r2",
    )
    assert exchanges_for_rows([{"run_id": r, "input_tokens": 5} for r in ("run", "other")]) == [NOTHING] * 2
    assert exchanges_for_rows([{"input_tokens": 5}]) == [NOTHING]
    assert exchanges_for_rows([]) == []


def test_an_evicted_entry_gives_nothing_and_shifts_no_other(ring_on, monkeypatch):
    monkeypatch.setattr(store, "MAX_ENTRIES", 2)
    for number in range(4):
        capture(number, tokens=5)
    assert prompts(5, 5, 5, 5) == [None, None, "p2", "p3"]


def test_a_run_whose_counter_was_dropped_never_joins_by_position_again(ring_on, monkeypatch):
    monkeypatch.setattr(store, "MAX_RUNS", 1)
    capture(0, tokens=5), capture(1, run="other"), capture(2, tokens=5)
    assert prompts(5) == [None]
    capture(3, run="new")
    assert prompts(3, run="new") == ["p3"]


@pytest.mark.parametrize("seed", range(60))
def test_no_row_gets_another_calls_text(seed, monkeypatch):
    """Under eviction, a flag that is switched in mid-run, and calls that end out of order."""
    rng, pipeline = random.Random(seed), Pipeline()
    monkeypatch.setattr(store, "MAX_ENTRIES", rng.choice([3, 100]))
    rows, open_spans = [], []
    while len(rows) < 8 or open_spans:
        monkeypatch.setenv(FLAG, "0" if seed % 2 and rng.random() < 0.3 else "1")
        if len(rows) < 8 and (not open_spans or (seed % 3 and rng.random() < 0.5)):
            tokens = rng.randrange(4)
            attributes = {"gen_ai.conversation.id": "run", "gen_ai.usage.input_tokens": tokens}
            attributes |= GENAI.attributes([user(f"call {len(rows)}")])
            open_spans.append(pipeline.tracer.start_span("chat", attributes=attributes))
            rows.append({"run_id": "run", "input_tokens": tokens})
        else:
            open_spans.pop(rng.randrange(len(open_spans))).end()
    monkeypatch.setenv(FLAG, "1")
    found = [prompt for prompt, _ in exchanges_for_rows(rows)]
    assert all(prompt in (None, f"[user]\ncall {number}") for number, prompt in enumerate(found))
    if seed % 6 == 0:
        assert found[-1] is not None


def size_of(root):
    seen, pending, size = set(), [root], 0
    while pending:
        value = pending.pop()
        if id(value) not in seen and not isinstance(value, type):
            seen.add(id(value))
            size += sys.getsizeof(value)
            pending += gc.get_referents(value)
    return size


@pytest.mark.parametrize("runs", [20_000, pytest.param(1_000_000, marks=pytest.mark.slow)])
def test_it_holds_its_bounds_under_threads_and_many_runs(runs, ring_on):
    def work(thread):
        for number in range(thread, runs, 8):
            capture(number, run=f"run {number}")
            if number % 50 == 0:
                assert prompts(number, run=f"run {number}") in ([None], [f"p{number}"])

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(work, range(8)))
    assert size_of(RING) < 8 * 2**20
    assert sum(len(get_exchanges(f"run {number}")) for number in range(runs)) == store.MAX_ENTRIES


def test_it_holds_its_bytes(ring_on):
    for number in range(300):
        capture(number, prompt=f"{number}" + "🙂" * 90_000)
    assert store.MAX_BYTES / 2 < size_of(RING) <= store.MAX_BYTES


@pytest.mark.parametrize("dialect", DIALECTS)
def test_any_dialect_reads_as_text(dialect):
    prompt = prompt_text(DIALECTS[dialect].request(STORY))
    assert prompt.startswith(f"[system]\n{STORY[0].text}\n\n[user]\n{STORY[1].text}\n[image/png ")
    response = response_text(DIALECTS[dialect].reply(STORY[7]))
    assert response.startswith(f"{STORY[7].text}\n[tool calls]\nbook_table({{")


def test_a_turn_object_and_an_empty_reply():
    requests = [SimpleNamespace(name="f", arguments={"a": 1})]
    assert (
        response_text(SimpleNamespace(text="", tool_requests=requests, stop_reason="x"))
        == '[tool calls]\nf({"a":1})'
    )
    assert "max_tokens" in response_text(
        SimpleNamespace(text=None, tool_requests=[], stop_reason="max_tokens")
    )
    assert "refusal" in response_text({"content": [], "stop_reason": "refusal"})


@pytest.mark.parametrize("render", [prompt_text, response_text])
def test_any_input_gives_some_text_and_long_text_is_cut_visibly(render):
    class Hostile:
        def __getattr__(self, name):
            raise RuntimeError

        __repr__ = None

    assert all(render(value) for value in (None, 7, [7], {"a": 1}, b"x", Hostile()))
    long = render("a" * 500_000 + "the end")
    assert len(long) <= 100_000 and "characters truncated" in long and long.endswith("the end")


@pytest.mark.parametrize("nothing", ["", " \n", None, []])
def test_nothing_is_shown_as_a_placeholder(nothing):
    assert prompt_text(nothing) == "[empty prompt]"
    assert response_text(nothing) == "[empty reply; stop reason: unknown]"


class NotAvailable:
    """As pandas' ``NA``: a comparison gives itself, and it is neither true nor false."""

    def __eq__(self, other):
        return self

    __ne__ = __eq__

    def __bool__(self):
        raise TypeError("boolean value of NA is ambiguous")


@pytest.mark.parametrize("gap", [NotAvailable(), float("nan")])
def test_a_data_frames_gap_is_a_missing_value(gap, ring_on):
    capture(1), capture(2), capture(3, run="other")
    rows = [{"run_id": gap, "call_id": "run", "span_id": gap, "input_tokens": t} for t in (gap, 2.0)]
    assert exchanges_for_rows(rows) == [NOTHING, ("p2", "r2")]
    assert exchanges_for_rows([{"run_id": gap, "input_tokens": 1}]) == [NOTHING]
    capture(4, tokens=gap, run="other")
    assert prompts(3, 4, run="other") == ["p3", None]
