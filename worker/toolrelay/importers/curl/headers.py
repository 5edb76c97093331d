"""Converts a command's headers and its way to sign in."""

import re

from toolrelay.core.text import words
from toolrelay.credentials.detection import is_opaque
from toolrelay.importers.aws import sigv4
from toolrelay.importers.curl.shell import UNNAMED, VARIABLE, as_variable
from toolrelay.importers.curl.values import DOC_PLACEHOLDER, ValueMapper, placeholders_as_variables

# What the connection and the body set, and what described the browser or only that one request.
_IGNORED_HEADERS = re.compile(
    r"""(?ix) host | connection | content-(?:type|length) | transfer-encoding | accept-encoding | te | upgrade.*
    | expect | proxy-.* | keep-alive | sec-.* | priority | dnt | pragma | cache-control | if-none-match
    | if-modified-since | authority | traceparent | tracestate | baggage | sentry-trace
    | x-(?:request|correlation)-id | """
)
_AUTH_SCHEME = re.compile(
    r"(?i)(bearer|basic|token|bot|key|api-?key|oauth|jwt|ssws|client-id|[a-z]+-(?:key|token)) +(.+)"
)
_SIGNED = re.compile(r"(?i)(?:AWS4-[\w-]+|Digest|NTLM|Negotiate|Hawk|Signature) |OAuth .*oauth_signature")


def add_headers(values: ValueMapper, headers: dict[str, str]) -> None:
    builder = values.builder
    for name, value in headers.items():
        if _IGNORED_HEADERS.fullmatch(name):
            continue
        if words(name)[-2:] == ["idempotency", "key"]:
            builder.extra_keys["idempotencyHeader"] = name
        elif name.lower() == "referer":
            builder.headers[name] = values.fixed(_origin_of(value), by_model=False)
        elif values.is_private(name, value) or (is_opaque(value) and name.lower() not in ("user-agent", "origin")):
            builder.headers[name] = secret_header(values, name, value)
            builder.sign_in_headers.append(name)
            if _SIGNED.match(value):
                builder.notes.append(f"its {name} header signs one request only, and a function cannot sign others")
        else:
            is_placeholder = DOC_PLACEHOLDER.fullmatch(value) and not value.startswith("{{")
            builder.headers[name] = values.fixed(
                placeholders_as_variables(value) if is_placeholder else value, by_model=False
            )


def add_basic_auth(values: ValueMapper, user: str) -> None:
    """The user name is a secret too: many APIs take their key as that."""
    name, _, password = user.partition(":")
    given = {"username": name, "password": password}
    if ":" not in user:
        given["password"] = as_variable(UNNAMED)  # curl would ask for it.
    hidden = {key: values.hide(key, text, f"The {key} in the {values.noun}") for key, text in given.items() if text}
    values.builder.extra_keys["auth"] = {"type": "basic", **hidden}


def add_sigv4(values: ValueMapper, host: str, keys: dict[str, str], region: str, service: str) -> None:
    """`keys` are accessKey, secretKey and perhaps sessionToken. The host stands in for a missing region or service."""
    hidden = {key: values.hide(key, text or as_variable(UNNAMED + key), f"The AWS {key}") for key, text in keys.items()}
    stated = (values.fixed(text, by_model=False) for text in (region, service))
    values.builder.extra_keys["auth"] = sigv4(values.builder, values.secrets.prefix, host, hidden, *stated)


def secret_header(values: ValueMapper, name: str, value: str) -> str:
    if scheme := _AUTH_SCHEME.fullmatch(value):
        found_in = f"What follows '{scheme[1]}' in the {values.noun}'s {name} header"
        return f"{scheme[1]} {values.hide('token' if 'authorization' in name.lower() else name, scheme[2], found_in)}"
    if name.lower() == "cookie" and not VARIABLE.search(value):
        values.secrets.also_private.update(cookie.partition("=")[2] for cookie in value.split(";") if is_opaque(cookie))
    return values.hide(name, value, f"The {values.noun}'s {name} header")


def _origin_of(url: str) -> str:
    """The rest of a page's address may hold anything."""
    return re.sub(r"(?s)(//)(?:[^/]*@)?([^/?#]*).*|[?#].*", r"\1\2/", url)
