import logging
from argparse import ArgumentParser, Namespace

from msop_harness.registry import Registry
from msop_harness.report.escape import one_line

KINDS = ("tasks", "backends", "strategies", "metrics", "embedders", "ocr_engines", "plugins")
log = logging.getLogger(__name__)


def configure(parser: ArgumentParser) -> None:
    """List what is installed."""
    parser.add_argument("kind", nargs="?", choices=KINDS)
    parser.set_defaults(handler=handle)


def handle(arguments: Namespace, registry: Registry) -> int:
    for kind in [arguments.kind] if arguments.kind else KINDS:
        if not arguments.kind:
            print(f"{kind}:")
        for name, description in sorted(_listed(kind, registry).items()):
            print(f"{'' if arguments.kind else '  '}{one_line(name):<20} {one_line(description)}".rstrip())
    for plugin, why in registry.broken.items():
        log.warning("The plugin %r failed to load: %s", plugin, why)
    return 0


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
        registry.offers("backends")
        return {
            name: f"{package} (broken)" if name in registry.broken else package
            for name, package in registry.packages.items()
        }
    return {
        name: (claims[0][1].__doc__ or "").strip().partition("\n")[0] for name, claims in registry.offers(kind).items()
    }
