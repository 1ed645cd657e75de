"""This plugin adds the commands `build` and `build review`. It is private."""

import click

from msop_harness.api import hookimpl

from . import commands


@hookimpl
def msop_cli() -> list[click.Command]:
    return [commands.build, click.Group("build", [commands.review])]
