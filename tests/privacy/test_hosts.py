"""An HTTP client's span loses its URL, but still says where the request went."""

import pytest

from tests.tracing import Pipeline

HOSTS = {
    "https://api.example.com/SECRET?q=SECRET#SECRET": "api.example.com",
    "https://SECRET:SECRET@SECRET@api.example.com:8443": "api.example.com",
    "http://localhost?to=SECRET@SECRET": "localhost",
    "http://[::1]:8000/SECRET": "::1",
    "https://SECRET:SE/CRET@api.example.com/": None,
    "https://SECRET words/": None,
    "/SECRET": None,
}


@pytest.mark.parametrize("key", ["http.url", "url.full"])
@pytest.mark.parametrize(("url", "host"), HOSTS.items())
def test_only_the_host_of_a_url_stays(key, url, host):
    fields = {"http.method": "GET", key: url}
    span = Pipeline(every_span=True).span(fields, "opentelemetry.instrumentation.requests").span
    assert span.attributes.get("server.address") == host
    assert "SECRET" not in span.to_json()


def test_the_spans_own_address_goes_first():
    fields = {"server.address": "shop", "http.url": "http://proxy/"}
    assert Pipeline(every_span=True).span(fields).span.attributes["server.address"] == "shop"
