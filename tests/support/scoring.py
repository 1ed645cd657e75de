"""Score one answer with a metric, without a task."""

import json

from msop_harness.api import Sample, Spec
from msop_harness.core.parsing import extract
from msop_harness.scoring.metrics.extraction import Extraction
from msop_harness.scoring.metrics.structure import Structure


def scorer(metric):
    def score(target, answer, labels=None, *, more=(), text=None, **settings):
        sample = Sample(id="s", targets=(target, *more), schema={}, labels=labels)
        return metric(Spec("metric", settings=settings)).score(
            sample, extract(json.dumps(answer) if text is None else text)
        )

    return score


structure, extraction = scorer(Structure), scorer(Extraction)
