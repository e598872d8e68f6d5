"""Stand-ins for a request's body that is not in memory. Each shows us a piece when the library asks for it.

They never read ahead. They are put in after the library has chosen between a length and chunks.
"""

import inspect
from collections.abc import AsyncIterable, AsyncIterator, Iterable, Iterator
from contextlib import suppress
from typing import Any

from .sending import IN_MEMORY, Outgoing


class BodyTap:
    def __init__(self, body: Any, outgoing: Outgoing) -> None:
        self._tapped = body
        self._outgoing = outgoing

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "_tapped"), name)


class IterableTap(BodyTap):
    def __iter__(self) -> Iterator[bytes]:
        for chunk in self._tapped:
            self._outgoing.add(chunk)
            yield chunk
        self._outgoing.end_body()


class AsyncIterableTap(BodyTap):
    async def __aiter__(self) -> AsyncIterator[bytes]:
        chunks = aiter(self._tapped)
        try:
            async for chunk in chunks:
                self._outgoing.add(chunk)
                yield chunk
        finally:
            await close_if_generator(chunks)
        self._outgoing.end_body()


class _FileTap(IterableTap):
    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """The libraries ask ``isinstance`` whether a file gives text."""
        return type(self._tapped)

    def read(self, *arguments: Any) -> Any:
        chunk = self._tapped.read(*arguments)
        if chunk:
            self._outgoing.add(chunk)
        else:
            self._outgoing.end_body()
        return chunk


def tapped(body: object, outgoing: Outgoing) -> object:
    """What to send in the place of ``body``, for a library that takes the bodies that `http.client` does."""
    if isinstance(body, IN_MEMORY):
        outgoing.end_body(body)
        return body
    if hasattr(body, "read"):
        return _FileTap(body, outgoing)
    with suppress(TypeError):  # an array is iterable too, but is sent as one buffer
        outgoing.end_body(memoryview(body))  # type: ignore[arg-type]
        return body
    if isinstance(body, Iterator):
        return iter(IterableTap(body, outgoing))
    return IterableTap(body, outgoing) if isinstance(body, Iterable) else body


def untapped(body: object) -> object:
    """The application's own body, for a library that hands ours on to its next attempt."""
    return body._tapped if isinstance(body, BodyTap) else body


async def close_if_generator(chunks: AsyncIterable[bytes]) -> None:
    """Any other iterator may be the stream itself, which is for its owner to close."""
    if inspect.isasyncgen(chunks):
        await chunks.aclose()
