"""The time that we and three other tracers add to a call of the real `openai` client, on a mock transport.

`make bench` runs this in an environment that has those tracers. It prints each round's figures as JSON.
"""

import gc
import json
import random
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from time import thread_time
from unittest.mock import patch

import httpx2
import openai
from openai.resources.chat.completions import Completions
from openinference.instrumentation import openai as openinference
from opentelemetry import trace
from opentelemetry.instrumentation import openai as openllmetry
from opentelemetry.instrumentation.genai import openai as official
from opentelemetry.sdk.trace import ReadableSpan, TracerProvider

import otel_capture
from benchmarks import contenders, workloads
from benchmarks.forms import Forms, as_bytes, as_events
from benchmarks.wire import LastSpan
from benchmarks.workloads import Call

TURNS = 100
NO_TRACER = "none"


class Mock(httpx2.BaseTransport):
    def answer_with(self, reply: dict, stream: bool) -> None:
        self._pieces = as_events(reply) if stream else [as_bytes(reply)]
        self._headers = {"content-type": "text/event-stream" if stream else "application/json"}

    def handle_request(self, request: httpx2.Request) -> httpx2.Response:
        return httpx2.Response(200, headers=self._headers, content=iter(self._pieces))


@dataclass(frozen=True)
class Contender:
    completions: Completions
    last: LastSpan
    check: Callable[[ReadableSpan, Call], None]  # a tracer that gave up would look fast


def _client_as_patched_now(mock: Mock) -> Completions:
    """Make a client that keeps the patches which are now in place, and never gets a later one.

    Every tracer patches one of these three methods for the whole process. With a client of this kind for
    each, they can take turns call by call.
    """

    class Http(httpx2.Client):
        _send_single_request = vars(httpx2.Client)["_send_single_request"]

    class Client(openai.OpenAI):
        request = vars(openai.OpenAI).get("request", openai.OpenAI.request)

    class Chat(Completions):
        create = vars(Completions)["create"]

    return Chat(Client(api_key="none", base_url="http://127.0.0.1/v1", http_client=Http(transport=mock)))


def _restored(owner: type, method: str) -> AbstractContextManager:
    return patch.object(owner, method, getattr(owner, method))


def _watch(provider: TracerProvider) -> LastSpan:
    last = LastSpan()
    provider.add_span_processor(last)
    return last


def _contenders(mock: Mock) -> dict[str, Contender]:
    made = {NO_TRACER: Contender(_client_as_patched_now(mock), LastSpan(), lambda span, call: None)}
    for name, instrumentor, check in (
        ("OpenLLMetry", openllmetry.OpenAIInstrumentor(), _check_openllmetry),
        ("OpenInference", openinference.OpenAIInstrumentor(), _check_openinference),
        ("official, no content", official.OpenAIInstrumentor(), _check_official),
    ):
        provider = contenders.provider(False)
        # This takes the patches off again, which OpenLLMetry's `uninstrument` does not.
        with _restored(Completions, "create"), _restored(openai.OpenAI, "request"):
            instrumentor.instrument(tracer_provider=provider)
            made[name] = Contender(_client_as_patched_now(mock), _watch(provider), check)
    trace.set_tracer_provider(contenders.provider(False))
    ours = otel_capture.install()
    return {"otel-capture": Contender(_client_as_patched_now(mock), _watch(ours), _check_ours), **made}


def _check_ours(span: ReadableSpan, call: Call) -> None:
    contenders.check(span, call)
    assert span.attributes["otel_capture.source"] == "wire"


def _check_openllmetry(span: ReadableSpan, call: Call) -> None:
    messages = json.loads(span.attributes["gen_ai.input.messages"])
    messages += json.loads(span.attributes["gen_ai.output.messages"])
    assert [message["parts"][0]["content"] for message in messages] == _texts(call)


def _check_openinference(span: ReadableSpan, call: Call) -> None:
    names = [f"llm.input_messages.{index}" for index in range(len(call.messages))]
    names.append("llm.output_messages.0")
    assert [span.attributes[f"{name}.message.content"] for name in names] == _texts(call)


def _check_official(span: ReadableSpan, call: Call) -> None:
    assert span.attributes["gen_ai.usage.input_tokens"] == call.input_tokens
    assert "gen_ai.input.messages" not in span.attributes


def _texts(call: Call) -> list[str]:
    return [message["content"] for message in (*call.messages, call.reply)]


def _seconds(completions: Completions, call: Call, stream: bool) -> float:
    start = thread_time()
    reply = completions.create(model="model", messages=call.messages, stream=stream)
    if stream:
        for _ in reply:
            pass
    return thread_time() - start


def _round(everyone: dict[str, Contender], mock: Mock, rng: random.Random, stream: bool) -> dict[str, float]:
    """Hold one conversation, and return the mean microseconds that each tracer added to a call."""
    seconds = dict.fromkeys(everyone, 0.0)
    for call in workloads.chat(rng, TURNS, question_chars=1200, reply_chars=600):
        mock.answer_with(Forms().bodies(call)[1], stream)
        # In a fixed order, one tracer would always find the processor's caches as another left them.
        for name in rng.sample(list(everyone), len(everyone)):
            contender = everyone[name]
            seconds[name] += _seconds(contender.completions, call, stream)
            contender.check(contender.last.take(), call)
            assert not any(other.last.span for other in everyone.values()), f"{name} was traced by another"
    alone = seconds.pop(NO_TRACER)
    return {name: (total - alone) / TURNS * 1e6 for name, total in seconds.items()}


def main(rounds: int) -> None:
    mock = Mock()
    everyone = _contenders(mock)
    rng = random.Random(0)
    figures = {}
    for row, stream in (("whole", False), ("streamed", True)):
        _round(everyone, mock, rng, stream)  # the first calls pay for imports
        gc.freeze()  # or a full collection of all these libraries would fall on whoever happens to run
        figures[row] = [_round(everyone, mock, rng, stream) for _ in range(rounds)]
    print(json.dumps(figures))


if __name__ == "__main__":
    main(int(sys.argv[1]))
