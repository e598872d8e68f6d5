"""The providers' real clients, pointed at a loopback server."""

import json
from contextlib import contextmanager

import botocore.session
from google import genai

from examples.loopback import serve
from tests.matrix.stand_in.pieces import server_sent_events
from tests.tracing import Pipeline


def bedrock_client(url):
    return botocore.session.get_session().create_client(
        "bedrock-runtime", "us-east-1", endpoint_url=url, aws_access_key_id="a", aws_secret_access_key="b"
    )


def gemini_client(url):
    return genai.Client(vertexai=False, api_key="test", http_options={"base_url": url})


@contextmanager
def answering(reply, framing=server_sent_events):
    """A URL that gives this body, or streams this list; and the bodies that it was sent."""
    sent = []

    def answer(path, body):
        sent.append(json.loads(body))
        if isinstance(reply, list):
            return 200, *framing(reply)
        return 200, "application/json", json.dumps(reply).encode()

    with serve(answer) as url:
        yield url, sent


def outcome(request, reply):
    """All that a call's span says, but the ids of the reply and the process."""
    attributes = dict(Pipeline().call(request, reply).span.attributes)
    assert attributes["otel_capture.status"] == "ok"
    return {
        key: value for key, value in attributes.items() if not key.endswith(("response.id", "process_id"))
    }


def has_reply(attributes):
    return "otel_capture.fingerprint.next_history" in attributes


def usage(attributes):
    prefix = "gen_ai.usage."
    return {key.removeprefix(prefix): value for key, value in attributes.items() if key.startswith(prefix)}
