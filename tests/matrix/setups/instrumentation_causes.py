"""Why a cell of an instrumentation is not `equal`."""

from tests.matrix.setups.setup import Cause

CAUSES = (
    Cause("The SDK cut a value at the length limit.", "*/*/1-KB-values/incomplete"),
    Cause(
        "The library writes attributes for each message, and the SDK dropped some at its limit of 128.",
        "*/*/200-messages/incomplete",
    ),
    Cause("The library does not record the cache figures, or not all of them.", "*/*/Cache/absent"),
    Cause(
        "The GenAI conventions have no place for the signature of reasoning, or for most render options.",
        "official-*/*/Reasoning/differs openllmetry/*/Reasoning/differs logfire/*/Reasoning/differs "
        "*pydantic-ai/messages/Reasoning/differs",
    ),
    Cause(
        "A tool result's error flag is not recorded.",
        "*/messages/Tool-errors/differs",
    ),
    Cause(
        "The request's `strict` or `tool_choice` is not recorded.",
        "autogen/*/Tools/differs *pydantic-ai/*/Reasoning/differs "
        "*pydantic-ai/*/Tools/differs langchain-*/responses/Tools/differs agents-official/*/Tools/differs",
    ),
    Cause(
        "The official instrumentation records no schema for Anthropic's tools.",
        "langchain-official/messages/Tools/differs",
    ),
    Cause(
        "Anthropic's client records a placeholder for an image.",
        "anthropic/*/Images/incomplete anthropic/*/Reasoning/incomplete",
    ),
    Cause(
        "OpenInference masks an image of more than 32,000 characters.", "openinference/*/Images/incomplete"
    ),
    Cause(
        "OpenLLMetry's default uploader fails on an inline image, and the messages are lost.",
        "openllmetry*/chat/Images/incomplete openllmetry*/chat/Reasoning/incomplete",
    ),
    Cause(
        "OpenLLMetry records a tool call under its item's id, so there is no `next_assistant`. "
        "The call ids of a request are taken from the results, in order.",
        "*openllmetry/responses/Fingerprints/absent openllmetry/responses/Images/absent",
    ),
    Cause(
        "OpenLLMetry exports no span for an abandoned Anthropic stream, nor in 0.47 for a failed call.",
        "openllmetry*/messages/No-reply/*",
    ),
    Cause(
        "This release makes no span for a Responses stream. It leaves tool calls and results out "
        "without a trace, so any request with tools is `incomplete`.",
        "openllmetry-flattened/responses/*/no-span openllmetry-flattened/responses/Images/incomplete "
        "openllmetry-flattened/responses/Reasoning/incomplete",
    ),
    Cause(
        "This release records only the last tool call of a streamed reply, so such a reply has no `next_*`.",
        "*-flattened/messages/Fingerprints/incomplete *-flattened/messages/Replay/incomplete "
        "*-flattened/messages/Tools/incomplete *-flattened/messages/Cache/incomplete",
    ),
    Cause(
        "The `thinking` or `reasoning` option is not recorded as it was sent.",
        "openllmetry-flattened/messages/Reasoning/differs langfuse/responses/Reasoning/differs",
    ),
    Cause(
        "LiteLLM records a tool call of a reply without its id, so there is no `next_assistant`.",
        "litellm/*/Fingerprints/absent litellm/*/Images/absent",
    ),
    Cause(
        'LiteLLM records a missing `content` as `""`. `empty_tool_content_digest` is equal.',
        "litellm/*/Replay/differs litellm/*/Reasoning/differs",
    ),
    Cause(
        "The framework records no messages for a call that failed.",
        "*pydantic-ai/*/No-reply/absent agents-*/responses/No-reply/absent",
    ),
)
