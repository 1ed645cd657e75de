"""The flags of `build`."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from pathlib import Path

from msop_harness.api import Context

STAGES = ("images", "captions", "schemas", "intents", "targets")


def build(parser: ArgumentParser) -> None:
    """Make a model-labelled task from unlabelled images."""
    add = parser.add_argument
    add("--images", required=True, type=Path, metavar="DIR", help="images and PDFs, at any depth")
    add(
        "--schemas", type=Path, metavar="FILE|DIR",
        help="one schema, or a folder to choose from (default: the model writes them)",
    )  # fmt: skip
    add("--model", required=True, metavar="BACKEND:NAME[,key=value...]", help="writes the labels")
    add("--critic", metavar="BACKEND:NAME[,...]|none", help="checks each target (default: the same model)")
    add("--output", required=True, type=Path, metavar="DIR", help="gets task.yaml; the same command continues there")
    add("--ocr", metavar="ENGINE|none", help="for images with no NAME.txt (default: rapidocr, if it is installed)")
    add("--embedder", default="transformers:facebook/dinov2-small", metavar="NAME", help="default: %(default)s")
    add(
        "--text-embedder", default="transformers:sentence-transformers/all-MiniLM-L6-v2", metavar="NAME",
        help="for captions and schemas, if --embedder takes no text (default: %(default)s)",
    )  # fmt: skip
    add("--candidates", type=_count, default=8, metavar="N", help="schemas that the model picks among (default: 8)")
    add("--train", type=_share, default=0.0, metavar="SHARE", help="of the samples, for `train` (default: 0)")
    add(
        "--similar", type=_share, default=0.9, metavar="COSINE",
        help="images this alike stay on one side of the split (default: 0.9)",
    )  # fmt: skip
    add("--seed", type=int, default=0, metavar="N", help="of personas, styles and the split (default: 0)")
    add("--limit", type=_count, metavar="N", help="the first N images")
    add("--until", choices=STAGES, help="stop after this stage")
    add("--concurrency", type=_count, metavar="N", help="requests in flight for each model")
    add("--max-cost", type=float, metavar="USD", help="stop before this build could spend more")
    parser.epilog = "Afterwards, `msop-harness build review DIR` opens a page on which to check the labels."
    parser.set_defaults(handler=_build)


def review(parser: ArgumentParser) -> None:
    """Check and correct a build's labels in a browser."""
    parser.add_argument("folder", type=Path, metavar="DIR", help="the --output of `build`")
    parser.add_argument("--port", type=int, default=0, metavar="N", help="on 127.0.0.1 (default: a free one)")
    parser.add_argument("--no-browser", action="store_true", help="only print the page's address")
    parser.set_defaults(handler=_review)


def _build(arguments: Namespace, context: Context) -> int:
    import asyncio

    from .pipeline import run

    return asyncio.run(run(arguments, context))


def _review(arguments: Namespace, context: Context) -> int:
    from .server import serve

    return serve(arguments.folder, arguments.port, context, browse=not arguments.no_browser)


def _count(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise ArgumentTypeError("write a whole number, 1 or more")
    return int(text)


def _share(text: str) -> float:
    try:
        if 0 <= float(text) < 1:
            return float(text)
    except ValueError:
        pass
    raise ArgumentTypeError("write a number from 0 to under 1, such as 0.8")
