"""Google's client under the official instrumentation."""

import base64
from typing import Any

from google import genai
from google.genai import types
from opentelemetry.instrumentation.google_genai import GoogleGenAiSdkInstrumentor

import otel_capture
from tests.matrix import conversation as said
from tests.matrix.scenarios import CAPTURE, export_over_otlp, perform
from tests.matrix.scenarios.clients import ADDED_FUNCTION, FUNCTION, IMAGES, opening

ROLES = {"user": "user", "assistant": "model"}


def play(act: str, url: str) -> None:
    contents = [
        types.Content(role=ROLES[message["role"]], parts=[types.Part(text=message["content"])])
        for message in opening(act, url)
    ]
    if act in IMAGES:
        image = types.Part.from_bytes(data=base64.b64decode(IMAGES[act]), mime_type="image/png")
        contents[0].parts.append(image)
    functions = [] if act == "long" else [FUNCTION]
    with genai.Client(http_options={"base_url": url}) as client:
        while True:
            parts = generate(client, act, contents, functions)
            calls = [part.function_call for part in parts if part.function_call]
            if not calls:
                return
            results = types.Content(role="user", parts=[result_of(call) for call in calls])
            contents = [*contents, types.Content(role="model", parts=parts), results]
            if act == "added_tool":
                functions = [FUNCTION, ADDED_FUNCTION]


def generate(client: Any, act: str, contents: list[Any], functions: list[Any]) -> list[Any]:
    declarations = [{**function, "parameters_json_schema": said.TOOL_SCHEMA} for function in functions]
    tools = [types.Tool(function_declarations=declarations)] if functions else None
    config = types.GenerateContentConfig(system_instruction=said.instructions(act), tools=tools)
    request = {"model": said.GEMINI_MODEL, "contents": contents, "config": config}
    if act == "streamed":
        return [part for chunk in client.models.generate_content_stream(**request) for part in chunk.parts]
    return client.models.generate_content(**request).parts


def result_of(call: Any) -> Any:
    response = {"result": said.find_order(**call.args)}
    return types.Part(function_response={"id": call.id, "name": call.name, "response": response})


export_over_otlp()
if CAPTURE:
    otel_capture.install()
GoogleGenAiSdkInstrumentor().instrument()

perform({"gemini": play})
