"""Every kind of billed request: how a real client sends it, what the provider answers, and what it charges.

The prices are those of the providers' price pages, in dollars for a million tokens unless a comment says
otherwise. Nothing here uses the package.
"""

import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import count

import anthropic
import botocore.session
import cohere
import httpx
import ollama
import openai
from google import genai
from google.oauth2.credentials import Credentials

from tests.wire.endpoint import Reply, streamed, whole

TEXT = "The SECRET parcel for flat nine is late again"
MESSAGES = [{"role": "user", "content": TEXT}]
VECTOR = [0.123456789, -0.987654321] * 8
_serials = count(1)


class Clients:
    """The real clients. All their requests go to the stand-in, some through it as their HTTP proxy."""

    def __init__(self, url):
        self.url = url

    @cached_property
    def openai(self):
        return openai.OpenAI(base_url=f"{self.url}/v1", api_key="dummy", max_retries=0)

    def openai_at(self, host):
        http = openai.DefaultHttpxClient(proxy=self.url)
        return openai.OpenAI(base_url=f"http://{host}/v1", api_key="dummy", http_client=http)

    @cached_property
    def anthropic(self):
        return anthropic.Anthropic(base_url=self.url, api_key="dummy", max_retries=0)

    @cached_property
    def gemini(self):
        return genai.Client(api_key="dummy", http_options={"base_url": self.url})

    @cached_property
    def vertex(self):
        place = {"project": "shop", "location": "global", "credentials": Credentials("dummy")}
        return genai.Client(vertexai=True, **place, http_options={"base_url": self.url})

    @cached_property
    def bedrock(self):
        keys = {"aws_access_key_id": "dummy", "aws_secret_access_key": "dummy"}
        session = botocore.session.get_session()
        return session.create_client("bedrock-runtime", "us-east-1", endpoint_url=self.url, **keys)

    @cached_property
    def cohere(self):
        http = httpx.Client(proxy=self.url)
        return cohere.ClientV2("dummy", base_url="http://api.cohere.com", httpx_client=http)

    @cached_property
    def ollama(self):
        return ollama.Client(self.url)


@dataclass
class Order:
    send: Callable
    replies: list[Reply]
    usd: float
    """What the provider charges."""
    gap: str | None = None
    """Why we cannot know all of that."""
    calls: int = 1


def tokens(*counts_and_prices):
    return sum(number * price for number, price in counts_and_prices) / 1e6


def events(*chunks):
    names = [f"event: {chunk['type']}\n" if "type" in chunk else "" for chunk in chunks]
    texts = [chunk if isinstance(chunk, str) else json.dumps(chunk) for chunk in chunks]
    return [f"{name}data: {text}\n\n".encode() for name, text in zip(names, texts, strict=True)]


def completion(model, sent, written, usage=(), **fields):
    choice = {"index": 0, "message": {"role": "assistant", "content": "Sorry."}, "finish_reason": "stop"}
    counts = {"prompt_tokens": sent, "completion_tokens": written, "total_tokens": sent + written}
    body = {"id": f"chatcmpl-{next(_serials)}", "object": "chat.completion", "model": model}
    return body | {"choices": [choice], "usage": counts | dict(usage)} | fields


def chunk(model, finish_reason=None, **fields):
    choice = {"index": 0, "delta": {"role": "assistant", "content": "Sorry."}, "finish_reason": finish_reason}
    body = {"id": "chatcmpl-streamed", "object": "chat.completion.chunk", "model": model}
    return body | {"choices": [choice]} | fields


def response(model, sent, written, tools=(), **fields):
    said = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Sorry."}]}
    usage = {"input_tokens": sent, "output_tokens": written, "total_tokens": sent + written}
    body = {"id": f"resp_{next(_serials)}", "object": "response", "model": model, "status": "completed"}
    return body | {"output": [*tools, said], "usage": usage} | fields


def message(model, sent, written, **usage):
    body = {"id": f"msg_{next(_serials)}", "type": "message", "role": "assistant", "model": model}
    counts = {"input_tokens": sent, "output_tokens": written} | usage
    return body | {
        "content": [{"type": "text", "text": "Sorry."}],
        "stop_reason": "end_turn",
        "usage": counts,
    }


