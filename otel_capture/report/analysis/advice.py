"""The cures whose exact setting depends on the model or the calls. `{limit}` is the finding's tokens."""

from ...history.cache import MISS, Rules, causes
from ...history.cache.providers import HOUR, MINUTE
from . import conditions
from .cures import Cure

_MARKER = '`"cache_control": {"type": "ephemeral"}`'
_FLOOR = " This model caches nothing up to a marker that stands before token {limit:,}."
_CURES = {
    causes.NOT_ENABLED: "Put {marker} on the system prompt and on the last message.{floor} "
    "`otel-capture explain not_enabled` has the switch for each framework.",
    causes.MARKER_MISPLACED: "Put {marker} on the system prompt, and on the last message that you will send "
    "again.{floor}",
    causes.EXPIRED: "{longer_lifetime}",
    causes.LOOKBACK: "Keep a second {marker} where the previous request ended.",
    causes.REWRITTEN: "Send earlier messages back as they were, with the ids that their tool calls had.",
    conditions.LARGE_RESULT: "Limit each result to {limit:,} tokens: have the tool page or filter its "
    "output, or write it to a file and return the path.",
    conditions.UNREAD_WRITES: "Take {marker} off one-shot calls, or put it only on the part that they share.",
    conditions.LIFETIME_TOO_LONG: "Leave {long_ttl}.",
    conditions.BELOW_FLOOR: "This model's floor is {limit:,} tokens. Lengthen the system prompt until it and "
    "the tools reach that, say with examples, and put {marker} on it.",
}


def advice_on(cure: Cure) -> str | None:
    """Return `None` where the general advice on the finding's name already says all."""
    text = _CURES.get(cure.change or (cure.name or "" if cure.kind == MISS else cure.kind))
    if text is None:
        return None
    calls = [call for call in cure.found_in if call in cure.plan.edits] or cure.found_in
    by_model = {call.setup.model: call for call in calls}
    all_rules = [call.rules for call in by_model.values()]
    rules = all_rules[0] if all_rules else Rules()
    return text.format(
        limit=cure.limit or 0,
        marker=_marker(rules, calls[0].model if calls else None),
        floor=_FLOOR.format(limit=cure.limit) if cure.limit else "",
        longer_lifetime=" ".join(dict.fromkeys(map(_longer_lifetime, all_rules))),
        long_ttl=_ttl(rules, "out of"),
    )


def duration(seconds: int) -> str:
    """Spell a lifetime as the providers do."""
    return f"{seconds // HOUR}h" if seconds % HOUR == 0 else f"{seconds // MINUTE}m"


def _marker(rules: Rules, model: str | None) -> str:
    if "nova" in (model or ""):
        return '`"cachePoint": {"type": "default"}`'
    return _MARKER if rules.lookback_blocks else "a `prompt_cache_breakpoint`"


def _ttl(rules: Rules, word: str) -> str:
    place = "each `cache_control`" if rules.on_request else "`prompt_cache_options`"
    return f'`"ttl": "{duration(rules.long_lifetime_seconds or HOUR)}"` {word} {place}'


def _longer_lifetime(rules: Rules) -> str:
    if rules.long_lifetime_seconds:
        return f"Set {_ttl(rules, 'in')}."
    if rules.lifetime_seconds is None:
        return "Call again sooner."
    return f"Call again within {duration(rules.lifetime_seconds)}."
