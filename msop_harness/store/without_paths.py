"""Take a machine's paths, addresses and user names out of what a run folder holds."""

import getpass
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from msop_harness.base.codec import JSON, digest

_PATH = re.compile(
    r"""(?:file://|(?<![\w/\\.#~<*)\]}-])(?<!:(?=//)))
    (?P<folder>(?:~\w*|\.\.?|[A-Za-z]:|\\)?[/\\]+(?P<top>[^/\\\s"',:;]+)(?:[/\\]+[^/\\\n"',:;]+(?=[/\\]))*)
    [/\\]+(?P<name>[^/\\\s"',:;]*)""",
    re.VERBOSE,
)
_HOME = re.compile(r"[/\\](?:home|Users)[/\\]+([^/\\\s\"',:;]+)")
_PLACES = ("path", "images", "lora", "run", "folder", "task_origin")
"""These keys hold a path, which may be a relative one."""
_ADDRESSES = ("endpoint", "base_url", "address")


class PathRemover:
    """A path keeps its last name, and its folder becomes a digest, so that different paths still differ."""

    def __init__(self, texts: Iterable[str]) -> None:
        """`texts` hold the paths that the runs recorded. They tell the folders and users of other machines."""
        known = "\n".join([*texts, f"{Path.home()}/", f"{Path.cwd()}/"])
        self._tops = {found["top"] for found in _PATH.finditer(known)} | {"home", "Users"}
        users = set(_HOME.findall(known))
        with suppress(KeyError, OSError):
            users.add(getpass.getuser())
        names = "|".join(map(re.escape, sorted(users, key=len, reverse=True))) or "(?!)"
        self._users = re.compile(rf"(?<![^\W_])(?:{names})(?![^\W_])")

    def from_settings(self, value: JSON, key: str = "") -> JSON:
        """Clean what describes a run, in which all that looks like a path is one."""
        if isinstance(value, dict):
            return {self.from_data(name): self.from_settings(each, name) for name, each in value.items()}
        if isinstance(value, list | tuple):
            return [self.from_settings(each, key) for each in value]
        if not isinstance(value, str) or re.match(r"~[0-9a-f]{8}(/[^/\\]*)?$", value):
            return value
        if key in _ADDRESSES and "://" in value:
            return _veiled(value)
        if key in _PLACES and (found := re.fullmatch(r"(.*)[/\\]([^/\\]+)[/\\]?", value)):
            value = f"{_veiled(found[1])}/{found[2]}"
        else:
            value = _PATH.sub(_shortened, value)
        return self._users.sub(lambda user: _veiled(user[0]), value)

    def from_data(self, value: JSON) -> JSON:
        """Clean a target, an answer, a prompt or a schema. Only a path under a folder that the runs used is one."""
        if isinstance(value, dict):
            return {self.from_data(name): self.from_data(each) for name, each in value.items()}
        if isinstance(value, list | tuple):
            return [self.from_data(each) for each in value]
        if not isinstance(value, str):
            return value
        return _PATH.sub(
            lambda found: self.from_settings(found[0]) if found["top"] in self._tops else found[0],
            value,
        )


def _shortened(path: re.Match[str]) -> str:
    return f"{_veiled(path['folder'])}/{path['name']}"


def _veiled(text: str) -> str:
    return f"~{digest(text)[:8]}"
