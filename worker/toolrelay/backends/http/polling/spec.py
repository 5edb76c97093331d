"""The keys under `poll`."""

from typing import Annotated

from pydantic import Field

from toolrelay.functions.fields import Query, Seconds, SpecModel

MIN_INTERVAL = 0.01


class Poll(SpecModel):
    """How to follow work that the API has accepted. What is left out follows Azure's conventions."""

    url: Query | None = None
    """JMESPath on the first answer, to the URL of the status."""
    until: Query | None = None
    """JMESPath on each status. A truthy result ends the polling."""
    fail_when: Query | None = None
    """JMESPath on each status. A truthy result makes the call an api_error."""
    interval: Annotated[Seconds, Field(ge=MIN_INTERVAL)] | None = None
    """The seconds between two polls, unless Retry-After asks for more."""

    def queries(self) -> dict[str, str | None]:
        return {"poll.url": self.url, "poll.until": self.until, "poll.failWhen": self.fail_when}
