"""boto3's Converse, under the botocore instrumentation."""

import json
from typing import Any

import boto3
from opentelemetry.instrumentation.botocore import BotocoreInstrumentor

import otel_capture
from tests.matrix import conversation as said
from tests.matrix.scenarios import CAPTURE, export_over_otlp, perform
from tests.matrix.scenarios.clients import ADDED_FUNCTION, FUNCTION


def _play(act: str, url: str) -> None:
    client = boto3.client("bedrock-runtime", endpoint_url=url)
    messages = [{"role": "user", "content": [{"text": said.question(act, url)}]}]
    while True:
        functions = [FUNCTION, ADDED_FUNCTION] if act == "added_tool" and messages[1:] else [FUNCTION]
        tools = [{"toolSpec": {**each, "inputSchema": {"json": said.TOOL_SCHEMA}}} for each in functions]
        request = {
            "modelId": said.BEDROCK_MODEL,
            "system": [{"text": said.instructions(act)}],
            "messages": messages,
            "toolConfig": {"tools": tools},
        }
        if act == "streamed":
            content = _join(client.converse_stream(**request)["stream"])
        else:
            content = client.converse(**request)["output"]["message"]["content"]
        results = [
            {
                "toolResult": {
                    "toolUseId": use["toolUseId"],
                    "content": [{"text": said.find_order(**use["input"])}],
                }
            }
            for block in content
            if (use := block.get("toolUse"))
        ]
        if not results:
            return
        messages = [
            *messages,
            {"role": "assistant", "content": content},
            {"role": "user", "content": results},
        ]


def _join(events: Any) -> list[dict[str, Any]]:
    blocks, use, text = [], None, ""
    for event in events:
        if "contentBlockStart" in event:
            use = event["contentBlockStart"]["start"]["toolUse"]
        elif "contentBlockDelta" in event:
            delta = event["contentBlockDelta"]["delta"]
            text += delta["toolUse"]["input"] if use else delta["text"]
        elif "contentBlockStop" in event:
            blocks.append({"toolUse": {**use, "input": json.loads(text)}} if use else {"text": text})
            use, text = None, ""
    return blocks


export_over_otlp()
if CAPTURE:
    otel_capture.install()
BotocoreInstrumentor().instrument()

perform({"converse": _play})
