"""Compile grammars in a child process, where one that hangs or crashes can end nothing else."""

import asyncio
import faulthandler
import json
import os
import signal
import sys
from collections import OrderedDict
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import suppress
from functools import partial
from typing import Any

from msop_harness.api import JSON, Fatal, Request, Unsupported

from .child import ChildContext
from .engines import ANY_JSON, Grammar, SchemaCompiler
from .settings import LocalSettings
from .weights import Weights

KEPT_GRAMMARS = 64
_START_SECONDS = 600
_MEMORY_BYTES = 8 << 30
_engine: Callable[[JSON], Grammar] | None = None
"""Only the child process sets this."""


class Compiler:
    """A compiler compiles each schema once. It remembers every failure, and the most recently used grammars."""

    def __init__(self, build: Callable[[], Callable[[JSON], Grammar]], seconds: float) -> None:
        """`build` is pickled, and called in the child."""
        self._build = build
        self._seconds = seconds
        self._pool: Any = None
        self._closed: Future[None] = Future()
        self._grammars: OrderedDict[str, Grammar] = OrderedDict()
        self._failures: dict[str, str] = {}
        self._thread = ThreadPoolExecutor(1)
        self.finish: Callable[[Grammar], Grammar] = lambda grammar: grammar
        """This is called once on each new grammar, in this process, to add what the child cannot send."""

    @classmethod
    def for_model(cls, weights: Weights, settings: LocalSettings) -> "Compiler":
        tokenizer = {
            "pretrained_model_name_or_path": weights.name,
            "revision": weights.commit,
            "trust_remote_code": settings.trust_remote_code,
        }
        return cls(partial(SchemaCompiler, settings.engine, tokenizer), settings.compile_seconds)

    def later(self, request: Request) -> asyncio.Future[Grammar] | None:
        """Start compiling the request's grammar. A free request has none."""
        schema = ANY_JSON if request.decoding == "json" else request.schema
        return None if schema is None else asyncio.wrap_future(self._thread.submit(self.compile, schema))

    def compile(self, schema: JSON) -> Grammar:
        key = json.dumps(schema)
        if key not in self._grammars and key not in self._failures:
            result = self._compile_in_child(schema)
            if isinstance(result, str):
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
        if not self._closed.done():
            self._closed.set_result(None)
        self._thread.shutdown(cancel_futures=True)
        self._stop()

    def _compile_in_child(self, schema: JSON) -> Grammar | str:
        from pebble import ProcessExpired

        try:  # A new child's start is a step of its own, so that its time is not counted against a schema.
            self._start()
        except Exception as error:
            raise Fatal(f"the grammar compiler did not start: {type(error).__name__}: {error}") from None
        try:
            result: Grammar | str = self._in_child(self._seconds, _compile, schema, self._seconds)
        except TimeoutError:
            return f"it took more than {self._seconds:g} s. Raise compile_seconds, or try another engine"
        except ProcessExpired:
            return "the engine crashed, or ran out of memory"
        return result

    def _start(self) -> None:
        from pebble import ProcessPool

        if self._pool:
            with suppress(RuntimeError):  # A pool gives up when its child is killed while idle.
                self._in_child(_START_SECONDS, _prepare, self._build)
                return
            self._stop()
        self._pool = ProcessPool(1, context=ChildContext())
        self._in_child(_START_SECONDS, _prepare, self._build)

    def _stop(self) -> None:
        if self._pool:
            self._pool.stop()
            self._pool.join()

    def _in_child(self, seconds: float, function: Callable[..., object], *arguments: object) -> Any:
        result: Future[Any] = self._pool.schedule(function, arguments, timeout=seconds)
        wait([result, self._closed], return_when=FIRST_COMPLETED)
        if not result.done():
            raise Fatal("the model was closed")
        return result.result()


def _prepare(build: Callable[[], Callable[[JSON], Grammar]]) -> None:
    global _engine
    if _engine:
        return
    signal.signal(signal.SIGTERM, signal.SIG_DFL)  # Pebble's handler is Python, which cannot run within native code.
    for stream in (1, 2):
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
    _engine = build()
    if sys.platform == "linux":
        import resource

        with suppress(ValueError):
            resource.setrlimit(resource.RLIMIT_DATA, (_MEMORY_BYTES, _MEMORY_BYTES))


def _compile(schema: JSON, seconds: float) -> Grammar | str:
    """Return the grammar, or the reason why there is none."""
    assert _engine
    faulthandler.dump_traceback_later(seconds + 5, exit=True)  # If the parent is killed, nothing else ends a hang.
    try:
        return _engine(schema)
    except Exception as error:
        return " ".join(str(error).split())[:300] or type(error).__name__
    finally:
        faulthandler.cancel_dump_traceback_later()
