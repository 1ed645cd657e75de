"""Run one stage over many images concurrently, skipping those whose stored result is up to date."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass

from msop_build.output.drafts import DraftSample
from msop_build.output.folder import Folder, StageResults
from msop_harness.api import JSON, Fatal, SampleFailed, Unsupported

_LINE_SECONDS = 30
log = logging.getLogger("msop_harness.build")


@dataclass(frozen=True)
class Job:
    drafts: Sequence[DraftSample]
    """Each of these drafts gets the job's result."""
    inputs: JSON
    make: Callable[[], Awaitable[DraftSample]]


async def run_stage(folder: Folder, stage: str, jobs: Sequence[Job], concurrency: int) -> None:
    """A job that fails leaves its drafts `waiting`. After a `Fatal`, running jobs still finish, being paid for."""
    results, queue = StageResults(folder, stage), iter(jobs)
    stops: list[Fatal] = []
    done, shown = 0, time.monotonic()

    async def outcome(job: Job) -> DraftSample:
        name = job.drafts[0]["id"]
        if (result := results.get(name, job.inputs)) is None:
            try:
                result = await job.make()
                results.put(name, job.inputs, result)
            except Unsupported as error:
                return {"dropped": {"stage": stage, "kind": "the model cannot take it", "reason": str(error)}}
            except SampleFailed as error:
                return {"waiting": {"stage": stage, "reason": str(error)}}
        return dict(result)

    async def work() -> None:
        nonlocal done, shown
        while not stops and (job := next(queue, None)):
            try:
                result = await outcome(job)
            except Fatal as error:
                stops.append(error)
                return
            for draft in job.drafts:
                draft |= result
            done += 1
            if done == len(jobs) or time.monotonic() - shown > _LINE_SECONDS:
                shown = time.monotonic()
                log.info("%s: %d/%d", stage, done, len(jobs))

    await asyncio.gather(*(work() for _ in range(concurrency)))
    if stops:
        raise Fatal(f"{stops[0]} The build stopped in its stage '{stage}'. The same command continues it.")
