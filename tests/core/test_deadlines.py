import time

from tests.support import until
from toolrelay.core.deadlines import Deadlines


async def test_only_what_is_pending_at_its_deadline_expires_and_never_early():
    expired, now = [], time.monotonic()
    deadlines = Deadlines(lambda item: expired.append((item, time.monotonic() - now)))
    for item, seconds in (("far", 60), ("put off", 0.01), ("met", 0.01), ("soon", 0.02), ("put off", 0.2)):
        deadlines.set(item, now + seconds)
    del deadlines.pending["met"]
    await until(lambda: len(expired) == 2)
    deadlines.close()
    assert dict(expired)["soon"] >= 0.02
    assert dict(expired)["put off"] >= 0.2
    assert list(deadlines.pending) == ["far"]
