"""The examples of the page on MCP servers."""

import json

import pytest
import yaml_rs

from tests.support import scripted_mcp
from tests.support.docs import blocks, output_of, page
from toolrelay.backends.mcp.spec import McpServer
from toolrelay.catalog.apis import check_entries
from toolrelay.functions.spec import keys_of

PAGE = "docs/mcp-servers.md"


def test_its_apis_are_valid_and_it_has_every_key():
    entries = check_entries([yaml_rs.loads(text) for text in blocks(PAGE, "yaml")])
    assert [(entry.errors, entry.is_active) for entry in entries] == [([], True)] * 2
    assert [key for key in ("mcp", "tool", *keys_of(McpServer)) if f"`{key}`" not in page(PAGE)] == []


@pytest.mark.slow
async def test_its_commands_import_a_server_and_call_its_tool(tmp_path):
    greet = {"name": "greet", "inputSchema": {"type": "object", "properties": {"name": {"type": "string"}}}}
    script = f"import os, runpy\nos.environ['PAGES'] = {json.dumps([[greet]])!r}\n"
    (tmp_path / "server.py").write_text(f"{script}runpy.run_path({scripted_mcp.__file__!r}, run_name='__main__')")
    printed = await output_of("sh", "-ec", blocks(PAGE, "sh")[0], cwd=tmp_path)
    assert "Imported 1 of 1 tool" in printed
    assert printed.endswith('{"name": "Ada"}\n')
