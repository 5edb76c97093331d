"""Encryption keys as text: 32 random bytes in base64."""

import base64
import re
import secrets

from toolrelay.core.text import comma_separated


def new_key() -> str:
    return base64.b64encode(secrets.token_bytes(32)).decode()


def read_keys(text: str) -> list[bytes]:
    """Raises `ValueError`, which never shows a key."""
    keys = comma_separated(text)
    if not keys or not all(re.fullmatch(r"[A-Za-z0-9+/_-]{43}=", key) for key in keys):
        raise ValueError("it should be one or more keys from `toolrelay keygen`, with commas between them")
    return [base64.urlsafe_b64decode(key) for key in keys]
