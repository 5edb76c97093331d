import base64
import re
from email import message_from_bytes, policy
from urllib.parse import parse_qsl, unquote
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support import function, parameter
from tests.support.catalog import checked, renderer
from toolrelay.core.outcomes import CallFailed

URL = "https://x.example"
FORM, MULTIPART = "application/x-www-form-urlencoded", "multipart/form-data"
PNG = b"\x89PNG\r\n\x1a\n" + bytes(range(256))
A = parameter("a")


def post(content_type, body, *parameters):
    return function("f", URL, *parameters, method="POST", body=body, headers={"content-type": content_type})


def parts_of(request):
    [content_type] = [value for name, value in request.headers.items() if name.lower() == "content-type"]
    message = message_from_bytes(f"Content-Type: {content_type}\r\n\r\n".encode() + request.body, policy=policy.HTTP)
    return [
        (part.get_param("name", header="content-disposition"), part.get_filename(), part.get_payload(decode=True))
        for part in message.iter_parts()
    ]


@pytest.mark.parametrize(
    ("style", "value", "sent"),
    [
        ("repeat", [1, True], "v=1&v=true"),
        ("repeat", {"a": 1, "b": [2, 3]}, "a=1&b=2&b=3"),
        ("comma", ["a", "b"], "v=a,b"),
        ("comma", {"a": 1, "b": 2}, "v=a,1,b,2"),
        ("space", ["a", "b"], "v=a b"),
        ("pipe", ["a", "b"], "v=a|b"),
        ("deepObject", {"a": []}, "v[a]="),
        ("deepObject", {"a": {"b": 1}, "c": [{"d": False}]}, "v[a][b]=1&v[c][0][d]=false"),
    ],
)
def test_a_style_spreads_a_value_alike_in_a_query_and_a_form(style, value, sent):
    styled = {"name": "v", "schema": {}, "style": style}
    assert unquote(renderer(function("f", URL + "?v={{v}}", styled))({"v": value}).target) == f"/?{sent}"
    assert unquote(renderer(post(FORM, {"v": "{{v}}"}, styled))({"v": value}).body.decode()) == sent


@pytest.mark.parametrize(
    ("style", "value"), [("comma", ["a,b"]), ("pipe", ["|"]), ("deepObject", {"a][b": 1}), ("repeat", {"role": "x"})]
)
def test_a_value_that_would_turn_into_other_fields_is_refused(style, value):
    with pytest.raises(CallFailed, match="'v' cannot"):
        renderer(post(FORM, {"role": "user", "v": "{{v}}"}, {"name": "v", "schema": {}, "style": style}))({"v": value})


def test_a_form_nests_in_brackets_and_drops_what_is_absent():
    body = {"meta": {"a": "{{a}}", "b": "{{b}}"}, "gone": {"b": "{{b}}"}, "cleared": "{{c}}"}
    request = renderer(post(FORM, body, A, parameter("b"), parameter("c", nullable=True)))({"a": "x", "c": None})
    assert (request.body, request.headers) == (b"meta%5Ba%5D=x&cleared=", {"content-type": FORM})
    assert renderer(post(FORM, "{{o}}", parameter("o", "object")))({"o": {"a": [1]}}).body == b"a%5B0%5D=1"


def test_multipart_sends_files_as_bytes_and_objects_as_json():
    parameters = parameter("scan", file=True), parameter("more", "array", file=True), parameter("o", "object")
    render = renderer(post(MULTIPART, {"scan": "{{scan}}", "more": "{{more}}", "o": "{{o}}"}, *parameters))
    request = render({"scan": base64.encodebytes(PNG).decode(), "more": ["data:text/plain;base64,aGk"], "o": {"n": 1}})
    assert parts_of(request) == [("scan", "scan.png", PNG), ("more", "more", b"hi"), ("o", None, b'{"n":1}')]
    with pytest.raises(CallFailed, match="'scan' should be a file's bytes in base64"):
        render({"scan": "/etc/hosts.txt"})


def heads_of(request):
    return re.findall(r'name="\w+"(?:; filename="(.*)")?\r\n(?:Content-Type: (.*)\r\n)?', request.body.decode())


@pytest.mark.parametrize(
    ("keys", "arguments", "head"),
    [
        ({"fileName": "report.csv", "contentType": "text/plain"}, {}, ("report.csv", "text/plain")),
        ({"contentType": "text/csv"}, {}, ("a.csv", "text/csv")),
        ({"fileName": "{{label}}.csv"}, {"label": 'é "1"'}, ("é %221%22.csv", "text/csv")),
        ({"fileName": "{{label}}.csv"}, {}, ("a", "application/octet-stream")),
        ({"contentType": "{{label}}"}, {"label": "text/csv; header=absent"}, ("a.csv", "text/csv; header=absent")),
        ({"contentType": "text/html", "file": False}, {}, ("", "text/html")),
    ],
)
def test_a_part_has_its_file_name_and_type(keys, arguments, head):
    render = renderer(post(MULTIPART, {"a": "{{a}}"}, parameter("a", file=True) | keys, parameter("label")))
    assert heads_of(render({"a": "aGk=", **arguments})) == [head]


@pytest.mark.parametrize(
    ("key", "label"),
    [("fileName", "a\r\nX: y"), ("fileName", "../a"), ("contentType", "text/csv\r\nX: y"), ("contentType", "csv")],
)
def test_an_argument_cannot_break_out_of_a_file_name_or_type(key, label):
    upload = parameter("a", file=True) | {key: "{{label}}"}
    with pytest.raises(CallFailed, match="'label' "):
        renderer(post(MULTIPART, {"a": "{{a}}"}, upload, parameter("label")))({"a": "aGk=", "label": label})


