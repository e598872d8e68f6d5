"""Get a call's messages from an official GenAI instrumentation, while its content capture stays off."""

from ...processors.sdk import spans
from ...processors.span_state import state_of
from ...readers import semconv
from ...readers.view import Event

_DETAILS = "gen_ai.client.inference.operation.details"


class MessageHook:
    """A completion hook. It leaves the messages beside the span, where the reader looks for log records."""

    def on_completion(
        self,
        *,
        inputs: object,
        outputs: object,
        system_instruction: object,
        tool_definitions: object = None,
        span: object = None,
        **_: object,
    ) -> None:
        recording = spans.unwrap_span(span)
        if recording is not None and (inputs or system_instruction):
            fields = {
                semconv.INPUT: inputs,
                semconv.OUTPUT: outputs,
                semconv.INSTRUCTIONS: system_instruction,
                semconv.TOOLS: tool_definitions or [],
            }
            state_of(recording).logs.append(Event(_DETAILS, fields))
