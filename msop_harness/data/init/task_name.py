"""Name a task after its data."""

import re
from pathlib import Path

from msop_harness.base.codec import JSON

_SAYS_NOTHING = re.compile(
    r"(my_?)?(data(_?sets?)?|files?|doc(ument)?s?|images?|imgs?|scans?|pdfs?|samples?|examples?|inputs?|exports?|raw"
    r"|label+(s|ed)|annotations?|answers|gold|pdf_gold|ground_?truths?|metadata|bench(mark)?s?|evals?|tasks?|new_folder"
    r"|te?mp|home|users|work|mnt|var|src|shared|downloads|desktop|projects?|v?\d*)(_?\d+)?",
    re.IGNORECASE,
)
_SPLITS = ("test", "train", "dev", "val", "valid", "validation")


def task_name(folder: Path, schema: JSON) -> str:
    """Take the folder's name. For one such as `data`, take a folder above, the schema's title or its first fields."""
    folder = folder.resolve()
    split = [folder.name] if folder.name.lower() in _SPLITS else []
    names = []
    for each in (folder, *folder.parents[:2]):
        if each == Path.home():
            break
        names.append(each.name)
    if isinstance(schema, dict):
        names += [str(schema.get("title", "")), "_".join(list(schema.get("properties", ()))[:3])]
    words = (re.sub(r"\W+", "_", name).strip("_") for name in names)
    telling = (word for word in words if not _SAYS_NOTHING.fullmatch(word) and word.lower() not in _SPLITS)
    return "_".join([next(telling, "task"), *split])
