"""The command line. Private. A command's module imports what it needs only when it runs, so `--help` is quick."""

from .main import main

__all__ = ["main"]
