"""Join a Ray cluster or start one here, and place the replicas on it."""

import logging
import os
import signal
import socket
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from typing import Any, ClassVar

from msop_harness.api import Fatal

from .replica import Replica
from .settings import Settings

log = logging.getLogger("msop_harness.ray")


class Cluster:
    """A process can be in one cluster, so its models share it, and the last one leaves."""

    _users: ClassVar[list["Cluster"]] = []
    _ours: ClassVar[bool] = False

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
        if not settings.address:  # Despite its name, this keeps Ray to loopback on Linux too.
            os.environ.setdefault("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
        import ray

        self._ray = ray
        if any(user.settings.address != settings.address for user in self._users):
            raise Fatal("the ray: models of one run must have the same address. Run them apart.")
        if not ray.is_initialized():
            self._connect(settings.address)
            Cluster._ours = True
        self._users.append(self)

    def _connect(self, address: str | None) -> None:
        log.info("%s", f"Joining Ray at {address}" if address else "Starting Ray")
        options = {"address": address} if address else {"address": "local", "include_dashboard": False}
        try:
            host, colon, port = (address or "").removeprefix("ray://").rpartition(":")
            if colon:  # Ray itself would keep trying for minutes.
                socket.create_connection((host.strip("[]"), int(port)), timeout=20).close()
            with _our_signals(), redirect_stdout(sys.stderr):
                self._ray.init(**options, logging_level=logging.ERROR, log_to_driver=False)
        except Exception as error:
            cure = "Check `ray status` and address=." if address else "Its logs are under ray/ in the temporary folder."
            raise Fatal(f"Ray did not start: {' '.join(str(error).split())[:400]}. {cure}") from None

    def replicas(self, wanted_gpus: int) -> list[Any]:
        """By default a model that wants GPUs takes them where there are any, and else its share of the cores."""
        settings, held = self.settings, self._ray.cluster_resources()
        gpus, cpus = settings.gpus, settings.cpus
        if gpus is None:
            gpus = wanted_gpus if "GPU" in held else 0
        if cpus is None:
            cpus = self._cores_for_each() if wanted_gpus and not gpus else 0
        for name, each in (("GPU", gpus), ("CPU", cpus)):
            if (needed := each * settings.replicas) > held.get(name, 0):
                lack = f"{settings.replicas} replicas need {needed:g} {name}s, and Ray has {held.get(name, 0):g}."
                if not settings.address:
                    raise Fatal(f"{lack} Lower replicas or {name.lower()}s.")
                log.warning("%s The rest start when more nodes join.", lack)
        as_actor = self._ray.remote(num_gpus=gpus, num_cpus=cpus, scheduling_strategy="SPREAD", max_concurrency=100_000)
        actor_class = as_actor(Replica)
        return [actor_class.remote() for _ in range(settings.replicas)]

    def _cores_for_each(self) -> int:
        """Return the most cores with which every replica still fits on some node, or 0 if not even one core does."""
        nodes = [node["Resources"].get("CPU", 0) for node in self._ray.nodes() if node["Alive"]]
        for share in range(int(max(nodes)), 0, -1):
            if sum(cores // share for cores in nodes) >= self.settings.replicas:
                return share
        return 0

    def leave(self) -> None:
        self._users.remove(self)
        if self._ours and not self._users:
            Cluster._ours = False
            self._ray.shutdown()


@contextmanager
def _our_signals() -> Iterator[None]:
    """Ray sets a handler for SIGTERM that ends the process at once."""
    before = signal.getsignal(signal.SIGTERM)
    try:
        yield
    finally:
        if threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, before)
