"""Inside each Python of a run: guard its providers, and trace the clients that it imports."""

import inspect
import sys
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import partial, wraps
from importlib.metadata import EntryPoint, entry_points
from typing import Any

from ...readers import READERS
from ...redaction.recognition import is_genai_scope
from ...sdk.provider_watch import ProviderWatch
from ...settings import warn_once
from . import notes
from .clients import CLIENTS
from .imports import after_import

# Of several instrumentations for one client, the first of these is used.
_PREFERRED = ("opentelemetry.instrumentation.genai.", "openinference.", "")
# OpenLLMetry would skip a request with an image, and add a header to each.
_CONSTRUCTOR_OPTIONS = {"upload_base64_image": None, "enable_trace_context_propagation": False}
_PYDANTIC_AI = "pydantic_ai"


def start(install: Callable[..., object]) -> None:
    watch = ProviderWatch(install, _traces_calls)
    watch.start()
    Instrumentations(watch).start()
    notes.note(notes.STARTED, sys.executable)


def _traces_calls(scope: str) -> bool:
    globs = ("otel_capture", *(glob for reader in READERS for glob in reader.scopes))
    return any(fnmatchcase(scope, glob) for glob in globs)


class Instrumentations:
    """At most one for each client. The application's own takes the place of ours."""

    def __init__(self, watch: ProviderWatch) -> None:
        self._watch = watch
        self._installed = _installed()
        self._ours: dict[str, Any] = {}
        self._theirs: set[str] = set()

    def start(self) -> None:
        waiting: dict[str, Callable[[], None]] = {
            CLIENTS[name].module if name in CLIENTS else name: partial(self._trace, name)
            for name in (*CLIENTS, *self._installed)
        }
        waiting[_PYDANTIC_AI] = self._trace_pydantic_ai
        after_import(waiting)
        with suppress(ImportError):  # then no instrumentation is installed either
            self._yield_to_the_application()

    def _trace(self, client: str) -> None:
        if client in self._theirs:
            return
        for entry in self._installed.get(client, ()):
            try:
                self._ours[client] = self._switch_on(entry.load())
            except Exception as error:
                notes.note(notes.BROKEN, entry.dist.name if entry.dist else entry.module, str(error))
            else:
                return notes.note(notes.TRACED, client)
        notes.note(notes.UNTRACED, client)

    def _switch_on(self, kind: Any) -> Any:
        accepted = inspect.signature(kind.__init__).parameters
        instrumentor = kind(
            **{name: value for name, value in _CONSTRUCTOR_OPTIONS.items() if name in accepted}
        )
        if not instrumentor.is_instrumented_by_opentelemetry:
            (hook,) = entry_points(group="opentelemetry_genai_completion_hook", name="otel_capture")
            instrumentor.instrument(
                tracer_provider=self._watch,
                completion_hook=hook.load()(),
                exclusive_processor=False,  # or OpenInference would remove the Agents SDK's other processors
                raise_exception_on_conflict=True,
            )
        return instrumentor

    def _trace_pydantic_ai(self) -> None:
        """Its instrumentation is built in."""
        try:
            library = sys.modules[_PYDANTIC_AI]
            library.Agent.instrument_all(library.InstrumentationSettings(tracer_provider=self._watch))
        except Exception as error:
            notes.note(notes.BROKEN, _PYDANTIC_AI, str(error))
        else:
            notes.note(notes.TRACED, _PYDANTIC_AI)

    def _yield_to_the_application(self) -> None:
        """Otherwise its own `instrument` would be refused, and its provider and options go unused."""
        from opentelemetry.instrumentation.instrumentor import BaseInstrumentor

        instrument = BaseInstrumentor.instrument

        @wraps(instrument)
        def take_over(instrumentor: Any, **options: Any) -> Any:
            if options.get("tracer_provider") is not self._watch:
                try:
                    self._step_back(type(instrumentor).__module__, options.get("logger_provider"))
                except Exception as error:
                    warn_once(f"An instrumentation could not be handed over ({type(error).__name__})")
            return instrument(instrumentor, **options)

        BaseInstrumentor.instrument = take_over  # type: ignore[method-assign,assignment]

    def _step_back(self, module: str, logger_provider: Any) -> None:
        if logger_provider is not None:
            self._watch.guard_logs(logger_provider)
        for client, entries in self._installed.items():
            if any(f"{module}.".startswith(f"{entry.module}.") for entry in entries):
                self._theirs.add(client)
                notes.note(notes.TRACED, client)
                if ours := self._ours.pop(client, None):
                    ours.uninstrument()


def _installed() -> dict[str, list[EntryPoint]]:
    """The GenAI instrumentations of each client, best first. The spans of any other would keep their text."""
    found = defaultdict(list)
    for entry in sorted(entry_points(group="opentelemetry_instrumentor"), key=_rank):
        if is_genai_scope(entry.module) and entry.name != "otel_capture":
            found[entry.name.replace("-", "_")].append(entry)
    return dict(found)


def _rank(entry: EntryPoint) -> int:
    return next(rank for rank, prefix in enumerate(_PREFERRED) if entry.module.startswith(prefix))
