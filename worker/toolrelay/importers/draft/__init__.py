"""The importer behind `toolrelay draft`, which has a model write a function from a description."""

from toolrelay.importers.draft.generation import draft_function

__all__ = ["draft_function"]
