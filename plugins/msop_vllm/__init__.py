"""The backend `vllm`. Private."""

from collections.abc import Callable

from msop_harness.api import Backend, Context, Spec, hookimpl


def vllm(spec: Spec, context: Context) -> Backend:
    """A vLLM engine that this process starts: vllm:qwen, vllm:HUB_ID."""
    from .backend import VllmBackend

    return VllmBackend(spec, context)


@hookimpl
def msop_backends() -> dict[str, Callable[[Spec, Context], Backend]]:
    return {"vllm": vllm}
