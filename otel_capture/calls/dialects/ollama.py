"""Ollama's own chat API. Its request reads as Chat Completions does, but for the fields below."""

from ..items import Part, Reasoning, Reply
from ..items.values import Fields, as_count, as_fields, as_text, unwrap
from .dialect import Dialect, inline_media


def thinking(message: Fields) -> list[Part]:
    text = message["thinking"]
    return [Reasoning(text)] if text and type(text) is str else []


def images(message: Fields) -> list[Part]:
    """A message lists its images beside its text, as base64."""
    listed = unwrap(message["images"])
    found = listed if type(listed) is list else []
    return [inline_media("image", None, image) for image in found if type(image) in (str, bytes)]


def _reply(body: Fields) -> Reply | None:
    if "done" not in body or "message" not in body:
        return None
    return Reply(
        [[{**as_fields(body["message"]), "role": "assistant"}]] if body["done"] else [],
        model=as_text(body.get("model")),
        finish_reasons=(as_text(body.get("done_reason")),),
        input_tokens=as_count(body.get("prompt_eval_count")),
        output_tokens=as_count(body.get("eval_count")),
        cache_read_tokens=as_count(body.get("prompt_eval_cached_count")),
    )


DIALECT = Dialect(provider="ollama", reply=_reply, options={"think": "thinking", "format": "response_format"})
