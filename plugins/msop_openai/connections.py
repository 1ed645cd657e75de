"""An HTTP client for many requests in flight."""

import itertools
from typing import Any

import httpx2
import openai

_POOLS = 16


class Connections(openai.DefaultAsyncHttpxClient):
    """A pool looks through all its connections for each request, so requests take turns among several small ones."""

    def __init__(self) -> None:
        limits = httpx2.Limits(max_connections=None, max_keepalive_connections=None)
        options: dict[str, Any] = {"limits": limits, "verify": httpx2.create_ssl_context()}
        super().__init__(**options)
        self._pools = [openai.DefaultAsyncHttpxClient(**options) for _ in range(_POOLS)]
        self._turns = itertools.cycle(self._pools)

    async def send(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
        return await next(self._turns).send(request, **options)

    async def aclose(self) -> None:
        for pool in self._pools:
            await pool.aclose()
        await super().aclose()
