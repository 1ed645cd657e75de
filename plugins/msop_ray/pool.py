"""Share requests among the replicas that are up, and pass on those of one that dies."""

import asyncio
import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import ray

from msop_harness.api import Fatal, HarnessError, Request, Response, SampleFailed

from .replica import packed

_CLOSING_SECONDS = 30
_DEATHS = 3
"""A request that was in flight on so many replicas as they died is taken for the cause."""
_EARLY_LOAD = 256
"""While others are still starting, a replica gets at most so many requests, so that work is left for them."""
log = logging.getLogger("msop_harness.ray")


@dataclass(eq=False)
class _Member:
    actor: Any
    load: int = 0
    prompts: Counter[object] = field(default_factory=Counter)
    """This counts the prompts that the replica has in flight."""


class Pool:
    def __init__(self, actors: Sequence[Any], each: int, opening: tuple[object, ...]) -> None:
        """`each` is how many requests one replica wants in flight, and `opening` holds `Replica.open`'s arguments."""
        self._actors = actors
        self._each = each
        self._up: list[_Member] = []
        self._starting = len(actors)
        self._last_fault = ""
        self._changed = asyncio.Condition()
        self._line = asyncio.Lock()  # Of thousands that wait, a change then wakes one.
        self._starts = [asyncio.create_task(self._start(actor, opening)) for actor in actors]

    async def _start(self, actor: Any, opening: tuple[object, ...]) -> None:
        try:
            fault = await actor.open.remote(*opening)
        except ray.exceptions.RayError as error:
            fault = _brief(error)
        self._starting -= 1
        if fault:
            ray.kill(actor)
            self._note_loss(f"did not start: {fault}")
        else:
            self._up.append(_Member(actor))
        async with self._changed:
            self._changed.notify_all()

    def _note_loss(self, why: str) -> None:
        """The reason could hold a key, so it reaches the user only in an error, which the harness scrubs."""
        self._last_fault = why
        if left := len(self._up) + self._starting:
            log.warning("A replica %s, and %d are left.", why.partition(":")[0], left)

    async def first_ready(self) -> None:
        await self._member(None)

    async def _member(self, prompt: object) -> _Member:
        """Choose a replica that has this prompt in flight and so can share the work, or else the least busy."""
        async with self._line, self._changed:
            while True:
                if not (self._up or self._starting):
                    raise Fatal(f"no replica is left. The last {self._last_fault}", lasting=False)
                willing = [each for each in self._up if each.load < min(self._each, _EARLY_LOAD) or not self._starting]
                sharing = [each for each in self._up if prompt in each.prompts and each.load < 2 * self._each]
                if sharing or willing:
                    return min(sharing or willing, key=lambda each: each.load)
                await self._changed.wait()

    async def generate(self, request: Request) -> Response:
        parcel, prompt = packed(request), request.messages
        for _ in range(_DEATHS):
            member = await self._member(prompt)
            member.load += 1
            member.prompts[prompt] += 1
            try:
                outcome: Response | HarnessError = await member.actor.generate.remote(parcel)
            except ray.exceptions.RayError as error:
                if member in self._up:
                    self._up.remove(member)
                    ray.kill(member.actor)
                    self._note_loss(f"died: {_brief(error)}")
                continue
            finally:
                member.load -= 1
                member.prompts[prompt] -= 1
                if not member.prompts[prompt]:
                    del member.prompts[prompt]
                async with self._changed:
                    self._changed.notify_all()
            if isinstance(outcome, HarnessError):
                raise outcome
            return outcome
        raise SampleFailed(f"{_DEATHS} replicas ended while they had this request. The last {self._last_fault}")

    async def close(self) -> None:
        for start in self._starts:
            start.cancel()
        closing = [asyncio.ensure_future(member.actor.close.remote()) for member in self._up]
        try:
            await asyncio.wait_for(asyncio.gather(*closing, return_exceptions=True), _CLOSING_SECONDS)
        except TimeoutError:
            log.warning("A replica did not close within %d s, so it is ended.", _CLOSING_SECONDS)
        finally:
            for actor in self._actors:
                ray.kill(actor)


def _brief(error: Exception) -> str:
    return " ".join(str(error).split())[:400]
