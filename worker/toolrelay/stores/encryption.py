"""The encryption of the store's records: AES-256-GCM, under the first of several keys."""

import hashlib
import secrets
from collections.abc import Sequence

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from toolrelay.stores.records import StoreError

_KEY_ID_BYTES = 4
_NONCE_BYTES = 12


class Keyring:
    """The keys that open records. A sealed value is its key's id, a nonce and the ciphertext."""

    def __init__(self, keys: Sequence[bytes]) -> None:
        self._ciphers = {hashlib.sha256(key).digest()[:_KEY_ID_BYTES]: AESGCM(key) for key in keys}
        self._first = next(iter(self._ciphers))

    def seal(self, value: bytes, name: str) -> bytes:
        nonce = secrets.token_bytes(_NONCE_BYTES)
        return self._first + nonce + self._ciphers[self._first].encrypt(nonce, value, name.encode())

    def open(self, sealed: bytes, name: str) -> bytes:
        """Raises `StoreError`, also for a value that was sealed under another name."""
        if not (cipher := self._ciphers.get(sealed[:_KEY_ID_BYTES])):
            raise StoreError(
                "The store's record was encrypted with a key that is not in TOOLRELAY_ENCRYPTION_KEY. Add that key."
            )
        start = _KEY_ID_BYTES + _NONCE_BYTES
        try:
            return cipher.decrypt(sealed[_KEY_ID_BYTES:start], sealed[start:], name.encode())
        except (InvalidTag, ValueError):
            raise StoreError("The store's record does not open: it is damaged, or belongs to another owner.") from None

    def is_under_first_key(self, sealed: bytes) -> bool:
        return sealed.startswith(self._first)
