"""The real `openai` client gets an error that quotes the prompt, and the application passes it on."""

import asyncio
import json
import logging
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext, suppress
from urllib.parse import quote

import pytest
from opentelemetry.trace import Link

import otel_capture
from examples.loopback import serve
from tests.privacy.provider_errors import (
    RUSSIAN,
    SENTENCE,
    SHORT,
    UNRELATED,
    gateway_error,
    refusal,
    validation_error,
)
from tests.processors.sdk.records import Bridge, Logs
from tests.tracing import Pipeline

openai = pytest.importorskip("openai")
OpenAIInstrumentor = pytest.importorskip("opentelemetry.instrumentation.genai.openai").OpenAIInstrumentor

# By the model that the request names.
REPLIES = {
    "refusal": (400, lambda said: json.dumps(refusal(said))),
    "gateway": (400, lambda said: json.dumps(gateway_error(said))),
    "validation": (422, lambda said: json.dumps(validation_error(said))),
    "plain": (400, lambda said: f"Bad input: {said}"),
    "outage": (502, lambda said: "Bad Gateway"),
}


@pytest.fixture(scope="module")
def client():
    def answer(path, body):
        request = json.loads(body)
        status, reply = REPLIES[request["model"]]
        return status, "application/json", reply(request["messages"][-1]["content"]).encode()

    with serve(answer) as url, openai.OpenAI(base_url=url, api_key="none", max_retries=0) as client:
        yield client


class Shop:
    """An application whose own spans are spared, and whose logs are exported."""

    def __init__(self, client, **options):
        self.client, self.logs = client, Logs()
        self.pipeline = Pipeline(
            every_span=True, spare="shop.*", logger_provider=self.logs.provider, **options
        )
        self.tracer = self.pipeline.provider.get_tracer("shop.orders")
        self.log = logging.Logger("shop")
        self.log.addHandler(Bridge(self.logs))
        self.around_call = lambda request: nullcontext()

    def ask(self, said, model="refusal"):
        request = {"model": model, "messages": [{"role": "user", "content": said}]}
        with self.around_call(request):
            self.client.chat.completions.create(**request)

    def error_of(self, said, model="refusal"):
        with pytest.raises(openai.APIStatusError) as caught:
            self.ask(said, model)
        return caught.value

    @contextmanager
    def span(self, **options):
        with (
            suppress(openai.APIError, RuntimeError),
            self.tracer.start_as_current_span("order", **options) as span,
        ):
            yield span

    def exported(self):
        spans = [span.to_json() for span in self.pipeline.exporter.get_finished_spans()]
        return json.dumps(list(map(json.loads, spans)), ensure_ascii=False) + self.logs.text()

    def bodies(self):
        return [record.body for record in self.logs.records()]

    def error_types(self):
        return [event.attributes["exception.type"] for event in self.pipeline.last().span.events]


@pytest.fixture(params=["instrumentation", "model_call", "record_exception", "wire"])
def shop(request, client):
    """One case for each way in which we learn of a call."""
    shop = Shop(client, wire=request.param == "wire")
    if request.param == "instrumentation":
        OpenAIInstrumentor().instrument(tracer_provider=shop.pipeline.provider)
        request.addfinalizer(OpenAIInstrumentor().uninstrument)
    if request.param == "model_call":
        shop.around_call = lambda body: otel_capture.model_call(body, tracer_provider=shop.pipeline.provider)
    if request.param == "record_exception":  # as most other instrumentations do
        tracer = shop.pipeline.provider.get_tracer("openinference.instrumentation.openai")
        shop.around_call = lambda body: tracer.start_as_current_span("chat")
    return shop


def in_a_pool(ask):
    with ThreadPoolExecutor() as pool:
        pool.submit(ask, SENTENCE).result()


def in_an_executor(ask):
    async def main():
        await asyncio.get_running_loop().run_in_executor(None, ask, SENTENCE)

    asyncio.run(main())


@pytest.mark.parametrize("call", [in_a_pool, in_an_executor])
def test_a_call_on_another_thread(shop, call):
    with shop.span():
        call(shop.ask)
    assert "tumour" not in shop.exported()
    assert shop.error_types() == ["openai.BadRequestError"]


def test_a_call_with_no_span_around_it_and_a_new_root_span(shop):
    with shop.span():  # a span of this shape has been found harmless
        pass
    error = shop.error_of(SENTENCE)
    with shop.span() as span:
        span.record_exception(error)
    assert shop.error_types() == ["openai.BadRequestError"]
    with shop.span(attributes={"reason": "none"}), shop.span(attributes={"reason": error.body["message"]}):
        pass
    assert "tumour" not in shop.exported()


