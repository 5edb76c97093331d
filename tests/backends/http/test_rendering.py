import json
import re
from urllib.parse import parse_qsl, unquote

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from tests.support import function, parameter
from tests.support.catalog import renderer
from toolrelay.core.outcomes import CallFailed

URL = "https://x.example"
A, B = parameter("a"), parameter("b")
LIST = parameter("list", "array")


def body_of(template, arguments, *parameters, method="POST"):
    body = renderer(function("f", URL, *parameters, method=method, body=template))(arguments).body
    return body and body.decode()


def target_of(template, arguments, *parameters):
    return renderer(function("f", URL + template, *parameters))(arguments).target


def test_a_lone_placeholder_keeps_its_type_and_one_in_text_is_written_as_json():
    parameters = (parameter("on", "boolean"), parameter("n", "number"), LIST)
    template = {"deep": [{"on": "{{ on }}", "list": "{{list}}"}], "text": "{{on}} {{n}} {{list}}", "fixed": [1, None]}
    assert json.loads(body_of(template, '{"on": false, "n": 1e-7, "list": ["x", true]}', *parameters)) == {
        "deep": [{"on": False, "list": ["x", True]}],
        "text": 'false 0.0000001 ["x",true]',
        "fixed": [1, None],
    }


def test_the_whole_body_may_be_one_placeholder():
    assert body_of("{{list}}", {"list": [1]}, LIST) == "[1]"
    assert body_of("{{list}}", {}, LIST) is None


def test_a_value_is_never_scanned_for_placeholders_and_braces_can_be_escaped():
    assert body_of(["<{{a}}{{b}}>", r"\{{a}}"], {"a": "{{b}}", "b": "x"}, A, B) == '["<{{b}}x>","{{a}}"]'


def test_an_absent_optional_drops_its_place_and_what_that_empties():
    template = {"a": "{{a}}", "in": {"a": ["{{a}}"]}, "text": "hi {{a}}", "both": "{{a}}-{{b}}", "kept": {}}
    assert body_of(template, {"b": "x"}, A, B) == '{"both":"-x","kept":{}}'
    assert body_of({"a": "{{a}}"}, {}, A) == "{}"
    request = renderer(function("f", URL + "/?a={{a}}&k=1&p=x{{a}}", A, headers={"X-A": "v {{a}}", "X-K": 1}))({})
    assert (request.target, request.headers) == ("/?k=1", {"X-K": "1"})


def test_a_default_fills_in_and_null_reaches_a_patch():
    parameters = (parameter("a", default="d"), parameter("b", nullable=True))
    assert body_of({"a": "{{a}}", "b": "{{b}}"}, {"b": None}, *parameters, method="PATCH") == '{"a":"d","b":null}'


def test_get_and_an_empty_delete_send_no_body():
    assert body_of({"k": 1}, {}, method="GET") is None
    assert body_of({}, {}, method="DELETE") is None
    assert body_of({"k": 1}, {}, method="DELETE") == '{"k":1}'


def test_a_chosen_key_cannot_replace_one_of_the_templates():
    assert body_of({"role": "user", "{{a}}": "{{b}}"}, {"a": "k", "b": "v"}, A, B) == '{"role":"user","k":"v"}'
    with pytest.raises(CallFailed, match="already has"):
        body_of({"role": "user", "{{a}}": "{{b}}"}, {"a": "role", "b": "admin"}, A, B)
    with pytest.raises(CallFailed, match="already has"):
        target_of("?role=user&{{a}}={{b}}", {"a": "role", "b": "admin"}, A, B)
    with pytest.raises(CallFailed, match="already has"):
        target_of("?role=user&o={{o}}", {"o": {"role": "admin"}}, parameter("o", "object"))


def test_lists_are_joined_in_a_path_and_repeated_in_a_query():
    assert target_of("/{{list}}?t={{list}}", {"list": ["a,b", 2]}, LIST) == "/a%2Cb,2?t=a%2Cb&t=2"
    assert target_of("/?t={{list}}", {"list": []}, LIST) == "/"


def test_the_templates_own_query_keeps_its_bytes():
    signed = "/a%2Fb/?sig=a%2fb%3D+c&&flag&empty=&x=[1]:*"
    assert target_of(signed + "&a={{a}}", {"a": "é &"}, A) == signed + "&a=%C3%A9%20%26"


@pytest.mark.parametrize("value", ["", ".", "..", "a/../b", "/a", "a//b"])
def test_a_path_segment_cannot_be_empty_or_climb(value):
    with pytest.raises(CallFailed, match="'a' cannot be empty"):
        target_of("/files/{{a}}", {"a": value}, parameter("a", allowSlash=True))


def test_only_allow_slash_lets_a_value_span_segments():
    assert (
        target_of("/{{a}}/{{b}}", {"a": "x/%2F y", "b": "x/.."}, parameter("a", allowSlash=True), B)
        == "/x/%252F%20y/x%2F.."
    )


