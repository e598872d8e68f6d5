"""Figures and sentences that the terminal and the page have in common."""

from importlib.util import find_spec

from ...cache import MISS, UNREPORTED
from ...lineage import AMBIGUOUS, REWRITTEN, UNKNOWN
from ..analysis.rankings import Cause, Miss
from ..analysis.summary import Report, Totals

_LEAST_SHOWN = 0.0001


def figure(number: int | None) -> str:
    return "unknown" if number is None else f"{number:,}"


def dollars(amount: float | None) -> str:
    """Format a sum. One run of an agent costs cents, so a sum under a dollar gets four decimals."""
    if amount is None:
        return "unknown"
    if 0 < abs(amount) < _LEAST_SHOWN:
        return f"under ${_LEAST_SHOWN}"
    return f"{'-' * (amount < 0)}${abs(amount):,.{4 if 0 < abs(amount) < 1 else 2}f}"


def counted(number: int, noun: str) -> str:
    plural = "es" if noun.endswith("s") else "s"
    return f"{number:,} {noun}{'' if number == 1 else plural}"


def headline(report: Report) -> list[str]:
    """Return the opening sentences: on the cost of the input, the misses, the rewrites and other troubles."""
    totals = report.totals
    troubles = ", ".join(f"{each.name} in {counted(each.calls, 'call')}" for each in report.troubles)
    sentences = [
        _input(totals),
        _misses(report),
        _assumption(totals),
        _rewrites(report),
        troubles and f"Also found: {troubles}.",
    ]
    return [sentence for sentence in sentences if sentence]


def _input(totals: Totals) -> str:
    if totals.input_tokens is None:
        return "Input tokens: unknown."
    tokens = counted(totals.input_tokens, "token")
    cost = _at_least(dollars(totals.input_cost_usd), totals.unpriced > 0)
    opening = f"Input: {tokens}" if totals.input_cost_usd is None else f"Input cost {cost} for {tokens}"
    share = "" if totals.cached_share is None else f", {totals.cached_share:.0%} read from the cache"
    return f"{opening}{share}."


def _misses(report: Report) -> str:
    totals = report.totals
    if totals.missed_tokens is None:
        return "No call has a cache figure."
    if not totals.cache[MISS]:
        return "No cache miss was found."
    misses, tokens = counted(totals.cache[MISS], "cache miss"), counted(totals.missed_tokens, "token")
    if totals.miss_cost_usd is None:
        return f"{misses} had {tokens} billed again."
    cost = _at_least(dollars(totals.miss_cost_usd), any(miss.unpriced for miss in report.misses))
    return f"{misses} cost {cost}, for {tokens} billed again."


def _assumption(totals: Totals) -> str:
    if not totals.assumed_zeros:
        return ""
    return (
        f"This assumes that {counted(totals.assumed_zeros, 'call')} with no cache figure read nothing: "
        "a gateway may simply not report reads. install(wire=True) sees the reply itself."
    )


def _rewrites(report: Report) -> str:
    totals = report.totals
    if not totals.statuses[REWRITTEN]:
        # Finding no rewrite means something only if some call had a parent to be compared with.
        linked = any(call.parent_id for call in report.calls())
        return "No rewrite was found." if linked else "No call was linked to an earlier one."
    found = counted(totals.statuses[REWRITTEN], "rewrite")
    harmless = f", {totals.harmless:,} harmless" if totals.harmless else ""
    tokens = _at_least(figure(totals.lost_tokens), totals.lost_tokens is not None and totals.unmeasured > 0)
    lost = f" Lost to rewrites: {tokens}." if totals.missed_tokens is None else ""
    saved = f" Trimming saved {_saved(totals.saved_tokens, totals.saved_usd)}." if totals.saved_tokens else ""
    return f"{found}{harmless}.{lost}{saved}"


def _at_least(amount: str, is_partial: bool) -> str:
    return f"at least {amount}" if is_partial else amount


def remark(miss: Miss) -> str:
    """Say what a longer cache lifetime would have done for these misses, or what their trim saved."""
    if (gain := miss.long_lifetime_saved_usd) is not None:
        return (
            f"The longer lifetime would have {'saved' if gain > 0 else 'cost'} {dollars(abs(gain))} in all."
        )
    if not miss.saved_tokens:
        return ""
    saved = f"The shorter history saved {_saved(miss.saved_tokens, miss.saved_usd)}"
    if miss.net_usd is None:
        return f"{saved}."
    return f"{saved}: a net {'cost' if miss.net_usd > 0 else 'saving'} of {dollars(abs(miss.net_usd))}."


def rewrite_remark(cause: Cause) -> str:
    how_many = "Harmless" if cause.harmless == cause.rewrites else f"{cause.harmless:,} harmless"
    sentences = {
        f"{how_many}: the provider hit anyway.": cause.harmless,
        f"The shorter history saved {_saved(cause.saved_tokens, cause.saved_usd)}.": cause.saved_tokens,
    }
    return " ".join(sentence for sentence, applies in sentences.items() if applies)


def _saved(tokens: int, usd: float | None) -> str:
    return counted(tokens, "token") if usd is None else f"{dollars(usd)} ({counted(tokens, 'token')})"


def caveats(report: Report) -> list[str]:
    """What a reader must know before trusting the totals."""
    totals = report.totals
    degraded = ", ".join(f"{calls:,} {status}" for status, calls in totals.capture.items() if status != "ok")
    unlinked = totals.statuses[UNKNOWN] + totals.statuses[AMBIGUOUS]
    unreported = totals.cache[UNREPORTED] and sum(
        not call.cache.is_reported and call.input_tokens is not None for call in report.calls()
    )
    cure = "--prices sets one" if find_spec("genai_prices") else "the `report` extra brings prices"
    sentences = {
        f"{counted(report.problems.count, 'part')} of the input could not be read.": report.problems.count,
        f"Calls not fully captured: {degraded}.": degraded,
        f"No price is known for {counted(totals.unpriced, 'call')}; {cure}.": totals.unpriced,
        f"No cache figure on {counted(unreported, 'call')}: a miss there is not seen, and a price is that of "
        "uncached input.": unreported,
        f"{counted(unlinked, 'call')} could not be linked, so a rewrite there is not seen.": unlinked,
        f"{counted(totals.joined, 'call')} joined by digests, which overlook dropped reasoning and "
        "reserialized arguments.": totals.joined,
        f"The tokens lost in {counted(totals.unmeasured, 'rewrite')} are not known, and are in no total.": (
            totals.unmeasured
        ),
    }
    return [sentence for sentence, applies in sentences.items() if applies]
