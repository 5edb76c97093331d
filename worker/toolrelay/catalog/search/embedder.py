"""The helper process's side of the semantic index: the functions' vectors, and their cache."""

import hashlib
import os
import sqlite3
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import platformdirs

from toolrelay.core.outcomes import CallFailed, Outcome

LIBRARIES = ("huggingface_hub", "numpy", "onnxruntime", "safetensors", "tokenizers")


def set_texts(model: str, start: int, texts: list[list[str]]) -> None:
    """Replaces what queries are compared with, from `start` on. Each function has the mean of its texts' vectors."""
    embedder = _load(model)
    embedder.rows[start:] = (embedder.model.pool(list(map(embedder.cached, each))) for each in texts)
    embedder.matrix = None


def similarities(model: str, wordings: list[str]) -> list[float]:
    """Each function's cosine with the mean of a query's wordings."""
    embedder = _load(model)
    if embedder.matrix is None:
        import numpy

        embedder.matrix = numpy.stack(embedder.rows)
    vectors = {text: embedder.model.embed(text) for text in set(wordings)}
    return list((embedder.matrix @ embedder.model.pool([vectors[text] for text in wordings])).tolist())


class _Embedder:
    """A sentence model, with its vectors cached on disk by revision and text."""

    def __init__(self, name: str) -> None:
        from toolrelay.catalog.search.sentence_model import SentenceModel

        self.model = SentenceModel(name)
        self._cache = _open_cache()
        self.rows: list[Any] = []
        self.matrix: Any = None

    def cached(self, text: str) -> Any:
        import numpy

        key = hashlib.sha256(self.model.revision + text.encode()).digest()
        with suppress(sqlite3.Error):
            if row := self._cache.execute("SELECT vector FROM vectors WHERE key = ?", [key]).fetchone():
                return numpy.frombuffer(row[0], numpy.float32)
        vector = self.model.embed(text)
        with suppress(sqlite3.Error):  # A full disk costs only time.
            self._cache.execute("INSERT OR IGNORE INTO vectors VALUES (?, ?)", [key, vector.tobytes()])
        return vector


@cache
def _load(model: str) -> _Embedder:
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # numpy reads it at import, and would otherwise take every core.
    try:
        embedder = _Embedder(model)
        embedder.model.embed("a test")
    except Exception as error:  # Each library has errors of its own.
        raise CallFailed(Outcome.INTERNAL_ERROR, f"{type(error).__name__}: {error}") from None
    return embedder


def _open_cache() -> sqlite3.Connection:
    """In memory where the user's cache folder cannot be written."""
    try:
        return _connect(platformdirs.user_cache_path("toolrelay", ensure_exists=True) / "embeddings.sqlite")
    except (OSError, sqlite3.Error):
        return _connect(":memory:")


def _connect(path: Path | str) -> sqlite3.Connection:
    connection = sqlite3.connect(path, isolation_level=None)
    connection.executescript(
        "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
        "CREATE TABLE IF NOT EXISTS vectors (key BLOB PRIMARY KEY, vector BLOB)"
    )
    return connection
