"""The one server to which a proxy forwards."""

import re
from dataclasses import dataclass
from urllib.parse import SplitResult, urlsplit
from urllib.request import getproxies, proxy_bypass

from ...report.model.errors import Failure

ANTHROPIC = "https://api.anthropic.com"
# Anthropic's own client adds `/v1` to its base URL. The Vercel AI SDK expects the base URL to have it.
_LACKS_ANTHROPICS_VERSION = re.compile(r"/(messages|models|files|skills)\b")
_DEFAULT_PORTS = {"http": 80, "https": 443}


@dataclass(frozen=True, slots=True)
class Upstream:
    scheme: str
    host: str
    port: int
    base_path: str = ""

    def path_for(self, path: str) -> str:
        """The upstream's path for a path that a client has asked the proxy for."""
        if _LACKS_ANTHROPICS_VERSION.match(path) and self == parse_upstream(ANTHROPIC):
            return f"/v1{path}"
        return self.base_path + path

    def users_proxy(self) -> str | None:
        """The proxy that `HTTPS_PROXY`, `HTTP_PROXY` and `NO_PROXY` ask for on the way to the upstream."""
        url = getproxies().get(self.scheme)
        if not url or proxy_bypass(f"{self.host}:{self.port}"):
            return None
        return url if "://" in url else f"http://{url}"


def parse_upstream(url: str) -> Upstream:
    parts = split_url(url, "the upstream")
    if parts.query or "@" in parts.netloc:
        raise Failure("the upstream must have no query and no password; let the client send those")
    return upstream_at(parts, parts.path.rstrip("/"))


def upstream_at(url: SplitResult, base_path: str = "") -> Upstream:
    return Upstream(url.scheme, url.hostname or "", url.port or _DEFAULT_PORTS[url.scheme], base_path)


def split_url(url: str, name: str) -> SplitResult:
    """The error has the URL's ``name`` and does not quote it, because a URL may hold a key."""
    try:
        parts = urlsplit(url)
        if parts.scheme in _DEFAULT_PORTS and parts.hostname and parts.port != 0:
            return parts
    except ValueError:
        pass
    raise Failure(f"{name} must be a URL such as http://localhost:8000 or https://api.openai.com")
