"""API definitions: reading one, merging it into its functions, and its overrides."""

from toolrelay.catalog.apis.definition import ApiEntry
from toolrelay.catalog.apis.linking import COLUMNS, Item, check_entries, link, read_items

__all__ = ["COLUMNS", "ApiEntry", "Item", "check_entries", "link", "read_items"]
