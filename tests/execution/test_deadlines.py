"""A deadline that nobody chose gives way to the functions' own timeouts."""

import time

import pytest

from tests.support import function
from tests.support.catalog import checked
from toolrelay.catalog.catalog import Catalog
from toolrelay.core.calls import Call, Envelope
from toolrelay.execution.admission import extend_deadline

URL = "https://api.example"


@pytest.mark.parametrize(
    ("names", "needed"),
    [(["plain", "plain", "slow"], 160), (["plain", "slow"], 130), (["slow"], None), (["plain"] * 5, None)],
)
def test_calls_with_no_timeout_of_their_own_take_no_time_from_a_slow_one(names, needed):
    catalog = Catalog([checked(function("plain", URL)), checked(function("slow", URL, timeout=100))])
    envelope = Envelope(deadline=time.monotonic() + 120, is_extendable=True)
    left = extend_deadline([Call(None, name, "{}") for name in names], envelope, catalog, default_timeout=30)
    assert left == (needed and pytest.approx(120 + needed, abs=5))
    assert envelope.deadline - time.monotonic() == pytest.approx(left or 120, abs=5)
