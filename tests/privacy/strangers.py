"""Makes any library one that the package has never met."""

from otel_capture.privacy import libraries, recognition


def forget_every_library(assign=setattr):
    """Empty the tables of GenAI scopes and prefixes. In a test's own process, pass `monkeypatch.setattr`."""
    for table in filter(str.isupper, dir(libraries)):
        assign(libraries, table, type(getattr(libraries, table))())
    assign(recognition, "_ordinary_keys", set())
    assign(recognition, "_scopes", {})
