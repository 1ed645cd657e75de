"""The backend `transformers`. Private, except to `msop_vllm`."""

from collections.abc import Callable

from msop_harness.api import Backend, Context, Spec, hookimpl


def transformers(spec: Spec, context: Context) -> Backend:
    """A hub model or a folder, in this process: transformers:smolvlm, transformers:qwen, transformers:HUB_ID."""
    from .backend import TransformersBackend

    return TransformersBackend(spec, context)


@hookimpl
def msop_backends() -> dict[str, Callable[[Spec, Context], Backend]]:
    return {"transformers": transformers}
