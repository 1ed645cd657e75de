"""Count all answers by the traits that the page filters on, and choose the samples that it shows."""

import heapq
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import chain, permutations, zip_longest
from typing import NamedTuple

from msop_harness.analysis.compare import is_ablation, values_figure
from msop_harness.analysis.pairs import pair_up
from msop_harness.analysis.row_scores import RowScores

MAX_SAMPLES = 300
_MOST_FIELDS, _FIELDS_WITH_EXAMPLES = 60, 20
"""The page filters on, and has examples of, so many of each task's fields that are most often wrong."""
Key = tuple[str, str]


class Traits(NamedTuple):
    row: int
    """The row's number among those that have lines in samples.jsonl."""
    status: str
    errors: tuple[str, ...]
    wrong: tuple[str, ...]
    effects: tuple[str, ...]
    """What the constraint did to the pair of answers that this is one of."""


class Showcase:
    def __init__(self, rows: Sequence[RowScores], pictured: set[str] | None) -> None:
        """`pictured` holds the digests of the images that have a thumbnail, if not all have."""
        self.rows = rows
        self._effects = _effects(rows)
        self.samples: defaultdict[Traits, list[Key]] = defaultdict(list)
        """The sample of each answer with these traits."""
        for number, scores in enumerate(rows):
            for index, answer in enumerate(scores.answers):
                self.samples[self.traits(number, index)].append(answer.sample)
        wrong: dict[str, Counter[str]] = {scores.row.task: Counter() for scores in rows}
        for traits, samples in self.samples.items():
            wrong[samples[0][0]].update(dict.fromkeys(traits.wrong, len(samples)))
        self._commonest = {task: [path for path, _ in own.most_common(_MOST_FIELDS)] for task, own in wrong.items()}
        self.fields = list(dict.fromkeys(chain.from_iterable(self._commonest.values())))
        """The fields that the page can filter on."""
        self.chosen = self._chosen(pictured)

    def traits(self, row: int, index: int) -> Traits:
        answer = self.rows[row].answers[index]
        return Traits(
            row, answer.status, answer.errors + answer.unpaired, answer.wrong, self._effects[row].get(index, ())
        )

    def _chosen(self, pictured: set[str] | None) -> list[Key]:
        """When not all fit, each row's statuses, errors and effects take turns, the rarest first. Then come fields."""
        keys = set(chain.from_iterable(self.samples.values()))
        if len(keys) > MAX_SAMPLES and pictured is not None:
            answers = chain.from_iterable(scores.answers for scores in self.rows)
            keys = (
                keys - {answer.sample for answer in answers if answer.images and answer.images[:16] not in pictured}
                or keys
            )
        rank = {
            key: place for place, key in enumerate(sorted(keys, key=lambda key: (zlib.crc32(ascii(key).encode()), key)))
        }

        def first(samples: Iterable[Key]) -> list[Key]:
            return heapq.nsmallest(MAX_SAMPLES, keys.intersection(samples), rank.__getitem__)

        strata: dict[tuple[bool, int | str, str], set[Key]] = {}
        for traits, samples in self.samples.items():
            task, some = samples[0][0], first(samples)
            for trait in (traits.status, *(traits.errors or ("right",)), *traits.effects):
                strata.setdefault((False, traits.row, trait), set()).update(some)
            for path in self._commonest[task][:_FIELDS_WITH_EXAMPLES]:
                if path in traits.wrong:
                    strata.setdefault((True, task, path), set()).update(some)
        queues = [first(strata[name]) for name in sorted(strata, key=lambda name: (name[0], len(strata[name])))]
        return list(dict.fromkeys(key for turn in zip_longest(*queues) for key in turn if key))[:MAX_SAMPLES]


def _effects(rows: Sequence[RowScores]) -> list[dict[int, tuple[str, ...]]]:
    """Give what the constraint did to each answer, by its row and its index there."""
    effects: list[dict[int, tuple[str, ...]]] = [{} for _ in rows]
    for (i, free), (j, constrained) in permutations(enumerate(rows), 2):
        if free.row.decoding != "free" or not is_ablation(free, constrained):
            continue
        if isinstance(pair := pair_up(free, constrained), str) or not (figure := values_figure(free.row)):
            continue
        pair = pair.answered()
        before, after = pair.validity()
        a, b = free.counts(figure)[pair.in_a], constrained.counts(figure)[pair.in_b]
        worse = b[:, 0] * a[:, 1] < a[:, 0] * b[:, 1]
        for effect, mask in (("broken", before & ~after), ("repaired", ~before & after), ("worse", worse)):
            for own, indices in ((effects[i], pair.in_a), (effects[j], pair.in_b)):
                for index in indices[mask].tolist():
                    own[index] = (*own.get(index, ()), effect)
    return effects
