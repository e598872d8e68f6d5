"""`otel-capture audit`: what prose is left in exported spans and log records."""

from .findings import audit
from .rendering import audit_json, audit_text

__all__ = ["audit", "audit_json", "audit_text"]
