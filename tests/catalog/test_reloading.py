"""Files that are read while they are written, moved or broken."""

import os
import time
from types import SimpleNamespace

import pytest

from toolrelay.catalog import catalog
from toolrelay.credentials import secrets
from toolrelay.execution.access import is_offered
from toolrelay.functions.options import Approval

REFUND = """\
isActive: true
name: refund
method: POST
endpoint: https://api.store.example/refunds
parameters:
  - name: amount
    type: number
  - name: tenant
    type: string
    context: tenant
body:
  amount: "{{amount}}"
  tenant: "{{tenant}}"
approval:
  when: amount > `100` || amount < `0`
"""
UNGUARDED = REFUND.partition("approval")[0]
TABLE = "name,isActive,method,endpoint,approval\nrefund,true,POST,https://api.store.example/refunds,true\n"


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(ahead=0, monotonic=lambda: time.monotonic() + clock.ahead)
    for module in (catalog, secrets):
        monkeypatch.setattr(module, "time", clock)
    return clock


@pytest.fixture
def reload(tmp_path, clock):
    """`reload({name: text or None})` changes the files, and gives the active functions."""
    folder = catalog.CatalogFolder(tmp_path)

    def reload(files=None, seconds=0):
        clock.ahead += seconds
        for name, text in (files or {}).items():
            (tmp_path / name).unlink(missing_ok=True)
            if text is not None:
                (tmp_path / name).write_text(text)
        if folder.needs_loading(found := folder.scan()):
            folder.load(folder.settled(found))
        return folder.current.active

    reload.folder = folder
    return reload


@pytest.mark.parametrize("moves", [False, True])
@pytest.mark.parametrize(("suffix", "text"), [("yaml", REFUND), ("csv", TABLE)], ids=["yaml", "csv"])
def test_no_prefix_of_a_file_is_served_with_less_than_the_whole(reload, suffix, text, moves):
    whole = reload({f"a.{suffix}": text})["refund"]
    if moves:
        assert not reload({f"a.{suffix}": None}, seconds=60)
    for end in range(len(text) + 1):
        for served in reload({f"{'b' if moves else 'a'}.{suffix}": text[:end]}, seconds=1).values():
            assert served.spec.approval in (whole.spec.approval, Approval())
            assert (served.spec.body, served.parameters) == (whole.spec.body, whole.parameters)
    assert reload(seconds=10)["refund"].spec == whole.spec


def test_a_dropped_approval_waits_until_the_file_has_stood_for_ten_seconds(reload):
    reload({"a.yaml": REFUND})
    assert reload({"a.yaml": UNGUARDED})["refund"].spec.approval
    assert reload({"a.yaml": UNGUARDED + "\n"}, seconds=9)["refund"].spec.approval
    assert reload(seconds=9)["refund"].spec.approval
    assert not reload(seconds=1)["refund"].spec.approval


def test_half_a_file_does_not_go_live_because_the_rest_broke_it(reload):
    whole = reload({"a.yaml": REFUND})["refund"]
    reload({"a.yaml": UNGUARDED})
    reload({"a.yaml": UNGUARDED + "approval: {when: "})
    assert reload(seconds=60)["refund"] is whole
    assert not reload.folder.needs_loading(reload.folder.scan())


@pytest.mark.parametrize(("method", "key"), [("PUT", "idempotent"), ("GET", "idempotent"), ("GET", "readOnly")])
def test_a_write_that_loses_the_key_that_made_it_one_waits(reload, method, key):
    cut = f"name: send\nisActive: true\nmethod: {method}\nendpoint: https://api.store.example/send\n"
    reload({"a.yaml": f"{cut}{key}: false"})
    assert reload({"a.yaml": cut})["send"].is_write
    assert not reload(seconds=10)["send"].is_write


