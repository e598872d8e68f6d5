"""A model endpoint on loopback that sends the replies of a script, piece by piece."""

import json
import threading
from collections.abc import Iterable
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.matrix.conversation import USAGES
from tests.matrix.stand_in import chat
from tests.matrix.stand_in.script import Turn

PATH = "/v1/chat/completions"
REQUEST = {"model": "gpt-4o", "messages": [{"role": "user", "content": "Где мой SECRET заказ?"}]}
REPLY = chat.reply(REQUEST, 1, Turn("Он уже в пути, SECRET 🚲"), USAGES[1])
BODY = json.dumps(REQUEST, ensure_ascii=False).encode()
EVENTS = [
    f"data: {event if isinstance(event, str) else json.dumps(event, ensure_ascii=False)}\n\n".encode()
    for event in chat.stream(REPLY)
]
PATIENCE = 20  # seconds for which a test waits for what should happen at once


@dataclass
class Reply:
    """A piece is bytes to send, an event to wait for, or `None` to drop the connection."""

    pieces: Iterable
    status: int = 200
    headers: dict = field(default_factory=dict)


def whole(body=REPLY, status=200, **headers):
    data = json.dumps(body).encode()
    fixed = {"Content-Type": "application/json", "Content-Length": str(len(data))}
    return Reply([data], status, fixed | {name.replace("_", "-"): value for name, value in headers.items()})


def streamed(pieces=EVENTS, encoding=None):
    headers = {"Content-Type": "text/event-stream"} | ({"Content-Encoding": encoding} if encoding else {})
    return Reply(pieces, 200, headers)


class Endpoint:
    def __init__(self):
        self.url, self.replies, self.received = "", [], []
        self.gate = threading.Event()  # for a reply to wait for
        self.waited_in_vain = False


@contextmanager
def serve_script():
    endpoint = Endpoint()

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def do_POST(self):
            endpoint.received.append((self.requestline, self.headers.items(), self._body()))
            reply = endpoint.replies.pop(0) if endpoint.replies else whole()
            if isinstance(reply, threading.Event):  # not even the headers come
                reply.wait(PATIENCE)
                self.close_connection = True
                return
            with suppress(OSError):
                self._send(reply)

        do_GET = do_POST

        def _body(self):
            if "Transfer-Encoding" not in self.headers:
                return self.rfile.read(int(self.headers.get("Content-Length", 0)))
            body = b""
            while size := int(self.rfile.readline(), 16):
                body += self.rfile.read(size + 2)[:-2]
            self.rfile.readline()
            return body

        def _send(self, reply):
            is_chunked = "Content-Length" not in reply.headers
            self.send_response(reply.status)
            for header in (reply.headers | ({"Transfer-Encoding": "chunked"} if is_chunked else {})).items():
                self.send_header(*header)
            self.end_headers()
            for piece in reply.pieces:
                if piece is None:
                    self.close_connection = True
                    return
                if isinstance(piece, threading.Event):
                    endpoint.waited_in_vain |= not piece.wait(PATIENCE)
                elif piece:
                    self.wfile.write(b"%x\r\n%b\r\n" % (len(piece), piece) if is_chunked else piece)
            if is_chunked:
                self.wfile.write(b"0\r\n\r\n")

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.handle_error = lambda *arguments: None  # a client has gone away
        threading.Thread(target=server.serve_forever, args=(0.005,), daemon=True).start()
        endpoint.url = f"http://127.0.0.1:{server.server_port}"
        try:
            yield endpoint
        finally:
            endpoint.gate.set()
            server.shutdown()
