import base64
import contextlib
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from toolrelay.catalog.validation import check_function
from toolrelay.core.errors import ToolrelayError
from toolrelay.importers.curl.conversion import convert_curl
from toolrelay.importers.curl.shell import commands

URL = "https://api.shop.example/v1/things"
KEY = "hunter2x"
OPAQUE = "Zq8vT3mK9xW2bN7cR4pL6yH1"


@pytest.fixture
def curl(run_import):
    return lambda command, *options: run_import("curl", command, *options)


def test_a_command_from_api_docs(curl):
    imported = curl(f"$ curl -sSL -XPOST {URL}?dry=1 \\\n  -u {KEY}: \\ \r\n  -d amount=20 -d 'meta[a]=b c' | jq .")
    assert (imported.function.name, imported.function.spec.is_active) == ("post_things", False)
    request = imported.request({"amount": "5", "meta_a": "x&y"})
    assert (request.target, request.body) == ("/v1/things?dry=1", b"amount=5&meta%5Ba%5D=x%26y")
    assert base64.b64decode(request.headers["Authorization"].split()[1]) == b"SHOP_USERNAME:"
    assert imported.function.schema["required"] == ["amount", "meta_a"]


@pytest.mark.parametrize(
    "command",
    [
        f"curl '{URL}' \\\n -H 'content-type: application/json' -H 'sec-gpc: 1' -H 'accept-encoding: zstd' \\\n"
        r""" --data-raw $'{"say":"it\'s \u00e9 $5\\n","n":2}' --compressed""",
        f'curl ^"{URL}^" ^\r\n  -H ^"content-type: application/json^" ^\r\n'
        r'''  --data-raw ^"^{^\^"say^\^":^\^"it's é ^$5^\^\n^\^",^\^"n^\^":2^}^"''',
        f'curl {URL} ^ \r\n -d "{{""say"":""it\'s é $5\\n"",""n"":2}}"',
        f"""curl.exe --url {URL} `\n --json '{{"say":"it'\\''s é $5\\n","n":2}}'""",
        f'''export A=1\n# Say it\ncurl {URL}\n  -d "{{\\"say\\":\\"it's é \\$5\\n\\",\\"n\\":2}}"''',
    ],
)
def test_the_ways_that_shells_quote(curl, command):
    imported = curl(command)
    assert imported.arguments == {
        "say": {"type": "string", "description": 'For example: "it\'s é $5\\n"'},
        "n": {"type": "integer", "description": "For example: 2"},
    }
    request = imported.request({"say": "hi", "n": 3})
    assert (request.method, request.body) == ("POST", b'{"say":"hi","n":3}')
    assert request.headers.keys() <= {"Content-Type", "Accept"}


@pytest.mark.parametrize(
    "rest",
    [
        f"{URL} -H 'Authorization: Bearer {KEY}'",
        f"{URL} -H 'Authorization: AWS4-HMAC-SHA256 Credential={KEY}'",
        f"{URL} -H 'X-Api-Key: {KEY}' -H 'X-Echo: a-{KEY}' -d 'again={KEY}'",
        f"{URL} -H 'X-Custom: {OPAQUE}'",
        f"{URL} -H 'Cookie: a=1; s={KEY}' -H 'Referer: https://shop.example/cb?code={KEY}'",
        f"{URL} -b 's={KEY}'",
        f"{URL} -u me:{KEY} -U proxy:{KEY}",
        f"{URL} --oauth2-bearer {KEY}",
        f"https://me:{KEY}@api.shop.example/",
        f"'{URL}?apikey={KEY}&sig={KEY}2#token={KEY}'",
        f"'{URL}?next=https%3A%2F%2Fx.example%3Ftoken%3D{KEY}'",
        f"https://hooks.shop.example/services/T1/{OPAQUE}",
        f"https://api.shop.example/bot1234567:{OPAQUE}{KEY}/send",
        f"https://api.shop.example/key/{KEY}/things",
        f"{URL} -d user=me -d password={KEY}",
        f"{URL} -G --data-urlencode 'access_token={KEY}'",
        f"{URL} -F client_secret={KEY}",
        f"""{URL} --json '{{"auth": {{"user": "me", "pass": "{KEY}"}}, "all": [{{"apiKey": "{KEY}2"}}]}}'""",
        f"""{URL} --json '{{"credentials": {{"id": "{KEY}", "type": "{KEY}2"}}}}'""",
        f"""{URL} --json '{{"headers": [{{"name": "A", "value": "Bearer {KEY}"}}]}}'""",
        f"{URL} -H 'Content-Type: text/xml' -d '<a><!-- {KEY} --><pin><![CDATA[[{KEY}]]></pin></a>'",
        f"""{URL} --json '{{"note": "sk_test_{KEY}{KEY}"}}'""",
        f"""{URL} --data-urlencode 'payload={{"token": "{KEY}"}}'""",
        f"""{URL} --json '{{"query": "mutation {{ login(password: \\"{KEY}\\") }}", "variables": {{"a": 1}}}}'""",
        f"""{URL} -H 'Content-Type: text/xml' -d '<a key="{KEY}"><w:Password t="x">{KEY}2</w:Password></a>'""",
        f"{URL} -H 'Content-Type: text/plain' -d 'password: {KEY}'",
    ],
)
def test_credentials_become_secrets_and_are_written_nowhere(curl, rest):
    imported = curl(f"curl {rest}")
    assert any(parameter.secret for parameter in imported.function.spec.parameters)
    for credential in (KEY, OPAQUE):
        assert credential.lower() not in (imported.written + imported.printed).lower().replace("_", "")


