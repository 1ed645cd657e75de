"""Have a model write an image's caption, instruction and target, and say how each leaf is to be matched."""

import random
import re
from collections.abc import Sequence

from msop_build.leaves import LABELS, is_optional, leaves
from msop_build.output.drafts import DraftSample
from msop_harness.api import JSON, Image, Message, walk_leaves

from .asking import REWRITES, Asker, as_text, faults, rewrite_turns

STYLES = {
    "direct": "a short command that says what to extract",
    "conversational": "a friendly message that mentions why they want it",
    "ambiguous": "a vague request that names their goal but none of the fields",
}
_OCCUPATIONS = (
    "accountant, archivist, baker, bus driver, carpenter, data analyst, electrician, farmer, gardener, journalist, "
    "lawyer, librarian, mechanic, musician, nurse, office clerk, pharmacist, programmer, researcher, shopkeeper, "
    "social worker, student, teacher, translator, warehouse manager"
).split(", ")
_LOCALES = (
    "Australia, Brazil, Canada, Egypt, France, Germany, India, Indonesia, Ireland, Japan, Kenya, Malaysia, Mexico, "
    "Nigeria, Norway, Poland, South Africa, South Korea, Turkey, the United States"
).split(", ")
_PLAIN_INTENT = "Fill in the values from what you are shown."
_LEAVES_AT_ONCE = 50


async def caption(ask: Asker, draft: DraftSample, pages: Sequence[Image]) -> DraftSample:
    question = "Say in one sentence what kind of image this is and what it shows."
    given = await ask.fields([*pages, question], {"caption": {"type": "string", "maxLength": 250}})
    return {"caption": given.get("caption", "").strip()}


def persona(name: str, seed: int) -> DraftSample:
    draw = random.Random(f"{seed} {name}".encode(errors="replace"))
    person = {"age": draw.randint(18, 80), "occupation": draw.choice(_OCCUPATIONS), "locale": draw.choice(_LOCALES)}
    return {"persona": person, "style": draw.choice(list(STYLES))}


async def intent(ask: Asker, draft: DraftSample, pages: Sequence[Image]) -> DraftSample:
    """The model sees the caption and not the image, so that the instruction seldom gives a value away."""
    person = draft["persona"]
    question = (
        f"A user (age {person['age']}, {person['occupation']}, from {person['locale']}) has an image of this: "
        f"{draft['caption']}\nThey want it as data of this shape:\n{as_text(draft['schema'])}\n\n"
        f"Write in English what they would type to an assistant: {STYLES[draft['style']]}. State none of the values."
    )
    given = await ask.fields([question], {"request": {"type": "string", "maxLength": 300}})
    return {"instruction": given.get("request", "").strip() or _PLAIN_INTENT}


async def target(ask: Asker, critic: Asker | None, draft: DraftSample, pages: Sequence[Image]) -> DraftSample:
    """The last valid version is kept, even if the critic still objects."""
    brief = f"A user asks: {draft['instruction']}\nThe answer must fit this JSON Schema:\n{as_text(draft['schema'])}"
    if draft.get("ocr_text"):
        brief += f"\n\nOCR read this text in the image, perhaps with mistakes:\n{draft['ocr_text']}"
    question = f"{brief}\n\nWrite the answer as JSON. Copy text as the image shows it, and invent nothing."
    messages = [Message("user", (*pages, question))]
    rounds: list[JSON] = []
    kept: DraftSample = {}
    for _ in range(1 + REWRITES):
        answer = await ask(messages, draft["schema"])
        verdict, problems = "invalid", faults(answer, draft["schema"])
        if not problems:
            verdict, problems = await _criticise(critic, pages, brief, answer.value) if critic else ("unchecked", None)
            kept = {"targets": [answer.value], "critic": verdict, "labelled_by": [ask.model.identity["name"]]}
        rounds.append({"text": answer.text, "verdict": verdict, "problems": problems})
        if not problems:
            break
        messages += rewrite_turns(answer, problems)
    if kept:
        return kept | {"rounds": rounds}
    reason = problems if answer.parsed else f"{problems} If it was cut off, raise max_tokens."
    return {"dropped": {"stage": "targets", "kind": "the target never validated", "reason": reason}, "rounds": rounds}


def without_hints(draft: DraftSample) -> DraftSample:
    """An instruction that states a value of the target would raise every model's score, so a plain one replaces it."""
    instruction, schema = draft["instruction"].casefold(), as_text(draft["schema"]).casefold()
    for _, value in walk_leaves(draft["targets"][0]):
        if type(value) in (str, int, float):
            text = str(value).casefold().strip() if isinstance(value, str) else str(value).removesuffix(".0")
            cents = "0*" if "." in text and not isinstance(value, str) else ""
            if (
                len(text) >= 3
                and text not in schema
                and re.search(rf"(?<!\w){re.escape(text)}{cents}(?!\w)", instruction)
            ):
                return {"instruction": _PLAIN_INTENT, "style": "plain"}
    return {}


async def _criticise(critic: Asker, pages: Sequence[Image], brief: str, value: JSON) -> tuple[str, str | None]:
    question = (
        f"{brief}\n\nThis answer was proposed:\n{as_text(value)}\n\n"
        "Check each value against the image. Name any that is wrong, missing or invented, "
        "and say whether all are correct."
    )
    rules = {"problems": {"type": "string", "maxLength": 300}, "correct": {"type": "boolean"}}
    given = await critic.fields([*pages, question], rules)
    if "correct" not in given:
        return "unchecked", None
    if given["correct"]:
        return "accepted", None
    return "disputed", given.get("problems", "").strip() or "Some value does not agree with the image."


async def labels(ask: Asker, draft: DraftSample, pages: Sequence[Image]) -> DraftSample:
    """A list's items share their labels. Only what the schema lets an answer leave out can be ignored."""
    value = draft["targets"][0]
    allowed = {
        path: [label for label in LABELS if label != "ignore" or is_optional(value, steps, draft["schema"])]
        for path, steps in leaves(value).items()
    }
    question = (
        f"A user asks: {draft['instruction']}\nThe right answer is:\n{as_text(value)}\n\n"
        "Say how each field of another answer should be compared with it. exact: the value is printed in the image, or "
        "has one right form. fuzzy: it is estimated or put into words. ignore: it has no bearing on what the user asks."
    )
    all_exact = dict.fromkeys(allowed, "exact")
    chosen = dict(all_exact)
    for start in range(0, len(allowed), _LEAVES_AT_ONCE):
        paths = list(allowed)[start : start + _LEAVES_AT_ONCE]
        choices = {path: {"type": "string", "enum": allowed[path]} for path in paths}
        chosen |= await ask.fields([*pages, question], choices)
    return {"labels": all_exact if set(chosen.values()) == {"ignore"} else chosen}
