"""Text completions: OpenAI's legacy endpoint, and the similar bodies of models on Bedrock.

The prompt becomes one user item. ``chat.py`` reads the replies that have ``choices``.
"""

from typing import Any

from ..items import ASSISTANT, USER, Opaque, Reply, Request
from ..items.values import Fields, as_count, as_fields, as_list, as_text, unwrap
from ..token_ids import as_written
from .dialect import Dialect, Pieces, total

# Where a reply or a chunk has its text: Llama's, Claude's and Titan's.
_TEXTS = ("generation", "completion", "outputText")
# Where it lists several completions, and where each has its text: Titan's, Mistral's and Cohere's.
_LISTS = {"results": "outputText", "outputs": "text", "generations": "text"}
_REASONS = ("stop_reason", "finish_reason", "completionReason")


def _prompt(body: Fields) -> Any:
    return unwrap(body.get("prompt", body.get("inputText")))


def has_prompt(body: Fields) -> bool:
    """Whether the body has a prompt to complete. A stored Responses prompt (an object) does not count."""
    return type(_prompt(body)) in (str, list)


def _request(body: Fields) -> Request | None:
    if not has_prompt(body):
        return None
    return completion_request(_prompt(body), as_text(body.get("suffix")))


def completion_request(prompt: str | list[Any], suffix: str = "") -> Request:
    """``prompt`` is a text, a list of token ids, or a batch of either."""
    if type(prompt) is list and len(prompt) == 1 and type(prompt[0]) is not int:
        prompt = unwrap(prompt[0])
    if type(prompt) is list and prompt and type(prompt[0]) is not int:
        # A batch of prompts is several conversations. An entry of unknown type marks the call unsupported.
        return Request([{"type": "prompts", "prompts": prompt}], tools=[])
    content = [prompt if type(prompt) is str else {"type": "tokens", "tokens": prompt}]
    if suffix:
        content.append({"type": "suffix", "suffix": suffix})
    ids = None if type(prompt) is str else prompt
    return Request([{"role": USER, "content": content}], tools=[], is_completion=True, prompt_ids=ids)


def _tokens(block: Fields) -> Pieces | None:
    """Give what any unknown block gives, but without a step for each id."""
    ids = as_written(block.get("tokens")).decode()
    return [Opaque(f'{{"tokens":[{ids[:-1]}],"type":"tokens"}}')] if ids and len(block) == 2 else None


def completions_of(body: Fields) -> list[Fields]:
    """Return each completion in a Bedrock model's reply or chunk, in the form of an OpenAI choice."""
    found = [(body, text) for text in _TEXTS if isinstance(body.get(text), str)]
    for key, text in _LISTS.items():
        found += [(one, text) for one in map(as_fields, as_list(body.get(key))) if one.keys() & _REASONS]
    return [
        {"index": index, "text": one.get(text), "finish_reason": _reason(one)}
        for index, (one, text) in enumerate(found)
    ]


def _reason(completion: Fields) -> str | None:
    return next(filter(None, map(completion.get, _REASONS)), None)


def _reply(body: Fields) -> Reply | None:
    choices = completions_of(body)
    if not choices:
        return None
    titan_counts = [as_count(as_fields(result).get("tokenCount")) for result in as_list(body.get("results"))]
    return Reply(
        [[{"role": ASSISTANT, "content": as_text(one["text"])}] for one in choices if one["finish_reason"]],
        id=as_text(body.get("id")),
        finish_reasons=tuple(as_text(choice["finish_reason"]) for choice in choices),
        input_tokens=as_count(body.get("prompt_token_count", body.get("inputTextTokenCount"))),
        output_tokens=total(*titan_counts) if titan_counts else as_count(body.get("generation_token_count")),
    )


DIALECT = Dialect(
    operation="text_completion",
    blocks_by_type={"tokens": _tokens},
    request=_request,
    reply=_reply,
    not_options=("prompt",),
)
