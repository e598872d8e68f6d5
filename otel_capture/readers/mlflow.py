"""MLflow's tracing of a provider's client: the call's arguments and its result. Every value is JSON.

MLflow records no reply of an Anthropic stream, and no span for ``messages.stream()``. Its other chat spans
have no content, unless they wrap a traced client.
"""

import re
from contextlib import suppress
from typing import Any

from ..calls import facts
from ..calls.items import Reply, Request
from ..calls.items.json_text import JsonText
from ..calls.items.values import as_fields, as_list
from ..errors import MALFORMED
from . import bodies, placeholders
from .semconv import FINISH_REASONS
from .view import Reader, SpanView, check_none_dropped

_INPUTS, _OUTPUTS = "mlflow.spanInputs", "mlflow.spanOutputs"
# With any other message format, the inputs and outputs are a framework's own objects.
_CLIENT_FORMATS = ('"openai"', '"anthropic"', '"groq"', '"mistral"')
# What the clients take for an argument that is not given, as MLflow writes it.
_NOT_GIVEN = re.compile(r'": "(?:NOT_GIVEN|<\w+\.Omit object at 0x\w+>)"')
_CURE = (
    "Switch on MLflow's tracing of the provider's client, such as mlflow.openai.autolog(), and for images "
    "set MLFLOW_TRACE_EXTRACT_ATTACHMENTS=false."
)
_RESPONSE_MODEL = "gen_ai.response.model"
_NAMES = {"mlflow.llm.model": facts.MODEL[0], "mlflow.llm.provider": facts.PROVIDER[0]}
_USAGE = {
    "input_tokens": facts.INPUT_TOKENS[0],
    "output_tokens": facts.OUTPUT_TOKENS[0],
    "cache_read_input_tokens": facts.CACHE_READ_TOKENS[0],
    "cache_creation_input_tokens": facts.CACHE_WRITE_TOKENS[0],
}


def _is_call(span: SpanView) -> bool | None:
    """Accept only `CHAT_MODEL`. MLflow also gives the type `LLM` to token counts and transcriptions."""
    return True if span.attributes.get("mlflow.spanType") == '"CHAT_MODEL"' else None


def _request(span: SpanView) -> Request | None:
    text = _object(span, _INPUTS)
    return None if text is None else bodies.request(_NOT_GIVEN.sub('": null', text))


def _reply(span: SpanView) -> Reply | None:
    text = _object(span, _OUTPUTS)
    if text is None:
        return None
    body = as_fields(JsonText(text).load())
    if span.attributes.get("stream") == "true" and not _has_finished(span, body):
        return None
    return bodies.reply(body)


def _has_finished(span: SpanView, body: dict[str, Any]) -> bool:
    """MLflow makes up an end for an abandoned stream, and joins the pieces of several choices into one."""
    if "choices" not in body:
        return body.get("status") is not None
    choices = span.attributes.get("n", "")
    if choices.isdecimal() and choices != "1":
        return False
    chunks = (event.attributes.get("mlflow.chunk.value") for event in reversed(span.events))
    return any(
        as_fields(choice).get("finish_reason")
        for chunk in chunks
        if type(chunk) is str
        for choice in as_list(as_fields(JsonText(chunk).load()).get("choices"))
    )


def _object(span: SpanView, key: str) -> str | None:
    """Return the attribute if it is a client's JSON object. For a stream, say, MLflow records only a name."""
    if span.attributes.get("mlflow.message.format") not in _CLIENT_FORMATS:
        return None
    text = span.attributes.get(key)
    if type(text) is not str or not text.startswith("{"):
        check_none_dropped(span)
        return None
    placeholders.check(span, text)
    return text


def _facts(span: SpanView) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for name, key in _NAMES.items():
        if value := facts.text(span.attributes, (name,)).strip('"'):
            found[key] = value
    with suppress(*MALFORMED):
        usage = JsonText(span.attributes["mlflow.chat.tokenUsage"]).load()
        found |= {key: usage[name] for name, key in _USAGE.items() if type(usage.get(name)) is int}
    with suppress(*MALFORMED):  # take these from the reply, as MLflow's own GenAI export would
        if reply := _reply(span):
            reasons = tuple(filter(None, reply.finish_reasons))
            names = {facts.RESPONSE_ID[0]: reply.id, _RESPONSE_MODEL: reply.model, FINISH_REASONS: reasons}
            found |= {key: value for key, value in names.items() if value}
    return found


READER = Reader(_is_call, _request, _reply, scopes=("mlflow*",), facts=_facts, nests=True, cure=_CURE)
