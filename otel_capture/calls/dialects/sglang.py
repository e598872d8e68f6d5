"""SGLang's own API, ``/generate``: a text completion whose prompt and reply may be token ids."""

from typing import Any

from ..items import ASSISTANT, Reply, Request
from ..items.values import Fields, as_count, as_fields, as_list, as_text, loose_fields, unwrap
from .completions import completion_request
from .deltas import by_index
from .dialect import Dialect, dig, total

_CHOICES = "generated"  # where `join_chunks` lists the choices


def _request(body: Fields) -> Request | None:
    prompt = unwrap(body.get("input_ids"))
    if prompt is None and "sampling_params" in body:
        prompt = unwrap(body.get("text"))
    return completion_request(prompt) if type(prompt) in (str, list) else None


def join_chunks(chunks: list[Fields]) -> Fields | None:
    """Join a stream, or the list that a request for several choices gets."""
    pieces = [chunk for chunk in chunks if "meta_info" in chunk]
    if not pieces:
        return None
    is_list_of_choices = all(_reason(piece) and "index" not in piece for piece in pieces)
    groups = [[piece] for piece in pieces] if is_list_of_choices else by_index(pieces)
    return {_CHOICES: list(map(_joined, groups)), "meta_info": pieces[0]["meta_info"]}


def _joined(pieces: list[Fields]) -> Fields:
    """By default each chunk repeats all that came before. The count of tokens shows whether it does."""
    last = pieces[-1]
    count = _sampled_count(last)
    if "output_ids" not in last or len(as_list(last["output_ids"])) == count:
        return last
    text = "".join(as_text(piece.get("text")) for piece in pieces)
    ids = [token for piece in pieces for token in as_list(piece.get("output_ids"))]
    return {**last, "text": text, "output_ids": ids[:count]}  # the chunk of an abort repeats the last id


def _sampled_count(choice: Fields) -> int | None:
    return as_count(dig(choice, "meta_info", "completion_tokens"))


def _reason(choice: Fields) -> str:
    reason: Any = loose_fields(choice.get("meta_info")).get("finish_reason")
    return as_text(reason.get("type") if type(reason) is dict else reason)


def _reply(body: Fields) -> Reply | None:
    if "meta_info" not in body:
        return None
    choices = list(map(as_fields, as_list(body.get(_CHOICES)))) or [body]
    reasons = tuple(map(_reason, choices))
    first = loose_fields(choices[0].get("meta_info"))
    messages = [[{"role": ASSISTANT, "content": as_text(choice.get("text"))}] for choice in choices]
    return Reply(
        messages if all(reasons) else [],
        id=as_text(first.get("id")),
        finish_reasons=reasons,
        input_tokens=as_count(first.get("prompt_tokens")),
        output_tokens=total(*map(_sampled_count, choices)),
        cache_read_tokens=as_count(first.get("cached_tokens")),
        prompt_ids=choices[0].get("prompt_token_ids"),
        sampled_ids=tuple(choice.get("output_ids") for choice in choices),
    )


DIALECT = Dialect(operation="text_completion", request=_request, reply=_reply)
