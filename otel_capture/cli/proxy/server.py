"""Run the proxy's HTTP servers on a thread. The main thread stays free for signals and for a command."""

import asyncio
import logging
import threading
from collections.abc import AsyncIterator, Iterator, Mapping
from concurrent.futures import Future
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from socket import SOMAXCONN, socket
from typing import Any

from aiohttp import web
from opentelemetry.trace import TracerProvider

from ...settings import warn_once
from .forwarding import MAX_HEADER_BYTES, Forwarder, new_session, refusal
from .upstream import Upstream


@contextmanager
def serving(upstreams: Mapping[socket, Upstream], provider: TracerProvider, grace: float) -> Iterator[None]:
    """At the end of the block, running requests get ``grace`` seconds to finish."""
    stop: Future[None] = Future()

    async def serve() -> None:
        async with AsyncExitStack() as servers:
            for listener, upstream in upstreams.items():
                session = await servers.enter_async_context(new_session(upstream))
                await servers.enter_async_context(
                    _server(listener, Forwarder(upstream, session, provider), grace)
                )
            await asyncio.wrap_future(stop)

    thread = threading.Thread(target=asyncio.run, args=(serve(),), name="otel-capture proxy", daemon=True)
    with _logs_without_text():
        thread.start()
        try:
            yield
        finally:
            stop.set_result(None)
            thread.join()


@asynccontextmanager
async def _server(listener: socket, forwarder: Forwarder, grace: float) -> AsyncIterator[None]:
    """We wait for running requests ourselves: aiohttp would stop reading those that are still arriving."""
    running: set[asyncio.Task[Any]] = set()
    is_stopping = False

    async def answer(request: web.BaseRequest) -> web.StreamResponse:
        if is_stopping:  # the request came on a connection that was already open
            response = refusal(503, "it is stopping")
            response.force_close()
            return response
        if task := asyncio.current_task():
            running.add(task)
            task.add_done_callback(running.discard)
        return await forwarder.answer(request)

    server = web.Server(
        answer,
        handler_cancellation=True,
        auto_decompress=False,
        access_log=None,
        max_line_size=MAX_HEADER_BYTES,
        max_field_size=MAX_HEADER_BYTES,
    )
    runner = web.ServerRunner(server, shutdown_timeout=0.1)
    await runner.setup()
    site = web.SockSite(runner, listener, backlog=SOMAXCONN)
    await site.start()
    yield
    is_stopping = True
    await site.stop()
    if running:
        await asyncio.wait(running, timeout=grace)
    await runner.cleanup()


class _OnlyTheKind(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        if record.exc_info and (kind := record.exc_info[0]):
            warn_once(f"The proxy could not handle a request ({kind.__name__})")


@contextmanager
def _logs_without_text() -> Iterator[None]:
    """These loggers' messages quote requests, so we log only the kind of each error."""
    handler = _OnlyTheKind()
    names = ("aiohttp", "asyncio", "opentelemetry.baggage", "opentelemetry.util.re")
    propagates = {logger: logger.propagate for logger in map(logging.getLogger, names)}
    for logger in propagates:
        logger.addHandler(handler)
        logger.propagate = False
    try:
        yield
    finally:
        for logger, before in propagates.items():
            logger.removeHandler(handler)
            logger.propagate = before
