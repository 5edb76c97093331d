import sys

import pytest

from tests.support import function, parameter
from tests.support.api import respond
from tests.support.catalog import InProcess, write_functions
from tests.support.docs import blocks, output_of
from toolrelay import Client
from toolrelay.core import exactjson
from toolrelay.core.calls import Actor
from toolrelay.core.encryption_keys import new_key
from toolrelay.core.settings import load_settings
from toolrelay.execution.runtime import open_executor
from toolrelay.local.process import free_port
from toolrelay.stores.store import Store

KEY = "sk-0123456789"
ROWS = [{"id": number, "by": KEY} for number in range(100)]
PDF, ZIP = b"%PDF-1.7\n\xff\0%%EOF", b"PK\3\4\0\xff"
KEEP = {"keep": True, "maxBytes": 1000}
ADA = Actor("acme", "ada")


@pytest.fixture
def functions(api, monkeypatch):
    monkeypatch.setenv("TOOLRELAY_SECRET_KEY", KEY)
    form = {"headers": {"Content-Type": "multipart/form-data"}, "body": {"file": "{{files}}"}}
    file, files = parameter("file", file=True), parameter("files", "array", file=True)
    return [
        function("f", api.on("/x", {"total": 100, "rows": ROWS}), response=KEEP),
        function("put", api.url + "/put", file, method="POST", body="{{file}}"),
        function("attach", api.url + "/attach", files, method="POST", approval=True, **form),
    ]


@pytest.fixture
async def relay(in_process, functions):
    return await in_process(*functions)


async def kept_id(relay, **envelope):
    return (await relay.call(**envelope)).json["resultId"]


async def read(relay, id, **arguments):
    return await relay.call("read_result", {"id": id, **arguments})


async def test_a_cut_result_is_read_to_its_end_without_asking_the_api_again(api, relay):
    part, rows = (await relay.call()).json, []
    while "truncated" in part:
        rows += part["data"]["rows"]
        part = (await read(relay, part["resultId"], offset=part["nextOffset"])).json
    assert rows + part["rows"] == [row | {"by": "[redacted]"} for row in ROWS]
    assert len(api.requests) == 1


async def test_a_result_that_fits_is_not_kept(api, relay):
    api.on("/x", {"a": 1})
    assert (await relay.call()).json == {"a": 1}


async def test_a_query_picks_from_the_whole_and_sees_no_secret(relay):
    id = await kept_id(relay)
    assert (await read(relay, id, select="rows[].id", offset=98)).json == [98, 99]
    assert (await read(relay, id, select="[reverse(rows[0].by), starts_with(rows[0].by, 'sk')]")).json == [
        "]detcader[",
        False,
    ]


@pytest.mark.parametrize(
    ("content_type", "body", "select"),
    [
        ("text/xml", "<a>" + "<b>sk-01234<![CDATA[56789]]></b>" * 100 + "</a>", "reverse(a.b[0])"),
        ("application/json", '["sk%\\u0032d0123456789"' + ",0" * 1000 + "]", "reverse([0])"),
    ],
)
async def test_a_query_sees_no_secret_that_parsing_brings_out(api, relay, content_type, body, select):
    api.on("/x", respond(body=body.encode(), content_type=content_type))
    assert (await read(relay, await kept_id(relay), select=select)).json == "]detcader["


async def test_text_is_read_by_characters(api, relay):
    api.on("/x", respond(body=(text := "é" * 700 + "end").encode(), content_type="text/plain"))
    first = (await relay.call()).json
    assert first["data"] + (await read(relay, first["resultId"], offset=first["nextOffset"])).content == text
    assert "use 'offset'" in (await read(relay, first["resultId"], select="a")).error["message"]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"select": "rows["}, "is not valid JMESPath"),
        ({"select": "(" * 900 + "a" + ")" * 900}, "is not valid JMESPath"),
        ({"select": "nothing(@)"}, "there is no function nothing()"),
        ({"select": "sum(rows)"}, "sum() takes"),
        ({"select": "rows[::0]"}, "does not fit"),
        ({"select": "&rows"}, "gives no JSON value"),
        ({"select": "header('X')"}, "cannot use header()"),
        ({"offset": 101}, "past the end, which is at 100"),
        ({"offset": -1}, "offset"),
    ],
)
async def test_a_mistake_is_invalid_arguments(relay, arguments, words):
    error = (await read(relay, await kept_id(relay), **arguments)).error
    assert error["code"] == "invalid_arguments" and words in error["message"]


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="only Linux bounds the memory")
@pytest.mark.parametrize(
    "select",
    ["'ab'" + " | join('', [@, @, @, @])" * 20 + " | length(@)", "@" + " | [@, @]" * 60 + " | @" + "[*]" * 60 + ".a"],
    ids=["memory", "time"],
)
async def test_a_query_is_bounded(relay, select):
    id = await kept_id(relay)
    assert "too much time or memory" in (await read(relay, id, select=select)).error["message"]
    assert (await read(relay, id, select="total")).json == 100


