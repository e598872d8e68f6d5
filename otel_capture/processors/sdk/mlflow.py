"""MLflow makes a tracer provider of its own, at its first span and after each change of its settings."""

import sys
from collections.abc import Callable
from importlib.util import find_spec
from typing import Any

from ...settings import warn_once
from . import providers

_guard: Callable[[Any], object] | None = None


def watch_mlflow(guard: Callable[[Any], object]) -> None:
    """Call ``guard`` with each provider of MLflow's that exports over OTLP. This does not import MLflow.

    A provider that only uploads to MLflow's own server keeps its text, because MLflow's evaluations read it
    back.
    """
    global _guard
    if "mlflow" in sys.modules or find_spec("mlflow"):
        is_first, _guard = _guard is None, guard
        if is_first:
            import wrapt

            wrapt.register_post_import_hook(_watch, "mlflow.tracing.provider")


def _watch(module: Any) -> None:
    try:
        holder = module.provider
        set_provider = holder.set

        def set_guarded_provider(tracer_provider: Any) -> None:
            _guard_if_exporting(tracer_provider)
            set_provider(tracer_provider)

        holder.set = set_guarded_provider
        _guard_if_exporting(holder.get())
    except Exception as error:
        warn_once(f"Text is not removed from the spans of this release of MLflow ({type(error).__name__})")


def _guard_if_exporting(provider: Any) -> None:
    kinds = (type(processor).__name__ for processor in providers.span_processors(provider))
    if _guard is not None and "OtelSpanProcessor" in kinds:
        _guard(provider)
