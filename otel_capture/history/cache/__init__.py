"""Decide whether a call hit the provider's prompt cache and, if it missed, why.

- *Usage*: the provider's token counts for a call. We never report a miss without them.
- *Reference*: the earlier call whose prompt this call could have read from the cache. It is the call's
  parent (see ``lineage``), the call that it repeats, or a call with the same opening.
- *Opening*: the start of a prompt that several conversations share, such as the tools and instructions.
- *Reusable tokens*: how many tokens the call could have read. A *miss* read far fewer.
- *Marker*: a field of the request, such as ``cache_control``, that says how far to cache.

Read ``verdict.py`` first, then ``causes.py`` and ``reference.py``.
"""

from .causes import CAUSES
from .inputs import CacheUsage, Reference
from .providers import Rules, rules_for
from .verdict import HIT, MISS, STATUSES, UNREPORTED, checked_usage, judge

__all__ = [
    "CAUSES",
    "HIT",
    "MISS",
    "STATUSES",
    "UNREPORTED",
    "CacheUsage",
    "Reference",
    "Rules",
    "checked_usage",
    "judge",
    "rules_for",
]
