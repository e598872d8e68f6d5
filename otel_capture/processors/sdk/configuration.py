"""A global tracer provider, made by the SDK's own reading of the ``OTEL_*`` variables."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from opentelemetry import trace
from opentelemetry.sdk import _configuration as sdk
from opentelemetry.sdk import environment_variables as variables
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider

from ... import settings

_ENDPOINTS = variables.OTEL_EXPORTER_OTLP_TRACES_ENDPOINT, variables.OTEL_EXPORTER_OTLP_ENDPOINT
_PROTOCOLS = variables.OTEL_EXPORTER_OTLP_TRACES_PROTOCOL, variables.OTEL_EXPORTER_OTLP_PROTOCOL


def set_configured_provider() -> None:
    if os.environ.get("OTEL_CONFIG_FILE"):
        with _or_no_export("OTEL_CONFIG_FILE"):
            if not hasattr(variables, "OTEL_CONFIG_FILE"):
                raise RuntimeError("this release of opentelemetry-sdk reads no such file")
            sdk._OTelSDKConfigurator().configure()  # type: ignore[no-untyped-call]
    else:
        _configure_traces()
    if isinstance(trace.get_tracer_provider(), trace.ProxyTracerProvider):
        trace.set_tracer_provider(_plain_provider())


def new_configured_provider() -> trace.TracerProvider:
    """The same provider, caught on its way to becoming the global one. No other thread may be setting one."""
    caught: list[trace.TracerProvider] = []
    set_provider = trace._set_tracer_provider
    trace._set_tracer_provider = lambda tracer_provider, log: caught.append(tracer_provider)
    try:
        set_configured_provider()
    finally:
        trace._set_tracer_provider = set_provider
    return caught[0] if caught else _plain_provider()


def _plain_provider() -> TracerProvider:
    try:
        return TracerProvider()
    except RuntimeError:  # the SDK finds the resource in a thread pool, and none starts once `__main__` ends
        return TracerProvider(resource=Resource.get_empty())


def _configure_traces() -> None:
    """Set up tracing alone. The SDK's full configurator would also set a global meter and logger."""
    exporters: dict[str, Any] = {}
    default = "none" if settings.file() and not any(map(os.environ.get, _ENDPOINTS)) else "otlp"
    for name in (os.environ.get("OTEL_TRACES_EXPORTER") or default).lower().replace(" ", "").split(","):
        if name == "otlp" and not any(map(os.environ.get, _PROTOCOLS)):
            name = "otlp_proto_http"  # the specification's default; the SDK's is gRPC
        if name not in ("", "none"):
            with _or_no_export(f"The exporter {name}"):
                exporters |= sdk._import_exporters([sdk._get_exporter_entry_point(name, "traces")], [], [])[0]
    with _or_no_export("The SDK's configuration"):
        ids = sdk._import_id_generator(sdk._get_id_generator())
        sdk._init_tracing(exporters, id_generator=ids, sampler=sdk._import_sampler(sdk._get_sampler()))


@contextmanager
def _or_no_export(what: str) -> Iterator[None]:
    """Turn a bad setting into a warning. The application still starts, and we choose no exporter in its
    place.
    """
    try:
        yield
    except Exception as error:
        settings.warn_once(f"{what} cannot be used, so no span is exported through it: {error}")
