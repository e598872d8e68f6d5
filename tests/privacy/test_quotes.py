"""A value that quotes a model call leaves on no span and no log record, and everything else stays."""

import asyncio
import gc
import html
import json
import random
import string
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from urllib.parse import quote, quote_plus

import pytest
from opentelemetry import trace
from opentelemetry.sdk.trace import sampling
from opentelemetry.trace import Link, StatusCode

import otel_capture
from benchmarks import quotes as quotes_benchmark
from otel_capture.privacy import quote_marks, quotes
from tests.conversations import GENAI, model, user
from tests.processors.sdk.records import Logs
from tests.tracing import Pipeline, shared_data

PROMPT = "My doctor told me on Monday that the tumour in my left lung has grown again"
REPLY = "I am sorry to hear that. Ask the clinic about a second scan soon."
SCRIPTS = [
    string.ascii_letters + "     .,'\"\\\n\t%&+<>/",
    "àéîõüçñßÆøabcde    '\"",
    "".join(map(chr, range(0x410, 0x450))) + "    ",
    "".join(map(chr, range(0x627, 0x64A))) + "    ",
    "".join(map(chr, range(0xE01, 0xE2E))),
    "".join(map(chr, range(0x4E00, 0x4F00))),
    "".join(map(chr, [*range(0x20000, 0x20020), *range(0x1F600, 0x1F610)])),
]
ESCAPES = [
    str,
    str.encode,
    repr,
    ascii,
    json.dumps,
    quote,
    quote_plus,
    html.escape,
    lambda text: json.dumps(text, ensure_ascii=False),
    lambda text: repr(text.encode()),
    lambda text: json.dumps(json.dumps(text)),
    lambda text: quote(json.dumps(text)),
    lambda text: ["harmless", text],
]


class App(Pipeline):
    def __init__(self, **options):
        self.logs = Logs()
        super().__init__(logger_provider=self.logs.provider, **options)

    def ask(self, prompt=PROMPT, reply=REPLY, before=(), arguments=None, **request):
        answer = {"role": "assistant", "content": reply}
        if arguments:
            function = {"name": "act", "arguments": json.dumps(arguments)}
            answer["tool_calls"] = [{"id": "call_1", "type": "function", "function": function}]
        messages = [*before, {"role": "user", "content": prompt}]
        choices = [{"message": answer, "finish_reason": "stop"}]
        body = {"model": "gpt-4o", "messages": messages, **request}
        with otel_capture.model_call(body, tracer_provider=self.provider) as call:
            call.set_response({"choices": choices})

    def keeps(self, value, key="note", scope="application"):
        return key in self.span({key: value}, scope).span.attributes

    def logs_whole(self, body):
        self.logs.emit(body)
        return self.logs.records()[-1].body == body


@pytest.fixture
def app():
    return App()


def words(generator, script, length):
    return "".join(generator.choices(script, k=length))


@pytest.mark.parametrize("seed", range(40))
def test_no_hidden_quote_is_exported(seed, app):
    generator = random.Random(seed)
    script = SCRIPTS[seed % len(SCRIPTS)]
    texts = [words(generator, script, generator.choice([24, 60, 300, 700, 1000, 5000])) for _ in range(4)]
    before = [{"role": "system", "content": texts[0]}]
    with app.trace():
        app.ask(texts[1], texts[2], before, arguments={"note": texts[3]})
        for text in texts:
            for escape in ESCAPES:
                start = generator.randrange(len(text) - 23)
                head, tail = (words(generator, "xyz ", generator.randrange(30)) for _ in range(2))
                assert not app.keeps(escape(f"{head} {text[start : start + 24]} {tail}")), escape


@pytest.mark.parametrize("seed", range(20))
def test_unrelated_text_is_never_removed(seed, app):
    generator = random.Random(seed)
    script = SCRIPTS[seed % len(SCRIPTS)]
    texts = [words(generator, script, length) for length in (200, 5000)]
    with app.trace():
        app.ask(*texts)
        for escape in ESCAPES:
            assert app.keeps(escape(words(generator, script, generator.randrange(12, 190))))
        for text, most in zip(texts, (23, 19), strict=True):
            folded = text.casefold()  # "ß" counts as two characters
            start = generator.randrange(len(folded) - most)
            assert app.keeps(f"|{folded[start : start + most]}|")


