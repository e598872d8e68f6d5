"""Files are read with the cycle collector off, so a cycle would hold what was parsed until the end."""

import gc

import pytest

from otel_capture.cli.audit import audit
from otel_capture.report.analysis.summary import report_on
from tests.report.input.test_formats import EXPORTS, LAYOUTS, pipeline, printed  # noqa: F401
from tests.report.input.test_reading import CLEAN, FIRST, SECOND, any_length  # noqa: F401

FILES = {
    **{f"{maker}, {name}": write(each) for maker, each in EXPORTS.items() for name, write in LAYOUTS.items()},
    "clean": CLEAN,
    "cut short": FIRST[:-40] + "\n" + SECOND,
    "not JSON": FIRST.replace('"spanId"', "spanId") + SECOND,
    "a bad span": CLEAN.replace('"spanId"', '"spanid"'),
    "junk": FIRST + "Thinking {hard}...\n{}\n" + SECOND,
}
COMMANDS = {"report": report_on, "audit": lambda files: audit(files, [], lambda step, size: None)}


@pytest.fixture(params=COMMANDS)
def garbage(request, tmp_path):
    """The number of new objects that are left after so many copies of a text were read."""

    def count(text, copies):
        (path := tmp_path / "spans.json").write_text(f"{text}\n" * copies)
        gc.collect(0)
        COMMANDS[request.param]([str(path)])
        return len(gc.get_objects(0))

    gc.disable()
    yield count
    gc.enable()


@pytest.mark.usefixtures("any_length")
@pytest.mark.parametrize("file", FILES)
def test_a_longer_file_leaves_no_more_garbage(garbage, file):
    assert garbage(FILES[file], 1) >= garbage(FILES[file], 20) - 10


@pytest.mark.usefixtures("any_length")
def test_nor_does_more_of_the_console_exporters_output(garbage, pipeline):  # noqa: F811
    assert garbage(printed(pipeline), 1) >= garbage(printed(pipeline), 20) - 10
