"""The troubleshooting page has a row for every outcome and log event, and for no other."""

import ast
import re

import pytest

from tests.support.docs import ROOT, page
from toolrelay.core.outcomes import Outcome


def documented(heading):
    section = page("docs/troubleshooting.md").partition(f"\n## {heading}\n")[2].partition("\n## ")[0]
    first_cells = re.findall(r"^\| (.*?) \|", section, re.MULTILINE)
    return set(re.findall(r"`(.*?)`", " ".join(first_cells)))


def events_in(source):
    """An event's name is given to a logger, to a constant, or to the connection that logs it."""
    for node in ast.walk(ast.parse(source)):
        match node:
            case ast.Call(
                ast.Attribute(attr="info" | "warning" | "error") | ast.Name("ValkeyConnection"), values
            ) | ast.FunctionDef("__init__", ast.arguments(defaults=values)):
                yield from re.findall(r"'([a-z]+\.[a-z_]+)'", " ".join(map(ast.unparse, values)))
            case ast.Assign([ast.Name("_EVENT")], ast.Constant(event)):
                yield event


def test_every_failure_has_advice():
    assert documented("Outcome codes") == set(Outcome) - {Outcome.OK}


@pytest.mark.slow
def test_every_log_event_is_explained():
    sources = (ROOT / "worker" / "toolrelay").rglob("*.py")
    assert documented("Log events") == {event for path in sources for event in events_in(path.read_text())}
