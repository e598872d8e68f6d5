"""The real Anthropic client under its official instrumentation, which records no markers and no zeros."""

import json

import anthropic
import pytest
from opentelemetry.instrumentation.genai.anthropic import AnthropicInstrumentor

from examples.loopback import serve
from otel_capture.cli.autoload.instrumentations import MessageHook
from tests.history.cache.agents import CLAUDE, RULES, prose, verdict
from tests.tracing import Pipeline, clock


def claude(usages):
    def answer(path, body):
        tokens = len(body) // 4
        read, written = usages.pop(0)(tokens)
        usage = {"input_tokens": tokens - read - written, "output_tokens": 2}
        usage |= {"cache_read_input_tokens": read, "cache_creation_input_tokens": written}
        content = [{"type": "text", "text": f"Step {len(usages)}."}]
        message = {"id": f"msg_{len(usages)}", "type": "message", "role": "assistant", "model": CLAUDE}
        message |= {"content": content, "stop_reason": "end_turn", "usage": usage}
        return 200, "application/json", json.dumps(message).encode()

    return serve(answer)


def off(tokens):
    return 0, 0


def writes(tokens):
    return 0, tokens


def reads(tokens):
    return tokens - 500, 500


@pytest.fixture(params=["on the span", "through the hook"])
def pipeline(request, monkeypatch):
    pipeline, instrumentor, options = Pipeline(wire=False), AnthropicInstrumentor(), {}
    if request.param == "on the span":
        monkeypatch.setenv("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT", "SPAN_ONLY")
    else:
        options["completion_hook"] = MessageHook()
    instrumentor.instrument(tracer_provider=pipeline.provider, **options)
    yield pipeline
    instrumentor.uninstrument()


@pytest.mark.filterwarnings("ignore:The model .* is deprecated")
@pytest.mark.parametrize(
    ("usages", "expected"),
    [
        ([off] * 3, ["cold", "not_enabled", "not_enabled"]),
        ([writes, reads, writes], ["cold", "hit", "expired"]),
    ],
)
def test_caching_off_and_a_pause_of_six_minutes(pipeline, usages, expected):
    history, verdicts = [], []
    options = {} if off in usages else {"cache_control": {"type": "ephemeral"}}
    with claude(list(usages)) as url:
        client = anthropic.Anthropic(base_url=url, api_key="none", max_retries=0)
        for start in (0, 10, 370):
            history.append({"role": "user", "content": prose(500, start)})
            with clock(start):
                reply = client.messages.create(
                    model=CLAUDE, max_tokens=9, system=RULES, messages=history, **options
                )
            history.append({"role": "assistant", "content": reply.content})
            verdicts.append(verdict(pipeline.last()))
    assert verdicts == expected
