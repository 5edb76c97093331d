import pytest

from tests.support.chaos.checker import check
from tests.support.chaos.fleet import Fleet
from tests.support.chaos.releases import Unavailable, first_release
from tests.support.chaos.run import run


@pytest.fixture
def release(tmp_path_factory):
    try:
        return first_release(tmp_path_factory.mktemp("release"))
    except Unavailable as reason:
        pytest.skip(str(reason))


async def test_a_fleet_with_a_worker_of_the_first_release_loses_nothing(broker, queue, tmp_path, release):
    faults = [Fleet.kill_worker, Fleet.restart_worker]
    history, errors = await run(
        [broker], tmp_path, seed=2, size=1000, faults=faults, first_release=release, QUEUE=queue
    )
    assert check(history).breaches() + errors == []


def test_a_path_without_the_package_is_refused(tmp_path):
    with pytest.raises(Unavailable, match="holds no package"):
        first_release(tmp_path, python_path=tmp_path)
