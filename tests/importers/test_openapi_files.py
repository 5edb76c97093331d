"""Names, tags, what is written where, and bad input."""

import asyncio
import copy
import gzip
from random import Random

import pytest

from tests.support.api import held_until, respond
from tests.support.documents import INTEGER, STRING, STRINGS, fields, get, given, post, ref
from tests.support.processes import toolrelay
from toolrelay.core import exactjson
from toolrelay.core.errors import ToolrelayError
from toolrelay.core.settings import load_settings
from toolrelay.importers.builder import FunctionSkipped
from toolrelay.importers.openapi.conversion import OpenApiConverter
from toolrelay.importers.openapi.document import Document
from toolrelay.importers.output_folder import OutputFolder

YAML = """\
openapi: 3.1
servers: [{url: "https://shop.example"}]
x-odd: {1.5: .inf, twice: 1, twice: 2, near: [9223372036854775807, 9.223372036854776E+18]}
paths:
  /things:
    get:
      parameters:
        - &country {name: country, in: query, schema: {type: string, enum: [NO, 2031-01-01]}}
        - {<<: *country, name: origin}
      responses: {200: {description: Fine}}
"""


def test_missing_long_repeated_and_odd_ids_give_names_that_no_order_changes(import_paths):
    ids = {"/a": "list", "/b": "List", "/c": "x" * 80 + "1", "/d": "x" * 80 + "2", "/e": "../../etc/é", "/f": "2fa"}
    paths = {path: {"get": {"operationId": name}} for path, name in ids.items()}
    paths |= get(path="/pets/{petId}") | get(path="/g") | get(path="/g/")
    imported = import_paths(paths)
    short = {name for name in imported.functions if len(name) < 64}
    assert short == {"list_get_a", "List_get_b", "etc_e", "_2fa", "get_pets_by_pet_id", "get_g", "get_g_2"}
    assert {path.name for path in imported.out.glob("*.json")} == {f"{name}.json" for name in imported.functions}
    assert "Imported 9 of 9" in import_paths(dict(reversed(paths.items()))).printed


def test_tags_come_from_the_document_or_the_path_and_pick_operations(import_paths):
    paths = get(path="/api/v2/orders/{id}") | get(path="/a", tags=["Pets, big"]) | get(path="/users")
    imported = import_paths(paths, "--tag", "ORDERS,pets big")
    assert [function.spec.tags for function in imported.functions.values()] == [["Pets big"], ["orders"]]
    with pytest.raises(ToolrelayError, match="Did you mean 'users'"):
        import_paths(paths, "--tag", "user")


def test_functions_are_inactive_unless_activated(import_paths):
    assert not import_paths(get()).function.spec.is_active
    assert import_paths(get(path="/new"), "--activate").functions["get_new"].spec.is_active


def test_nothing_is_overwritten_unasked(import_paths, tmp_path):
    file = import_paths(get()).out / "get_things.json"
    file.write_text(edited := file.read_text().replace("GET /things", "Edited"))
    again = import_paths(get() | get(path="/new"))
    assert (file.read_text(), list(again.functions)) == (edited, ["get_new", "get_things"])
    assert "Add --overwrite" in again.printed
    file.symlink_to(file.rename(tmp_path / "elsewhere.json"))
    assert "Edited" not in import_paths(get(), "--overwrite").written
    assert (tmp_path / "elsewhere.json").read_text() == edited


def test_a_name_that_another_file_holds_is_not_repeated(import_paths):
    out = import_paths(get()).out
    (out / "get_things.json").rename(out / "mine.json")
    again = import_paths(get(), "--overwrite")
    assert (again.code, len(again.functions)) == (1, 1)
    assert "mine.json already has a function named get_things" in again.printed


