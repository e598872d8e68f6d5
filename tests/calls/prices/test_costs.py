"""A call's cost from plain values, as the process can ask for it."""

import subprocess
import sys

import pytest

from otel_capture.calls.prices import Prices
from otel_capture.calls.prices.costs import Rates, Usage, input_cost, split_input
from otel_capture.calls.prices.models import ServedModel
from otel_capture.calls.prices.price_file import parse_prices

RATES = Rates(plain=10, read=1, write=100, long_write=1000, output=None)


@pytest.mark.parametrize(
    ("counts", "stretches"),
    [
        ((10, 2, 4, 1), (2, 1, 3, 4)),
        ((5, 2, 4, 1), (2, 1, 2, 0)),
        ((5, 0, 2, 4), (0, 2, 0, 3)),
    ],
)
def test_the_cost_is_each_stretch_at_its_rate(counts, stretches):
    assert split_input(*counts) == stretches
    costs = [tokens * rate for tokens, rate in zip(stretches, RATES.of_input, strict=True)]
    assert input_cost(RATES, *counts) == sum(costs)


def test_a_missing_rate_or_too_many_reads_leave_the_cost_unknown():
    assert input_cost(RATES._replace(read=None), 10, 1, 0, 0) is None
    assert input_cost(RATES._replace(long_write=None), 10, 0, 1, 1) is None
    assert input_cost(RATES, 10, 11, 0, 0) is None


def test_own_prices_go_before_the_list():
    prices = Prices(parse_prices(["model,input", "gpt-4*,7"], "prices.csv"))
    assert prices.cost(ServedModel("GPT-4o"), Usage(1_000_000), second=0).usd == 7


def test_the_list_is_not_loaded_until_a_price_is_needed():
    program = "import sys, otel_capture.calls.prices as p; p.Prices(); print('genai_prices' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "False\n"
