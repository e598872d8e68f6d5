import json
from pathlib import Path

import pytest
from opentelemetry.trace import Link, Status, StatusCode

from otel_capture.cli.main import main
from tests.conversations import GENAI, model, user
from tests.report.conftest import Result
from tests.report.crafted import as_jaeger, call, document, key_values, lines
from tests.report.input.test_formats import printed
from tests.report.test_real_spans import exported
from tests.tracing import Pipeline

PROSE = "s3cr3t words " * 20


@pytest.fixture
def audit(capsys, tmp_path):
    def run(content, *options):
        Path(file := tmp_path / "spans").write_text(content, encoding="utf-8")
        result = Result(main(["audit", str(file), *options]), *capsys.readouterr())
        assert "s3cr3t" not in result.out + result.err
        return result

    return run


def places(result):
    return {(each["place"], each["key"]) for each in result.json["findings"]}


def logs(*records, scope="app"):
    return {"resourceLogs": [{"scopeLogs": [{"logRecords": list(records), "scope": {"name": scope}}]}]}


@pytest.mark.parametrize("written", [exported, printed])
def test_prose_is_found_in_every_part_of_a_span(audit, written):
    pipeline = Pipeline(processors=())
    with pipeline.trace() as other:
        links = [Link(other.get_span_context(), {"why": PROSE})]
    fields = {"one": PROSE, "many": PROSE.split(), PROSE: 1, "my s3cr3t key": PROSE, "short": PROSE[:200]}
    with pipeline.tracer.start_as_current_span(PROSE, links=links, attributes=fields) as span:
        span.add_event(PROSE, {"said": PROSE})
        span.set_status(Status(StatusCode.ERROR, PROSE))
    result = audit(written(pipeline), "--json")
    assert places(result) == {
        *(("attribute", key) for key in ("one", "many", "(not shown)")),
        *((place, None) for place in ("name", "attribute key", "event name", "status description")),
        ("event", "said"),
        ("link", "why"),
    }
    assert result.status == audit(written(pipeline)).status == 1


@pytest.mark.parametrize(
    ("scope", "fields", "cure", "options"),
    [
        ("app", GENAI.attributes([user(PROSE)], model("OK"), ()), "install()", {}),
        ("a.new.library", {"conversation": PROSE}, "EVERY_SPAN", {"every_span": True}),
    ],
)
def test_the_cure_that_it_names_passes_the_audit(audit, scope, fields, cure, options):
    without, cured = Pipeline(processors=()), Pipeline(**options)
    for pipeline in (without, cured):
        pipeline.span(fields, scope)
    before, after = audit(exported(without)), audit(exported(cured))
    assert (before.status, after.status) == (1, 0)
    assert cure in before.out and after.out.startswith("No prose in 1 span")


@pytest.mark.parametrize("form", [dict, as_jaeger, lambda otlp: {"trace": otlp}])
def test_it_counts_by_scope_and_key(audit, form):
    spans = [call(str(n), others={f"llm.input_messages.{n}.content": PROSE + "x" * n}) for n in range(3)]
    (finding,) = audit(lines(form(document(*spans, scope="lib"))), "--json").json["findings"]
    assert finding | {"cure": ""} == {
        "signal": "span",
        "scope": "lib",
        "place": "attribute",
        "key": "llm.input_messages.0.content",
        "cure": "",
        "count": 3,
        "chars": 783,
        "longest": 262,
    }


def test_log_records_are_read_and_a_scope_is_not_quoted_either(audit):
    nested = {"kvlistValue": {"values": key_values({"content": PROSE})}}
    records = {"body": nested, "eventName": "gen_ai.user.message"}, {"attributes": key_values({"a": PROSE})}
    result = audit(lines(logs(*records, {"body": {"stringValue": "fine"}}, scope="my s3cr3t")), "--json")
    assert (result.status, result.json["log_records"]) == (1, 3)
    cures = {each["place"]: each["cure"] for each in result.json["findings"]}
    assert "install()" in cures["body"] and "logging call" in cures["attribute"]


def test_a_log_record_from_the_console_is_read(audit):
    record = {"body": {"content": PROSE}, "severity_number": 9, "instrumentation_scope": {"name": "lib"}}
    (finding,) = audit(json.dumps(record, indent=4), "--json").json["findings"]
    assert (finding["signal"], finding["scope"], finding["chars"]) == ("log", "lib", len(PROSE))


@pytest.mark.parametrize(("scope", "status"), [("flask", 0), ("opentelemetry.instrumentation.openai", 1)])
def test_standard_keys_are_no_prose_but_a_models_error_is(audit, scope, status):
    error = {"name": "exception", "attributes": key_values({"exception.message": PROSE})}
    span = {"name": "GET", "attributes": key_values({"db.query.text": PROSE}), "events": [error]}
    assert audit(lines(document(span, scope=scope))).status == status


@pytest.mark.parametrize(("key", "status"), [("note", 0), ("gen_ai.input.messages", 1)])
def test_a_spared_scope_passes_but_not_its_genai_content(audit, key, status):
    spans = lines(document({"attributes": key_values({key: PROSE})}, scope="shop.cart"))
    assert audit(spans, "--spare", "bank, shop.*").status == status


@pytest.mark.parametrize(
    ("content", "status"),
    [("", 2), (lines(document({})) + PROSE, 3), (lines(document({}, {"attributes": {"a": PROSE}})), 3)],
)
def test_what_it_could_not_read_does_not_pass(audit, content, status):
    assert audit(content).status == status
