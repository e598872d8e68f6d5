"""Keep a process on loopback. Import this, or put its folder on PYTHONPATH."""

import os
import sys


def _stay_on_loopback(event: str, arguments: tuple) -> None:
    """End the process before a library looks up or connects to another host: it would swallow an error."""
    if event == "socket.getaddrinfo":
        host = arguments[0]
    elif event == "socket.connect" and isinstance(arguments[1], tuple):
        host = arguments[1][0]
    else:
        return
    if host not in ("127.0.0.1", b"127.0.0.1"):
        print(f"A library tried to reach {host!r}.", file=sys.stderr, flush=True)
        os._exit(1)


sys.addaudithook(_stay_on_loopback)
