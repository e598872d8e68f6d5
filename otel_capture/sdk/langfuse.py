"""What Langfuse knows of a span and does not write on it."""

import sys
from collections.abc import Mapping
from typing import Any


def may_be_masked(attributes: Mapping[str, Any]) -> bool:
    """A ``mask`` function leaves no trace on the span, so only Langfuse's clients can say."""
    if "langfuse.observation.type" not in attributes:
        return False
    manager = getattr(sys.modules.get("langfuse._client.resource_manager"), "LangfuseResourceManager", None)
    clients = tuple(getattr(manager, "_instances", {}).values())
    return any(getattr(client, "mask", None) for client in clients)
