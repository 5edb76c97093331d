"""The benchmark's figures count only because its verifier would refuse a worker that answers badly."""

from dataclasses import replace

import orjson
import pytest
from aio_pika import DeliveryMode, Message

from bench.verifier import Verifier
from bench.workload import Call
from toolrelay.core.errors import ToolrelayError

BOOK = Call("book", {"shelf": "books", "productName": "atlas", "price": 9.5, "notify": True})
TOY = Call("toy", {"shelf": "toys", "productName": "kite", "price": 3})
RESPONSES = {
    "book": {"target": "/v1/books/products?notify=true", "product": {"name": "atlas", "price": 9.5}},
    "toy": {"target": "/v1/toys/products", "product": {"name": "kite", "price": 3}},
}


def result(call_id, response=None):
    return {"role": "tool", "tool_call_id": call_id, "content": orjson.dumps(response or RESPONSES[call_id]).decode()}


def reply(call_id, body=None, delivery_mode=DeliveryMode.PERSISTENT):
    return Message(orjson.dumps(body or result(call_id)), correlation_id=call_id, delivery_mode=delivery_mode)


def verify(messages, replies):
    verifier = Verifier()
    for calls in messages:
        verifier.expect(calls)
    for each in replies:
        verifier.check(each)
    verifier.finish()
    return verifier.calls


def test_right_replies_pass_in_any_order():
    assert verify([[BOOK], [TOY]], [reply("toy"), reply("book")]) == 2
    assert verify([[BOOK, TOY]], [reply("book", [result("book"), result("toy")])]) == 2


@pytest.mark.parametrize(
    "body",
    [
        result("book", RESPONSES["toy"]),
        result("book", {"error": {"code": "timeout"}}),
        result("book", {"truncated": True, "totalBytes": len(orjson.dumps(RESPONSES["book"]))}),
        result("toy", RESPONSES["book"]),
        result("book") | {"content": "not JSON"},
        [result("book")],
    ],
)
def test_a_wrong_reply_is_rejected(body):
    with pytest.raises(ToolrelayError, match="the reply to book is wrong"):
        verify([[BOOK]], [reply("book", body)])


@pytest.mark.parametrize("ids", [("toy", "book"), ("book",), ("book", "toy", "toy")])
def test_a_turn_needs_each_result_once_and_in_order(ids):
    with pytest.raises(ToolrelayError, match="the reply to book is wrong"):
        verify([[BOOK, TOY]], [reply("book", list(map(result, ids)))])


def test_a_transient_reply_is_rejected():
    with pytest.raises(ToolrelayError, match="not persistent"):
        verify([[BOOK]], [reply("book", delivery_mode=DeliveryMode.NOT_PERSISTENT)])


def test_a_missing_reply_is_rejected():
    with pytest.raises(ToolrelayError, match="toy got no reply"):
        verify([[BOOK], [TOY]], [reply("book")])


def test_a_doubled_reply_is_rejected():
    with pytest.raises(ToolrelayError, match="book got a second reply"):
        verify([[BOOK], [TOY]], [reply("book"), reply("toy"), reply("book")])


def fallible_reply(outcome, response=None):
    message = reply("book", result("book", response))
    message.headers["outcome"] = outcome
    return message


@pytest.mark.parametrize(("outcome", "response"), [("ok", None), ("expired", {"error": {"code": "expired"}})])
def test_the_outcome_of_a_call_that_may_fail_is_counted(outcome, response):
    verifier = Verifier()
    verifier.expect([replace(BOOK, may_fail=True)])
    verifier.check(fallible_reply(outcome, response))
    assert verifier.outcomes == {outcome: 1}


@pytest.mark.parametrize(
    ("may_fail", "outcome", "response"),
    [
        (True, "ok", RESPONSES["toy"]),
        (True, "ok", {"error": {"code": "expired"}}),
        (True, "expired", None),
        (True, "expired", {"error": {"code": "timeout"}}),
        (False, "expired", {"error": {"code": "expired"}}),
    ],
)
def test_an_outcome_must_be_allowed_and_match_its_result(may_fail, outcome, response):
    with pytest.raises(ToolrelayError, match="the reply to book is wrong"):
        verify([[replace(BOOK, may_fail=may_fail)]], [fallible_reply(outcome, response)])
