import pytest

from tests.support.chaos.connections import Trial, run


@pytest.mark.slow
async def test_only_a_kill_in_its_refresh_costs_a_connection(broker, valkey, queue, tmp_path):
    faults = [lambda trial: trial.pause(1), Trial.kill]
    size = {"users": 10, "workers": 2, "callers": 2, "lifetime": 1}
    figures, breaches = await run(broker, valkey.url, tmp_path, faults=faults, queue=queue, **size)
    assert breaches == []
    assert figures["Connections lost"] > 0, "the kill hit nothing"
