"""Parse the arguments, run a command, and turn what went wrong into a message and an exit status."""

import argparse
import gc
import logging
import os
import signal
import sys
import threading
from collections.abc import Callable, Mapping, Sequence
from typing import NoReturn

from msop_harness import __version__
from msop_harness.api import HarnessError, InputError
from msop_harness.registry import Registry
from msop_harness.report.escape import printable

from . import cache, check, init, ls, report, run, score

Configure = Callable[[argparse.ArgumentParser], None]
COMMANDS: dict[str, Configure] = {
    "run": run.configure,
    "score": score.configure,
    "report": report.configure,
    "ls": ls.configure,
    "init": init.configure,
    "check": check.configure,
    "cache info": cache.configure_info,
    "cache clear": cache.configure_clear,
}
log = logging.getLogger("msop_harness")


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        if message.startswith("unrecognized arguments:"):  # A stray `api_key=...` must not be echoed.
            message = " ".join(word.partition("=")[0] + "=..." * ("=" in word) for word in message.split())
        self.exit(2, f"error: {printable(message)}\nSee `{self.prog} --help`.\n")


class _Stderr(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        prefix = f"{record.levelname.lower()}: " if record.levelno > logging.INFO else ""
        print(prefix + printable(record.getMessage()), file=sys.stderr, flush=True)


def main(argv: Sequence[str] | None = None) -> int:
    _prepare_process()
    try:
        plugins = {name: claims[0][1] for name, claims in Registry().offers("commands").items()}
        commands = COMMANDS | {name: each for name, each in plugins.items() if name not in COMMANDS}
        if (pair := " ".join((sys.argv[1:] if argv is None else argv)[:2])) in commands and " " in pair:
            commands.pop(pair.split()[0], None)  # `build review` is no call of `build`.
        arguments = _parser(commands).parse_args(argv)
        status: int = arguments.handler(arguments, Registry(arguments.cache_dir, arguments.data_dir))
        sys.stdout.flush()
        return status
    except KeyboardInterrupt:
        log.error("Interrupted. What has arrived is kept: run the same command to continue.")
        return 130
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except HarnessError as error:
        log.error("%s", error)
        return 2 if isinstance(error, InputError) else 1
    except OSError as error:
        log.error("%s. What has arrived is kept: mend that, and run the same command to continue.", error)
        return 1


def _prepare_process() -> None:
    gc.set_threshold(50_000)  # At the default of 700, parsing JSON spends much of its time in the collector.
    for stream in (sys.stdout, sys.stderr):
        if reconfigure := getattr(stream, "reconfigure", None):
            reconfigure(encoding="utf-8", errors="backslashreplace")
    log.handlers, log.propagate = [_Stderr()], False
    log.setLevel(logging.INFO)
    if threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGINT, signal.default_int_handler)
        signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT))


def _parser(commands: Mapping[str, Configure]) -> argparse.ArgumentParser:
    parser = _Parser(
        prog="msop-harness",
        description="How well does a model turn an image into JSON, and does constrained decoding help?",
        epilog="Exit status: 0 done; 1 incomplete, run it again; 2 bad input; 3 under --fail-under; 130 interrupted.",
    )
    parser.add_argument("--version", action="version", version=f"msop-harness {__version__}")
    _add_commands(parser, commands)
    return parser


def _add_commands(parser: argparse.ArgumentParser, commands: Mapping[str, Configure]) -> None:
    choices = parser.add_subparsers(required=True, metavar="COMMAND")
    for word in dict.fromkeys(name.split()[0] for name in commands):
        if configure := commands.get(word):
            summary = (configure.__doc__ or "").strip().partition("\n")[0]
            command = choices.add_parser(word, help=summary, description=summary, allow_abbrev=False)
            configure(command)
            command.add_argument(
                "--cache-dir", metavar="DIR", help="cached answers (default: $MSOP_CACHE_DIR, or yours)"
            )
            command.add_argument(
                "--data-dir", metavar="DIR", help="benchmarks' data (default: $MSOP_DATA_DIR, or yours)"
            )
        else:
            beneath = {name.partition(" ")[2]: each for name, each in commands.items() if name.startswith(f"{word} ")}
            _add_commands(choices.add_parser(word, help=" | ".join(beneath)), beneath)
