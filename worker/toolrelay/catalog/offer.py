"""The part of a catalog that one caller may use."""

from dataclasses import dataclass, field
from functools import cached_property

from toolrelay.catalog.catalog import Catalog
from toolrelay.formats.listing import ListingRequest
from toolrelay.functions.function import Function


@dataclass(frozen=True, eq=False)
class Offer:
    """The functions of a catalog that pass a caller's `only` lists, and lack nothing."""

    catalog: Catalog
    functions: list[Function]
    revisions: dict[ListingRequest, str] = field(default_factory=dict)
    """Of the listings that have been made of them."""

    @cached_property
    def by_name(self) -> dict[str, Function]:
        return {function.name: function for function in self.functions}
