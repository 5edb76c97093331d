"""The providers' formats: tool definitions and results out, calls in."""

from toolrelay.formats.base import Format, InvalidMessage, Turn
from toolrelay.formats.definitions import Definitions, define_tools
from toolrelay.formats.listing import LIST_TOOLS, write_listing
from toolrelay.formats.messages import FORMATS, LARGEST_MESSAGE, fit_results, read_turn, write_refusal, write_reply

__all__ = [
    "FORMATS",
    "LARGEST_MESSAGE",
    "LIST_TOOLS",
    "Definitions",
    "Format",
    "InvalidMessage",
    "Turn",
    "define_tools",
    "fit_results",
    "read_turn",
    "write_listing",
    "write_refusal",
    "write_reply",
]
