"""The `Context` that plugins are handed."""

from functools import cached_property
from typing import TYPE_CHECKING

from msop_harness.core.spec import Spec
from msop_harness.registry.registry import Registry

if TYPE_CHECKING:
    from .model import Model
    from .pool import Models


class PluginContext(Registry):
    def model(self, spec: Spec | str) -> "Model":
        from .pool import RUN

        return (RUN.get() or self._outside_a_run).get(spec, self, shared=True)

    @cached_property
    def _outside_a_run(self) -> "Models":
        from .model import RunSettings
        from .pool import Models

        return Models(self.cache_dir, RunSettings())
