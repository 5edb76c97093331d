from tests.support.chaos.checker import check
from tests.support.chaos.fleet import Fleet
from tests.support.chaos.history import Kind
from tests.support.chaos.run import run


async def test_the_promise_holds_through_a_short_run(broker, queue, tmp_path):
    faults = [Fleet.kill_worker, Fleet.cut_calls_connection, Fleet.cut_connections]
    history, errors = await run([broker], tmp_path, seed=1, size=1500, faults=faults, QUEUE=queue)
    verdict = check(history)
    assert verdict.breaches() + errors == []
    assert verdict.unknown > 0, "the faults hit nothing"
    assert verdict.outcomes["cancelled"] > 0
    sent = {call.kind for message in history.messages for call in message.calls if call.id in history.requests}
    assert sent == set(Kind)
