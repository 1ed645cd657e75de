"""The settings of `ray:`, and what follows from those of the model beneath it."""

import math
from dataclasses import dataclass, replace
from typing import Annotated

from pydantic import Field

from msop_harness.api import Spec

_Amount = Annotated[float, Field(ge=0, allow_inf_nan=False)]
_PARALLEL = ("tensor_parallel_size", "pipeline_parallel_size", "data_parallel_size", "prefill_context_parallel_size")
_MEMORY = "gpu_memory_utilization"
_USABLE = 0.9
"""The engines on a GPU divide this part of its memory. The rest is for what vLLM does not count."""


@dataclass(frozen=True, kw_only=True)
class Settings:
    replicas: Annotated[int, Field(ge=1)] = 1
    address: str | None = None
    gpus: _Amount | None = None
    cpus: _Amount | None = None


def gpus_needed(model: Spec) -> int:
    """Return the GPUs for one replica of a local model. An engine that uses Ray itself asks for its own."""
    executors = (model.settings.get(key) for key in ("distributed_executor_backend", "data_parallel_backend"))
    if model.kind != "vllm" or "ray" in executors:
        return 1
    return math.prod(int(_number(model, key) or 1) for key in _PARALLEL)


def with_memory_share(model: Spec, settings: Settings) -> Spec:
    """vLLM takes nearly all of a GPU's memory, whatever fraction of it Ray has allotted."""
    if model.kind != "vllm" or not settings.gpus or settings.gpus >= 1 or _number(model, _MEMORY):
        return model
    return replace(model, settings={**model.settings, _MEMORY: round(_USABLE * settings.gpus, 4)})


def check_gpus(model: Spec, settings: Settings) -> None:
    """Refuse settings with which the engines could not start."""
    if model.kind != "vllm" or not settings.gpus:
        return
    if (needed := gpus_needed(model)) > math.ceil(settings.gpus):
        raise model.error(f"each replica's engine needs {needed} GPUs, and has gpus={settings.gpus:g}. Leave out gpus.")
    sharing = min(settings.replicas, int(1 / settings.gpus))
    if sharing * (memory := _number(model, _MEMORY) or 0) > 1:
        raise model.error(f"{sharing} replicas share a GPU, and cannot each have {_MEMORY}={memory:g}. Leave it out.")


def _number(model: Spec, key: str) -> float | None:
    value = model.settings.get(key)
    try:
        return None if value is None else float(value)
    except (TypeError, ValueError):
        raise model.error(f"the setting {key!r} is wrong. It must be a number.") from None
