"""Which tools a listing holds: the offered functions or the tools that search them, and the built-in tools."""

from toolrelay.catalog.offer import Offer
from toolrelay.execution.builtins.call_tool import call_tool_definition
from toolrelay.execution.builtins.find_tools import FIND_TOOLS
from toolrelay.execution.builtins.registry import BUILTINS
from toolrelay.formats import ToolDefinitions, define_tools
from toolrelay.formats.definitions import find_format
from toolrelay.formats.listing import Listing, ListingRequest
from toolrelay.functions.function import Function


def list_tools(offer: Offer, request: ListingRequest, known_revision: str | None) -> Listing:
    """Raises `InvalidMessage`."""
    if known_revision and offer.revisions.get(request) == known_revision:
        return Listing(None, [], known_revision)
    definitions = define_listing(offer, request)
    revision = offer.revisions[request] = offer.revisions.get(request) or definitions.revision
    return Listing(None if revision == known_revision else definitions.json, definitions.notes, revision)


def define_listing(offer: Offer, request: ListingRequest) -> ToolDefinitions:
    """Raises `InvalidMessage`."""
    offered, deferred = offer.functions, None
    companions = [each.function for each in BUILTINS.values() if each.goes_with and any(map(each.goes_with, offered))]
    loaded = [function for function in offered if function.spec.pinned] if request.search else offered
    if request.search == "native":
        deferred = [function for function in offered if not function.spec.pinned]
    elif request.search and offered:
        loaded = [*_unless_replaced(_search_tools(request), offer), *loaded]
    tools = dict.fromkeys([*loaded, *_unless_replaced(companions, offer)])
    return define_tools(tools, request.format, strict=request.strict, deferred=deferred)


def _search_tools(request: ListingRequest) -> list[Function]:
    subset = find_format(request.format).subset if request.strict else None
    return [FIND_TOOLS.function, call_tool_definition(takes_text=subset is not None and not subset.allows_free_form)]


def _unless_replaced(builtins: list[Function], offer: Offer) -> list[Function]:
    """A function of the same name takes a built-in tool's place, even if it is not offered."""
    own = (offer.by_name.get(each.name) if each.name in offer.catalog.by_name else each for each in builtins)
    return list(filter(None, own))
