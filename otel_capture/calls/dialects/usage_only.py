"""Calls that are billed but are no conversation, such as embeddings, images and speech.

We read their model and their usage, and the texts that may not be quoted. They have no digests.
"""

import re
from contextlib import suppress

from ...errors import MALFORMED
from .. import facts, framing
from ..items import Reply
from ..items.json_text import parse_json
from ..items.values import Fields, as_count, loose_fields, unwrap
from . import bedrock, read_reply
from .dialect import known_total
from .usage import add_bill, usage_of

_NUMBER_LIST = re.compile(rb"\[\s*-?\d[-+\d\s,.eE]*\]")
_FORM_FIELD = re.compile(rb'; name="([\w\[\]]+)"\r\n(?:[^\r\n]+\r\n)*\r\n(.*?)\r\n--', re.DOTALL)
# One of these fields, before any that holds a model's message.
_NO_TEXT = re.compile(
    rb'\s*\{(?:(?!"(?:choices|content|message|output)").)*?"(?:embeddings?|images|artifacts)"\s*:', re.DOTALL
)
_START_BYTES = 256
_MODEL_FIELDS = ("model", "modelId", "model_id", "modelVersion")

# A stream's last events, and some gateways' replies, have the usage inside one of these.
_ENVELOPES = ("response", "delta", "result")
# The names of the counts, inside a usage. Vertex counts each text of a request by itself.
_INPUT = ("input_tokens", "prompt_tokens", "promptTokenCount", "prompt_token_count", "inputTokens")
_OUTPUT = ("output_tokens", "completion_tokens", "candidatesTokenCount", "outputTokens")
_TOTAL = ("total_tokens", "totalTokenCount", "total_token_count", "totalTokens")
_DETAILS = ("input_tokens_details", "prompt_tokens_details")
# Ollama and Titan have no usage, but these fields in the reply itself.
_OWN_COUNTS = {
    "prompt_eval_count": "input_tokens",
    "eval_count": "output_tokens",
    "inputTextTokenCount": "input_tokens",
}
_OTHER_UNITS = ("seconds", "search_units", "prompt_audio_seconds", "cost")

# The operation that a request shows by one of its fields.
_ASKED = {
    "voice": facts.SPEECH,
    "file": facts.TRANSCRIPTION,
    "documents": facts.RERANK,
    "input_file_id": facts.BATCH,
    "requests": facts.BATCH,
}
# The operation that a reply shows by one of its fields, or by a field of its first result.
_OPERATIONS = {
    "embedding": facts.EMBEDDINGS,
    "embeddings": facts.EMBEDDINGS,
    "relevance_score": facts.RERANK,
    "images": facts.IMAGE,
    "artifacts": facts.IMAGE,
    "b64_json": facts.IMAGE,
    "generated_images": facts.IMAGE,
    "revised_prompt": facts.IMAGE,
}


def operation_asked(request: Fields) -> str:
    """What a request without a URL shows of its operation; ``""`` if it may be a conversation."""
    if "messages" in request:
        return ""
    return next((operation for key, operation in _ASKED.items() if key in request), "")


def starts_without_text(response: object) -> bool:
    """Whether a reply's bytes begin with vectors or images. We need to know that before we parse them."""
    if not isinstance(response, (bytes, bytearray, str)):
        return False
    start = response[:_START_BYTES]
    return _NO_TEXT.match(start.encode(errors="replace") if isinstance(start, str) else start) is not None


def without_vectors(data: bytes) -> bytes:
    """Empty each list of numbers. As Python floats, a reply's vectors would cost much time and memory."""
    return _NUMBER_LIST.sub(b"[]", data)


def request_fields(body: bytes) -> Fields:
    """The fields of a JSON body, or those of a form that are no files. Any other body has none."""
    if body.startswith(b"--"):
        return {name.decode(): text.decode(errors="replace") for name, text in _FORM_FIELD.findall(body)}
    with suppress(*MALFORMED):
        return loose_fields(parse_json(without_vectors(body).decode("utf-8-sig")))
    return {}


