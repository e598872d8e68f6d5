"""The attributes of a model call's span. Each function returns those of one step.

Characters are the code points of text, reasoning, canonical arguments and opaque blocks. Media and signatures
have none. The reply's counts and digests cover its first choice. A call that could not be read in full keeps
the digests that do not need the bad part. The parent's ids are attributes as well as a link, because some
backends drop links.
"""

from typing import Any

from opentelemetry.trace import Link, SpanContext, TraceFlags

from .. import attributes
from ..calls import facts
from ..calls.call import Call
from ..calls.dialects.dialect import Dialect
from ..calls.digests.chain import HeldTurns, Turn
from ..calls.digests.contents import count_contents, size_entries
from ..calls.digests.layout import FINGERPRINT_VERSION, key_id, publish
from ..calls.digests.render import Render
from ..calls.items import Reply, Request
from ..calls.items.values import loose_fields
from ..history.lineage import Verdict
from ..history.ring.diff import Rewrite
from ..privacy.names import MAX_NAMES, MAX_TOOLS
from ..settings import SpanKey
from . import cache
from .keys import key_for_spans
from .sdk import spans
from .sdk.spans import SdkSpan
from .span_state import SpanState

Fields = dict[str, Any]

REQUEST_KEYS = (
    facts.OPERATION,
    facts.PROVIDER[0],
    facts.PREVIOUS_RESPONSE_ID,
    facts.MODEL[0],
    facts.CONVERSATION_ID,
    facts.SERVER_ADDRESS[0],
    facts.SERVER_PORT,
)
# A request's numbers, by their names in the conventions, with each API's name for them.
_NUMBERS: dict[tuple[str, type], tuple[str, ...]] = {
    ("max_tokens", int): (
        *("max_tokens", "max_completion_tokens", "max_output_tokens", "max_new_tokens"),
        *("maxTokens", "maxOutputTokens", "num_predict"),
    ),
    ("temperature", float): ("temperature",),
    ("top_p", float): ("top_p", "topP"),
    ("top_k", float): ("top_k", "topK"),
    ("frequency_penalty", float): ("frequency_penalty", "frequencyPenalty"),
    ("presence_penalty", float): ("presence_penalty", "presencePenalty"),
    ("seed", int): ("seed",),
    ("choice.count", int): ("n", "candidate_count", "candidateCount"),
}
_NUMBER_FIELDS = {
    field: (f"gen_ai.request.{name}", kind) for (name, kind), fields in _NUMBERS.items() for field in fields
}
# The objects in which some APIs keep those numbers.
_SETTINGS = frozenset(
    {"generationConfig", "generation_config", "config", "inferenceConfig", "options", "sampling_params"}
)
_OUTPUT_TYPES = {facts.IMAGE: "image", facts.SPEECH: "speech"}
_MIME_TYPES = ("responseMimeType", "response_mime_type")
# Spans get lost, and files are cut. So a long conversation lists its tools again after this many calls.
_RELIST_AFTER = 50


def of_request(
    request: Request | None, dialect: Dialect, model: str | None, conversation_id: str | None
) -> Fields:
    """The standard attributes of a request whose body we have seen. ``request`` is ``None`` if unreadable."""
    request = request or Request(None)
    return _settings(request) | _known(
        {
            facts.OPERATION: dialect.operation,
            facts.PROVIDER[0]: request.host or (None if dialect.reads_other_requests else dialect.provider),
            facts.PREVIOUS_RESPONSE_ID: request.previous_response_id,
            facts.MODEL[0]: model,
            facts.CONVERSATION_ID: conversation_id or request.server_conversation,
        }
    )


def _settings(request: Request) -> Fields:
    """The request's numbers, whether it asks for a stream, and the type of output if it names one."""
    body = request.body or {}
    found: Fields = {facts.STREAM: True} if body.get("stream") is True else {}
    output = request.options.get("response_format")
    for holder in (body, *(loose_fields(body[key]) for key in _SETTINGS.intersection(body))):
        for field in holder.keys() & _NUMBER_FIELDS.keys():
            key, kind = _NUMBER_FIELDS[field]
            value = holder[field]
            if type(value) in (int, kind) and -(2**63) <= value < 2**63:
                found[key] = kind(value)
        if holder is not body and facts.text(holder, _MIME_TYPES) == "application/json":
            output = "json"
    if output:  # any format but plain text is JSON, or a schema for it
        found[facts.OUTPUT_TYPE] = "text" if loose_fields(output).get("type") == "text" else "json"
    return found


