"""An OpenAI-compatible server on loopback, whose every response a test decides."""

import json
import secrets
import threading
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

KEY = f"sk-{secrets.token_hex(12)}"


@dataclass
class Response:
    body: object
    status: int = 200
    headers: dict = field(default_factory=dict)


def completion(content, finish_reason="stop", refusal=None):
    content = content if isinstance(content, str | None) else json.dumps(content)
    message = {"role": "assistant", "content": content, "refusal": refusal}
    choice = {"index": 0, "message": message, "finish_reason": finish_reason}
    return Response({"choices": [choice], "usage": {"prompt_tokens": 100, "completion_tokens": 7}})


def error(status, message="no", code=None, kind=None, **headers):
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    return Response({"error": {"message": message, "code": code, "type": kind}}, status, headers)


@dataclass
class Request:
    body: dict
    key: str
    time: float
    path: str
    headers: dict

    @property
    def text(self):
        return self.body["messages"][-1]["content"]

    @property
    def fields(self):
        return list(self.body["response_format"]["json_schema"]["schema"]["properties"])

    @property
    def is_check(self):
        return self.fields == ["sentiment"]


def by_name(request):
    """Give a text the categories that it names."""
    if request.is_check:
        return completion({"sentiment": "positive"})
    mention = request.body["response_format"]["json_schema"]["schema"]["properties"]["categories"]["items"]
    names = [name for name in mention["properties"]["name"]["enum"] if name in request.text.lower()]
    found = [{"name": name, "sentiment": "negative"} for name in names]
    return completion({"categories": found, "sentiment": "negative"})


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        key = self.headers["Authorization"].removeprefix("Bearer ")
        request = Request(body, key, time.monotonic(), self.path, dict(self.headers))
        self.server.requests.append(request)
        is_chat = self.path.partition("?")[0] == "/v1/chat/completions"
        response = self.server.respond(request) if is_chat else error(404)
        content = (response.body if isinstance(response.body, str) else json.dumps(response.body)).encode()
        with suppress(OSError):  # The client may have given up, or been killed.
            self.send_response(response.status)
            headers = {"Content-Type": "application/json", "Content-Length": len(content)} | response.headers
            for name, value in headers.items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(content)

    def log_message(self, *_):
        pass


class _Server(ThreadingHTTPServer):
    request_queue_size = 64


@contextmanager
def serving(respond):
    """Yield the server, with its `url` and the `requests` that it has had. `respond` may be replaced."""
    with _Server(("127.0.0.1", 0), _Handler) as server:
        server.respond, server.requests, server.url = respond, [], f"http://127.0.0.1:{server.server_port}/v1"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
