"""mSOP-765k: its source, its metric, and `data prepare msop_765k`. Private."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable

from msop_harness.api import Context, Dataset, Metric, Source, Spec, hookimpl


def msop_765k(dataset: Dataset, context: Context) -> Source:
    """mSOP-765k, from its parquet files and archives."""
    from .source import Offers

    return Offers(dataset.spec, context.data_dir / "msop_765k")


def msop(spec: Spec, context: Context) -> Metric:
    """mSOP-765k's share right for each target, and for the first n together. Not the official scorer."""
    from .metric import Msop

    return Msop(spec)


def configure_prepare(parser: ArgumentParser) -> None:
    """Fetch one split of mSOP-765k at one image size. Run it again to continue."""
    parser.add_argument("--split", choices=("test", "train"), default="test")
    parser.add_argument("--size", type=int, choices=(512, 256), default=512)
    parser.add_argument(
        "--no-images", action="store_true", help="only the tables; `run --limit` fetches its own images"
    )
    parser.set_defaults(handler=_prepare)


def _prepare(arguments: Namespace, context: Context) -> int:
    from .fetch import prepare
    from .layout import Layout

    return prepare(
        Layout(context.data_dir / "msop_765k", arguments.split, arguments.size), images=not arguments.no_images
    )


@hookimpl
def msop_sources() -> dict[str, Callable[[Dataset, Context], Source]]:
    return {"msop_765k": msop_765k}


@hookimpl
def msop_metrics() -> dict[str, Callable[[Spec, Context], Metric]]:
    return {"msop": msop}


@hookimpl
def msop_commands() -> dict[str, Callable[[ArgumentParser], None]]:
    return {"data prepare msop_765k": configure_prepare}
