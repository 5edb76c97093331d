"""Node, and the npm packages that tests run."""

import os
import shutil
import subprocess
from pathlib import Path

import filelock
import platformdirs
import pytest

from toolrelay.core.errors import ToolrelayError
from toolrelay.local.install import find_or_install

_INSTALL = ("npm", "install", "--prefer-offline", "--ignore-scripts", "--no-package-lock", "--no-audit", "--no-fund")


def find_node():
    """The machine's own, or else conda-forge's. Skips the test where neither can be had, except in CI."""
    if shutil.which("npm") and (node := shutil.which("node")):
        return Path(node)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATH", "")  # Debian's nodejs comes without npm.
        try:
            return find_or_install("node", ">=20", package="nodejs")
        except ToolrelayError as error:
            if os.environ.get("REQUIRE_NODE"):
                raise
            pytest.skip(f"needs Node 20 with npm: {error}")


def npm_install(folder, *packages):
    """With no packages, those of the folder's package.json."""
    variables = os.environ | {"PATH": f"{find_node().parent}{os.pathsep}{os.environ['PATH']}"}
    command = [*_INSTALL, "--no-update-notifier", "--prefix", folder, *packages]
    subprocess.run(command, cwd=folder, env=variables, check=True)


def npm_package(name, version):
    """The folder whose node_modules holds this package. It is installed once for the machine."""
    folder = platformdirs.user_cache_path("toolrelay") / "npm" / f"{name.replace('/', '-')}-{version}"
    folder.mkdir(parents=True, exist_ok=True)
    with filelock.FileLock(folder / "install.lock"):
        if not (folder / "installed").exists():
            npm_install(folder, f"{name}@{version}")
            (folder / "installed").touch()
    return folder
