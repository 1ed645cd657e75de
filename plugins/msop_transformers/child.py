"""Start a child process from any program, even a script with no `__main__` guard or a worker of a pool."""

import multiprocessing
import sys
import threading
from multiprocessing.context import SpawnContext, SpawnProcess
from types import ModuleType

_starting = threading.Lock()


class _Process(SpawnProcess):
    def start(self) -> None:
        """multiprocessing would run the program's main module again in the child, and refuses a daemon any child."""
        self.daemon = True
        with _starting:
            parent = multiprocessing.current_process()
            before = sys.modules["__main__"], parent.daemon
            sys.modules["__main__"], parent.daemon = ModuleType("__main__"), False
            try:
                super().start()
            finally:
                sys.modules["__main__"], parent.daemon = before


class ChildContext(SpawnContext):
    """It spawns, since a fork of a process with torch's threads can deadlock."""

    Process = _Process
