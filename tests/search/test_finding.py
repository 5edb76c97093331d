"""What `find_tools` finds, and how it fits that into a result."""

import asyncio
import subprocess
import sys
from importlib.resources import files

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support import function, parameter, until
from tests.support.catalog import checked, write_functions
from tests.support.search import URL, described, names
from toolrelay import Client
from toolrelay.catalog.search.abridging import MAX_FOUND_BYTES, fit_definitions
from toolrelay.catalog.search.terms import spellings, terms
from toolrelay.catalog.search.thesaurus import related
from toolrelay.core import exactjson


@pytest.fixture
async def shop(in_process):
    many = {f"option{number}": {"type": "string", "description": "Applies to the invoice"} for number in range(60)}
    return await in_process(
        described("PostRefunds", tags=["money"]),
        described("deleteCustomer", "Removes an account for good", tags=["people"]),
        described("createCustomer", "Opens an account", tags=["people"]),
        described("sendInvoice", "Mails it", tags=["money"]),
        described("configure", "Changes the settings", many),
        described("report", "Figures", {"kind": {"type": "string", "enum": ["churn", "revenue"]}}),
        described("stars", "Counts them on GitHub"),
        described("tianqi", "查询城市的天气预报"),
        described("menu", "Today at the café"),
        described("refundOld", "A refund") | {"isActive": False},
        function("refundLocked", URL + "?k={{k}}", parameter("k", secret="UNSET_KEY")),
        {"api": "slack", "baseUrl": URL, "functions": [function("chat_post", "/post")]},
    )


@pytest.mark.parametrize(
    ("query", "best"),
    [
        ("Could you please refund me?", "PostRefunds"),
        ("refunding", "PostRefunds"),
        ("add a customer", "createCustomer"),
        ("erase a customer", "deleteCustomer"),
        ("invoice", "sendInvoice"),
        ("churn", "report"),
        ("github", "stars"),
        ("北京明天的天气", "tianqi"),
        ("CAFE", "menu"),
        ("\uff43\uff41\uff46\uff45\u0301", "menu"),
        ("config", "configure"),
        ("mailbox", "sendInvoice"),
        ("invoise", "sendInvoice"),
        ("purge a customer", "deleteCustomer"),
        ("slack", "chat_post"),
        ("createCustomer", "createCustomer"),
        ('refund AND (name:"x* \\', "PostRefunds"),
    ],
)
async def test_the_best_comes_first(shop, query, best):
    assert names(await shop.call("find_tools", {"query": query}))[0] == best


@pytest.mark.parametrize("query", ["postcode", "recipient", "fragile", "express", "like", "help"])
async def test_nested_parameters_count_and_so_do_verbs_that_look_like_filler(in_process, query):
    address = {"properties": {"postcode": {"description": "Of the recipient"}, "next": {"$ref": "#/$defs/address"}}}
    properties = {
        "to": {"$ref": "#/$defs/address"},
        "labels": {"type": "array", "items": {"enum": ["fragile"]}},
        "speed": {"anyOf": [{"type": "integer"}, {"enum": ["express"]}]},
    }
    ship = described("ship", "Sends it", properties)
    ship["parameters"]["$defs"] = {"address": address}
    shop = await in_process(ship, described("likePost"), described("getHelp"))
    expected = {"like": "likePost", "help": "getHelp"}.get(query, "ship")
    assert names(await shop.call("find_tools", {"query": query})) == [expected]


@pytest.mark.parametrize("query", ["chargeback", "timezonename"])
async def test_near_matches_reach_nested_parameters(in_process, query):
    options = {"type": "object", "properties": {"dispute": {}, "timezone": {}}}
    shop = await in_process(described("report", "Makes it", {"options": options}), described("getHelp"))
    assert names(await shop.call("find_tools", {"query": query})) == ["report"]


async def test_a_typing_mistake_is_forgiven_after_many_unknown_words(in_process):
    home = await in_process(described("thermostat"), described("lamp"))
    query = "Grandma Edith visits Lisbon during freezing January weekends, knitting scarves beside the thermostt"
    assert names(await home.call("find_tools", {"query": query})) == ["thermostat"]


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("bedrock", ["put_amazonbedrock"]),
        ("station", []),
        ("the directory", ["a"]),
        ("provide rainfall", ["c", "b"]),
        ("provide snowfall", ["b"]),
    ],
)
async def test_parts_of_names_synonyms_and_fillers(in_process, query, expected):
    shop = await in_process(
        described("put_amazonbedrock"),
        described("add_reaction"),
        described("a", "Empties a folder"),
        described("b", "Provides"),
        described("c", "Daily rainfall"),
    )
    assert names(await shop.call("find_tools", {"query": query})) == expected