@pytest.mark.parametrize("said", ["HIV positive", "I am very ill", "我昨天查出来得了糖尿病了"])
@pytest.mark.parametrize("place", ["prompt", "reply", "json", "arguments"])
def test_a_whole_short_message_is_a_quote(said, place, app):
    asked = {
        "prompt": {"prompt": said},
        "reply": {"reply": said},
        "json": {"reply": f"```json\n{json.dumps({'facts': [said]})}\n```"},
        "arguments": {"arguments": {"query": said}},
    }
    with app.trace():
        app.ask(**asked[place])
        assert not app.keeps(said) and not app.keeps(f"https://search.test/?q={quote_plus(said)}&page=2")
        assert app.keeps(f"about {said[:-1]}")


@pytest.mark.parametrize("said", ["I am ill", "Hyperglycaemia", "Yes, please"])
def test_a_message_of_one_word_or_a_few_letters_is_none(said, app):
    with app.trace():
        app.ask(said, said)
        assert app.keeps(f"It said {said} today")


def test_the_ends_of_a_shortened_value_are_quotes(app):
    with app.trace():
        app.ask(reply=json.dumps({"a": "Severe depression, and trouble with sleeping"}, separators=",:"))
        assert not app.keeps("input_value={'a': 'Severe depression...'}")
        assert not app.keeps("input_value={'b...ble with sleeping'}")
        assert not app.keeps(f"Asked: {PROMPT[:20]}…")
        assert app.keeps("Severe depression is a topic") and app.keeps("Loading the orders... done")


def test_every_place_on_a_span(app):
    with app.trace() as root:
        app.ask()
        link = Link(root.get_span_context(), {"why": PROMPT, "order": 1})
        with app.tracer.start_as_current_span(f"save {REPLY}", links=[link]) as span:
            span.set_attributes({PROMPT: 1, "parts": ("a", REPLY), "db.operation.name": "INSERT"})
            span.add_event(PROMPT, {"said": REPLY, "count": 2})
            span.set_status(StatusCode.ERROR, PROMPT)
        kept = app.last().span
    assert (kept.name, kept.attributes) == ("INSERT", {"db.operation.name": "INSERT"})
    assert [(event.name, event.attributes) for event in kept.events] == [("event", {"count": 2})]
    assert kept.links[0].attributes == {"order": 1}
    assert (kept.status.status_code, kept.status.description) == (StatusCode.ERROR, None)


def test_every_place_on_a_log_record(app):
    with app.trace():
        app.ask()
        app.logs.emit({"said": [REPLY]}, attributes={"asked": PROMPT, "tenant.id": "acme"}, event_name=PROMPT)
    (record,) = app.logs.records()
    assert (record.body, record.attributes, record.event_name) == (None, {"tenant.id": "acme"}, "event")


def test_a_quote_that_passes_for_a_name_on_a_genai_span(app):
    with app.trace():
        app.ask("Is my tumour growing?")
        fields = {"langfuse.trace.name": "Is my tumour growing?"}
        app.provider.get_tracer("langfuse-sdk").start_span("Is my tumour growing?", attributes=fields).end()
        assert "tumour" not in app.last().span.to_json()


def test_ids_routes_agents_and_kept_keys_stay():
    app = App(keep="app.*")
    order, route = "550e8400-e29b-41d4-a716-446655440000", "/customers/{customer}/orders/recent"
    agent = "Senior Data Research Analyst"
    fields = {"order": order, "http.route": route, "gen_ai.agent.name": agent, "app.note": PROMPT}
    with app.trace():
        app.ask(f"{PROMPT} You are a {agent}. See {order} at {route}.\n{'-' * 40}\n{' ' * 40}x")
        assert app.span(fields).span.attributes == fields
        assert app.keeps(f"a{'-' * 40}b c{' ' * 40}d")
        assert not app.keeps(f"https://shop.test{route}")
        app.tracer.start_span(f"GET {route}", attributes={"http.method": "GET", "http.route": route}).end()
        assert app.last().span.name == f"GET {route}"


