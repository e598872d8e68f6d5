"""The folders show the layers."""

import ast
import sys
from collections import Counter
from importlib import import_module
from importlib.util import resolve_name
from pathlib import Path

import pytest

import otel_capture
from tests.conversations import GENAI, STORY
from tests.tracing import Pipeline

PACKAGE = Path(otel_capture.__file__).parent
TREES = {path.relative_to(PACKAGE): ast.parse(path.read_bytes()) for path in PACKAGE.rglob("*.py")}
# From the top down. A module imports from its own layer and from those below it.
LAYERS = [
    "__init__ direct instrumentor testing",
    "report",
    "autoload",
    "installation",
    "fingerprint replay exchanges errors",
    "wire",
    "processors",
    "sdk",
    "redaction",
    "readers",
    "cache",
    "lineage",
    "ring",
    "call",
    "digests",
    "dialects",
    "items",
    "attributes settings guard",
]
DEPTH = {name: depth for depth, names in enumerate(LAYERS) for name in names.split()}
# The same for report/, except that names on one line may not import each other.
REPORT_LAYERS = [
    "__init__ cli",
    "audit run",
    "proxy",
    "arguments output progress",
    "render",
    "analysis",
    "linking",
    "pricing",
    "input",
    "model",
]
REPORT_DEPTH = {name: depth for depth, names in enumerate(REPORT_LAYERS) for name in names.split()}


def imports(folder=""):
    """Yield each module or package directly in `folder`, with each dotted name that it imports."""
    for path, tree in TREES.items():
        if not path.is_relative_to(folder):
            continue
        home = path.relative_to(folder).parts[0].removesuffix(".py")
        package = ".".join((PACKAGE.name, *path.parts[:-1]))
        for node in ast.walk(tree):
            if isinstance(node, ast.Import):
                yield from ((home, alias.name) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                module = resolve_name("." * node.level + (node.module or ""), package)
                yield from ((home, f"{module}.{alias.name}") for alias in node.names)


def test_imports_point_down():
    ours = [(home, name) for home, name in imports() if name.startswith("otel_capture.")]
    assert len(ours) > 100
    assert [(home, name) for home, name in ours if DEPTH[name.split(".")[1]] < DEPTH[home]] == []


def test_imports_point_down_within_the_report():
    ours = {
        (home, name.split(".")[2])
        for home, name in imports("report")
        if name.startswith("otel_capture.report.")
    }
    assert len(ours) > 20
    upward = [
        (home, used) for home, used in ours if used != home and REPORT_DEPTH[used] <= REPORT_DEPTH[home]
    ]
    assert upward == []


def test_few_modules_lie_loose_in_the_report():
    assert len(list(PACKAGE.glob("report/*.py"))) <= 6


def test_only_the_upper_layers_know_opentelemetry():
    users = {home for home, name in imports() if name.startswith("opentelemetry")}
    assert max(users, key=DEPTH.get) == "sdk"


def test_few_modules_lie_at_the_top():
    assert len(list(PACKAGE.glob("*.py"))) <= 14


def test_no_two_classes_share_a_name():
    nodes = [node for tree in TREES.values() for node in ast.walk(tree)]
    names = Counter(node.name.lstrip("_") for node in nodes if isinstance(node, ast.ClassDef))
    assert [name for name, count in names.items() if count > 1] == []


@pytest.mark.parametrize(
    "name",
    [
        "errors.IncompleteError",
        "errors.ShapeError",
        "errors.TooLargeError",
        "errors.UnsupportedItemError",
        "exchanges.capture_exchange",
        "fingerprint.conversation_digest",
        "instrumentor.OtelCaptureInstrumentor",
        "processors.counts.CountsOnlyProcessor",
        "processors.fingerprint.FingerprintProcessor",
        "processors.lineage.LineageProcessor",
        "processors.logs.CountsOnlyLogProcessor",
        "processors.replay.ReplaySummaryProcessor",
        "processors.ring.ExchangeRingProcessor",
        "replay.replay_context",
        "report.cli.main",
    ],
)
def test_a_released_path_still_leads_there(name):
    module, _, member = name.rpartition(".")
    assert callable(getattr(import_module(f"otel_capture.{module}"), member))


def test_a_call_of_an_official_instrumentation_meets_only_its_reader():
    pipeline, attributes, files = Pipeline(), GENAI.attributes(STORY[:2], STORY[2]), set()
    sys.setprofile(lambda frame, *_: files.add(Path(frame.f_code.co_filename)))
    try:
        row = pipeline.span(attributes, "opentelemetry.instrumentation.genai.openai")
    finally:
        sys.setprofile(None)
    readers = {path.stem for path in files if path.parent == PACKAGE / "readers"}
    assert row["status"] == "ok" and "semconv" in readers and len(readers) <= 5
