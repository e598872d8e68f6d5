"""Whether the provider's prompt cache hit, which its usage says, and why not, which we say."""

from .causes import CAUSES
from .facts import CacheUsage, Reference, checked_usage, reusable_tokens
from .providers import Rules, rules_for
from .verdict import COLD, HIT, MISS, STATUSES, UNREPORTED, CacheVerdict, judge

__all__ = [
    "CAUSES",
    "COLD",
    "HIT",
    "MISS",
    "STATUSES",
    "UNREPORTED",
    "CacheUsage",
    "CacheVerdict",
    "Reference",
    "Rules",
    "checked_usage",
    "judge",
    "reusable_tokens",
    "rules_for",
]
