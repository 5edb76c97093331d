"""Writes the YAML of a file that a person is going to edit."""

import textwrap
from typing import Any

import yaml_rs


def format_yaml(keys: dict[str, Any]) -> str:
    return yaml_rs.dumps(keys).removeprefix("---\n") + "\n"


def commented(text: str) -> str:
    return textwrap.indent(text, "# ")
