"""The warnings of `check` and `--dry-run` about samples that a model cannot take."""

import logging
from collections import defaultdict
from contextlib import suppress

from msop_harness.base.errors import SampleFailed
from msop_harness.core.request import Request
from msop_harness.core.sample import Sample
from msop_harness.models.model import Model

log = logging.getLogger(__name__)


class Misfits:
    def __init__(self) -> None:
        self._found: defaultdict[Model, dict[str, str]] = defaultdict(dict)

    def add(self, model: Model, sample: Sample, request: Request) -> None:
        with suppress(SampleFailed):  # A file that cannot be read is reported elsewhere.
            if reasons := model.size_faults(request):
                self._found[model].setdefault(sample.place or f"sample {sample.id!r}", " Also, ".join(reasons))

    def warn(self, most: int | None = None) -> None:
        """Warn of at most so many samples for each model."""
        for model, found in self._found.items():
            for place, reasons in list(found.items())[:most]:
                log.warning("%s: it may not fit %s: %s", place, model.name, reasons)
            if most and len(found) > most:
                log.warning("%s: %d more such samples. `msop-harness check` lists them.", model.name, len(found) - most)
