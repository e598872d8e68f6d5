"""Read a call that is no conversation, such as an embedding: from its bodies, or from a library's span."""

from collections.abc import Iterable
from typing import Any

from ..calls import facts
from ..calls.call import USAGE_ONLY, Call, add_reply, drop_conversation
from ..calls.dialects import usage_only
from ..calls.items import Reply
from ..privacy.allowlist import OPERATION_KEYS
from ..privacy.names import is_id
from ..privacy.quotes import CallReach
from ..privacy.recognition import texts_in
from ..readers.view import SpanView
from . import fields, reading
from .sdk.spans import SdkSpan

# What the instrumentations call these operations.
_OPERATIONS = {
    "embeddings": facts.EMBEDDINGS,
    "embedding": facts.EMBEDDINGS,
    "aembedding": facts.EMBEDDINGS,
    "rerank": facts.RERANK,
    "reranker": facts.RERANK,
}
_MODEL = (*facts.MODEL, "embedding.model_name", "reranker.model_name")
_INPUT_TOKENS = (*facts.INPUT_TOKENS, "llm.token_count.total", "llm.usage.total_tokens")
_TEXT_KEYS = (".text", ".content", ".query", "input.value", "input.messages", ".prompt")


def see_request(reach: CallReach, request: object, model: str) -> None:
    """Let no span quote the request's texts. Its ids and its model's name are no texts."""
    texts = (text for text in texts_in(request) if isinstance(text, str) and not is_id(text))
    reach.see_texts(text for text in texts if not (model and text.endswith(f"/{model}")))


def read_reply(call: Call, content: object, reach: CallReach, provider: str) -> dict[str, Any] | None:
    """Make ``call`` one with usage only, and give its span's attributes.

    Give ``None``, and change nothing, if the reply neither states usage nor is of a kind that we know.
    """
    reply = usage_only.read_usage(content)
    operation = usage_only.operation_of(content)
    if reply is None and not operation and call.status != USAGE_ONLY:
        return None
    reply = reply or Reply([])
    drop_conversation(call)
    add_reply(call, reply)
    chunks: list[Any] = content if isinstance(content, list) else [content]
    reach.see_chunks(chunks)
    return fields.of_reply(reply, provider) | ({facts.OPERATION: operation} if operation else {})


def operation_of(view: SpanView) -> str:
    """The operation of a library's span for an embedding or a reranking; ``""`` for any other span."""
    named = (str(view.attributes[key]).lower() for key in OPERATION_KEYS if key in view.attributes)
    return _OPERATIONS.get(next(named, ""), "")


def read_span(span: SdkSpan, view: SpanView) -> Call | None:
    """The call of such a span. One that names neither tokens nor a server may be of a free, local model."""
    operation = operation_of(view)
    if not operation:
        return None
    model = facts.text(view.attributes, _MODEL)
    see_request(reading.reach_of(span), list(_texts_of(view)), model)
    tokens = facts.count(view.attributes, _INPUT_TOKENS)
    if tokens is None and not facts.text(view.attributes, facts.SERVER_ADDRESS):
        return None
    reply = Reply([], input_tokens=tokens, output_tokens=None if tokens is None else 0)
    known = fields.of_reply(reply, "") | {facts.OPERATION: operation}
    reading.amend(span, view, known | ({facts.MODEL[0]: model} if model else {}))
    return Call(USAGE_ONLY, model=model, input_tokens=tokens, output_tokens=reply.output_tokens)


def _texts_of(view: SpanView) -> Iterable[object]:
    return (value for key, value in view.attributes.items() if key.endswith(_TEXT_KEYS))
