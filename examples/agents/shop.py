"""The sample shop that the agents here talk to: its API, a private RabbitMQ and a worker. Ctrl-C ends them."""

import asyncio
import os
import sys
from contextlib import suppress

from toolrelay.local import store


async def main():
    async with store.open_store(print) as variables:
        command = (sys.executable, "-m", "toolrelay", "dev", store.FUNCTIONS)
        worker = await asyncio.create_subprocess_exec(*command, env=os.environ | variables)
        try:
            await worker.wait()
        finally:
            await worker.wait()  # It gets the Ctrl-C too, and answers the calls in progress first.


if __name__ == "__main__":
    with suppress(KeyboardInterrupt):
        asyncio.run(main())
