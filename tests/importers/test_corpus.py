"""Six public documents, from the command line to the request on the wire. Run with -s to see the shares."""

import re
from random import Random

import pytest
from typer.testing import CliRunner

from tests.importers.conftest import alone
from tests.support.generating import Generator
from toolrelay.catalog.catalog import load_catalog
from toolrelay.cli import app
from toolrelay.formats import define_tools
from toolrelay.formats.definitions import TOOL_FORMATS
from toolrelay.importers.names import function_name

OPERATIONS = {"discord": 242, "docker": 108, "notion": 24, "petstore": 19, "slack": 174, "stripe": 417}
OPENAPI_CORE_READS = ("discord", "notion", "petstore")
OPTIONAL_SHARES = (0, 0.5, 1)


@pytest.mark.filterwarnings("ignore:Unsupported scheme type")
@pytest.mark.parametrize("name", OPERATIONS)
async def test_operations_become_tools_whose_requests_fit_the_document(
    name, corpus, tmp_path, api, in_process, monkeypatch, log
):
    import jsonschema_rs

    from tests.support.conformance import SECRET, Source
    from tests.support.judges import judge_tools

    file = next((corpus / "openapi" / name).glob("*.[jy]*"))
    source, out = Source(file), tmp_path / "out"
    assert len(source.operations) == OPERATIONS[name]
    options = ["--out", str(out), "--base-url", api.url, "--activate"]
    printed = CliRunner().invoke(app, ["import", "openapi", str(file), *options], catch_exceptions=False).stdout
    functions = list(load_catalog(out).active.values())
    assert len(functions) >= 0.99 * OPERATIONS[name]
    assert max(path.stat().st_size for path in out.iterdir()) < 64_000

    for format in TOOL_FORMATS:
        judge_tools(format, define_tools(functions, format).tools)
    schemas = {tool["name"]: tool["parameters"] for tool in define_tools(functions, "plain").tools}
    for schema in schemas.values():
        jsonschema_rs.meta.validate(schema)
        assert all(re.fullmatch(r"[\w.-]{1,64}", key, re.ASCII) for key in schema["properties"])

    for variable in re.findall(r"TOOLRELAY_SECRET_\w+", printed):
        monkeypatch.setenv(variable, SECRET)
    token_url = api.on("/token", {"access_token": SECRET, "token_type": "Bearer"})
    relay = await in_process(*(_asking(token_url, alone(function)) for function in functions))
    core = source.with_openapi_core(api.url) if name in OPENAPI_CORE_READS else lambda *_: None
    routes = {function_name(each["operationId"]): route for (_, route), (_, each) in source.operations.items()}
    errors = {}
    for function in functions:
        for share in OPTIONAL_SHARES:
            schema, sends_json = schemas[function.name], "Content-Type" not in function.target.headers
            generator = Generator(schema, Random(f"{function.name} {share}"), share)
            arguments = generator.value(schema, may_be_null=sends_json)
            try:
                answer = await relay.call(function.name, arguments)
                assert answer.outcome == "ok", answer.content
                source.judge(routes[function.name], arguments, api.requests[-1])
                core(routes[function.name], api.requests[-1])
            except Exception as error:
                errors[function.name] = repr(error.__cause__ or error)[:300]
    fitting = len(functions) - len(errors)
    print(f"\n{name}: of {OPERATIONS[name]}, {len(functions)} are valid and {fitting} fit", *errors.items(), sep="\n")
    assert fitting >= 0.99 * OPERATIONS[name], errors


def _asking(token_url, keys):
    """--base-url does not move a token URL."""
    return keys | {"auth": keys["auth"] | {"tokenUrl": token_url}} if "tokenUrl" in keys.get("auth", {}) else keys
