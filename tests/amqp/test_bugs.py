"""A bug in one step of one message ends that message alone, though the step is taken for many at once."""

import pytest

from tests.support import plain_call
from toolrelay.amqp import topology
from toolrelay.amqp.connection import open_connection
from toolrelay.execution import executor
from toolrelay.worker import handler


@pytest.mark.parametrize(
    ("module", "step", "requests"), [(handler, "read_turn", 2), (executor, "admit", 2), (handler, "write_reply", 3)]
)
async def test_its_neighbours_are_answered(broker, agent, api, working, log, monkeypatch, module, step, requests):
    def failing(subject, *others):
        if "doomed" in repr(subject):
            raise RuntimeError
        return sound(subject, *others)

    sound, ids = getattr(module, step), ("first", "doomed", "last")
    monkeypatch.setattr(module, step, failing)
    async with open_connection(broker.url, None, "test") as connection:
        await topology.declare(connection, topology.Queues(agent.queue))
    for each in ids:
        await agent.publish(plain_call("write", id=each), correlation_id=each)

    async with working(broker.url):
        replies = [await agent.take() for _ in ids]
        [bug] = [line for line in log if line["event"] == "message.bug"]
        log.remove(bug)

    outcomes = {reply.message.correlation_id: reply.outcome for reply in replies}
    assert outcomes == {"first": "ok", "doomed": "outcome_unknown", "last": "ok"}
    assert (await agent.take(agent.dead)).body["id"] == "doomed"
    assert (len(api.requests), await agent.waiting()) == (requests, 0)