@pytest.mark.parametrize(
    "envelope",
    [{}, {"actor": Actor("acme", "bob")}, {"actor": Actor("other", "ada")}, {"actor": ADA, "only": ("!f",)}],
)
async def test_only_the_same_actor_can_use_an_id_and_only_within_only(api, relay, envelope):
    id = await kept_id(relay, actor=ADA)
    calls = ("read_result", {"id": id}), ("put", {"file": f"result:{id}"}), ("read_result", {"id": "0" * 32})
    refused, unsent, unknown = await relay.turn(*calls, **envelope)
    assert refused.content == unknown.content and {unknown.outcome, unsent.outcome} == {"invalid_arguments"}
    assert api.paths() == ["/x"]
    assert [each.outcome for each in await relay.turn(*calls[:2], actor=ADA)] == ["ok", "ok"]
    assert exactjson.loads(api.requests[1].body)["rows"][99] == {"id": 99, "by": "[redacted]"}


@pytest.mark.parametrize("file", [PDF, ZIP])
async def test_a_file_goes_to_the_next_call_by_its_id(api, relay, file):
    api.on("/x", respond(body=file))
    first = await relay.call()
    again = await read(relay, id := first.json["resultId"])
    assert (again.json, again.media) == (first.json, first.media) and bool(first.media) == (file is PDF)
    arguments = {"files": [f"result:{id}", "aGk="]}
    digest = (await relay.call("attach", arguments)).error["approval"]
    assert (await relay.call("attach", arguments, approved=(digest,))).outcome == "ok"
    assert b"\r\n\r\n%b\r\n" % file in api.requests[1].body and b"\r\n\r\nhi\r\n" in api.requests[1].body


@pytest.mark.parametrize("file", [PDF, ZIP])
async def test_a_file_that_holds_a_credential_is_not_kept(api, relay, file):
    api.on("/x", respond(body=file + KEY.encode()))
    answer = await relay.call()
    assert answer.outcome == "ok" and "resultId" not in answer.json and not answer.media


async def test_a_store_that_is_down_or_full_fails_no_call(api, in_process, functions, log, monkeypatch):
    plain = await (await in_process(functions[0] | {"response": {"maxBytes": 1000}})).call()
    down = await in_process(*functions, store_url=f"redis://127.0.0.1:{free_port()}", encryption_key=new_key())
    assert await down.call() == await down.call() == plain
    assert [line["function"] for line in log if line["event"] == "result.not_kept"] == ["f"]
    for _ in range(11):
        assert (await down.call("put", {"file": "result:1"})).outcome == "unreachable"
    assert "circuit.opened" not in [line["event"] for line in log]

    async def refuse(*_, **__):
        return False

    monkeypatch.setattr(Store, "keep", refuse)
    assert await (await in_process(*functions)).call() == plain


async def test_with_no_store_a_function_that_keeps_is_inactive_and_says_why(tmp_path, functions):
    settings = load_settings(functions=write_functions(tmp_path, functions))
    async with open_executor(settings, has_own_store=False) as executor:
        keeping, by_id = await InProcess(executor).turn(("f", {}), ("put", {"file": "result:1"}))
    assert keeping.outcome == "function_inactive" and "needs the store" in keeping.content
    assert by_id.outcome == "invalid_arguments"


@pytest.mark.parametrize("format", ["openai", "responses", "anthropic", "gemini", "bedrock"])
async def test_read_result_is_listed_only_with_a_function_that_keeps(tmp_path, functions, format):
    async with Client.embedded(write_functions(tmp_path, functions)) as relay:
        assert "read_result" in str(await relay.tools(format))
        assert "read_result" not in str(await relay.tools(format, only=["put"]))


@pytest.mark.slow
async def test_one_worker_reads_what_another_kept(api, broker, queue, valkey, start_worker, functions):
    settings = {"STORE_URL": valkey.url, "ENCRYPTION_KEY": new_key(), "SECRET_KEY": KEY}
    first = await start_worker(*functions, **settings)
    async with Client(broker.url, queue=queue) as relay:
        id = (await relay.call("f", {})).result_id
        api.on("/x", respond(body=PDF))
        reply = await relay.answer([{"type": "tool_use", "id": "1", "name": "f", "input": {}}])
        assert reply.results[0].result_id in str(reply.messages)
        await first.kill()
        await start_worker(*functions, **settings)
        assert (await relay.call("read_result", {"id": id, "select": "rows[-1].id"})).json() == 99
        assert (await relay.call("put", {"file": f"result:{reply.results[0].result_id}"})).ok
    assert api.requests[-1].body == PDF


@pytest.mark.slow
async def test_the_manuals_example(api, tmp_path):
    api.on("/v1/orders.csv", respond(body=b"id,city\n" + b"1,Rome\n" * 5000 + b"2,Oslo\n"))
    (tmp_path / "functions").mkdir()
    text = "---\n".join(blocks("docs/results.md", "yaml")[2:4]).replace("https://api.store.example", api.url)
    (tmp_path / "functions" / "store.yaml").write_text(text)
    assert await output_of(sys.executable, "-c", blocks("docs/results.md", "python")[0], cwd=tmp_path) == '["2"]\nok\n'
    assert len(api.requests[-1].json) == 5001
