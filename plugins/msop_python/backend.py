"""Call a function in a user's file with each request."""

import asyncio
import hashlib
import importlib.util
import inspect
import sys
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import pydantic_core

from msop_harness.api import Capabilities, HarnessError, Request, Response, SampleFailed, Spec, suggestion


@dataclass(frozen=True)
class Settings:
    version: str | None = None


class PythonBackend:
    def __init__(self, spec: Spec) -> None:
        self.spec = spec
        version = spec.read(Settings).version
        file, _, self.name = spec.name.rpartition(":")
        if not (file.endswith(".py") and self.name.isidentifier()):
            raise spec.error("write python:FILE.py:FUNCTION, as in python:pipeline.py:extract")
        self.file = Path(file).expanduser().resolve()
        if not self.file.is_file():
            raise spec.error(f"there is no file {self.file}. Correct the path.")
        self.capabilities = Capabilities(
            identity={"name": f"{self.file}:{self.name}", "version": version}, concurrency=1, local=True,
            cacheable=version is not None, enforces_schema=False, preflight=self._preflight,
        )  # fmt: skip

    def _preflight(self) -> None:
        try:
            inspect.signature(self._function).bind(None)
        except TypeError:
            raise self.spec.error(f"{self.name} must take one argument, the request.") from None

    @cached_property
    def _function(self) -> Callable[[Request], Any]:
        """The file is imported as a script is run: it finds the modules beside it."""
        name = f"{self.file.stem}_{hashlib.sha256(bytes(self.file)).hexdigest()[:8]}"
        found = importlib.util.spec_from_file_location(name, self.file)
        assert found
        module = sys.modules[name] = importlib.util.module_from_spec(found)
        if str(self.file.parent) not in sys.path:
            sys.path.insert(0, str(self.file.parent))
        try:  # From its source: bytecode would miss an edit made within the same second.
            exec(compile(self.file.read_bytes(), self.file, "exec", dont_inherit=True), vars(module))
        except (Exception, SystemExit) as error:
            raise self.spec.error(f"the file cannot be imported: {self._described(error)}") from None
        functions: dict[str, Callable[[Request], Any]] = {k: v for k, v in vars(module).items() if callable(v)}
        if self.name not in functions:
            raise self.spec.error(f"{self.file} has no function {self.name!r}. {suggestion(self.name, functions)}")
        return functions[self.name]

    async def generate(self, request: Request) -> Response:
        try:
            result = await asyncio.to_thread(self._call, request)
            result = await result if inspect.isawaitable(result) else result
        except HarnessError:
            raise
        except (Exception, SystemExit) as error:
            raise SampleFailed(self._described(error), lasting=not isinstance(error, OSError)) from None
        if isinstance(result, Response):
            return result
        if isinstance(result, str):
            return Response(result)
        if result is None:
            raise SampleFailed(f"{self.name} returned None. Return text, a JSON value or a Response")
        try:
            return Response(pydantic_core.to_json(result, inf_nan_mode="null").decode())
        except ValueError as error:
            raise SampleFailed(f"{self.name} returned what is no JSON ({error}). Convert it") from None

    def _call(self, request: Request) -> Any:
        try:
            return self._function(request)
        except (StopIteration, SystemExit) as error:  # Neither can pass through a future.
            raise SampleFailed(self._described(error)) from None

    def _described(self, error: BaseException) -> str:
        """Describe the error, with the last line of the user's own code that it passed through."""
        frames = [
            frame
            for frame in traceback.extract_tb(error.__traceback__)
            if Path(frame.filename).is_relative_to(self.file.parent) and "site-packages" not in frame.filename
            and frame.filename != __file__
        ]  # fmt: skip
        place = f" at {frames[-1].filename}, line {frames[-1].lineno}: {frames[-1].line}" if frames else ""
        return f"{type(error).__name__}: {str(error)[:500]}{place}"
