"""This plugin adds the command `review`, and the page that `build review` shows too. It is private."""

import click

from msop_harness.api import hookimpl

from . import commands


@hookimpl
def msop_cli() -> list[click.Command]:
    return [commands.review]
