"""The hooks. A plugin is a module in the entry-point group `msop_harness` that marks some of them with `hookimpl`.

Every command imports every plugin, so a plugin imports heavy libraries only inside the functions that use them.
The first line of a factory's docstring is its description in `msop-harness ls`.
"""

from argparse import ArgumentParser
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

import pluggy

from .protocols import Backend, Context, Dataset, Embedder, Metric, OcrEngine, Prompter, Source, Strategy
from .spec import Spec

hookimpl = pluggy.HookimplMarker("msop_harness")
hookspec = pluggy.HookspecMarker("msop_harness")


@hookspec
def msop_backends() -> Mapping[str, Callable[[Spec, Context], Backend]]:
    """Backends, by the name that stands before the colon of a model."""
    raise NotImplementedError


@hookspec
def msop_sources() -> Mapping[str, Callable[[Dataset, Context], Source]]:
    """Sources, by the name that a task gives as `dataset.source`."""
    raise NotImplementedError


@hookspec
def msop_strategies() -> Mapping[str, Callable[[Spec, Prompter, Context], Strategy]]:
    """Strategies, by name. One is built for each task."""
    raise NotImplementedError


@hookspec
def msop_metrics() -> Mapping[str, Callable[[Spec, Context], Metric]]:
    """Metrics, by name."""
    raise NotImplementedError


@hookspec
def msop_embedders() -> Mapping[str, Callable[[Spec, Context], Embedder]]:
    """Embedders, by the name that stands before the colon."""
    raise NotImplementedError


@hookspec
def msop_ocr_engines() -> Mapping[str, Callable[[Spec, Context], OcrEngine]]:
    """OCR engines, by name."""
    raise NotImplementedError


@hookspec
def msop_task_folders() -> Iterable[Path]:
    """Folders whose task files, at any depth, can be run by name."""
    raise NotImplementedError


@hookspec
def msop_commands() -> Mapping[str, Callable[[ArgumentParser], None]]:
    """Commands, by their words, such as `data prepare so_bench`.

    Each function adds its arguments to the parser and calls `parser.set_defaults(handler=...)`. The handler takes the
    parsed arguments and the `Context`, and returns the exit status. `--data-dir` and `--cache-dir` are added for it.
    """
    raise NotImplementedError
