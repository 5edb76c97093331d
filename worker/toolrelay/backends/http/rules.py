"""The errors and warnings that span the keys of an HTTP function, each with the cause and the fix."""

from collections import Counter
from collections.abc import Iterator

from toolrelay.backends.http.context import HttpFunction
from toolrelay.backends.http.render.content import CONTROL_CHARACTER, MEDIA_TYPE, Encoding
from toolrelay.backends.http.render.hosts import is_wildcard
from toolrelay.backends.http.spec import Paging
from toolrelay.core.text import suggestion
from toolrelay.credentials.detection import is_credential_name
from toolrelay.functions.spec import Type
from toolrelay.functions.templates import Template, placeholder_names


def errors(function: HttpFunction) -> Iterator[str]:
    for rule in (_request_placeholders, _open_hosts, _headers_of_the_worker, _files, _labels, _pagination):
        yield from rule(function)
    if auth := function.target.auth:
        yield from auth.errors(function)


def warnings(function: HttpFunction) -> Iterator[str]:
    for rule in (_unused_parameters, _credentials_from_the_model, _unescaped_quotes, _certificate_without_tls):
        yield from rule(function)


def _request_placeholders(function: HttpFunction) -> Iterator[str]:
    written = str([function.source.get(key) for key in function.target.template_keys])
    if "request." not in written and not any(each.labels for each in function.spec.parameters):
        return  # Listing a function's placeholders is a good part of loading it.
    stray = function.target.own_placeholders & {each.name for each in function.target.placeholders}
    for name in sorted(stray - function.parameters.keys()):
        yield f"the placeholder {{{{{name}}}}} is only filled in the 'message' and 'headers' of hmac. Remove it here."


def _open_hosts(function: HttpFunction) -> Iterator[str]:
    allowed = function.target.spec.allow_hosts
    if function.target.endpoint.needs_allow_hosts and not allowed:
        yield (
            "'endpoint' has a placeholder that can lead to any host. List the hosts in 'allowHosts', "
            "or make it an 'env' parameter if it is a base URL."
        )
    choices = function.schema["properties"]
    free = [
        each.name
        for each in function.target.endpoint.origin.placeholders
        if "enum" not in choices.get(each.name, ["enum"])
    ]
    has_credentials = (
        function.target.auth
        or function.target.spec.tls
        or any(each.is_credential for each in function.spec.parameters)
        or any(map(is_credential_name, function.target.headers))
    )
    if free and has_credentials and (not allowed or any(map(is_wildcard, allowed))):
        yield (
            f"credentials would go to a host that the model picks with '{free[0]}'. "
            "Name the hosts in an 'enum' or in 'allowHosts' without wildcards, or fill it from 'context'."
        )


def _headers_of_the_worker(function: HttpFunction) -> Iterator[str]:
    auth = function.target.auth
    filled = {function.target.spec.idempotency_header: "idempotencyHeader"}
    filled |= dict.fromkeys(auth.headers if auth else (), "auth")
    for header, key in filled.items():
        if header and header.lower() in map(str.lower, function.target.headers):
            fix = "Remove it from 'headers'."
            if function.api and not function.api.defaults.keys().isdisjoint(("headers", key)):
                fix = f"Remove one, or leave out its API's with 'headers: {{{header}: null}}' or '{key}: false'."
            yield f"'headers' sets '{header}', which the worker fills for '{key}'. {fix}"


def _files(function: HttpFunction) -> Iterator[str]:
    body = function.target.body
    is_form = body and body.encoding in (Encoding.FORM, Encoding.MULTIPART)
    if not (is_form or any(each.file for each in function.spec.parameters)):
        return
    whole = body.tree.sole if body and isinstance(body.tree, Template) else None
    uses, as_field = Counter(each.name for each in function.target.placeholders), Counter(_multipart_fields(function))
    for parameter in function.spec.parameters:
        name, is_whole = parameter.name, whole is not None and whole.name == parameter.name
        types = (Type.STRING,) if is_whole else (Type.STRING, Type.ARRAY)
        if parameter.file and (uses[name] > as_field[name] + is_whole or parameter.type not in types):
            yield f"parameter '{name}' is a file: a string that is the whole body or a multipart field."
        if is_whole and is_form and not parameter.file and parameter.type is not Type.OBJECT:
            yield f"parameter '{name}' is the whole form, so its type should be object."