def model_in(fields: Fields) -> str:
    """The model that a request or a reply names. Google writes a path before the name."""
    names = (fields.get(key) for key in _MODEL_FIELDS)
    name = next((name for name in names if isinstance(name, str)), "")
    return name.rpartition("models/")[2] if name.startswith(("models/", "projects/", "publishers/")) else name


def content_of(response: object) -> object:
    """Parse a reply that is bytes or text, without its vectors. A client's object is returned as it is."""
    if isinstance(response, str):
        response = response.encode(errors="replace")
    if isinstance(response, (bytes, bytearray, memoryview)):
        return framing.unframe(without_vectors(bytes(response)))
    return bedrock.open_reply(framing.without_framing(response))


def read_usage(content: object) -> Reply | None:
    """Read a reply, or a stream's chunks, for the usage alone. Give ``None`` if it states none."""
    with suppress(*MALFORMED):  # a compaction, for one, has the reply of a conversation
        reply, _ = read_reply(content)
        if reply.input_tokens is not None:
            reply.choices = []
            return reply
    for chunk in reversed(content if isinstance(content, list) else [content]):
        fields = loose_fields(chunk)
        for holder in (fields, *(loose_fields(fields.get(key)) for key in _ENVELOPES)):
            usage = _usage_in(holder)
            found = _reply(holder, usage)
            if found is not None:
                add_bill(found, {**holder, "usage": usage})
                return found
    return None


def operation_of(content: object) -> str:
    """What a reply shows of its operation; ``""`` if nothing."""
    fields = loose_fields(content)
    results = [first for key in ("data", "results", "predictions") for first in _listed(fields, key)[:1]]
    return next((_OPERATIONS[key] for each in (fields, *results) for key in each if key in _OPERATIONS), "")


def _listed(fields: Fields, key: str) -> list[Fields]:
    values = unwrap(fields.get(key))
    return list(map(loose_fields, values)) if isinstance(values, list) else []


def _usage_in(body: Fields) -> Fields:
    """The usage, wherever the provider puts it."""
    usage = usage_of(body) or loose_fields(body.get("meta"))
    if "billed_units" in usage:  # Cohere does not charge for all the tokens that it counts
        return loose_fields(usage["billed_units"])
    own = {name: body[key] for key, name in _OWN_COUNTS.items() if body.get(key) is not None}
    return usage_of(body) or own or _vertex_usage(body)


def _vertex_usage(body: Fields) -> Fields:
    embeddings = [loose_fields(each.get("embeddings")) for each in _listed(body, "predictions")]
    embeddings += _listed(body, "embeddings")  # as the client gives them
    counts = [_count(loose_fields(each.get("statistics")), ("token_count",)) for each in embeddings]
    return {"input_tokens": known_total(*counts)}


def _count(usage: Fields, names: tuple[str, ...]) -> int | None:
    """Cohere and Vertex may write a count as ``7.0``."""
    for name in names:
        value = usage.get(name)
        count = as_count(int(value) if isinstance(value, float) and value.is_integer() else value)
        if count is not None:
            return count
    return None


def _reply(body: Fields, usage: Fields) -> Reply | None:
    input_tokens = _count(usage, _INPUT)
    output_tokens = _count(usage, _OUTPUT)
    whole = _count(usage, _TOTAL)
    if input_tokens is None and whole is not None:
        input_tokens = max(whole - (output_tokens or 0), 0)
    if input_tokens is None and output_tokens is None and usage.keys().isdisjoint(_OTHER_UNITS):
        return None
    details = next((loose_fields(usage[key]) for key in _DETAILS if key in usage), {})
    response_id = body.get("id")
    return Reply(
        [],
        id=response_id if isinstance(response_id, str) else "",
        model=model_in(body),
        input_tokens=input_tokens,
        # An embedding writes nothing. Without the zero, its usage would look like half of one.
        output_tokens=output_tokens if input_tokens is None else output_tokens or 0,
        cache_read_tokens=_count(details, ("cached_tokens",)),
    )