def test_what_cannot_be_expressed_is_named_and_the_rest_imports(import_paths):
    paths = get() | post(ref("Gone"), path="/a") | {"/b": {"options": {}}} | post(STRING, "multipart/mixed", "/c")
    paths |= {"/d": {"get": post(fields(q=STRING))["/things"]["post"]}, "/e\x1b[2J\nx": {"$ref": "#/paths/~1gone"}}
    paths |= get({"$ref": "#/components/parameters/loop"}, path="/f")
    imported = import_paths(paths, components={"parameters": {"loop": {"$ref": "#/components/parameters/loop"}}})
    assert (imported.code, list(imported.functions)) == (0, ["get_things"])
    for line in (
        "post_a (POST /a): the $ref '#/components/schemas/Gone' leads to nothing.",
        "options_b (OPTIONS /b): a function cannot have the method OPTIONS.",
        "post_c (POST /c): the body is multipart/mixed, which is not supported.",
        "get_d (GET /d): the body cannot be sent with a GET.",
        "(/e\\u001b[2J x): the $ref",
        "leads back to itself",
    ):
        assert line in imported.printed


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "no 'openapi' or 'swagger' key"),
        (b"[1]", "no 'openapi' or 'swagger' key"),
        (b"<!doctype html>", "HTML"),
        (b'{"info": {}, "item": []}', "Postman"),
        (b'{"openapi": "4.0"}', "version is 4.0"),
        (b'{"openapi": "3.0.0",\n"paths": {', "Line 2: This is not valid JSON"),
        (b"openapi: 3.0.0\npaths: [", "Line 2: This is not valid YAML"),
        ("openapi: 3.0.0".encode("utf-16"), "not UTF-8"),
        (b"openapi: 3.1.0\nwebhooks: {}", "no operations"),
        (
            b"a: &a [x, x]\n" + b"".join(b"%c: &%c [%b]\n" % (c + 1, c + 1, b"*%c," % c * 9) for c in b"abcdefghi"),
            "aliases",
        ),
    ],
)
def test_a_file_that_is_no_description_is_refused_with_its_cause(run_import, tmp_path, content, cause):
    (file := tmp_path / "api.yaml").write_bytes(content)
    with pytest.raises(ToolrelayError, match=cause):
        run_import("openapi", file)
    assert not (tmp_path / "out").exists()


async def test_the_command_shows_progress_and_names_a_bad_file(tmp_path):
    (tmp_path / "api.yaml").write_bytes(b"\xef\xbb\xbf" + YAML.replace("\n", "\r\n").encode())
    good, bad = await asyncio.gather(
        *(toolrelay("import", "openapi", name, "--out", "out", cwd=tmp_path) for name in ("api.yaml", "gone.yaml"))
    )
    assert (good.code, "100%" in good.err, good.out.splitlines()[0]) == (0, True, "Imported 1 of 1 operation into out")
    assert (tmp_path / "out/get_things.json").read_text().count('["NO", "2031-01-01"]') == 2
    assert (bad.code, "gone.yaml: It cannot be read" in bad.err) == (1, True)


def test_references_lead_to_files_beside_the_document_and_no_further(run_import, tmp_path):
    (parts := tmp_path / "api/parts").mkdir(parents=True)
    (parts / "a b.yaml").write_text(
        "Thing: {properties: {size: {$ref: '#/Size'}, id: {$ref: ../id.json}}}\nSize: {type: integer}"
    )
    (parts.parent / "id.json").write_text('{"type": "string"}')
    (tmp_path / "private.json").write_text('{"description": "PRIVATE"}')
    (parts / "link.json").symlink_to(tmp_path / "private.json")
    outside = ("../private.json", "parts/link.json", str(tmp_path / "private.json"), "%2e%2e/private.json")
    paths = post({"$ref": "parts/a%20b.yaml#/Thing"})
    for at, reference in enumerate(outside):
        paths |= post({"$ref": reference}, path=f"/outside{at}")
    (file := parts.parent / "api.json").write_bytes(exactjson.dumps({"openapi": "3.0.0", "paths": paths}))
    imported = run_import("openapi", file)
    assert imported.arguments == {"size": INTEGER, "id": STRING}
    assert imported.printed.count("Only files in the document's folder") == len(outside)


