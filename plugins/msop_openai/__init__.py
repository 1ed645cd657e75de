"""The backend `openai`. Private."""

from collections.abc import Callable

from msop_harness.api import Backend, Context, Spec, hookimpl


def openai(spec: Spec, context: Context) -> Backend:
    """OpenAI's models, or with base_url= any server that speaks Chat Completions."""
    from .backend import OpenAIBackend

    return OpenAIBackend(spec)


@hookimpl
def msop_backends() -> dict[str, Callable[[Spec, Context], Backend]]:
    return {"openai": openai}
