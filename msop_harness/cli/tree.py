"""Merge the commands of the core and of plugins into one tree."""

import logging
from collections.abc import Iterable
from copy import copy
from pathlib import Path
from typing import Any

import click

log = logging.getLogger(__name__)


class Group(click.Group):
    """A group that may be a command as well, as `build` is beside `build review`."""

    command_itself: click.Command | None = None

    def make_context(
        self, info_name: str | None, args: list[str], parent: click.Context | None = None, **extra: Any
    ) -> click.Context:
        if self.command_itself and not (args and args[0] in self.commands):
            return self.command_itself.make_context(info_name, args, parent, **extra)
        return super().make_context(info_name, args, parent, **extra)

    def resolve_command(self, ctx: click.Context, args: list[str]) -> tuple[Any, Any, list[str]]:
        name, command, rest = super().resolve_command(ctx, args)
        given = [word.partition("=")[0] for word in rest]
        for each in command.params if command else ():
            if isinstance(each, click.Option) and not (each.multiple or each.is_flag) and given.count(each.opts[0]) > 1:
                log.warning("%s takes one value and is given more. The last one counts.", each.opts[0])
        return name, command, rest

    def get_short_help_str(self, limit: int = 45) -> str:
        return click.Command.get_short_help_str(self.command_itself or self, limit) or " | ".join(self.commands)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def merge(self, commands: Iterable[click.Command]) -> None:
        """Groups of one name become one. Of two commands with one name, the first stays."""
        for command in commands:
            held = self.commands.get(name := str(command.name))
            if isinstance(command, click.Group):
                if not isinstance(held, Group):
                    self.commands[name] = group = Group(name)
                    group.command_itself, held = held, group
                held._take_settings(command)
                held.merge(command.commands.values())
            elif isinstance(held, Group):
                held.command_itself = held.command_itself or _with_folders(command)
            elif held is None:
                self.commands[name] = _with_folders(command)

    def _take_settings(self, other: click.Group) -> None:
        self.help, self.short_help = self.help or other.help, self.short_help or other.short_help
        self.callback, self.params = other.callback or self.callback, self.params + other.params
        self.invoke_without_command |= other.invoke_without_command
        self.no_args_is_help &= other.no_args_is_help


def _with_folders(command: click.Command) -> click.Command:
    command = copy(command)
    taken = {flag for parameter in command.params for flag in parameter.opts}
    command.params = command.params + [
        click.Option([flag], type=click.Path(), metavar="DIR", help=text, expose_value=False, callback=_set_folder)
        for flag, text in (
            ("--cache-dir", "Cached answers. By default, $MSOP_CACHE_DIR or your own cache folder."),
            ("--data-dir", "Benchmarks' data. By default, $MSOP_DATA_DIR or your own data folder."),
        )
        if flag not in taken
    ]
    return command


def _set_folder(ctx: click.Context, parameter: click.Parameter, value: str | None) -> None:
    """Set it on the plugins' `Context`, and in `meta` for a command that must know whether it was given."""
    if value and not ctx.resilient_parsing:
        setattr(ctx.find_root().obj, str(parameter.name), Path(value).expanduser())
        ctx.meta.setdefault("folders", {})[parameter.name] = value
