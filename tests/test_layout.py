"""The folders show the layers."""

import ast
import re
import sys
from collections import Counter
from importlib.util import resolve_name
from pathlib import Path

import pytest

import otel_capture
from tests.conversations import GENAI, STORY
from tests.tracing import Pipeline

PACKAGE = Path(otel_capture.__file__).parent
SOURCES = {path.relative_to(PACKAGE): path.read_text() for path in PACKAGE.rglob("*.py")}
# From the top down. A module names its own layer and those below it.
LAYERS = [
    "cli testing",  # `testing` gives the report, so it stands above that
    "report",
    "__init__ installation instrumentor direct",
    "wire",
    "processors",
    "readers",
    "history",
    "privacy",
    "calls",
    "attributes settings errors",
]
DEPTH = {name: depth for depth, names in enumerate(LAYERS) for name in names.split()}
INNER_LAYERS = {
    "report": ["render", "analysis", "reading", "linking", "pricing", "input", "model"],
    "history": ["cache", "tokens", "lineage", "ring"],
}
FOREIGN = {"record.trace_id", "writer.write"}  # of the SDK's log record, and of aiohttp's writer
LAZY = {("__init__", "otel_capture.testing")}  # `otel_capture.testing` works without an import of its own


def imports(sources, folder=""):
    """Yield each module or package directly in `folder`, with each dotted name that it imports in any way."""
    for path, source in sources.items():
        if not path.is_relative_to(folder):
            continue
        home = path.relative_to(folder).parts[0].removesuffix(".py")
        package = ".".join((PACKAGE.name, *path.parts[:-1]))
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.Import):
                yield from ((home, alias.name) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                module = resolve_name("." * node.level + (node.module or ""), package)
                yield from ((home, f"{module}.{alias.name}") for alias in node.names)
            elif isinstance(node, ast.Call) and re.search("import|sys.modules", ast.unparse(node.func)):
                names = [each.value for each in node.args if isinstance(each, ast.Constant)]
                yield from ((home, resolve_name(name, package)) for name in names if isinstance(name, str))


def upward_imports(sources):
    ours = {(home, name) for home, name in imports(sources) if name.startswith("otel_capture.")}
    return [(home, name) for home, name in ours - LAZY if DEPTH[name.split(".")[1]] < DEPTH[home]]


def hidden_by_any(sources):
    """Find each name of type `Any` on which a lower layer uses a method that only a higher one defines."""
    trees = {path: ast.parse(source) for path, source in sources.items()}
    lowest = {}
    for path, tree in trees.items():
        classes = [node for node in ast.walk(tree) if isinstance(node, ast.ClassDef)]
        for method in (node for each in classes for node in each.body if isinstance(node, ast.FunctionDef)):
            lowest[method.name] = max(lowest.get(method.name, 0), depth_of(path))
    built_in = {name for kind in (str, bytes, list, dict, set, re.Match) for name in dir(kind)}
    found = []
    for path, tree in trees.items():
        annotated = [node for node in ast.walk(tree) if isinstance(node, (ast.arg, ast.AnnAssign))]
        untyped = {
            node.arg if isinstance(node, ast.arg) else ast.unparse(node.target).rpartition(".")[2]
            for node in annotated
            if node.annotation and re.match(r"'?Any\b", ast.unparse(node.annotation))
        }
        for node in ast.walk(tree):
            if isinstance(node, ast.Attribute) and node.attr not in built_in:
                owner = ast.unparse(node.value).rpartition(".")[2]
                if owner in untyped and lowest.get(node.attr, len(LAYERS)) < depth_of(path):
                    found.append((str(path), f"{owner}.{node.attr}"))
    return found


def depth_of(path):
    return DEPTH[path.parts[0].removesuffix(".py")]


def test_the_package_has_these_layers_and_no_other():
    assert {path.parts[0].removesuffix(".py") for path in SOURCES} == DEPTH.keys()


def test_no_lower_layer_names_a_higher_one():
    assert len(list(imports(SOURCES))) > 1000
    assert upward_imports(SOURCES) == []
    assert {use for _, use in hidden_by_any(SOURCES)} <= FOREIGN


@pytest.mark.parametrize(
    "source",
    [
        "from ..wire import exchange",
        "def late():\n    import otel_capture.wire.exchange",
        "if TYPE_CHECKING:\n    from ..wire.exchange import Exchange",
        "import_module('..wire.exchange', __package__)",
        "sys.modules.get('otel_capture.wire')",
        "def settle(exchange: Any):\n    exchange.respond(200)",
        "class State:\n    exchange: 'Any | None'\n\nstate.exchange.respond(200)",
    ],
)
def test_the_checks_find_each_way_to_name_one(source):
    sources = {path: text for path, text in SOURCES.items() if path.name == "exchange.py"}
    sources[Path("processors/new.py")] = source
    assert upward_imports(sources) or hidden_by_any(sources)


@pytest.mark.parametrize("folder", INNER_LAYERS)
def test_imports_point_down_within_a_folder(folder):
    depth = INNER_LAYERS[folder].index
    prefix = f"otel_capture.{folder}."
    ours = {(home, name.split(".")[2]) for home, name in imports(SOURCES, folder) if name.startswith(prefix)}
    assert len(ours) > 3
    assert [(home, used) for home, used in ours if depth(used) < depth(home)] == []


def test_nothing_below_the_processors_knows_opentelemetry():
    users = {home for home, name in imports(SOURCES) if name.startswith("opentelemetry")}
    assert max(users, key=DEPTH.get) == "processors"


def test_no_two_classes_share_a_name():
    nodes = [node for source in SOURCES.values() for node in ast.walk(ast.parse(source))]
    names = Counter(node.name.lstrip("_") for node in nodes if isinstance(node, ast.ClassDef))
    assert [name for name, count in names.items() if count > 1] == []


def test_a_call_of_an_official_instrumentation_meets_only_its_reader():
    pipeline, attributes, files = Pipeline(), GENAI.attributes(STORY[:2], STORY[2]), set()
    sys.setprofile(lambda frame, *_: files.add(Path(frame.f_code.co_filename)))
    try:
        row = pipeline.span(attributes, "opentelemetry.instrumentation.genai.openai")
    finally:
        sys.setprofile(None)
    readers = {path.stem for path in files if path.parent == PACKAGE / "readers"}
    assert row["status"] == "ok" and "semconv" in readers and len(readers) <= 5