async def test_a_url_gives_the_server_and_references_stay_at_its_origin(run_import, api, other_api):
    api.on("/docs/thing.json", fields(id=STRING))
    api.on("/docs/away.json", respond(302, location=f"{other_api.url}/thing.json"))
    paths = post({"$ref": "thing.json"}) | post({"$ref": "away.json"}, path="/a")
    paths |= post({"$ref": f"{other_api.url}/thing.json"}, path="/b") | post({"$ref": "file:///thing.json"}, path="/c")
    api.on("/docs/api", {"openapi": "3.0.0", "servers": [{"url": "../v1"}], "paths": paths})
    url = api.on("/latest", respond(302, location="/docs/api?key=hunter22"))
    imported = await asyncio.to_thread(run_import, "openapi", url.replace("//", "//me:hunter22@"))
    assert (imported.url(), imported.arguments) == (f"{api.url}/v1/things", {"id": STRING})
    assert other_api.requests == []
    assert "hunter22" not in imported.written + imported.printed


async def test_a_download_is_bounded(run_import, api):
    for answer, cause in (
        (404, "answered 404"),
        (respond(body=gzip.compress(bytes(17 * 2**20), 1), content_encoding="gzip"), "limit of 16 MiB"),
        (respond(302, location="/api"), "TooManyRedirects"),
        (held_until(asyncio.Event()), "did not arrive"),
    ):
        timeout = "0.2" if "arrive" in cause else "30"
        with pytest.raises(ToolrelayError, match=cause) as refusal:
            await asyncio.to_thread(
                run_import, "openapi", api.on("/api", answer) + "?key=hunter22", "--timeout", timeout
            )
        assert "hunter22" not in str(refusal.value)


def test_no_misshapen_part_ends_an_import(tmp_path):
    thing = fields("a", a=STRINGS, b={"oneOf": [ref("Thing"), INTEGER | {"enum": [1], "minimum": 0}]}, c=ref("Thing"))
    inputs = [given("id", "path"), given("q", schema=STRINGS, style="form", explode=False), given("h", "header")]
    old = [{"name": "f", "in": "formData", "type": "array", "items": STRING, "collectionFormat": "csv"}]
    flows = {"clientCredentials": {"tokenUrl": "/token"}}
    sound = {
        "openapi": "3.0.0",
        "servers": [{"url": "https://{region}.example", "variables": {"region": {"default": "eu"}}}],
        "security": [{"oauth": ["read"], "key": []}],
        "paths": post({"allOf": [ref("Thing"), fields(d=STRING)]}, path="/a/{id}", parameters=inputs, tags=["a"])
        | post(ref("Thing"), "multipart/form-data", encoding={"a": {"style": "form"}})
        | {"/old": {"post": {"parameters": old, "consumes": ["text/plain"], "responses": {"200": {"content": {}}}}}},
        "components": {
            "schemas": {"Thing": thing},
            "securitySchemes": {"oauth": {"type": "oauth2", "flows": flows}, "key": {"type": "apiKey", "name": "k"}},
        },
    }
    odd = (
        None,
        True,
        -1,
        "",
        "{{x}}",
        "http://[",
        "\0",
        [],
        [[]],
        [None],
        {},
        {"$ref": "#"},
        {"$ref": 1},
        ref("Thing"),
    )
    random, settings, written = Random(5), load_settings(), 0
    for _ in range(150):
        document = exactjson.loads(exactjson.dumps(sound))
        for _ in range(3):
            holder, key = random.choice(list(_places(document))[1:])
            holder[key] = copy.deepcopy(random.choice(odd))
        (tmp_path / "api.json").write_bytes(exactjson.dumps(document))
        conversion = OpenApiConverter(Document(str(tmp_path / "api.json"), settings))
        for operation in conversion.operations:
            try:
                OutputFolder(tmp_path / f"out{written}").write(conversion.convert(operation).as_function())
                written += 1
            except FunctionSkipped as cause:
                assert str(cause).endswith((".", "?"))
    assert written > 300


def _places(node):
    for key in node if isinstance(node, dict) else range(len(node)) if isinstance(node, list) else ():
        yield node, key
        yield from _places(node[key])


def test_a_long_run_of_digits_in_a_yaml_document_is_text(run_import, tmp_path):
    digits = "7" * 4000
    parameter = f"{{name: a, in: query, example: {digits}, schema: {{type: string, enum: [{digits}]}}}}"
    file = tmp_path / "api.yaml"
    file.write_text(f"openapi: 3.0.3\nx-key: >-\n  {digits}\npaths: {{/a: {{get: {{parameters: [{parameter}]}}}}}}")
    assert run_import("openapi", file).arguments["a"]["enum"] == [digits]
