"""A report on spans that were recorded without otel-capture has the links and tokens of one with it."""

import json

from google.protobuf.json_format import MessageToDict
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from otel_capture.cli.main import main
from tests.matrix import conversation as said
from tests.matrix import runs
from tests.matrix.calls import spans_of
from tests.matrix.cases import each
from tests.matrix.setups import MODEL_SETUPS

TOKENS = ("input_tokens", "output_tokens", "model")
CACHE = ("cached_tokens", "written_tokens", "cache_status")
LINKS = ("capture", "status", "changes", "parent")


def export(run, path):
    """Write the run's traces as OTLP JSON. A body of another signal decodes to spans that the run lacks."""
    known = {span.span_id for span in run.backend.spans}
    with path.open("w") as file:
        for body in run.backend.bodies:
            if any(bytes.fromhex(span_id) in body for span_id in known):
                try:
                    request = ExportTraceServiceRequest.FromString(body)
                except Exception:
                    continue
                scopes = [scope for entry in request.resource_spans for scope in entry.scope_spans]
                if all(span.span_id.hex() in known for scope in scopes for span in scope.spans):
                    print(json.dumps(MessageToDict(request)), file=file)
    return str(path)


def calls_by_play(run, report):
    calls = {
        call["span_id"]: call for conversation in report["conversations"] for call in conversation["calls"]
    }
    found = {}
    for play in run.exchanges:
        own = [calls[span.span_id] for span in spans_of(run, play) if span.span_id in calls]
        places = {call["span_id"]: place for place, call in enumerate(own)}
        found[play] = [call | {"parent": places.get(call["parent_span_id"])} for call in own]
    return found


@each("name", MODEL_SETUPS)
def test_the_report_is_the_same_without_us_or_says_what_it_lacks(name, tmp_path, capsys):
    def report(kind, *options):
        assert main(["report", export(runs.result(name, kind), tmp_path / kind), *options]) == 0
        return "".join(capsys.readouterr())

    shown = report(runs.BARE, "--html", str(tmp_path / "page.html"))
    as_json = report(runs.BARE, "--json")
    assert said.MARKER not in shown + as_json + (tmp_path / "page.html").read_text()
    bare = calls_by_play(runs.result(name, runs.BARE), json.loads(as_json))
    captured = calls_by_play(runs.result(name, runs.CAPTURED), json.loads(report(runs.CAPTURED, "--json")))
    everything = [call for calls in bare.values() for call in calls]
    fields = {*TOKENS, *CACHE, *LINKS}
    if not any(call["capture"] == "ok" for call in everything):
        assert "without messages on their span" in " ".join(shown.split())
        fields -= {*LINKS, "cache_status"}
    if all(call["cache_status"] == "unreported" for call in everything):
        assert "No cache figure on" in shown
        fields -= {*CACHE}
    # A library may end no span for an abandoned stream. Then only the client's own can tell of the call.
    for play in filter(captured.get, captured):
        compared = fields
        if any(call["capture"] == "incomplete" for call in bare[play]):
            assert "were cut or masked" in " ".join(shown.split())
            compared = fields - {*LINKS, "cache_status"}
        found, expected = (
            [{key: call[key] for key in compared} for call in run[play]] for run in (bare, captured)
        )
        assert found == expected, play
