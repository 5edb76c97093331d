"""Each file in examples/functions, against a mock that answers as that API's documentation says."""

import base64
from pathlib import Path
from urllib.parse import parse_qsl

import pytest
from aiohttp import web

from tests.support.api import respond
from tests.support.catalog import InProcess
from toolrelay.core.settings import load_settings
from toolrelay.execution.runtime import open_executor

EXAMPLES = Path(__file__).parents[2] / "examples" / "functions"
KEY = "key-0123456789"


@pytest.fixture
async def relay(api, monkeypatch):
    for service in ("STRIPE", "SLACK", "GITHUB", "TWILIO", "WHATSAPP", "GOOGLE"):
        monkeypatch.setenv(f"TOOLRELAY_VAR_{service}_URL", api.url)
        monkeypatch.setenv(f"TOOLRELAY_SECRET_{service}_{'KEY' if service == 'STRIPE' else 'TOKEN'}", KEY)
    for name, value in {
        "TWILIO_ACCOUNT": "AC1",
        "TWILIO_FROM": "+15005550006",
        "WHATSAPP_PHONE_NUMBER_ID": "42",
    }.items():
        monkeypatch.setenv(f"TOOLRELAY_VAR_{name}", value)
    async with open_executor(load_settings(functions=EXAMPLES)) as executor:
        yield InProcess(executor)


def with_bearer(answer):
    return lambda request: answer(request) if request.headers.get("Authorization") == f"Bearer {KEY}" else 401


def last_form(api):
    assert api.requests[-1].headers["Content-Type"] == "application/x-www-form-urlencoded"
    return dict(parse_qsl(api.requests[-1].body.decode()))


async def test_every_example_is_active_with_no_warning(relay):
    catalog, secrets = relay.executor.catalog.current, relay.executor.secrets.current.values
    assert len(catalog.active) == len(catalog.entries) == 8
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


async def test_google_calendar_acts_with_the_users_token(api, relay):
    def events(request):
        if request.method == "POST":
            return web.json_response(api.requests[-1].json | {"id": "e3", "htmlLink": "link"})
        return (
            {"items": [{"id": "e2"}]}
            if "pageToken" in request.query
            else {"items": [{"id": "e1"}], "nextPageToken": "n"}
        )

    api.on("/calendar/v3/calendars/primary/events", with_bearer(events))
    time, user = "2027-03-01T09:00:00+01:00", {"googleToken": KEY}
    listed = await relay.call("listEvents", {"from": time, "until": time}, context=user)
    assert ([event["id"] for event in listed.json["items"]], api.requests[0].query["timeMin"]) == (["e1", "e2"], time)
    created = await relay.call("createEvent", {"title": "Tea", "start": time, "end": time}, context=user)
    assert (created.json, api.requests[-1].json["start"]) == ({"id": "e3", "link": "link"}, {"dateTime": time})
    refused = await relay.call("listEvents", {"from": time, "until": time}, context={"googleToken": "another"})
    assert refused.error["status"] == 401
