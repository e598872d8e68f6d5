"""Close the ways by which MLflow, Langfuse and LiteLLM would get around our processors."""

import os
import sys
from collections.abc import Callable
from functools import cache, wraps
from importlib.util import find_spec
from types import ModuleType
from typing import Any

import wrapt

from ...settings import warn_once
from . import providers

_UPLOAD = "LANGFUSE_MEDIA_UPLOAD_ENABLED"
_OWN_SPAN = "USE_OTEL_LITELLM_REQUEST_SPAN"

_guard: Callable[[Any], object] | None = None


def watch_mlflow(guard: Callable[[Any], object]) -> None:
    """Call ``guard`` with each provider of MLflow's that exports over OTLP. This does not import MLflow.

    MLflow makes a provider at its first span and after each change of its settings. One that only uploads to
    MLflow's own server keeps its text, because MLflow's evaluations read it back.
    """
    global _guard
    if "mlflow" in sys.modules or find_spec("mlflow"):
        is_first, _guard = _guard is None, guard
        if is_first:
            wrapt.register_post_import_hook(_watch_mlflows_provider, "mlflow.tracing.provider")


def _watch_mlflows_provider(module: ModuleType) -> None:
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


def has_langfuse_mask() -> bool:
    """A ``mask`` function leaves no trace on the span, so only Langfuse's clients can say."""
    manager = getattr(sys.modules.get("langfuse._client.resource_manager"), "LangfuseResourceManager", None)
    clients = tuple(getattr(manager, "_instances", {}).values())
    return any(getattr(client, "mask", None) for client in clients)


@cache
def watch_langfuse() -> None:
    """Keep Langfuse from uploading the media of prompts and replies, unless the user has set its variable.

    Setting the variable ourselves would come too late, as ``Langfuse()`` reads it. It would also stop the
    uploads that the application asks for, such as those to a data set.
    """
    wrapt.register_post_import_hook(_hold_media_back, "langfuse._task_manager.media_manager")


def _hold_media_back(module: ModuleType) -> None:
    try:
        upload = module.MediaManager._find_and_process_media
    except AttributeError:
        warn_once(f"This release of Langfuse may upload the images in your prompts. Set {_UPLOAD}=false.")
        return

    @wraps(upload)
    def upload_if_asked(*arguments: object, **options: object) -> object:
        if options.get("field") in ("input", "output") and "data" in options and _UPLOAD not in os.environ:
            return options["data"]
        return upload(*arguments, **options)

    module.MediaManager._find_and_process_media = upload_if_asked


@cache
def watch_litellm() -> None:
    """Once LiteLLM is imported, have it make its own spans, unless the user has set its variable.

    Else it writes each call onto the application's span, which would then lose its own attributes.
    """
    wrapt.register_post_import_hook(_ask_for_own_spans, "litellm")


def _ask_for_own_spans(_: ModuleType) -> None:
    os.environ.setdefault(_OWN_SPAN, "true")