def test_a_variable_is_trusted_as_if_written_in_the_endpoint(monkeypatch):
    monkeypatch.setenv("TOOLRELAY_VAR_BASE", "http://10.0.0.7:8080/v2/")
    request = renderer(function("f", "{{base}}/items/{{a}}", A, parameter("base", env="BASE")))({"a": "1"})
    assert (str(request.origin), request.target) == ("http://10.0.0.7:8080", "/v2/items/1")


@pytest.mark.parametrize("label", ["a.b", "a/", "a@b", "-a", "", "a:1", "é", "a" * 64, "a\n"])
def test_a_host_takes_one_dns_label(label):
    with pytest.raises(CallFailed, match="one DNS label"):
        renderer(function("f", "https://{{a}}.x.example", A))({"a": label})


@pytest.mark.parametrize(
    "url", ["x.example", "file:///a", "http://u@x.example", "http://x.example\\@y.example", "http://"]
)
def test_a_whole_url_has_to_be_a_plain_http_one(url):
    with pytest.raises(CallFailed, match="http or https URL"):
        renderer(function("f", "{{a}}", A, allowHosts="*"))({"a": url})


def test_a_whole_url_keeps_its_bytes():
    request = renderer(function("f", "{{a}}?k=1", A, allowHosts="*"))({"a": "HTTPS://X.example:443/%2e?s=a%2fb c#part"})
    assert (str(request.origin), request.target) == ("https://x.example", "/%2e?s=a%2fb%20c&k=1")


@pytest.mark.parametrize(
    ("template", "escape", "sent"),
    [
        ("n = '{{a}}'", "backslash", "n = 'O\\'N \"\\\\'"),
        ("n eq '%{{a}}%'", "double", "n eq '%O''N \"\\%'"),
        ('{ u(n: "{{a}}") }', "backslash", '{ u(n: "O\'N \\"\\\\") }'),
        ("n = '{{a}}'", "none", "n = 'O'N \"\\'"),
        ("t gt datetime'2020' and n eq '{{a}}'", "double", "t gt datetime'2020' and n eq 'O''N \"\\'"),
        ("id eq guid'{{a}}'", "double", "id eq guid'O''N \"\\'"),
        ("It's {{a}}'s and the users' {{a}} isn't", None, "It's O'N \"\\'s and the users' O'N \"\\ isn't"),
        ("'x' {{a}} 'y'", None, "'x' O'N \"\\ 'y'"),
    ],
)
def test_a_value_between_quotes_is_escaped(template, escape, sent):
    arguments, escaped = {"a": "O'N \"\\"}, parameter("a", escape=escape)
    assert json.loads(body_of([template], arguments, escaped)) == [sent]
    assert parse_qsl(target_of("?q=" + template.replace("%", "%25"), arguments, escaped)[2:]) == [("q", sent)]


@pytest.mark.parametrize("template", ["?q=n='{{a}}'", "?q=n+eq+%27{{a}}%27"])
@pytest.mark.parametrize("value", ["x' or 'a'='a", "x\\"])
def test_with_no_escape_a_quote_or_backslash_is_refused(template, value):
    with pytest.raises(CallFailed, match="'a' cannot hold ' or a backslash"):
        target_of(template, {"a": value}, A)


in_path = renderer(function("f", URL + "/x/{{a}}/y", A))
in_query = renderer(function("f", URL + "/?k=1&a=<{{a}}>&z=2", A))
in_body = renderer(function("f", URL, A, method="POST", body={"a": "{{a}}", "in": ["<{{a}}>"]}))
in_quotes = renderer(function("f", URL, parameter("a", escape="backslash"), method="POST", body=["n = '{{a}}' end"]))
texts = st.text() | st.text("/.%\\'\"{}?#&=+ \r\n\0a2eE")


@given(texts)
@example("%2e%2e")
def test_any_text_is_one_path_segment_or_refused(text):
    if text in ("", ".", ".."):
        with pytest.raises(CallFailed):
            in_path({"a": text})
    else:
        assert [unquote(segment) for segment in in_path({"a": text}).target.split("/")] == ["", "x", text, "y"]


@given(texts)
def test_any_text_stays_text_in_a_query_and_a_body(text):
    assert parse_qsl(in_query({"a": text}).target[2:]) == [("k", "1"), ("a", f"<{text}>"), ("z", "2")]
    assert json.loads(in_body({"a": text}).body) == {"a": text, "in": [f"<{text}>"]}


@given(texts)
def test_no_text_ends_the_quotes_that_it_stands_between(text):
    literal = re.fullmatch(r"n = '((?:\\.|[^'\\])*)' end", json.loads(in_quotes({"a": text}).body)[0], re.DOTALL)
    assert re.sub(r"\\(.)", r"\1", literal[1]) == text


def test_null_has_no_text_in_a_query_or_a_header_and_is_left_out():
    keys = function("f", URL + "/?a={{a}}", parameter("a", nullable=True), headers={"X-A": "{{a}}"})
    request = renderer(keys)({"a": None})
    assert (request.target, request.headers) == ("/", {})
