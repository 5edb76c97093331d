"""Next-page links: finding one, following it, and taking one back from a model."""

import re
from dataclasses import replace
from urllib.parse import unquote, unquote_plus, urljoin

from toolrelay.backends.http.redirects import destination
from toolrelay.backends.http.render.request import Request
from toolrelay.core.outcomes import CallFailed, Outcome
from toolrelay.functions.preparation import Prepared
from toolrelay.results.response import Response, header_text

# Libraries for RFC 8288 either split within quotes, or refuse a whole header for one `type=text/html`.
_QUOTED = r'"(?>(?:\\.|[^"\\])*)"'
_LINK = re.compile(rf'<([^<>]*)>((?:{_QUOTED}|[^",<])*)')
_PARAMETER = re.compile(rf";\s*+([^\s;=]++)\s*+=\s*+({_QUOTED}|[^;]*)")


def next_link(response: Response) -> str | None:
    for header in response.headers.getall("Link", ()):
        for target, text in _LINK.findall(header_text(header)):
            # Of a repeated parameter, the first counts.
            parameters = {name: value.strip("\"' ") for name, value in reversed(_PARAMETER.findall(text.lower()))}
            # With an anchor, it is the next of something else.
            if "next" in parameters.get("rel", "").split() and not parameters.get("anchor"):
                return str(target)
    return None


def absolute(link: str, response: Response) -> str:
    """A relative link starts from the URL that answered, which after a redirect is not the one that was asked."""
    try:
        return urljoin(response.redirected_to or "", link.strip())
    except ValueError:
        return link  # No URL at all, which `follow` refuses.


def follow(link: str, current: Request, prepared: Prepared[Request]) -> Request:
    """A link may leave out the query's credentials, or have come back redacted, so they are put in again."""
    parts = destination(current, link)
    if not parts or parts[0] != current.origin:
        raise CallFailed(Outcome.BLOCKED, "The link to the next page leads to another origin, and was not followed.")
    path, _, query = parts[1].partition("?")
    parameters = prepared.function.parameters
    supplied = {
        unquote_plus(key.filled_with(""))
        for key, value in prepared.function.target.endpoint.query
        if value and any(not parameters[each.name].is_from_model for each in value.placeholders)
    }
    own = [pair for pair in _pairs(prepared.request.target) if _key(pair) in supplied]
    pairs = query.split("&") if query else []
    if [pair for pair in pairs if _key(pair) in supplied] != own:
        pairs = [pair for pair in pairs if _key(pair) not in supplied] + own
    return replace(prepared.request, target=f"{path}?{'&'.join(pairs)}" if pairs else path)


def resume(link: str, prepared: Prepared[Request], parameter: str) -> Request:
    """The link is now the model's word. It may pick a page, but not another resource, nor undo a fixed filter."""
    target = follow(link, prepared.request, prepared).target
    path, own_path = target.partition("?")[0], prepared.request.target.partition("?")[0]
    is_below = path.startswith(own_path.rstrip("/") + "/") and not re.search(
        r"\.\.|\\|%", unquote(path[len(own_path) :])
    )
    # GitHub, for one, links to the same list under another path. Its query alone picks the page.
    path = path if is_below else own_path
    fixed = {
        unquote_plus(key.filled_with("")): unquote_plus(value.filled_with(""))
        for key, value in prepared.function.target.endpoint.query
        if value and not (key.placeholders or value.placeholders)
    }
    given = [(_key(pair), unquote_plus(pair.partition("=")[2])) for pair in _pairs(target)]
    if not (is_below or _pairs(link)) or any(fixed.get(key, value) != value for key, value in given):
        raise CallFailed(
            Outcome.INVALID_ARGUMENTS, f"'{parameter}' should be the 'next' of an earlier result, unchanged."
        )
    left_out = [pair for pair in _pairs(prepared.request.target) if _key(pair) in fixed.keys() - dict(given).keys()]
    return replace(prepared.request, target=f"{path}?{'&'.join([*_pairs(target), *left_out])}".removesuffix("?"))


def value_in(request: Request, key: str) -> str | None:
    return next((unquote_plus(pair.partition("=")[2]) for pair in _pairs(request.target) if _key(pair) == key), None)


def _pairs(target: str) -> list[str]:
    return [pair for pair in target.partition("?")[2].split("&") if pair]


def _key(pair: str) -> str:
    return unquote_plus(pair.partition("=")[0])
