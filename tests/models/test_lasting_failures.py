"""Whether a failure says that running again cannot help."""

import asyncio

import pytest

from msop_harness import open_model
from msop_harness.api import Image, Message, Request


def ask(model, *parts):
    async def main():
        async with open_model(model) as opened:
            return await opened.ask(Request((Message("user", parts),)))

    return asyncio.run(main())


@pytest.mark.parametrize(("status", "lasting"), [(503, False), (429, False), (400, True), (401, True)])
def test_a_rejection_lasts_and_a_busy_server_does_not(work, mock, status, lasting):
    mock.script = lambda text: mock.error(status, "no")
    reply = ask(mock.model + ",retries=0", "sample 1")
    assert (reply.status, reply.lasting) == ("failed", lasting)


def test_a_broken_image_lasts(work, mock):
    reply = ask(mock.model, Image("a.png", lambda: b"not a picture"))
    assert (reply.status, reply.lasting, mock.calls) == ("failed", True, [])