def generated(model, sent, written, candidate=(), **usage):
    said = {"content": {"role": "model", "parts": [{"text": "Sorry."}]}, "finishReason": "STOP"}
    counts = {"promptTokenCount": sent, "candidatesTokenCount": written, "totalTokenCount": sent + written}
    return {"candidates": [said | dict(candidate)], "modelVersion": model, "usageMetadata": counts | usage}


def chat(model, host=None, **options):
    def send(clients):
        client = clients.openai_at(host) if host else clients.openai
        reply = client.chat.completions.create(model=model, messages=MESSAGES, **options)
        return list(reply) if options.get("stream") else reply

    return send


def claude(model, **options):
    return lambda c: c.anthropic.messages.create(model=model, max_tokens=1000, messages=MESSAGES, **options)


def invoke(model, body):
    return lambda c: c.bedrock.invoke_model(modelId=model, body=json.dumps(body))["body"].read()


def failing(send):
    def attempt(clients):
        with suppress(openai.APIError):
            send(clients)

    return attempt


def in_background(clients):
    started = clients.openai.responses.create(model="gpt-5", input=TEXT, background=True)
    for _ in range(3):
        clients.openai.responses.retrieve(started.id)


def left_early(clients):
    with claude("claude-haiku-4-5", stream=True)(clients) as stream:
        for _ in zip(range(3), stream, strict=False):
            pass


def speak(clients):
    clients.openai.audio.speech.create(model="tts-1", voice="alloy", input=TEXT).read()


def transcribe(model):
    return lambda c: c.openai.audio.transcriptions.create(model=model, file=("call.wav", b"RIFF" * 999))


def converse(model):
    messages = [{"role": "user", "content": [{"text": TEXT}]}]
    return lambda c: c.bedrock.converse(modelId=model, messages=messages)


def conversed(sent, written):
    said = {"message": {"role": "assistant", "content": [{"text": "Sorry."}]}}
    usage = {"inputTokens": sent, "outputTokens": written, "totalTokens": sent + written}
    return {"output": said, "stopReason": "end_turn", "usage": usage}


_QUEUED = response("gpt-5", 0, 0, id="resp_late", status="queued", background=True, output=[], usage=None)
_DONE = response("gpt-5", 40_000, 3000, id="resp_late", background=True)
_SEARCH = {"type": "web_search_call", "id": "ws_1", "status": "completed", "action": {"type": "search"}}
_OPENING = message("claude-haiku-4-5", 10_000, 1) | {"content": [], "stop_reason": None}
_WORDS = {"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": "word " * 400}}
_RUNS = [
    {"type": "message", "input_tokens": 150_000, "output_tokens": 100},
    {"type": "advisor_message", "model": "claude-opus-4-5", "input_tokens": 20_000, "output_tokens": 2000},
    {"type": "message", "input_tokens": 160_000, "output_tokens": 400},
]
_PROFILE = "arn:aws:bedrock:us-east-1:123456789012:application-inference-profile/a1b2c3d4e5f6"