def test_secrets_are_sent_where_the_credentials_stood(curl):
    body = f'{{"max_tokens": 5, "login": {{"user": "me", "password": "{KEY}3"}}}}'
    imported = curl(f"curl '{URL}?key={KEY}1' -H 'Authorization: Bearer {KEY}2' -b 'a={KEY}4' --json '{body}'")
    request = imported.request({"max_tokens": 7, "user": "you"})
    assert request.target == "/v1/things?key=SHOP_KEY"
    assert (request.headers["Authorization"], request.headers["Cookie"]) == ("Bearer SHOP_TOKEN", "SHOP_COOKIE")
    assert request.body == b'{"max_tokens":7,"login":{"user":"you","password":"SHOP_PASSWORD"}}'


def test_two_credentials_with_one_stand_in_get_a_secret_each(curl):
    assert curl(f"curl {URL} -H 'App-Key: xxx' -H 'User-Key: xxx'").request().headers == {
        "App-Key": "SHOP_APP_KEY",
        "User-Key": "SHOP_USER_KEY",
    }


def test_what_may_be_an_id_or_a_key_is_a_parameter_with_no_example(curl):
    imported = curl(f"curl '{URL}/{OPAQUE}.json?code={OPAQUE}&at=<time>'")
    assert OPAQUE not in imported.written
    assert imported.url({"thing_id": "1", "code": "2", "at": "3"}) == f"{URL}/1.json?code=2&at=3"
    assert imported.function.defaults == {}


def test_variables_and_blanks(curl, monkeypatch):
    monkeypatch.setenv("TOOLRELAY_VAR_BASE_URL", "https://a.example/v1")
    monkeypatch.setenv("TOOLRELAY_VAR_ORG", "acme")
    imported = curl(
        'curl "$BASE_URL/users/${USER_ID}/{repo}/<tag>/:part?q=by+$NAME" -H "Authorization: Bearer $SHOP_PAT" '
        """-H "X-Org: $ORG" -H "X-Auth: $(cat "a b")" --json '{"n": "'$COUNT'", "m": '$COUNT'}'""",
        *("--name", "find"),
    )
    request = imported.request({"user_id": "1", "repo": "2", "tag": "3", "part": "4", "name": "5", "n": "6", "m": "7"})
    assert (request.target, request.body) == ("/v1/users/1/2/3/4?q=by%205", b'{"n":"6","m":"7"}')
    assert [request.headers[name] for name in ("Authorization", "X-Org", "X-Auth")] == [
        "Bearer SHOP_PAT",
        "acme",
        "API_AUTH",
    ]


def test_get_puts_the_data_into_the_query_with_its_values_as_defaults(curl):
    imported = curl(f"curl -G {URL}?raw -d tag=a -d tag=b --data-urlencode 'q=x & {{{{y}}}}' -H 'X-Note: {{{{q}}}}'")
    assert imported.url() == f"{URL}?raw&tag=a&tag=b&q=x%20%26%20%7B%7By%7D%7D"
    assert imported.request({"q": "z"}).headers == {"X-Note": "{{q}}"}


