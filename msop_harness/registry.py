"""Find the installed plugins, and build what they offer. This is the `Context` that plugins are handed."""

import os
from collections.abc import Callable, Iterable
from functools import cached_property
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any, cast

import platformdirs
import pluggy

from msop_harness.api import (
    Backend,
    Dataset,
    Embedder,
    InputError,
    Metric,
    OcrEngine,
    Prompter,
    Sample,
    Source,
    Spec,
    Strategy,
    hooks,
    suggestion,
)
from msop_harness.ocr import OcrReader

GROUP = "msop_harness"
PathLike = str | os.PathLike[str]


class Registry:
    def __init__(
        self, cache_dir: PathLike | None = None, data_dir: PathLike | None = None, plugins: Iterable[object] = ()
    ) -> None:
        self.cache_dir = _folder(cache_dir, "MSOP_CACHE_DIR", platformdirs.user_cache_dir("msop-harness"))
        self.data_dir = _folder(data_dir, "MSOP_DATA_DIR", platformdirs.user_data_dir("msop-harness"))
        self.broken: dict[str, str] = {}
        """The error of each plugin that failed to load."""
        self.packages: dict[str, str] = {}
        """The distribution and version of each installed plugin."""
        self._added = list(plugins)
        self._offers: dict[str, dict[str, list[tuple[str, Any]]]] = {}

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return Registry, (self.cache_dir, self.data_dir, self._added)

    @cached_property
    def _manager(self) -> pluggy.PluginManager:
        manager = pluggy.PluginManager(GROUP)
        manager.add_hookspecs(hooks)
        for entry in entry_points(group=GROUP):
            self.packages[entry.name] = f"{entry.dist.name} {entry.dist.version}" if entry.dist else ""
            try:
                manager.register(entry.load(), entry.name)
            except Exception as error:  # One plugin's fault must not take the others down.
                self.broken[entry.name] = f"{type(error).__name__}: {error}"
        for plugin in self._added:
            manager.register(plugin)
        return manager

    def call(self, hook: str) -> list[tuple[str, Any]]:
        """Each plugin's name, and what it returns from `msop_<hook>`."""
        results = []
        for implementation in getattr(self._manager.hook, f"msop_{hook}").get_hookimpls():
            try:
                results.append((implementation.plugin_name, implementation.function()))
            except Exception as error:
                self.broken[implementation.plugin_name] = f"{type(error).__name__}: {error}"
        return results

    def offers(self, hook: str) -> dict[str, list[tuple[str, Any]]]:
        """For each name, the plugins that claim it and their factories."""
        if hook not in self._offers:
            offers = self._offers[hook] = {}
            for plugin, factories in self.call(hook):
                for name, factory in factories.items():
                    offers.setdefault(name, []).append((plugin, factory))
        return self._offers[hook]

    def unknown(self, name: str, among: str, known: Iterable[str]) -> str:
        """The message for a name that nothing offers, which starts with the plugins that might have."""
        failures = "".join(f"The plugin {plugin!r} failed to load: {why}. " for plugin, why in self.broken.items())
        return f"{failures}{name!r} is not among the {among}. {suggestion(name, known)}"

    def _factory(self, hook: str, spec: Spec) -> Any:
        claims = self.offers(hook).get(spec.kind)
        if not claims:
            raise spec.error(self.unknown(spec.kind, hook.replace("ocr_", "OCR "), self.offers(hook)))
        if len(claims) > 1:
            raise spec.error(f"the plugins {claims[0][0]!r} and {claims[1][0]!r} both offer it. Uninstall one.")
        return claims[0][1]

    def _build(self, hook: str, spec: Spec, *arguments: object) -> object:
        try:
            return self._factory(hook, spec)(*arguments, self)
        except ImportError as error:
            raise spec.error(f"its plugin cannot import what it needs: {error}. Install that package.") from None

    def folder(self, name: str) -> Path:
        path = self.cache_dir / "plugins" / name
        try:
            path.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"{path}: cannot be made ({error.strerror}). Choose another --cache-dir.") from None
        return path

    def backend(self, spec: Spec | str) -> Backend:
        spec = Spec.parse(spec, "model") if isinstance(spec, str) else spec
        return cast(Backend, self._build("backends", spec, spec))

    def source(self, dataset: Dataset) -> Source:
        return cast(Source, self._build("sources", dataset.spec, dataset))

    def strategy(self, spec: Spec | str, prompter: Prompter) -> Strategy:
        spec = Spec.parse(spec, "strategy") if isinstance(spec, str) else spec
        return cast(Strategy, self._build("strategies", spec, spec, prompter))

    def metric(self, spec: Spec | str) -> Metric:
        spec = Spec.parse(spec, "metric") if isinstance(spec, str) else spec
        return cast(Metric, self._build("metrics", spec, spec))

    def embedder(self, spec: Spec | str) -> Embedder:
        spec = Spec.parse(spec, "embedder") if isinstance(spec, str) else spec
        return cast(Embedder, self._build("embedders", spec, spec))

    def ocr(self, spec: Spec | str) -> Callable[[Sample], str]:
        engine = Spec.parse(spec, "OCR engine") if isinstance(spec, str) else spec
        self._factory("ocr_engines", engine)
        return OcrReader(
            lambda: cast(OcrEngine, self._build("ocr_engines", engine, engine)), engine.kind, self.cache_dir / "ocr"
        )


def _folder(given: PathLike | None, variable: str, default: str) -> Path:
    return Path(given or os.environ.get(variable) or default).expanduser()
