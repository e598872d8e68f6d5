import os
import tempfile

import pytest

import otel_capture
from otel_capture import settings
from otel_capture.privacy import quotes
from otel_capture.wire import adapters, endpoints, switch


def pytest_configure(config):
    """The default key goes to a folder of this session's, and not into the developer's home."""
    state = tempfile.TemporaryDirectory(prefix="otel-capture-state-")
    config.add_cleanup(state.cleanup)
    os.environ["XDG_STATE_HOME"] = state.name


@pytest.fixture(autouse=True)
def clean_slate(monkeypatch):
    """No test sees the developer's settings, or what another test left."""
    for name in list(os.environ):
        if name.startswith("OTEL_"):
            monkeypatch.delenv(name)
    settings._warned.clear()
    quotes.forget()
    otel_capture.clear_exchanges()
    adapters.send_calls_to(None)
    switch._is_chosen = False
    monkeypatch.setattr(endpoints, "_servers", {host: {443} for host in endpoints._PROVIDERS_HOSTS})


@pytest.fixture
def ring_on(monkeypatch):
    monkeypatch.setenv("OTEL_CAPTURE_DEBUG_EXCHANGES", "1")
