"""The part of `otel-capture run` that runs inside the application.

Read `startup/sitecustomize.py` first. It waits until the application imports something that we watch, and
then calls `start` below.

- If the application has a tracer provider, we call `install` on it. One that is not the SDK's we leave alone.
- If it has none, ours filters every span, and exports only if the `OTEL_*` variables ask for that.
- An instrumentation that the application starts itself takes the place of one that we switched on.
- The SDK cannot configure itself once the main thread has ended. So we miss the calls of a thread that
  imports its HTTP library only then.
"""

from collections.abc import Callable
from fnmatch import fnmatchcase
from importlib import import_module
from typing import Any

from ...history import ring
from ...installation import install_for_a_report
from ...processors import ownership, wire_call
from ...processors.sdk import unsampled
from ...processors.sdk.provider_watch import ProviderWatch
from ...processors.span_file import keep_unsampled_calls
from ...readers import READERS
from ...wire import switch
from .instrumentations import Instrumentations
from .rewrites import RewritePrinter


def start(after_import: Callable[[str, Callable[[], None]], None]) -> None:
    """Guard every tracer provider that the process makes, and read its model calls."""
    watch = ProviderWatch(_install_for_every_call, _traces_calls)
    watch.start()
    unsampled.watch_libraries()
    switch.choose(watch if switch.is_wanted(None) else None)
    wire_call.abandon_all_at_exit()  # there may be no provider yet by then
    ownership.count_as_one_trace()
    ring.watchers.append(RewritePrinter())
    Instrumentations(watch).start(after_import)
    _load_what_a_span_needs()


def _install_for_every_call(provider: object, **arguments: Any) -> None:
    keep_unsampled_calls(install_for_a_report(provider, **arguments))


def _traces_calls(scope: str) -> bool:
    globs = ("otel_capture", *(glob for reader in READERS for glob in reader.scopes))
    return any(fnmatchcase(scope, glob) for glob in globs)


def _load_what_a_span_needs() -> None:
    """Later, a module of the application's, such as `calendar.py`, could stand in for one that these need."""
    import_module("opentelemetry.exporter.otlp.proto.common.trace_encoder")
    import_module("google.protobuf.json_format")
    import_module("...processors.sdk.configuration", __name__)
