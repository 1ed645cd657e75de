"""`check`: every fault of a task and its data, and what each model's structured mode would make of its schemas."""

import logging
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress

from msop_harness.base.errors import HarnessError, InputError, SampleFailed, Unsupported
from msop_harness.core.sample import Sample
from msop_harness.models.model import Model
from msop_harness.schemas import compiled
from msop_harness.task.survey import Selection, sample_warnings, survey
from msop_harness.task.task import Task

from .misfits import Misfits

log = logging.getLogger(__name__)


def findings(task: Task) -> tuple[int, list[str]]:
    """Count the task's samples, and list everything that is wrong with them."""
    found = survey(task, Selection())
    faults = found.faults
    prompt = task.built_strategy(None).prompt
    for metric in task.metrics:
        try:
            metric.review(_usable_samples(task))
        except InputError as error:
            faults.append(str(error))
    task.require(_usable_samples(task), whole=True)
    places: dict[str, str] = {}
    for sample in _usable_samples(task):
        faults += sample_warnings(sample)
        for image in sample.images:
            try:
                image.open()
                places[image.digest] = sample.place or sample.id
            except SampleFailed as error:
                faults.append(f"{sample.place or sample.id}: {error}")
        try:
            prompt(sample)
        except InputError as error:
            faults.append(str(error))
    return len(found.ids), [*faults, *_train_faults(task, places)]


def _train_faults(task: Task, tested: dict[str, str]) -> Iterator[str]:
    """`tested` holds the place of each test image, by its digest."""
    try:
        train = task.train
    except InputError as error:
        if task.train_data and task.train_data.spec.kind in ("file", "folder"):
            yield str(error)
        else:  # A benchmark's train split is large, and most users never fetch it.
            log.warning("`train` is not checked: %s", error)
        return
    for item in train.items() if train else ():
        if isinstance(item, InputError):
            yield str(item)
            continue
        for image in item.images:
            try:
                if image.digest in tested:
                    yield f"{item.place}: a `train` image is also tested, at {tested[image.digest]}. Remove one."
            except SampleFailed as error:
                yield f"{item.place}: {error}"


def model_support(task: Task, model: Model) -> list[str]:
    """What its structured mode makes of the schemas. Documents that are past its limits get a warning."""
    _warn_of_misfits(task, model)
    counts = Counter(unchanged=0, adapted=0, unsupported=0)
    notes: Counter[str] = Counter()
    verdicts: dict[str, tuple[str, list[str]]] = {}
    for sample in _usable_samples(task):
        key = compiled(sample.schema).digest
        if key not in verdicts:
            verdicts[key] = _verdict(sample, model)
        counts[verdicts[key][0]] += 1
        notes.update(verdicts[key][1])
    summary = ", ".join(f"{count} {state}" for state, count in counts.items())
    lines = [f"{task.name}, {model.name}, constrained: {summary}"]
    if not (model.capabilities.check_schema or model.capabilities.dialect):
        lines.append("  schemas are sent as they are; only the server can tell which it takes")
    return lines + [f"  {count} x {note}" for note, count in notes.most_common(20)]


def _warn_of_misfits(task: Task, model: Model) -> None:
    misfits, prompt = Misfits(), task.built_strategy(None).prompt
    for sample in _usable_samples(task):
        with suppress(InputError):  # It is among the findings.
            misfits.add(model, sample, prompt(sample))
    misfits.warn()


def _verdict(sample: Sample, model: Model) -> tuple[str, list[str]]:
    try:
        adapted = model.adapted(sample.schema)
        unenforced = list(adapted.unenforced) if adapted else []
        if check_schema := model.capabilities.check_schema:
            unenforced += check_schema(adapted.schema if adapted else sample.schema)
    except Unsupported as error:
        return "unsupported", [f"unsupported: {error}"]
    notes = [*(adapted.changes if adapted else ()), *(f"not enforced: {word}" for word in dict.fromkeys(unenforced))]
    return "adapted" if notes else "unchanged", notes


def _usable_samples(task: Task) -> Iterator[Sample]:
    return (item for item in task.items() if not isinstance(item, HarnessError) and item.schema is not None)
