"""The README and the manual say what the product does."""

import json
import re
import sys

import pytest
import yaml_rs

from tests.support.catalog import checked
from tests.support.docs import ROOT, blocks, output_of, page
from toolrelay.backends.http.auth.schemes import SCHEMES
from toolrelay.backends.http.polling.spec import Poll
from toolrelay.backends.http.spec import HttpSpec, Pagination
from toolrelay.core.outcomes import Outcome
from toolrelay.core.settings import Settings
from toolrelay.functions.options import CircuitBreaker, Concurrency, RateLimit, ResponseOptions
from toolrelay.functions.spec import Parameter, keys_of

DOCS = ROOT / "docs"
PAGES = sorted(DOCS.rglob("*.md"))


def save_function(folder, text):
    (folder / "functions").mkdir()
    (folder / "functions" / "store.yaml").write_text(text)
    return folder / "functions"


async def test_the_readmes_function_call_and_reply(api, agent, broker, start_worker, tmp_path):
    call, reply = map(json.loads, blocks("README.md", "json"))
    api.on("/v1/products/7", json.loads(reply["content"]))
    folder = save_function(tmp_path, blocks("README.md", "yaml")[0].replace("https://api.store.example", api.url))
    await start_worker(FUNCTIONS=folder, SECRET_STORE_KEY="key")
    assert (await agent.ask(call)).body == reply

    code = blocks("docs/messages.md", "python")[0].replace('"tool_calls"', repr(agent.queue))
    assert await output_of(sys.executable, "-c", code, cwd=tmp_path, AMQP_URL=broker.url) == f"ok {reply['content']}\n"

    item = {"type": "function_call", "call_id": call["id"], **call["function"]}
    turn = f"response = {{'output': [{item}]}}; messages = []\n"
    code = turn + blocks("README.md", "python")[0].replace('"amqp://localhost"', "") + "print(messages[0]['output'])"
    printed = await output_of(sys.executable, "-c", code, cwd=tmp_path, AMQP_URL=broker.url, QUEUE=agent.queue)
    assert printed == reply["content"] + "\n"


async def test_the_commands_of_the_functions_page(tmp_path):
    save_function(tmp_path, blocks("docs/functions.md", "yaml")[0])
    printed = await output_of("sh", "-ec", blocks("docs/functions.md", "sh")[0], cwd=tmp_path)
    assert "1 active, 0 errors, 0 warnings" in printed
    assert json.loads(printed[printed.index("{") :])["body"] == {"name": "Dune", "price": 9.9}


@pytest.mark.parametrize("name", ["apis", "credentials", "results", "waiting"])
def test_every_function_on_a_page_is_valid(name):
    assert {tuple(checked(yaml_rs.loads(text)).errors) for text in blocks(f"docs/{name}.md", "yaml")} == {()}


def test_every_key_setting_and_outcome_is_in_the_manual():
    named = {
        "docs/functions.md": keys_of(HttpSpec) + keys_of(Parameter),
        "docs/waiting.md": [key for keys in (RateLimit, Concurrency, CircuitBreaker) for key in keys_of(keys)],
        "docs/apis.md": keys_of(Pagination),
        "docs/results.md": keys_of(ResponseOptions),
        "docs/signing-in.md": [
            key for name, flow in SCHEMES.by_type.items() if name != "connection" for key in keys_of(flow.spec_type)
        ],
        "docs/polling.md": keys_of(Poll),
        "docs/commands.md": [name.upper() for name in Settings.model_fields],
        "docs/messages.md": list(Outcome),
    }
    assert [(name, word) for name, words in named.items() for word in words if f"`{word}`" not in page(name)] == []


def test_every_path_and_name_on_the_architecture_page_is_real():
    package = ROOT / "worker" / "toolrelay"
    sources = {path: path.read_text() for path in package.rglob("*.py")}
    spans = set(re.findall(r"`([^`\n]+)`", page("docs/architecture.md")))
    paths = {span for span in spans if re.fullmatch(r"[\w/]+(/|\.py)", span)}
    assert [path for path in paths if not ((ROOT / path).exists() or any(package.rglob(path)))] == []

    makefile = page("Makefile")
    commands = {span for span in spans if span.startswith("make ")}
    assert [command for command in commands if f"\n{command.removeprefix('make ')}:" not in makefile] == []

    words = set(re.findall(r"\w+", "\n".join([makefile, *sources.values()])))
    assert {word for span in spans - paths - commands for word in re.findall(r"\w+", span)} - words == set()

    for span in spans:
        if member := re.fullmatch(r"([A-Z]\w+)\.(\w+)", span):
            homes = [text for text in sources.values() if re.search(rf"^class {member[1]}\b", text, re.MULTILINE)]
            assert any(re.search(rf"(def |self\.){member[2]}\b", text) for text in homes), span


def test_every_link_leads_somewhere_and_the_index_lists_every_page():
    for source in (ROOT / "README.md", ROOT / "CHANGELOG.md", *PAGES):
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", source.read_text()):
            target = source.parent / path if path else source
            assert target.exists(), (source.name, path)
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
                assert anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings], (
                    source.name
                )
    assert [each.name for each in PAGES if f"({each.relative_to(DOCS)})" not in page("docs/README.md")] == ["README.md"]
