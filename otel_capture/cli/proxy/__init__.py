"""A local proxy that reads model calls, for agents that are not written in Python.

Read `forwarding.py` first: it takes one request to the upstream and its reply back, and shows both to
`wire/exchange`. `server.py` listens and stops. This file is the command `otel-capture proxy`.
"""

import os
import socket
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from opentelemetry.trace import TracerProvider

from ... import settings
from ...calls.digests.incremental import PREFIXES
from ...calls.items.printable import printable
from ...installation import install
from ...processors import wire_call
from ...processors.sdk.configuration import new_configured_provider
from ...processors.span_file import keep_unsampled_calls
from ...report.model.errors import Failure, require_extra
from ..destination import SPANS, Destination
from ..output import say
from ..signals import interrupted_by_signals
from . import open_files
from .upstream import Upstream, parse_upstream

LOOPBACK = "127.0.0.1"
GRACE_SECONDS = 25  # for running calls to finish. Kubernetes kills a process 30 seconds after SIGTERM
# Three times the usual size. The usual memo cannot hold 200 long conversations at once.
_MEMO_BYTES = 192 * 2**20
EXTRA = ("aiohttp", "brotli", "zstandard")


def proxy(url: str, address: tuple[str, int], output: str | None) -> int:
    """Forward to ``url`` until SIGTERM, SIGHUP or Ctrl-C."""
    require_extra("proxy", EXTRA)
    upstream = parse_upstream(url)
    if output:
        Destination(Path(output), SPANS).create()
    with listen(*address) as listener:
        host, port = listener.getsockname()[:2]
        if upstream.port == port and upstream.host in (host, "localhost"):
            raise Failure("the upstream is the proxy's own address; choose another with --listen")
        PREFIXES.resize(_MEMO_BYTES)
        variables = {settings.FILE: output} if output else {}
        with interrupted_by_signals(), proxying({listener: upstream}, variables):
            open_files.raise_limit()
            with suppress(KeyboardInterrupt):
                say(f"listening on http://{f'[{host}]' if ':' in host else host}:{port}")
                while True:
                    time.sleep(1)
            say(f"stopping; running calls have {GRACE_SECONDS} seconds to finish")
    return 0


@contextmanager
def proxying(upstreams: Mapping[socket.socket, Upstream], variables: Mapping[str, str]) -> Iterator[None]:
    """Forward from each socket to its upstream during the block. ``variables`` go before the user's."""
    from .server import serving  # it needs the extra

    with (
        open_files.restoring_limit(),
        _tracing(variables) as provider,
        serving(upstreams, provider, GRACE_SECONDS),
    ):
        yield


def listen(host: str, port: int) -> socket.socket:
    """With no host it is loopback, and with the port 0 any free one."""
    host = host or LOOPBACK
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        reason = os.strerror(error.errno) if error.errno and error.errno > 0 else "the host is not known"
        raise Failure(f"cannot listen on port {port} of {printable(host)}: {reason}") from None


@contextmanager
def _tracing(variables: Mapping[str, str]) -> Iterator[TracerProvider]:
    """A provider that exports by the ``OTEL_*`` variables, and is flushed at the end of the block."""
    with _environment_with(variables):
        # The proxy shows each call to `wire/exchange` itself, so no HTTP client needs patching.
        provider = install(new_configured_provider(), wire=False, every_span=True)
    keep_unsampled_calls(provider)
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
