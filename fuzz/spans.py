"""What must hold of any span that has been through the processors, whatever went in."""

import logging
import re
from pathlib import Path

from otel_capture import settings
from otel_capture.privacy import allowlist
from tests.tracing import ROOT, Pipeline, Row

MARKER = "MARKER"


class Watched(Pipeline):
    def __init__(self, **options):
        super().__init__(key="fuzz", lineage_max_bytes=2**20, **options)
        self._logged: list[str] = []
        handler = logging.Handler()
        handler.emit = lambda record: self._logged.append(handler.format(record))
        logging.getLogger("otel_capture").addHandler(handler)
        logging.getLogger("opentelemetry").setLevel(logging.CRITICAL)

    def check(self, row: Row) -> None:
        span, logged = row.span, "".join(self._logged)
        self.exporter.clear()
        self._logged.clear()
        settings._warned.clear()
        assert MARKER not in logged
        assert "failed on a span" not in logged and "emptied" not in logged, logged
        assert not span.status.description
        # A mutation may move the marker into a model's name or an id, and those stay.
        for holder in (span, *span.events):
            for key, value in (holder.attributes or {}).items():
                assert MARKER not in repr(value) or key in allowlist.KEPT_STRING_KEYS, key
        if row.get("status") == "ok":
            assert "fingerprint.conversation" in row


def words_of(package: str) -> list[str]:
    """The string literals of a package's source, for the fuzzer's dictionary."""
    source = "".join(map(Path.read_text, (ROOT / "otel_capture" / package).glob("*.py")))
    return sorted(set(re.findall(r'"[\w.]{2,50}"', source)))
