"""The review page's server in this process, and a client that asks it as the page does."""

import json
import threading
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlsplit

from msop_harness.models.context import PluginContext
from msop_review.page.answers import Answers
from msop_review.page.memory import Memory
from msop_review.page.review import Review
from msop_review.page.server import Server
from msop_review.tasks.reviewable import ReviewableTask, load


@contextmanager
def served(reviewable, *runs):
    """`reviewable` may be a task's file."""
    context = PluginContext()
    reviewable = ReviewableTask(load(Path(reviewable), context), context) if isinstance(reviewable, str) else reviewable
    review = Review(reviewable, Answers(list(map(Path, runs)), reviewable.name))
    with Server(review, Memory(context.folder("review"), reviewable.path), 0) as server, closing(reviewable):
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server.url
        finally:
            server.shutdown()


class Client:
    def __init__(self, url):
        self.place = urlsplit(url)
        self.origin = f"http://{self.place.netloc}"

    def call(self, route, body=None, **headers):
        """A route that starts with a slash goes without the secret."""
        with closing(HTTPConnection("127.0.0.1", self.place.port)) as connection:
            path = route if route.startswith("/") else self.place.path + route
            connection.request("POST" if body else "GET", path, body and json.dumps(body), headers)
            reply = connection.getresponse()
            return reply.status, json.loads(reply.read())

    def sample(self, name):
        return self.call(f"sample?id={name}")[1]

    def queue(self):
        return self.call("queue")[1]["samples"]

    def decide(self, name, **changes):
        return self.call(f"sample?id={name}", self.sample(name) | {"action": "accept"} | changes, Origin=self.origin)

    def correct(self, name, target, **more):
        status, sample = self.decide(name, targets=[json.dumps(target)], **more)
        assert status == 200, sample
        return sample["state"]


def decisions(name="t"):
    path = Path(f"{name}.corrections.jsonl")
    return [json.loads(line) for line in path.read_bytes().splitlines()] if path.exists() else []
