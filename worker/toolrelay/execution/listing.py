"""Which tools a listing holds."""

from toolrelay.catalog.catalog import Catalog
from toolrelay.execution.builtins.registry import BUILTINS
from toolrelay.execution.executor import Executor
from toolrelay.formats import ToolDefinitions, define_tools
from toolrelay.formats.listing import ListingRequest
from toolrelay.functions.function import Function


def list_tools(
    executor: Executor, request: ListingRequest, filters: tuple[tuple[str, ...] | None, ...]
) -> ToolDefinitions:
    return define_listing(executor.offered(*filters), executor.catalog.current, request)


def define_listing(offered: list[Function], catalog: Catalog, request: ListingRequest) -> ToolDefinitions:
    """Raises `InvalidMessage`."""
    builtins = (each for each in BUILTINS.values() if each.name not in catalog.by_name)
    companions = [each.function for each in builtins if each.goes_with and any(map(each.goes_with, offered))]
    return define_tools(offered + companions, request.format, strict=request.strict)
