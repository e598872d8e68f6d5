"""One model call as digests. Content that cannot be read gives the call a status here, and never raises."""

import re
from dataclasses import dataclass, field
from typing import NamedTuple

from ..errors import IncompleteError, TooLargeError
from ..settings import debug_exchanges_enabled
from .dialects import read_entries, read_instructions
from .dialects.transcript import Transcript, reply_text, transcribe
from .digests import incremental
from .digests.chain import EMPTY, Prefix, extend
from .digests.item import ItemDigest, strict_of
from .digests.render import Render
from .items import Item, Reply, Request
from .items.caching import CacheOptions, CacheReceipt
from .items.json_text import loaded
from .items.values import as_list
from .token_ids import CallIds, as_written, with_reply

OK, NO_CONTENT, INCOMPLETE = "ok", "no_content", "incomplete"
UNSUPPORTED, TOO_LARGE, ERROR = "unsupported", "too_large", "error"
USAGE_ONLY = "usage_only"  # a call that is no conversation, such as an embedding
# The gaps: why a call's usage is not all that was billed.
CUT_STREAM = "cut_stream"
BATCH = "batch"
UNREAD = "unread"
# Where a call was read: from the arguments of `model_call`, from HTTP, or from an instrumentation's span.
DIRECT, WIRE, SPAN = "direct", "wire", "span"
OPAQUE = "O"  # the kind of part that a server's tool leaves in a reply
_TOKEN_CHARS = 4
_FAILURES = ("error", "failed")  # as finish reasons
_GAVE_UP = re.compile(r"(?:API|Socket|Read)?Timeout(?:Error)?|CancelledError")
_NO_ENDS = ("", "queued", "in_progress")


class Attempt(NamedTuple):
    """How one HTTP request of a call went."""

    status: int  # 0 if no reply came
    error: str  # its `error.type`


