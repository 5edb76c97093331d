"""Atomic file writes: a reader, or a crash, finds all of the old file or all of the new."""

import os
import secrets
import stat
import sys
from contextlib import suppress
from pathlib import Path


def replace_file(target: Path, data: bytes, new_mode: int = 0o666, *, sync: bool = True) -> None:
    """A file keeps its owner, its mode and its write protection. A link is replaced, not written through."""
    temporary = target.with_name(f".toolrelay-{secrets.token_hex(8)}")  # The dot hides it from catalogs.
    try:
        with open(temporary, "xb", opener=lambda path, flags: os.open(path, flags, new_mode)) as file:
            if target.is_file() and not target.is_symlink():
                _copy_permissions(target, file.fileno())
            file.write(data)
            if sync:
                file.flush()
                os.fsync(file.fileno())
        temporary.replace(target)
    finally:
        with suppress(OSError):
            temporary.unlink()


def _copy_permissions(original: Path, descriptor: int) -> None:
    with original.open("r+b") as file:  # Fails on a protected file, which a rename alone would not.
        status = os.fstat(file.fileno())
    if sys.platform != "win32":  # There, a file takes its rights from its folder.
        with suppress(PermissionError):  # Only root may give a file away.
            os.fchown(descriptor, status.st_uid, status.st_gid)
        os.fchmod(descriptor, stat.S_IMODE(status.st_mode))
