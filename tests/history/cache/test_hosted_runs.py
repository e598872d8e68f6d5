import pytest

from benchmarks import hosted_runs, raw_bodies
from tests.tracing import ROOT

RUNS = ROOT.parent / "shared" / "data" / "hosted-runs.jsonl.xz"


@pytest.mark.slow
@pytest.mark.skipif(not RUNS.exists(), reason="the hosted runs are not beside this checkout")
def test_most_real_misses_have_a_cause_that_the_bodies_bear_out_and_the_calls_are_linked():
    result = hosted_runs.measure(RUNS)
    assert result.passes, result


@pytest.mark.parametrize("cause", ["server_changed", "server_rewrote", "rewritten", "expired", "lookback"])
def test_the_judge_refutes_every_cause_for_a_call_that_only_appended(cause):
    def call(start, *texts):
        messages = [{"role": "user", "content": text} for text in texts]
        response = {"provider": "A", "usage": {"prompt_tokens": 100 * len(texts)}}
        return {
            "start": start,
            "request": {"model": "claude-sonnet-4-5", "messages": messages},
            "response": response,
        }

    assert not raw_bodies.bears_out(cause, call(0, "One."), call(5, "One.", "Two."))
