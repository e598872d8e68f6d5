"""`run --proxy`: point the command's base URLs at a proxy in this process."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from urllib.parse import SplitResult, urlsplit
from urllib.request import getproxies_environment

from ... import settings
from ...processors import ownership
from ..proxy import LOOPBACK, listen, proxying
from ..proxy.upstream import ANTHROPIC, split_url, upstream_at

# Each variable, and what clients take for it when it is not set.
_BASE_URLS = {
    "OPENAI_BASE_URL": "https://api.openai.com/v1",
    "ANTHROPIC_BASE_URL": ANTHROPIC,
    "GOOGLE_GEMINI_BASE_URL": "https://generativelanguage.googleapis.com",
}
# LangChain, LlamaIndex and LiteLLM read these. We move them only if they are set.
_OTHER_NAMES = ("OPENAI_API_BASE", "ANTHROPIC_API_BASE", "ANTHROPIC_API_URL", "GEMINI_API_BASE")
# With one of these, Claude Code calls a cloud that has its own defaults, and passes the proxy by.
_CLAUDE_CODE_CLOUDS = ("CLAUDE_CODE_USE_BEDROCK", "CLAUDE_CODE_USE_VERTEX", "CLAUDE_CODE_USE_FOUNDRY")
PROXY_ADVICE = (
    f"the proxy sees only the calls of a client that takes its address from {', '.join(_BASE_URLS)}",
    "some agents need an option for that, as in: sh -c 'codex -c openai_base_url=\"$OPENAI_BASE_URL\"'",
)


def base_urls() -> dict[str, SplitResult]:
    """Where the command would send its calls without us."""
    urls = {name: os.environ.get(name) or _BASE_URLS.get(name) for name in (*_BASE_URLS, *_OTHER_NAMES)}
    return {name: split_url(url, name) for name, url in urls.items() if url}


@contextmanager
def proxied_environment(spans: Path) -> Iterator[dict[str, str]]:
    """The command's environment. The proxy runs, and writes to ``spans``, until the block ends."""
    # With the file, a command in Python would record each call again.
    environment = {name: value for name, value in os.environ.items() if name != settings.FILE}
    variables = {settings.FILE: str(spans)}
    with ExitStack() as stack:
        upstreams = {}
        for name, url in base_urls().items():
            listener = stack.enter_context(listen(LOOPBACK, 0))
            upstreams[listener] = upstream_at(url)
            environment[name] = _moved_to(listener.getsockname()[1], url)
        # the calls are all of one command, which those of a shared proxy are not
        stack.enter_context(ownership.one_trace())
        stack.enter_context(proxying(upstreams, variables))
        yield _tool_search() | environment | _no_proxy_for_loopback()


def _moved_to(port: int, url: SplitResult) -> str:
    """Only the server changes, as some clients look at the path to decide what to add to it."""
    user, at, _ = url.netloc.rpartition("@")
    return url._replace(scheme="http", netloc=f"{user}{at}{LOOPBACK}:{port}").geturl()


def _tool_search() -> dict[str, str]:
    """Keep Claude Code's tool search on, if it would have been on without us.

    Claude Code turns it off for any host but Anthropic's, and then sends every tool's definition. Behind the
    user's own gateway it was off already, and that gateway may not understand it.
    """
    is_direct = base_urls()["ANTHROPIC_BASE_URL"].hostname == urlsplit(ANTHROPIC).hostname
    uses_a_cloud = any(
        os.environ.get(name, "").lower() not in ("", "0", "false") for name in _CLAUDE_CODE_CLOUDS
    )
    return {"ENABLE_TOOL_SEARCH": "true"} if is_direct and not uses_a_cloud else {}


def _no_proxy_for_loopback() -> dict[str, str]:
    """Else the command would send its calls, unencrypted, to the user's own proxy and not to ours."""
    proxies = getproxies_environment()
    exempt = proxies.pop("no", "")
    if not proxies or exempt == "*":
        return {}
    return dict.fromkeys(("NO_PROXY", "no_proxy"), f"{exempt},{LOOPBACK}".lstrip(","))
