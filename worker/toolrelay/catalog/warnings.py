"""The warnings: what is allowed in a function, and probably not meant."""

from collections.abc import Iterator

from toolrelay.catalog.rules import unknown_keywords
from toolrelay.core.text import shorten
from toolrelay.credentials.detection import is_credential_name
from toolrelay.functions.function import Function
from toolrelay.functions.spec import Type
from toolrelay.functions.templates import Template


def warnings(function: Function) -> Iterator[str]:
    for rule in (_unused_parameters, _credentials_from_the_model, _unescaped_quotes, _ignored_keywords):
        yield from rule(function)


def _unused_parameters(function: Function) -> Iterator[str]:
    spec = function.spec
    written = [
        spec.endpoint,
        spec.auth.token_url if spec.auth else "",
        *(each.secret or "" for each in spec.parameters),
    ]
    used = {each.name for each in function.placeholders}
    used |= {each.name for text in written for each in Template.parse(text).placeholders}
    if spec.pagination and spec.pagination.follows_links:
        used.add(spec.pagination.parameter or "")
    for name in function.parameters:
        if name not in used:
            sends_none = function.spec.body and not function.body
            cure = f"A {function.spec.method} sends no body" if sends_none else f"Put {{{{{name}}}}} in the request"
            yield f"parameter '{name}' is never used. {cure}; or remove it."


def _credentials_from_the_model(function: Function) -> Iterator[str]:
    in_headers = {
        each.name
        for header, value in function.headers.items()
        if is_credential_name(header)
        for each in value.placeholders
    }
    # In a path, a "token" is the id of a thing.
    in_path = {each.name for segment in function.endpoint.segments for each in segment.placeholders}
    for name in function.schema["properties"]:
        parameter = function.parameters[name]
        is_free_text = parameter.type in (Type.STRING, None) and not parameter.enum and not parameter.file
        if name in in_headers or (name not in in_path and is_free_text and is_credential_name(name)):
            yield f"parameter '{name}' looks like a credential that the model supplies. Give it 'secret' or 'context'."


def _unescaped_quotes(function: Function) -> Iterator[str]:
    for name in dict.fromkeys(each.name for each in function.placeholders if each.quote):
        parameter = function.parameters.get(name)
        if parameter and not parameter.escape and parameter.type not in (Type.NUMBER, Type.INTEGER, Type.BOOLEAN):
            yield (
                f"parameter '{name}' stands between quotes, so a value with that quote or a backslash is refused. "
                "Set 'escape' to backslash, double or none."
            )


def _ignored_keywords(function: Function) -> Iterator[str]:
    for keyword, meant in unknown_keywords(function):
        if not meant:
            yield f"'{shorten(keyword)}' is no JSON Schema keyword, so it checks nothing. Remove it."
