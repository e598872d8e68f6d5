"""A call's tokens, however its library counts them."""

import pytest

from otel_capture.calls import facts
from tests.readers.spans import read


def usage(scope, attributes):
    others = facts.OUTPUT_TOKENS, facts.CACHE_READ_TOKENS, facts.CACHE_WRITE_TOKENS
    return facts.input_tokens(scope, attributes), *(facts.count(attributes, keys) for keys in others)


@pytest.mark.parametrize(
    ("scope", "recorded", "whole"),
    [
        ("pydantic-ai", 5000, 5000),
        ("opentelemetry.instrumentation.botocore.bedrock-runtime", 5000, 8000),
        ("openlit.instrumentation.anthropic", 5000, 8000),
        ("unheard-of", 12, 12),
    ],
)
def test_input_tokens_include_the_cached_ones(scope, recorded, whole):
    attributes = {
        "gen_ai.usage.input_tokens": recorded,
        "gen_ai.usage.cache_read.input_tokens": 2000,
        "gen_ai.usage.cache_creation.input_tokens": 1000,
    }
    assert usage(scope, attributes) == (whole, None, 2000, 1000)


@pytest.mark.parametrize(
    ("details", "figures"),
    [
        (
            {"prompt_tokens": 90, "completion_tokens": 7, "prompt_tokens_details": {"cached_tokens": 64}},
            (90, 7, 64, None),
        ),
        (
            {"input_tokens": 90, "output_tokens": 7, "input_tokens_details": {"cached_tokens": 64}},
            (90, 7, 64, None),
        ),
        (
            {
                "input": 6,
                "input_cache_read": 64,
                "input_cache_creation": 20,
                "output": 2,
                "output_reasoning": 5,
            },
            (90, 7, 64, 20),
        ),
        ({"input": 90, "input_priority": 90, "output": 7, "total": 97}, (90, 7, None, None)),
        ({"input": 26, "cache_read_input_tokens": 64}, (90, None, 64, None)),
        ('{"input": 9', (None, None, None, None)),
    ],
)
def test_langfuses_usage_is_exported_under_the_conventions_keys(details, figures):
    attributes = {"langfuse.observation.type": "generation", "langfuse.observation.usage_details": details}
    span = read("langfuse-sdk", attributes).span
    assert usage("langfuse-sdk", span.attributes) == figures
