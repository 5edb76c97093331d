"""The index of what a catalog's functions mean, which a helper process holds."""

import asyncio
import math
import time
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec
from itertools import islice
from pathlib import Path
from typing import Any

from toolrelay.catalog.catalog import Catalog
from toolrelay.catalog.search import embedder
from toolrelay.catalog.search.excerpts import allowed_texts, first_sentence
from toolrelay.catalog.search.wording import main_sentence, without_values
from toolrelay.core import logs
from toolrelay.core.errors import ToolrelayError
from toolrelay.core.outcomes import CallFailed
from toolrelay.core.text import shorten, words
from toolrelay.functions.function import Function
from toolrelay.results.helper import Helper

# Small, since a helper notices only between two requests that its worker has been killed.
_BATCH = 16
_MAX_PARAMETERS = 12
_MAX_ENUM_VALUES = 10
_MAX_DETAIL = 400
_RETRY_SECONDS = 60
_LEXICAL_ONLY = f"Search goes by words alone, and tries the model again in {_RETRY_SECONDS} s."


class SemanticIndex:
    """Embeddings of a catalog's functions. They are made when first asked for, and take no time from calls."""

    def __init__(self, model: str) -> None:
        if not all(map(find_spec, embedder.LIBRARIES)):
            raise ToolrelayError("TOOLRELAY_SEARCH_MODEL needs an extra. Install it: pip install 'toolrelay[search]'")
        if (model.startswith((".", "~")) or Path(model).is_absolute()) and not Path(model).expanduser().is_dir():
            raise ToolrelayError(
                f"TOOLRELAY_SEARCH_MODEL: there is no folder {model}. Name one, or a model on the hub."
            )
        self._model = model
        self._thread = ThreadPoolExecutor(1, "toolrelay-embeddings")
        self._helper: Helper | None = None
        self._indexed: Catalog | None = None
        self._retry_at = 0.0

    async def similarities(self, query: str, catalog: Catalog) -> dict[Function, float]:
        """For each active function. Empty if the model does not work. The index is finished even if nobody waits."""
        return await asyncio.get_running_loop().run_in_executor(self._thread, self._compare, query, catalog)

    async def close(self) -> None:
        self._retry_at = math.inf
        self._stop_helper()
        await asyncio.to_thread(self._thread.shutdown)
        self._stop_helper()  # It may have been starting just then.

    def _compare(self, query: str, catalog: Catalog) -> dict[Function, float]:
        if time.monotonic() < self._retry_at:
            return {}
        functions = list(catalog.active.values())
        try:
            if catalog is not self._indexed:
                for start in range(0, len(functions), _BATCH):
                    self._ask(embedder.set_texts, start, list(map(_texts, functions[start : start + _BATCH])))
                self._indexed = catalog
            return dict(zip(functions, self._ask(embedder.similarities, _wordings(query)), strict=True))
        except Exception as error:
            self._stop_helper()
            if self._retry_at < math.inf:
                self._retry_at = time.monotonic() + _RETRY_SECONDS
                cause = shorten(error.message, 500) if isinstance(error, CallFailed) else "its process has stopped."
                logs.logger().warning("search.model_failed", cause=f"{self._model}: {cause}", note=_LEXICAL_ONLY)
            return {}

    def _ask(self, step: Any, *arguments: Any) -> Any:
        if self._retry_at == math.inf:
            raise EOFError
        helper = self._helper = self._helper or Helper()
        value, failure = helper.ask((step, self._model, *arguments))
        if failure:
            raise failure
        return value

    def _stop_helper(self) -> None:
        helper, self._helper, self._indexed = self._helper, None, None
        if helper:
            helper.stop()


def _wordings(query: str) -> list[str]:
    """Values and reasons pull a query's vector away from what it asks for, but may also name its subject."""
    return [query, without_values(query), main_sentence(query)]


def _texts(function: Function) -> list[str]:
    """An outline and the details. A vector is an average, so in one text the details would blur the outline."""
    name = " ".join([*words(function.spec.api or ""), *words(function.name)])
    description, properties = function.spec.description, function.schema["properties"]
    parameters = ", ".join(" ".join(words(key)) for key in islice(properties, _MAX_PARAMETERS))
    values = ", ".join(value for schema in properties.values() for value in allowed_texts(schema, _MAX_ENUM_VALUES))
    outline = f"{name}: {first_sentence(description)} {parameters}"
    details = f"{name}: {description[:_MAX_DETAIL]} {values[:_MAX_DETAIL]}"
    return [outline.strip(), details.strip()]
