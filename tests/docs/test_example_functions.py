"""Each file in examples/functions, against a mock that answers as that API's documentation says."""

import base64
import json
from functools import cache
from pathlib import Path
from urllib.parse import parse_qsl

import jwt
import pytest
from aiohttp import web
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from yarl import URL

from tests.support.api import respond
from tests.support.catalog import InProcess
from toolrelay import Client
from toolrelay.core.encryption_keys import new_key
from toolrelay.core.settings import load_settings
from toolrelay.execution.runtime import open_executor

EXAMPLES = Path(__file__).parents[2] / "examples" / "functions"
KEY = "key-0123456789"


@cache
def app_key():
    return rsa.generate_private_key(65537, 2048)


@pytest.fixture
def settings(api, monkeypatch, tmp_path):
    hosts = ("STRIPE", "SLACK", "GITHUB", "TWILIO", "WHATSAPP", "GOOGLE", "GOOGLE_OAUTH", "S3_BUCKET")
    variables = {f"{host}_URL": api.url for host in hosts} | {
        "TWILIO_ACCOUNT": "AC1",
        "TWILIO_FROM": "+15005550006",
        "WHATSAPP_PHONE_NUMBER_ID": "42",
        "GITHUB_APP_CLIENT_ID": "Iv1.app",
        "GOOGLE_CLIENT_ID": "client",
        "S3_REGION": "eu-west-1",
    }
    pem = serialization.Encoding.PEM, serialization.PrivateFormat.TraditionalOpenSSL, serialization.NoEncryption()
    tokens = ("STRIPE_KEY", "SLACK_TOKEN", "GITHUB_TOKEN", "TWILIO_TOKEN", "WHATSAPP_TOKEN")
    secrets = dict.fromkeys((*tokens, "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"), KEY) | {
        "GOOGLE_CLIENT_SECRET": f"{KEY}-client",
        "GITHUB_APP_KEY": app_key().private_bytes(*pem).decode(),
    }
    for kind, values in (("VAR", variables), ("SECRET", secrets)):
        for name, value in values.items():
            monkeypatch.setenv(f"TOOLRELAY_{kind}_{name}", value)
    return {"functions": EXAMPLES, "store_url": f"sqlite:///{tmp_path}/store.db", "encryption_key": new_key()}


@pytest.fixture
async def relay(settings):
    async with open_executor(load_settings(**settings)) as executor:
        yield InProcess(executor)


def with_bearer(answer):
    return lambda request: answer(request) if request.headers.get("Authorization") == f"Bearer {KEY}" else 401


def last_form(api):
    assert api.requests[-1].headers["Content-Type"] == "application/x-www-form-urlencoded"
    return dict(parse_qsl(api.requests[-1].body.decode()))


async def test_every_example_is_active_with_no_warning(relay):
    catalog, secrets = relay.executor.catalog.current, relay.executor.secrets.current.values
    assert len(catalog.active) == len(catalog.entries) == 13
    assert [warning for entry in catalog.entries for warning in catalog.warnings(entry, secrets)] == []


async def test_a_stripe_refund_is_made_once_through_a_retry_and_a_large_one_needs_approval(api, relay):
    refunds = {}

    def refund(request):
        is_new = request.headers["Idempotency-Key"] not in refunds
        made = {"id": f"re_{len(refunds)}", "object": "refund", "currency": "eur", "status": "succeeded"}
        stored = refunds.setdefault(
            request.headers["Idempotency-Key"], made | {"amount": int(last_form(api)["amount"])}
        )
        return 502 if is_new else stored

    api.on("/v1/refunds", with_bearer(refund))
    answer = await relay.call("refundPayment", {"paymentIntent": "pi_1", "amount": 500, "ticket": "T 1"})
    assert answer.json == {"id": "re_0", "amount": 500, "currency": "eur", "status": "succeeded"}
    assert last_form(api) == {"payment_intent": "pi_1", "amount": "500", "metadata[ticket]": "T 1"}
    for more in ({"amount": 5001}, {}):
        assert (await relay.call("refundPayment", {"paymentIntent": "pi_1", **more})).outcome == "approval_required"
    assert (len(refunds), len(api.requests)) == (1, 2)


