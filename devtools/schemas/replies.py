"""The types of a reply's body and of a failure."""

from typing import Any

from pydantic import BaseModel, ConfigDict

from devtools.schemas.calls import union_of
from toolrelay.core.outcomes import Outcome
from toolrelay.formats import FORMATS


class ClosedModel(BaseModel):
    """A model that allows no further keys."""

    model_config = ConfigDict(extra="forbid")


class Error(ClosedModel):
    """The details of a failed call."""

    code: Outcome
    message: str
    """The cause and the fix, written for the model."""
    status: int | None = None
    """The API's HTTP status."""
    body: Any = None
    """What the API said."""
    truncated: bool | None = None
    """`body` was cut to fit."""
    location: str | None = None
    """Where a redirect that was not followed led, or where the status of a pending call is."""
    retryAfter: int | None = None
    """Seconds to wait before calling again."""
    api: str | None = None
    """With `auth_required`, the API whose account the user has to connect."""
    function: str | None = None
    """Beside `approval`, for a function of the catalog that is itself named `call_tool`."""
    approval: str | None = None
    """The digest to send in the header `approved` or `declined`, once a person has answered."""


class Failure(ClosedModel):
    """A failed call's content, parsed."""

    error: Error


Body = union_of(shape for each in FORMATS.values() for shape in (each.result_shape, each.reply_shape))
