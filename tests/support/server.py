"""An HTTP server on loopback that records requests and hands them to `answer`."""

import json
import sys
import threading
import time
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Call:
    method: str
    path: str
    headers: dict
    content: bytes
    time: float = field(default_factory=time.monotonic)

    @property
    def body(self):
        return json.loads(self.content)


@dataclass
class Reply:
    body: object = b""
    status: int = 200
    headers: dict = field(default_factory=dict)


class _Listener(ThreadingHTTPServer):
    request_queue_size = 256

    def handle_error(self, request, client_address):
        if not isinstance(sys.exception(), ConnectionError):
            super().handle_error(request, client_address)


class Server:
    def __init__(self):
        self.calls = []
        self.closing = threading.Event()
        owner = self

        class Handler(BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"
            disable_nagle_algorithm = True

            def serve(self):
                content = self.rfile.read(length := int(self.headers.get("content-length", 0)))
                if len(content) < length:
                    return
                call = Call(self.command, self.path, {k.lower(): v for k, v in self.headers.items()}, content)
                owner.calls.append(call)
                reply = owner.answer(call)
                reply = reply if isinstance(reply, Reply) else Reply(reply)
                raw = isinstance(reply.body, bytes)
                data = reply.body if raw else json.dumps(reply.body).encode()
                self.send_response(reply.status)
                kind = "text/html" if raw else "application/json"
                for name, value in ({"Content-Type": kind, "Content-Length": len(data)} | reply.headers).items():
                    self.send_header(name, str(value))
                self.end_headers()
                if self.command != "HEAD":
                    self.wfile.write(data)

            do_GET = do_POST = do_HEAD = serve

            def log_message(self, *arguments):
                pass

        self._listener = _Listener(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._listener.server_port}"

    def __enter__(self):
        threading.Thread(target=self._listener.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *exception):
        self.closing.set()
        self._listener.shutdown()
        self._listener.server_close()

    def answer(self, call):
        raise NotImplementedError

    def taken(self):
        """The calls since this was last asked."""
        calls, self.calls = self.calls, []
        return calls
