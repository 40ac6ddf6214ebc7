"""A model provider on loopback, which speaks OpenAI's chat API and Anthropic's messages API.

    with Upstream(Refusal(429, retry_after="1"), Answer("Hello")) as upstream:
        Memory(model=upstream.model("openai"))

Its replies are given in order and the last repeats. One may be a function of the request's JSON body.
"""

import json
import socket
import threading
from contextlib import contextmanager
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Answer:
    text: str | None = None
    calls: tuple = ()  # (name, arguments); arguments that are text are sent as they are
    cut_off: bool = False
    usage: tuple | None = (100, 10)


@dataclass
class Refusal:
    status: int
    message: str = "try later"
    retry_after: str | None = None


@dataclass
class Raw:
    body: bytes
    content_type: str = "application/json"


class Hang:
    """No reply until the server stops."""


@dataclass
class Request:
    path: str
    headers: dict  # by lower-case name
    body: dict


class Upstream(ThreadingHTTPServer):
    def __init__(self, *replies):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests = []
        self.stopping = threading.Event()
        self._replies = replies
        self._lock = threading.Lock()

    def model(self, provider="openai", name="test-model"):
        return f"{provider}:{name}@{self.url}/v1"

    def next_reply(self, request):
        with self._lock:
            reply = self._replies[min(len(self.requests), len(self._replies) - 1)]
            self.requests.append(request)
        reply = reply(request.body) if callable(reply) else reply
        return Answer(reply) if isinstance(reply, str) else reply

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *exception):
        self.stopping.set()
        self.shutdown()
        self.server_close()


@contextmanager
def deaf_url():
    """Of a port that refuses connections. It is held, since a port that was let go may be anyone's."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{held.getsockname()[1]}"


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        path = self.path.partition("?")[0]
        headers = {name.lower(): value for name, value in self.headers.items()}
        match reply := self.server.next_reply(Request(path, headers, body)):
            case Answer():
                shape = _anthropic if path.endswith("/messages") else _openai
                self._send(200, json.dumps(shape(reply, body["model"])).encode())
            case Refusal(status, message, retry_after):
                error = {"type": "error", "error": {"type": "api_error", "message": message}}
                self._send(status, json.dumps(error).encode(), retry_after=retry_after)
            case Raw(content, content_type):
                self._send(200, content, content_type)
            case Hang():
                self.server.stopping.wait()
                self.close_connection = True

    def _send(self, status, content, content_type="application/json", retry_after=None):
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(content)))
        if retry_after is not None:
            self.send_header("Retry-After", retry_after)
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *arguments):
        pass


def _openai(answer, model):
    calls = [
        {
            "id": f"call_{n}",
            "type": "function",
            "function": {"name": name, "arguments": given if isinstance(given, str) else json.dumps(given)},
        }
        for n, (name, given) in enumerate(answer.calls)
    ]
    message = {"role": "assistant", "content": answer.text} | ({"tool_calls": calls} if calls else {})
    ending = "length" if answer.cut_off else "tool_calls" if calls else "stop"
    reply = {"id": "reply", "object": "chat.completion", "created": 1, "model": model, "provider": "loopback"}
    reply["choices"] = [{"index": 0, "message": message, "finish_reason": ending}]
    if answer.usage:
        read, written = answer.usage
        reply["usage"] = {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written}
    return reply


def _anthropic(answer, model):
    content = [] if answer.text is None else [{"type": "text", "text": answer.text}]
    content += [
        {"type": "tool_use", "id": f"call_{n}", "name": name, "input": given}
        for n, (name, given) in enumerate(answer.calls)
    ]
    read, written = answer.usage or (0, 0)
    return {
        "id": "reply",
        "type": "message",
        "role": "assistant",
        "model": model,
        "content": content,
        "stop_reason": "max_tokens" if answer.cut_off else "tool_use" if answer.calls else "end_turn",
        "usage": {"input_tokens": read, "output_tokens": written},
    }
