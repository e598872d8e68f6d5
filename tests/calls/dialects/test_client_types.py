"""The dialects against the providers' current clients: their kinds, and their own objects."""

import typing

import anthropic.types
import botocore.session
import openai
import pytest
from google.genai import types as gemini
from openai.types import chat, responses
from pydantic import BaseModel

from otel_capture import conversation_digest, render_options_digest, replay_context, summarize_replay
from tests.conversations import CHAT, DIALECTS, STORY, TOOLS
from tests.tracing import Pipeline


def members(annotation):
    if typing.get_origin(annotation) in (typing.Annotated, typing.Required):
        return members(typing.get_args(annotation)[0])
    if typing.get_origin(annotation) is typing.Literal:
        return list(typing.get_args(annotation))
    arguments = typing.get_args(annotation)
    return [member for argument in arguments for member in members(argument)] if arguments else [annotation]


def kinds(union, field="type"):
    hints = (
        {name: info.annotation for name, info in member.model_fields.items()}
        if issubclass(member, BaseModel)
        else typing.get_type_hints(member)
        for member in members(union)
    )
    return sorted({kind for hint in hints for kind in members(hint[field]) if isinstance(kind, str)})


def test_every_kind_of_responses_item_is_known():
    defined = {*kinds(responses.ResponseInputItemParam), *kinds(responses.ResponseOutputItem)}
    assert len(defined) > 30
    for kind in defined:
        assert len(replay_context([{"type": kind, "role": "user", "id": "x"}]).roles) == 1


def test_every_role_is_known():
    bedrock = botocore.session.get_session().get_service_model("bedrock-runtime")
    roles = {*kinds(chat.ChatCompletionMessageParam, "role"), *bedrock.shape_for("ConversationRole").enum}
    for role in roles | set(kinds(anthropic.types.beta.BetaMessageParam, "role")):
        assert len(replay_context([{"role": role, "content": "a"}]).roles) == 1


def as_objects(dialect, say):
    """A reply as the client's object, and what a harness would append from it."""
    body = DIALECTS[dialect].reply(say)
    if dialect == "chat":
        reply = chat.ChatCompletion.construct(**body)
        return reply, [reply.choices[0].message]
    if dialect == "responses":
        reply = responses.Response.construct(**body)
        return reply, reply.output
    if dialect == "anthropic":
        reply = anthropic.types.Message.construct(**body)
        return reply, [{"role": "assistant", "content": reply.content}]
    reply = gemini.GenerateContentResponse.model_validate(body)
    return reply, [reply.candidates[0].content]


@pytest.mark.parametrize(
    ("dialect", "key"),
    [("chat", "messages"), ("responses", "input"), ("anthropic", "messages"), ("gemini", "contents")],
)
def test_the_clients_objects_equal_their_bodies(dialect, key):
    writer, pipeline = DIALECTS[dialect], Pipeline(key=False)
    reply, appended = as_objects(dialect, STORY[2])
    assert not isinstance(reply, dict)
    first = writer.request(STORY[:2])
    mixed = {**first, key: [*first[key], *appended, *writer.request(STORY[3:5])[key]]}
    plain = writer.request(STORY[:5])
    assert summarize_replay(replay_context(mixed)) == summarize_replay(replay_context(plain))

    parent, child = pipeline.call(first, reply), pipeline.call(mixed, writer.reply(STORY[5]))
    assert child.joins(parent) and child["lineage.echo"] == "exact"
    assert child["fingerprint.conversation"] == conversation_digest(plain)
    assert parent.span.attributes["gen_ai.usage.input_tokens"] == 1000


def test_the_gemini_clients_own_arguments_equal_the_wire_format():
    wire = DIALECTS["gemini"].request(STORY[:2], TOOLS)
    config = gemini.GenerateContentConfig(
        system_instruction=STORY[0].text, tools=wire["tools"], temperature=1
    )
    contents = [STORY[1].text, gemini.Part.from_bytes(data=STORY[1].image, mime_type="image/png")]
    arguments = {"contents": contents, "config": config}
    assert conversation_digest(arguments) == conversation_digest(wire)
    assert render_options_digest(arguments) == render_options_digest(wire)


def test_omitted_arguments_are_absent_and_a_class_is_its_schema():
    class Answer(BaseModel):
        city: str

    request = CHAT.request(STORY)
    omitted = request | {"tools": openai.omit, "tool_choice": openai.NOT_GIVEN}
    assert render_options_digest(omitted) == render_options_digest(request)
    by_class, by_schema = ({**request, "response_format": f} for f in (Answer, Answer.model_json_schema()))
    assert (
        render_options_digest(by_class) == render_options_digest(by_schema) != render_options_digest(request)
    )
