"""A FastAPI service with a model, an HTTP client, a database and logs, under plain `install()`.

It serves a few requests on loopback, and prints its spans and log records as lines of JSON.
"""

import json
import logging
import socket
import sqlite3
import threading
import urllib.request
from contextlib import suppress

import botocore.session
import httpx
import openai
import uvicorn
from fastapi import FastAPI
from opentelemetry import trace
from opentelemetry.instrumentation.fastapi import FastAPIInstrumentor
from opentelemetry.instrumentation.httpx import HTTPXClientInstrumentor
from opentelemetry.instrumentation.logging import LoggingInstrumentor
from opentelemetry.instrumentation.sqlite3 import SQLite3Instrumentor
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import ConsoleSpanExporter, SimpleSpanProcessor
from pydantic import BaseModel

import otel_capture
from examples.loopback import serve
from tests.processors.sdk.records import api, export, sdk

PROMPT = "SECRET question: has the lump in my left lung grown?"
REPLY = "SECRET answer: ask the clinic for another scan, SECRET"
QUERY = "SECRET lung clinic"
SQL = "SELECT count(*) FROM sqlite_master WHERE name = 'tickets'"
log, tracer = logging.getLogger("desk"), trace.get_tracer("desk")


class Verdict(BaseModel):
    urgency: int


def answer(path, body):
    if "chat/completions" not in path:
        return 404, "application/json", b"{}"
    request = json.loads(body)
    if request["model"] == "refusing":
        error = {"message": f"Flagged by the SECRET filter: {request['messages'][0]['content']}"}
        return 400, "application/json", json.dumps({"error": error}).encode()
    function = {"name": "search", "arguments": json.dumps({"query": QUERY})}
    message = {"role": "assistant", "content": REPLY}
    if "response_format" in request:
        message["content"] = json.dumps({"urgency": REPLY, "more": REPLY})
    else:
        message["tool_calls"] = [{"id": "call_1", "type": "function", "function": function}]
    reply = {"id": "1", "choices": [{"index": 0, "message": message, "finish_reason": "stop"}]}
    return 200, "application/json", json.dumps(reply).encode()


def desk(url):
    app, client = FastAPI(), openai.OpenAI(base_url=url, api_key="none", max_retries=0)
    messages = [{"role": "user", "content": PROMPT}]
    keys = {"aws_access_key_id": "none", "aws_secret_access_key": "none"}
    bedrock = botocore.session.get_session().create_client(
        "bedrock-runtime", "us-east-1", endpoint_url=url, **keys
    )

    def ticket(number):
        fields = {"gen_ai.conversation.id": f"ticket-{number}", "tenant.id": "acme"}
        return tracer.start_as_current_span("answer", attributes=fields)

    @app.get("/tickets/{number}/answer")
    def answer_ticket(number: int):
        with ticket(number):
            message = client.chat.completions.create(model="gpt-4o", messages=messages).choices[0].message
            tracer.start_span("unknown library", attributes={"asked": PROMPT}).end()
            log.info("The model said %r", message.content)
            httpx.get(f"{url}/search", params=json.loads(message.tool_calls[0].function.arguments))
            httpx.get(f"{url}/stock?item=wheel")
            database = sqlite3.connect(":memory:").cursor()
            database.execute(SQL)
            database.execute(f"SELECT '{message.content}'")
            log.info("The ticket has been answered")
            database.execute("SELECT number FROM closed_tickets")

    @app.get("/tickets/{number}/verdict")
    def judge_ticket(number: int):
        with ticket(number):
            client.chat.completions.parse(model="gpt-4o", messages=messages, response_format=Verdict)

    @app.get("/tickets/{number}/refusal")
    def refuse_ticket(number: int):
        with ticket(number):
            client.chat.completions.create(model="refusing", messages=messages)

    @app.get("/tickets/{number}/bedrock")
    def ask_bedrock(number: int):
        with ticket(number):
            bedrock.converse(modelId="m", messages=[{"role": "user", "content": [{"text": PROMPT}]}])

    FastAPIInstrumentor.instrument_app(app)
    return app


def main(is_installed):
    def line(record):
        return record.to_json(indent=None) + "\n"

    spans, logs = TracerProvider(), sdk.LoggerProvider()
    spans.add_span_processor(SimpleSpanProcessor(ConsoleSpanExporter(formatter=line)))
    logs.add_log_record_processor(
        export.SimpleLogRecordProcessor(export.ConsoleLogRecordExporter(formatter=line))
    )
    trace.set_tracer_provider(spans)
    api.set_logger_provider(logs)
    if is_installed:
        otel_capture.install()
    for instrumentor in (HTTPXClientInstrumentor, SQLite3Instrumentor, LoggingInstrumentor):
        instrumentor().instrument()
    logging.getLogger().setLevel(logging.DEBUG)
    with serve(answer) as url, socket.create_server(("127.0.0.1", 0)) as listener:
        server = uvicorn.Server(uvicorn.Config(desk(url), log_config=None))
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        for route in ("verdict", "refusal", "bedrock", "answer"):
            with suppress(urllib.request.HTTPError):
                urllib.request.urlopen(f"http://127.0.0.1:{listener.getsockname()[1]}/tickets/7/{route}")
        server.should_exit = True
        thread.join()