@pytest.mark.parametrize(
    "form",
    [
        """-F 'scan=@a.png;type=image/png' -F 'title="Hi"'""",
        "-H 'Content-Type: multipart/form-data; boundary=--B' "
        r"""--data-raw $'----B\r\nContent-Disposition: form-data; """
        r"""name="scan"; filename="a.png"\r\n\r\n\r\n----B\r\nContent-Disposition: form-data; name="title"\r\n\r\nHi"""
        r"""\r\n----B--\r\n'""",
    ],
)
def test_a_multipart_form(curl, form):
    imported = curl(f"curl {URL} {form}")
    assert imported.arguments["title"]["description"] == 'For example: "Hi"'
    assert b"\r\n\r\nbytes\r\n" in imported.request({"scan": "Ynl0ZXM=", "title": "x"}).body


@pytest.mark.parametrize(
    ("rest", "arguments", "method", "body"),
    [
        ("--json @thing.json", {"body": {"a": 1}}, "POST", b'{"a":1}'),
        ("-T scan.png", {"body": "Ynl0ZXM="}, "PUT", b"bytes"),
        ("--json '[1]' -X patch", {"body": [2]}, "PATCH", b"[2]"),
        ("-H 'Content-Type: text/xml' -d '<a v=\"1\"><b>x</b></a>'", {"b": "<"}, "POST", b'<a v="1"><b>&lt;</b></a>'),
        (
            """--json '{"query": "{a}", "variables": {"id": 1}}'""",
            {"id": 2},
            "POST",
            b'{"query":"{a}","variables":{"id":2}}',
        ),
        ("-d ''", {}, "POST", None),
        ("-I", {}, "HEAD", None),
    ],
)
def test_other_bodies_and_methods(curl, rest, arguments, method, body):
    request = curl(f"curl {URL} {rest}").request(arguments)
    assert (request.method, request.body) == (method, body)


def test_standard_input_and_nothing_overwritten_unasked(run_import):
    assert run_import("curl", "-", "--activate", stdin=f"\ufeffcurl {URL}").function.spec.is_active
    with pytest.raises(ToolrelayError, match="Add --overwrite"):
        run_import("curl", f"curl {URL}?a=1")
    assert "--insecure is left out" in run_import("curl", f"curl -k {URL}?a=1", "--overwrite").printed


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        (f"wget {URL}", "no curl commands"),
        (f"curl {URL} ;\ncurl {URL}", "2 curl commands"),
        (f"curl {URL} -H 'X-Key: {KEY}", "not closed"),
        (f"curl {URL} -H X-Key: {KEY}", "2 words"),
        (f"curl -u {KEY}", "no words"),
        (f"curl {URL} --frobnicate", "--frobnicate is not known"),
        (f"curl {URL} -H {KEY}", "Name: value"),
        (f"curl ftp://me:{KEY}@shop.example", "should look like"),
        pytest.param(f"curl {URL} -d '{'&'.join(f'a{at}=1' for at in range(1001))}'", "limit of 1,000", id="fields"),
        pytest.param(f"curl {URL}{' -s' * 2000}", "limit of 2,000 words", id="words"),
        (f"curl -X OPTIONS {URL}", "method is none of"),
        (f"curl -X GET {URL} -d a=1", "Add -G"),
        (f"curl {URL} -H 'Content-Type: multipart/related' -F a=1", "no multipart/form-data"),
        (f"""curl {URL} --json '{{"{KEY}": 1, "{KEY}": ...}}'""", "not valid JSON at line 1"),
    ],
)
def test_a_bad_command_is_refused_without_being_quoted(curl, command, cause):
    with pytest.raises(ToolrelayError, match=cause) as refusal:
        curl(command)
    assert KEY not in str(refusal.value)


@given(st.lists(st.text(st.characters(codec="utf-8", exclude_characters="\r\ufdd2\ufdd3")), max_size=4))
def test_quoted_words_come_back_as_they_were(words):
    quoted = ("'" + word.replace("'", "'\\''") + "'" for word in words)
    assert list(commands(" ".join(["curl", *quoted]))) == [["curl", *words]]


