"""`otel-capture run` puts this folder on PYTHONPATH, so each Python under the command imports this first.

That may be any Python, with or without otel-capture, and it must run as it would without us. So this file
imports only what Python has loaded already. It loads otel-capture when the program imports an HTTP library,
OpenTelemetry, or a client that has an instrumentation.
"""

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from importlib.machinery import ModuleSpec
    from types import FrameType
    from typing import Any

_WATCHED = (
    "httpx",
    "httpx2",
    "aiohttp",
    "urllib3",
    "urllib.request",
    "grpc",
    "opentelemetry.trace",
    "otel_capture",
)
_MODEL_CLIENTS = ("openai", "anthropic", "google.genai", "litellm", "ollama", "mistralai", "cohere")
_WITHOUT_US = ", so its calls are not recorded. Install it there, or use `otel-capture run --proxy`\n"
# We import or patch these packages, so we cannot start while one of them is half loaded.
_NEEDED_WHOLE = ("httpx", "aiohttp", "urllib3", "opentelemetry", "otel_capture")


class ImportWatch:
    """A finder on ``sys.meta_path`` that runs an action once a module has been imported.

    It wraps neither ``__import__`` nor a loader. A frame of ours on the stack would become the place that a
    module's ``DeprecationWarning`` blames, and Python would then hide that warning.
    """

    def __init__(self) -> None:
        self._actions: dict[str, list[Callable[[], None]]] = {}

    def after_import(self, name: str, action: "Callable[[], None]") -> None:
        if name in sys.modules:
            action()
        else:
            self._actions.setdefault(name, []).append(action)

    def find_spec(self, name: str, path: "Any" = None, target: "Any" = None) -> "ModuleSpec | None":
        if name not in self._actions:
            return None
        spec = _find_spec(name, path, sys.meta_path[sys.meta_path.index(self) + 1 :])
        if spec is not None:
            _when_loaded(spec, lambda: self._run_actions(name))
        return spec

    def _run_actions(self, name: str) -> None:
        if name in sys.modules:  # else its import failed
            for action in self._actions.pop(name, ()):
                action()


def _find_spec(name: str, path: "Any", finders: "list[Any]") -> "ModuleSpec | None":
    specs = (finder.find_spec(name, path) for finder in finders if hasattr(finder, "find_spec"))
    return next(filter(None, specs), None)


def _when_loaded(spec: "Any", action: "Callable[[], None]") -> None:
    """Python sets a spec's ``_initializing`` to false when the module's code has run."""
    kind: Any = type(spec)

    def set_attribute(spec: "Any", name: str, value: object) -> None:
        try:
            if name == "_initializing" and not value:
                spec.__class__ = kind
                action()
        finally:
            kind.__setattr__(spec, name, value)

    spec.__class__ = type(kind.__name__, (kind,), {"__setattr__": set_attribute})


def _after_loading(is_awaited: "Callable[[ModuleSpec], bool]", action: "Callable[[], None]") -> None:
    """Run the action once the awaited modules that this thread is in the middle of have been loaded."""
    outermost = None
    frame: FrameType | None = sys._getframe()
    while frame is not None:
        spec: Any = frame.f_globals.get("__spec__")
        if frame.f_code.co_name == "<module>" and getattr(spec, "_initializing", False) and is_awaited(spec):
            outermost = spec
        frame = frame.f_back
    if outermost is None:
        action()
    else:
        _when_loaded(outermost, action)


def _start_soon() -> None:
    _after_loading(_is_needed_whole, _start)


def _is_needed_whole(spec: "ModuleSpec") -> bool:
    """We may need any standard module too, such as `http.cookiejar`, which imports `urllib.request`."""
    return spec.name.startswith(_NEEDED_WHOLE) or spec.name.partition(".")[0] in sys.stdlib_module_names


def _after_client_import(name: str, action: "Callable[[], None]") -> None:
    """An instrumentation imports much of its library, so no installed library may be half loaded."""
    _watch.after_import(name, lambda: _after_loading(lambda spec: "-packages" in (spec.origin or ""), action))


def _start() -> None:
    global _has_started
    if _has_started:
        return
    _has_started = True
    try:
        _with_the_standard_library(_load_and_start)
    except Exception as error:
        _note("unable", repr(error))


def _load_and_start() -> None:
    from otel_capture.cli.autoload import start

    start(_after_client_import)


def _with_the_standard_library(load: "Callable[[], None]") -> None:
    """A script may have its own `calendar.py`. It keeps that one, and ``load`` gets the standard one."""
    folder = sys.path[0] or "."
    files = set(os.listdir(folder)) if os.path.isdir(folder) and sys.path[0] not in _path_at_start else set()
    own = {
        name
        for name in sys.stdlib_module_names
        if name + ".py" in files
        or (name in files and os.path.exists(os.path.join(folder, name, "__init__.py")))
    } - _modules_at_start
    if not own:
        return load()

    def take_out() -> "dict[str, Any]":
        return {name: sys.modules.pop(name) for name in list(sys.modules) if name.partition(".")[0] in own}

    theirs, first = take_out(), sys.path.pop(0)
    try:
        load()
    finally:
        sys.path.insert(0, first)
        take_out()
        sys.modules.update(theirs)


def _note(kind: str, reason: str = "") -> None:
    """Write a line as `notes.py` does."""
    try:
        with open(os.environ["OTEL_CAPTURE_RUN_NOTES"], "ab") as notes:
            notes.write(os.fsencode("\t".join((kind, sys.executable, reason)) + "\n"))
    except (KeyError, OSError):
        pass


def _run_the_hidden_sitecustomize() -> None:
    folder = os.path.dirname(__file__)
    sys.path[:] = [path for path in sys.path if path != folder]
    ours = sys.modules.pop("sitecustomize")
    try:
        __import__("sitecustomize")
    except ImportError as error:
        if error.name != "sitecustomize":
            raise
    finally:
        sys.modules.setdefault("sitecustomize", ours)


def _say_that_we_are_missing() -> None:
    """The user should hear this before the calls are paid for."""
    global _has_started
    if not _has_started and sys.stderr is not None:
        _has_started = True
        sys.stderr.write("otel-capture: it is not installed in " + sys.executable + _WITHOUT_US)


def _begin_watching() -> None:
    if _find_spec("otel_capture", None, sys.meta_path) is None:
        sys.meta_path.insert(0, _watch)
        for name in _MODEL_CLIENTS:
            _watch.after_import(name, _say_that_we_are_missing)
        return _note("unable", "it is not installed")
    _note("started")
    sys.meta_path.insert(0, _watch)
    for name in (*_WATCHED, *filter(None, os.environ.get("OTEL_CAPTURE_RUN_CLIENTS", "").split(","))):
        _watch.after_import(name, _start_soon)


_watch, _has_started = ImportWatch(), False
try:
    _run_the_hidden_sitecustomize()
finally:
    _path_at_start, _modules_at_start = list(sys.path), set(sys.modules)
    _begin_watching()
