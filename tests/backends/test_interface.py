"""What any back end gets from the executor and from the base classes."""

import pytest

from tests.support import function
from toolrelay.backends.http.backend import HttpBackend
from toolrelay.functions.spec import FunctionSpec
from toolrelay.functions.target import Target


@pytest.mark.parametrize(
    ("method", "has_left", "outcome"),
    [("GET", True, "timeout"), ("POST", False, "timeout"), ("POST", True, "outcome_unknown")],
)
async def test_a_timeout_error_is_an_outcome_and_no_bug(api, in_process, log, monkeypatch, method, has_left, outcome):
    async def send(_backend, invocation):
        if has_left:
            invocation.send_state.before_first_byte()
        raise TimeoutError

    monkeypatch.setattr(HttpBackend, "send", send)
    relay = await in_process(function("f", api.url, method=method))
    assert (await relay.call()).outcome == outcome
    assert "call.bug" not in [line["event"] for line in log]


def test_an_approval_covers_every_key_that_a_back_end_adds():
    class MailSpec(FunctionSpec):
        mail: str
        copy_to: str = ""

    class MailTarget(Target):
        key, spec_type = "mail", MailSpec

    def fingerprint(**keys):
        return MailTarget(MailSpec.model_validate({"name": "f", "mail": "sales"} | keys)).fingerprint({})

    assert fingerprint() == fingerprint(description="Reworded")
    assert fingerprint(mail="legal") != fingerprint() != fingerprint(copyTo="legal")
