"""Client certificates: a function's `tls`, and the TLS context that presents each."""

import asyncio
import os
import secrets
import ssl
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from toolrelay.backends.http.auth import pem
from toolrelay.core.tls import new_verifying_context
from toolrelay.functions.fields import SpecModel
from toolrelay.functions.spec import Parameter
from toolrelay.functions.templates import Template
from toolrelay.functions.values import Values, compile_text, plain_text

_MAX_CONTEXTS = 256
"""Each holds its own copy of the system's authorities."""


class Tls(SpecModel):
    """The keys under `tls`."""

    cert: str
    """The client certificate in PEM, then any intermediates, as the placeholder of a secret."""
    key: str
    """Its private key in PEM, as the placeholder of a secret."""

    @property
    def templates(self) -> list[Template]:
        return [Template.parse(self.cert), Template.parse(self.key)]


class _Loaded(NamedTuple):
    context: ssl.SSLContext
    expires_at: float


class _Unusable(NamedTuple):
    key: str
    why: str


class Certificates:
    """One TLS context for each certificate. The pools keep the connections of each context apart."""

    def __init__(self, ca_file: Path | None) -> None:
        self._ca_file = ca_file
        self._loading = lru_cache(_MAX_CONTEXTS)(self._start_loading)

    async def context_for(self, tls: Tls, parameters: dict[str, Parameter], values: Values) -> ssl.SSLContext:
        """Raises `CallFailed`."""
        renderers = (compile_text(each, parameters, plain_text) for each in tls.templates)
        loading = self._loading(*(render(values, {}) or "" for render in renderers))
        try:
            loaded = await asyncio.shield(loading)
        except OSError:
            self._loading.cache_clear()  # Such as a lack of file descriptors, which passes.
            raise
        if isinstance(loaded, _Loaded) and loaded.expires_at < time.time():
            day = datetime.fromtimestamp(loaded.expires_at, UTC).date()
            loaded = _Unusable("cert", f"is a certificate that expired on {day}")
        if isinstance(loaded, _Unusable):
            raise pem.unusable(f"tls.{loaded.key}", getattr(tls, loaded.key), parameters, loaded.why)
        return loaded.context

    def _start_loading(self, cert: str, key: str) -> "asyncio.Future[_Loaded | _Unusable]":
        return asyncio.get_running_loop().run_in_executor(None, _load, cert, key, self._ca_file)


def _load(cert: str, key: str, ca_file: Path | None) -> _Loaded | _Unusable:
    from cryptography.hazmat.primitives.serialization import BestAvailableEncryption, Encoding, PrivateFormat
    from cryptography.x509 import load_pem_x509_certificates

    try:
        chain = load_pem_x509_certificates(pem.pem_bytes(cert))
    except ValueError:
        return _Unusable("cert", "is no certificate in PEM, or a malformed one")
    try:
        private_key = pem.private_key(key)
    except ValueError as why:
        return _Unusable("key", str(why))
    if private_key.public_key() != chain[0].public_key():
        return _Unusable("key", "is a private key that does not match the certificate")
    password = secrets.token_hex().encode()
    sealed_key = private_key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, BestAvailableEncryption(password))
    context = new_verifying_context(ca_file)
    try:
        with _as_file(sealed_key + b"".join(each.public_bytes(Encoding.PEM) for each in chain)) as path:
            context.load_cert_chain(path, password=password)
    except ssl.SSLError as error:
        return _Unusable("cert", f"is a certificate that OpenSSL refuses ({error.reason})")
    return _Loaded(context, chain[0].not_valid_after_utc.timestamp())


@contextmanager
def _as_file(data: bytes) -> Iterator[Path]:
    """`ssl` reads keys only from files. Where no file can live in memory, a crash leaves a key without its password."""
    if sys.platform == "linux" and hasattr(os, "memfd_create"):
        with os.fdopen(os.memfd_create("certificate"), "wb", buffering=0) as file:
            file.write(data)
            yield Path(f"/proc/self/fd/{file.fileno()}")
    else:
        with tempfile.TemporaryDirectory() as folder:
            (path := Path(folder, "certificate.pem")).write_bytes(data)
            yield path
