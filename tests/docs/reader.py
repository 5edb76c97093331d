"""Follows a guide as its reader would.

A block whose first line is a comment with a file's name is saved, or with "Add to", appended. The commands of a `console`
block are run, and have to print what it shows, where `…` stands for any text. A `sh` block is not run.
"""

import asyncio
import io
import os
import re
import runpy
import shlex
import sys
from contextlib import redirect_stdout
from pathlib import Path

from tests.support.docs import output_of, page
from tests.support.forked import run_forked


class Reader:
    def __init__(self, monkeypatch):
        self._monkeypatch = monkeypatch

    async def follow(self, name, hosts):
        """`hosts` maps the page's addresses to those of mocks."""
        text = page(f"docs/{name}.md")
        for shown, real in hosts.items():
            text = text.replace(shown, real)
        for language, block in re.findall(r"^```(\w+)\n(.*?)^```", text, re.MULTILINE | re.DOTALL):
            if file := re.match(r"# (Add to )?(\S+\.\w+)\n", block):
                Path(file[2]).parent.mkdir(exist_ok=True)
                with open(file[2], "a" if file[1] else "w") as saved:
                    saved.write(block)
            elif language == "console":
                for command, shown in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", block, re.MULTILINE):
                    printed = await self.run(command)
                    pattern = ".*".join(map(re.escape, shown.strip().split("…")))
                    assert re.fullmatch(pattern, printed.strip(), re.DOTALL), f"{command} printed:\n{printed}"

    async def run(self, command):
        match shlex.split(command):
            case ["export", *settings]:
                for setting in settings:
                    self._monkeypatch.setenv(*setting.split("=", 1))
                return ""
            case ["toolrelay", *arguments]:
                code, out, err = await run_forked(arguments, b"", Path.cwd(), dict(os.environ))
                assert (code != 0) == out.startswith(b'{"error"'), err.decode()
                return out.decode()
            case ["python", *arguments]:
                self._monkeypatch.setattr(sys, "argv", arguments)
                with redirect_stdout(io.StringIO()) as printed:
                    await asyncio.to_thread(runpy.run_path, arguments[0], run_name="__main__")
                return printed.getvalue()
        return await output_of("sh", "-ec", command, cwd=Path.cwd())
