"""The actor, and the form in which requests and faults travel. A request carries its images' bytes."""

import tempfile
from contextlib import AbstractAsyncContextManager, AsyncExitStack, nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, cast
from weakref import WeakValueDictionary

import ray
from filelock import AsyncFileLock

from msop_harness.api import JSON, Context, Fatal, HarnessError, Image, Request, Response, SampleFailed, Spec


def packed(request: Request) -> Request:
    """Return the request with its images as bytes, without metadata. A reader may hold a whole data set."""

    def pack(part: str | Image) -> str | Image:
        if isinstance(part, str):
            return part
        return Image(part.name, partial(bytes, part.clean_copy()[0]), digest=partial(str, part.digest))

    messages = tuple(replace(message, parts=tuple(map(pack, message.parts))) for message in request.messages)
    return replace(request, messages=messages)


class Replica:
    """Faults are returned, as Ray would wrap a raised one in a type and a traceback of its own."""

    def __init__(self) -> None:
        self._stack = AsyncExitStack()
        self._backend: Any = None
        self._images: WeakValueDictionary[str, Image] = WeakValueDictionary()

    async def open(self, spec: Spec, context: Context, identity: JSON) -> HarnessError | None:
        try:
            self._backend = context.backend(spec)
            own = self._backend.capabilities.identity or {}
            if differing := [key for key in own | identity if own.get(key) != identity.get(key)]:
                return Fatal(
                    f"on a worker the model has another {', '.join(differing)}. "
                    "Give it as a setting, and install the same versions on every node."
                )
            self._backend.capabilities.preflight()
            async with _turn_on_gpu():
                await self._stack.enter_async_context(cast(Any, self._backend))
        except Exception as error:
            return Fatal(str(error) if isinstance(error, HarnessError) else f"{type(error).__name__}: {error}")
        return None

    async def generate(self, request: Request) -> Response | HarnessError:
        # A backend knows a shared prompt by its images being the same objects.
        def same(part: str | Image) -> str | Image:
            return part if isinstance(part, str) else self._images.setdefault(part.digest, part)

        messages = tuple(replace(message, parts=tuple(map(same, message.parts))) for message in request.messages)
        try:
            response: Response = await self._backend.generate(replace(request, messages=messages))
        except HarnessError as error:
            return error
        except Exception as error:
            return SampleFailed(f"{type(error).__name__}: {error}")
        return response

    async def close(self) -> None:
        await self._stack.aclose()


def _turn_on_gpu() -> AbstractAsyncContextManager[object]:
    """Replicas on one GPU start in turn: vLLM sizes its cache by how much memory went while it was loading."""
    if not (gpus := ray.get_gpu_ids()):
        return nullcontext()
    node = ray.get_runtime_context().get_node_id()
    return AsyncFileLock(Path(tempfile.gettempdir(), f"msop-{node}-gpu-{gpus[0]}.lock"))
