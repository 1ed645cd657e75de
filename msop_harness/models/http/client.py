"""The one set-up of an HTTP client for a provider's SDK.

The harness itself limits concurrency and time, and retries, so the client does none of that.
"""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from types import ModuleType
from typing import Any, TypeVar

from .endpoint import Endpoint

T = TypeVar("T")
_CONNECT_SECONDS = 15


async def http_client(client_class: Callable[..., T], **options: object) -> T:
    """Return an instance of `httpx2.AsyncClient`, or of an SDK's subclass of it, that limits only connecting."""
    import anyio
    import httpx2

    await anyio.sleep(0)  # This imports anyio's event loop support now, and not within the first requests' seconds.
    return client_class(
        limits=httpx2.Limits(max_connections=None, max_keepalive_connections=None),
        timeout=httpx2.Timeout(None, connect=_CONNECT_SECONDS),
        follow_redirects=True,
        **options,
    )


async def sdk_options(sdk: ModuleType, endpoint: Endpoint, withheld_headers: Iterable[str] = ()) -> dict[str, Any]:
    """Return the keywords for a client of `openai` or `anthropic`, whose SDKs have one design."""
    client = await http_client(sdk.DefaultAsyncHttpxClient)
    _, query = endpoint.split_url()
    return {
        "http_client": client,
        "timeout": client.timeout,
        "max_retries": 0,
        "default_headers": dict.fromkeys(withheld_headers, sdk.omit) | endpoint.headers,
        "default_query": query,
    }


@contextmanager
def sdk_errors(sdk: ModuleType, endpoint: Endpoint) -> Iterator[None]:
    """Turn the errors of `openai` or `anthropic` into the harness's, around a call that gives no model's answer."""
    try:
        yield
    except sdk.APIStatusError as error:
        raise endpoint.failure(error.status_code, error.response.content, error.response.headers) from None
    except sdk.APIConnectionError as error:
        raise endpoint.unreachable(error) from None


def header_names(variable: str) -> list[str]:
    """Return the names of the headers in an environment variable, which has a `Name: value` on each line."""
    return [line.partition(":")[0].strip() for line in os.environ.get(variable, "").splitlines() if ":" in line]
