"""The review page's server.

It listens on loopback, and every address starts with a secret that only the terminal is told. It refuses another
Host, which stops DNS rebinding, and a write from any origin but its own.
"""

import json
import logging
import secrets
import threading
import webbrowser
from collections.abc import Sequence
from contextlib import closing, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl

from msop_harness.api import JSON, Context, HarnessError, InputError
from msop_review.reviewable import Reviewable

from .answers import Answers
from .memory import Memory
from .review import Review, Stale

_ASSETS = {path.name: path for path in Path(__file__).with_name("assets").iterdir()}
_KINDS = {".html": "text/html", ".js": "text/javascript", ".css": "text/css"}
_POLICY = "default-src 'self'; img-src 'self' data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
_MAX_BYTES, _EDGE = 20_000_000, 4800
log = logging.getLogger("msop_harness.review")


def serve(reviewable: Reviewable, runs: Sequence[Path], port: int, context: Context, *, browse: bool) -> int:
    review, memory = (
        Review(reviewable, Answers(runs, reviewable.name)),
        Memory(context.folder("review"), reviewable.path),
    )
    queue = review.queue()
    if runs and not any(name in review.answers for name, *_ in queue):
        raise InputError(
            f"--from {runs[0]}: it holds no answer to a sample of {reviewable.name}. Name a run of this task."
        )
    with _listening(review, memory, port) as server, suppress(KeyboardInterrupt):
        memory.keep_port(server.server_port)
        print(server.url, flush=True)
        log.info("Each decision is saved at once, in %s. Ctrl-C ends the review.", reviewable.path)
        if browse:
            threading.Thread(target=webbrowser.open, args=[server.url], daemon=True).start()
        server.serve_forever()
    with server.turn, closing(reviewable):  # A decision that is being written is finished.
        return 0


def _listening(review: Review, memory: Memory, port: int) -> "Server":
    with suppress(OSError, OverflowError):
        return Server(review, memory, port or memory.port())
    try:
        return Server(review, memory, port)
    except (OSError, OverflowError) as error:
        raise InputError(f"--port {port} cannot be used ({error}). Leave it out, and a free one is chosen.") from None


class Server(ThreadingHTTPServer):
    request_queue_size = 64  # The page asks for all its scripts at once.

    def __init__(self, review: Review, memory: Memory, port: int) -> None:
        super().__init__(("127.0.0.1", port), Handler)
        self.review, self.memory = review, memory
        self.secret = secrets.token_urlsafe(24)
        self.url = f"http://127.0.0.1:{self.server_port}/{self.secret}/"
        self.turn = threading.Lock()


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
            return self._json(
                403, {"error": "Open the address that `review` printed last. What you typed is there too."}
            )
        try:
            return self._route(route, dict(parse_qsl(query)), self._body() if writes else None)
        except HarnessError as error:
            return self._json(422, {"error": str(error)})
        except (LookupError, TypeError, ValueError, AttributeError, RecursionError):
            return self._json(400, {"error": "This is no request of the review page. Reload it."})
        except OSError as error:
            return self._json(500, {"error": f"A file cannot be used ({error}). Mend that, and try again."})

    def _body(self) -> JSON:
        if not 0 < (length := int(self.headers.get("Content-Length", "0"))) <= _MAX_BYTES:
            raise InputError(f"A sample may have up to {_MAX_BYTES // 10**6} MB.")
        return dict(json.loads(self.rfile.read(length)))

    def _route(self, route: str, query: dict[str, str], sent: JSON) -> None:
        review, memory, turn = self.server.review, self.server.memory, self.server.turn
        if route == "sample":
            with turn:
                try:
                    answer = 200, review.shown(query["id"]) if sent is None else review.decide(query["id"], sent)
                except Stale:
                    answer = 409, {"error": "It was changed elsewhere.", "sample": review.shown(query["id"])}
            return self._json(*answer)
        if route == "queue":
            with turn:
                queue = review.queue()
            return self._json(200, {"task": review.reviewable.name, "key": memory.key, "samples": queue})
        if route == "drafts":
            memory.keep_drafts(sent or {})
            return self._json(200, memory.drafts() if sent is None else {})
        if route == "image":
            with turn:
                image = review.reviewable.images(query["id"])[int(query["page"])]
            return self._send(200, *image.encode(_EDGE), caching="private, max-age=600")
        asset = _ASSETS[route or "page.html"]
        return self._send(200, asset.read_bytes(), f"{_KINDS[asset.suffix]}; charset=utf-8")

    def _json(self, status: int, value: JSON) -> None:
        self._send(status, json.dumps(value).encode(), "application/json")

    def _send(self, status: int, body: bytes, kind: str, caching: str = "no-store") -> None:
        headers = {"Content-Type": kind, "Content-Length": str(len(body)), "Content-Security-Policy": _POLICY}
        headers |= {"Cache-Control": caching, "X-Content-Type-Options": "nosniff", "Referrer-Policy": "same-origin"}
        with suppress(ConnectionError):
            self.send_response(status)
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

    def log_message(self, format: str, *args: object) -> None:
        """Each address holds the secret, so none is logged."""
