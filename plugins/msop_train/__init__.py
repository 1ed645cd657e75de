"""This plugin adds the commands `train sft`, `train rlvr` and `train export`. It is private."""

import click

from msop_harness.api import hookimpl

from . import commands


@hookimpl
def msop_cli() -> list[click.Command]:
    own = [commands.sft, commands.rlvr, commands.export]
    return [click.Group("train", own, help="Train a model on tasks' `train` data.")]
