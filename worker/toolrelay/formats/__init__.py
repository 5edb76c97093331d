"""The providers' formats: tool definitions and results out, calls in."""

from toolrelay.formats.base import Format, InvalidMessage, Turn
from toolrelay.formats.definitions import ToolDefinitions, define_tools
from toolrelay.formats.listing import LIST_TOOLS, write_listing
from toolrelay.formats.messages import FORMATS, MAX_MESSAGE_BYTES, fit_results, read_turn, write_refusal, write_reply

__all__ = [
    "FORMATS",
    "LIST_TOOLS",
    "MAX_MESSAGE_BYTES",
    "Format",
    "InvalidMessage",
    "ToolDefinitions",
    "Turn",
    "define_tools",
    "fit_results",
    "read_turn",
    "write_listing",
    "write_refusal",
    "write_reply",
]
