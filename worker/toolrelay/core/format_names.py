"""The list of formats. Each is the module of its name in `formats/`, which the command line's help need not load."""

from typing import Literal, get_args

# A message is offered to them in this order.
MessageFormatName = Literal["openai", "responses", "anthropic", "interactions", "gemini", "bedrock", "plain"]
FormatName = Literal[MessageFormatName, "mcp"]

FORMAT_NAMES: tuple[str, ...] = get_args(FormatName)
