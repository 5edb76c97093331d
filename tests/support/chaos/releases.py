"""The first release's source, for a fleet in the middle of an upgrade."""

import shutil
import subprocess
from pathlib import Path

_COMMIT = "e777c9b"
_ROOT = Path(__file__).parents[3]


class Unavailable(Exception):
    """The first release is not on this machine."""


def first_release(scratch, python_path=None):
    """The folder that holds its package: the one given, or one taken from git's history into `scratch`."""
    if python_path:
        if not (python_path / "toolrelay" / "__main__.py").is_file():
            raise Unavailable(f"{python_path} holds no package 'toolrelay'. In a checkout, name the folder 'worker'.")
        return python_path
    archive = scratch / "release.zip"
    try:
        subprocess.run(["git", "archive", "-o", archive, _COMMIT, "worker"], cwd=_ROOT, check=True, capture_output=True)
    except (OSError, subprocess.CalledProcessError):
        raise Unavailable(f"git cannot find the first release, {_COMMIT}. Fetch it, or give --release-path.") from None
    shutil.unpack_archive(archive, scratch)
    return scratch / "worker"