@pytest.mark.parametrize(
    ("query", "best"),
    [
        ("login", "log_in"),
        ("logout", "log_out"),
        ("Who am I?", "whoami"),
        ("turn on", "turn_on"),
        ("Turn it", "turnIt"),
    ],
)
async def test_stop_words_count_in_a_query_that_spells_a_name(in_process, query, best):
    shop = await in_process(*map(described, ("log_in", "log_out", "whoami", "turnIt", "turn_on")))
    assert names(await shop.call("find_tools", {"query": query, "name": " "}))[0] == best


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("a chargeback", ["disputes"]),
        ("do I need an umbrella?", ["weather"]),
        ("indices", ["index"]),
        ("weather", ["weather"]),
        ("bill", ["bills", "invoices"]),
        ("invoice", ["invoices", "bills"]),
    ],
)
async def test_related_words_count_less_and_a_subject_does_not_point_to_its_particulars(in_process, query, expected):
    shop = await in_process(*map(described, ("disputes", "weather", "snow", "index", "bills", "invoices")))
    assert names(await shop.call("find_tools", {"query": query})) == expected


async def test_a_rare_synonym_does_not_outrank_the_common_word_that_was_asked_for(in_process):
    shop = await in_process(described("purge_0"), *(described(f"delete_{number}") for number in range(10)))
    assert names(await shop.call("find_tools", {"query": "delete", "limit": 20}))[-1] == "purge_0"


async def test_in_a_long_query_the_rarest_words_with_synonyms_in_the_catalog_have_them(in_process):
    common = "create delete update search start stop run enable copy send"
    foreign = "jacket shoes laptop furniture umbrella violin pizza hotel tennis"
    synonyms = "add remove edit find begin halt execute activate clone dispatch"
    shop = await in_process(described("disputes"), described("everything", f"{common} {synonyms}"))
    assert "disputes" in names(await shop.call("find_tools", {"query": f"{common} {foreign} chargeback"}))


async def test_in_a_long_query_the_commonest_word_has_no_synonyms(in_process):
    rare = "create update search start stop run enable copy"
    synonyms = "add edit find begin halt execute activate clone"
    shop = await in_process(described("everything", f"delete {synonyms}"), described("purge"))
    assert "purge" in names(await shop.call("find_tools", {"query": "create delete"}))
    assert "purge" not in names(await shop.call("find_tools", {"query": f"{rare} delete"}))


@pytest.mark.parametrize(
    ("query", "meant", "other"),
    [
        ("customers", "clients", "tariffs"),
        ("customs", "tariffs", "clients"),
        ("author", "writers", "approve"),
        ("conversation", "chats", "transform"),
        ("terminal", "shell", "kill"),
        ("tariff", "customs", "customers"),
        ("writer", "authors", "authorize"),
        ("shell", "terminal", "terminate"),
        ("companies", "businesses", "busy"),
        ("dismiss", "skip", "terminate"),
        ("decompress", "unzip", "archive"),
        ("reject", "decline", "approve"),
        ("signout", "logout", "login"),
        ("close", "finish", "kill"),
    ],
)
async def test_neither_a_word_with_the_same_stem_nor_an_opposite_is_a_synonym(in_process, query, meant, other):
    shop = await in_process(described(meant), described(other))
    assert names(await shop.call("find_tools", {"query": query})) == [meant]


@pytest.mark.parametrize(
    ("query", "meant"),
    [
        ("settings", "config"),
        ("billing", "invoice"),
        ("booking", "reserve"),
        ("saving", "store"),
        ("changes", "update"),
    ],
)
async def test_every_form_of_a_word_has_its_synonyms(in_process, query, meant):
    shop = await in_process(described(meant))
    assert names(await shop.call("find_tools", {"query": query})) == [meant]


async def test_to_unsubscribe_is_not_to_create_a_subscription(in_process):
    shop = await in_process(described("create_subscription"), described("delete_subscription"))
    assert names(await shop.call("find_tools", {"query": "unsubscribe"}))[0] == "delete_subscription"


async def test_a_word_that_a_name_repeats_counts_once(in_process):
    shop = await in_process(described("GetPayoutsPayout", "One of them"), described("GetPayouts", "Gives them"))
    assert names(await shop.call("find_tools", {"query": "payouts"}))[0] == "GetPayouts"


def test_no_word_is_related_to_its_negation():
    lists = files("toolrelay.catalog.search")
    text = "".join(lists.joinpath(name).read_text() for name in ("synonyms.txt", "topics.txt"))
    opposites = {
        (*terms(word), *terms(positive + word.removeprefix(prefix)))
        for word in spellings(text)
        for prefix in ("un", "de", "dis")
        for positive in ("", "en", "in")
        if word.startswith(prefix)
    }
    assert {("unsubscrib", "subscrib"), ("disabl", "enabl"), ("decrypt", "encrypt")} <= opposites
    assert not [pair for pair in opposites if pair[-1] in related(pair[0]) or pair[0] in related(pair[-1])]