@given(
    st.lists(st.sampled_from([*"'\"\\$^{}[]<>@=&?/:% \n`", " -d ", " -F ", " -H a:", " -u ", " -G", "$'", "key", "é"]))
)
def test_no_text_ends_in_a_traceback(pieces):
    with contextlib.suppress(ToolrelayError):
        entry = check_function(convert_curl(f"curl {URL}{''.join(pieces)}").as_function())
        assert entry.undocumented == []


@pytest.mark.parametrize(("opening", "note"), [("-d @- -s <<EOF", "a b"), ("--json '@-' << 'EOF' | jq .", "a $WHO")])
def test_a_here_document_is_the_body(curl, opening, note):
    imported = curl(f"""curl {URL} {opening}\n{{"it's": "a $WHO",\n "password": "{KEY}"}}\nEOF\n""")
    sent = json.loads(imported.request({"who": "b"} if "who" in imported.arguments else {"it_s": note}).body)
    assert sent == {"it's": note, "password": "SHOP_PASSWORD"}
    assert KEY not in imported.written


def test_blanks_in_the_path_and_in_headers_are_not_sent_as_they_stand(curl, monkeypatch):
    monkeypatch.setenv("TOOLRELAY_VAR_ACCOUNT", "7")
    imported = curl(f"curl {URL}/YOUR_DOMAIN/PHONE_ID/BTC_USD -H 'X-Account: <ACCOUNT>'")
    request = imported.request({"your_domain": "a", "phone_id": "b"})
    assert (request.target, request.headers) == ("/v1/things/a/b/BTC_USD", {"X-Account": "7"})


@pytest.mark.parametrize("option", ["--digest", "--ntlm", "--negotiate", "--anyauth"])
@pytest.mark.parametrize("target", [f"-u me:{KEY} {URL}", URL.replace("//", f"//me:{KEY}@")])
def test_another_way_to_sign_in_never_becomes_basic(option, target):
    with pytest.raises(ToolrelayError, match=f"{option} signs in with") as error:
        convert_curl(f"curl {target} {option}")
    assert KEY not in str(error.value)


@pytest.mark.parametrize(
    ("option", "host", "region", "service"),
    [
        ("aws:amz:eu-west-1:s3", "files.shop.example", "eu-west-1", "s3"),
        ("aws:amz", "abc.execute-api.us-gov-east-1.amazonaws.com", "us-gov-east-1", "execute-api"),
        ("aws", "search-x.eu-west-1.es.amazonaws.com", "eu-west-1", "es"),
        ("aws:amz:$REGION", "files.shop.example", "{{region}}", "{{service}}"),
    ],
)
def test_an_aws_signature_becomes_sigv4(curl, option, host, region, service):
    headers = f"-H 'x-amz-security-token: {KEY}c' -H 'X-Amz-Date: 20270101T000000Z'"
    imported = curl(f'curl https://{host}/a --aws-sigv4 "{option}" -u {KEY}a:{KEY}b {headers}')
    keys = {key: f"{{{{{key}}}}}" for key in ("accessKey", "secretKey", "sessionToken")}
    assert imported.function.source["auth"] == {"type": "sigv4", **keys, "region": region, "service": service}
    assert all(imported.function.parameters[key].secret for key in keys)
    assert KEY not in imported.written + imported.printed and "headers" not in imported.function.source


def test_a_signature_for_another_provider_is_refused():
    with pytest.raises(ToolrelayError, match="should start with aws:amz"):
        convert_curl(f"curl {URL} -u me:{KEY} --aws-sigv4 goog:goog")


def test_a_copied_signature_is_named(curl):
    assert "signs one request only" in curl(f"curl {URL} -H 'Authorization: Digest response={KEY}'").printed


