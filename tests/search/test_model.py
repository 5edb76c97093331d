"""Search with a sentence model, which comes from its hub."""

import asyncio
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import psutil
import pytest

from bench.search_sets import as_function, berkeley
from tests.support import function, parameter, until
from tests.support.catalog import write_functions
from toolrelay import Client, ToolrelayError
from toolrelay.catalog.search import embedder

MODEL = "Xenova/all-MiniLM-L6-v2"
SUBJECTS = {"forecast": "The weather in a city", "translate": "Puts a text into French", "quote": "A share's price"}


def download(model, name):
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(model, name))
    except OSError:
        pytest.skip("the model hub cannot be reached")


@pytest.fixture(scope="module")
def model_folder():
    download(MODEL, "onnx/model_quantized.onnx")
    return download(MODEL, "tokenizer.json").parent


@pytest.fixture
def folder(api, tmp_path, monkeypatch, model_folder):
    monkeypatch.setenv("HF_HUB_CACHE", str(model_folder.parents[2]))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    functions = [function(name, api.url, description=text) for name, text in SUBJECTS.items()]
    return write_functions(tmp_path / "functions", functions)


async def best(relay, query, **options):
    result = await relay.call("find_tools", {"query": query, "limit": 1}, **options)
    return [tool["name"] for tool in result.json()["tools"]]


def helpers():
    commands = {child: child.as_dict(["cmdline"])["cmdline"] or () for child in psutil.Process().children()}
    return {child for child, command in commands.items() if "results.helper" in " ".join(command)}


@pytest.mark.slow
async def test_meaning_is_found_while_calls_go_on_and_vectors_outlast_the_process(api, folder, model_folder, tmp_path):
    before = helpers()
    async with Client.embedded(folder, search_model=MODEL, timeout=120, concurrency=4) as relay:
        searches = [asyncio.create_task(best(relay, "will it rain?"))]
        [helper] = await until(lambda: helpers() - before)
        helper.suspend()
        assert await best(relay, "weather", timeout=1.5) == ["forecast"]  # By its words, since time ran out.
        searches += [asyncio.create_task(best(relay, "will it rain?")) for _ in range(19)]
        await asyncio.sleep(0)
        assert (await relay.call("quote", timeout=10)).ok
        assert not any(search.done() for search in searches)
        helper.resume()
        assert await asyncio.gather(*searches) == [["forecast"]] * 20
        assert await best(relay, "will it rain?", only="quote") == ["quote"]
        write_functions(folder, [function("recipe", api.url, description="How to cook a dish")], "more.json")
        await until(lambda: relay.tools("plain", only="recipe"))
        assert await best(relay, "something for dinner") == ["recipe"]
    assert not helper.is_running()

    with closing(sqlite3.connect(tmp_path / "cache/toolrelay/embeddings.sqlite")) as cache, cache:
        rows = cache.execute("SELECT key, vector FROM vectors ORDER BY rowid").fetchall()
        assert len(rows) == 4
        cache.executemany(
            "UPDATE vectors SET vector = ? WHERE key = ?", [(rows[0][1], rows[1][0]), (rows[1][1], rows[0][0])]
        )
    async with Client.embedded(folder, search_model=str(model_folder), timeout=120) as relay:
        assert await best(relay, "will it rain?") == ["translate"]  # It now has the forecast's vector.


@pytest.mark.slow
async def test_meaning_is_also_found_in_later_sentences_and_in_allowed_values(api, folder):
    kind = parameter("kind", required=True, enum=["violin", "cello", "oboe"])
    more = [
        function("first", api.url, description="Runs a job."),
        function("second", api.url, description="Runs a job. It feeds horses, cows and sheep."),
        function("third", api.url + "/{{kind}}", kind, description="Runs a job."),
    ]
    write_functions(folder, more, "more.json")
    async with Client.embedded(folder, search_model=MODEL, timeout=120) as relay:
        assert [await best(relay, "livestock"), await best(relay, "orchestra")] == [["second"], ["third"]]


@pytest.mark.slow
async def test_a_quoted_text_does_not_hide_what_is_asked(api, folder):
    write_functions(folder, [function("dial", api.url, description="Makes a phone call.")], "more.json")
    query = 'Ring her with "stormy, cold and rainy all week long, with snow, fog and thunder"'
    async with Client.embedded(folder, search_model=MODEL, timeout=120) as relay:
        assert await best(relay, query) == ["dial"]


@pytest.mark.slow
async def test_words_and_meaning_together_find_more_than_either(corpus, folder, tmp_path):
    _, tools, queries = berkeley(corpus)
    public, found = write_functions(tmp_path / "public", list(map(as_function, tools))), 0
    async with Client.embedded(public, search_model=MODEL, timeout=120) as relay:
        for query, right in queries:
            result = await relay.call("find_tools", {"query": query})
            found += any(tool["name"] in right for tool in result.json()["tools"])
    assert found >= 0.92 * len(queries)  # Each alone finds under 0.9.


@pytest.mark.slow
async def test_a_model_that_does_not_work_is_logged_once_and_words_still_count(log, folder, model_folder, tmp_path):
    shutil.copy(model_folder / "tokenizer.json", tmp_path)
    async with Client.embedded(folder, search_model=str(tmp_path), timeout=120) as relay:
        assert [await best(relay, "weather"), await best(relay, "price")] == [["forecast"], ["quote"]]
    [line] = [line for line in log if line["event"] == "search.model_failed"]
    assert "model.onnx or model.safetensors. The folder has none." in line["cause"]


@pytest.mark.slow
async def test_safetensors_give_the_vectors_that_onnx_gives(folder, model_folder, tmp_path):
    from toolrelay.catalog.search.sentence_model import SentenceModel

    (saved := tmp_path / "saved").mkdir()
    for name in ("model.safetensors", "config.json", "tokenizer.json"):
        (saved / name).symlink_to(download("sentence-transformers/all-MiniLM-L6-v2", name))
    async with Client.embedded(folder, search_model=str(saved), timeout=120) as relay:
        assert await best(relay, "will it rain?") == ["forecast"]
    ours, quantized = SentenceModel(str(saved)), SentenceModel(str(model_folder))
    for text in SUBJECTS.values():
        assert ours.embed(text) @ quantized.embed(text) > 0.98

    (saved / "1_Pooling").mkdir()
    (saved / "1_Pooling/config.json").write_text('{"pooling_mode_cls_token": true}')
    by_first_token = SentenceModel(str(saved))
    assert by_first_token.revision != ours.revision
    assert by_first_token.embed("rain") @ ours.embed("rain") < 0.9

    (saved / "config.json").unlink()
    (saved / "config.json").write_text('{"model_type": "mpnet"}')
    with pytest.raises(ValueError, match="model_type is mpnet"):
        SentenceModel(str(saved))


@pytest.mark.parametrize("path", ["./missing", "~/missing", "/missing/model"])
async def test_a_folder_that_does_not_exist_is_refused_at_the_start(tmp_path, path):
    with pytest.raises(ToolrelayError, match="there is no folder"):
        await Client.embedded(tmp_path, search_model=path).open()


async def test_without_the_extra_the_setting_is_refused_at_the_start(monkeypatch, tmp_path):
    monkeypatch.setattr(embedder, "LIBRARIES", ("not_installed",))
    with pytest.raises(ToolrelayError, match=r"toolrelay\[search\]"):
        await Client.embedded(tmp_path, search_model=MODEL).open()
