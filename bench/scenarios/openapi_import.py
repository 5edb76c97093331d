"""How long `import openapi` takes, from launch to exit.

It times a generated document, and the public ones too if TOOLRELAY_TEST_CORPUS names their folder.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median
from typing import Any

import orjson

from bench.harness import Harness
from bench.report import goal_at_most, print_rows
from toolrelay.core.errors import ToolrelayError

OPERATIONS = 420


async def run(harness: Harness, calls: int, rounds: int) -> None:
    documents = {"generated": harness.folder / "generated-api.json"}
    documents["generated"].write_bytes(orjson.dumps(_document(), option=orjson.OPT_INDENT_2))
    if corpus := os.environ.get("TOOLRELAY_TEST_CORPUS"):
        documents |= {path.parent.name: path for path in sorted(Path(corpus).glob("openapi/*/*.[jy]*"))}
    rows, slowest = [], 0.0
    for name, path in documents.items():
        times, counts = zip(*(_import(path, harness.folder) for _ in range(rounds)), strict=True)
        rows.append((name, f"{path.stat().st_size / 1e6:.1f}", str(counts[0]), f"{median(times):.2f}"))
        slowest = max(slowest, median(times))
    print_rows(f"Importing an OpenAPI document, medians of {rounds}", ("document", "MB", "functions", "s"), rows)
    goal_at_most(3, slowest, "s for the slowest import")


def _import(document: Path, folder: Path) -> tuple[float, int]:
    """The seconds, and the functions written."""
    with tempfile.TemporaryDirectory(dir=folder) as out:
        command = [sys.executable, "-m", "toolrelay", "import", "openapi", str(document), "--out", out]
        started = time.perf_counter()
        done = subprocess.run(command, capture_output=True, text=True, timeout=120)
        seconds, written = time.perf_counter() - started, len(list(Path(out).glob("*.json")))
    if done.returncode or not _is_complete(done.stdout, written):
        raise ToolrelayError(f"{document} was not imported in full:\n{done.stdout}{done.stderr}")
    return seconds, written


def _is_complete(report: str, written: int) -> bool:
    """Only an operation that no function can stand for may be missing, as a few of Elasticsearch's are."""
    if f"Imported {written} of {written} " in report:
        return True
    skipped = report.partition("\nSkipped\n")[2].partition("\n\n")[0].splitlines()
    causes = {line.rpartition(": ")[2] for line in skipped}
    return f"Imported {written} of " in report and causes == {"the body cannot be sent with a GET."}


def _document() -> dict[str, Any]:
    """Stands in for Stripe's: as many operations and bytes, most of them in responses. Its schemas are circular."""

    def reference(number: int) -> dict[str, str]:
        return {"$ref": f"#/components/schemas/Thing{number}"}

    def schema(number: int, size: int) -> dict[str, Any]:
        text = "<p>What a <code>thing</code> of this kind holds, as <a href='/docs'>the guide</a> explains it.</p>"
        fields = {
            f"field{at}": {"type": "string", "maxLength": 5000, "description": f"{number}.{at} {text}"}
            for at in range(size)
        }
        return {"properties": fields | {"parent": reference(number), "kind": reference(number % 10)}}

    def operation(number: int) -> dict[str, Any]:
        return {
            "parameters": [{"name": "id", "in": "path", "required": True, "schema": {"type": "string"}}],
            "requestBody": {"content": {"application/json": {"schema": reference(number)}}},
            "responses": {"200": {"content": {"application/json": {"schema": schema(number, 22)}}}},
        }

    return {
        "openapi": "3.0.3",
        "servers": [{"url": "https://api.things.example"}],
        "paths": {f"/things{number}/{{id}}": {"post": operation(number)} for number in range(OPERATIONS)},
        "components": {"schemas": {f"Thing{number}": schema(number, 10) for number in range(OPERATIONS)}},
    }