@dataclass(slots=True)
class Call:
    """All that we keep of one call. A field that could not be read stays empty, and ``status`` says why."""

    status: str = NO_CONTENT
    fault: str = ""  # for the status `error`: the type of the exception
    gap: str = ""
    request: Prefix | None = None
    closed: Prefix | None = None  # the request without a prefilled model turn at its end
    render: Render | None = None
    tools_recorded: bool = False
    replies: list[Prefix] = field(default_factory=list)  # the request plus each choice
    model: str = ""
    reply_model: str = ""  # the model that the reply names
    server: str = ""  # its address
    response_id: str = ""
    reply_item_ids: tuple[str, ...] = ()
    previous_response_id: str = ""
    server_conversation: str = ""
    session: bytes = b""  # the digest of a session header, to be published in the place of its text
    continues_thread: bool = False
    stores_tools: bool = False
    outer_instructions: ItemDigest = EMPTY.item  # the server does not carry these over to the next call
    input_tokens: int | None = None
    output_tokens: int | None = None
    cache_read_tokens: int | None = None
    cache_write_tokens: int | None = None
    billed_usd: float | None = None
    cache_options: CacheOptions | None = None
    cache_receipt: CacheReceipt | None = None
    source: str = SPAN
    attempts: tuple[Attempt, ...] = ()  # a library's span may stand for several
    told_by: tuple[str, ...] = ()  # the scopes of the model-call spans that were open as it was sent
    is_in_process_trace: bool = False  # lineage treats all such calls as if they had one trace id
    transcript: Transcript | None = None  # text, and only while the ring is on
    is_completion: bool = False
    token_ids: CallIds | None = None  # text, and only until the call is linked
    prefill: list[Item] = field(default_factory=list)  # text, and only until the reply is added

    @property
    def is_verbatim(self) -> bool:
        """Whether we saw the bodies as they were sent, and not as a library records them."""
        return self.source != SPAN

    @property
    def is_summed(self) -> bool:
        """Whether the provider ran a tool of its own, and does not say how many tokens the request had."""
        turn = self.replies[0].turn if self.replies else None
        if turn is None or OPAQUE not in turn.item.kinds:
            return False
        return not (self.cache_receipt and self.cache_receipt.first_iteration)

    @property
    def request_tokens(self) -> int | None:
        """How many tokens the request had.

        This is ``input_tokens``, unless the provider ran a tool of its own, such as a web search. The
        provider then reads the request again after each result, and ``input_tokens`` is the sum of all those
        reads.
        """
        if self.cache_receipt and self.cache_receipt.first_iteration:
            return self.cache_receipt.first_iteration[0]
        if self.is_summed and self.input_tokens and self.request and self.render:
            return min(self.input_tokens, (self.render.tool_chars + self.request.chars) // _TOKEN_CHARS)
        return self.input_tokens


@dataclass(slots=True)
class RequestText:
    """A request's text beside its digests. It exists only while the request is being read."""

    request: Request | None
    prefix: Prefix | None  # None if the request could not be digested
    render: Render | None
    is_too_large: bool
    new_items: dict[bytes, Item]  # by their strict digest. The memo spared us from reading the others
    _all_items: list[Item] | None = None

    def item(self, index: int, digest: bytes) -> Item:
        if digest in self.new_items:
            return self.new_items[digest]
        if self._all_items is None:
            assert self.request
            instructions = read_instructions(loaded(self.request.instructions))
            self._all_items = instructions + read_entries(as_list(loaded(self.request.messages)), [])
        return self._all_items[index]


def add_request(call: Call, request: Request | None) -> RequestText:
    new_items: dict[bytes, Item] = {}
    if request is not None:
        call.model = request.model
        call.tools_recorded = request.tools is not None
        call.previous_response_id = request.previous_response_id
        call.server_conversation = request.server_conversation
        call.continues_thread = request.continues_thread
        call.stores_tools = request.stores_tools
        call.cache_options = request.caching
        call.is_completion = request.is_completion
        if request.prompt_ids:
            call.token_ids = CallIds(as_written(request.prompt_ids))
        try:
            instructions, call.closed, call.prefill = incremental.history(request, new_items)
            call.request = extend(call.closed, call.prefill)
            if call.prefill:
                digests = map(strict_of, call.request.items_from(call.closed.count))
                new_items.update(zip(digests, call.prefill, strict=True))
            call.outer_instructions = instructions.item
            call.status = OK if call.request.supported else UNSUPPORTED
            call.render = incremental.render(request)
        except Exception as error:
            fail(call, error)
    if debug_exchanges_enabled():
        call.transcript = transcribe(request)
    return RequestText(request, call.request, call.render, call.status == TOO_LARGE, new_items)


def add_reply(call: Call, reply: Reply) -> dict[bytes, Item]:
    """Return the reply's items by their strict digest, or none if it could not be digested."""
    call.replies = []
    call.response_id = reply.id
    call.reply_item_ids = reply.item_ids
    call.reply_model = reply.model
    call.input_tokens = reply.input_tokens
    call.output_tokens = reply.output_tokens
    call.cache_read_tokens = reply.cache_read_tokens
    call.cache_write_tokens = reply.cache_write_tokens
    call.cache_receipt = reply.caching
    call.billed_usd = reply.billed_usd
    by_digest: dict[bytes, Item] = {}
    try:
        if call.token_ids or reply.prompt_ids is not None:
            call.token_ids = with_reply(call.token_ids, reply)
        if call.transcript is not None:
            call.transcript.response = reply_text(reply)
        if call.closed is None:
            return {}
        for entries in reply.choices:
            prefill = [Item(item.role, list(item.parts), item.name) for item in call.prefill]
            items = incremental.reply_items(entries, prefill, call.source == WIRE)
            after = extend(call.closed, items)
            by_digest.update(zip(map(strict_of, after.items_from(call.closed.count)), items, strict=True))
            if after.turn is not None and after.turn.index >= call.closed.count:
                call.replies.append(after)
    except Exception as error:
        fail(call, error)
        call.replies = []
        return {}
    return by_digest


def drop_conversation(call: Call) -> None:
    """Make the call one with usage only. An embedding's request, for one, can read as a conversation."""
    call.status = USAGE_ONLY
    call.fault = ""
    call.request = call.closed = call.render = call.transcript = None


def says_it_failed(reply: Reply) -> bool:
    return any(reason.lower() in _FAILURES for reason in reply.finish_reasons)


def stops_early(reply: Reply) -> bool:
    """Whether a stream's chunks stop before the model does. A refused prompt has a usage but no choice."""
    if not reply.finish_reasons:
        return not reply.choices and (reply.input_tokens is None or reply.output_tokens is not None)
    return not reply.choices and any(reason in _NO_ENDS for reason in reply.finish_reasons)


def gave_up(error_type: str) -> bool:
    """Whether the client stopped waiting for the reply. The provider goes on, and bills the call."""
    return _GAVE_UP.fullmatch(error_type.rpartition(".")[2]) is not None


def end_call(call: Call, failed: bool) -> None:
    """Drop the text that was kept for the reply. A failed call also loses any part of a reply that it got."""
    call.prefill = []
    if failed:
        call.replies = []
        call.token_ids = None


def fail(call: Call, error: Exception) -> None:
    """Give the call the status that an error in reading it stands for. The first such error counts."""
    if call.status not in (OK, NO_CONTENT, UNSUPPORTED):
        return
    if isinstance(error, IncompleteError):
        call.status = INCOMPLETE
    elif isinstance(error, (TooLargeError, RecursionError, MemoryError)):
        call.status = TOO_LARGE
    else:
        call.status = ERROR
        call.fault = type(error).__name__  # the message of an error that is not ours may quote the prompt
