from argparse import ArgumentParser, Namespace
from pathlib import Path

from msop_harness.registry import Registry

from .outcome import conclude


def configure(parser: ArgumentParser) -> None:
    """Join run folders, and print or write their report."""
    add = parser.add_argument
    add("folders", nargs="+", type=Path, metavar="RUN_DIR")
    add("--output", type=Path, metavar="DIR", help="also write the joined run folder, with its page")
    add("--format", choices=("table", "markdown", "csv", "latex", "json"), default="table")
    add("--by", metavar="KEY", help="domain, depth, fields, path, error, or a metadata column")
    add("--correlate", type=Path, metavar="FILE.csv", help="models by their scores on other benchmarks")
    parser.set_defaults(handler=handle)


def handle(arguments: Namespace, registry: Registry) -> int:
    from msop_harness.report.join import Joined
    from msop_harness.report.summary import Analyses

    joined, analyses = Joined(arguments.folders), Analyses(arguments.by, arguments.correlate)
    results = joined.write(arguments.output, analyses) if arguments.output else joined.results(analyses)
    return conclude(results, form=arguments.format, written=bool(arguments.output))