ORDERS = {
    "chat": Order(chat("gpt-5"), [whole(completion("gpt-5", 800, 100))], tokens((800, 1.25), (100, 10))),
    "embeddings": Order(
        lambda c: c.openai.embeddings.create(model="text-embedding-3-large", input=[TEXT]),
        [
            whole(
                {
                    "object": "list",
                    "data": [{"object": "embedding", "index": 0, "embedding": VECTOR}],
                    "model": "text-embedding-3-large",
                    "usage": {"prompt_tokens": 200_000, "total_tokens": 200_000},
                }
            )
        ],
        tokens((200_000, 0.13)),
    ),
    "compaction": Order(
        lambda c: c.openai.responses.compact(model="gpt-5", input=TEXT),
        [
            whole(
                {
                    "id": "resp_compact",
                    "object": "response.compaction",
                    "output": [{"type": "compaction", "id": "cmp_1", "encrypted_content": "AAAA"}],
                    "usage": {"input_tokens": 100_000, "output_tokens": 2000, "total_tokens": 102_000},
                }
            )
        ],
        tokens((100_000, 1.25), (2000, 10)),
    ),
    "background response": Order(
        in_background,
        [whole(_QUEUED), whole(_QUEUED | {"status": "in_progress"}), whole(_DONE), whole(_DONE)],
        tokens((40_000, 1.25), (3000, 10)),
    ),
    "background response that is never fetched": Order(
        lambda c: c.openai.responses.create(model="gpt-5", input=TEXT, background=True),
        [whole(_QUEUED | {"id": "resp_forgotten"})],
        tokens((40_000, 1.25), (3000, 10)),
        "no_usage",
    ),
    "OpenAI's web search": Order(
        lambda c: c.openai.responses.create(model="gpt-5", input=TEXT, tools=[{"type": "web_search"}]),
        [whole(response("gpt-5", 9000, 300, [_SEARCH, _SEARCH]))],
        tokens((9000, 1.25), (300, 10)) + 2 * 0.01,  # $10 for a thousand searches
    ),
    "image": Order(
        lambda c: c.openai.images.generate(model="gpt-image-1", prompt=TEXT),
        [
            whole(
                {
                    "created": 1,
                    "data": [{"b64_json": "AAAA" * 999}],
                    "usage": {
                        "input_tokens": 1050,
                        "input_tokens_details": {"text_tokens": 50, "image_tokens": 1000},
                        "output_tokens": 4160,
                        "total_tokens": 5210,
                    },
                }
            )
        ],
        tokens((50, 5), (1000, 10), (4160, 40)),
    ),
    "image without usage": Order(
        lambda c: c.openai.images.generate(model="dall-e-3", prompt=TEXT),
        [whole({"created": 1, "data": [{"url": "https://example.com/1.png", "revised_prompt": TEXT}]})],
        0.04,
        "no_usage",
    ),
    "audio in a chat": Order(
        chat("gpt-audio", modalities=["text", "audio"]),
        [
            whole(
                completion(
                    "gpt-audio",
                    1200,
                    900,
                    {
                        "prompt_tokens_details": {"audio_tokens": 1000},
                        "completion_tokens_details": {"audio_tokens": 800},
                    },
                )
            )
        ],
        tokens((200, 2.5), (1000, 32), (100, 10), (800, 64)),
    ),
    "transcription by tokens": Order(
        transcribe("gpt-4o-transcribe"),
        [
            whole(
                {
                    "text": TEXT,
                    "usage": {
                        "type": "tokens",
                        "input_tokens": 6000,
                        "input_token_details": {"text_tokens": 0, "audio_tokens": 6000},
                        "output_tokens": 1500,
                        "total_tokens": 7500,
                    },
                }
            )
        ],
        tokens((6000, 6), (1500, 10)),
    ),
    "transcription by time": Order(
        transcribe("whisper-1"),
        [whole({"text": TEXT, "usage": {"type": "duration", "seconds": 600}})],
        10 * 0.006,  # for each minute
    ),
    "speech": Order(speak, [Reply([b"ID3\x04" + bytes(4000)])], tokens((len(TEXT), 15)), "no_usage"),
    "batch": Order(
        lambda c: c.openai.batches.create(
            input_file_id="file-1", endpoint="/v1/chat/completions", completion_window="24h"
        ),
        [whole({"id": "batch_1", "object": "batch", "status": "validating"})],
        0.091,
        "batch",
    ),
    "Claude's batch": Order(
        lambda c: c.anthropic.messages.batches.create(
            requests=[
                {
                    "custom_id": "1",
                    "params": {"model": "claude-haiku-4-5", "messages": MESSAGES, "max_tokens": 9},
                }
            ]
        ),
        [whole({"id": "msgbatch_1", "type": "message_batch", "processing_status": "in_progress"})],
        0.05,
        "batch",
    ),
    "another model answers": Order(
        chat("gpt-5"),
        [whole(completion("gpt-5-mini-2025-08-07", 100_000, 10_000))],
        tokens((100_000, 0.25), (10_000, 2)),
    ),
    "flex": Order(
        chat("gpt-5.4", service_tier="flex"),
        [whole(completion("gpt-5.4", 50_000, 1000, service_tier="flex"))],
        tokens((50_000, 1.25), (1000, 7.5)),
    ),
    "unknown tier": Order(
        chat("gpt-5"), [whole(completion("gpt-5", 50_000, 1000, service_tier="warp"))], 0.5, "no_price"
    ),
    "hidden reasoning": Order(
        chat("gemini-2.5-flash"),
        [whole(completion("gemini-2.5-flash", 1000, 100, {"total_tokens": 9100}))],
        tokens((1000, 0.3), (8100, 2.5)),
    ),
    "Perplexity": Order(
        chat("sonar", "api.perplexity.ai"),
        [whole(completion("sonar", 300, 400, {"cost": {"request_cost": 0.005, "total_cost": 0.0057}}))],
        0.0057,
    ),
    "xAI": Order(
        chat("grok-4", "api.x.ai"),
        [whole(completion("grok-4", 300, 400, {"cost_in_usd_ticks": 319_000_000}))],
        0.0319,
    ),
    "stream with usage": Order(
        chat("gpt-5", stream=True, stream_options={"include_usage": True}),
        [
            streamed(
                events(
                    chunk("gpt-5", "stop"),
                    chunk("gpt-5", choices=[], usage={"prompt_tokens": 8000, "completion_tokens": 500}),
                    "[DONE]",
                )
            )
        ],
        tokens((8000, 1.25), (500, 10)),
    ),
    "stream without usage": Order(
        chat("gpt-5", stream=True),
        [streamed(events(chunk("gpt-5", "stop"), "[DONE]"))],
        tokens((8000, 1.25), (500, 10)),
        "no_usage",
    ),
    "stream that is left": Order(
        left_early,
        [
            streamed(
                events(
                    {"type": "message_start", "message": _OPENING},
                    {
                        "type": "content_block_start",
                        "index": 0,
                        "content_block": {"type": "text", "text": ""},
                    },
                    *[_WORDS] * 4,
                )
            )
        ],
        tokens((10_000, 1), (1600, 5)),
        "cut_stream",
    ),
    "reply that cannot be read": Order(
        lambda c: c.openai.chat.completions.with_raw_response.create(model="gpt-5", messages=MESSAGES),
        [Reply([b"<html>The gateway wrapped it</html>"])],
        0.02,
        "unread",
    ),
    "Claude's web search": Order(
        claude("claude-haiku-4-5"),
        [whole(message("claude-haiku-4-5", 10_000, 400, server_tool_use={"web_search_requests": 5}))],
        tokens((10_000, 1), (400, 5)) + 5 * 0.01,
    ),
    "Claude in the US only": Order(
        claude("claude-opus-4-6"),
        [whole(message("claude-opus-4-6", 10_000, 400, inference_geo="us"))],
        1.1 * tokens((10_000, 5), (400, 25)),
    ),
    # Together the two runs of Sonnet are past its threshold of 200,000 tokens, but neither is alone.
    "advisor": Order(
        claude("claude-sonnet-4-5"),
        [whole(message("claude-sonnet-4-5", 310_000, 500, iterations=_RUNS))],
        tokens((310_000, 3), (500, 15), (20_000, 5), (2000, 25)),
    ),
    "Gemini hears audio": Order(
        lambda c: c.gemini.models.generate_content(model="gemini-3-flash-preview", contents=TEXT),
        [
            whole(
                generated(
                    "gemini-3-flash-preview",
                    30_000,
                    200,
                    promptTokensDetails=[
                        {"modality": "TEXT", "tokenCount": 1000},
                        {"modality": "AUDIO", "tokenCount": 29_000},
                    ],
                )
            )
        ],
        tokens((1000, 0.5), (29_000, 1), (200, 3)),
    ),
    "Gemini's embeddings": Order(
        lambda c: c.gemini.models.embed_content(model="gemini-embedding-001", contents=TEXT),
        [whole({"embeddings": [{"values": VECTOR}]})],
        tokens((9, 0.15)),
        "no_usage",
    ),
    "cached contents": Order(
        lambda c: c.gemini.caches.create(model="gemini-2.5-flash", config={"contents": TEXT, "ttl": "7200s"}),
        [
            whole(
                {
                    "name": "cachedContents/abc",
                    "model": "models/gemini-2.5-flash",
                    "createTime": "2026-03-01T10:00:00.123456789Z",
                    "expireTime": "2026-03-01T12:00:00.123456789Z",
                    "usageMetadata": {"totalTokenCount": 100_000},
                }
            )
        ],
        tokens((100_000, 0.3), (100_000, 2 * 1)),  # the second is two hours of storage
        "no_price",
    ),
    "Vertex's embeddings": Order(
        lambda c: c.vertex.models.embed_content(model="gemini-embedding-001", contents=TEXT),
        [whole({"predictions": [{"embeddings": {"values": VECTOR, "statistics": {"token_count": 80_000}}}]})],
        tokens((80_000, 0.15)),
    ),
    "Vertex's own endpoint": Order(
        lambda c: c.vertex.models.generate_content(
            model="projects/shop/locations/global/endpoints/4711", contents=TEXT
        ),
        [whole(generated("gemini-2.5-flash", 20_000, 300))],
        tokens((20_000, 0.3), (300, 2.5)),
    ),
    "Bedrock's embeddings": Order(
        invoke("amazon.titan-embed-text-v2:0", {"inputText": TEXT}),
        [whole({"embedding": VECTOR, "inputTextTokenCount": 8000})],
        tokens((8000, 0.02)),
    ),
    "Bedrock's image": Order(
        invoke("amazon.nova-canvas-v1:0", {"taskType": "TEXT_IMAGE", "textToImageParams": {"text": TEXT}}),
        [whole({"images": ["AAAA" * 999]})],
        0.04,
        "no_usage",
    ),
    "Bedrock's application profile": Order(
        converse(_PROFILE), [whole(conversed(9000, 200))], tokens((9000, 3), (200, 15)), "no_price"
    ),
    "Cohere's chat": Order(
        lambda c: c.cohere.chat(model="command-a-03-2025", messages=MESSAGES),
        [
            whole(
                {
                    "id": "c1",
                    "finish_reason": "COMPLETE",
                    "message": {"role": "assistant", "content": [{"type": "text", "text": "Sorry."}]},
                    "usage": {
                        "billed_units": {"input_tokens": 5000, "output_tokens": 400},
                        "tokens": {"input_tokens": 5500, "output_tokens": 402},
                    },
                }
            )
        ],
        tokens((5000, 2.5), (400, 10)),
    ),
    "Cohere's embeddings": Order(
        lambda c: c.cohere.embed(model="embed-v4.0", texts=[TEXT], input_type="search_query"),
        [
            whole(
                {
                    "id": "c2",
                    "embeddings": {"float": [VECTOR]},
                    "texts": [TEXT],
                    "meta": {"billed_units": {"input_tokens": 90_000}},
                }
            )
        ],
        tokens((90_000, 0.12)),
    ),
    "reranking": Order(
        lambda c: c.cohere.rerank(model="rerank-v3.5", query=TEXT, documents=[TEXT]),
        [
            whole(
                {
                    "id": "c3",
                    "results": [{"index": 0, "relevance_score": 0.9}],
                    "meta": {"billed_units": {"search_units": 3}},
                }
            )
        ],
        3 * 0.002,  # $2 for a thousand searches
        "no_price",
    ),
    "Ollama's generate": Order(
        lambda c: c.ollama.generate("llama3.2", TEXT),
        [
            whole(
                {
                    "model": "llama3.2",
                    "response": "Sorry.",
                    "done": True,
                    "prompt_eval_count": 30,
                    "eval_count": 3,
                }
            )
        ],
        0.0001,  # what the owner of the machine reckons
        "no_price",
    ),
    "an endpoint that we do not know": Order(
        lambda c: (
            chat("gpt-5")(c),
            c.openai.post("/ponderings", cast_to=object, body={"model": "gpt-5", "topic": TEXT}),
        ),
        [
            whole(completion("gpt-5", 800, 100)),
            whole(
                {
                    "model": "gpt-5",
                    "pondered": "Sorry.",
                    "usage": {"input_tokens": 7000, "output_tokens": 900},
                }
            ),
        ],
        tokens((7800, 1.25), (1000, 10)),
        calls=2,
    ),
    "counting tokens and moderation": Order(
        lambda c: (
            chat("gpt-5")(c),
            c.anthropic.messages.count_tokens(model="claude-haiku-4-5", messages=MESSAGES),
            c.openai.responses.input_tokens.count(model="gpt-5", input=TEXT),
            c.gemini.models.count_tokens(model="gemini-2.5-flash", contents=TEXT),
            c.openai.moderations.create(model="omni-moderation-latest", input=TEXT),
        ),
        [
            whole(completion("gpt-5", 800, 100)),
            whole({"input_tokens": 9000}),
            whole({"object": "response.input_tokens", "input_tokens": 9000}),
            whole({"totalTokens": 9000}),
            whole({"id": "modr-1", "model": "omni-moderation-latest", "results": []}),
        ],
        tokens((800, 1.25), (100, 10)),
    ),
    "a refused attempt": Order(
        lambda c: (failing(chat("gpt-5"))(c), chat("gpt-5")(c)),
        [
            whole({"error": {"message": "Slow down", "type": "tokens", "code": "rate_limit_exceeded"}}, 429),
            whole(completion("gpt-5", 800, 100)),
        ],
        tokens((800, 1.25), (100, 10)),
        calls=2,
    ),
}
