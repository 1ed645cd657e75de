"""Parse `KIND[:NAME][,key=value...]`. A message never repeats a value, which may be a key."""

import json
import re
from collections.abc import Iterable
from dataclasses import replace

from msop_harness.api import JSON, InputError, Spec

_KEY = re.compile(r",\s*([A-Za-z_][\w.-]*)=")
_SECRET = re.compile(r"(^|_)(api_?key|token|password|secret|headers|base_url)$")


def parse_spec(text: str, what: str) -> Spec:
    """`what` is `model`, `strategy` or `metric`. Values stay text, except `null` and JSON in brackets or quotes."""
    head = text.partition(",")[0]
    kind, _, name = head.strip().partition(":")
    if "=" in kind or not kind or (what == "model" and (not name or re.search(r"(key|url|token)=", name))):
        form = "BACKEND:NAME, such as transformers:smolvlm or openai:gpt-5.5" if what == "model" else "a name"
        raise InputError(f"A {what} starts with {form}. Settings follow it as ,key=value")
    place = f"{what} {head.strip()}"
    settings: dict[str, JSON] = {}
    position = len(head)
    while position < len(text):
        if not (found := _KEY.match(text, position)):
            raise InputError(
                f"{place}: expected ,key=value at character {position + 1}. Give each {what} its own flag."
            )
        key, position = found[1], found.end()
        if key in settings:
            raise InputError(f"{place}: the setting {key!r} stands twice. Keep one.")
        if text.startswith(("[", "{", '"'), position):
            try:
                settings[key], position = json.JSONDecoder().raw_decode(text, position)
            except (ValueError, RecursionError):
                raise InputError(
                    f"{place}: the value of {key!r} is not JSON. Use double quotes inside it, "
                    f"""and single quotes around the whole argument: 'NAME,{key}=["a"]'"""
                ) from None
        else:
            following = _KEY.search(text, position)
            value = text[position : following.start() if following else len(text)]
            settings[key], position = None if value == "null" else value, position + len(value)
    return Spec(kind, name, settings, place)


def split(spec: Spec, keys: Iterable[str]) -> tuple[Spec, Spec]:
    """The spec with only `keys`, and with only the other settings."""
    taken = {key: spec.settings[key] for key in keys if key in spec.settings}
    return replace(spec, settings=taken), replace(
        spec, settings={k: v for k, v in spec.settings.items() if k not in taken}
    )


def public_settings(spec: Spec) -> dict[str, JSON]:
    """The settings that are safe to record."""
    return {key: spec.settings[key] for key in sorted(spec.settings) if not _SECRET.search(key)}