def test_a_spared_span_loses_a_quote_only_from_its_errors():
    app = App(spare="application")
    with suppress(ValueError), app.trace() as span:
        app.ask()
        span.set_attribute("note", PROMPT)
        assert app.logs_whole(REPLY)
        raise ValueError(REPLY)
    kept = app.last().span
    assert kept.attributes == {"note": PROMPT} and "second scan" not in kept.to_json()


@pytest.mark.parametrize("context", [{"gen_ai.conversation.id": "c"}, {"gen_ai.agent.name": "Shop"}])
def test_the_applications_own_span_stays_whole(context, app):
    fields = {"tenant.id": "acme", "db.query.text": "SELECT name FROM customers WHERE id = 7", **context}
    with suppress(ValueError), app.tracer.start_as_current_span("answer", attributes=fields):
        app.ask()
        assert context.items() <= app.last().span.attributes.items()
        raise ValueError("UNIQUE constraint failed: orders.number")
    kept = app.last().span
    assert kept.attributes == fields and "UNIQUE constraint" in kept.events[0].attributes["exception.message"]


def test_the_reach_of_a_call_is_its_trace(app):
    with app.trace() as root:
        assert app.keeps(PROMPT)
        app.ask()
        with ThreadPoolExecutor() as pool:
            in_trace = trace.use_span(root)(app.keeps)
            assert not pool.submit(in_trace, PROMPT).result()
    assert not app.logs_whole(PROMPT)
    with app.trace():
        assert app.keeps(PROMPT) and app.logs_whole(PROMPT)


def test_with_no_span_open_it_is_its_thread(app):
    async def ask():
        app.ask()

    asyncio.run(ask())
    assert not app.keeps(PROMPT) and not app.logs_whole(REPLY)
    with ThreadPoolExecutor() as pool:
        assert pool.submit(app.keeps, PROMPT).result()


def test_no_error_anywhere_quotes_a_recent_reply(app):
    with ThreadPoolExecutor() as pool:
        pool.submit(app.ask).result()
    with suppress(ValueError), app.trace():
        raise ValueError(f"Not JSON: {REPLY}")
    assert "second scan" not in app.last().span.to_json()


def test_a_call_that_is_not_sampled_still_guards_the_logs(app):
    app.provider.sampler = sampling.ALWAYS_OFF
    with app.provider.get_tracer("unsampled").start_as_current_span("request"):
        app.ask()
        assert not app.logs_whole(PROMPT) and not app.logs_whole(REPLY)


@pytest.mark.parametrize("forgets", [False, True])
def test_each_trace_knows_the_whole_request(forgets, app, monkeypatch):
    before = [{"role": "user", "content": PROMPT}, {"role": "assistant", "content": REPLY}]
    tools = [{"type": "function", "function": {"name": "book", "description": "Books a scan at the clinic."}}]
    for _ in range(3):
        if forgets:
            monkeypatch.setattr(quotes, "_MARKS", quotes.Memo(2**20))
        with app.trace():
            app.ask("Thanks", "Welcome", before, tools=tools)
            assert not any(map(app.keeps, (PROMPT, REPLY, "Books a scan at the clinic.")))


def test_an_edit_in_the_middle_of_a_history_is_new(app):
    turns = [{"role": "user", "content": "Hello"}, {"role": "assistant", "content": "Hi"}] * 5
    with app.trace():
        app.ask("Go on", "Yes", turns)
        app.ask("Go on", "Yes", [*turns[:2], {"role": "user", "content": PROMPT}, *turns[3:]])
        assert not app.keeps(PROMPT)


