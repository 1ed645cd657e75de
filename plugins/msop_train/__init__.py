"""The commands `train sft`, `train rlvr` and `train export`. Private."""

from argparse import ArgumentParser
from collections.abc import Callable

from msop_harness.api import hookimpl

from . import commands


@hookimpl
def msop_commands() -> dict[str, Callable[[ArgumentParser], None]]:
    return {"train sft": commands.sft, "train rlvr": commands.rlvr, "train export": commands.export}
