"""The tool-call worker for AI agents, and its client."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from toolrelay.backends.python.declaring import CallContext, ToolError, function
    from toolrelay.client.client import Client
    from toolrelay.client.results import Definitions, Reply, Result, ToolrelayWarning
    from toolrelay.client.sync import SyncClient
    from toolrelay.core.errors import ToolrelayError
    from toolrelay.core.format_names import FormatName
    from toolrelay.core.outcomes import Outcome

__all__ = [
    "CallContext",
    "Client",
    "Definitions",
    "FormatName",
    "Outcome",
    "Reply",
    "Result",
    "SyncClient",
    "ToolError",
    "ToolrelayError",
    "ToolrelayWarning",
    "function",
]

_MODULES = {
    "CallContext": "backends.python.declaring",
    "Client": "client.client",
    "Definitions": "client.results",
    "FormatName": "core.format_names",
    "Outcome": "core.outcomes",
    "Reply": "client.results",
    "Result": "client.results",
    "SyncClient": "client.sync",
    "ToolError": "backends.python.declaring",
    "ToolrelayError": "core.errors",
    "ToolrelayWarning": "client.results",
    "function": "backends.python.declaring",
}

if not TYPE_CHECKING:  # A type checker would take any misspelt name for one of these.

    def __getattr__(name):
        """Every command imports this package, and most of them need none of these names."""
        if name not in _MODULES:
            raise AttributeError(f"module 'toolrelay' has no attribute '{name}'")
        return getattr(import_module(f"toolrelay.{_MODULES[name]}"), name)

    def __dir__():
        return __all__