def of_operation(operation: str) -> Fields:
    """The attributes of a call that is no conversation."""
    return _known({facts.OPERATION: operation, facts.OUTPUT_TYPE: _OUTPUT_TYPES.get(operation)})


def of_reply(reply: Reply, provider: str) -> Fields:
    return _known(
        {
            facts.PROVIDER[0]: provider,
            facts.RESPONSE_ID[0]: reply.id,
            facts.REPLY_MODEL[0]: reply.model,
            facts.FINISH_REASONS: tuple(filter(None, reply.finish_reasons)),
            facts.INPUT_TOKENS[0]: reply.input_tokens,
            facts.OUTPUT_TOKENS[0]: reply.output_tokens,
            facts.REASONING_TOKENS[0]: reply.reasoning_tokens,
            facts.CACHE_READ_TOKENS[0]: reply.cache_read_tokens,
            facts.CACHE_WRITE_TOKENS[0]: reply.cache_write_tokens,
            # The conventions' earlier name, which is the only one that Phoenix reads.
            facts.CACHE_WRITE_TOKENS[1]: reply.cache_write_tokens or None,
        }
    )


def _known(fields: Fields) -> Fields:
    return {key: value for key, value in fields.items() if value or value == 0}


class DigestKey:
    """The key under which a step publishes its digests. A later ``install`` may change it."""

    def __init__(self, given: SpanKey) -> None:
        self.use(given)

    def use(self, given: SpanKey) -> None:
        self.secret = key_for_spans(given)
        self.format: Fields = {attributes.FINGERPRINT_VERSION: FINGERPRINT_VERSION}
        if self.secret is not None:
            self.format[attributes.FINGERPRINT_KEY_ID] = key_id(self.secret)


def fingerprints(call: Call, state: SpanState, key: DigestKey) -> Fields:
    fields: Fields = {}
    if call.session:
        state.conversation_id = fields[facts.CONVERSATION_ID] = publish(call.session, key.secret)
    if call.request is None:
        return fields
    fields |= key.format
    fields[attributes.FINGERPRINT_CONVERSATION] = publish(call.request.conversation, key.secret)
    last_turn = call.request.turn
    if last_turn:
        fields[attributes.FINGERPRINT_ASSISTANT] = publish(last_turn.assistant, key.secret)
        fields[attributes.FINGERPRINT_HISTORY] = publish(last_turn.history, key.secret)
    reply = call.replies[0].turn if call.replies else None
    if reply:
        fields[attributes.FINGERPRINT_NEXT_HISTORY] = publish(reply.history, key.secret)
        if not reply.item.lacks_call_ids:
            fields[attributes.FINGERPRINT_NEXT_ASSISTANT] = publish(reply.assistant, key.secret)
    return fields


def replay_summary(call: Call, key: DigestKey) -> Fields:
    request = call.request
    if request is None or not request.supported:
        return {}
    digests = {
        attributes.REPLAY_SOURCE_DIGEST: request.source,
        attributes.REPLAY_EMPTY_TOOL_CONTENT_DIGEST: request.empty_tool_content,
    }
    if request.instructions.count:
        digests[attributes.REPLAY_INSTRUCTIONS_DIGEST] = request.instructions.digest
    if call.render is not None:
        digests[attributes.REPLAY_RENDER_DIGEST] = call.render.digest
        digests[attributes.REPLAY_OPTIONS_DIGEST] = call.render.options_digest
        if call.render.tool_count:
            digests[attributes.REPLAY_TOOLS_DIGEST] = call.render.tools_digest
    published = {name: publish(digest, key.secret) for name, digest in digests.items()}
    return {attributes.REPLAY_ITEM_COUNT: request.count, **published}