def test_a_list_labelled_as_json_is_one_part():
    render = renderer(post(MULTIPART, {"a": "{{a}}"}, parameter("a", "array", contentType="application/json")))
    assert parts_of(render({"a": [1, 2]})) == [("a", None, b"[1,2]")]


def test_a_file_that_is_the_whole_body_may_state_its_type():
    upload = parameter("a", file=True, contentType="image/{{kind}}")
    render = renderer(function("f", URL, upload, parameter("kind"), method="PUT", body="{{a}}"))
    assert render({"a": "aGk=", "kind": "png"}).headers == {"Content-Type": "image/png"}


def test_a_file_or_a_text_may_be_the_whole_body():
    assert (
        renderer(post("image/png", "{{a}}", parameter("a", file=True)))({"a": base64.b64encode(PNG).decode()}).body
        == PNG
    )
    assert renderer(post("application/xml", "{{a}}", A))({"a": "<a/>"}).body == b"<a/>"
    assert renderer(post("text/csv", "id\n{{a}}\n", A))({"a": "é"}).body == "id\né\n".encode()


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        (post("text/plain", {"a": 1}), "should be text"),
        (post(FORM, {"a": "{{a}}"}, parameter("a", fileName="a.txt")), "is no multipart field"),
        (post(MULTIPART, {"a": "{{a}}"}, parameter("a", contentType="csv")), "is no media type"),
        (post(MULTIPART, {"a": "{{a}}"}, parameter("a", fileName="{{b}}")), "{{b}} has no parameter"),
        (post(FORM, [1]), "should be an object"),
        (post(FORM, "{{a}}", A), "type should be object"),
        (post("text/xml; charset=latin-1", "<a/>"), "always sent as UTF-8"),
        (post("application/json", {"a": "{{a}}"}, parameter("a", file=True)), "is a file"),
        (post(MULTIPART, {"a": {"b": "{{a}}"}}, parameter("a", file=True)), "is a file"),
        (function("f", URL, auth={"type": "oauth2"}), "has no 'tokenUrl'"),
        (function("f", URL, auth={"type": "basic", "username": "{{who}}"}), "{{who}} has no parameter"),
        (function("f", URL, A, auth={"type": "oauth2", "tokenUrl": "https://{{a}}.x.example"}), "the model pick"),
        (function("f", URL, response={"selct": "a"}), "Did you mean 'select'?"),
        (function("f", URL, response={"select": "nothing(a)"}), "no function nothing()"),
        (function("f", URL, pagination={"type": "cursor", "next": "n", "parameter": "p"}), "is no argument"),
        (function("f", URL, A, pagination={"type": "cursor", "next": "n", "parameter": "a"}), "never sent"),
        (function("f", URL, method="POST", pagination={"type": "link"}), "not safe for a write"),
        (function("f", URL, rateLimit={"requests": 0}), "'rateLimit.requests' should be"),
    ],
)
def test_keys_that_cannot_work_together_are_errors(keys, words):
    assert words in " ".join(checked(keys).errors)


KNOWN_TYPES = "'auth' should have a 'type' of basic, oauth2, jwt, login, hmac, sigv4 or connection."


@pytest.mark.parametrize(
    ("auth", "error"),
    [
        ({"typ": "basic", "username": "ada"}, "'auth' has an unknown key 'typ'. Did you mean 'type'?"),
        ({"Type": "basic"}, "'auth' has an unknown key 'Type'. Did you mean 'type'?"),
        ({"type": "OAuth"}, f"{KNOWN_TYPES} Did you mean 'oauth2'?"),
        ({"type": "bearer"}, f"{KNOWN_TYPES} A fixed token or key needs no 'auth': put it in 'headers'."),
        ({"username": "ada"}, f"{KNOWN_TYPES} A fixed token or key needs no 'auth': put it in 'headers'."),
    ],
)
def test_an_auth_without_a_known_type_is_told_what_to_write(auth, error):
    assert list(checked(function("f", URL, auth=auth)).errors) == [error]


in_form = renderer(post(FORM, {"k": "1", "a": "{{a}}"}, A))
in_multipart = renderer(post(MULTIPART, {"k": "1", "a": "{{a}}"}, A))
in_xml = renderer(post("text/xml", "<r x='{{a}}' y=\"{{a}}\"><t>{{a}}</t><c><![CDATA[<{{a}}>]]></c></r>", A))
texts = st.text() | st.text("&=+%<>]'\"-\r\n\t\0a")


@given(texts)
def test_any_text_stays_text_in_a_form(text):
    assert parse_qsl(in_form({"a": text}).body.decode(), keep_blank_values=True) == [("k", "1"), ("a", text)]
    assert parts_of(in_multipart({"a": text})) == [("k", None, b"1"), ("a", None, text.encode())]


@given(texts)
def test_any_text_stays_text_in_xml_or_is_refused(text):
    if any((each < " " and each not in "\t\r\n") or each in "\ufffe\uffff" for each in text):
        with pytest.raises(CallFailed):
            in_xml({"a": text})
    else:
        root = ElementTree.fromstring(in_xml({"a": text}).body)
        assert (root.attrib, root.findtext("t"), root.findtext("c")) == ({"x": text, "y": text}, text, f"<{text}>")
