"""Read a user's YAML or JSON file. Every fault is an `InputError` with its file and line."""

import re
from pathlib import Path
from typing import Any

from .codec import JSON, MAX_DEPTH, parse_json, too_deep
from .errors import InputError
from .files import read_text

MAX_YAML_CHARACTERS = 500_000
MAX_YAML_NODES = 500_000


def read_document(path: Path) -> JSON:
    parse = parse_yaml if path.suffix.lower() in (".yaml", ".yml") else parse_json
    return parse(read_text(path), str(path))


def parse_yaml(text: str, place: str) -> JSON:
    """Parse YAML into JSON values. Only JSON's spellings are numbers and booleans: `NO` and `0042` stay text."""
    import yaml

    if len(text) > MAX_YAML_CHARACTERS:
        raise InputError(
            f"{place}: over the limit of {MAX_YAML_CHARACTERS:,} characters. Put the schema in a JSON file."
        )
    budget = MAX_YAML_NODES

    def convert(node: Any, depth: int) -> JSON:
        nonlocal budget
        budget -= 1
        if isinstance(node, yaml.ScalarNode):  # A long text counts as a value for each 100 characters.
            budget -= len(node.value) // 100
        where = f"{place}, line {node.start_mark.line + 1}"
        if depth > MAX_DEPTH:
            raise too_deep(where)
        if budget < 0:
            raise InputError(f"{where}: aliases expand to over {MAX_YAML_NODES:,} values, the limit. Use $ref.")
        if node.tag.rpartition(":")[2] not in ("str", "seq", "map"):
            raise InputError(f"{where}: the tag {node.tag} is not allowed. Write a plain value.")
        if isinstance(node, yaml.ScalarNode):
            is_text = node.style or text.startswith("!!str", node.start_mark.index)
            return node.value if is_text else _scalar(node.value, where)
        if isinstance(node, yaml.SequenceNode):
            return [convert(item, depth + 1) for item in node.value]
        merged: dict[str, JSON] = {}
        own = {}
        for key, item in node.value:
            where = f"{place}, line {key.start_mark.line + 1}"
            if not isinstance(key, yaml.ScalarNode):
                raise InputError(f"{where}: a key must be text. Put a value that starts with {{ in quotes.")
            if key.value in own:
                raise InputError(f"{where}: the key {key.value!r} stands twice. Keep one.")
            value = convert(item, depth + 1)
            if key.value != "<<" or key.style:
                own[key.value] = value
            elif isinstance(value, dict):
                merged |= value
            elif isinstance(value, list) and all(isinstance(each, dict) for each in value):
                for each in value:  # Of a list's mappings, the earlier wins.
                    merged |= {name: held for name, held in each.items() if name not in merged}
            else:
                raise InputError(f"{where}: << merges a mapping, or a list of them. For a key, put it in quotes.")
        return merged | own

    try:
        root = yaml.compose(text, yaml.BaseLoader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise InputError(f"{place}, line {line}: not YAML ({error.problem}). Check the indents and quotes.") from None
    except (yaml.YAMLError, ValueError, OverflowError) as error:
        raise InputError(f"{place}: not YAML ({error}).") from None
    except RecursionError:
        raise too_deep(place) from None
    return None if root is None else convert(root, 0)


def _scalar(text: str, where: str) -> JSON:
    if re.fullmatch(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][-+]?[0-9]+)?", text):
        return parse_json(text, where)
    return {"true": True, "false": False, "null": None, "~": None, "": None}.get(text.lower(), text)
