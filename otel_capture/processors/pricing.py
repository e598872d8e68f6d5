"""Price a call in its own process. The report prices the same attributes, and comes to the same dollars."""

import json
import os
import sys
import threading
from collections.abc import Callable, Mapping, Sequence
from contextvars import ContextVar
from functools import partial
from importlib.util import find_spec
from typing import Any

from opentelemetry.trace import StatusCode

from .. import attributes, settings
from ..calls import facts
from ..calls.call import USAGE_ONLY, Call
from ..calls.items.caching import CacheReceipt, Iteration
from ..calls.prices import OwnPrices, Prices
from ..calls.prices.costs import PRICED, STATED, UNKNOWN, Charges, Cost, Tariff, Usage
from ..calls.prices.list_prices import is_listed
from ..calls.prices.models import ServedModel
from ..calls.prices.price_file import parse_prices
from ..history.cache import HIT
from ..privacy.names import MAX_NAMES, is_identifier, is_name
from .sdk import spans
from .sdk.spans import SdkSpan

Fields = dict[str, Any]

_NO_RECEIPT = CacheReceipt()
_FREE = Cost(PRICED, Tariff(), Charges(0.0, 0.0), None)
_NOT_KNOWN = Cost(UNKNOWN, Tariff(), Charges(None, None), None)
_WHOLE = (STATED, PRICED)

# True while `otel-capture run` installs us. Its report has the list, so the agent need not wait for it.
is_left_to_the_report = ContextVar("otel_capture_is_left_to_the_report", default=False)


class _PriceList:
    """The import of `genai-prices`, which takes a good part of a second. No call may wait for it."""

    def __init__(self) -> None:
        self.is_ready = False  # also if it is not installed
        self._is_usable = False
        self._loader: threading.Thread | None = None
        self._waiting: list[Callable[[], None]] = []
        self._lock = threading.RLock()

    def load(self) -> None:
        """Load it now, unless that would stall an event loop.

        A thread is the second choice: if it and the application import one package at the same moment, Python
        may give either of them a half-made module.
        """
        if self.is_ready or self._loader is not None:
            return
        asyncio = sys.modules.get("asyncio")
        if asyncio is None or asyncio._get_running_loop() is None or not find_spec("genai_prices"):
            return self._import()
        self._loader = threading.Thread(target=self._import, name="otel-capture-prices")
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(before=self._loader.join)
        self._loader.start()

    def _import(self) -> None:
        try:
            if find_spec("genai_prices"):
                is_listed(ServedModel("gpt-4o"))
            self._is_usable = True
        except Exception as error:
            settings.warn_once(f"genai-prices cannot be loaded ({type(error).__name__}); no call is priced")
        with self._lock:
            self.is_ready = True
        while self._waiting:
            self._waiting.pop()()

    def after_loading(self, action: Callable[[], None]) -> None:
        """Run ``action`` once the thread has loaded the list, or now if no thread is loading it."""
        with self._lock:
            if self._loader is not None and not self.is_ready:
                return self._waiting.append(action)
        action()

    def cost(self, prices: Prices, model: ServedModel, usage: Usage, second: int) -> Cost:
        if self._is_usable:
            return prices.cost(model, usage, second)
        charges = _NOT_KNOWN.charges
        return Cost(charges.status(usage), _NOT_KNOWN.tariff, charges, usage.stated_usd)


PRICE_LIST = _PriceList()


