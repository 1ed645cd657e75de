from argparse import ArgumentParser, Namespace
from contextlib import closing

from msop_harness.api import Spec
from msop_harness.registry import Registry
from msop_harness.report.escape import printable


def configure_info(parser: ArgumentParser) -> None:
    """Show where the cache is, and how many answers it holds."""
    _configure(parser, clear=False)


def configure_clear(parser: ArgumentParser) -> None:
    """Delete cached answers."""
    _configure(parser, clear=True)


def _configure(parser: ArgumentParser, *, clear: bool) -> None:
    parser.add_argument("--model", action="append", default=[], metavar="BACKEND:NAME", help="only this model's")
    parser.set_defaults(handler=handle, clear=clear)


def handle(arguments: Namespace, registry: Registry) -> int:
    from msop_harness.model.cache import Cache

    specs = [Spec.parse(text, "model") for text in arguments.model]
    for spec in specs:
        if spec.settings and arguments.clear:
            raise spec.error("this clears a model's answers under all settings, so leave the settings out.")
    with closing(Cache(registry.cache_dir)) as cache:
        counts = cache.counts({f"{spec.kind}:{spec.name}" for spec in specs})
        if arguments.clear:
            cache.clear(counts)
        for model, count in counts.items():
            print(printable(f"{count:>9,}  {model}"))
        total = f"{sum(counts.values()):,} answers {'deleted from' if arguments.clear else 'in'}"
        print(printable(f"{total} {cache.path} ({cache.path.stat().st_size / 1e6:.1f} MB)"))
    return 0
