"""Picks operations by their tags."""

from toolrelay.core.errors import ToolrelayError
from toolrelay.core.text import comma_separated, shorten, suggestion
from toolrelay.importers.openapi.operations import Operation


def with_tags(operations: list[Operation], wanted: list[str]) -> list[Operation]:
    """All of them, if no tag is wanted. Letter case does not matter."""
    if not operations:
        raise ToolrelayError("The document has no operations under 'paths', so there is nothing to import.")
    known = {tag.lower(): tag for operation in operations for tag in operation.tags}
    tags = {tag.lower() for each in wanted for tag in comma_separated(each)}
    for tag in sorted(tags - known.keys()):
        listing = f"The document's tags are: {shorten(', '.join(sorted(known.values())), 1000)}"
        raise ToolrelayError(f"No operation has the tag '{tag}'.{suggestion(tag, known.values(), listing)}")
    return [each for each in operations if not tags or not tags.isdisjoint(map(str.lower, each.tags))]
