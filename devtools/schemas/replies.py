"""What a worker publishes."""

from typing import Any

from pydantic import BaseModel, ConfigDict

from devtools.schemas.calls import union_of
from toolrelay.core.outcomes import Outcome
from toolrelay.formats import FORMATS


class ClosedModel(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Error(ClosedModel):
    code: Outcome
    message: str
    """The cause and the cure, written for the model."""
    status: int | None = None
    """The API's HTTP status."""
    body: Any = None
    """What the API said."""
    truncated: bool | None = None
    """`body` was cut to fit."""
    location: str | None = None
    """Where a redirect that was not followed led."""
    retryAfter: int | None = None
    """Seconds to wait before calling again."""
    approval: str | None = None
    """The digest to send in the header `approved` or `declined`, once a person has answered."""


class Failure(ClosedModel):
    error: Error


Body = union_of(shape for each in FORMATS.values() for shape in (each.result_shape, each.reply_shape))