def test_a_call_with_no_span_around_it_and_a_log_at_the_info_level(shop):
    error = shop.error_of(SENTENCE)
    shop.log.info("It failed: %s", error)
    shop.log.info(error)
    shop.log.info("It failed", extra={"reason": str(error)})
    shop.log.info("It failed", exc_info=error)
    assert shop.bodies() == [None, None, "It failed", "It failed"]
    assert "tumour" not in shop.exported()


@pytest.mark.parametrize("said", [*SHORT, "Diabetes"])
def test_a_short_message_raised_on_its_own(shop, said):
    with shop.span():
        raise RuntimeError(shop.error_of(said).body["message"])
    assert said not in shop.exported()
    assert shop.error_types() == ["RuntimeError"]


@pytest.mark.parametrize("model", ["refusal", "gateway", "validation", "plain"])
@pytest.mark.parametrize("said", ["HIV positive", "我昨天查出来得了糖尿病了", RUSSIAN, SENTENCE])
def test_the_users_words_alone(shop, said, model):
    shop.error_of(said, model)
    shop.log.info("We could not answer %s today", said)
    assert shop.bodies() == [None]


def test_a_part_of_the_message(shop):
    error = shop.error_of(SENTENCE)
    for part in (error.body["message"][:40], SENTENCE[-35:], SENTENCE[10:55]):
        shop.log.info(part)
    assert shop.bodies() == [None] * 3


@pytest.mark.parametrize("model", ["refusal", "gateway", "validation", "plain"])
@pytest.mark.parametrize("said", [RUSSIAN, "我得了𠮷病", 'Ça va\n"très" mal\\là 😷', "Diabetes"])
def test_however_it_is_escaped(shop, said, model):
    with shop.span():
        error = shop.error_of(said, model)
        text, content = error.response.text, error.response.content
        forms = [
            json.dumps(error.body),
            text,
            json.dumps(text),
            repr(content),
            ascii(error.body),
            quote(text),
        ]
        for form in forms:
            shop.log.warning("The reply was %s", form)
    assert shop.bodies() == [None] * len(forms)


def test_an_attribute_of_a_link(shop):
    with shop.span() as first:
        link = Link(first.get_span_context(), {"reason": str(shop.error_of(SENTENCE)), "order": "A-1042"})
        with shop.span(links=[link]):
            pass
        (kept,) = shop.pipeline.last().span.links
    assert (kept.context, kept.attributes) == (link.context, {"order": "A-1042"})


@pytest.mark.parametrize("count", [20, 200])
def test_many_errors_in_one_trace(shop, count):
    with shop.span():
        errors = [shop.error_of(f"tumour{number} grows") for number in range(count)]
        for error in errors:
            with shop.span():
                raise error
    assert "tumour" not in shop.exported()


@pytest.mark.parametrize("model", REPLIES)
def test_unrelated_errors_stay_whole(shop, model):
    with shop.span():
        shop.error_of(SENTENCE, model), shop.error_of("我的数据丢了", model)
        for message in UNRELATED:
            shop.log.error(message)
            with shop.span():
                raise RuntimeError(message)
            assert shop.pipeline.last().span.status.description == f"RuntimeError: {message}"
    assert shop.bodies() == UNRELATED


def wait(monkeypatch, minutes):
    later = time.time_ns() + minutes * 60 * 10**9
    for clock in ("time.time_ns", "opentelemetry.sdk.trace.time_ns"):
        monkeypatch.setattr(clock, lambda: later)


@pytest.mark.parametrize(("minutes", "body"), [(4, None), (6, SENTENCE)])
def test_other_traces_forget_it_after_five_minutes(shop, monkeypatch, minutes, body):
    with shop.span():
        shop.error_of(SENTENCE)
    wait(monkeypatch, minutes)
    with shop.span():
        shop.log.error(SENTENCE)
    assert shop.bodies() == [body]


def test_a_span_that_stays_open_for_hours_does_not_forget_it(shop, monkeypatch):
    with shop.span(), ThreadPoolExecutor() as pool:
        error = pool.submit(shop.error_of, SENTENCE).result()
        wait(monkeypatch, 120)
        raise error
    assert "tumour" not in shop.exported()


def test_its_own_trace_does_not_forget_it(shop, monkeypatch):
    with shop.span():
        error = shop.error_of(SENTENCE)
        wait(monkeypatch, 120)
        shop.log.info("It failed: %s", error)
    assert shop.bodies() == [None]