def test_a_call_that_is_read_from_a_span(app):
    with app.trace():
        app.span(GENAI.attributes([user(PROMPT)], model(REPLY)), "opentelemetry.util.genai")
        assert not app.keeps(PROMPT) and not app.keeps(REPLY)


def test_a_request_that_no_dialect_can_read(app):
    with app.trace():
        app.ask(before=[{"content": "a message without a role"}])
        assert app.last()["status"] == "error"
        assert not app.keeps(PROMPT) and not app.keeps(REPLY) and app.keeps("SELECT name FROM customers")


def test_of_a_huge_text_a_longer_quote_is_found(app):
    generator = random.Random(1)
    text = words(generator, string.ascii_lowercase + " ", 8 * quote_marks.MAX_TEXT_CHARS)
    with app.trace() as span:
        app.ask(text)
        assert quotes._memory.texts_of(span.context.trace_id).size < 2**20
        starts = [generator.randrange(len(text) - 60) for _ in range(50)]
        assert not any(app.keeps(f"<{text[start : start + 60]}>") for start in starts)


def test_a_value_too_long_to_search_goes_only_within_a_calls_reach(app):
    value = "no quote " * (quotes.MAX_VALUE_CHARS // 8)
    with app.trace():
        assert app.keeps(value)
        app.ask()
        assert not app.keeps(value)


def test_a_running_trace_outlasts_many_that_end(app, monkeypatch):
    monkeypatch.setattr(quotes._memory.open, "_max_bytes", 50_000)
    monkeypatch.setattr(quotes._memory.other, "_max_bytes", 50_000)
    with app.trace():
        app.ask()
        for number in range(100):
            with trace.use_span(trace.INVALID_SPAN), app.trace():
                app.ask(f"Question {number} " * 10)
        assert not app.keeps(PROMPT) and app.keeps("SELECT name FROM customers")


def test_a_running_trace_that_does_not_fit_loses_all_its_text(app, monkeypatch):
    monkeypatch.setattr(quotes._memory.open, "_max_bytes", 50_000)
    with app.trace():
        app.ask()
        for number in range(100):
            with trace.use_span(app.tracer.start_span("never ends", trace.Context())):
                app.ask(f"Question {number} " * 10)
        assert not app.keeps(PROMPT) and app.keeps("A-1042-0000-0001")


@pytest.mark.parametrize("in_traces", [False, True])
def test_what_is_remembered_is_bounded_and_holds_no_text(in_traces, monkeypatch):
    monkeypatch.setattr(quotes._memory.other, "_max_bytes", 2**19)
    monkeypatch.setattr(quotes, "MAX_MARKS", 20_000)
    monkeypatch.setattr(quotes, "_MARKS", quotes.Memo(2**19))
    app, sizes = App(), []
    only_quotes = [tracemalloc.Filter(True, "*/quote*.py"), tracemalloc.Filter(True, "*/call_texts.py")]
    tracemalloc.start()
    try:
        for batch in range(2):
            for number in range(250):
                with app.trace(in_traces):
                    app.ask(f"{batch} {number} {PROMPT}", f"{REPLY} {batch} {number}")
            gc.collect()
            sizes.append(
                sum(each.size for each in tracemalloc.take_snapshot().filter_traces(only_quotes).traces)
            )
    finally:
        tracemalloc.stop()
    assert max(sizes) < 1.5 * 2**20
    seen, waiting = set(), [quotes._memory, quotes._MARKS]
    while waiting:
        value = waiting.pop()
        if id(value) not in seen and not callable(value):
            seen.add(id(value))
            assert not (isinstance(value, str) and "tumour" in value)
            waiting += gc.get_referents(value)
    assert len(seen) > 200


def test_on_the_support_conversations_no_quote_stays_and_few_other_values_go():
    outcomes = quotes_benchmark.judge(shared_data("support-conversations.jsonl")[::5])
    assert outcomes["quote", "removed"] > 100 and not outcomes["quote", "kept"]
    assert outcomes["other", "removed"] < 0.1 * outcomes["other", "kept"]
