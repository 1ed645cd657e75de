"""Schemas that are written in files."""

from pathlib import Path
from urllib.parse import urlsplit

from msop_harness.api import JSON, InputError
from msop_harness.text import read_document

from .references import flatten
from .validate import compiled


def load_schema(schema: Path | JSON, folder: Path = Path()) -> JSON:
    """Read a JSON or YAML schema file, or take a schema that is written in a file in `folder`.

    It comes back as written, unless it refers to other files: those are copied into its `$defs`, each reference
    resolved against the file that holds it. `compiled(...).problem` tells whether the result is usable.
    """
    from urllib.request import url2pathname

    path = schema if isinstance(schema, Path) else folder / "inline"
    document = read_document(schema) if isinstance(schema, Path) else schema
    if compiled(document).problem is None:
        return document
    try:
        return flatten(
            document, path.resolve().as_uri(), lambda uri: read_document(Path(url2pathname(urlsplit(uri).path)))
        )
    except InputError as error:
        if isinstance(schema, Path):
            raise InputError(f"{schema}: {error}") from None
        return document
    except (TypeError, AttributeError, RecursionError):  # It is no schema at all, which `problem` says better.
        return document