async def test_stripe_payments_are_listed_page_by_page(api, relay):
    payments = [{"id": f"pi_{number}", "amount": 1, "currency": "eur", "status": "succeeded"} for number in range(250)]

    def page(request):
        start = int(request.query.get("starting_after", "pi_-1")[3:]) + 1
        end = start + int(request.query["limit"])
        return {"object": "list", "data": payments[start:end], "has_more": end < len(payments)}

    api.on("/v1/payment_intents", with_bearer(page))
    first = (await relay.call("listPayments", {"customer": "cus_1"})).json
    rest = (await relay.call("listPayments", {"customer": "cus_1", "after": first["next"]})).json
    assert (first["items"] + rest["items"], first["hasMore"], rest["hasMore"]) == (payments, True, False)


async def test_slack_posts_and_its_failure_inside_a_200_is_an_error(api, relay):
    def post(_request):
        channel = api.requests[-1].json["channel"]
        return (
            {"ok": True, "channel": "C1", "ts": "1.2"}
            if channel == "C1"
            else {"ok": False, "error": "channel_not_found"}
        )

    api.on("/api/chat.postMessage", with_bearer(post))
    posted, failed = await relay.turn(*(("postSlackMessage", {"channel": each, "text": "Hi"}) for each in ("C1", "C2")))
    assert (posted.json, api.requests[0].json) == ({"channel": "C1", "ts": "1.2"}, {"channel": "C1", "text": "Hi"})
    assert (failed.outcome, failed.error["body"]) == ("api_error", "channel_not_found")


async def test_a_graphql_query_takes_variables_and_follows_its_cursor(api, relay):
    def query(_request):
        variables = api.requests[-1].json["variables"]
        if variables["repository"] != "here":
            return {"data": {"repository": None}, "errors": [{"type": "NOT_FOUND", "message": "Could not resolve"}]}
        is_first = "after" not in variables
        issues = {"nodes": [{"number": 1 if is_first else 2}], "pageInfo": {"hasNextPage": is_first, "endCursor": "c"}}
        return {"data": {"repository": {"issues": issues}}}

    api.on("/graphql", with_bearer(query))
    found = await relay.call("listOpenIssues", {"owner": "o", "repository": "here"})
    assert found.json == {"items": [{"number": 1}, {"number": 2}], "hasMore": False, "next": None}
    assert (await relay.call("listOpenIssues", {"owner": "o", "repository": '"}'})).error["body"] == [
        "Could not resolve"
    ]


async def test_twilio_gets_a_form_with_basic_authentication(api, relay):
    api.on(
        "/2010-04-01/Accounts/AC1/Messages.json", 429, respond(201, b'{"sid": "SM1", "status": "queued", "to": "x"}')
    )
    answer = await relay.call("sendSms", {"to": "+15005550009", "text": "1 + 1 & ü"})
    assert answer.json == {"sid": "SM1", "status": "queued"}
    assert last_form(api) == {"From": "+15005550006", "To": "+15005550009", "Body": "1 + 1 & ü"}
    assert api.requests[-1].headers["Authorization"] == "Basic " + base64.b64encode(f"AC1:{KEY}".encode()).decode()
    assert (await relay.call("sendSms", {"to": "0500", "text": "x"})).outcome == "invalid_arguments"


async def test_whatsapp_writes_only_to_the_customer_in_the_context(api, relay):
    api.on(
        "/v23.0/42/messages", with_bearer(lambda _: {"messaging_product": "whatsapp", "messages": [{"id": "wamid.1"}]})
    )
    context = {"customerPhone": "15005550009"}
    assert (await relay.call("sendWhatsApp", {"text": "Hi\n👋"}, context=context)).json == {"id": "wamid.1"}
    sent = api.requests[0].json
    assert (sent["messaging_product"], sent["to"], sent["text"]) == ("whatsapp", "15005550009", {"body": "Hi\n👋"})
    assert (await relay.call("sendWhatsApp", {"text": "Hi", "to": "1"}, context=context)).outcome == "invalid_arguments"


