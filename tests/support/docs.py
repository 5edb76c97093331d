"""Reads the examples out of the README and the manual, and runs them."""

import re
import shlex
import sys
from asyncio import create_subprocess_exec, subprocess
from pathlib import Path

from tests.support.processes import environment

ROOT = Path(__file__).parents[2]


def page(name):
    return (ROOT / name).read_text()


def blocks(name, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page(name), re.MULTILINE | re.DOTALL)


async def output_of(*command, cwd, stdin="", **variables):
    env = environment(**variables)
    env["PATH"] = f"{Path(sys.executable).parent}:{env['PATH']}"
    process = await create_subprocess_exec(*command, cwd=cwd, env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    output, _ = await process.communicate(stdin.encode())
    assert process.returncode == 0
    return output.decode()


def documented_permissions(queue="tool_calls"):
    """Each broker user's patterns for configuring, writing and reading."""
    lines = re.findall(r"rabbitmqctl set_permissions -p toolrelay (.*)", page("docs/deploying.md"))
    return {user: patterns for user, *patterns in (shlex.split(line.replace("tool_calls", queue)) for line in lines)}
