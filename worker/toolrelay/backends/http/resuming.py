"""Takes a next-page link back from a model. It may pick a page, but neither another list nor what the file forbids."""

import re
from dataclasses import replace
from urllib.parse import unquote

from toolrelay.backends.http import links
from toolrelay.backends.http.render.request import Request
from toolrelay.core.outcomes import CallFailed, Outcome
from toolrelay.functions.preparation import Prepared
from toolrelay.functions.values import as_text

_PATH_OF_A_PAGE = re.compile(
    r"(?i)(?:(?:pages?|next|continue|scroll|cursor|offset|start|after)(?:/[^/]+)?|[^/]*\d[^/]*)?/?"
)
"""What may follow the function's own path. `7/keys` or `deleted` would be another list."""
_KEY_OF_A_PAGE = re.compile(
    r"(?i)\W?(?:page\W?_?(?:number|no|index|info|offset|after|before)?|offset|skip|start(?:_?(?:at|index))?"
    r"|(?:starting_)?after|(?:ending_)?before|since|marker|.*(?:cursor|token))\W?"
)


def request_for(link: str, prepared: Prepared[Request], parameter: str) -> Request:
    """Raises `CallFailed`."""
    target, own = links.follow(link, prepared.request, prepared).target, prepared.request.target
    path, pairs = _path(target, own, has_query=bool(links.pairs_of(link))), links.pairs_of(target)
    fixed = _fixed_keys(prepared)
    if not path or _changes_any(fixed, pairs, links.pairs_of(own)) or _leaves_an_enum(pairs, prepared, parameter):
        message = f"'{parameter}' should be the 'next' of an earlier result, unchanged."
        raise CallFailed(Outcome.INVALID_ARGUMENTS, message)
    # An API may spell out its defaults in a link, so a hidden key is dropped and not refused.
    for keys in (_hidden_keys(prepared), *({key} for key in fixed if not links.under({key}, pairs))):
        pairs = links.with_own(keys, pairs, prepared)
    return replace(prepared.request, target=f"{path}?{'&'.join(pairs)}".removesuffix("?"))


def _path(target: str, own_target: str, *, has_query: bool) -> str | None:
    path, own = target.partition("?")[0], own_target.partition("?")[0]
    if not path.startswith(prefix := own.rstrip("/") + "/"):
        # GitHub, for one, links to the same list under another path. Its query alone picks the page.
        return own if has_query else None
    rest = unquote(path.removeprefix(prefix))
    return path if _PATH_OF_A_PAGE.fullmatch(rest) and not re.search(r"\.\.|\\|%", rest) else None


def _fixed_keys(prepared: Prepared[Request]) -> list[str]:
    query = prepared.function.target.endpoint.query
    return [links.name_of(key) for key, value in query if value and not (key.placeholders or value.placeholders)]


def _hidden_keys(prepared: Prepared[Request]) -> set[str]:
    """The key that picks a page may be hidden just because the links fill it."""
    curation = prepared.function.curation
    hidden = {key for key in links.keys_of(curation.hidden, prepared) if not _KEY_OF_A_PAGE.fullmatch(key)}
    return hidden | links.keys_of(curation.fixed, prepared)


def _changes_any(keys: list[str], pairs: list[str], own: list[str]) -> bool:
    return any((given := _values(key, pairs)) and given != _values(key, own) for key in keys)


def _leaves_an_enum(pairs: list[str], prepared: Prepared[Request], parameter: str) -> bool:
    function = prepared.function
    for key, value in function.target.endpoint.query:
        name = value and value.sole and value.sole.name
        if name != parameter and (enum := function.schema["properties"].get(name, {}).get("enum")):
            allowed = {"", *(as_text(each).lower() for each in enum)}
            if not allowed.issuperset(map(str.lower, _values(links.name_of(key), pairs))):
                return True
    return False


def _values(key: str, pairs: list[str]) -> set[str]:
    return set(map(links.value_of, links.under({key}, pairs)))
