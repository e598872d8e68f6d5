"""What Langfuse does beside its spans: it masks without a trace, and uploads media by its own route."""

import os
import sys
from collections.abc import Mapping
from functools import cache, wraps
from types import ModuleType
from typing import Any

import wrapt

from ...settings import warn_once

_UPLOAD = "LANGFUSE_MEDIA_UPLOAD_ENABLED"


def may_be_masked(attributes: Mapping[str, Any]) -> bool:
    """A ``mask`` function leaves no trace on the span, so only Langfuse's clients can say."""
    if "langfuse.observation.type" not in attributes:
        return False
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