async def test_a_long_description_does_not_drown_its_first_sentence(in_process):
    details = " ".join(f"Detail{number} applies." for number in range(60))
    shop = await in_process(
        described("a", f"Takes a snapshot. {details}"),
        described("b", "Lists the disks. Some are for a snapshot, and some are for " + "other uses, " * 30),
        described("c", "Lists the users."),
    )
    assert names(await shop.call("find_tools", {"query": "snapshot"})) == ["a", "b"]


async def test_only_what_a_call_could_reach_is_found_or_suggested(shop):
    async def found(arguments, **envelope):
        return await shop.call("find_tools", arguments, **envelope)

    assert names(await found({"query": "refund"})) == ["PostRefunds"]
    assert "PostRefunds" not in names(await found({"query": "PostRefunds"}, only=("!PostRefunds",)))
    narrowed = {"only": ("tag:people", "tag:money"), "only_also": ("!delete*",)}
    assert names(await found({"query": "delete customer", "limit": 1}, **narrowed)) == ["createCustomer"]
    assert names(await found({"query": "customer"}, only=())) == names(await found({"query": "the"})) == []
    for name in ("deleteCustomer", "deleteCustomers", "refundOld", "refundLocked"):
        error = (await found({"name": name}, **narrowed)).error
        assert error["code"] == "unknown_function"
        assert "mean 'deleteCustomer'" not in error["message"]


async def test_the_one_offered_function_is_found_behind_many_better_ones(in_process):
    shop = await in_process(
        *(described(f"refund{number}", "Refund") for number in range(60)), described("a", "Or a refund")
    )
    assert names(await shop.call("find_tools", {"query": "refund"}, only=("a",))) == ["a"]


@pytest.mark.parametrize("arguments", [{}, {"query": " "}, {"query": "a", "limit": 21}, {"query": "a", "limit": 0}])
async def test_bad_arguments_are_refused(shop, arguments):
    assert (await shop.call("find_tools", arguments)).outcome == "invalid_arguments"


async def test_a_schema_that_does_not_fit_is_abridged_and_comes_whole_by_name(in_process):
    fields = {f"field{number}": {"type": "string", "description": "A part of it. " * 20} for number in range(100)}
    large = {"id": {"type": "integer"}, "order": {"type": "object", "properties": fields}}
    shop = await in_process(described("order", "Places an order", large), described("cancelOrder", "Undoes it"))
    answer = await shop.call("find_tools", {"query": "order", "limit": None, "name": None})
    abridged, small = answer.json["tools"]
    assert len(answer.content.encode()) <= MAX_FOUND_BYTES
    assert (abridged["abridged"], abridged["parameters"]["required"]) == (True, ["id"])
    assert abridged["parameters"]["properties"]["order"]["properties"].keys() == fields.keys()
    assert small.keys() == {"name", "description", "parameters"}
    [whole] = (await shop.call("find_tools", {"name": "order"})).json["tools"]
    assert (whole["parameters"]["properties"], "abridged" in whole) == (large, False)


@settings(max_examples=25)
@given(st.lists(st.tuples(st.sampled_from('a\x01語"'), st.integers(0, 3000), st.integers(0, 12)), max_size=20))
def test_every_tool_that_was_found_fits_in_its_place(shapes):
    def loaded(number, character, length, width):
        node = {"description": character * length, "properties": {"next": {"$ref": "#/$defs/node"}}}
        keys = described(f"f{number}".ljust(64, "x"), character * length, {f"p{at}": node for at in range(width)})
        keys["parameters"]["$defs"] = {"node": node}
        return checked(keys).function

    functions = [loaded(number, *shape) for number, shape in enumerate(shapes)]
    fitted = fit_definitions(functions)
    assert len(fitted) <= MAX_FOUND_BYTES
    tools = exactjson.loads(fitted)["tools"]
    assert [tool["name"] for tool in tools] == [each.name for each in functions]
    assert all(
        tool.get("abridged") or tool["parameters"] == each.schema for tool, each in zip(tools, functions, strict=True)
    )


async def test_the_index_follows_a_reload(tmp_path):
    async def found():
        return [tool["name"] for tool in (await relay.call("find_tools", {"query": "weather"})).json()["tools"]]

    async with Client.embedded(write_functions(tmp_path, [described("a", "The news")])) as relay:
        assert await asyncio.gather(found(), found()) == [[], []]
        write_functions(tmp_path, [described("b", "The weather")], "more.json")
        assert await until(found) == ["b"]


@pytest.mark.slow
def test_nothing_is_loaded_or_started_until_someone_searches(tmp_path):
    program = """
import sys, threading, toolrelay
with toolrelay.SyncClient.embedded(sys.argv[1], search_model="never/loaded") as relay:
    relay.tools("openai", search=True), relay.call("call_tool", {"name": "a"})
    assert not {"tantivy", "numpy", "onnxruntime"} & sys.modules.keys()
    assert not [each for each in threading.enumerate() if each.name.startswith(("toolrelay-s", "toolrelay-e"))]
"""
    subprocess.run([sys.executable, "-c", program, write_functions(tmp_path, [])], check=True)
