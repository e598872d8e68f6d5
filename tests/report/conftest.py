import json
import re
from dataclasses import dataclass
from pathlib import Path

import pytest

from otel_capture.cli.main import main
from tests.report.crafted import document, lines, span_id
from tests.report.simulated import PRICE_FILE


@dataclass
class Result:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def prose(self):
        """The output, wherever its lines were broken."""
        return " ".join(self.out.split())

    @property
    def calls(self):
        return [call for conversation in self.json["conversations"] for call in conversation["calls"]]

    def __getitem__(self, name):
        """The record of the crafted call with this name."""
        (found,) = (call for call in self.calls if call["span_id"] == span_id(name))
        return found


@pytest.fixture
def command(capsys, tmp_path, monkeypatch):
    """Run `otel-capture report` in an empty folder."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("FORCE_COLOR", raising=False)
    return lambda *arguments: Result(main(["report", *arguments]), *capsys.readouterr())


@pytest.fixture
def wide(monkeypatch):
    """A terminal in which no cell of a table wraps."""
    monkeypatch.setenv("COLUMNS", "250")


@pytest.fixture
def report(command):
    """Run the command on one file with this content."""

    def run(content, *options):
        Path("spans.jsonl").write_bytes(content if isinstance(content, bytes) else content.encode())
        return command("spans.jsonl", *options)

    return run


@pytest.fixture
def linked(report):
    """The JSON report of these spans."""
    return lambda *spans: report(lines(document(*spans)), "--json")


@pytest.fixture
def billed(report):
    """Run the command with the simulated providers' prices."""

    def run(spans, *options):
        Path("prices.csv").write_text(PRICE_FILE)
        result = report(spans, "--prices", "prices.csv", *options)
        # The file has a row for each provider, and most tests use only one.
        result.err = re.sub(r".* of the price file priced no call.*\n", "", result.err)
        return result

    return run