def test_a_file_that_is_still_changing_has_not_stood(reload, tmp_path, clock):
    reload({"a.yaml": REFUND})
    reload({"a.yaml": UNGUARDED})
    clock.ahead += 10
    (tmp_path / "a.yaml").write_text(UNGUARDED + "appr")
    found = reload.folder.scan()
    (tmp_path / "a.yaml").write_text(UNGUARDED + "approv")
    assert reload.folder.load(reload.folder.settled(found)).active["refund"].spec.approval


@pytest.mark.parametrize(
    "between",
    [{"a.yaml": UNGUARDED.replace("true", "false")}, {"b.yaml": UNGUARDED}, {"a.yaml": REFUND + "typo: 1"}],
    ids=["switched off", "duplicate", "invalid"],
)
def test_an_approval_outlasts_a_spell_of_being_inactive(reload, between):
    reload({"a.yaml": REFUND})
    assert not reload(between)
    assert not reload({"a.yaml": UNGUARDED, "b.yaml": None})
    assert "refund" in reload(seconds=10)


def test_a_new_name_in_place_of_a_guarded_one_waits(reload):
    reload({"a.yaml": REFUND})
    renamed = UNGUARDED.replace("name: refund", "name: repay")
    assert not reload({"a.yaml": renamed})
    assert not reload({"a.yaml": renamed + "\n"})
    assert list(reload(seconds=10)) == ["repay"]


@pytest.mark.parametrize(
    "cut",
    [UNGUARDED.partition("  tenant: ")[0], UNGUARDED.partition("parameters")[0], UNGUARDED.replace("context", "x-c")],
    ids=["body", "parameters", "context"],
)
def test_a_parameter_that_loses_its_use_or_its_source_waits(reload, cut):
    whole = reload({"a.yaml": UNGUARDED})["refund"]
    assert reload({"a.yaml": cut})["refund"] is whole
    assert reload(seconds=10)["refund"] is not whole


@pytest.mark.parametrize("moves", [False, True])
def test_no_prefix_of_a_file_escapes_a_rule_that_excludes_its_tag(reload, moves):
    text = UNGUARDED + "tags:\n  - shop\n  - money\n"
    reload({"a.yaml": text})
    reload({"a.yaml": None} if moves else {}, seconds=60)
    for end in range(len(text) + 1):
        for name, served in reload({"b.yaml" if moves else "a.yaml": text[:end]}, seconds=1).items():
            assert not is_offered(name, served, ("!tag:money",))
    assert is_offered("refund", reload()["refund"], ("tag:money",))


def test_a_lost_tag_stops_offering_at_once_and_stops_excluding_when_the_file_has_stood(reload):
    def offered(functions):
        return [is_offered("refund", functions["refund"], (rule,)) for rule in ("tag:money", "!tag:money")]

    assert offered(reload({"a.yaml": UNGUARDED + "tags: money"})) == [True, False]
    assert offered(reload({"a.yaml": UNGUARDED})) == [False, False]
    assert offered(reload({"other.yaml": "[]"}, seconds=9)) == [False, False]
    assert offered(reload(seconds=1)) == [False, True]


def test_other_changes_and_more_approval_do_not_wait(reload):
    reload({"a.yaml": UNGUARDED})
    assert "sum" in reload({"a.yaml": UNGUARDED.replace("amount", "sum")})["refund"].parameters
    assert reload({"a.yaml": REFUND})["refund"].spec.approval.when
    assert reload({"a.yaml": REFUND.replace("100", "5")})["refund"].spec.approval == Approval()
    assert "`5`" in reload(seconds=10)["refund"].spec.approval.when


@pytest.mark.parametrize("broken", ["", "name: ["])
def test_a_file_that_no_longer_parses_keeps_its_last_good_version_until_it_goes(reload, broken):
    whole = reload({"a.yaml": REFUND})["refund"]
    reload({"a.yaml": broken})
    assert reload({"a.yaml": broken + " "}, seconds=60)["refund"] is whole
    assert [entry.name for entry in reload.folder.outdated] == ["refund"]
    assert reload({"b.yaml": REFUND})["refund"] is not whole
    assert not reload({"a.yaml": None, "b.yaml": None})


