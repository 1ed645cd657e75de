PLUGIN = """
import threading
scoring, answered = threading.Event(), threading.Event()

class Backend:
    def __init__(self, spec, context): ...

    async def generate(self, request):
        import asyncio
        if "sample 1" in request.messages[-1].text:
            await asyncio.to_thread(scoring.wait, 20)
            answered.set()
        return Response("{}")

class Patient:
    figures = ("overlapped",)
    any_thread = True

    def __init__(self, spec, context): ...

    def score(self, sample, answer):
        scoring.set()
        return Score({"overlapped": (answered.wait(20), 1)})

@hookimpl
def msop_backends():
    return {"waits": Backend}

@hookimpl
def msop_metrics():
    return {"patient": Patient}
"""
BOUND = """
import sqlite3

class Bound:
    figures = ("seven",)

    def __init__(self, spec, context):
        self.database = sqlite3.connect(":memory:")

    def score(self, sample, answer):
        return Score({"seven": (self.database.execute("SELECT 7").fetchone() == (7,), 1)})

@hookimpl
def msop_metrics():
    return {"bound": Bound}
"""


def test_answers_arrive_while_a_plain_metric_is_at_work(work, install):
    install("patient", PLUGIN)
    assert work.run(work.task(2, metrics=["patient"]), "waits:m").value("overlapped") == 1


def test_a_plain_metric_that_allows_no_thread_stays_on_the_one_that_built_it(work, mock, install):
    install("bound", BOUND)
    assert work.run(work.task(2, metrics=["bound"]), mock.model).value("seven") == 1
