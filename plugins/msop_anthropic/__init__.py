"""The backend `anthropic`. Private."""

from collections.abc import Callable

from msop_harness.api import Backend, Context, Spec, hookimpl


def anthropic(spec: Spec, context: Context) -> Backend:
    """Anthropic's Claude models."""
    from .backend import AnthropicBackend

    return AnthropicBackend(spec)


@hookimpl
def msop_backends() -> dict[str, Callable[[Spec, Context], Backend]]:
    return {"anthropic": anthropic}
