"""The moving of parked messages back to the call queue."""

from toolrelay.admin.browser import DELIVERY_COUNTS, browse
from toolrelay.amqp import topology
from toolrelay.amqp.copies import publish_copy
from toolrelay.amqp.errors import connect_for_command
from toolrelay.amqp.message import Delivery
from toolrelay.core.errors import ToolrelayError
from toolrelay.core.settings import Settings


async def unpark(settings: Settings) -> int:
    """How many were moved. Raises `ToolrelayError` if the call queue does not take them all."""
    return sum([await _move_all(settings, queue) for queue in await _waiting_queues(settings)])


async def _waiting_queues(settings: Settings) -> list[str]:
    found = []
    async with connect_for_command(settings, "unpark") as connection:
        for queue in topology.Queues(settings.queue).waiting:
            try:
                _, consumers = await topology.depth(connection, queue)
            except topology.QueueNotFound:
                continue
            if consumers:
                raise ToolrelayError(f"Workers still serve '{queue}', and would park again. Stop them first.")
            found.append(queue)
    return found


async def _move_all(settings: Settings, queue: str) -> int:
    async def move(message: Delivery) -> bool:
        publisher, uncounted = await browser.publisher(), dict.fromkeys(DELIVERY_COUNTS)
        if not await publish_copy(publisher.publish, settings.queue, message.properties, message.body, uncounted):
            raise ToolrelayError(f"'{settings.queue}' is gone or full, so messages stay in '{queue}'. Try again later.")
        return True

    async with browse(settings, queue) as browser:
        await browser.require_publishing()
        await browser.visit_all(move)
    return browser.removed
