"""The embedding model. It runs in a helper process, which alone loads its libraries."""

import hashlib
import sqlite3
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import platformdirs

from toolrelay.core.outcomes import CallFailed, Outcome

LIBRARIES = ("huggingface_hub", "numpy", "onnxruntime", "tokenizers")

_WEIGHTS = ("onnx/model_quantized.onnx", "model_quantized.onnx", "onnx/model.onnx", "model.onnx")
_MAX_TOKENS = 128


def set_texts(model: str, start: int, texts: list[str]) -> None:
    """Replaces the texts that queries are compared with, from `start` on."""
    embedder = _load(model)
    embedder.rows[start:] = map(embedder.cached, texts)
    embedder.matrix = None


def similarities(model: str, query: str) -> list[float]:
    """The query's cosine with each text."""
    import numpy

    embedder = _load(model)
    if embedder.matrix is None:
        embedder.matrix = numpy.stack(embedder.rows)
    return list((embedder.matrix @ embedder.embed(query)).tolist())


class _Embedder:
    """A sentence model in ONNX, with its vectors cached on disk by model and text."""

    def __init__(self, weights: Path, vocabulary: Path) -> None:
        import onnxruntime  # type: ignore[import-untyped]
        from tokenizers import Tokenizer, Truncation

        tokenizer = Tokenizer.from_file(vocabulary)
        tokenizer.padding, tokenizer.truncation = None, Truncation(max_length=_MAX_TOKENS)
        self._tokenizer = tokenizer.compile()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self._session = onnxruntime.InferenceSession(weights, options, providers=["CPUExecutionProvider"])
        self._revision = hashlib.sha256(weights.read_bytes() + vocabulary.read_bytes()).digest()
        self._cache = _open_cache()
        self.rows: list[Any] = []
        self.matrix: Any = None

    def embed(self, text: str) -> Any:
        """One at a time: in a quantised model, a text's vector would depend on the rest of its batch."""
        import numpy

        ids = numpy.array([self._tokenizer.encode(text).ids], dtype=numpy.int64)
        given = {"input_ids": ids, "attention_mask": numpy.ones_like(ids), "token_type_ids": numpy.zeros_like(ids)}
        output = self._session.run(None, {each.name: given[each.name] for each in self._session.get_inputs()})[0][0]
        vector = numpy.atleast_2d(output).mean(axis=0, dtype=numpy.float32)
        return vector / (numpy.linalg.norm(vector) or 1)

    def cached(self, text: str) -> Any:
        import numpy

        key = hashlib.sha256(self._revision + text.encode()).digest()
        with suppress(sqlite3.Error):
            if row := self._cache.execute("SELECT vector FROM vectors WHERE key = ?", [key]).fetchone():
                return numpy.frombuffer(row[0], numpy.float32)
        vector = self.embed(text)
        with suppress(sqlite3.Error):  # A full disk costs only time.
            self._cache.execute("INSERT OR IGNORE INTO vectors VALUES (?, ?)", [key, vector.tobytes()])
        return vector


@cache
def _load(model: str) -> _Embedder:
    try:
        embedder = _Embedder(_find(model, _WEIGHTS), _find(model, ("tokenizer.json",)))
        embedder.embed("a test")
    except Exception as error:  # Each library has errors of its own.
        raise CallFailed(Outcome.INTERNAL_ERROR, f"{type(error).__name__}: {error}") from None
    return embedder


def _find(model: str, names: tuple[str, ...]) -> Path:
    """The first of these files that the folder or the hub's repository has."""
    from huggingface_hub import hf_hub_download

    is_folder = Path(model).is_dir()
    for name in names:
        if is_folder and (path := Path(model, name)).is_file():
            return path
        if not is_folder:
            with suppress(Exception):
                return Path(hf_hub_download(model, name))
    where = "the folder has" if is_folder else "it is no folder, and the model hub gave"
    raise FileNotFoundError(f"{where} no {' or '.join(names)}. Name a sentence model in ONNX.")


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
