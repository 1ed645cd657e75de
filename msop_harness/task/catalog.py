"""The tasks that can be run by name."""

from dataclasses import dataclass
from pathlib import Path

from msop_harness.base.errors import InputError
from msop_harness.registry.registry import Registry

from .document import read_with_includes


@dataclass(frozen=True)
class Entry:
    name: str
    group: str | None
    description: str
    file: Path


class Catalog:
    def __init__(self, registry: Registry) -> None:
        self.registry = registry
        self.entries: list[Entry] = []
        self.faults: list[InputError] = []
        folders = [Path(folder) for folders in registry.call("task_folders") for folder in folders]
        for folder in registry.task_folders:
            if not folder.is_dir():
                raise InputError(f"--include-path: {folder} is no folder. Correct the path.")
        files = sorted(
            {file.resolve() for folder in folders + registry.task_folders for file in folder.rglob("*.y*ml")}
        )
        while files:  # A file that includes a task by its name is read once that task has been.
            unread, self.faults = [], []
            for file in files:
                try:
                    values = read_with_includes(file, self.file_of).values
                except InputError as error:
                    unread.append(file)
                    self.faults.append(error)
                    continue
                if isinstance(name := values.get("task"), str):
                    self.entries.append(Entry(name, values.get("group"), str(values.get("description", "")), file))
            if unread == files:
                break
            files = unread

    def file_of(self, task: str) -> Path | None:
        return next((entry.file for entry in self.entries if entry.name == task), None)

    def group_of(self, task: str) -> tuple[str, tuple[str, ...]] | None:
        """Give the name and the members of the task's group, if it is in one."""
        group = next((entry.group for entry in self.entries if entry.name == task), None)
        return (group, tuple(entry.name for entry in self.entries if entry.group == group)) if group else None

    def find(self, name: str) -> list[Entry]:
        """Find the task of that name, or the members of that group."""
        tasks = [entry for entry in self.entries if entry.name == name]
        members = [entry for entry in self.entries if entry.group == name]
        claims = tasks + members[:1]
        if len(claims) > 1:
            raise InputError(f"{claims[0].file} and {claims[1].file} both claim the name {name!r}. Rename one.")
        if not claims:
            known = {known for entry in self.entries for known in (entry.name, entry.group) if known}
            unread = "".join(f" A task file could not be read: {fault}" for fault in self.faults)
            raise InputError(f"{self.registry.unknown(name, 'tasks', known)} A file's name must end in .yaml.{unread}")
        self.registry.use(
            "task_folders", lambda folders: any(claims[0].file.is_relative_to(Path(each).resolve()) for each in folders)
        )
        return tasks or members
