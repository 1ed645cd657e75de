"""Folders of labelled data, and what `init` makes of them."""

import json
import zlib
from pathlib import Path

import msop_harness
from msop_harness.base.config_files import read_document
from msop_harness.schemas import compiled
from msop_harness.task.editor_schema import task_file_schema

from .hosts import lay_out, picture

FOLDER = Path("my bills")
ABC = ("a.png", "b.png", "c.png")


def init(work, files, images=ABC, *flags):
    """A file's content is bytes, text or a JSON value. Each image has a colour of its own."""
    lay_out(FOLDER, {name: picture(tuple(zlib.crc32(name.encode()).to_bytes(4)[:3])) for name in images})
    texts = {name: each if isinstance(each, str | bytes) else json.dumps(each) for name, each in files.items()}
    lay_out(FOLDER, {name: each.encode() if isinstance(each, str) else each for name, each in texts.items()})
    return work.cli("init", FOLDER, *flags)


def answers(work, *arguments):
    """The target of each image under the task that `init` writes, which must pass `check`; and what `init` said."""
    result = init(work, *arguments)
    assert result.status == 0, result.err
    checked = work.cli("check", "--tasks", FOLDER / "task.yaml")
    assert checked.status == 0, checked.out + checked.err
    assert compiled(task_file_schema()).violations(read_document(FOLDER / "task.yaml")) == []
    found = {}
    for sample in samples():
        name = "+".join((each.file or FOLDER / sample.id).relative_to(FOLDER).as_posix() for each in sample.images)
        assert name not in found
        found[name] = sample.targets[0] if len(sample.targets) == 1 else sample.targets
    return found, result.out + result.err


def samples():
    return list(msop_harness.load_task(FOLDER / "task.yaml").samples())


def prompts():
    return "".join(request.messages[-1].text for _, request in msop_harness.load_task(FOLDER / "task.yaml").requests())