def _multipart_fields(function: HttpFunction) -> list[str]:
    """The parameters that are a part by themselves, once for each use."""
    if not (body := function.target.body) or body.encoding is not Encoding.MULTIPART:
        return []
    listed = (each.name for sources in body.list_fields(function.parameters).values() for each in sources)
    return [*(each.name for each in body.fields.values()), *listed]


def _labels(function: HttpFunction) -> Iterator[str]:
    body = function.target.body
    for parameter in (each for each in function.spec.parameters if each.labels):
        name, media_type = parameter.name, Template.parse(parameter.content_type or "")
        is_field = name in _multipart_fields(function)
        is_whole_file = body and parameter.file and not (body.has_content_type or parameter.file_name)
        if not (is_field or is_whole_file):
            yield (
                f"parameter '{name}' has a 'fileName' or 'contentType' but is no multipart field. "
                "Remove it, or say it in 'headers'."
            )
        if any(CONTROL_CHARACTER.search(label.filled_with("")) for label in parameter.labels):
            yield f"parameter '{name}' has a control character in its 'fileName' or 'contentType'. Remove it."
        elif media_type.parts and not media_type.placeholders and not MEDIA_TYPE.fullmatch(media_type.filled_with("")):
            yield f"parameter '{name}' has a 'contentType' that is no media type. Write one, such as text/csv."


def _pagination(function: HttpFunction) -> Iterator[str]:
    if not (paging := function.target.spec.pagination):
        return
    if function.is_write:
        yield "'pagination' repeats the request, which is not safe for a write. Set 'readOnly' if it changes nothing."
    if function.target.spec.poll and not (function.api and function.api.defaults.get("poll")):
        yield "'poll' and 'pagination' do not go together. Remove one."
    if name := paging.parameter:
        known = function.schema["properties"]
        if name not in known:
            yield f"'pagination' names '{name}', which is no argument.{suggestion(name, known, 'Declare it.')}"
        elif not paging.follows_links and all(each.name != name for each in function.target.placeholders):
            yield f"'pagination' names '{name}', which is never sent. Put {{{{{name}}}}} in the request."
        elif paging.type in (Paging.PAGE, Paging.OFFSET) and function.parameters[name].type not in (
            Type.INTEGER,
            Type.NUMBER,
        ):
            yield f"'pagination' counts with '{name}', so its type should be integer."


def _unused_parameters(function: HttpFunction) -> Iterator[str]:
    target = function.target
    used = target.used_parameters() | placeholder_names(*(each.secret for each in function.spec.parameters))
    for name in function.parameters:
        if name not in used:
            sends_none = target.spec.body and not target.body
            fix = f"A {target.spec.method} sends no body" if sends_none else f"Put {{{{{name}}}}} in the request"
            yield f"parameter '{name}' is never used. {fix}; or remove it."


def _credentials_from_the_model(function: HttpFunction) -> Iterator[str]:
    target = function.target
    signing = (value for header, value in target.headers.items() if is_credential_name(header))
    in_headers = {each.name for value in signing for each in value.placeholders}
    # In a path, a "token" is the id of a thing.
    in_path = {each.name for segment in target.endpoint.segments for each in segment.placeholders}
    for name in function.schema["properties"]:
        parameter = function.parameters[name]
        is_free_text = parameter.type in (Type.STRING, None) and not parameter.enum and not parameter.file
        if name in in_headers or (name not in in_path and is_free_text and is_credential_name(name)):
            yield f"parameter '{name}' looks like a credential that the model supplies. Give it 'secret' or 'context'."


def _certificate_without_tls(function: HttpFunction) -> Iterator[str]:
    if function.target.spec.tls and function.target.endpoint.origin.filled_with("").lower().startswith("http://"):
        yield "'tls' has a certificate, but none is presented over http://. Use https://."


def _unescaped_quotes(function: HttpFunction) -> Iterator[str]:
    for name in dict.fromkeys(each.name for each in function.target.placeholders if each.quote):
        parameter = function.parameters.get(name)
        if parameter and not parameter.escape and parameter.type not in (Type.NUMBER, Type.INTEGER, Type.BOOLEAN):
            yield (
                f"parameter '{name}' stands between quotes, so a value with that quote or a backslash is refused. "
                "Set 'escape' to backslash, double or none."
            )
