"""What the check of token ids costs, beside what orjson takes to parse the same reply."""

import random
from itertools import count
from statistics import median
from time import thread_time

import httpx
import orjson

import otel_capture
from benchmarks import contenders
from benchmarks.wire import URL, LastSpan, Mock, UnpatchedClient
from otel_capture import attributes

_VOCABULARY = 150_000
_SAMPLED = 200
_sessions = count()


def ratio_to_orjson(prompt_ids: int = 100_000, calls: int = 20) -> float:
    """The time that the wire adds to a call whose reply has so many prompt ids, divided by orjson's.

    The calls are one rollout, so each is compared with its parent. The result is their median.
    """
    rng = random.Random(0)
    mock = Mock()
    last = LastSpan()
    otel_capture.install(contenders.provider(False), key="benchmark", wire=True).add_span_processor(last)
    clients = UnpatchedClient(transport=mock), httpx.Client(transport=mock)
    headers = {"session-id": f"rollout-{next(_sessions)}"}
    prompt = _ids(rng, prompt_ids)
    messages = []
    ratios = []
    for number in range(calls + 1):
        messages.append({"role": "user", "content": f"What is step {number}?"})
        request = orjson.dumps({"model": "policy", "messages": messages, "return_token_ids": True})
        messages.append({"role": "assistant", "content": f"This is step {number}."})
        sampled = _ids(rng, _SAMPLED)
        choice = {"index": 0, "message": messages[-1], "finish_reason": "stop", "token_ids": sampled}
        usage = {"prompt_tokens": len(prompt), "completion_tokens": len(sampled)}
        reply = orjson.dumps({"choices": [choice], "usage": usage, "prompt_token_ids": prompt})
        mock.pieces = [reply]
        without, with_us = (_seconds(one.post, URL, content=request, headers=headers) for one in clients)
        assert last.take().attributes[attributes.TOKENS_STATUS] == ("extends" if number else "start")
        ratios.append((with_us - without) / _seconds(orjson.loads, reply))
        prompt += sampled + _ids(rng, 10)
    return median(ratios[1:])


def _ids(rng: random.Random, how_many: int) -> list[int]:
    """Common tokens have low ids, as by Zipf's law."""
    return [int(_VOCABULARY ** rng.random()) for _ in range(how_many)]


def _seconds(function, *arguments, **keywords) -> float:
    start = thread_time()
    function(*arguments, **keywords)
    return thread_time() - start


if __name__ == "__main__":
    print(f"{ratio_to_orjson():.2f}")
