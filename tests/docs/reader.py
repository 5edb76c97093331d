"""Follows a guide as its reader would.

A block that starts with `# FILE` is saved, and one with `# Add to FILE` is appended. The commands of a `console` block
are run, and have to print what it shows, where `…` stands for any text. A `sh` block is not run.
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

    async def follow(self, name, replacements):
        """The replacements point the page at mocks."""
        text = page(f"docs/{name}.md")
        for shown, real in replacements.items():
            text = text.replace(shown, real)
        for language, block in re.findall(r"^```(\w+)\n(.*?)^```", text, re.MULTILINE | re.DOTALL):
            if file := re.match(r"# (Add to )?(\S+\.\w+)\n", block):
                Path(file[2]).parent.mkdir(exist_ok=True)
                with Path(file[2]).open("a" if file[1] else "w") as saved:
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
