"""Where the proxy's spans go."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from opentelemetry.trace import TracerProvider

from ...installation import install
from ...processors import wire_call
from ...processors.sdk.configuration import new_configured_provider


@contextmanager
def tracing(variables: Mapping[str, str]) -> Iterator[TracerProvider]:
    """A provider that exports by the ``OTEL_*`` variables, and is flushed at the end of the block."""
    with _environment_with(variables):
        # The proxy shows each call to `wire/exchange` itself, so no HTTP client needs patching.
        provider = install(new_configured_provider(), wire=False, every_span=True)
    try:
        yield provider
    finally:
        wire_call.abandon_all()  # calls are still open if a second signal has cut the wait for them short
        provider.shutdown()


@contextmanager
def _environment_with(variables: Mapping[str, str]) -> Iterator[None]:
    before = {name: os.environ[name] for name in variables if name in os.environ}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name in variables:
            del os.environ[name]
        os.environ.update(before)
