import pkgutil
from importlib import import_module

import pytest
from opentelemetry.semconv._incubating import attributes as conventions

from tests.conversations import GENAI, user
from tests.privacy.strangers import forget_every_library
from tests.tracing import Pipeline

PROSE = "SECRET words " * 20
NOTE = {"note": "SECRET"}


@pytest.mark.parametrize(
    "scope",
    [
        "agent_framework",
        "agent_runtime InProcessRuntime",
        "autogen SingleThreadedAgentRuntime",
        "fastmcp",
        "gcp.vertex.agent",
        "livekit-agents",
        "llamaindex.opentelemetry.tracer",
        "mcp-python-sdk",
        "mlflow.tracing.provider",
        "openlit.instrumentation.mcp",
        "opentelemetry.instrumentation.botocore.bedrock-runtime",
        "opentelemetry.instrumentation.chromadb",
        "opentelemetry.instrumentation.mcp.instrumentation",
        "semantic_kernel.functions.kernel_function",
        "strands.telemetry.tracer",
    ],
)
def test_a_frameworks_span_needs_no_key_and_cannot_be_spared(scope):
    assert "SECRET" not in Pipeline(spare="*").span(NOTE, scope).span.to_json()


@pytest.mark.parametrize("scope", ["mcp_shop", "haystacks", "opentelemetry.instrumentation.botocore"])
def test_a_scope_that_only_looks_alike_is_ordinary(scope):
    assert Pipeline().span(NOTE, scope).span.attributes == NOTE


@pytest.mark.parametrize("spare", [None, "application"])
def test_haystack_is_known_under_the_applications_scope(spare):
    pipeline = Pipeline(spare=spare)
    assert "SECRET" not in pipeline.span({"haystack.agent.input": "SECRET"}).span.to_json()
    pipeline.tracer.start_span("haystack.agent.step.llm", attributes=NOTE).end()
    assert "SECRET" not in pipeline.last().span.to_json()


@pytest.mark.parametrize("every_span", [False, True])
@pytest.mark.parametrize(
    "baggage", [{}, {"gen_ai.conversation.id": "c"}, {"traceloop.association.properties.tenant_id": "t"}]
)
def test_a_spared_span_is_untouched_even_with_an_id(every_span, baggage, caplog):
    fields = {"note": PROSE, **baggage}
    pipeline = Pipeline(every_span=every_span, spare="billing, shop.*")
    assert pipeline.span(fields, "shop.orders").span.attributes == fields
    assert not caplog.messages
    assert ("note" in pipeline.span(fields, "shops").span.attributes) == (not every_span)


@pytest.mark.parametrize(
    "marked",
    [
        {"attributes": NOTE | GENAI.attributes([user("SECRET")])},
        {"attributes": NOTE | {"gen_ai.operation.name": "chat", "gen_ai.request.model": "m"}},
        {"attributes": NOTE | {"gen_ai.tool.call.arguments": "SECRET"}},
        {"attributes": NOTE | {"input.value": "SECRET"}},
        {"attributes": NOTE | {"gen_ai.conversation.id": PROSE}},
        {"attributes": {}, "events": [("gen_ai.user.message", {"content": "SECRET"})]},
        {"attributes": {}, "events": [("note", {"gen_ai.prompt": "SECRET"})]},
    ],
)
def test_a_call_or_content_is_filtered_in_a_spared_scope(marked):
    assert "SECRET" not in Pipeline(spare="application").span(**marked).span.to_json()


def test_prose_on_an_unfiltered_span_gets_one_warning_for_each_scope_and_key(caplog):
    pipeline = Pipeline()
    for scope in ("one", "one", "two"):
        fields = {"message": PROSE, "short": "SECRET", "db.statement": PROSE}
        assert pipeline.span(fields, scope).span.attributes == fields
    pipeline.span({PROSE: PROSE}, "two", events=[("chunk", {"parts": PROSE.split()})])
    assert [message.split("'")[1:4:2] for message in caplog.messages] == [
        ["message", "one"],
        ["message", "two"],
        ["...", "two"],
        ["parts", "two"],
    ]
    assert "every_span" in caplog.text and "spare" in caplog.text and "SECRET" not in caplog.text


def test_endless_keys_do_not_flood_the_log(caplog):
    pipeline = Pipeline()
    for start in range(0, 600, 100):
        pipeline.span({f"documents.{number}": PROSE for number in range(start, start + 100)})
    assert len(caplog.messages) == 256


def test_a_library_that_we_never_met_is_filtered_by_every_span_or_else_named(monkeypatch, caplog):
    forget_every_library(monkeypatch.setattr)
    fields = GENAI.attributes([user(PROSE)])
    assert "SECRET" not in Pipeline(every_span=True).span(fields, "openinference.x").span.to_json()
    assert not caplog.messages
    assert "SECRET" in Pipeline().span(fields, "openinference.x").span.to_json()
    assert "'gen_ai.input.messages' of the scope 'openinference.x'" in caplog.text


# The rest of these namespaces holds names and numbers. A new key fails the test until it is judged.
CONTENT = """
    gen_ai.agent.description gen_ai.completion gen_ai.evaluation.explanation gen_ai.input.messages
    gen_ai.output.messages gen_ai.prompt gen_ai.request.stop_sequences gen_ai.retrieval.documents
    gen_ai.retrieval.query.text gen_ai.system_instructions gen_ai.tool.call.arguments gen_ai.tool.call.result
    gen_ai.tool.definitions gen_ai.tool.description mcp.resource.uri
"""
NUMBERS = "_tokens count seed penalty stream temperature top_k top_p score.value time_to_first_chunk"


def test_the_genai_conventions_keep_all_but_their_content():
    modules = [m.name for m in pkgutil.iter_modules(conventions.__path__)]
    keys = {
        key
        for module in modules
        if module.startswith(("gen_ai", "mcp", "openai"))
        for name, key in vars(import_module(f"{conventions.__name__}.{module}")).items()
        if name.isupper()
    }
    fields = {key: 1 if key.endswith(tuple(NUMBERS.split())) else "word" for key in keys}
    kept = Pipeline().span(fields | {"gen_ai.retrieval.top_k": 3}).span.attributes
    assert len(keys) > 40 and "gen_ai.retrieval.top_k" in kept
    assert keys - kept.keys() == keys & set(CONTENT.split())


def test_every_span_keeps_the_standard_names_and_no_statement_url_or_payload():
    names = {"db.system.name": "a", "rpc.method": "b", "url.scheme": "c", "messaging.destination.name": "d"}
    content = "db.query.text db.statement url.full url.path url.query http.target messaging.kafka.message.key"
    fields = names | dict.fromkeys(content.split(), "SECRET") | {"db.query.parameter.0": 1234}
    kept = Pipeline(every_span=True).span(fields).span.attributes
    assert kept == names | {"otel_capture.count.removed_fields": 8}
