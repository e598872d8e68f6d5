"""Switch on the installed instrumentations of clients that the wire cannot see, such as those on gRPC."""

import inspect
from collections import defaultdict
from collections.abc import Callable
from functools import partial, wraps
from importlib.metadata import EntryPoint, entry_points
from typing import Any

from ...privacy.recognition import is_genai_scope
from ...processors.sdk import spans
from ...processors.sdk.provider_watch import ProviderWatch
from ...processors.span_state import state_of
from ...readers import semconv
from ...readers.view import Event
from ...settings import warn_once
from . import notes

# Clients have the names that their instrumentations have as entry points. The wire sees all that these send.
_ON_THE_WIRE = frozenset(
    {"anthropic", "bedrock", "google_genai", "groq", "litellm", "mistralai", "ollama", "together"}
    | {"openai", "openai_agents"}
)
# Given a completion hook, an official instrumentation reads the request before the client does, and so would
# use up an iterator of messages. These frameworks take their messages as a list.
_TAKE_LISTS = frozenset({"agno", "dspy", "langchain", "llama_index", "qwen_agent", "smolagents"})
# The module of a client, where that has another name.
_MODULES = {"langchain": "langchain_core", "google_generativeai": "google.generativeai"}
# Of several instrumentations for one client, the first of these is used.
_PREFERRED = ("opentelemetry.instrumentation.genai.", "openinference.", "")
# OpenLLMetry would skip a request with an image, and add a header to each.
_CONSTRUCTOR_OPTIONS = {"upload_base64_image": None, "enable_trace_context_propagation": False}
_DETAILS = "gen_ai.client.inference.operation.details"


def client_modules() -> dict[str, str]:
    """The module of each client that has an instrumentation for us to switch on."""
    return {client: _MODULES.get(client, client) for client in _installed()}


class Instrumentations:
    """At most one for each client. The application's own takes the place of ours."""

    def __init__(self, watch: ProviderWatch) -> None:
        self._watch = watch
        self._installed = _installed()
        self._ours: dict[str, Any] = {}
        self._theirs: set[str] = set()

    def start(self, after_import: Callable[[str, Callable[[], None]], None]) -> None:
        self._yield_to_the_application()
        for client in self._installed:
            after_import(_MODULES.get(client, client), partial(self._trace, client))

    def _trace(self, client: str) -> None:
        if client in self._theirs:
            return
        for entry in self._installed.get(client, ()):
            try:
                self._ours[client] = self._switch_on(client, entry.load())
            except Exception as error:
                notes.note(notes.BROKEN, entry.dist.name if entry.dist else entry.module, str(error))
            else:
                return

    def _switch_on(self, client: str, kind: Any) -> Any:
        accepted = inspect.signature(kind.__init__).parameters
        instrumentor = kind(
            **{name: value for name, value in _CONSTRUCTOR_OPTIONS.items() if name in accepted}
        )
        if not instrumentor.is_instrumented_by_opentelemetry:
            instrumentor.instrument(
                tracer_provider=self._watch,
                completion_hook=MessageHook() if client in _TAKE_LISTS else None,
                exclusive_processor=False,  # or OpenInference would remove the Agents SDK's other processors
                raise_exception_on_conflict=True,
            )
        return instrumentor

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
                    warn_once(
                        f"The application could not take over an instrumentation ({type(error).__name__})"
                    )
            return instrument(instrumentor, **options)

        BaseInstrumentor.instrument = take_over  # type: ignore[method-assign,assignment]

    def _step_back(self, module: str, logger_provider: Any) -> None:
        if logger_provider is not None:
            self._watch.guard_logs(logger_provider)
        for client, entries in self._installed.items():
            if any(f"{module}.".startswith(f"{entry.module}.") for entry in entries):
                self._theirs.add(client)
                if ours := self._ours.pop(client, None):
                    ours.uninstrument()


def _installed() -> dict[str, list[EntryPoint]]:
    """The GenAI instrumentations of each client, best first. The spans of any other would keep their text."""
    found = defaultdict(list)
    for entry in sorted(entry_points(group="opentelemetry_instrumentor"), key=_rank):
        client = entry.name.replace("-", "_")
        if is_genai_scope(entry.module) and client != "otel_capture" and client not in _ON_THE_WIRE:
            found[client].append(entry)
    return dict(found)


def _rank(entry: EntryPoint) -> int:
    return next(rank for rank, prefix in enumerate(_PREFERRED) if entry.module.startswith(prefix))


class MessageHook:
    """A completion hook: it gets an official instrumentation's messages while content capture stays off.

    It leaves them beside the span, where the reader looks for log records.
    """

    def on_completion(
        self,
        *,
        inputs: object,
        outputs: object,
        system_instruction: object,
        tool_definitions: object = None,
        span: object = None,
        **_: object,
    ) -> None:
        recording = spans.unwrap_span(span)
        if recording is not None and (inputs or system_instruction):
            fields = {
                semconv.INPUT: inputs,
                semconv.OUTPUT: outputs,
                semconv.INSTRUCTIONS: system_instruction,
                semconv.TOOLS: tool_definitions or [],
            }
            state_of(recording).logs.append(Event(_DETAILS, fields))
