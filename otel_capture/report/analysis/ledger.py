"""Price each stretch of a prompt at what it was billed on every call that carried it.

A token's price depends on its place in the prompt, as `split_input` says. While calls only append, everything
keeps its place, and we can add up all their prices for each place before we look at what stands there.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from itertools import accumulate
from operator import mul, sub
from typing import Any

from ..model.calls import ReportedCall
from ..pricing import billed_tokens


@dataclass(slots=True)
class Account:
    """Some tokens, counted once for each call that carried them, and the cost of those with a price."""

    tokens: float = 0
    usd: float | None = None
    unpriced_tokens: float = 0

    def add(self, tokens: float, usd: float | None) -> None:
        self.tokens += tokens
        if usd is None:
            self.unpriced_tokens += tokens
        else:
            self.usd = (self.usd or 0) + usd

    def add_share(self, other: "Account", share: float) -> None:
        self.add(other.unpriced_tokens * share, None)
        if other.usd is not None:
            self.add((other.tokens - other.unpriced_tokens) * share, other.usd * share)


class Ledger:
    """Call `place` for what a call added, then `charge`. If a call did not just append, `settle` first."""

    def __init__(self) -> None:
        self._priced_tokens: defaultdict[Hashable, float] = defaultdict(float)
        self._unpriced_tokens: defaultdict[Hashable, float] = defaultdict(float)
        self._usd: defaultdict[Hashable, float] = defaultdict(float)
        self._placed: list[tuple[float, Mapping[Any, float], float, int]] = []
        # A place -> by how much the price of the tokens before it is higher than of those after it.
        self._steps: defaultdict[float, float] = defaultdict(float)
        self._calls = 0

    def place(self, start: float, stretches: Mapping[Any, float], share: float = 1) -> None:
        """Say what stands in the prompt from `start` on, for this call and the later ones.

        `stretches` has accounts and their lengths in tokens, in order. Each account gets this `share` of its
        stretch.
        """
        self._placed.append((start, stretches, share, self._calls))

    def charge(self, call: ReportedCall, size: float) -> None:
        """Add a call whose prompt has `size` tokens. All calls up to `settle` must have a price, or none."""
        self._calls += 1
        if call.cost_usd is None or call.rates is None:
            return
        steps = self._steps
        start = 0.0
        for tokens, price in zip(billed_tokens(call), call.rates.of_input, strict=True):
            if tokens:
                steps[start] -= price
                start = start + tokens if start + tokens <= size else size
                steps[start] += price

    def settle(self) -> None:
        """Book the cost of all that was placed, and start again with an empty prompt."""
        places = sorted(self._steps)
        steps = list(map(self._steps.__getitem__, places))
        # For a place `x` with `n` steps before it, the tokens up to there cost `paid[n] + prices[n] * x`.
        prices = list(accumulate(steps, sub, initial=0.0))
        paid = list(accumulate(map(mul, steps, places), initial=0.0))
        tokens = self._priced_tokens if places else self._unpriced_tokens
        usd = self._usd

        for place, stretches, share, calls_before in self._placed:
            calls = self._calls - calls_before
            passed = bisect_left(places, place)
            so_far = paid[passed] + prices[passed] * place
            for account, length in stretches.items():
                place += length
                passed = bisect_left(places, place)
                before = so_far
                so_far = paid[passed] + prices[passed] * place
                usd[account] += (so_far - before) * share
                tokens[account] += length * share * calls
        self._placed = []
        self._calls = 0
        self._steps.clear()

    def accounts(self) -> dict[Hashable, Account]:
        """Return all that has been settled."""
        accounts = {key: Account() for key in self._usd}
        for key, tokens in self._priced_tokens.items():
            accounts[key].add(tokens, self._usd[key])
        for key, tokens in self._unpriced_tokens.items():
            accounts[key].add(tokens, None)
        return accounts
