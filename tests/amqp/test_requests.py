"""Requests to the broker whose caller is cancelled."""

import asyncio

import aiormq
import pytest
from aiormq.abc import TaskWrapper

from toolrelay.amqp.connection import broker_request


async def test_a_caller_that_is_cancelled_while_the_connection_closes_ends():
    request, has_asked = TaskWrapper(asyncio.create_task(asyncio.Event().wait())), asyncio.Event()

    async def ask():
        async with broker_request():
            has_asked.set()
            await request

    caller = asyncio.create_task(ask())
    await has_asked.wait()
    request.throw(aiormq.ConnectionClosed(320, "shutdown"))
    caller.cancel()
    with pytest.raises(asyncio.CancelledError):
        await caller
