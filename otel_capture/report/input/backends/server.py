"""Ask a backend over HTTP. No message quotes a reply or a header, since either may hold a secret."""

import os
import re
from base64 import b64encode
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import timedelta
from http.client import HTTPException, HTTPResponse, IncompleteRead
from typing import Any
from urllib.error import HTTPError, URLError
from urllib.parse import quote, urlencode
from urllib.request import HTTPRedirectHandler, Request, build_opener

import orjson

from ...model.calls import EPOCH
from ...model.errors import WRONG_SHAPE, Failure

_PATIENCE_SECONDS = 900  # ClickHouse sends nothing until it has read the whole window
_CHUNK_BYTES = 1 << 18
_ERROR_BYTES = 1 << 12
_HEADER = re.compile(r"[ -~]*")
Parameters = Mapping[str, str | int]


class Refusal(Failure):
    """The server answered with an error. `body` is for telling errors apart, and must not be shown."""

    def __init__(self, message: str, status: int, body: str) -> None:
        super().__init__(message)
        self.status = status
        self.body = body


class _NoRedirects(HTTPRedirectHandler):
    """A redirect would take the password to another address."""

    def redirect_request(self, *_: object, **__: object) -> None:
        return None


@dataclass(frozen=True, slots=True)
class Server:
    title: str
    origin: str
    path: tuple[str, ...]
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    variables: str = ""
    """Names the environment variables that the headers come from."""

    def __str__(self) -> str:
        return f"{self.title} at {self.origin}"

    def signed(self, headers: Mapping[str, str], variables: str) -> "Server":
        if not all(map(_HEADER.fullmatch, [*headers, *headers.values()])):
            raise Failure(f"a character in {variables} cannot be sent in an HTTP header")
        return replace(self, headers=headers, variables=variables)

    def split_last(self, default: str) -> tuple["Server", str]:
        """Take the last name off the path. It is a database or a project."""
        return replace(self, path=self.path[:-1]), self.path[-1] if self.path else default

    def json(self, *path: str, parameters: Parameters) -> Any:
        body = b"".join(self._chunks(path, parameters, None))
        with self.understanding():
            return orjson.loads(body)

    def lines(self, parameters: Parameters, body: str) -> Iterator[bytes]:
        rest = b""
        for chunk in self._chunks((), parameters, body.encode()):
            *whole, rest = (rest + chunk).split(b"\n")
            yield from whole
        if rest:
            yield rest

    @contextmanager
    def understanding(self) -> Iterator[None]:
        """Turn a reply of the wrong shape into a message."""
        try:
            yield
        except WRONG_SHAPE:
            raise Failure(
                f"the reply from {self.origin} is cut short, or is not as {self.title} sends one"
            ) from None

    def _chunks(self, path: tuple[str, ...], parameters: Parameters, body: bytes | None) -> Iterator[bytes]:
        names = "/".join(quote(name, safe="") for name in (*self.path, *path))
        request = Request(f"{self.origin}/{names}?{urlencode(parameters)}", body, dict(self.headers))
        try:
            reply: HTTPResponse = build_opener(_NoRedirects).open(request, timeout=_PATIENCE_SECONDS)
            with reply:
                yield from iter(lambda: reply.read(_CHUNK_BYTES), b"")
                if reply.length:
                    raise IncompleteRead(b"")
        except HTTPError as error:
            raise self._refusal(error) from None
        except URLError as error:
            cause = getattr(error.reason, "strerror", None) or type(error.reason).__name__
            raise Failure(f"cannot reach {self}: {cause}") from None
        except TimeoutError:
            raise Failure(f"{self} sent nothing for {_PATIENCE_SECONDS} seconds") from None
        except (HTTPException, OSError):
            raise Failure(f"{self} broke off its reply, or does not speak HTTP on that port") from None

    def _refusal(self, error: HTTPError) -> Refusal:
        try:
            with error:
                body = error.read(_ERROR_BYTES).decode(errors="replace")
        except (HTTPException, OSError):
            body = ""
        message = f"{self} answered with status {error.code}"
        if error.code in (401, 403):
            message = f"{self} refused access, with status {error.code}. Check {self.variables}"
        elif error.code < 400:
            message += ", a redirect, which we do not follow. Give the final address"
        return Refusal(message, error.code, body)


def basic_authorization(user: str, password: str) -> dict[str, str]:
    return {"Authorization": f"Basic {b64encode(os.fsencode(f'{user}:{password}')).decode()}"}


def bearer_authorization(variable: str) -> dict[str, str]:
    token = os.environ.get(variable, "").strip()
    return {"Authorization": f"Bearer {token}"} if token else {}


def iso_time(microseconds: int) -> str:
    return (EPOCH + timedelta(microseconds=microseconds)).isoformat()
