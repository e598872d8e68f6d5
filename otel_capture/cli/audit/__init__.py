"""`otel-capture audit`: find the prose (long free text) that is left in exported spans and log records.

Read `findings.py` first. `records.py` finds the prose in one record, and `rendering.py` prints the result.
"""

from .findings import audit
from .rendering import audit_json, audit_text

__all__ = ["audit", "audit_json", "audit_text"]
