"""Our spans, by the GenAI conventions."""

import json
from importlib.metadata import version

import httpx
import pytest
from opentelemetry.instrumentation.utils import suppress_http_instrumentation, suppress_instrumentation
from opentelemetry.semconv._incubating.attributes import gen_ai_attributes as conventions

from otel_capture.calls.prices import Prices, Usage
from otel_capture.calls.prices.models import ServedModel
from otel_capture.history.cache import rules_for
from tests.conversations import DIALECTS, STORY, user
from tests.wire.endpoint import EVENTS, PATH, REPLY, REQUEST
from tests.wire.test_enclosing import library_span

GOOGLE = "/v1/projects/p/locations/global/publishers/google/models/gemini-2.0-flash:generateContent"
GEMINI = "/v1beta/models/gemini-2.0-flash:generateContent"
FIRST_CHUNK = "gen_ai.response.time_to_first_chunk"


def send(wire, url=f"https://model.test{PATH}", request=REQUEST, reply=REPLY, status=200, headers=()):
    """No request leaves the process: the transport answers it."""
    content = json.dumps(reply).encode() if isinstance(reply, (dict, list)) else reply
    transport = httpx.MockTransport(lambda _: httpx.Response(status, headers=dict(headers), content=content))
    httpx.Client(transport=transport).post(url, json=request)
    return wire.last().span.attributes if wire.spans() else None


@pytest.mark.parametrize(
    ("host", "path", "model", "provider"),
    [
        ("eu.api.openai.com", PATH, "gpt-4o", "openai"),
        ("shop.openai.azure.com", "/openai/deployments/d/chat/completions", "gpt-5", "azure.ai.openai"),
        ("shop.services.ai.azure.com", "/openai/v1/chat/completions", "gpt-5", "azure.ai.openai"),
        ("shop.services.ai.azure.com", "/models/chat/completions", "phi-4", "azure.ai.inference"),
        ("api.groq.com", f"/openai{PATH}", "llama-3.3-70b-versatile", "groq"),
        ("api.x.ai", PATH, "grok-4", "x_ai"),
        ("api.perplexity.ai", "/chat/completions", "sonar", "perplexity"),
        ("api.deepseek.com", PATH, "deepseek-chat", "deepseek"),
        ("api.mistral.ai", PATH, "mistral-large-latest", "mistral_ai"),
        ("bedrock-runtime.us-east-1.amazonaws.com", PATH, "openai.gpt-oss-120b-1:0", "aws.bedrock"),
        ("bedrock-mantle.us-east-1.api.aws", PATH, "openai.gpt-oss-120b-1:0", "aws.bedrock"),
        (
            "generativelanguage.googleapis.com",
            "/v1beta/openai/chat/completions",
            "gemini-2.5-pro",
            "gcp.gemini",
        ),
        ("us-east5-aiplatform.googleapis.com", PATH, "gemini-2.5-pro", "gcp.vertex_ai"),
        ("api.x.ai.shop.test", PATH, "gpt-4o", "openai"),
        ("box.ai", PATH, "gpt-4o", "openai"),
    ],
)
def test_the_url_names_the_provider_and_the_price_and_the_cache_rules_stay(host, path, model, provider, wire):
    found = send(wire, f"https://{host}{path}", REQUEST | {"model": model}, REPLY | {"model": model})
    assert found["gen_ai.provider.name"] == provider
    assert provider in [each.value for each in conventions.GenAiProviderNameValues]
    now, before = (
        Prices().cost(ServedModel(model, model, name, host), Usage(1000, output_tokens=10), 1_790_000_000).usd
        for name in (provider, "openai")
    )
    assert now == before and now
    assert rules_for(model, model, provider, host) == rules_for(model, model, "openai", host)


@pytest.mark.parametrize(("path", "provider"), [(GOOGLE, "gcp.vertex_ai"), (GEMINI, "gcp.gemini")])
def test_behind_a_gateway_the_path_tells_googles_apis_apart(path, provider, wire):
    gemini = DIALECTS["gemini"]
    reply = gemini.reply(STORY[4]) | {"usageMetadata": {"promptTokenCount": 9, "candidatesTokenCount": 2}}
    found = send(wire, f"https://model.test{path}", gemini.request(STORY[:4]), reply)
    assert (found["gen_ai.provider.name"], found["otel_capture.cache.status"]) == (provider, "cold")
    assert found["gen_ai.usage.cost"] > 0


