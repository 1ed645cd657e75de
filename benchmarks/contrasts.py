"""How often contrasts find a true effect, how often they claim one that is not there, and how their intervals cover.

Six models answer the same samples under four decodings. In the case with an effect, `constrained` gains 6 points on
the 73% of samples with a shallow schema and loses 5 on the others, which is 3 in all.
"""

import argparse
from itertools import combinations

import numpy as np

from msop_harness.analysis.statistics.families import Paired, PairwiseFamily, covariance_of, judged, pooled, unlike_p
from msop_harness.analysis.statistics.ratios import deviations, difference, holm, paired_p

MODELS, DECODINGS, SHALLOW = 6, 4, 0.73
TOGETHER = 0.75
"""With this share, Holm's correction over all pairs finds a model's gain in about an eighth of trials."""
GAINS = np.array([0.06, -0.05])
TRUE_GAIN = float(GAINS @ [SHALLOW, 1 - SHALLOW])


def simulate(rng, samples, unit, *, effect, skills):
    """Give counts by model, decoding and sample, and which samples are deep. The last decoding is `constrained`."""
    is_deep, ease = rng.random(samples) > SHALLOW, rng.uniform(-0.25, 0.25, samples)
    chance = np.repeat((0.5 + skills[:, None] + ease)[:, None], DECODINGS, axis=1)
    if effect:
        chance[:, -1] += GAINS[is_deep.astype(int)]
    # A model's answers to one sample share their luck, except for those that a decoding sends another way.
    luck = np.repeat(rng.random((MODELS, 1, samples)), DECODINGS, axis=1)
    anew = rng.random(luck.shape) < 0.02
    luck[anew] = rng.random(anew.sum())
    if unit == "documents":
        return np.stack([luck < chance, np.ones_like(luck)], axis=-1).astype(float), is_deep
    # Some of a sample's fields stand or fall together. Each of the others has luck of its own, in each row anew.
    fields = np.broadcast_to(np.ceil(rng.lognormal(2.5, 0.5, samples)), luck.shape)
    together = np.round(fields * TOGETHER)
    right = together * (luck < chance) + rng.binomial((fields - together).astype(int), chance)
    return np.stack([right, fields], axis=-1), is_deep


def judge(part, tests):
    estimate = lambda alpha: difference(part.a, part.b, alpha=alpha)  # noqa: E731
    return judged(estimate, paired_p(part.a, part.b), tests, len(part.samples), share=True)


def parts_of(counts, decoding=-1):
    return [Paired(np.arange(counts.shape[2]), model[0], model[decoding]) for model in counts]


def by_holm(counts):
    """The share of the models whose gain is significant after Holm's correction over all 276 pairs of rows."""
    rows = counts.reshape(MODELS * DECODINGS, -1, 2)
    pairs = list(combinations(range(len(rows)), 2))
    adjusted = dict(zip(pairs, holm([paired_p(rows[i], rows[j]) for i, j in pairs]), strict=True))
    return np.mean([adjusted[first, first + DECODINGS - 1] < 0.05 for first in range(0, len(rows), DECODINGS)])


def against_the_best(rows):
    """Set each row against the one that scores best, as `compare` does."""
    numbers = np.arange(rows.shape[1])
    family = PairwiseFamily(len(rows), covariance_of([(numbers, deviations(row)) for row in rows]))
    best = int(np.argmax(rows[..., 0].sum(axis=1)))
    others = [index for index in range(len(rows)) if index != best]
    of_all = family.tests(range(len(rows)))
    close = [index for index in others if paired_p(rows[best], rows[index]) * of_all >= 0.05]
    tests = family.tests([best, *close])
    return best, {index: judge(Paired(numbers, rows[best], rows[index]), tests) for index in others}


def covers(found, truths):
    return all(each.low <= truth <= each.high for each, truth in zip(found, truths, strict=True))


def trial(rng, samples, unit, *, effect):
    skills = np.linspace(-0.15, 0.15, MODELS)
    counts, is_deep = simulate(rng, samples, unit, effect=effect, skills=skills)
    parts, truth = parts_of(counts), TRUE_GAIN * effect
    levels = [judge(pooled(parts_of(counts, level)), DECODINGS - 1) for level in range(1, DECODINGS)]
    own = [judge(part, MODELS) for part in parts]
    halves = [pooled([part.where(kept) for part in parts]) for kept in (~is_deep, is_deep)]
    slices = [judge(half, 2) for half in halves]
    outcome = {
        "the pooled ones' intervals cover": covers(levels, [0, 0, truth]),
        "the models' intervals cover": covers(own, [truth] * MODELS),
        "the slices' intervals cover": covers(slices, GAINS * effect),
        "the models are said to differ": unlike_p(parts) < 0.05,
        "the slices are said to differ": unlike_p(halves) < 0.05,
    }
    if effect:
        return outcome | {
            "the pooled gain is found": levels[-1].significant,
            "a model's gain is found": np.mean([each.significant for each in own]),
        }
    return outcome | {
        "a pooled claim is made": any(each.significant for each in levels),
        "a claim is made of a model": any(each.significant for each in own),
        "a claim is made of a slice": any(each.significant for each in slices),
    }


def trial_of_the_best(rng, samples, unit, skills):
    counts, _ = simulate(rng, samples, unit, effect=False, skills=skills)
    best, found = against_the_best(counts[:, 0])
    return {
        "a row as good as any is called worse": any(found[n].significant for n in found if skills[n] == skills.max()),
        "the intervals against the best cover": covers(found.values(), [skills[n] - skills[best] for n in found]),
    }


def report(title, outcomes):
    print(title)
    for name in outcomes[0]:
        print(f"  {name}: {np.mean([each[name] for each in outcomes]):.1%}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=1000)
    trials, rng = parser.parse_args().trials, np.random.default_rng(0)
    for unit in ("documents", "fields"):
        for samples in (200, 400):
            for effect in (True, False):
                outcomes = [trial(rng, samples, unit, effect=effect) for _ in range(trials)]
                report(f"{samples} {unit}, {'with the' if effect else 'no'} effect", outcomes)
        skills = np.linspace(-0.15, 0.15, MODELS)
        before = [by_holm(simulate(rng, 400, unit, effect=True, skills=skills)[0]) for _ in range(trials // 10)]
        print(f"400 {unit}: with Holm's correction over all pairs, a model's gain is found: {np.mean(before):.1%}")
        for name, gaps in (("equal", np.zeros(MODELS)), ("2 points apart", np.arange(MODELS) * 0.02)):
            report(f"400 {unit}, six rows {name}", [trial_of_the_best(rng, 400, unit, gaps) for _ in range(trials)])