@pytest.mark.parametrize(
    ("field", "arguments", "head"),
    [
        ("@a.csv;type=text/csv;filename=report.csv", {}, '; filename="report.csv"\r\nContent-Type: text/csv'),
        ('@"a;b";filename="r;1.txt"; type=text/x;a=b', {}, '; filename="r;1.txt"\r\nContent-Type: text/x;a=b'),
        ("@/home/ada/a.csv", {}, '; filename="a.csv"\r\nContent-Type: text/csv'),
        ("@a.csv", {"f_name": "b.html"}, '; filename="b.html"\r\nContent-Type: text/html'),
        ('{"a": 1};type=application/json', {}, "\r\nContent-Type: application/json"),
        ("<notes.txt", {}, ""),
    ],
)
def test_a_form_field_keeps_its_file_name_and_type(curl, field, arguments, head):
    imported = curl(f"curl {URL} -F 'f={field}'")
    assert f'name="f"{head}\r\n\r\n' in imported.request({"f": "aGk=", **arguments}).body.decode()
    assert "ada" not in imported.written


@pytest.mark.parametrize("name", ["f", "f[]"])
def test_each_part_of_a_repeated_field_keeps_its_own_labels(curl, name):
    imported = curl(f"curl {URL} -F '{name}=@a.csv' -F '{name}=' -F '{name}=@b;type=c/d;filename=e' -F '{name}=x'")
    body = imported.request({"f_1": "MQ==", "f_3": "Mw==", "f_4": "4"}).body.decode()
    assert [part.partition("\r\n--")[0] for part in body.split(f'; name="{name}"')[1:]] == [
        '; filename="a.csv"\r\nContent-Type: text/csv\r\n\r\n1',
        '; filename="e"\r\nContent-Type: c/d\r\n\r\n3',
        "\r\n\r\n4",
    ]


def test_what_a_form_field_cannot_keep_is_named(curl):
    assert "of its field 'f' are left out" in curl(f"curl {URL} -F 'f=@a;encoder=base64'").printed


@pytest.mark.parametrize(
    ("stated", "data", "sent"),
    [
        ("application/json; version=2", '{"a": "x"}', None),
        ("application/vnd.shop+json;v=2", '{"a": "x"}', None),
        ("application/x-www-form-urlencoded; charset=UTF-8", "a=x", None),
        ('application/soap+xml; action="urn:Get"', "<a>x</a>", None),
        ("text/xml; charset=ISO-8859-1", "<a>x</a>", "text/xml; charset=utf-8"),
    ],
)
def test_content_type_keeps_its_parameters(curl, stated, data, sent):
    imported = curl(f"curl {URL} -H 'Content-Type: {stated}' -d '{data}'")
    assert imported.request({"a": "y"}).headers == {"Content-Type": sent or stated}
    assert ("sent as UTF-8" in imported.printed) == bool(sent)


@pytest.mark.parametrize(
    ("written", "word"),
    [
        ('"{""a"":""x y""}"', '{"a":"x y"}'),
        (r'"{""$ref"": """", ""b"": [""C:\\n""]}"', r'{"$ref": "", "b": ["C:\\n"]}'),
        ('"{"""a""":"""x"""}"', '{"a":"x"}'),
        ('"q=""a b"""', 'q="a b"'),
        ('"a""b"', "ab"),
        (r'"{\"a\":\"\"}"', '{"a":""}'),
        ("""'"a ""b"" c"'""", '"a ""b"" c"'),
    ],
)
def test_doubled_quotes_of_cmd(written, word):
    assert list(commands(f'curl -d {written} -H ""')) == [["curl", "-d", word, "-H", ""]]


@pytest.mark.parametrize(
    ("address", "variable", "arguments", "url"),
    [
        ("SHOP_URL/indexes/INDEX_NAME", "SHOP_URL=https://a.example", {"index_name": "b"}, "indexes/b"),
        ("https://YOUR_SHOP.example/OWNER/FILE_ID.json", "YOUR_SHOP=a", {"owner": "b", "file_id": "c"}, "b/c.json"),
        ("https://PROJECT_REF.example/BTC_USD", "PROJECT_REF=a", {}, "BTC_USD"),
        ("https://API_HOST/rates/BTC_USD/$RATE_ID", "API_HOST=a.example", {"rate_id": "b"}, "rates/BTC_USD/b"),
    ],
)
def test_blanks_in_capitals(curl, monkeypatch, address, variable, arguments, url):
    monkeypatch.setenv(*f"TOOLRELAY_VAR_{variable}".split("="))
    assert curl(f"curl {address}").url(arguments) == f"https://a.example/{url}"
