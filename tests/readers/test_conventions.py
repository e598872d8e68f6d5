"""Spans and log records that follow the GenAI conventions, in each of their forms."""

import json

import pytest
from opentelemetry import context
from opentelemetry.sdk.trace import SpanLimits

from otel_capture import conversation_digest
from tests.conversations import CHAT, GENAI, STORY, TOOLS, model, user
from tests.tracing import Pipeline

try:
    from opentelemetry.logs import LogRecord
    from opentelemetry.sdk.logs import _internal as sdk_logs
    from opentelemetry.sdk.logs.export import InMemoryLogRecordExporter, SimpleLogRecordProcessor
except ImportError:  # before 1.46
    from opentelemetry._logs import LogRecord
    from opentelemetry.sdk._logs import _internal as sdk_logs
    from opentelemetry.sdk._logs.export import InMemoryLogRecordExporter, SimpleLogRecordProcessor

SAYS, REPLY = STORY[:7], STORY[7]
CALL = {"gen_ai.operation.name": "chat"}
DETAILS = "gen_ai.client.inference.operation.details"


def fingerprints(row):
    return {name: value for name, value in row.items() if name.startswith(("fingerprint.", "status"))}


@pytest.fixture
def expected():
    return fingerprints(Pipeline().call(CHAT.request(SAYS), CHAT.reply(REPLY)))


def message_events():
    for message in CHAT.request(SAYS)["messages"]:
        body = {**message, "id": message.get("tool_call_id")}
        yield f"gen_ai.{message['role']}.message", {key: value for key, value in body.items() if value}
    yield "gen_ai.choice", {"index": 0, "finish_reason": "tool_calls", "message": CHAT.message(REPLY)}


class Logged(Pipeline):
    def __init__(self, concurrent=False):
        multi = sdk_logs.ConcurrentMultiLogRecordProcessor() if concurrent else None
        self.records = InMemoryLogRecordExporter()
        self.logs = sdk_logs.LoggerProvider(shutdown_on_exit=False, multi_log_record_processor=multi)
        self.logs.add_log_record_processor(SimpleLogRecordProcessor(self.records))
        super().__init__(logger_provider=self.logs)

    def emit(self, name, body=None, attributes=None, scope="application"):
        record = LogRecord(event_name=name, body=body, attributes=attributes, context=context.get_current())
        self.logs.get_logger(scope).emit(record)

    def exported(self):
        return [(r.log_record.body, dict(r.log_record.attributes)) for r in self.records.get_finished_logs()]


def test_attributes_as_json(expected):
    assert fingerprints(Pipeline().span(GENAI.attributes(SAYS, REPLY, TOOLS))) == expected


def test_instructions_as_bare_text(expected):
    attributes = GENAI.attributes(SAYS, REPLY) | {"gen_ai.system_instructions": SAYS[0].text}
    assert fingerprints(Pipeline().span(attributes)) == expected


def test_attributes_as_structured_values(expected):
    attributes = GENAI.attributes(SAYS, REPLY, TOOLS, write=lambda value: value)
    if "gen_ai.input.messages" not in Pipeline([]).span(attributes).span.attributes:
        pytest.skip("this SDK does not take structured span attributes")
    assert fingerprints(Pipeline().span(attributes)) == expected


def test_a_details_event(expected):
    assert fingerprints(Pipeline().span(CALL, events=[(DETAILS, GENAI.attributes(SAYS, REPLY))])) == expected


def test_an_event_for_each_message(expected):
    events = [(name, {"gen_ai.event.content": json.dumps(body)}) for name, body in message_events()]
    assert fingerprints(Pipeline().span(CALL, events=events)) == expected
    assert Pipeline(limits=SpanLimits(max_events=5)).span(CALL, events=events)["status"] == "incomplete"


def test_one_event_for_the_prompt_and_one_for_the_completion(expected):
    events = [
        ("gen_ai.content.prompt", {"gen_ai.prompt": json.dumps(CHAT.request(SAYS)["messages"])}),
        ("gen_ai.content.completion", {"gen_ai.completion": json.dumps([CHAT.message(REPLY)])}),
    ]
    assert fingerprints(Pipeline().span({"gen_ai.system": "openai"}, events=events)) == expected


