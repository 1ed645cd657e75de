"""The commands `build` and `build review`. Private."""

from argparse import ArgumentParser
from collections.abc import Callable

from msop_harness.api import hookimpl

from . import commands


@hookimpl
def msop_commands() -> dict[str, Callable[[ArgumentParser], None]]:
    return {"build": commands.build, "build review": commands.review}
