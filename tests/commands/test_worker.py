import asyncio
import sqlite3
import sys
import threading
import time

from msop_harness.engine.worker import Worker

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


def test_answers_arrive_while_a_plain_metric_is_at_work(work, install):
    install("patient", PLUGIN)
    assert work.run(work.task(2, metrics=["patient"]), "waits:m").value("overlapped") == 1


def results(functions):
    async def main():
        worker = Worker()
        found = await asyncio.gather(*(worker.call(function, 0, function) for function in functions))
        worker.close()
        return found

    return asyncio.run(main())


def test_slow_and_quick_calls_never_overlap():
    busy, interval = threading.Lock(), sys.getswitchinterval()

    def slow():
        with busy:
            time.sleep(0.005)
        return threading.current_thread() is threading.main_thread()

    assert results([busy.locked, slow] * 5) == [False] * 10
    assert sys.getswitchinterval() == interval


def test_what_is_bound_to_its_thread_is_called_there():
    database = sqlite3.connect(":memory:")
    assert results([lambda: database.execute("SELECT 7").fetchone()] * 3) == [(7,)] * 3
    database.close()


def test_what_has_once_held_up_the_loop_goes_back_to_the_thread():
    waits = iter([0] * 20 + [0.06, 0, 0])

    def unsteady():
        if wait := next(waits):
            time.sleep(wait)
        return threading.current_thread() is threading.main_thread()

    in_place = results([unsteady] * 23)
    assert any(in_place) and not any(in_place[-2:])
