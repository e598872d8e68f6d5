"""The completion hook ``otel_capture``.

The official GenAI instrumentations hand it each call's messages, also while their content capture is off.
"""

from typing import Any

from .call import add_reply, begin_call
from .digests.message_bytes import ConvertedList
from .items import Request
from .processors.span_context import reach_of, view_of
from .processors.state import state_of
from .readers import facts, semconv
from .sdk import spans
from .settings import warn_once


class CompletionHook:
    """Digests the messages at once, and leaves the digests for the span's processors."""

    def on_completion(
        self,
        *,
        inputs: Any,
        outputs: Any,
        system_instruction: Any,
        tool_definitions: Any = None,
        span: Any = None,
        **_: Any,
    ) -> None:
        try:
            span = spans.unwrap_span(span)
            if span is None or span.end_time is not None or not (inputs or system_instruction):
                return
            if state_of(span).exchange is not None:
                return  # the wire has this call, and has it first hand
            view = view_of(span)
            if semconv.is_call(view) is False:
                return

            def request() -> Request:
                model = facts.text(view.attributes, facts.MODEL)
                tools = [_fields(tool) for tool in tool_definitions or ()]
                messages = ConvertedList(inputs, _messages) if type(inputs) is list else inputs
                found = Request(messages, system_instruction, tools, model=model)
                return semconv.with_settings(found, view)

            call = begin_call(request, reach_of(span))
            add_reply(call, lambda: semconv.finished_reply(_messages(outputs), view), reach_of(span))
            state_of(span).call = call
        except Exception as error:
            warn_once(f"The completion hook failed ({type(error).__name__})")


def _messages(messages: Any) -> Any:
    """Turn the instrumentation's dataclasses into dictionaries, which are many times faster to hash."""
    try:
        return [{**vars(message), "parts": list(map(vars, message.parts))} for message in messages]
    except (TypeError, AttributeError):
        return messages


def _fields(value: Any) -> Any:
    return getattr(value, "__dict__", value)
