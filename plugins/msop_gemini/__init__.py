"""The backend `gemini`. Private."""

from collections.abc import Callable

from msop_harness.api import Backend, Context, Spec, hookimpl


def gemini(spec: Spec, context: Context) -> Backend:
    """Google's Gemini models."""
    from .backend import GeminiBackend

    return GeminiBackend(spec)


@hookimpl
def msop_backends() -> dict[str, Callable[[Spec, Context], Backend]]:
    return {"gemini": gemini}
