"""Replies that hide a failure, and real replies' own totals."""

from contextlib import suppress

import httpx
import pytest

from tests.bill.orders import MESSAGES, chunk, completion, events
from tests.tracing import shared_data
from tests.wire.conftest import WirePipeline
from tests.wire.endpoint import PATH, serve_script, streamed, whole

CHAT = PATH, {"model": "gpt-4o", "messages": MESSAGES}
INTERACTION = "/v1beta/interactions", {"model": "gemini-2.5-flash", "input": "Where is it?"}
FAILED_CHOICE = {"index": 0, "message": {"role": "assistant", "content": ""}, "finish_reason": "error"}
USAGE = {"prompt_tokens": 90, "completion_tokens": 5}
FAILURES = {
    "finish reason": (CHAT, whole(completion("gpt-4o", 90, 0, choices=[FAILED_CHOICE]))),
    "finish reason in a stream": (
        CHAT,
        streamed(events(chunk("gpt-4o"), chunk("gpt-4o", "error"), "[DONE]")),
    ),
    "Groq": (CHAT, streamed(events(chunk("gpt-4o"), chunk("gpt-4o", x_groq={"error": "over_capacity"})))),
    "interaction": (
        INTERACTION,
        whole({"id": "v1_a", "object": "interaction", "status": "failed", "model": "gemini-2.5-flash"}),
    ),
    "stream that the server ends": (CHAT, streamed(events(chunk("gpt-4o"), chunk("gpt-4o")))),
    "connection that the server drops": (CHAT, streamed([*events(chunk("gpt-4o")), None])),
}


def row_of(asked, reply):
    wire = WirePipeline()
    path, request = asked
    with serve_script() as endpoint, suppress(httpx.RemoteProtocolError):
        endpoint.replies.append(reply)
        httpx.post(endpoint.url + path, json=request, verify=False)
    (row,) = wire.rows()
    return row


@pytest.mark.parametrize("name", FAILURES)
def test_a_failure_inside_a_200_is_a_failure(name):
    span = row_of(*FAILURES[name]).span
    assert not span.status.is_ok and span.attributes["error.type"]


def test_a_comment_inside_an_event_is_passed_over():
    (event,) = events(chunk("gpt-4o", "stop", usage=USAGE))
    split = event.replace(b'"choices"', b'\n: keep-alive\ndata: "choices"')
    row = row_of(CHAT, streamed([split, *events("[DONE]")]))
    assert (row["status"], row.span.attributes["gen_ai.usage.output_tokens"]) == ("ok", 5)
    assert row.span.status.is_ok and "cost.gap" not in row


def test_vllms_writes_to_the_cache_are_read():
    details = {"prompt_tokens_details": {"cached_tokens": 16, "created_cache_tokens": 64}}
    row = row_of(CHAT, whole(completion("qwen", 90, 5, details)))
    assert row.span.attributes["gen_ai.usage.cache_write.input_tokens"] == 64


BEDROCK = "/model/us.anthropic.claude-sonnet-4-5-20250929-v1%3A0"
INVOKE = (
    f"{BEDROCK}/invoke",
    {"anthropic_version": "bedrock-2023-05-31", "max_tokens": 9, "messages": MESSAGES},
)
CONVERSE = f"{BEDROCK}/converse", {"messages": [{"role": "user", "content": [{"text": "Where is it?"}]}]}
INVOKED = {
    "type": "message",
    "role": "assistant",
    "content": [{"type": "text", "text": "Here."}],
    "stop_reason": "end_turn",
    "usage": {"input_tokens": 90, "output_tokens": 5},
}
CONVERSED = {
    "output": {"message": {"role": "assistant", "content": [{"text": "Here."}]}},
    "stopReason": "end_turn",
    "usage": {"inputTokens": 90, "outputTokens": 5},
}


@pytest.mark.parametrize(
    ("asked", "reply", "tier"),
    [
        (INVOKE, whole(INVOKED, X_Amzn_Bedrock_Service_Tier="default"), "default"),
        (INVOKE, whole(INVOKED, X_Amzn_Bedrock_Service_Tier="reserved"), "reserved"),
        (INVOKE, whole(INVOKED, X_Amzn_Bedrock_PerformanceConfig_Latency="optimized"), "optimized"),
        (CONVERSE, whole(CONVERSED | {"performanceConfig": {"latency": "optimized"}}), "optimized"),
    ],
)
def test_bedrocks_other_tiers_are_not_priced_as_its_standard_one(asked, reply, tier):
    row = row_of(asked, reply)
    assert (row["service_tier"], row["cost.status"] == "priced") == (tier, tier == "default")


def grounded(*groundings):
    """A stream from Gemini with one chunk for each."""
    usage = {"promptTokenCount": 90, "candidatesTokenCount": 5}
    candidates = [
        {"content": {"parts": [{"text": "Here."}]}, "groundingMetadata": each} for each in groundings
    ]
    candidates[-1]["finishReason"] = "STOP"
    reply = streamed(events(*({"candidates": [each], "usageMetadata": usage} for each in candidates)))
    request = {"contents": [{"role": "user", "parts": [{"text": "Where is it?"}]}]}
    return row_of(("/v1beta/models/gemini-2.5-flash:streamGenerateContent?alt=sse", request), reply)


def test_a_search_is_billed_whichever_chunk_names_it():
    search = {"webSearchQueries": ["where"]}
    costs = [
        grounded(*each).span.attributes["gen_ai.usage.cost"] for each in ([search, {}], [{}, search], [{}])
    ]
    assert costs[0] == costs[1] > costs[2]


def test_grounding_in_maps_has_a_fee_that_we_do_not_know():
    assert grounded({"groundingChunks": [{"maps": {"placeId": "places/a"}}]})["cost.status"] != "priced"


def own_total(reply):
    """The reply's own total. Anthropic states none, so there it is the sum of all that its runs list."""
    usage = reply.get("usage") or reply.get("usageMetadata") or {}
    for key in ("total_tokens", "totalTokenCount", "totalTokens"):
        if usage.get(key):
            return usage[key]
    runs = usage.get("iterations") or [usage]
    counts = [count for run in runs for key, count in run.items() if key.endswith("put_tokens") and count]
    return sum(counts) or None


PATHS = {
    "chat": PATH,
    "responses": "/v1/responses",
    "anthropic": "/v1/messages",
    "gemini": "/v1beta/models/{}:generateContent",
    "bedrock": "/model/{}/converse",
}


@pytest.mark.parametrize("data", ["recorded-calls.jsonl", "cache-calls.jsonl.gz"])
def test_each_recorded_reply_with_usage_is_one_call_with_its_own_total(data):
    calls = [call for run in shared_data(data) for call in run["calls"] if isinstance(call["response"], dict)]
    calls = [call for call in calls if own_total(call["response"])]
    wire = WirePipeline()
    replies = iter(calls)
    client = httpx.Client(
        transport=httpx.MockTransport(lambda _: httpx.Response(200, json=next(replies)["response"]))
    )
    for call in calls:
        client.post("http://127.0.0.1" + PATHS[call["api"]].format(call["model"]), json=call["request"])
    usages = [row.span.attributes for row in wire.rows()]
    found = [each["gen_ai.usage.input_tokens"] + each.get("gen_ai.usage.output_tokens", 0) for each in usages]
    assert len(calls) > 50
    assert found == [own_total(call["response"]) for call in calls]
