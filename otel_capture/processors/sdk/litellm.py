"""By default, LiteLLM's ``otel`` callback writes each call onto the application's span.

That span would then count as a GenAI span, and lose its own attributes.
"""

import os
from functools import cache
from types import ModuleType

import wrapt

_OWN_SPAN = "USE_OTEL_LITELLM_REQUEST_SPAN"


@cache
def watch_litellm() -> None:
    """Once LiteLLM is imported, have it make its own spans, unless the user has set its variable."""
    wrapt.register_post_import_hook(_ask_for_own_spans, "litellm")


def _ask_for_own_spans(_: ModuleType) -> None:
    os.environ.setdefault(_OWN_SPAN, "true")
