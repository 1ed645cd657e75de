"""The settings and the identity that local backends share."""

from dataclasses import dataclass, field
from typing import Annotated, Literal

from pydantic import Field

from msop_harness.api import JSON, Context, Spec

from .engines import WHITE_SPACE, Engine
from .weights import ALIASES, Weights, find_weights

Positive = Annotated[int, Field(gt=0)]


@dataclass(frozen=True, kw_only=True)
class LocalSettings:
    revision: str | None = None
    dtype: Literal["auto", "float32", "bfloat16", "float16"] = "auto"
    image_size: Positive | None = None
    engine: Engine = "llguidance"
    compile_seconds: Annotated[float, Field(gt=0, le=3600)] = 20
    chat_template_kwargs: dict[str, JSON] = field(default_factory=dict)
    trust_remote_code: bool = False


def resolve(spec: Spec, settings: LocalSettings, context: Context) -> tuple[Weights, int | None, dict[str, JSON]]:
    """The weights, the image size, and the identity."""
    weights = find_weights(spec.name, settings.revision, spec, context)
    image_size = settings.image_size or (ALIASES[spec.name][1] if spec.name in ALIASES else None)
    identity = {
        "name": weights.name,
        "revision": weights.revision,
        "dtype": settings.dtype,
        "image_size": image_size,
        "engine": settings.engine,
        "white_space": WHITE_SPACE[settings.engine],
        "chat_template_kwargs": settings.chat_template_kwargs,
    }
    return weights, image_size, identity
