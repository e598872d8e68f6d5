"""One POST with each HTTP library. `on_chunk` gets each piece of the reply, and stops the reading if true."""

import asyncio
import ssl
import urllib.error
import urllib.request
import zlib
from functools import partial

import aiohttp
import brotli
import httpx
import httpx2
import requests
import urllib3

from tests.wire.endpoint import PATIENCE

TLS = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # unused; to make the default one for each client is slow


def with_httpx(module, url, body, headers, on_chunk, timeout):
    with (
        module.Client(verify=TLS, timeout=timeout, trust_env=False, follow_redirects=True) as client,
        client.stream("POST", url, content=body, headers=headers) as response,
    ):
        any(map(on_chunk, response.iter_bytes()))


async def with_async_httpx(module, url, body, headers, on_chunk, timeout):
    async with (
        module.AsyncClient(verify=TLS, timeout=timeout, trust_env=False, follow_redirects=True) as client,
        client.stream("POST", url, content=_as_async(body), headers=headers) as response,
    ):
        async for chunk in response.aiter_bytes():
            if on_chunk(chunk):
                break


async def with_aiohttp(url, body, headers, on_chunk, timeout):
    async with (
        aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(total=timeout)) as session,
        session.post(url, data=_as_async(body), headers=headers) as response,
    ):
        async for chunk in response.content.iter_any():
            if on_chunk(chunk):
                break


def with_requests(url, body, headers, on_chunk, timeout):
    with requests.Session() as session:
        session.trust_env = False
        with session.post(url, data=body, headers=headers, stream=True, timeout=timeout) as response:
            any(map(on_chunk, response.iter_content(None)))


def with_urllib3(url, body, headers, on_chunk, timeout):
    retries = urllib3.Retry(connect=0, read=0)
    with urllib3.PoolManager(timeout=timeout, retries=retries) as pools:
        response = pools.request("POST", url, body=body, headers=headers, preload_content=False)
        any(map(on_chunk, iter(response.read1, b"")))
        response.close()


class RepeatingRedirects(urllib.request.HTTPRedirectHandler):
    """Send a POST again after a 307, as the other libraries do."""

    def redirect_request(self, request, reply, status, reason, headers, url):
        return urllib.request.Request(url, request.data, request.headers)


def with_urllib(url, body, headers, on_chunk, timeout):
    handlers = urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=TLS), RepeatingRedirects
    try:
        response = urllib.request.build_opener(*handlers).open(
            urllib.request.Request(url, body, headers), timeout=timeout
        )
    except urllib.error.HTTPError as error:
        response = error
    with response:
        decode = DECODERS[response.headers["Content-Encoding"]]()
        any(on_chunk(decode(chunk)) for chunk in iter(response.read1, b""))


DECODERS = {
    None: lambda: bytes,
    "gzip": lambda: zlib.decompressobj(31).decompress,
    "deflate": lambda: zlib.decompressobj().decompress,
    "br": lambda: brotli.Decompressor().process,
}


def _as_async(body):
    async def pieces():
        for piece in body:
            yield piece

    return body if isinstance(body, bytes) or hasattr(body, "__aiter__") else pieces()


ASYNC = {
    "httpx-async": partial(with_async_httpx, httpx),
    "httpx2-async": partial(with_async_httpx, httpx2),
    "aiohttp": with_aiohttp,
}
LIBRARIES = {
    "httpx": partial(with_httpx, httpx),
    "httpx2": partial(with_httpx, httpx2),
    "requests": with_requests,
    "urllib3": with_urllib3,
    "urllib": with_urllib,
    **ASYNC,
}


def post(library, url, body, headers=(), on_chunk=lambda chunk: False, timeout=PATIENCE):
    """Give the bytes that the application got."""
    chunks = []
    headers = {"Content-Type": "application/json", **dict(headers)}
    done = LIBRARIES[library](url, body, headers, lambda c: chunks.append(c) or on_chunk(c), timeout)
    if library in ASYNC:
        asyncio.run(done)
    return b"".join(chunks)
