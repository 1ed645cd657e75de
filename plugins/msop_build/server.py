"""The review page's server.

It listens on loopback, and every address starts with a secret that only the terminal is told. It refuses another
Host, which stops DNS rebinding, and a write from any origin but its own.
"""

import json
import logging
import secrets
import threading
import webbrowser
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl

from msop_harness.api import JSON, Context, HarnessError, Image, InputError

from .folder import Folder
from .pictures import pages_of
from .review import Review

_ASSETS = {
    "": ("review.html", "text/html"),
    "review.js": ("review.js", "text/javascript"),
    "review.css": ("review.css", "text/css"),
}
_POLICY = "default-src 'self'; img-src 'self' data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
_MAX_BYTES, _EDGE = 20_000_000, 2400
log = logging.getLogger("msop_harness.build")


def serve(folder: Path, port: int, context: Context, *, browse: bool) -> int:
    review = Review(Folder(folder))
    try:
        server = Server(review, port, context)
    except (OSError, OverflowError) as error:
        raise InputError(f"--port {port} cannot be used ({error}). Leave it out, and a free one is chosen.") from None
    print(server.url, flush=True)
    log.info("Each decision is saved at once. Ctrl-C ends the review.")
    with server, suppress(KeyboardInterrupt):
        if browse:
            threading.Thread(target=webbrowser.open, args=[server.url], daemon=True).start()
        server.serve_forever()
    with server.turn:  # A decision that is being written is finished.
        return 0


class Server(ThreadingHTTPServer):
    def __init__(self, review: Review, port: int, context: Context) -> None:
        super().__init__(("127.0.0.1", port), Handler)
        self.review = review
        self.context = context
        self.secret = secrets.token_urlsafe(24)
        self.url = f"http://127.0.0.1:{self.server_port}/{self.secret}/"
        self.turn = threading.Lock()

    def pages(self, name: str) -> tuple[Image, ...]:
        return pages_of([self.review.drafts[name]], self.review.folder, self.context)[name]


class Handler(BaseHTTPRequestHandler):
    server: Server
    timeout = 30

    def do_GET(self) -> None:
        self._serve(writes=False)

    def do_POST(self) -> None:
        self._serve(writes=True)

    def _serve(self, *, writes: bool) -> None:
        path, _, query = self.path.partition("?")
        secret, _, route = path.removeprefix("/").partition("/")
        host = self.headers.get("Host", "")
        if (
            not secrets.compare_digest(secret.encode(), self.server.secret.encode())
            or host.rpartition(":")[0] not in ("127.0.0.1", "localhost")
            or (writes and self.headers.get("Origin") != f"http://{host}")
        ):
            return self._json(403, {"error": "Open the address that `build review` printed."})
        try:
            sent = self._body() if writes else None
            with self.server.turn:
                return self._route(route, dict(parse_qsl(query)), sent)
        except HarnessError as error:
            return self._json(422, {"error": str(error)})
        except (LookupError, TypeError, ValueError, AttributeError):
            return self._json(400, {"error": "This is no request of the review page. Reload it."})
        except OSError as error:
            return self._json(500, {"error": f"The build's folder cannot be used: {error}"})

    def _body(self) -> JSON:
        if not 0 < (length := int(self.headers.get("Content-Length", "0"))) <= _MAX_BYTES:
            raise InputError(f"A sample may have up to {_MAX_BYTES // 10**6} MB.")
        return dict(json.loads(self.rfile.read(length)))

    def _route(self, route: str, query: dict[str, str], sent: JSON) -> None:
        review = self.server.review
        if route == "sample":
            shown = review.shown(query["id"]) if sent is None else review.decide(query["id"], sent)
            return self._json(200, shown | {"pages": len(self.server.pages(query["id"]))})
        if route == "queue":
            return self._json(200, review.queue())
        if route == "image":
            return self._send(200, *self.server.pages(query["id"])[int(query["page"])].encode(_EDGE))
        name, kind = _ASSETS[route]
        return self._send(200, (Path(__file__).with_name("assets") / name).read_bytes(), f"{kind}; charset=utf-8")

    def _json(self, status: int, value: JSON) -> None:
        self._send(status, json.dumps(value).encode(), "application/json")

    def _send(self, status: int, body: bytes, kind: str) -> None:
        headers = {"Content-Type": kind, "Content-Length": str(len(body)), "Content-Security-Policy": _POLICY}
        headers |= {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff", "Referrer-Policy": "same-origin"}
        with suppress(ConnectionError):
            self.send_response(status)
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

    def log_message(self, format: str, *args: object) -> None:
        """Each address holds the secret, so none is logged."""
