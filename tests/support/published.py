"""The files that the project publishes, and its pages' examples."""

import json
import re
from functools import cache
from pathlib import Path

import jsonschema_rs

ROOT = Path(__file__).parents[2]
DEPLOY, SCHEMAS = ROOT / "deploy", ROOT / "schemas"


def published(name):
    return json.loads((SCHEMAS / name).read_text())


def validator(schema):
    return jsonschema_rs.Draft7Validator(schema, offline=True, validate_formats=True)


@cache
def schema_for(subject):
    return validator(published(f"{subject}.schema.json"))


def code_blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.DOTALL | re.MULTILINE)


def shown_output(command):
    """What docs/status-and-report.md shows under this command."""
    blocks = [block.partition("\n") for block in code_blocks("docs/status-and-report.md", "console")]
    return next(output for first, _, output in blocks if first == f"$ {command}")