@pytest.mark.parametrize(
    ("reply", "headers", "expected"),
    [
        ({"error": {"code": "context_length_exceeded", "type": "invalid"}}, {}, "context_length_exceeded"),
        ({"error": {"code": None, "type": "invalid_request_error"}}, {}, "invalid_request_error"),
        ({"type": "error", "error": {"type": "overloaded_error"}}, {}, "overloaded_error"),
        ([{"error": {"code": 400, "status": "INVALID_ARGUMENT"}}], {}, "INVALID_ARGUMENT"),
        ({"message": "No"}, {"x-amzn-ErrorType": "ValidationException:http://a/"}, "ValidationException"),
        ({"error": {"code": "the SECRET is too long", "type": "SECRET" * 20}}, {}, "400"),
        ({"type": "error", "error": "SECRET"}, {}, "400"),
        (b"<html>SECRET", {}, "400"),
        ([], {}, "400"),
    ],
)
def test_an_error_has_the_providers_code_and_the_status(reply, headers, expected, wire):
    found = send(wire, reply=reply, status=400, headers=headers)
    assert (found["error.type"], found["http.response.status_code"]) == (expected, 400)
    assert "SECRET" not in wire.exported()


def test_the_request_id_and_what_remains_of_the_rate_limit(wire):
    def kept(headers):
        send(wire, headers=headers)
        return {key: value for key, value in wire.last().items() if key.startswith(("request_id", "rate_"))}

    assert kept({"X-Request-Id": "req_1", "x-ratelimit-remaining-requests": "0"}) == {
        "request_id": "req_1",
        "rate_limit.remaining_requests": 0,
    }
    behind_a_gateway = {"request-id": "req_2", "x-request-id": "gateway"}
    assert kept(behind_a_gateway | {"anthropic-ratelimit-input-tokens-remaining": "900"}) == {
        "request_id": "req_2",
        "rate_limit.remaining_input_tokens": 900,
    }
    assert kept({"x-request-id": "two words", "x-ratelimit-remaining-tokens": "9" * 30}) == {}


def test_a_stream_has_the_time_to_its_first_chunk(wire, monkeypatch):
    assert not send(wire).keys() & {FIRST_CHUNK, "gen_ai.request.stream"}
    seconds = [0]
    for module in ("wire.exchange", "wire.adapters.sending"):
        monkeypatch.setattr(f"otel_capture.{module}.time_ns", lambda: seconds[0] * 10**9)

    def pieces():
        for piece in (b": still waiting\n\n", *EVENTS):
            seconds[0] += 1
            yield piece

    found = send(wire, reply=pieces())
    assert (found[FIRST_CHUNK], found["gen_ai.request.stream"]) == (2.0, True)


def test_a_write_to_the_cache_has_both_its_names_and_the_scope_its_version(wire):
    usage = {"input_tokens": 5, "cache_creation_input_tokens": 2000, "output_tokens": 1}
    found = send(wire, reply=DIALECTS["anthropic"].reply(STORY[4]) | {"usage": usage})
    assert [found[f"gen_ai.usage.cache_{name}.input_tokens"] for name in ("write", "creation")] == [2000] * 2
    assert wire.last().span.instrumentation_scope.version == version("otel-capture")


def test_a_suppressed_call_has_no_span_and_no_other_span_quotes_it(wire):
    with wire.trace() as span, suppress_instrumentation():
        send(wire)
        span.set_attribute("question", REQUEST["messages"][0]["content"])
    assert wire.rows() == [] and "SECRET" not in wire.exported()


def test_a_library_that_suppresses_others_inside_its_span_still_has_its_call_read(wire):
    with library_span(wire), suppress_instrumentation():
        send(wire)
    with suppress_http_instrumentation():
        send(wire)
    assert [row["source"] for row in wire.rows()] == ["wire", "wire"]


@pytest.mark.parametrize(
    ("dialect", "settings", "expected"),
    [
        ("chat", {"temperature": 0, "max_completion_tokens": 9}, {"temperature": 0.0, "max_tokens": 9}),
        ("chat", {"stream": True, "n": 2, "seed": 7}, {"stream": True, "choice.count": 2, "seed": 7}),
        ("chat", {"temperature": "SECRET", "seed": 2**70, "n": True, "top_p": None}, {}),
        ("chat", {"response_format": {"type": "text"}}, {"type": "text"}),
        ("responses", {"text": {"format": {"type": "json_object"}}}, {"type": "json"}),
        ("anthropic", {"max_tokens": 9, "top_k": 5}, {"max_tokens": 9, "top_k": 5.0}),
        ("bedrock", {"inferenceConfig": {"maxTokens": 9, "topP": 0.5}}, {"max_tokens": 9, "top_p": 0.5}),
        ("gemini", {"generationConfig": {"responseMimeType": "application/json"}}, {"type": "json"}),
    ],
)
def test_the_requests_numbers_and_the_type_of_output(dialect, settings, expected, wire):
    request = DIALECTS[dialect].request([user("Hello")]) | {"model": "m"} | settings
    on_the_wire = send(wire, request=request, reply=DIALECTS[dialect].reply(STORY[4]))
    for found in (on_the_wire, wire.call(request, None).span.attributes):
        asked = {
            key.split(".", 2)[2]: repr(value)
            for key, value in found.items()
            if key.startswith(("gen_ai.request.", "gen_ai.output.")) and key != "gen_ai.request.model"
        }
        assert asked == {key: repr(value) for key, value in expected.items()}
