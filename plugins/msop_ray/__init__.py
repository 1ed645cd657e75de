"""The backend `ray`. Private."""

from collections.abc import Callable

from msop_harness.api import Backend, Context, Spec, hookimpl


def ray(spec: Spec, context: Context) -> Backend:
    """Another backend as Ray actors: ray:vllm:qwen,replicas=8."""
    from .backend import RayBackend

    return RayBackend(spec, context)


@hookimpl
def msop_backends() -> dict[str, Callable[[Spec, Context], Backend]]:
    return {"ray": ray}
