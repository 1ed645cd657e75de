"""The backend and the embedder `transformers`. Private, except to `msop_vllm` and `msop_train`."""

from collections.abc import Callable

from msop_harness.api import Backend, Context, Embedder, Spec, hookimpl


def transformers(spec: Spec, context: Context) -> Backend:
    """A hub model or a folder, in this process: transformers:smolvlm, transformers:qwen, transformers:HUB_ID."""
    from .backend import TransformersBackend

    return TransformersBackend(spec, context)


def embedding(spec: Spec, context: Context) -> Embedder:
    """DINOv2, CLIP, SigLIP or a text encoder: transformers:HUB_ID."""
    from .embedder import TransformersEmbedder

    return TransformersEmbedder(spec, context)


@hookimpl
def msop_embedders() -> dict[str, Callable[[Spec, Context], Embedder]]:
    return {"transformers": embedding}


@hookimpl
def msop_backends() -> dict[str, Callable[[Spec, Context], Backend]]:
    return {"transformers": transformers}
