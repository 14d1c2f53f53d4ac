"""What the HTTP stand-ins share: a loopback server with a call log, latency and faults."""

import json
import socket
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit
from weakref import WeakSet


@dataclass
class Request:
    method: str
    path: str
    query: dict
    headers: dict  # names in lower case
    body: bytes

    @classmethod
    def of(cls, method, target, headers, body):
        parts = urlsplit(target)
        return cls(method, parts.path, dict(parse_qsl(parts.query)), {k.lower(): v for k, v in headers.items()}, body)

    def json(self):
        return json.loads(self.body)


@dataclass
class Reply(Exception):
    """Returned, or raised to end a call early."""

    status: int
    body: object = b"<html>Bad gateway</html>"  # bytes, or anything for JSON
    headers: dict = field(default_factory=dict)

    def content(self):
        return self.body if isinstance(self.body, bytes) else json.dumps(self.body).encode()


class HangUp(Exception):
    """Ends a call with no reply."""


class HttpStandIn:
    """A context manager that serves on `url`.

    `fault(request, phase)` is called "before" and "after" each call takes effect. It may wait, or raise a Reply or
    HangUp.
    """

    def __init__(self):
        self.latency_seconds = 0.0
        self.fault = lambda request, phase: None
        self.calls = []
        self.most_in_flight = 0
        self.lock = threading.RLock()  # held while a call takes effect
        self._in_flight = 0

    def answer(self, request):
        raise NotImplementedError

    @property
    def writes(self):
        return [call for call in self.calls if call.method != "GET"]

    def fail(self, matching, *errors, phase="before"):
        """Fail the next calls whose "METHOD path" holds the text, with one error each."""
        pending = list(errors)

        def fault(request, now):
            if now == phase and matching in f"{request.method} {request.path}" and pending:
                raise pending.pop(0)

        self.fault = fault

    def handle(self, request):
        with self.lock:
            self.calls.append(request)
            self._in_flight += 1
            self.most_in_flight = max(self.most_in_flight, self._in_flight)
        try:
            if self.latency_seconds:
                time.sleep(self.latency_seconds)
            self.fault(request, "before")
            with self.lock:
                reply = self.answer(request)
            self.fault(request, "after")
        except Reply as early:
            reply = early
        finally:
            with self.lock:
                self._in_flight -= 1
        return reply

    def __enter__(self):
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.stand_in = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()


class _Server(ThreadingHTTPServer):
    request_queue_size = 256

    def __init__(self, *arguments):
        self._connections = WeakSet()
        super().__init__(*arguments)

    def process_request(self, request, client_address):
        self._connections.add(request)
        super().process_request(request, client_address)

    def server_close(self):
        """Each idle connection has a thread, which would keep a test's sockets open until the process ran out."""
        super().server_close()
        for connection in list(self._connections):
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RD)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with suppress(ConnectionError, HangUp):
            super().handle()

    def do_GET(self):
        length = int(self.headers.get("Content-Length", 0))
        body = self.rfile.read(length)
        if len(body) < length:
            raise HangUp
        reply = self.server.stand_in.handle(Request.of(self.command, self.path, self.headers, body))
        content = reply.content()
        self.send_response(reply.status)
        for name, value in {
            "Content-Type": "application/json",
            "Content-Length": len(content),
            **reply.headers,
        }.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    do_POST = do_PATCH = do_PUT = do_DELETE = do_GET

    def log_message(self, *_):
        pass


def trimmed(value, paths):
    """Google's `fields` parameter: paths such as `tables/tableReference`."""
    if isinstance(value, list):
        return [trimmed(item, paths) for item in value]
    parts = [path.partition("/") for path in paths]
    wanted = {name: [rest for first, _, rest in parts if first == name] for name in value}
    return {name: trimmed(value[name], rest) if all(rest) else value[name] for name, rest in wanted.items() if rest}
