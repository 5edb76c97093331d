"""A catalog's files: finding them, reading their raw entries, and switching a function in place."""

from toolrelay.catalog.files.activation import set_switches
from toolrelay.catalog.files.activation_edits import Switch
from toolrelay.catalog.files.discovery import find_files
from toolrelay.catalog.files.documents import parse_document
from toolrelay.catalog.files.reading import decode, read_bytes, read_entries, with_members

__all__ = [
    "Switch",
    "decode",
    "find_files",
    "parse_document",
    "read_bytes",
    "read_entries",
    "set_switches",
    "with_members",
]
