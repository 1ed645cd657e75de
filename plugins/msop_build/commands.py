"""The commands `build` and `build review`."""

from functools import partial
from pathlib import Path
from typing import Any

import click

from msop_harness.api import Context
from msop_review.commands import page_options

from .flags import STAGES, Flags

option = partial(click.option, show_default=True)
_PATH, _COUNT, _SHARE = click.Path(path_type=Path), click.IntRange(1), click.FloatRange(0, 1, max_open=True)


@click.command(epilog="Afterwards, `msop-harness build review DIR` opens a page on which to check the labels.")
@option("--images", required=True, type=_PATH, metavar="DIR", help="Images and PDFs, at any depth.")
@option(
    "--schemas", type=_PATH, metavar="FILE|DIR", help="One, or a folder to choose from. Else the model writes them."
)
@option("--model", required=True, metavar="BACKEND:NAME[,key=value...]", help="Writes the labels.")
@option("--critic", metavar="BACKEND:NAME[,...]|none", help="Checks each target. By default, the same model.")
@option("--output", required=True, type=_PATH, metavar="DIR", help="Gets task.yaml. The same command continues there.")
@option("--ocr", default="rapidocr", metavar="ENGINE|none", help="Reads the images that have no NAME.txt.")
@option("--embedder", default="transformers:facebook/dinov2-small", metavar="NAME")
@option(
    "--text-embedder", default="transformers:sentence-transformers/all-MiniLM-L6-v2", metavar="NAME",
    help="For captions and schemas, if --embedder takes no text.",
)  # fmt: skip
@option("--candidates", type=_COUNT, default=8, metavar="N", help="Schemas that the model picks among.")
@option("--train", type=_SHARE, default=0.0, metavar="SHARE", help="Of the samples, for `train`.")
@option("--similar", type=_SHARE, default=0.9, metavar="COSINE", help="Images this alike share a side of the split.")
@option("--seed", default=0, metavar="N", help="Of --limit, personas, styles and the split.")
@option("--limit", type=_COUNT, metavar="N", help="A random N of the images. An earlier build's all stay.")
@option("--until", type=click.Choice(STAGES), help="Stop after this stage.")
@option("--concurrency", type=_COUNT, metavar="N", help="Requests in flight for each model.")
@option("--max-cost", type=float, metavar="USD", help="Stop before this build could spend more.")
@click.pass_obj
def build(context: Context, /, **flags: Any) -> int:
    """Make a model-labelled task from unlabelled images."""
    import asyncio

    from .pipeline import run

    return asyncio.run(run(Flags(**flags), context))


@click.command()
@click.argument("folder", type=_PATH, metavar="DIR")
@click.option("--from", "runs", type=_PATH, multiple=True, metavar="RUN_DIR", help="A run whose answers to show.")
@page_options
@click.pass_obj
def review(context: Context, folder: Path, runs: tuple[Path, ...], port: int, no_browser: bool) -> int:
    """Check and correct a build's labels in a browser. DIR is the --output of `build`."""
    from msop_review.page.server import serve

    from .output.folder import Folder
    from .review import ReviewableBuild

    return serve(ReviewableBuild(Folder(folder), context), runs, port, context, browse=not no_browser)
