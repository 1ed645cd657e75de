"""The folder that training writes: the model, its checkpoints, and the record by which it is continued."""

import json
import shutil
from collections.abc import Callable
from pathlib import Path

from msop_harness.api import JSON, InputError, atomic_path, set_aside
from msop_transformers.weights import TRAINING

FORMAT = 1


class Output:
    def __init__(self, folder: Path, recipe: dict[str, JSON]) -> None:
        """`recipe` holds everything that decides the weights, except for the number of steps."""
        self.folder = folder
        self.checkpoints = folder / "checkpoints"
        self.record = {"format": FORMAT} | json.loads(json.dumps(recipe))
        self.steps = 0
        """The finished model in the folder was trained for this many steps."""
        cure = "Choose another --output, or remove it yourself."
        if not (folder / TRAINING).is_file():
            if folder.is_file() or any(not path.name.startswith(".") for path in folder.glob("*")):
                raise InputError(f"{folder}: it holds files that `train` did not write. {cure}")
            return
        try:
            earlier = dict(json.loads((folder / TRAINING).read_bytes()))
        except (ValueError, TypeError):
            raise InputError(f"{folder / TRAINING}: the file is damaged. {cure}") from None
        if earlier.get("format") != FORMAT:
            raise InputError(f"{folder / TRAINING}: its format is not {FORMAT}. Upgrade msop-harness.")
        if changed := [key for key, value in self.record.items() if earlier.get(key) != value]:
            if self.latest() or earlier["steps"]:
                raise InputError(f"{folder}: it was trained with other {', '.join(changed)}. {cure}")
        elif (folder / "config.json").is_file():
            self.steps = earlier["steps"]

    def latest(self) -> tuple[int, Path] | None:
        """Return the step and the folder of the last checkpoint that was written completely."""
        whole = (path.parent for path in self.checkpoints.glob(f"checkpoint-*/{TRAINING}"))
        return max(((int(path.name.rpartition("-")[2]), path) for path in whole), default=None)

    def write_record(self, folder: Path, steps: int) -> None:
        with atomic_path(folder / TRAINING) as partial:
            partial.write_text(json.dumps(self.record | {"steps": steps}, indent=1) + "\n", "utf-8")

    def log(self, history: list[JSON]) -> None:
        (self.checkpoints / "log.jsonl").write_text("".join(json.dumps(entry) + "\n" for entry in history), "utf-8")

    def publish(self, save: Callable[[Path], None], steps: int) -> None:
        """config.json is removed first and written last, so that a folder which is half written never loads."""
        shutil.rmtree(draft := self.folder / ".draft", ignore_errors=True)
        save(draft)
        for new in (*draft.glob("*config.json"), *draft.glob("*.jinja")):
            if (old := self.folder / new.name).is_file() and old.read_bytes() != new.read_bytes():
                set_aside(old, "differs from what training writes")
        (self.folder / "config.json").unlink(missing_ok=True)
        self.write_record(self.folder, steps)
        for path in sorted(draft.iterdir(), key=lambda path: path.name == "config.json"):
            path.replace(self.folder / path.name)
        draft.rmdir()
