"""The code on the client's and the frameworks' pages runs as it is written."""

import ast
import inspect
import json
import re
from pathlib import Path

from tests.support import function, parameter
from tests.support.api import open_api
from tests.support.catalog import write_functions
from tests.support.fleet import in_background
from tests.support.model import Say

DOCS = Path(__file__).parents[2] / "docs"


async def run_page(name):
    names = {"ask_user": lambda _name, _arguments: True}
    for block in re.findall(r"```python\n(.*?)```", (DOCS / name).read_text(), re.DOTALL):
        running = eval(compile(block, name, "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT), names)
        if inspect.isawaitable(running):
            await running
    return names


async def test_the_pages_code_runs(model, start_worker, broker, queue, tmp_path, monkeypatch):
    with in_background(open_api()) as api:  # SyncClient blocks this loop.
        product = api.on("/products/7", {"name": "Dune"}).replace("/products/7", "/products/{{id}}")
        order = parameter("order", "integer")
        functions = [
            function("getProduct", product, parameter("id", "integer")),
            function("refund", api.url + "/refunds/{{order}}", order, method="POST", approval=True),
        ]
        await start_worker(FUNCTIONS=write_functions(tmp_path / "functions", functions))
        monkeypatch.chdir(tmp_path)
        monkeypatch.setenv("TOOLRELAY_AMQP_URL", broker.url)
        monkeypatch.setenv("TOOLRELAY_QUEUE", queue)
        looking = Say(calls=[("getProduct", {"id": 7})])

        model.will(looking)
        assert json.loads((await run_page("client.md"))["messages"][-1]["output"]) == {"name": "Dune"}

        model.will(*[looking, "9.90."] * 3, Say(calls=[("refund", {"order": 12})]), "Refunded.")
        assert (await run_page("frameworks.md"))["result"].output == "Refunded."
        assert api.paths() == [*["/products/7"] * 5, "/refunds/12"]
