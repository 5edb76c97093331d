"""Each example, with its real SDK or framework, a real worker and a scripted model."""

import asyncio
import json
import os
import runpy
import shutil
import signal
import subprocess
import sys
import uuid
from pathlib import Path

import pytest

from tests.support.fleet import in_background, running_worker
from tests.support.model import Say
from tests.support.node import find_node, npm_install
from toolrelay import Client
from toolrelay.local import store

EXAMPLES = Path(__file__).parents[2] / "examples" / "agents"
ANSWER = "Emma is in, and Dune costs 9.90."


@pytest.fixture(scope="module")
def served_store(broker):
    seen, queue = [], f"store-{uuid.uuid4().hex[:8]}"
    with (
        in_background(store.open_store(seen.append)) as variables,
        running_worker(store.FUNCTIONS, variables, AMQP_URL=broker.url, QUEUE=queue),
    ):
        yield seen, queue


@pytest.fixture
def check_conversation(served_store, broker, model, monkeypatch):
    seen, queue = served_store
    seen.clear()
    monkeypatch.setenv("TOOLRELAY_AMQP_URL", broker.url)
    monkeypatch.setenv("TOOLRELAY_QUEUE", queue)
    model.will(
        Say("One moment.", [("createProduct", {"name": "Emma", "price": -1}), ("getProduct", {"id": 1})]),
        Say(calls=[("createProduct", {"name": "Emma", "price": 12.5, "tags": None})]),
        ANSWER,
    )

    def check(printed):
        assert printed == ANSWER + "\n"
        assert seen == ["GET /products/1  -> 200", 'POST /products {"name":"Emma","price":12.5}  -> 201']
        first, second, third = (json.dumps(request).replace("\\", "") for request in model.requests)
        assert "The price in euros" in first
        assert "apiKey" not in first
        assert "invalid_arguments" in second
        assert '{"id":1,"name":"Dune","price":9.90}' in second
        assert ',"name":"Emma","price":12.5}' in third

    return check


@pytest.mark.parametrize("example", sorted(path.name for path in EXAMPLES.glob("*_*.py")))
async def test_a_python_agent_mends_a_bad_call_and_answers(example, check_conversation, capsys):
    await asyncio.to_thread(runpy.run_path, str(EXAMPLES / example), run_name="__main__")
    check_conversation(capsys.readouterr().out)


async def test_the_node_agent_mends_a_bad_call_and_answers(check_conversation, tmp_path):
    node = find_node()
    folder = shutil.copytree(EXAMPLES / "node", tmp_path / "node", ignore=shutil.ignore_patterns("node_modules"))
    await asyncio.to_thread(npm_install, folder)
    check_conversation(await asyncio.to_thread(subprocess.check_output, [node, folder / "agent.js"], text=True))


@pytest.mark.starts_broker
async def test_the_shop_serves_the_examples_until_ctrl_c():
    shop = await asyncio.create_subprocess_exec(
        sys.executable, EXAMPLES / "shop.py", stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, process_group=0
    )
    try:
        url = await anext(line.split(b"=")[1] async for line in shop.stderr if line.startswith(b"TOOLRELAY_AMQP_URL="))
        assert (await shop.stderr.readline()).startswith(b"The console is at http://127.0.0.1:")
        async with Client(url.decode().strip()) as relay:
            assert (await relay.call("getProduct", {"id": 1})).json()["name"] == "Dune"
    finally:
        os.killpg(shop.pid, signal.SIGINT)
        _, errors = await shop.communicate()
    assert (shop.returncode, errors) == (0, b"")
