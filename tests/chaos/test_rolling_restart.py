from tests.support.chaos.checker import check
from tests.support.chaos.fleet import Fleet
from tests.support.chaos.run import run


async def test_a_rolling_restart_with_parked_messages_leaves_nothing_unknown_and_answers_nothing_twice(
    broker, queue, tmp_path
):
    faults = [Fleet.restart_worker] * 3
    history, errors = await run([broker], tmp_path, seed=5, size=1500, faults=faults, QUEUE=queue)
    verdict = check(history)
    assert verdict.breaches() + errors == []
    assert (verdict.writes_ok, verdict.unknown, verdict.answered_twice) == (1, 0, 0)
