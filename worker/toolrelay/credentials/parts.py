"""The parts of a stored credential that give it away by themselves.

A secret is often more than its key: `SSWS k`, `Token token=k`, `id:k`, a webhook's URL. An API echoes the key alone.
The rest, such as an account's id, is in its ordinary answers too, and must stay there.
"""

import base64
import re
from collections.abc import Iterator
from urllib.parse import unquote

from toolrelay.credentials.detection import is_credential_name, is_opaque, looks_like_credential

MIN_LENGTH = 8
"""Shorter values turn up in an API's text by chance, and redacting them would garble results."""

_MAX_DEPTH = 5
_MIN_URL_PIECE = 16
_USUAL_KEY_LENGTH = 16
_MAX_FILLER = 2
"""The length of a password that only fills the place after a key, as in `k:X`."""

_URL = re.compile(r"(?i)[a-z][a-z0-9+]*://(?:(?P<user>[^/?#]*)@)?[^/?#]*/?(?P<path>[^?#]*)(?:\?(?P<query>[^#]*))?")
_WORDS = re.compile(r"[A-Z]?[a-z]+(?: [A-Z]?[a-z]+){2,}")
_SEPARATOR = re.compile(r"\s*([:=|,;\s])\s*")
_PAIR = re.compile(r"""(?<![\w.-])([\w.-]++)["']?\s*[=:]\s*("[^"]*"|[^\s,;&]+)""")
_PADDED_LOGIN = re.compile(r"([\w+/-]++={1,2}):(.*)")
_ADDRESS = re.compile(r"@|\.[a-z]{2,}$")
_ID = re.compile(r"[A-Z]{2}[0-9a-f]{32}|\d+|[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}")
_LABEL_AFTER = re.compile(r"([\w+/.-]{12,})[-_.@](?:[A-Za-z]{2,12}\d{0,3}|\d{1,3})")
_LABEL_BEFORE = re.compile(r"(?>(?:[a-z]{2,8}\d{0,2}[-_.])+)([\w+/.-]{16,})")


def sensitive_parts(value: str, depth: int = _MAX_DEPTH) -> Iterator[str]:
    """The value itself, and each part of it that may be the key."""
    yield value
    if not depth or len(value) <= MIN_LENGTH or _is_passphrase(value):
        return
    if url := _URL.match(value):
        whole, divisible = _url_pieces(url), [unquote(url["user"] or ""), *_keys_in(_PAIR.findall(url["query"] or ""))]
    elif value.count("=") + value.count(":") > 1 and len(pairs := _PAIR.findall(value)) > 1:
        # A random password may look like a list of pairs by chance, so all that follows a prefix counts too.
        whole, divisible = [_SEPARATOR.split(value, maxsplit=count)[-1] for count in (1, 2)], _keys_in(pairs)
    else:
        whole, divisible = [], _decoded_login(value) or _halves(value) or _without_label(value)
    yield from whole
    for part in divisible:
        yield from sensitive_parts(part.strip("\"'{}[] "), depth - 1)


def _is_passphrase(value: str) -> bool:
    """Its last word is no key, and would be taken out of every sentence that has it."""
    return bool(_WORDS.fullmatch(value)) and not any(map(is_credential_name, value.split()))


def _url_pieces(url: re.Match[str]) -> list[str]:
    if not url[0].lower().startswith("http"):  # The path of a database's URL is only its name.
        return []
    path, query = url["path"], url["query"] or ""
    return [path, query, *(piece for piece in re.split("[/&=]", f"{path}/{query}") if len(piece) >= _MIN_URL_PIECE)]


def _keys_in(pairs: list[tuple[str, str]]) -> list[str]:
    return [
        text
        for name, text in pairs
        if is_credential_name(name)
        or looks_like_credential(text)
        or (is_opaque(text) and not name.lower().endswith("id"))
    ]


def _halves(value: str) -> list[str]:
    """What follows a prefix, and the prefix too if it may be the key."""
    if len(pieces := _SEPARATOR.split(value, maxsplit=1)) == 1:
        return []
    prefix, separator, rest = pieces
    halves = [rest, prefix] if _prefix_is_key(prefix, separator, rest) else [rest]
    # A key in base64 ends in "=", which is no separator there.
    if (login := _PADDED_LOGIN.fullmatch(value)) and _prefix_is_key(login[1], ":", login[2]):
        halves.append(login[1])
    return halves


def _prefix_is_key(prefix: str, separator: str, rest: str) -> bool:
    """In `id:key` the first half is an id. Some APIs want the key first, and any password after it."""
    if len(prefix) < MIN_LENGTH:
        return False
    if looks_like_credential(prefix):
        return True
    if separator not in ":|=":
        return is_opaque(prefix) or (len(rest) <= _MAX_FILLER and _may_be_key(prefix))
    if len(rest) <= _MAX_FILLER:
        return is_opaque(prefix) or ("@" not in prefix and (rest in ("", "x", "X") or not prefix.isalpha()))
    if _ID.fullmatch(prefix) and len(rest) >= _USUAL_KEY_LENGTH and _may_be_key(rest):
        return False
    if is_opaque(rest) or looks_like_credential(rest):  # A key is no shorter than the id that goes with it.
        return _may_be_key(prefix) and len(prefix) > len(rest)
    return is_opaque(prefix) or _may_be_key(prefix)


def _may_be_key(part: str) -> bool:
    """Whether it is more than a person or a machine would be called."""
    is_long = len(part) >= _USUAL_KEY_LENGTH and re.search(r"\d|[a-z]{16}|[a-z][A-Z]", part) is not None
    return not _ADDRESS.search(part) and (is_long or _is_random(part))


def _is_random(part: str) -> bool:
    return is_opaque(part) or re.search(r"\d[A-Za-z]+\d", part) is not None


def _without_label(value: str) -> list[str]:
    """The key in `k-us6` or `live_k`, whose label only names a region or a kind."""
    labelled = _LABEL_AFTER.fullmatch(value) or _LABEL_BEFORE.fullmatch(value)
    return [labelled[1]] if labelled and _is_random(labelled[1]) else []


def _decoded_login(value: str) -> list[str]:
    """The `user:password` that Basic authentication writes as base64."""
    try:
        text = base64.b64decode(value, validate=True).decode("ascii")
    except ValueError:
        return []
    return [text] if ":" in text and text.isprintable() else []
