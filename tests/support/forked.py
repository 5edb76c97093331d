"""Runs a command in a fork of a process that has toolrelay loaded, which saves most of its start-up.

It still has its own environment, folder, standard streams, signals and exit code.
"""

import asyncio
import atexit
import multiprocessing.connection
import os
import sys
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(["tests.support.preloaded"])


async def run_forked(arguments, stdin, cwd, variables):
    """The exit code, and the bytes of standard output and standard error."""
    with TemporaryDirectory() as folder:
        streams = [Path(folder, name) for name in ("in", "out", "err")]
        for path, content in zip(streams, (stdin, b"", b""), strict=True):
            path.write_bytes(content)
        process = _FORKS.Process(target=_command, args=(arguments, streams, cwd or Path.cwd(), variables))
        with chdir(Path(__file__).parents[2]):  # The fork server finds `tests` in the folder that it starts in.
            process.start()
        try:
            await asyncio.to_thread(multiprocessing.connection.wait, [process.sentinel])
        except BaseException:
            process.kill()
            raise
        finally:
            process.join()
        return process.exitcode, streams[1].read_bytes(), streams[2].read_bytes()


def _command(arguments, streams, cwd, variables):
    from toolrelay.cli import main

    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(variables)
    for number, path in enumerate(streams):
        os.dup2(os.open(path, os.O_WRONLY | os.O_APPEND if number else os.O_RDONLY), number)
    sys.stdin, sys.argv = os.fdopen(0, closefd=False), ["toolrelay", *arguments]
    try:
        main()
    finally:
        atexit._run_exitfuncs()  # multiprocessing skips them, and they flush the log.
