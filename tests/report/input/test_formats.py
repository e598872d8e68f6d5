"""The same spans give the same report, whoever wrote them down."""

import io
import json

import pytest
from opentelemetry.sdk.trace.export import ConsoleSpanExporter

from tests.history.cache.agents import Agent
from tests.report.crafted import as_jaeger, lines
from tests.report.input.test_reading import CLEAN, ONE_DOCUMENT, any_length  # noqa: F401
from tests.report.test_real_spans import exported

RESOURCES = ONE_DOCUMENT["resourceSpans"]
GRAFANA = json.loads(
    json.dumps(RESOURCES)
    .replace('"scopeSpans"', '"instrumentationLibrarySpans"')
    .replace('"scope"', '"instrumentationLibrary"'),
    object_hook=lambda entry: {k: float(v) if k.endswith("UnixNano") else v for k, v in entry.items()},
)
EXPORTS = {
    "Tempo 1": [{"batches": RESOURCES}],
    "Tempo 2": [{"trace": ONE_DOCUMENT, "metrics": {"inspectedBytes": "1"}}],
    "Grafana's download": [{"batches": GRAFANA}],
    "Jaeger's API": [{"result": ONE_DOCUMENT}],
    "Jaeger's API, in chunks": [{"result": {"resourceSpans": [entry]}} for entry in RESOURCES],
    "Jaeger's UI": [as_jaeger(ONE_DOCUMENT)],
}
LAYOUTS = {
    "lines": lambda documents: lines(*documents),
    "pretty": lambda documents: "\n".join(json.dumps(each, indent=2) for each in documents),
    "a list": lambda documents: json.dumps(documents, indent=4, sort_keys=True),
}


@pytest.mark.usefixtures("any_length")
@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("maker", EXPORTS)
def test_a_backends_export_gives_the_report_of_the_file(report, maker, layout):
    assert report(LAYOUTS[layout](EXPORTS[maker]), "--json") == report(CLEAN, "--json")


@pytest.fixture(scope="module")
def pipeline():
    agent = Agent()
    agent.call()
    agent.call(0, says=[*agent.history[:1], *agent.history[2:]])
    agent.fail()
    with agent.pipeline.trace():
        return agent.pipeline


def printed(pipeline, **options):
    ConsoleSpanExporter(out=(out := io.StringIO()), **options).export(pipeline.exporter.get_finished_spans())
    return out.getvalue()


def timeless(result):
    """The console exporter rounds times to the microsecond, whereas the report truncates them."""
    return [
        call
        | {"start": call["start"][:19], "duration_seconds": round(call["duration_seconds"])}
        | {"idle_seconds": call["idle_seconds"] and round(call["idle_seconds"], -3)}
        for call in result.calls
    ], result.json["totals"]


@pytest.mark.usefixtures("any_length")
@pytest.mark.parametrize("options", [{}, {"formatter": lambda span: span.to_json(None) + "\n"}])
def test_the_console_exporters_output_gives_the_report_of_the_file(report, pipeline, options):
    result = report(printed(pipeline, **options), "--json")
    assert (result.status, result.err) == (0, "")
    assert timeless(result) == timeless(report(exported(pipeline), "--json"))
    assert [call["error"] for call in result.calls] == [None, None, "ConnectionError"]
    assert result.calls[1]["changes"] == ["items_removed"]


def test_what_the_agent_printed_between_its_spans_is_counted_in_one_message(report, pipeline):
    result = report(printed(pipeline).replace("\n}\n", "\n}\nThinking {hard}...\n"), "--json")
    assert (result.status, len(result.calls), result.err.count("\n")) == (3, 3, 1)
    assert "Thinking" not in result.err + result.out