@pytest.mark.parametrize("name", ["KEY", os.fsdecode(b"cl\xe9")], ids=["plain", "latin-1"])
@pytest.mark.parametrize("empty", [b"", b"\n", b"\xc3"])
def test_a_secret_outlasts_a_briefly_empty_file(tmp_path, clock, log, empty, name):
    (tmp_path / name).write_text("first-secret")
    store = secrets.SecretStore(tmp_path)
    (tmp_path / name).write_bytes(empty)
    for clock.ahead, values in [(0, {name: "first-secret"}), (9, {name: "first-secret"}), (10, {}), (11, {})]:
        store.refresh()
        assert store.current.values == values
    assert [line["secret"].encode()[:2] for line in log if line["event"] == "secret.empty"] == [name[:2].encode()]


SHOP = """\
api: shop
isActive: true
parameters:
  - {name: key, type: string, secret: KEY}
baseUrl: https://api.store.example/v1
headers:
  Authorization: Bearer {{key}}
overrides:
  refund:
    set:
      reason: asked
    hide:
      - expand
    approval: true
  close:
    isActive: false
"""
SHOP_FUNCTIONS = """\
- {api: shop, name: close, method: POST, endpoint: /close}
- {api: shop, name: balance, method: GET, endpoint: /balance}
- api: shop
  name: refund
  method: POST
  endpoint: /refunds?why={{reason}}&expand={{expand}}
  parameters: [{name: reason, type: string}, {name: expand, type: string}]
"""
ADDRESS = "baseUrl: https://api.store.example/v1\n"


def test_a_changed_api_changes_its_functions_at_once_and_no_others(reload):
    before = reload({"_shop.yaml": SHOP, "f.yaml": SHOP_FUNCTIONS, "other.yaml": REFUND.replace("refund\n", "x\n")})
    after = reload({"_shop.yaml": SHOP.replace("//api", "//staging").replace("false", "true")})
    assert (after["balance"].spec.endpoint, "close" in after) == ("https://staging.store.example/v1/balance", True)
    assert after["balance"].revision != before["balance"].revision
    assert after["x"] is before["x"]
    assert list(reload({"_shop.yaml": None})) == ["x"]


@pytest.mark.parametrize("text", [SHOP, SHOP.replace(ADDRESS, "") + ADDRESS], ids=["overrides last", "address last"])
def test_no_prefix_of_an_api_is_served_with_less_than_the_whole(reload, text):
    whole = reload({"_shop.yaml": text, "f.yaml": SHOP_FUNCTIONS})
    reload(seconds=60)
    for end in range(len(text) + 1):
        for name, served in reload({"_shop.yaml": text[:end]}, seconds=1).items():
            assert (served.spec, served.schema) == (whole[name].spec, whole[name].schema), text[:end]
            assert served.defaults == whole[name].defaults
    assert reload(seconds=10).keys() == whole.keys()


def test_an_api_that_no_longer_parses_goes_on_and_one_with_errors_stops_its_functions(reload):
    whole = reload({"_shop.yaml": SHOP, "f.yaml": SHOP_FUNCTIONS})
    assert reload({"_shop.yaml": SHOP + "{"}, seconds=60) == whole
    assert [entry.name for entry in reload.folder.outdated] == ["balance", "refund"]
    assert not reload({"_shop.yaml": SHOP + "timeout: soon"})


def test_a_dropped_override_or_disable_takes_effect_once_the_file_has_stood(reload):
    disabled = "{api: shop, name: off, method: GET, endpoint: /off, disabled: true}"
    reload({"_shop.yaml": SHOP, "f.yaml": SHOP_FUNCTIONS, "g.yaml": disabled})
    held = reload({"_shop.yaml": SHOP.partition("overrides")[0], "g.yaml": disabled.replace(", disabled: true", "")})
    assert (list(held), held["refund"].schema["properties"]) == (["balance", "refund"], {})
    stood = reload(seconds=10)
    assert (len(stood), stood["refund"].spec.approval, len(stood["refund"].schema["properties"])) == (4, None, 2)
