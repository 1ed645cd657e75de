from argparse import ArgumentParser, Namespace
from pathlib import Path

from msop_harness.registry import Registry

from .arguments import add_outcome, add_selection, add_tasks, selection_of, tasks_of
from .outcome import check_gates, conclude


def configure(parser: ArgumentParser) -> None:
    """Score answers that were made elsewhere."""
    add_tasks(parser)
    parser.add_argument(
        "--predictions", required=True, type=Path, metavar="FILE.jsonl", help='lines of {"id", "generation"}'
    )
    add_selection(parser)
    add_outcome(parser)
    parser.set_defaults(handler=handle)


def handle(arguments: Namespace, registry: Registry) -> int:
    from msop_harness.runner.evaluation import score_predictions

    tasks = tasks_of(arguments, registry)
    check_gates(arguments.fail_under, tasks)
    results = score_predictions(tasks, arguments.predictions, selection_of(arguments), arguments.output)
    return conclude(results, arguments.fail_under)
