"""`cache info` and `cache clear`."""

import sys
from contextlib import closing

import click

from msop_harness.base.escape import printable
from msop_harness.core.spec import Spec
from msop_harness.registry.registry import Registry

cache = click.Group("cache", help="Show or delete cached answers.")
_model = click.option("--model", "models", multiple=True, metavar="BACKEND:NAME", help="Only this model's.")


@cache.command()
@_model
@click.pass_obj
def info(context: Registry, models: tuple[str, ...]) -> None:
    """Show where the cache is, and how many answers it holds."""
    _show(context, models, delete=False)


@cache.command()
@_model
@click.pass_obj
def clear(context: Registry, models: tuple[str, ...]) -> None:
    """Delete cached answers. In a terminal, it lists them and asks first."""
    _show(context, models, delete=True)


def _show(registry: Registry, models: tuple[str, ...], *, delete: bool) -> None:
    from msop_harness.models.cache.database import Cache

    specs = [Spec.parse(text, "model") for text in models]
    for spec in specs:
        if spec.settings and delete:
            raise spec.error("this clears a model's answers under all settings, so leave the settings out.")
    with closing(Cache(registry.cache_dir)) as store:
        counts = store.counts({f"{spec.kind}:{spec.name}" for spec in specs})
        for model, count in counts.items():
            print(printable(f"{count:>9,}  {model}"))
        if delete:
            question = "Delete these answers? Getting them again is paid for again."
            if counts and sys.stdin.isatty() and not click.confirm(question, err=True):
                return
            store.clear(counts)
        total = f"{sum(counts.values()):,} answers {'deleted from' if delete else 'in'}"
        print(printable(f"{total} {store.path} ({store.path.stat().st_size / 1e6:.1f} MB)"))
