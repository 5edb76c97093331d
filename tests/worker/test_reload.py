import asyncio
import json
import os
import shutil

from tests.support import function, parameter, plain_call, until
from tests.support.api import held_until
from tests.support.catalog import write_functions
from tests.support.processes import toolrelay
from toolrelay import Client


async def test_a_changed_catalog_is_reloaded_and_a_running_call_ends_on_the_old_one(api, agent, start_worker, tmp_path):
    release, folder = asyncio.Event(), tmp_path / "functions"
    slow = function("f", api.on("/old", held_until(release, {"version": "old"})))
    worker = await start_worker(FUNCTIONS=write_functions(folder, [slow]))
    await agent.publish([plain_call("f"), plain_call("f")])
    await until(lambda: api.requests)

    (folder / "broken.yaml").write_text("name: [")
    write_functions(folder, [function("f", api.on("/new", {"version": "new"}))])
    assert "broken.yaml" in (await worker.logged("function.inactive"))["file"]

    async def is_new():
        return (await agent.ask(plain_call("f"))).body["content"] == '{"version":"new"}'

    await worker.logged("catalog.loaded", 2)
    assert await is_new()
    release.set()
    assert [item["content"] for item in (await agent.take()).body] == ['{"version":"old"}'] * 2

    shutil.move(folder, tmp_path / "away")
    await worker.logged("catalog.unreadable")
    assert await is_new()
    assert len({line["revision"] for line in worker.events("call.finished")}) == 2


async def test_functions_and_secrets_follow_the_symlink_swap_of_kubernetes(api, agent, start_worker, tmp_path):
    def mount(folder, version, name, text):
        (folder / f"..{version}").mkdir(parents=True)
        (folder / f"..{version}" / name).write_text(text)
        (folder / "..next").symlink_to(f"..{version}")
        (folder / "..next").replace(folder / "..data")
        if not (folder / name).is_symlink():
            (folder / name).symlink_to(f"..data/{name}")

    def spec(path):
        return json.dumps(function("f", f"{api.url}{path}?key={{{{key}}}}", parameter("key", secret="KEY")))

    async def reaches(target):
        await agent.ask(plain_call("f"))
        return api.requests and api.requests[-1].target == target

    functions, secrets = tmp_path / "functions", tmp_path / "secrets"
    secrets.mkdir()
    mount(functions, 1, "f.json", spec("/1"))
    await start_worker(FUNCTIONS=functions, SECRETS_DIR=secrets)
    assert (await agent.ask(plain_call("f"))).outcome == "function_inactive"
    mount(secrets, 1, "KEY", "first-secret\n")
    await until(lambda: reaches("/1?key=first-secret"))
    mount(functions, 2, "f.json", spec("/2"))
    mount(secrets, 2, "KEY", "second-secret")
    await until(lambda: reaches("/2?key=second-secret"))
    api.on("/2", {"old": "first-secret"})
    assert (await agent.ask(plain_call("f"))).body["content"] == '{"old":"[redacted]"}'


async def test_an_embedded_client_keeps_asking_for_approval_while_a_file_is_half_written(api, tmp_path, log):
    file, unguarded = tmp_path / "f.yaml", f"name: f\nisActive: true\nmethod: POST\nendpoint: {api.url}/f\n"
    file.write_text(unguarded + "approval: true\n")
    async with Client.embedded(tmp_path) as relay:
        for text, event in [(unguarded, "function.held"), ("name: [", "function.outdated")]:
            file.write_text(text)
            await until(lambda event=event: any(line["event"] == event for line in log))
            assert (await relay.call("f")).outcome == "approval_required"
    assert not api.requests


async def test_file_names_that_are_not_utf_8_are_escaped_wherever_they_are_shown(api, agent, start_worker, tmp_path):
    folder = tmp_path / os.fsdecode(b"d\xe9p\xf4t")
    write_functions(folder, [function("twice", api.url), function("f", api.url)], os.fsdecode(b"caf\xe9.json"))
    write_functions(folder, [function("twice", api.url)])
    (broken := folder / os.fsdecode(b"\xff.yaml")).write_text("name: [")
    worker = await start_worker(FUNCTIONS=folder, SECRETS_DIR=folder)
    assert (await agent.ask([plain_call("twice"), plain_call("f")])).outcome == "function_inactive,ok"
    assert worker.events("function.inactive")[-1]["file"].endswith("d\\udce9p\\udcf4t/\\udcff.yaml")

    commands = [("check", folder), ("check", folder, "--json"), ("report", broken, "--json"), ("report", broken)]
    commands += [("check", folder / "gone", "--json"), ("disable", "f", folder)]
    for command in commands:
        done = await toolrelay(*command)
        assert "udce9p" in done.out + done.err
    shutil.move(folder, tmp_path / "away")
    assert "udce9p" in (await worker.logged("catalog.unreadable"))["cause"]
