"""The real `openai` client, traced twice: with the server's cache figure, and without it."""

from typing import NamedTuple

import openai
from openai.types.chat import ChatCompletion
from opentelemetry.sdk.trace import ReadableSpan, TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

import otel_capture

from .real_cache_server import MODEL, SetupError

REPLY_TOKENS = 8


class Traced(NamedTuple):
    response: ChatCompletion
    span: ReadableSpan
    blind_span: ReadableSpan  # its `lost_tokens` is the estimate alone


class Caller:
    def __init__(self, base_url: str) -> None:
        # No proxy from the environment, and no retry, which would find its own first attempt in the cache.
        http = openai.DefaultHttpxClient(trust_env=False)
        self._client = openai.OpenAI(base_url=base_url, api_key="none", max_retries=0, http_client=http)
        self._spans = InMemorySpanExporter()
        self._seeing, self._blind = TracerProvider(), TracerProvider()
        for provider in (self._seeing, self._blind):
            provider.add_span_processor(SimpleSpanProcessor(self._spans))
            otel_capture.install(provider, key="benchmark")
        self.server_build: str | None = None

    def call(self, request: dict, conversation: str) -> Traced:
        request = request | {"model": MODEL, "max_tokens": REPLY_TOKENS, "temperature": 0}
        with otel_capture.model_call(request, None, conversation, self._seeing) as call:
            response = self._client.chat.completions.create(**request)
            call.set_response(response)
        if response.usage.prompt_tokens_details is None:
            raise SetupError("This llama-server does not report cached_tokens. Use a newer one.")
        with otel_capture.model_call(request, None, conversation, self._blind) as call:
            call.set_response(response.model_dump(exclude={"usage": {"prompt_tokens_details"}}))
        self.server_build = response.system_fingerprint
        return Traced(response, *self._spans.get_finished_spans()[-2:])
