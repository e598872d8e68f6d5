import pytest

from tests.tracing import Pipeline, Row
from tests.wire.endpoint import serve_script


class WirePipeline(Pipeline):
    def __init__(self, **options):
        super().__init__(wire=True, **options)  # or a later pipeline would get the calls

    def spans(self):
        return self.exporter.get_finished_spans()

    def rows(self):
        return [Row(span) for span in self.spans() if "otel_capture.status" in span.attributes]

    def exported(self):
        return "".join(span.to_json() for span in self.spans())


def digests(row):
    return {name: value for name, value in row.items() if name.startswith(("fingerprint.", "replay."))}


def usage(row):
    return {key: value for key, value in row.span.attributes.items() if key.startswith("gen_ai.usage.")}


def assert_as_model_call(row, request, reply, model=None):
    direct = Pipeline().call(request, reply, model=model)
    assert (row["status"], row["source"]) == ("ok", "wire")
    assert (digests(row), usage(row)) == (digests(direct), usage(direct))


@pytest.fixture
def wire(caplog):
    yield WirePipeline()
    assert "could not be traced" not in "".join(record.message for record in caplog.get_records("call"))


@pytest.fixture
def endpoint():
    with serve_script() as served:
        yield served
