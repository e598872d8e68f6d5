"""The key of the digests on spans. Without one, anyone who guesses a short text can confirm the guess."""

import os
import re
import secrets
import sys
import tempfile
from contextlib import suppress
from functools import cache
from pathlib import Path

from .. import settings
from ..settings import SpanKey, warn_once

# A key of ours is text, so that the file's content also works as the value of OTEL_CAPTURE_KEY.
_WHOLE_KEY = re.compile(rb"[0-9a-f]{64}")


def _new_key() -> bytes:
    return secrets.token_hex(32).encode()


_PROCESS_KEY = _new_key()  # made on import, so that every fork has the same


def key_for_spans(given: SpanKey) -> bytes | None:
    """The argument's key, else the variable's, else this user's. ``None`` stands for unkeyed digests."""
    chosen = settings.key(given)
    if chosen is False:
        return None
    return chosen or _users_key()


def variables_for_children() -> dict[str, str]:
    """What a child process needs in its environment to have our key. It can read a key file by itself."""
    if key_for_spans(None) == _PROCESS_KEY:
        return {settings.KEY: _PROCESS_KEY.decode()}
    return {}


def _users_key() -> bytes:
    try:
        folder = _state_folder()
    except RuntimeError:
        return _do_without_a_file("this user has no home folder")
    return _key_in(folder / "otel-capture" / "key")


def _state_folder() -> Path:
    folder = Path(os.environ.get("XDG_STATE_HOME", ""))
    if folder.is_absolute():
        return folder
    if sys.platform == "win32":
        return Path(os.environ.get("LOCALAPPDATA") or Path.home() / "AppData" / "Local")
    if sys.platform == "darwin":
        return Path.home() / "Library" / "Application Support"
    return Path.home() / ".local" / "state"


@cache
def _key_in(path: Path) -> bytes:
    try:
        if not path.exists():
            _make(path)
        key = path.read_bytes().strip()
    except OSError as error:
        return _do_without_a_file(f"{path}: {error.strerror}")
    if not _WHOLE_KEY.fullmatch(key):
        # We do not replace it: processes that did so at the same moment would end up with different keys.
        return _do_without_a_file(f"{path} is damaged; delete it to get a new one")
    return key


def _do_without_a_file(reason: str) -> bytes:
    warn_once(
        f"otel-capture has no key file ({reason}). The digests get a random key, so these calls will not "
        f"link to those of other processes. Set {settings.KEY} to the same secret in all of them."
    )
    return _PROCESS_KEY


def _make(path: Path) -> None:
    """Write a draft, and link it into place. The file appears whole, and only the first link succeeds."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    descriptor, draft = tempfile.mkstemp(dir=path.parent)  # its mode is 0600
    try:
        with open(descriptor, "wb") as file:
            file.write(_new_key())
            file.flush()
            os.fsync(descriptor)
        with suppress(FileExistsError):
            os.link(draft, path)
    finally:
        os.unlink(draft)
