"""What backends that speak HTTP have in common."""

import hashlib
import os
import re
import time
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Self
from urllib.parse import parse_qsl, unquote, urlsplit

from .errors import Fatal, HarnessError, InputError, Retry, SampleFailed, Unsupported

_PLAIN_SEGMENT = re.compile(r"|[a-z]{1,12}|v\d[a-z\d]{0,7}")
_CANNOT_TAKE = re.compile(
    r"schema|grammar|too complex|too many (states|optional)|union types|context.(length|size|window)|too (long|large)"
    r"|maximum (model length|number of tokens)|image.*exceeds|(not|n't) support.*image|image.*(not|only) support"
    r"|not a multimodal",
    re.IGNORECASE,
)
_SETTING = re.compile(r"\b(temperature|top_p|seed|max_tokens|max_completion_tokens|reasoning_effort)\b")


@dataclass(frozen=True, kw_only=True)
class Endpoint:
    """Settings of an API backend. Extend it with your own, and fill it with `Spec.read`."""

    base_url: str | None = field(default=None, repr=False)
    api_key: str | None = field(default=None, repr=False)
    api_key_env: str | None = None
    headers: dict[str, str] = field(default_factory=dict, repr=False)
    image_size: int | None = None

    def __post_init__(self) -> None:
        if self.image_size is not None and self.image_size < 1:
            raise ValueError("image_size must be 1 or more")

    def completed(self, url_variable: str, *key_variables: str) -> Self:
        """With what the environment says. A provider's own key is never sent to a `base_url` from the settings."""
        names = [self.api_key_env] if self.api_key_env else [] if self.base_url else key_variables
        key = self.api_key or next((value.strip() for name in names if (value := os.environ.get(name))), None)
        base_url = self.base_url or os.environ.get(url_variable) or None
        return replace(self, base_url=base_url, api_key=key, api_key_env=self.api_key_env or " or ".join(key_variables))

    def require_key(self, *, needed: bool) -> None:
        if needed and not self.api_key:
            raise InputError(f"There is no API key. Set the environment variable {self.api_key_env}.")
        if not all(text.isascii() and text.isprintable() for text in (self.api_key or "", *self.headers.values())):
            raise InputError("The API key or a header holds a line break or a character outside ASCII. Copy it again.")

    def split_url(self) -> tuple[str | None, dict[str, str]]:
        """`base_url` without its query, after which an SDK would append paths; and that query."""
        url, _, query = (self.base_url or "").partition("?")
        return url or None, dict(parse_qsl(query))

    def address(self) -> str | None:
        """`base_url`, fit to be recorded: no user, and a digest in place of any part that could be a key."""
        if self.base_url is None:
            return None
        try:
            url = urlsplit(self.base_url)
            valid = url.scheme in ("http", "https") and url.hostname and url.port != 0
        except ValueError:
            valid = False
        if not valid:
            raise InputError("base_url is not a URL. Write it like http://localhost:8000/v1")
        path = [part if _PLAIN_SEGMENT.fullmatch(part) else _veiled(part) for part in url.path.rstrip("/").split("/")]
        query = f"?{_veiled(url.query)}" if url.query else ""
        return f"{url.scheme}://{url.netloc.rpartition('@')[2]}{'/'.join(path)}{query}"

    def secrets(self) -> list[str]:
        """Every text here that could be a key."""
        url = urlsplit(self.base_url or "")
        found = [self.api_key, url.username, url.password, unquote(url.password or "")]
        found += [value for _, value in parse_qsl(url.query)]
        found += [part for part in url.path.split("/") if not _PLAIN_SEGMENT.fullmatch(part)]
        found += [word for value in self.headers.values() for word in (value, *value.split()[-1:])]
        return [text for text in found if text]


def _veiled(text: str) -> str:
    return "~" + hashlib.sha256(text.encode()).hexdigest()[:8]


def http_error(status: int, reason: str, headers: Mapping[str, str]) -> HarnessError:
    """The typed error that an HTTP failure means at most services. Test for a provider's exceptions first."""
    message = f"HTTP {status}: {reason}"
    passing = status in (408, 409, 429) or status >= 500
    if {"true": True, "false": False}.get(headers.get("x-should-retry", ""), passing):
        return Retry(message, after=_retry_after(headers), rate_limited=status == 429)
    if status in (401, 402, 403, 404, 405) or 300 <= status < 400:
        return Fatal(message)
    if status == 413 or (status in (400, 422) and _CANNOT_TAKE.search(reason)):
        return Unsupported(message)
    if status in (400, 422) and (setting := _SETTING.search(reason)):
        cure = f"Change the setting, or leave it out with {setting[0].replace('_completion', '')}=null."
        return Fatal(f"{message} {cure}")
    return SampleFailed(message)


def _retry_after(headers: Mapping[str, str]) -> float | None:
    from email.utils import parsedate_to_datetime

    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        if re.fullmatch(r"\d+(\.\d+)?", value := headers.get(name, "").strip()):
            return float(value) * unit
    try:
        return max(0.0, parsedate_to_datetime(headers.get("retry-after", "")).timestamp() - time.time())
    except ValueError:
        return None