@pytest.mark.parametrize("concurrent", [False, True])
@pytest.mark.parametrize("form", ["details", "per message"])
def test_log_records_give_their_messages_to_the_span_and_lose_them(form, concurrent, expected):
    pipeline = Logged(concurrent)
    with pipeline.tracer.start_as_current_span("chat", attributes=CALL):
        if form == "details":
            pipeline.emit(DETAILS, attributes=GENAI.attributes(SAYS, REPLY, write=lambda value: value))
        else:
            for name, body in message_events():
                pipeline.emit(name, body)
    assert fingerprints(pipeline.last()) == expected
    assert pipeline.exported() and "Lisbon" not in str(pipeline.exported())


def test_only_genai_log_records_are_filtered():
    pipeline = Logged()
    pipeline.emit(None, "Paid", {"card": "1234"})
    pipeline.emit(None, "SECRET", {"gen_ai.request.model": "m", "exception.message": "SECRET"})
    pipeline.emit(None, "SECRET", scope="litellm")
    assert pipeline.exported() == [
        ("Paid", {"card": "1234"}),
        (None, {"gen_ai.request.model": "m", "otel_capture.count.removed_fields": 2}),
        (None, {"otel_capture.count.removed_fields": 1}),
    ]


def test_a_call_without_messages_says_once_which_setting_gives_them(caplog):
    pipeline = Pipeline()
    events = [("gen_ai.user.message", {"gen_ai.system": "openai"})]
    assert [pipeline.span(CALL)["status"], pipeline.span(CALL, events=events)["status"]] == ["no_content"] * 2
    assert caplog.text.count("Switch its content capture on") == 1


@pytest.mark.parametrize("operation", ["invoke_agent", "embeddings", "execute_tool"])
def test_other_operations_are_no_calls_and_lose_their_text(operation):
    row = Pipeline().span(GENAI.attributes(SAYS) | {"gen_ai.operation.name": operation})
    assert row.keys() == {"count.removed_fields"} and "Lisbon" not in row.span.to_json()


@pytest.mark.parametrize(
    ("messages", "status"),
    [
        ("SECRET", "error"),
        ('{"role": "SECRET"}', "error"),
        ('["SECRET"]', "error"),
        ('[{"role": "user", "parts": [{"type": "text", "content": "SECRET', "incomplete"),
        ('[{"role": "user", "parts": [{"type": "text"}]}]', "incomplete"),
        (7, "error"),
    ],
)
def test_bad_messages_give_a_status_and_no_digest(messages, status, caplog):
    row = Pipeline().span(CALL | {"gen_ai.input.messages": messages})
    verdicts = {"lineage.status": "unknown", "cache.status": "unreported", "cost.status": "unknown"}
    assert row == {"status": status, "source": "span", **verdicts, "count.removed_fields": 1}
    assert "SECRET" not in row.span.to_json() + caplog.text


@pytest.mark.parametrize("limit", [10, 40, 70, 200, 400, 1024, 5000])
def test_under_a_length_limit_a_digest_is_right_or_absent(limit):
    whole = Pipeline().span(GENAI.attributes(SAYS, REPLY, TOOLS))
    row = Pipeline(limits=SpanLimits(max_attribute_length=limit)).span(GENAI.attributes(SAYS, REPLY, TOOLS))
    assert row["status"] == ("ok" if limit == 5000 else "incomplete")
    assert all(whole[name] == value for name, value in row.items() if name.startswith(("fing", "replay")))


def test_a_cut_reply_leaves_the_requests_digests():
    says = [user("a")]
    row = Pipeline(key=False, limits=SpanLimits(max_attribute_length=200)).span(
        GENAI.attributes(says, model("b" * 300))
    )
    assert (row["status"], row["fingerprint.conversation"]) == (
        "incomplete",
        conversation_digest(CHAT.request(says)),
    )
    assert "fingerprint.next_history" not in row


def test_dropped_attributes_may_have_been_content():
    attributes = GENAI.attributes(SAYS, REPLY, TOOLS)
    row = Pipeline(limits=SpanLimits(max_span_attributes=len(attributes) - 1)).span(attributes)
    assert row["status"] == "incomplete" and "fingerprint.conversation" not in row


@pytest.mark.parametrize("reason", ["error", None, ""])
def test_an_abandoned_stream_has_no_reply(reason):
    partial = json.dumps([{**GENAI.message(REPLY), "finish_reason": reason}])
    row = Pipeline().span(GENAI.attributes(SAYS) | {"gen_ai.output.messages": partial})
    assert row["status"] == "ok" and "fingerprint.conversation" in row
    assert not row.keys() & {"fingerprint.next_history", "fingerprint.next_assistant", "count.output_chars"}
