"""A scripted model for `build`, and images to give it. An image's OCR text is `sample N`, and its label is {"n": N}."""

import json
import random
from pathlib import Path

from PIL import Image

from .providers import number_in
from .server import Reply
from .workspace import SCHEMA

EMBEDDER = """
class Corner:
    '''An image's first pixel, or a text's counts of three words.'''
    def __init__(self, spec, context): self.identity = {"name": "corner"}
    def embed(self, items):
        words = ("red", "green", "blue")
        return [[*map(x.count, words)] if isinstance(x, str) else x.open().getpixel((0, 0)) for x in items]

@hookimpl
def msop_embedders(): return {"corner": Corner}
"""
_QUESTIONS = {
    "caption": "Say in one sentence",
    "pick": "Which of these forms",
    "schema": "Design one JSON Schema",
    "intent": "what they would type",
    "critic": "This answer was proposed",
    "labels": "Say how each field",
    "target": "Write the answer as JSON",
}


def stage_of(text):
    return next(stage for stage, words in _QUESTIONS.items() if words in text)


def version(text):
    """Counts from 0."""
    return text.count("A check found this wrong")


class Labeller:
    def __init__(self, work, mock):
        self.work, self.mock = work, mock
        self.answers = {
            "caption": lambda text: {"caption": "A green form."},
            "intent": lambda text: {"request": "Read the number."},
            "target": lambda text: {"n": number_in(text)},
            "critic": lambda text: {"problems": "", "correct": True},
            "labels": lambda text: {"n": "exact"},
        }
        mock.script = self._answer
        Path("scans").mkdir()
        Path("schema.json").write_text(json.dumps(SCHEMA))

    def _answer(self, text):
        answer = self.answers[stage_of(text)](text)
        return answer if isinstance(answer, str | Reply) else json.dumps(answer)

    def scans(self, *numbers, colour=(0, 250, 0)):
        for n in numbers:
            picture = Image.new("RGB", (128, 128), colour)
            picture.paste(Image.frombytes("L", (4, 4), random.Random(n).randbytes(16)).resize((96, 96)), (30, 30))
            picture.save(f"scans/s{n}.png")
            Path(f"scans/s{n}.txt").write_text(f"sample {n}")

    def flags(self, *more, schemas="schema.json"):
        given = ("--model", self.mock.model, "--embedder", "corner", "--ocr", "none", "--output", "built")
        return ("build", "--images", "scans", *(("--schemas", schemas) if schemas else ()), *given, *more)

    def build(self, *more, **options):
        return self.work.cli(*self.flags(*more, **options))

    def asked(self):
        """The stage of each request since this was last asked."""
        return [stage_of(call.content.decode()) for call in self.mock.taken()]


def by_id(name="samples.jsonl"):
    return {line["id"]: line for line in map(json.loads, Path("built", name).read_bytes().splitlines())}
