"""Divide a spec's settings, and leave out those that could be keys."""

import re
from collections.abc import Iterable
from dataclasses import replace

from msop_harness.api import JSON, Spec

_SECRET = re.compile(r"(^|_)(api_?key|token|password|secret|headers|base_url)$")


def split(spec: Spec, keys: Iterable[str]) -> tuple[Spec, Spec]:
    """The spec with only `keys`, and with only the other settings."""
    taken = {key: spec.settings[key] for key in keys if key in spec.settings}
    return replace(spec, settings=taken), replace(
        spec, settings={k: v for k, v in spec.settings.items() if k not in taken}
    )


def public_settings(spec: Spec) -> dict[str, JSON]:
    """The settings that are safe to record."""
    return {key: spec.settings[key] for key in sorted(spec.settings) if not _SECRET.search(key)}
