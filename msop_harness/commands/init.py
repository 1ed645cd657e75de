"""Write the task and its schema, once the data has been read as that task would read it."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import yaml

from msop_harness.base.codec import JSON, to_json
from msop_harness.base.errors import InputError
from msop_harness.base.files import atomic_path, set_aside
from msop_harness.core.protocols import Dataset
from msop_harness.core.sample import Sample
from msop_harness.core.spec import Spec
from msop_harness.data.init.choice import Choice, relative
from msop_harness.data.init.draft_schema import schema_of_values
from msop_harness.data.init.given_schemas import Schemas, for_models
from msop_harness.data.init.search import TABLES, UNREAD_TABLES, choose, splits_of
from msop_harness.data.messages import few_paths
from msop_harness.data.rows.listing import files_beneath
from msop_harness.data.sources.file import FileSource
from msop_harness.data.sources.folder import FolderSource
from msop_harness.images.pages import SUFFIXES, PageSettings
from msop_harness.schemas import load_schema
from msop_harness.task.cautions import Cautions
from msop_harness.task.document import FORMAT
from msop_harness.task.editor_schema import task_file_schema

_METRICS = ["extraction", "structure"]
_MOST_FAULTS = 5
_ADVICE = """
# Dates and amounts match in any spelling, and `msop-harness check` lists each field's kind.
# To match a field in another way, give it a rule. Each metric follows only its own.
# metrics:
#   - extraction:
#       rules: {address: fuzzy, notes: ignore}
#   - structure
"""


def write_task(
    folder: Path, answers: Sequence[Path] = (), images: Sequence[Path] = (), filtered_rows: str | None = None
) -> list[str]:
    """Write task.yaml, and return notes on what was chosen and left out.

    `answers` and `images` narrow the search to some files or folders.
    """
    if not folder.is_dir():
        raise InputError(f"{folder}: there is no such folder. Name the one that holds the images and their answers.")
    if (folder / "task.yaml").exists():
        raise InputError(f"{folder / 'task.yaml'} exists, and is left as it is. Move it away to get a new one.")
    every = list(files_beneath(folder))
    pictures = [path for path in every if path.suffix.lower() in SUFFIXES]
    others = [path for path in every if path.suffix.lower() not in SUFFIXES]
    files = sorted([*_within(pictures, images, folder), *_within(others, answers, folder)])
    schemas = Schemas(folder, every)
    splits = splits_of(folder, files)
    whole = not (splits or answers or images)
    tested_name, tested = next(iter(splits.items()), ("", files))
    choice = choose(folder, tested, schemas, whole=whole, filtered_rows=filtered_rows)
    samples, schema = _samples_and_schema(choice, folder, schemas)
    keys: dict[str, JSON] = {"dataset": choice.dataset}
    used = choice.read | {image.file for sample in samples for image in sample.images if image.file}
    if splits:
        choice.notes.append(f"The split {tested_name!r} is tested.")
        if "train" in splits and (train := _train(choice, folder, splits["train"], schemas, filtered_rows)):
            keys["train"] = train.dataset
            used |= set(splits["train"]) - set(tested)
            choice.notes.append("The split 'train' is the task's `train` data.")
    name = re.sub(r"\W+", "_", folder.resolve().name).strip("_") or "task"
    if choice.columns:
        keys["columns"] = choice.columns
    keys |= {"schema": _written_schema(choice, schema, schemas, folder), "metrics": _METRICS}
    task = {"format": FORMAT, "task": name, "version": 1, **keys}
    text = yaml.dump(task, Dumper=_Dumper, sort_keys=False, allow_unicode=True, default_flow_style=None, width=100)
    for_editors, content = folder / ".task.schema.json", to_json(task_file_schema(), indent=1) + b"\n"
    if for_editors.is_file() and for_editors.read_bytes() != content:
        set_aside(for_editors, "differs from what `init` writes")
    _write(for_editors, content)
    _write(
        folder / "task.yaml",
        f"# yaml-language-server: $schema=.task.schema.json\n{text}{_ADVICE}".encode(errors="backslashreplace"),
    )
    return [*choice.notes, *_left_out(folder, every, used | {schemas.chosen or folder})]


class _Dumper(yaml.SafeDumper):
    """This also quotes text that our reader would take for a number, such as `1e5`."""


_Dumper.add_implicit_resolver("tag:yaml.org,2002:float", re.compile(r"-?\d+(\.\d+)?[eE][-+]?\d+$"), list("-0123456789"))


def _write(path: Path, data: bytes) -> None:
    with atomic_path(path) as partial:
        partial.write_bytes(data)


def _within(files: list[Path], places: Sequence[Path], folder: Path) -> list[Path]:
    """A place is relative to the current folder, or else to the one that is searched."""
    kept: list[Path] = []
    for place in places:
        for whole in (place.resolve(), (folder / place).resolve()):
            if found := [path for path in files if path.resolve().is_relative_to(whole)]:
                kept += found
                break
        else:
            raise InputError(f"{place}: there are no such files in {folder}. Name a file or a folder within it.")
    return list(dict.fromkeys(kept)) if places else files


def _read(choice: Choice, folder: Path, schema: JSON) -> list[Sample | InputError]:
    settings = {key: value for key, value in choice.dataset.items() if key != "source"} | {"max_pages": 10**6}
    spec = Spec(choice.dataset["source"], settings=settings, place=str(folder), folders=dict.fromkeys(settings, folder))
    columns = {role: () if names is None else names for role, names in choice.columns.items()}
    source = FolderSource if spec.kind == "folder" else FileSource
    return list(source(Dataset(spec, columns, schema, folder)).samples())


def _samples_and_schema(choice: Choice, folder: Path, schemas: Schemas) -> tuple[list[Sample], JSON]:
    schema = load_schema(schemas.chosen) if schemas.chosen else choice.draft
    items = _read(choice, folder, schema)
    samples = [item for item in items if isinstance(item, Sample)]
    faults = [item for item in items if isinstance(item, InputError)]
    targets = [target for sample in samples for target in sample.targets]
    if not choice.draft:
        if not targets:
            raise next(iter(faults), InputError(f"{folder}: its files hold no samples. Add a row for each image."))
        rows = (row for target in targets for row in (target if isinstance(target, list) else [target]))
        schemas.fitting({key for row in rows if isinstance(row, dict) for key in row})
        schema = load_schema(schemas.chosen) if schemas.chosen else schema_of_values(targets)
    if (most := max((len(sample.images) for sample in samples), default=0)) > PageSettings.max_pages:
        choice.dataset["max_pages"] = most
        choice.notes.append(f"One document has {most} pages, so dataset.max_pages is raised to that.")
    cautions = Cautions()
    for sample in samples:
        cautions.add(replace(sample, schema=schema) if sample.schema is None else sample)
    choice.notes += [f"Samples: {len(samples):,}.", *cautions.warnings()]
    if found := [line for fault in (*faults, *cautions.faults()) for line in str(fault).splitlines()]:
        choice.notes.append(f"Faults, which stop a run and which `check` lists: {len(found):,}.")
        choice.notes += [f"  {line}" for line in found[:_MOST_FAULTS]]
    return samples, schema


def _train(
    choice: Choice, folder: Path, files: list[Path], schemas: Schemas, filtered_rows: str | None
) -> Choice | None:
    try:
        train = choose(folder, files, schemas, whole=False, filtered_rows=filtered_rows)
    except InputError as error:
        choice.notes.append(f"The split 'train' is left out. {error}")
        return None
    if train.columns != choice.columns:
        choice.notes.append("The split 'train' is left out, as its columns are not those of the split that is tested.")
        return None
    return train if train.dataset != choice.dataset else None


def _written_schema(choice: Choice, schema: JSON, schemas: Schemas, folder: Path) -> str:
    """Write the schema, unless the user's own file can serve, and return the file's name."""
    name = relative(schemas.chosen, folder) if schemas.chosen else None
    if name and for_models(schema) == schema:
        choice.notes.append(f"The schema is {name}.")
        return name
    names = ("schema.json", *(f"{n}.schema.json" for n in range(2, 1000)))
    path = next(folder / each for each in names if not (folder / each).exists())
    _write(path, to_json(for_models(schema), indent=2) + b"\n")
    origin = "a draft from the answers"
    if name:
        origin = f"{name} without its `evaluation_config`, which a model is not to see"
    choice.notes.append(f"The schema is {path.name}: {origin}.")
    return path.name


def _left_out(folder: Path, files: list[Path], used: set[Path]) -> Iterator[str]:
    read = {path.resolve() for path in used if path.exists()}
    unused = [path for path in files if path.resolve() not in read]
    if images := [path for path in unused if path.suffix.lower() in SUFFIXES]:
        yield f"Left out, as no sample has them: the images {few_paths(images, folder)}."
    if tables := [path for path in unused if path.suffix.lower() in (*TABLES, *UNREAD_TABLES)]:
        yield f"Left out: {few_paths(tables, folder)}. If the answers are there, start afresh with --answers."
    if others := [path for path in unused if path.suffix.lower() not in (*SUFFIXES, *TABLES, *UNREAD_TABLES)]:
        yield f"Left out, as they are no image, PDF or table that is read: {few_paths(others, folder)}."