async def test_a_github_app_trades_its_signed_token_for_the_installations(api, relay):
    def log_in(request):
        claims = jwt.decode(request.headers["Authorization"].removeprefix("Bearer "), app_key().public_key(), ["RS256"])
        assert (claims["iss"], claims["exp"] - claims["iat"] <= 600) == ("Iv1.app", True)
        return web.json_response({"token": KEY, "expires_at": "2999-01-01T00:00:00Z"}, status=201)

    api.on("/app/installations/7/access_tokens", log_in)
    api.on("/repos/o/r/issues", with_bearer(lambda _: {"number": 3, "html_url": "issue", "state": "open"}))
    api.on("/repos/o/r/issues/3/comments", with_bearer(lambda _: {"html_url": "comment"}))
    place, context = {"owner": "o", "repository": "r"}, {"githubInstallation": "7"}
    calls = ("createIssue", place | {"title": "Hi"}), ("commentOnIssue", place | {"number": 3, "text": "So"})
    answers = await relay.turn(*calls, context=context)
    assert [answer.json for answer in answers] == [{"number": 3, "link": "issue"}, {"link": "comment"}]
    assert [seen.json for seen in api.requests[1:]] == [{"title": "Hi"}, {"body": "So"}]


async def test_s3_files_are_written_read_and_listed_with_signed_requests(api, relay):
    def page(request):
        paths = ["c"] if "continuation-token" in request.query else ["a", "b"]
        files = "".join(f"<Contents><Key>{path}</Key><Size>2</Size></Contents>" for path in paths)
        more = "<NextContinuationToken>n/1=</NextContinuationToken>" * (len(paths) - 1)
        text = f'<ListBucketResult xmlns="http://s3.amazonaws.com/doc/2006-03-01/">{files}{more}</ListBucketResult>'
        return web.Response(text=text, content_type="application/xml")

    api.on("/", page)
    api.on("/in/a.txt", lambda _: web.Response(body=api.requests[0].body, content_type="text/plain"))
    file = {"path": "in/a.txt"}
    _, read, listed = await relay.turn(("writeFile", file | {"content": "aGk="}), ("readFile", file), ("listFiles", {}))
    assert (read.content, [each["path"] for each in listed.json["items"]]) == ("hi", ["a", "b", "c"])
    assert all("/eu-west-1/s3/aws4_request" in seen.headers["Authorization"] for seen in api.requests)


async def test_google_calendar_acts_as_the_user_who_connected(api, settings):
    def events(request):
        if request.method == "POST":
            return web.json_response(api.requests[-1].json | {"id": "e3", "htmlLink": "link"})
        return (
            {"items": [{"id": "e2"}]}
            if "pageToken" in request.query
            else {"items": [{"id": "e1"}], "nextPageToken": "n"}
        )

    api.on("/token", {"access_token": KEY, "refresh_token": "refresh-0123", "expires_in": 3599, "token_type": "Bearer"})
    api.on("/calendar/v3/calendars/primary/events", with_bearer(events))
    time, ada, done = "2027-03-01T09:00:00+01:00", {"user": "ada"}, "https://app.example/done"
    async with Client.embedded(**settings) as relay:
        asked = URL(await relay.connect_url("google-calendar", actor=ada, redirect_uri=done)).query
        await relay.finish_connection(str(URL(done) % {"code": "c", "state": asked["state"]}), actor=ada)
        assert (asked["access_type"], last_form(api)["client_secret"]) == ("offline", f"{KEY}-client")
        listed = await relay.call("listEvents", {"from": time, "until": time}, actor=ada)
        assert [event["id"] for event in json.loads(listed.content)["items"]] == ["e1", "e2"]
        created = await relay.call("createEvent", {"title": "Tea", "start": time, "end": time}, actor=ada)
        assert (json.loads(created.content), api.requests[-1].json["start"]["dateTime"]) == (
            {"id": "e3", "link": "link"},
            time,
        )
        refused = await relay.call("listEvents", {"from": time, "until": time}, actor={"user": "bob"})
        assert refused.outcome == "auth_required"
