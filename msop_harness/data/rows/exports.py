"""Read JSON files that are no list of samples: a Label Studio export, and an object with a target for each image."""

import logging
from collections.abc import Iterator
from pathlib import Path

from msop_harness.base.codec import JSON, parse_json
from msop_harness.base.errors import InputError
from msop_harness.base.files import read_text

from .json_rows import DataRow

_TEXTS = ("text", "number", "rating", "datetime", "choices", "taxonomy")
_BOX = ("x", "y", "width", "height", "points", "start", "end")
Values = dict[str, list[JSON]]
log = logging.getLogger(__name__)


def layout_of(document: JSON) -> str | None:
    if isinstance(document, dict):
        return "by_image"
    first = document[0] if isinstance(document, list) and document else None
    is_export = isinstance(first, dict) and isinstance(first.get("data"), dict)
    return "label_studio" if is_export and {"annotations", "completions"} & set(first or ()) else None


def exported_rows(path: Path, layout: str, encoding: str | None = None) -> Iterator[DataRow]:
    document = parse_json(read_text(path, encoding), str(path))
    if layout_of(document) != layout:
        raise InputError(f"{path}: it does not have the layout {layout}. Correct dataset.layout, or leave it out.")
    if layout == "by_image":
        return ((f"{path}, key {key!r}", {"id": key, "image": key, "target": each}) for key, each in document.items())
    try:
        return iter(list(_label_studio(path, document)))
    except (AttributeError, KeyError, TypeError) as error:
        raise InputError(f"{path}: not a whole Label Studio export ({error!r}). Export it again as JSON.") from None


def _label_studio(path: Path, tasks: list[JSON]) -> Iterator[DataRow]:
    """A row has the task's `id`, its `data`, and a target for each annotation. Predictions are never read."""
    answers = [list(map(_values, _annotations(task))) for task in tasks]
    if skipped := [
        task.get("id", n) for n, (task, found) in enumerate(zip(tasks, answers, strict=True), 1) if not found
    ]:
        log.warning(
            "%s: tasks with no annotation are left out: %d, the first with the id %s.", path, len(skipped), skipped[0]
        )
    results = (result for task in tasks for each in _annotations(task) for result in each["result"])
    if unread := sorted({str(result.get("type")) for result in results if not _is_read(result)}):
        log.warning("%s: the results of these types are left out of the targets: %s.", path, ", ".join(unread))
    # A field is a list in every target if it is in any, so that one schema fits them all.
    several: dict[str, bool] = {}
    for name, values in (pair for found in answers for each in found for pair in each.items()):
        several[name] = several.get(name, False) or len(values) > 1 or isinstance(values[0], dict)
    for number, (task, found) in enumerate(zip(tasks, answers, strict=True), 1):
        targets = [
            {name: each.get(name, []) if is_list else each.get(name, [None])[0] for name, is_list in several.items()}
            for each in found
        ]
        if targets:
            own = {"id": task.get("id", number), "target": None, "targets": targets}
            yield f"{path}, item {number}", task["data"] | own


def _annotations(task: JSON) -> list[JSON]:
    written = task.get("annotations", task.get("completions")) or ()
    done = [each for each in written if not each.get("was_cancelled") and not each.get("skipped")]
    return [each for each in done if each.get("ground_truth")] or done


def _is_read(result: JSON) -> bool:
    return any(key in _TEXTS or key in _BOX or key.endswith("labels") for key in result.get("value", ()))


def _values(annotation: JSON) -> Values:
    """Collect values by the name of their control, or by the label for a region that has a label and a text."""
    regions: dict[JSON, list[JSON]] = {}
    for number, result in enumerate(annotation["result"]):
        if "value" in result:  # A relation has none.
            placed = "id" in result and any(key in result["value"] for key in _BOX)
            regions.setdefault(result["id"] if placed else number, []).append(result)
    found: Values = {}
    for results in regions.values():
        labels = [
            label
            for each in results
            for key, value in each["value"].items()
            if key.endswith("labels")
            for label in value
        ]
        texts = [(each["from_name"], value) for each in results for value in _given(each["value"])]
        if texts:
            pairs = [(label, value) for label in labels for _, value in texts] or texts
        else:
            box = {key: value for key, value in results[0]["value"].items() if key in _BOX}
            pairs = [(results[-1]["from_name"], {"label": label} | box) for label in labels]
            if box and not pairs:
                pairs = [(results[-1]["from_name"], box)]
        for name, value in pairs:
            found.setdefault(str(name), []).append(value)
    return found


def _given(value: dict[str, JSON]) -> list[JSON]:
    given: JSON = next((value[key] for key in _TEXTS if value.get(key) is not None), [])
    return given if isinstance(given, list) else [given]
