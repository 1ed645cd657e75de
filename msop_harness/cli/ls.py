"""The command `ls`."""

import logging
from pathlib import Path

import click

from msop_harness.base.escape import one_line
from msop_harness.registry.registry import Registry

from . import options

KINDS = ("tasks", "backends", "strategies", "metrics", "embedders", "ocr_engines", "plugins")
log = logging.getLogger(__name__)


@click.command()
@click.argument("only", required=False, type=click.Choice(KINDS))
@options.include_path
@click.pass_obj
def ls(registry: Registry, only: str | None, include_path: tuple[Path, ...] | None) -> None:
    """List what is installed."""
    registry.task_folders = list(include_path or ())
    for kind in [only] if only else KINDS:
        if not only:
            print(f"{kind}:")
        for name, description in sorted(_listed(kind, registry).items()):
            print(f"{'' if only else '  '}{one_line(name):<20} {one_line(description)}".rstrip())
    for plugin, why in registry.broken.items():
        log.warning("The plugin %r failed to load: %s", plugin, why)


def _listed(kind: str, registry: Registry) -> dict[str, str]:
    if kind == "tasks":
        from msop_harness.task.catalog import Catalog

        catalog = Catalog(registry)
        for fault in catalog.faults:
            log.warning("%s", fault)
        groups = {entry.group for entry in catalog.entries if entry.group}
        listed = {
            group: f"group: {', '.join(entry.name for entry in catalog.entries if entry.group == group)}"
            for group in groups
        }
        return listed | {entry.name: entry.description for entry in catalog.entries}
    if kind == "plugins":
        return {
            name: f"{package} (broken)" if name in registry.broken else package
            for name, package in registry.packages.items()
        }
    return {
        name: (claims[0].__doc__ or "").strip().partition("\n")[0] for name, claims in registry.offers(kind).items()
    }
