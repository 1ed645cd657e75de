"""SO-Bench: its source, its authors' metric, and `data prepare so_bench`. Private."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable

from msop_harness.api import Context, Dataset, Metric, Source, Spec, hookimpl

from .release import DOMAINS


def so_bench(dataset: Dataset, context: Context) -> Source:
    """SO-Bench, from the official data/ layout or from so_bench_eval.jsonl."""
    from .source import open_source

    return open_source(dataset.spec, context.data_dir / "so_bench")


def so_bench_released(spec: Spec, context: Context) -> Metric:
    """The figures of SO-Bench's released script, faults included."""
    from .released import Released

    return Released(spec)


def configure_prepare(parser: ArgumentParser) -> None:
    """Fetch SO-Bench's labels and the images that they name. Run it again to continue."""
    parser.add_argument(
        "--domain", nargs="+", action="extend", metavar="NAME", help=f"only these, of: {', '.join(DOMAINS)}"
    )
    parser.add_argument("--dry-run", action="store_true", help="fetch the labels, show the images' sizes, and stop")
    parser.add_argument(
        "--mirror", metavar="URL", help="fetch https://HOST/PATH as URL/HOST/PATH; the hub has HF_ENDPOINT"
    )
    parser.set_defaults(handler=_prepare)


def _prepare(arguments: Namespace, context: Context) -> int:
    from .prepare import prepare

    domains = [name for names in arguments.domain or DOMAINS for name in names.split(",")]
    return prepare(context.data_dir / "so_bench", domains, arguments.mirror, dry_run=arguments.dry_run)


@hookimpl
def msop_sources() -> dict[str, Callable[[Dataset, Context], Source]]:
    return {"so_bench": so_bench}


@hookimpl
def msop_metrics() -> dict[str, Callable[[Spec, Context], Metric]]:
    return {"so_bench_released": so_bench_released}


@hookimpl
def msop_commands() -> dict[str, Callable[[ArgumentParser], None]]:
    return {"data prepare so_bench": configure_prepare}
