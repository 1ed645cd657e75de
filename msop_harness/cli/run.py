from argparse import ArgumentParser, Namespace

from msop_harness.registry import Registry
from msop_harness.report.escape import printable

from .arguments import add_outcome, add_selection, add_tasks, names, selection_of, tasks_of
from .outcome import check_gates, conclude


def configure(parser: ArgumentParser) -> None:
    """Ask models the samples of tasks, and compare them."""
    add_tasks(parser)
    add = parser.add_argument
    add("--model", required=True, action="append", metavar="BACKEND:NAME[,key=value...]", help="may be repeated")
    add("--decoding", type=names, action="extend", metavar="free,constrained", help="default: free")
    add("--strategy", action="append", default=[], metavar="NAME[,key=value...]", help="may be repeated")
    add("--repeats", type=int, default=1, metavar="N", help="ask each sample N times")
    add_selection(parser)
    add("--concurrency", type=int, metavar="N", help="requests in flight for each model")
    add("--max-cost", type=float, metavar="USD", help="stop before this run could spend more")
    add("--dry-run", action="store_true", help="print the first request, the counts and the cost; call no model")
    add("--refresh", action="store_true", help="ask again, though the answer is cached")
    add_outcome(parser)
    parser.set_defaults(handler=handle)


def handle(arguments: Namespace, registry: Registry) -> int:
    from msop_harness.runner.evaluation import Options, evaluate, open_grid
    from msop_harness.runner.preview import preview

    options = Options(
        arguments.model, arguments.strategy, arguments.decoding or ["free"], arguments.repeats,
        arguments.concurrency, arguments.max_cost, arguments.refresh,
    )  # fmt: skip
    selection, tasks = selection_of(arguments), tasks_of(arguments, registry)
    check_gates(arguments.fail_under, tasks)
    with open_grid(tasks, options, selection, registry) as grid:
        if arguments.dry_run:
            print(printable("\n".join(preview(grid))))
            return 0
        results = evaluate(grid, selection, arguments.output, show_progress=True)
    return conclude(results, arguments.fail_under)
