"""How long commands take, against a Python that only imports the libraries which each needs."""

import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from statistics import median

import orjson

from bench.harness import Harness
from bench.report import goal_at_most, print_rows
from bench.workload import Workload, catalog
from toolrelay.core.errors import ToolrelayError

FUNCTIONS = 10
# Named here, not found by watching the command: an import that it does not need must count against it.
FOR_HELP = "typer"
FOR_CHECK = f"{FOR_HELP}, jiter, jsonschema_rs, orjson, pydantic_settings, rich.console, yarl"
FOR_CALL = f"{FOR_HELP}, ahocorasick_rs, aiohttp, jiter, jsonschema_rs, orjson, pydantic_settings, structlog, uvloop"


@dataclass(frozen=True)
class Command:
    arguments: tuple[str, ...]
    libraries: str
    is_right: Callable[[str], bool]


async def run(harness: Harness, calls: int, rounds: int) -> None:
    call, repeats = Workload(1).call(0), 2 * rounds + 1
    commands = (
        Command(("--help",), FOR_HELP, lambda output: "Usage: toolrelay" in output),
        Command(("check",), FOR_CHECK, lambda output: f"{FUNCTIONS} functions" in output),
        Command(("tools", "--format", "openai"), FOR_CHECK, lambda output: len(orjson.loads(output)) == FUNCTIONS),
        Command(("mcp",), f"{FOR_CALL}, mcp.server", lambda output: not output),  # It ends with its input.
        Command(
            ("call", call.name, orjson.dumps(call.arguments).decode()),
            FOR_CALL,
            lambda output: call.accepts(orjson.loads(output)),
        ),
    )
    with harness.api() as api_url:
        harness.write_catalog(catalog(api_url, FUNCTIONS))
        times = {command.arguments[0]: _measure(harness, command, repeats) for command in commands}

    rows = ((name, f"{own * 1000:.0f}", f"{imports * 1000:.0f}") for name, (own, imports) in times.items())
    title = f"From launch to exit, on {FUNCTIONS} functions, medians of {repeats}"
    print_rows(title, ("toolrelay", "ms", "its libraries alone, ms"), rows)
    for name, (own, imports) in times.items():
        goal_at_most(2, own / imports, f"times the imports for {name}")


def _measure(harness: Harness, command: Command, repeats: int) -> tuple[float, float]:
    own, imports = [], []
    for _ in range(repeats):
        own.append(_seconds(harness, ("-m", "toolrelay", *command.arguments), command.is_right))
        imports.append(_seconds(harness, ("-c", f"import {command.libraries}"), lambda output: not output))
    return median(own), median(imports)


def _seconds(harness: Harness, arguments: tuple[str, ...], is_right: Callable[[str], bool]) -> float:
    environment = harness.environment(FUNCTIONS=harness.functions)
    environment.pop("PYTHONDONTWRITEBYTECODE", None)  # An installed package has its bytecode.
    started = time.perf_counter()
    command = [sys.executable, *arguments]
    done = subprocess.run(command, input="", env=environment, capture_output=True, text=True, timeout=60)
    seconds = time.perf_counter() - started
    if done.returncode or not is_right(done.stdout):
        raise ToolrelayError(f"python {' '.join(arguments)} went wrong:\n{done.stdout}{done.stderr}")
    return seconds
