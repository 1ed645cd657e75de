"""Load a schema from a file, together with the files that it refers to."""

from collections.abc import Sequence
from pathlib import Path
from urllib.parse import urlsplit

from msop_harness.base.codec import JSON
from msop_harness.base.config_files import read_document
from msop_harness.base.errors import InputError

from .mistakes import unwrapped
from .references import flatten
from .validate import compiled


def load_schema(schema: Path | JSON, folder: Path = Path(), *, within: Sequence[Path] | None = None) -> JSON:
    """Read a JSON or YAML schema file, or take a schema that is written in a file in `folder`.

    It comes back as written, unless it refers to other files: those are copied into its `$defs`, each reference
    resolved against the file that holds it. `compiled(...).problem` tells whether the result is usable.
    One within a wrapper, such as `{"name": ..., "schema": ...}`, is taken out of it.
    With `within`, only files beneath those folders are read: a schema goes into prompts.
    """
    from urllib.request import url2pathname

    path = schema if isinstance(schema, Path) else folder / "inline"
    document = unwrapped(read_within(schema, within) if isinstance(schema, Path) else schema)
    if compiled(document).problem is None:
        return document
    try:
        return flatten(
            document, path.absolute().as_uri(), lambda uri: read_within(Path(url2pathname(urlsplit(uri).path)), within)
        )
    except InputError as error:
        if isinstance(schema, Path):
            raise InputError(f"{schema}: {error}") from None
        return document
    except (TypeError, AttributeError, RecursionError):  # It is no schema at all, which `problem` says better.
        return document


def read_within(file: Path, within: Sequence[Path] | None) -> JSON:
    if "\0" in str(file):
        raise InputError(f"{str(file)!r} is no path. Correct it.")
    if within is not None and not any(file.resolve().is_relative_to(root.resolve()) for root in within):
        raise InputError(f"{file} lies outside the task's and the data's folders. Move it into one of them.")
    return read_document(file)
