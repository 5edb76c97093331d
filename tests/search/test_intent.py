"""How a search tells what a query asks to do, and prefers the functions that do it."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.catalog import checked
from tests.support.search import described, names
from toolrelay.catalog.search.actions import Action, action_of, asked_actions
from toolrelay.catalog.search.excerpts import first_sentence
from toolrelay.catalog.search.reranking import Reranker
from toolrelay.catalog.search.terms import plurals
from toolrelay.catalog.search.wording import main_sentence, without_values

READ, WRITE, REMOVE, UNSURE, UNKNOWN = Action.READ, Action.WRITE, Action.REMOVE, Action.UNSURE, Action.UNKNOWN


@pytest.mark.parametrize(
    ("query", "asked"),
    [
        ("Who deleted this?", READ),
        ("list removed users", READ),
        ("Do I have any mail?", READ),
        ("Tell me the totals", READ),
        ("Lists all coupons", READ),
        ("Give me a refund", READ | UNSURE),
        ("Send me the forecast", READ | UNSURE),
        ("Summarize the disputes", READ | WRITE),
        ("Which tool creates an issue?", WRITE),
        ("What API call cancels a subscription?", REMOVE),
        ("What do I use to create an issue?", WRITE),
        ("Tell the channel", WRITE | UNSURE),
        ("pull the nginx image", WRITE | UNSURE),
        ("Get my message back", WRITE | UNSURE),
        ("deploy keys of a repository", WRITE | UNSURE),
        ("unread messages", UNKNOWN),
        ("New York weather", UNKNOWN),
        ("list orders that are hard to cancel", READ),
        ("Hi, could you please send it?", WRITE),
        ("How do I create a coupon?", WRITE),
        ("Is it possible to rename it?", WRITE),
        ("find a tool to send mail", WRITE),
        ("I need a new index", WRITE | UNSURE),
        ("unpin message", WRITE),
        ("I'd like to cancel my order", REMOVE),
        ("Get rid of this customer", REMOVE),
        ("Take her off the list", REMOVE),
        ("Freeze the card", WRITE | UNSURE),
        ("Find the order and cancel it", READ | REMOVE),
        ("The build failed. Restart it.", WRITE),
        ("deploy status", READ | WRITE | UNSURE),
        ("list member add", READ | WRITE),
        ("share price of Acme", UNKNOWN),
        ("payouts", UNKNOWN),
        ("invoices that are overdue", UNKNOWN),
        ("invoices my customers paid", UNKNOWN),
        ("posts that mention Bob", UNKNOWN),
        ("updates this week", UNKNOWN),
        ("revenue this month", UNKNOWN),
        ("Cancel that order", REMOVE),
        ("Address this comment", WRITE | UNSURE),
        ("Which coupon did they use to subscribe?", READ),
        ("Get all charges going back to January", READ),
        ("Take a look at the open issues to find out who is busy", READ),
        ("查询天气", UNKNOWN),
    ],
)
def test_a_query_is_judged_by_the_first_word_of_each_clause(query, asked):
    assert asked_actions(query) == asked


@pytest.mark.parametrize(
    ("name", "description", "keys", "action"),
    [
        ("deploy_keys", "The keys", {"readOnly": True}, UNKNOWN),
        ("deploy_keys", "Lists them", {"readOnly": True}, READ),
        ("weather", "For a city", {"readOnly": True}, READ),
        ("generate_password", "", {"readOnly": True}, UNKNOWN),
        ("relay", "Turn on the relay", {"readOnly": True}, UNKNOWN),
        ("conversations_history", "Fetches the messages", {}, READ),
        ("orders", "Modifies them", {}, WRITE),
        ("search_orders", "", {}, READ),
        ("mailing_list_add", "", {}, WRITE),
        ("PostPayoutsPayout", "Cancel a payout", {}, REMOVE),
        ("PostQueries", "Search for orders", {}, UNKNOWN),
        ("travel", "Finds and books flights", {}, UNKNOWN),
        ("area", "Calculates it", {}, UNKNOWN),
    ],
)
def test_a_function_is_judged_by_its_verbs(name, description, keys, action):
    assert action_of(checked(described(name, description, **keys)).function) == action


@pytest.mark.parametrize(
    ("query", "best"),
    [
        ("Who is in this channel?", "channel_members"),
        ("channels", "channels"),
        ("Which tool can delete a channel?", "channel_delete"),
        ("Add Ann to the channel", "channel_invite"),
        ("Get rid of this channel", "channel_delete"),
    ],
)
async def test_the_kind_of_thing_that_is_asked_for_comes_first(in_process, query, best):
    chat = await in_process(
        described("channel_delete", "Deletes a channel"),
        described("channel_invite", "Invites someone to a channel"),
        described("channel_info", "Gets a channel"),
        described("channels", "Lists the channels"),
        described("channel_members", "Gets the members of a channel"),
    )
    assert names(await chat.call("find_tools", {"query": query}))[0] == best


@pytest.mark.parametrize(
    ("query", "better", "worse"),
    [
        ("Which cards?", ("get_card", ""), ("update_card", "")),
        ('Which card says "Stop. Update it"?', ("get_card", ""), ("update_card", "")),
        ("Add a card", ("card", ""), ("get_card", "")),
        ("Freeze the card", ("update_card", ""), ("get_card", "")),
        ("Erase the card", ("delete_card", ""), ("update_card", "")),
        ("card", ("update_card", ""), ("delete_card", "")),
        ("card", ("get_card", ""), ("get_card_design", "")),
        ("cards", ("list_card", ""), ("get_card", "")),
        ("card", ("a", "A card"), ("a", "A card from a printer")),
        ("invoice", ("a", "A bill"), ("a", "A horse")),
    ],
)
def test_what_suits_a_query_better(query, better, worse):
    first, second = (Reranker(query).adjustment(checked(described(*each)).function) for each in (better, worse))
    assert first > second


def adjustment(query, name):
    return Reranker(query).adjustment(checked(described(name)).function)


@pytest.mark.parametrize(
    ("name", "query", "worse_query"),
    [
        ("get_card", "Freeze the card", "Add a card"),
        ("delete_card", "card to purge, if it is lost", "card to keep, if it is lost"),
        ("list_card", "Show the cards and add one", "Add the cards"),
        ("list_card", "Show the cards", "Show the cards and add one"),
    ],
)
def test_which_query_suits_a_function_better(name, query, worse_query):
    assert adjustment(query, name) > adjustment(worse_query, name)


async def test_the_right_kind_is_found_behind_many_better_matches_of_another(in_process):
    writes = (described(f"update_card_{number}", "Updates a card") for number in range(40))
    bank = await in_process(*writes, described("wallet", "Gets what is in it. A card may be."))
    assert names(await bank.call("find_tools", {"query": "Which card?"}))[0] == "wallet"


async def test_a_function_of_another_kind_is_still_found(in_process):
    chat = await in_process(described("create_typing_indicator"), described("get_weather"))
    assert names(await chat.call("find_tools", {"query": "show typing indicator"}))[0] == "create_typing_indicator"


@pytest.mark.parametrize(
    ("query", "plain", "main"),
    [
        ('Post "It\'s late" to #ops at 5pm', "Post to at", "Post to at"),
        ("Ann's card is pm_1. Block it for Ann", "Ann's card is . Block it for Ann", "Block it for"),
        ("It broke, so mail it to ann@example.com", "It broke, so mail it to", "mail it to"),
        ("Get the weather. Thanks!", "Get the weather. Thanks!", "Get the weather."),
        ("Get the weather. Thank you!", "Get the weather. Thank you!", "Get the weather."),
        ("The books are due. List payouts.", "The books are due. List payouts.", "List payouts."),
        ("Open https://a.example/b", "Open", "Open"),
        ('"all quoted"', '"all quoted"', '"all quoted"'),
    ],
)
def test_values_and_reasons_are_told_from_what_is_asked(query, plain, main):
    assert (without_values(query), main_sentence(query)) == (plain, main)


def test_plurals():
    assert plurals("the status of companies, customers, an address and boxes") == ["companies", "customers", "boxes"]


def test_a_deprecated_operation_keeps_its_own_first_sentence():
    assert first_sentence("Deprecated. List the teams. Use another.") == "List the teams."


@given(st.lists(st.sampled_from([*"\"'“”.?,#@7 \n語", "get", "un", "so", "Ann", "please", "how to"])).map("".join))
def test_any_query_leaves_something_to_embed(query):
    assert bool(main_sentence(query)) == bool(without_values(query)) == bool(query)
    assert abs(adjustment(query, "delete_card")) < 1
