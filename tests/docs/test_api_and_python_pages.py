"""The examples of the pages on API definitions and Python functions."""

import json

import pytest

from tests.support.docs import blocks, output_of

pytestmark = pytest.mark.slow


async def test_the_api_and_its_function(tmp_path):
    (tmp_path / "functions").mkdir()
    for number, text in enumerate(blocks("docs/api-definitions.md", "yaml")):
        (tmp_path / "functions" / f"{number}.yaml").write_text(text)
    shown = json.loads(await output_of("sh", "-ec", blocks("docs/api-definitions.md", "sh")[0], cwd=tmp_path))
    assert shown["url"] == "https://staging.store.example/v1/refunds"
    assert shown["body"] == {"order": "A7", "reason": "requested_by_customer"}


async def test_the_python_function(tmp_path):
    (tmp_path / "shop.py").write_text(blocks("docs/python.md", "python")[0])
    printed = await output_of("sh", "-ec", blocks("docs/python.md", "sh")[0], cwd=tmp_path)
    assert printed.endswith('1 active, 0 errors, 0 warnings\n{"customer":"c7","credited":40,"by":"ada"}\n')
