"""Keep the host of a URL that is removed. By default, HTTP instrumentations name it nowhere else."""

import re
from collections.abc import Mapping
from typing import Any

# The Collector reads these too.
HOST_KEY = "server.address"
URL_KEYS = ("url.full", "http.url")
HOST_IN_URL = r"^\w+://(?:[^/?#]*@)?(?P<host>[\w.-]{1,253}|\[[\w:.]{2,45}\])(?::\d*)?(?:[/?#]|$)"

_host_in = re.compile(HOST_IN_URL, re.ASCII).match


def host_of(fields: Mapping[str, Any]) -> str | None:
    """The host in a span's URL, without credentials, port, path or query."""
    for key in URL_KEYS:
        if isinstance(url := fields.get(key), str) and (found := _host_in(url)):
            return found["host"].strip("[]")
    return None
