"""The manual's examples, and what a user of MCP is told."""

import pytest
import yaml_rs

from tests.support.docs import blocks, output_of, page
from toolrelay.backends.http.auth.connection import ConnectionSpec
from toolrelay.functions.spec import keys_of
from toolrelay.mcp.calls import CallRunner, ToolCall, as_result

PAGE = "docs/howto/user-accounts.md"


async def test_the_example_connects_and_calls(open_relay, provider):
    relay = await open_relay(yaml_rs.loads(blocks(PAGE, "yaml")[0].replace("https://crm.example", provider.url)))
    exec(blocks(PAGE, "python")[0], app := {})
    back = provider.agree(await app["start"](relay, "ada"), "ada")
    assert await app["done"](relay, "ada", back) == '{"user": "ada", "token": "[redacted]"}'
    assert [key for key in keys_of(ConnectionSpec) if f"`{key}`" not in page("docs/connections.md")] == []


@pytest.mark.slow
async def test_the_example_sets_up_a_store(tmp_path):
    printed = await output_of("sh", "-ec", blocks("docs/store.md", "sh")[0] + "toolrelay rekey", cwd=tmp_path)
    assert printed == "0 records under the first key.\n"


async def test_over_mcp_the_user_is_told_the_command(open_relay):
    runner = CallRunner(await open_relay(), {"actor": {"tenant": "Acme Ltd", "user": "ada"}})
    result = as_result(await runner.start(ToolCall("me", {})))
    assert result.is_error and '"api":"crm"' in result.content[0].text
    assert "`toolrelay connect crm --actor 'tenant=Acme Ltd' --actor user=ada`" in result.content[0].text
