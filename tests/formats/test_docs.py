import json
import re
from pathlib import Path

from tests.support.processes import toolrelay

PAGE = Path(__file__).parents[2] / "docs/formats.md"


async def test_the_examples_on_the_formats_page_give_what_it_shows(api, agent, start_worker, tmp_path):
    turn, reply, keys, command, tools, request = re.findall(r"```\w+\n(.*?)```", PAGE.read_text(), re.DOTALL)
    (folder := tmp_path / "functions").mkdir()
    (folder / "find.yaml").write_text(keys.replace("https://api.store.example", api.url))
    api.on("/products", [{"id": 7}])
    await start_worker(FUNCTIONS=folder)

    assert (await agent.ask(turn.encode())).body == json.loads(reply)
    assert (await agent.ask(request.encode(), type="list_tools")).body == json.loads(tools)
    printed = await toolrelay(*command.split()[1:], cwd=tmp_path)
    assert (printed.json, printed.err) == (json.loads(tools), "1 tool, 0.3 KB.\n")
