"""Making and removing connections: the authorization-code flow with PKCE, and tokens that were got elsewhere."""

import base64
import hashlib
import secrets
import time
from collections.abc import Mapping
from typing import Any
from urllib.parse import parse_qsl, quote, urlencode, urlsplit

import msgspec

from toolrelay.backends.http.auth import token_endpoint
from toolrelay.backends.http.context import RequestContext
from toolrelay.backends.http.grants.cache import publish_change
from toolrelay.backends.http.grants.record import Account, Grant
from toolrelay.core.calls import Actor
from toolrelay.core.connections import STATE_LIFETIME
from toolrelay.core.errors import ToolrelayError
from toolrelay.core.outcomes import CallFailed
from toolrelay.core.text import shorten
from toolrelay.stores.store import Store

OWN_FIELDS = ("response_type", "client_id", "redirect_uri", "state", "code_challenge", "code_challenge_method")
"""Those of the authorization request that no file may set."""

_START_AGAIN = "Start again with a new URL."
_NO_SUCH_STATE = f"This 'state' is unknown, was used already, or is over 10 minutes old. {_START_AGAIN}"
_MAX_CAUSE = 300


class Authorization(msgspec.Struct, frozen=True):
    """An authorization under way. It is stored under its `state` until the user comes back."""

    api: str
    actor: Actor
    owner: tuple[str | None, ...]
    redirect_uri: str
    verifier: str


async def start(store: Store, api: str, actor: Actor, account: Account, url: str, redirect_uri: str) -> str:
    """Completes the provider's authorization URL."""
    state, verifier = secrets.token_urlsafe(32), secrets.token_urlsafe(32)
    pending = Authorization(api, actor, account.owner, redirect_uri, verifier)
    await store.put(("state", state), msgspec.json.encode(pending), ttl=STATE_LIFETIME)
    challenge = base64.urlsafe_b64encode(hashlib.sha256(verifier.encode()).digest()).decode().rstrip("=")
    values = "code", account.request.client_id, redirect_uri, state, challenge, "S256"
    return f"{url}{'&' if '?' in url else '?'}{urlencode(dict(zip(OWN_FIELDS, values, strict=True)), quote_via=quote)}"


async def take_authorization(store: Store, callback_url: str, actor: Actor) -> tuple[Authorization, str]:
    """With the code that the callback carries. Another actor's try leaves the `state` to its owner."""
    query = dict(parse_qsl(callback_url.partition("#")[0].partition("?")[2]))
    record = await store.get(("state", query["state"])) if "state" in query else None
    pending = msgspec.json.decode(record.value, type=Authorization) if record else None
    if pending and pending.actor != actor:
        raise ToolrelayError(f"This connection was started for another actor, so it is refused. {_START_AGAIN}")
    is_first = pending and await store.delete(("state", query["state"]))
    if "error" in query:
        told = ": ".join(query[key] for key in ("error", "error_description") if key in query)
        raise ToolrelayError(f"The provider gave no access ({shorten(told, _MAX_CAUSE)!a}). {_START_AGAIN}")
    if not query.keys() >= {"state", "code"}:
        raise ToolrelayError("This URL has no 'state' and 'code'. Pass the whole URL that the user came back to.")
    if not (pending and is_first):
        raise ToolrelayError(_NO_SUCH_STATE)
    return pending, query["code"]


async def finish(store: Store, pending: Authorization, code: str, account: Account, context: RequestContext) -> None:
    if pending.owner != account.owner:
        raise ToolrelayError(f"The token URL or client id of {pending.api} has changed meanwhile. {_START_AGAIN}")
    form = {"code": code, "code_verifier": pending.verifier, "redirect_uri": pending.redirect_uri}
    asked_at = time.time()
    try:
        response = await account.request.ask(context, grant_type="authorization_code", **form)
        fields = token_endpoint.fields_of(response)
        if response.status >= 300 or not token_endpoint.is_token(fields.get("access_token")):
            raise token_endpoint.refusal(response, context)
    except CallFailed as failure:
        raise ToolrelayError(f"No connection was made. {failure.message.partition('. ')[2]} {_START_AGAIN}") from None
    await _put(store, account, Grant().with_answer(fields, asked_at))


async def save(store: Store, account: Account, tokens: Mapping[str, Any], message_id: str | None) -> None:
    given = [tokens[key] for key in ("access_token", "refresh_token") if tokens.get(key) not in (None, "")]
    if not given or not all(map(token_endpoint.is_token, given)):
        raise ToolrelayError("The tokens should have an 'access_token' or a 'refresh_token', as printable ASCII text.")
    if (expires_in := tokens.get("expires_in")) is not None and not _is_seconds(expires_in):
        raise ToolrelayError("The tokens' 'expires_in' should be a number of seconds.")
    await _put(store, account, Grant(saved_by=message_id).with_answer(tokens, time.time()))


async def was_saved_by(store: Store, account: Account, message_id: str | None) -> bool:
    record = await store.get(account.owner)
    return bool(record and message_id and Grant.read(record).saved_by == message_id)


async def remove(store: Store, account: Account) -> None:
    await store.delete(account.owner)
    await publish_change(store)


def check_redirect_uri(uri: str) -> None:
    try:
        is_valid = urlsplit(uri).scheme and "#" not in uri and uri.isprintable()
    except ValueError:
        is_valid = False
    if not is_valid:
        raise ToolrelayError("redirect_uri should be a whole URL with no #fragment, such as https://app.example/done.")


async def _put(store: Store, account: Account, grant: Grant) -> None:
    """No worker holds a token of a connection that did not exist."""
    if not await store.swap(account.owner, None, record := grant.record()):
        await store.put(account.owner, record.value)
        await publish_change(store)


def _is_seconds(value: object) -> bool:
    return str(value).removeprefix("-").replace(".", "", 1).isdecimal()
