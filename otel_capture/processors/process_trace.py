"""Let the calls that have no span around them count as one trace for lineage.

Each such call is the root of a trace of its own, and we need much more evidence to link calls of different
traces. That caution suits a server with many users. It does not suit one script or one test, so
`otel-capture run` and `testing.recording` switch this on.
"""

_users = 0


def is_on() -> bool:
    return _users > 0


def switch_on() -> None:
    global _users
    _users += 1


def switch_off() -> None:
    """Undo one call of ``switch_on``."""
    global _users
    _users -= 1
