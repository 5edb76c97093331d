"""The TLS context, which alone decides which certificates are trusted."""

import ssl
from functools import cache
from pathlib import Path

from toolrelay.core.errors import ToolrelayError


@cache
def verifying_context(ca_file: Path | None) -> ssl.SSLContext:
    """The one that every connection without a client certificate shares."""
    return new_verifying_context(ca_file)


def new_verifying_context(ca_file: Path | None) -> ssl.SSLContext:
    """Trusts the system's authorities, and those in `ca_file` besides."""
    context = ssl.create_default_context()
    if ca_file:
        try:
            context.load_verify_locations(ca_file)
        except OSError:
            raise ToolrelayError(f"{ca_file} holds no certificate. TOOLRELAY_CA_FILE takes a PEM file.") from None
    return context
