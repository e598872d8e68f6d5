"""A global tracer or meter provider, made by the SDK's own reading of the ``OTEL_*`` variables."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from uuid import uuid4

from opentelemetry import trace
from opentelemetry.sdk import _configuration as sdk
from opentelemetry.sdk import environment_variables as variables
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider

from ... import settings

_ENDPOINTS = variables.OTEL_EXPORTER_OTLP_TRACES_ENDPOINT, variables.OTEL_EXPORTER_OTLP_ENDPOINT
_PROTOCOLS = variables.OTEL_EXPORTER_OTLP_TRACES_PROTOCOL, variables.OTEL_EXPORTER_OTLP_PROTOCOL
_METRICS_PROTOCOLS = variables.OTEL_EXPORTER_OTLP_METRICS_PROTOCOL, variables.OTEL_EXPORTER_OTLP_PROTOCOL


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
    for name in _exporter_names("OTEL_TRACES_EXPORTER", default, _PROTOCOLS):
        with _or_no_export(f"The exporter {name}"):
            exporters |= sdk._import_exporters([sdk._get_exporter_entry_point(name, "traces")], [], [])[0]
    with _or_no_export("The SDK's configuration"):
        ids = sdk._import_id_generator(sdk._get_id_generator())
        sdk._init_tracing(exporters, id_generator=ids, sampler=sdk._import_sampler(sdk._get_sampler()))


def set_configured_meter_provider() -> None:
    """Make one with the exporters in ``OTEL_METRICS_EXPORTER``, unless there are none."""
    exporters: dict[str, Any] = {}
    for name in _exporter_names("OTEL_METRICS_EXPORTER", "none", _METRICS_PROTOCOLS):
        with _or_no_export(f"The exporter {name}", "metric"):
            exporters |= sdk._import_exporters([], [sdk._get_exporter_entry_point(name, "metrics")], [])[1]
    if exporters:
        with _or_no_export("The SDK's configuration", "metric"):
            # The totals of two processes must not pass for one series. Newer SDKs set this id themselves.
            instance = Resource({"service.instance.id": str(uuid4())})
            sdk._init_metrics(exporters, instance.merge(Resource.create()))


def _exporter_names(variable: str, default: str, protocols: tuple[str, ...]) -> Iterator[str]:
    for name in (os.environ.get(variable) or default).lower().replace(" ", "").split(","):
        if name == "otlp" and not any(map(os.environ.get, protocols)):
            yield "otlp_proto_http"  # the specification's default; the SDK's is gRPC
        elif name not in ("", "none"):
            yield name


@contextmanager
def _or_no_export(what: str, signal: str = "span") -> Iterator[None]:
    """Turn a bad setting into a warning. The application still starts, and we choose no exporter in its
    place.
    """
    try:
        yield
    except Exception as error:
        settings.warn_once(f"{what} cannot be used, so no {signal} is exported through it: {error}")
