"""What a worker publishes."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from toolrelay.operations.schemas.calls import Id
from toolrelay.outcomes import Outcome

Content = Annotated[str, Field(description="The API's body as text, or a failure as JSON text.")]
Blocks = Annotated[list[dict[str, Any]], Field(description="An image or a PDF, in the provider's own blocks.")]


class Closed(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Error(Closed):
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


class Failure(Closed):
    error: Error


class ToolMessage(Closed):
    """The result of a plain or Chat Completions call, and the answer to an unreadable message."""

    role: Literal["tool"]
    tool_call_id: Id
    name: str | None = None
    """Only for a plain call."""
    tool_name: str | None = None
    """Only for a Chat Completions call with no id, as Ollama makes them."""
    content: Content


class ResponsesOutput(Closed):
    type: Literal["function_call_output"]
    call_id: str | int
    output: Content | Blocks


class AnthropicResult(Closed):
    type: Literal["tool_result"]
    tool_use_id: Id
    content: Content | Blocks
    is_error: Literal[True] | None = None


class GeminiOutput(Closed):
    output: Content


class GeminiError(Closed):
    error: Error | str


class GeminiFunctionResponse(Closed):
    id: Id = None
    name: str
    response: GeminiOutput | GeminiError
    parts: Blocks | None = None


class GeminiResult(Closed):
    functionResponse: GeminiFunctionResponse


class GeminiResults(Closed):
    role: Literal["user"]
    parts: list[GeminiResult]


class BedrockText(Closed):
    text: Content


class BedrockToolResult(Closed):
    toolUseId: Id
    content: list[BedrockText] | Blocks
    status: Literal["error"] | None = None


class BedrockResult(Closed):
    toolResult: BedrockToolResult


class UserMessage(Closed):
    """Anthropic or Bedrock: the results of a turn."""

    role: Literal["user"]
    content: list[AnthropicResult] | list[BedrockResult]


Result = ToolMessage | ResponsesOutput | AnthropicResult | GeminiResult | BedrockResult
Body = Result | list[ToolMessage] | list[ResponsesOutput] | UserMessage | GeminiResults