def lineage(span: SdkSpan, state: SpanState, call: Call, verdict: Verdict) -> Fields:
    """This also links the span to its parent's."""
    fields: Fields = {attributes.LINEAGE_STATUS: verdict.status}
    if verdict.depth is not None:
        fields[attributes.LINEAGE_DEPTH] = verdict.depth
    if verdict.echo is not None:
        fields[attributes.LINEAGE_ECHO] = verdict.echo
    if verdict.reused_chars is not None:
        fields[attributes.LINEAGE_REUSED_CHARS] = verdict.reused_chars
    lost_tokens = cache.tokens_lost(span, call, verdict)
    if lost_tokens is not None:
        fields[attributes.LINEAGE_LOST_TOKENS] = lost_tokens
    if verdict.dropped_tokens:
        fields[attributes.LINEAGE_DROPPED_TOKENS] = verdict.dropped_tokens
    if verdict.changes:
        fields[attributes.LINEAGE_CHANGES] = verdict.changes
        fields[attributes.LINEAGE_CHANGE] = verdict.changes[0]
    if verdict.change_index is not None:
        fields[attributes.LINEAGE_CHANGE_INDEX] = verdict.change_index
        fields[attributes.LINEAGE_CHANGE_ROLE] = verdict.change_role
    if verdict.change_tool:
        fields[attributes.LINEAGE_CHANGE_TOOL] = verdict.change_tool
    if call.render and call.render.tool_count and _lists_tools(span, verdict, call.render):
        # With no tool to name, one entry without a name tells the report that the list was not lost.
        sizes = list(call.render.tool_sizes) or [("", call.render.tool_chars)]
        fields[attributes.TOOLS_DEFINITIONS] = size_entries(sizes, MAX_TOOLS)
    parent = verdict.parent
    if parent:
        parent_id = f"{parent.span_id:016x}"
        fields[attributes.LINEAGE_PARENT_SPAN_ID] = parent_id
        fields[attributes.LINEAGE_PARENT_TRACE_ID] = f"{parent.trace_id:032x}"
        fields[attributes.LINEAGE_IDLE_SECONDS] = max(span.start_time - parent.end, 0) / 1e9
        if verdict.changes:
            place = verdict.change_index, verdict.change_role, verdict.change_tool
            state.rewrite.append(Rewrite(parent_id, verdict.changes, *place))
        flags = TraceFlags(parent.trace_flags)
        spans.add_link(span, Link(SpanContext(parent.trace_id, parent.span_id, False, flags)))
    return fields


def _lists_tools(span: SdkSpan, verdict: Verdict, render: Render) -> bool:
    """Whether the span needs the list of tools. The report finds it on an earlier span by its digest."""
    before = verdict.earlier and verdict.earlier.render
    if not before or before.tools_digest != render.tools_digest:
        return True
    if (
        verdict.parent
        and span.context.trace_flags.sampled
        and not TraceFlags(verdict.parent.trace_flags).sampled
    ):
        return True
    return verdict.depth is not None and verdict.depth % _RELIST_AFTER == 0


def counts(call: Call, held: HeldTurns) -> Fields:
    request = call.request
    if request is None or not request.supported:
        return {}
    tool_calls = request.turn.tool_calls if request.turn else 0
    # A model can make a tool's name up, so a name leaves the process only if the request defines it.
    tool_names = call.render.tool_names if call.render else {}
    fields = {
        attributes.COUNT_INPUT_ITEMS: request.count,
        attributes.COUNT_MODEL_TURNS: request.turn.count if request.turn else 0,
        attributes.COUNT_TOOL_CALLS: tool_calls,
        attributes.COUNT_TOOL_RESULTS: request.tool_results,
        attributes.COUNT_MEDIA: request.media,
        attributes.COUNT_INPUT_CHARS: request.chars,
        attributes.COUNT_INSTRUCTION_CHARS: request.instructions.chars,
        attributes.COUNT_TOOL_RESULT_CHARS: request.tool_result_chars,
        attributes.COUNT_REASONING_CHARS: request.reasoning_chars,
        **count_contents(request, call.render),
    }
    if call.render is not None and call.tools_recorded:
        fields[attributes.COUNT_TOOL_DEFINITIONS] = call.render.tool_count
        fields[attributes.COUNT_TOOL_DEFINITION_CHARS] = call.render.tool_chars
    reply = call.replies[0].turn if call.replies else None
    if reply:
        fields[attributes.COUNT_OUTPUT_CHARS] = call.replies[0].chars - request.chars
        fields[attributes.COUNT_OUTPUT_TOOL_CALLS] = reply.tool_calls - tool_calls
        called = {tool_names[tool] for tool in reply.item.called_tools if tool in tool_names}
        if called:
            fields[attributes.TOOLS_CALLED] = tuple(sorted(called)[:MAX_NAMES])
        reply = _in_whole_history(call, reply, held)
        fields[attributes.COUNT_TOOL_CALL_STREAK] = reply.streak
        fields[attributes.COUNT_TOOL_CYCLE_TURNS] = reply.cycle
    return fields


def _in_whole_history(call: Call, reply: Turn, held: HeldTurns) -> Turn:
    """Return the reply as it follows any turns that the server holds, and remember it for the next."""
    history_id = call.previous_response_id or call.server_conversation
    if reply.count == 1 and history_id:
        reply = held.after(history_id, reply)
    if call.server_conversation:
        held.keep(call.server_conversation, reply)
    if call.response_id and reply.calls:
        held.keep(call.response_id, reply)
    return reply
