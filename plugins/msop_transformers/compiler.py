"""Compile grammars in a child process, where one that hangs or crashes can end nothing else."""

import asyncio
import json
import os
import pickle
import signal
import subprocess
import sys
import threading
import time
from collections import OrderedDict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import Any

from msop_harness.api import JSON, Fatal, Unsupported

from .engines import Grammar, SchemaCompiler
from .settings import LocalSettings
from .weights import Weights

KEPT_GRAMMARS = 64
_START_SECONDS = 600
_MEMORY_BYTES = 8 << 30
_FORKS = sys.platform == "linux"


class Compiler:
    """Compiles each schema once. Every failure is remembered, and the most recently used grammars."""

    def __init__(self, build: Callable[[], Callable[[JSON], Grammar]], seconds: float) -> None:
        """`build` is pickled, and called in the child."""
        self._build = build
        self._seconds = seconds
        self._process: subprocess.Popen[bytes] | None = None
        self._grammars: OrderedDict[str, Grammar] = OrderedDict()
        self._failures: dict[str, str] = {}
        self._thread = ThreadPoolExecutor(1)
        self.finish: Callable[[Grammar], Grammar] = lambda grammar: grammar
        """Called once on each new grammar, in this process, for what cannot be sent from the child."""

    @classmethod
    def for_model(cls, weights: Weights, settings: LocalSettings) -> "Compiler":
        tokenizer = {
            "pretrained_model_name_or_path": weights.name,
            "revision": weights.commit,
            "trust_remote_code": settings.trust_remote_code,
        }
        return cls(partial(SchemaCompiler, settings.engine, tokenizer), settings.compile_seconds)

    def later(self, schema: JSON) -> asyncio.Future[Grammar]:
        return asyncio.wrap_future(self._thread.submit(self.compile, schema))

    def compile(self, schema: JSON) -> Grammar:
        key = json.dumps(schema)
        if key not in self._grammars and key not in self._failures:
            if isinstance(result := self._ask(schema), str):
                self._failures[key] = result
            else:
                self._grammars[key] = self.finish(result)
        if key in self._failures:
            raise Unsupported(f"could not compile the schema: {self._failures[key]}")
        self._grammars.move_to_end(key)
        if len(self._grammars) > KEPT_GRAMMARS:
            self._grammars.popitem(last=False)
        return self._grammars[key]

    def close(self) -> None:
        self._thread.shutdown(wait=False, cancel_futures=True)
        if self._process:
            _kill(self._process)
        self._thread.shutdown()
        self._end_child()

    def _ask(self, schema: JSON) -> Grammar | str:
        if self._process is None:
            command = [
                sys.executable,
                "-c",
                f"import sys; sys.path[:] = {sys.path!r}; import {__name__} as m; m.serve()",
            ]
            self._process = subprocess.Popen(
                command,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            )
            if failure := self._exchange((self._build, self._seconds), _START_SECONDS):
                self._end_child()
                raise Fatal(f"the grammar compiler did not start: {failure}")
        result: Grammar | str = self._exchange(schema, self._seconds + 5 * _FORKS)
        return result

    def _exchange(self, message: object, seconds: float) -> Any:
        process = self._process
        assert process and process.stdin and process.stdout
        began, timer = time.monotonic(), threading.Timer(seconds, _kill, [process])
        timer.start()
        try:
            pickle.dump(message, process.stdin)
            process.stdin.flush()
            return pickle.load(process.stdout)
        except (OSError, EOFError, pickle.UnpicklingError):
            self._end_child()
            return _failure(timed_out=time.monotonic() - began >= seconds, seconds=seconds)
        finally:
            timer.cancel()

    def _end_child(self) -> None:
        process, self._process = self._process, None
        if process:
            with suppress(OSError), process:
                _kill(process)


def _kill(process: subprocess.Popen[bytes]) -> None:
    if _FORKS and process.returncode is None:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
    process.kill()


def _failure(*, timed_out: bool, seconds: float) -> str:
    if timed_out:
        return f"it took more than {seconds:g} s. Raise compile_seconds, or try another engine"
    return "the engine crashed, or ran out of memory"


def serve() -> None:
    """The child: answer each pickled schema with a pickled `Grammar`, or with the reason why there is none."""
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)

    def reply(message: object) -> None:
        replies.write(pickle.dumps(message))
        replies.flush()

    try:
        build, seconds = pickle.load(sys.stdin.buffer)
        compile_ = build()
    except Exception as error:
        return reply(f"{type(error).__name__}: {error}")
    reply(None)
    if _FORKS:  # Starting takes many seconds, so a fork does the work, and a new one replaces it when it dies.
        import resource

        with suppress(ValueError):
            resource.setrlimit(resource.RLIMIT_DATA, (_MEMORY_BYTES, _MEMORY_BYTES))
        while worker := os.fork():
            if not (status := os.waitstatus_to_exitcode(os.waitpid(worker, 0)[1])):
                os._exit(0)
            reply(_failure(timed_out=status == -signal.SIGALRM, seconds=seconds))
    while sys.stdin.buffer.peek(1):  # type: ignore[union-attr]
        schema = pickle.load(sys.stdin.buffer)
        _end_after(seconds)
        try:
            result = compile_(schema)
        except Exception as error:
            result = " ".join(str(error).split())[:300] or type(error).__name__
        _end_after(0)
        reply(result)
    os._exit(0)


def _end_after(seconds: float) -> None:
    if _FORKS:
        signal.setitimer(signal.ITIMER_REAL, seconds)
