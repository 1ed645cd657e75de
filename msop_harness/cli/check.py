from argparse import ArgumentParser, Namespace
from contextlib import closing

from msop_harness.registry import Registry
from msop_harness.report.escape import printable

from .arguments import add_tasks, tasks_of


def configure(parser: ArgumentParser) -> None:
    """Find every fault in a task and its data. No model is called."""
    add_tasks(parser)
    parser.add_argument(
        "--model", action="append", default=[], metavar="BACKEND:NAME",
        help="also tell how many schemas this model's structured mode takes",
    )  # fmt: skip
    parser.set_defaults(handler=handle)


def handle(arguments: Namespace, registry: Registry) -> int:
    from msop_harness.model.cache import Cache
    from msop_harness.model.model import Model
    from msop_harness.runner.check import findings, schema_support

    status = 0
    for task in tasks_of(arguments, registry):
        samples, faults = findings(task)
        print(printable("\n".join([*faults, f"{task.name}: {samples} samples, {len(faults) or 'no'} faults"])))
        status = 2 if faults else status
        for spec in arguments.model:
            with closing(Cache(registry.cache_dir)) as cache:
                print(printable("\n".join(schema_support(task, Model(spec, registry, cache)))))
    return status
