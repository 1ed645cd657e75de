"""Write examples as OpenAI's fine-tuning JSONL."""

import filecmp
import json
from pathlib import Path

from msop_harness.api import JSON, Image, InputError, Message, atomic_path, set_aside

from .examples import Examples


def write(examples: Examples, output: Path, image_size: int | None) -> str:
    if output.is_dir() or (output.exists() and not _is_export(output)):
        raise InputError(f"{output}: it exists, and is no earlier export. Name another file as --output.")
    with atomic_path(output) as partial:
        with partial.open("w", encoding="utf-8", newline="\n") as file:
            for example in examples.items:
                asked = [_message(message, image_size) for message in example.request.messages]
                answer = {"role": "assistant", "content": example.sample.answer}
                file.write(json.dumps({"messages": [*asked, answer]}) + "\n")
        if output.is_file() and output.stat().st_size and not filecmp.cmp(output, partial, shallow=False):
            set_aside(output, "holds other examples")
    return f"Wrote {len(examples.items):,} examples to {output} ({output.stat().st_size / 1e6:.1f} MB)."


def _is_export(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(13) in (b'{"messages": ', b"")


def _message(message: Message, image_size: int | None) -> JSON:
    if message.role == "assistant":  # A retrieved example's answer is shown, and not learnt.
        return {"role": "assistant", "content": message.text, "weight": 0}
    if not any(isinstance(part, Image) for part in message.parts):
        return {"role": message.role, "content": message.text}
    content = [
        {"type": "text", "text": part}
        if isinstance(part, str)
        else {"type": "image_url", "image_url": {"url": part.data_url(image_size)}}
        for part in message.parts
    ]
    return {"role": message.role, "content": content}