class Pricer:
    """The prices in use. A later ``install`` may change them."""

    def __init__(self, file: settings.FilePath | None) -> None:
        self._prices = Prices(_own_prices(file))
        if not is_left_to_the_report.get():
            PRICE_LIST.load()

    def use(self, file: settings.FilePath | None) -> None:
        if file is not None:
            self._prices = Prices(_own_prices(file))

    def price(self, span: SdkSpan, call: Call, found: Fields) -> tuple[Fields, Callable[[], Cost]]:
        """Return the attributes of the call's bill, and a function that gives its cost.

        ``found`` has the cache's verdict. If the list is still loading, the span goes without its cost, and
        the function knows it later.
        """
        fields = spans.attributes_of(span)
        receipt = call.cache_receipt or _NO_RECEIPT
        known = _billing(call, tier_of(call, fields), receipt)
        get_cost = self._cost_function(span, call, found, known)
        is_ready = PRICE_LIST.is_ready
        cost = get_cost()
        if is_ready or cost.status != UNKNOWN:
            known[attributes.COST_STATUS] = cost.status
        if cost.status in _WHOLE:
            known[facts.COST] = float(cost.usd or 0)
        return known, (lambda: cost) if is_ready else get_cost

    def _cost_function(self, span: SdkSpan, call: Call, found: Fields, billing: Fields) -> Callable[[], Cost]:
        fields = spans.attributes_of(span)
        usage = _usage(call, "" if call.is_verbatim else spans.scope_name(span), fields, found)
        if usage.input_tokens is None and usage.stated_usd is None:
            has_failed = facts.ERROR_TYPE in fields or span.status.status_code is StatusCode.ERROR
            if has_failed and usage.is_whole:
                return lambda: _FREE  # a refused attempt
            if not usage.units and not usage.iterations:
                return lambda: _NOT_KNOWN
        model = ServedModel(
            facts.text(fields, facts.MODEL),
            facts.text(fields, facts.REPLY_MODEL),
            facts.text(fields, facts.PROVIDER),
            facts.text(fields, facts.SERVER_ADDRESS),
            billing.get(attributes.SERVICE_TIER, ""),
            billing.get(attributes.REGION, ""),
        )
        return partial(PRICE_LIST.cost, self._prices, model, usage, span.start_time // 10**9)


def _usage(call: Call, scope: str, fields: Mapping[str, Any], found: Fields) -> Usage:
    receipt = call.cache_receipt or _NO_RECEIPT
    read = facts.count(fields, facts.CACHE_READ_TOKENS)
    written = facts.count(fields, facts.CACHE_WRITE_TOKENS)
    input_tokens = facts.whole_input(scope, facts.count(fields, facts.INPUT_TOKENS), read, written)
    output_tokens = facts.count(fields, facts.OUTPUT_TOKENS)
    if call.status == USAGE_ONLY:  # an embedding has no output, and a reranking has only units
        input_tokens = 0 if input_tokens is None and receipt.units else input_tokens
        output_tokens = output_tokens or 0
    return Usage(
        input_tokens,
        read or (None if found.get(attributes.CACHE_STATUS) == HIT else 0),
        written or 0,
        found.get(attributes.CACHE_LONG_WRITE_TOKENS, 0),
        output_tokens,
        facts.count(fields, facts.REASONING_TOKENS) or 0,
        receipt.units,
        receipt.iterations,
        call.billed_usd,
        not call.gap,
    )


def tier_of(call: Call, fields: Mapping[str, Any]) -> str:
    """Return the tier that served the call, or else the one that it asked for; ``""`` if it is not known."""
    served = call.cache_receipt.tier if call.cache_receipt else ""
    asked = call.cache_options.tier if call.cache_options and call.status != USAGE_ONLY else ""
    tier = served or facts.text(fields, facts.SERVICE_TIER) or asked
    return "" if tier == "auto" else tier


def _billing(call: Call, tier: str, receipt: CacheReceipt) -> Fields:
    """Return the attributes that say who served the call, and what it used besides text."""
    known: Fields = {}
    if tier and is_identifier(tier):
        known[attributes.SERVICE_TIER] = tier
    if receipt.backend and is_name(receipt.backend):
        known[attributes.BACKEND] = receipt.backend
    if call.billed_usd is not None:
        known[attributes.BILLED_USD] = call.billed_usd
    if receipt.region and is_identifier(receipt.region):
        known[attributes.REGION] = receipt.region
    if receipt.units:
        known[attributes.COST_UNITS] = [f"{unit}={count}" for unit, count in receipt.units]
    if receipt.iterations:
        known[attributes.COST_ITERATIONS] = _iterations(receipt.iterations)
    return known


def _iterations(iterations: Sequence[Iteration]) -> list[str]:
    """Write each as `model=input,read,written,long,output`. If not all fit, other models' come first."""
    if len(iterations) > MAX_NAMES:
        iterations = sorted(iterations, key=lambda iteration: not iteration.model)[:MAX_NAMES]
    return [
        f"{model if not model or is_identifier(model) else 'unknown'}={','.join(map(str, counts))}"
        for model, *counts in iterations
    ]


def _own_prices(given: settings.FilePath | None) -> OwnPrices:
    file = settings.prices(given)
    if file is None:
        return ()
    try:
        with open(file, "rb") as stream:
            data = stream.read()
        text = data.decode(json.detect_encoding(data), errors="replace")
        return parse_prices(text.splitlines(keepends=True), file)
    except (OSError, ValueError) as error:
        if given is not None:
            raise
        settings.warn_once(f"{settings.PRICES} cannot be used, so only list prices are: {error}")
        return ()
