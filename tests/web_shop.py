"""A FastAPI application with an HTTP client and a database, under `every_span`. It prints its spans."""

import sqlite3

import httpx
from fastapi import FastAPI
from fastapi.testclient import TestClient
from opentelemetry import trace
from opentelemetry.instrumentation.fastapi import FastAPIInstrumentor
from opentelemetry.instrumentation.httpx import HTTPXClientInstrumentor
from opentelemetry.instrumentation.sqlite3 import SQLite3Instrumentor
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import ConsoleSpanExporter, SimpleSpanProcessor

import otel_capture
from examples.loopback import serve


def shop(stock_url):
    app = FastAPI()

    @app.get("/orders/{order}")
    def order_of(order: str):
        sqlite3.connect(":memory:").cursor().execute(f"SELECT '{order}'")
        with httpx.Client() as client:
            HTTPXClientInstrumentor.instrument_client(client)
            return client.post(f"{stock_url}/stock/{order}?q={order}", json={}).status_code

    FastAPIInstrumentor.instrument_app(app)
    return app


def main(every_span):
    provider = TracerProvider()
    printing = ConsoleSpanExporter(formatter=lambda span: span.to_json(indent=None) + "\n")
    provider.add_span_processor(SimpleSpanProcessor(printing))
    trace.set_tracer_provider(provider)
    otel_capture.install(every_span=every_span)
    SQLite3Instrumentor().instrument()
    with serve(lambda path, body: (404, "application/json", b"{}")) as url:
        TestClient(shop(url)).get("/orders/SECRET?note=SECRET").raise_for_status()
