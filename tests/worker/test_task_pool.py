import asyncio
import gc
import weakref
from contextlib import suppress

from toolrelay.worker.task_pool import TaskPool


class Item:
    def __init__(self, *, is_held=False):
        self.task = asyncio.get_running_loop().create_future()
        self.released = asyncio.Event()
        if not is_held:
            self.released.set()


async def handle(item):
    item.task.set_result(asyncio.current_task())
    with suppress(asyncio.CancelledError):
        await item.released.wait()


async def started(pool, item):
    pool.start(item)
    return await item.task


async def test_an_idle_task_is_used_again_and_a_busy_one_is_not():
    async with asyncio.TaskGroup() as group:
        pool = TaskPool(handle, group.create_task)
        first, held = await started(pool, Item()), Item(is_held=True)
        assert await started(pool, held) is first
        assert await started(pool, Item()) is not first
        pool.close()
        await asyncio.sleep(0)
        assert not first.done()
        held.released.set()


async def test_a_task_that_swallowed_a_cancel_gets_no_further_item():
    async with asyncio.TaskGroup() as group:
        pool = TaskPool(handle, group.create_task)
        cancelled = await started(pool, Item(is_held=True))
        cancelled.cancel()
        await cancelled
        assert await started(pool, Item()) is not cancelled
        pool.close()


async def test_an_idle_task_holds_on_to_no_item():
    async with asyncio.TaskGroup() as group:
        pool, seen = TaskPool(handle, group.create_task), weakref.WeakSet()
        for _ in range(2):
            seen.add(item := Item())
            await started(pool, item)
            del item
            gc.collect()
            assert not seen
        pool.close()
