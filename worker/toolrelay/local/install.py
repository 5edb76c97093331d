"""The installer of servers' programs: the one on the PATH is used, else a cached copy from conda-forge."""

import asyncio
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path

import filelock
import platformdirs

from toolrelay.core.errors import ToolrelayError

CHANNEL = "conda-forge"
# Written last, so a folder without it is an install that was interrupted.
_COMPLETE = ".complete"
_OWN_BROKER = "give `toolrelay run` a RabbitMQ of your own with --amqp-url"


def find_or_install(program: str, versions: str, package: str | None = None) -> Path:
    """The path of `program`. `versions` is a range, such as `>=4,<5`. The package has its name, unless it is given."""
    if sys.platform == "win32":
        raise ToolrelayError(f"Private servers need Linux or macOS. On Windows, run this in WSL, or {_OWN_BROKER}.")
    if on_path := shutil.which(program):
        return Path(on_path).absolute()
    prefix = platformdirs.user_cache_path("toolrelay") / (package or program)
    executable = prefix / "bin" / program
    if not _is_installed(prefix):
        _install_in_child(prefix, versions)
    return executable


def _is_installed(prefix: Path) -> bool:
    return (prefix / _COMPLETE).exists() and (prefix / "bin").is_dir()


def _install_in_child(prefix: Path, versions: str) -> None:
    if not find_spec("rattler"):
        raise ToolrelayError(
            f"{prefix.name} is not on the PATH, and py-rattler, which would install it, is missing (the container "
            f"image leaves it out). Run `pip install py-rattler`, put {prefix.name} on the PATH, or {_OWN_BROKER}."
        )
    # The caller may have an event loop running, and should not keep the solver's threads and memory.
    child = subprocess.run([sys.executable, "-m", __name__, prefix, versions], stdout=subprocess.PIPE, text=True)
    if child.returncode != 0:
        cause = child.stdout.strip() or f"the installer ended with status {child.returncode}"
        raise ToolrelayError(
            f"{prefix.name} is not on the PATH, and installing it from {CHANNEL} into {prefix} failed: {cause}\n"
            f"The first run needs the network and a folder that it can write to. Check both and try again, "
            f"or install {prefix.name} with your system's package manager and put it on the PATH."
        )


def _install(prefix: Path, versions: str) -> None:
    with _install_lock(prefix.parent):
        if _is_installed(prefix):
            return
        _print_progress(f"Installing {prefix.name} from {CHANNEL} into {prefix} (first run only)")
        if prefix.exists():
            shutil.rmtree(prefix)
        asyncio.run(_solve_and_link(prefix, versions))
        (prefix / _COMPLETE).touch()
        _print_progress(f"Installed {prefix.name}")


@contextmanager
def _install_lock(cache: Path) -> Iterator[None]:
    cache.mkdir(parents=True, exist_ok=True)
    lock = filelock.FileLock(cache / "install.lock")
    try:
        held = lock.acquire(blocking=False)
    except filelock.Timeout:
        _print_progress("Waiting for another toolrelay to finish installing")
        held = lock.acquire()
    with held:
        yield


async def _solve_and_link(prefix: Path, versions: str) -> None:
    import rattler

    # rattler draws its bars only on a terminal; the plain lines are for logs.
    downloads = prefix.parent / "downloads"
    packages = await rattler.solve(
        [CHANNEL],
        [f"{prefix.name} {versions}"],
        gateway=rattler.Gateway(cache_dir=downloads / "index", show_progress=True),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    _print_progress(f"Fetching {len(packages)} packages, {sum(package.size or 0 for package in packages) / 1e6:.0f} MB")
    await rattler.install(packages, prefix, cache_dir=downloads / "packages", show_progress=True)


def _print_progress(progress: str) -> None:
    print(progress, file=sys.stderr, flush=True)


def _main() -> int:
    try:
        _install(Path(sys.argv[1]), sys.argv[2])
    except KeyboardInterrupt:
        return 130
    except Exception as error:  # rattler's errors share no base class.
        print(" ".join(str(error).split()), flush=True)
        return 1
    return 0


if __name__ == "__main__":
    # A usual exit can end in a segmentation fault while rattler's threads still run, after a successful install.
    os._exit(_main())
