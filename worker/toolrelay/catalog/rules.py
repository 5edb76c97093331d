"""The errors that span a function's keys. Each rule yields its findings, with cause and cure."""

from collections import Counter
from collections.abc import Iterator

import jsonschema_rs

from toolrelay.backends.http.render.content import CONTROL_CHARACTER, MEDIA_TYPE, Encoding
from toolrelay.backends.http.render.hosts import is_wildcard
from toolrelay.catalog import stray_placeholders
from toolrelay.core import queries
from toolrelay.core.text import closest, shorten, suggestion
from toolrelay.credentials.detection import is_credential_name
from toolrelay.functions.function import Function
from toolrelay.functions.options import Paging
from toolrelay.functions.spec import Parameter, Type, keys_of
from toolrelay.functions.templates import Template
from toolrelay.functions.tool import Tool
from toolrelay.json_schema.keywords import KEYWORDS, validator_for

_SEEN_WHEN_COMPILED = {"$ref", "$dynamicRef", "$id", "$schema", "pattern", "patternProperties"}
_SCHEMA_WORDS = KEYWORDS | set(keys_of(Parameter)) - {"name"}


def errors(function: Function) -> Iterator[str]:
    yield from tool_errors(function)
    for rule in (
        *(_open_hosts, _token_host, _headers_of_the_worker),
        *(_approval, _files, _labels, _pagination, stray_placeholders.errors),
    ):
        yield from rule(function)


def tool_errors(tool: Tool) -> Iterator[str]:
    for rule in (_repeated_parameters, _schemas, _misplaced_keywords):
        yield from rule(tool)


def _repeated_parameters(tool: Tool) -> Iterator[str]:
    for name, count in Counter(parameter.name for parameter in tool.spec.parameters).items():
        if count > 1:
            yield f"parameter '{name}' is repeated. Rename or remove one."


def _schemas(tool: Tool) -> Iterator[str]:
    for schema in (tool.schema, tool.filled_schema):
        parameters = [tool.parameters[name] for name in schema["properties"]]
        # Compiling is the slowest part of loading, and finds no more than the metaschema does, but for these.
        needs_compiling = tool.keywords & _SEEN_WHEN_COMPILED or any(each.has_default for each in parameters)
        if not needs_compiling and jsonschema_rs.meta.is_valid(schema):
            continue
        try:
            validator = validator_for(schema)
        except (jsonschema_rs.ValidationError, jsonschema_rs.ReferencingError, ValueError) as fault:
            where = "/".join(map(str, getattr(fault, "instance_path", ()))).removeprefix("properties/") or "parameters"
            cause = shorten(str(fault).splitlines()[0], 200)
            yield f"the schema at '{where}' is not valid JSON Schema: {cause}. Mend it."
            continue
        defaults = {parameter.name: parameter.default for parameter in parameters if parameter.has_default}
        for error in validator.iter_errors(defaults):
            if error.instance_path:
                yield f"parameter '{error.instance_path[0]}' has a default that breaks its own rules: {error.message}."


def unknown_keywords(tool: Tool) -> Iterator[tuple[str, str | None]]:
    """Each with the word that it resembles, if any."""
    for keyword in sorted(tool.keywords - KEYWORDS):
        if not keyword.startswith("x-"):
            yield keyword, closest(keyword, _SCHEMA_WORDS, cutoff=0.8)


def _misplaced_keywords(tool: Tool) -> Iterator[str]:
    for keyword, meant in unknown_keywords(tool):
        if meant == keyword:
            yield f"'{keyword}' does nothing inside a schema. Set it on a parameter of its own."
        elif meant:
            yield f"a schema has an unknown key '{keyword}'. Did you mean '{meant}'?"


def _open_hosts(function: Function) -> Iterator[str]:
    allowed = function.spec.allow_hosts
    if function.endpoint.needs_allow_hosts and not allowed:
        yield (
            "'endpoint' has a placeholder that can lead to any host. List the hosts in 'allowHosts', "
            "or make it an 'env' parameter if it is a base URL."
        )
    choices = function.schema["properties"]
    free = [
        each.name for each in function.endpoint.origin.placeholders if "enum" not in choices.get(each.name, ["enum"])
    ]
    has_credentials = (
        function.sign_in
        or any(each.is_credential for each in function.spec.parameters)
        or any(map(is_credential_name, function.headers))
    )
    if free and has_credentials and (not allowed or any(map(is_wildcard, allowed))):
        yield (
            f"credentials would go to a host that the model picks with '{free[0]}'. "
            "Name the hosts in an 'enum' or in 'allowHosts' without wildcards, or fill it from 'context'."
        )


def _approval(function: Function) -> Iterator[str]:
    if (approval := function.spec.approval) and approval.when:
        known = function.schema["properties"]
        fields = queries.root_fields(approval.when)
        for name in sorted(fields - known.keys()):
            yield f"'approval.when' reads '{name}', which is no argument.{suggestion(name, known, 'Name a parameter.')}"
        if not fields:
            yield "'approval.when' names no parameter. Name one, or set 'approval' to true."


def _token_host(function: Function) -> Iterator[str]:
    if endpoint := function.sign_in and function.sign_in.token_endpoint:
        if any(each.name in function.schema["properties"] for each in endpoint.origin.placeholders):
            yield "'auth' lets the model pick the host of 'tokenUrl'. Fill it from 'env' or 'context'."
        elif endpoint.needs_allow_hosts and not function.spec.allow_hosts:
            yield "'auth' has a 'tokenUrl' that can lead to any host. List the hosts in 'allowHosts'."


def _headers_of_the_worker(function: Function) -> Iterator[str]:
    filled = {"idempotencyHeader": function.spec.idempotency_header, "auth": function.sign_in and "Authorization"}
    for key, header in filled.items():
        if header and header.lower() in map(str.lower, function.headers):
            yield f"'headers' sets '{header}', which the worker fills for '{key}'. Remove it from 'headers'."


def _files(function: Function) -> Iterator[str]:
    body = function.body
    is_form = body and body.encoding in (Encoding.FORM, Encoding.MULTIPART)
    if not (is_form or any(each.file for each in function.spec.parameters)):
        return
    whole = body.tree.sole if body and isinstance(body.tree, Template) else None
    fields = body.fields.values() if body and body.encoding is Encoding.MULTIPART else ()
    uses, as_field = (Counter(each.name for each in places) for places in (function.placeholders, fields))
    for parameter in function.spec.parameters:
        name, is_whole = parameter.name, whole is not None and whole.name == parameter.name
        types = (Type.STRING,) if is_whole else (Type.STRING, Type.ARRAY)
        if parameter.file and (uses[name] > as_field[name] + is_whole or parameter.type not in types):
            yield f"parameter '{name}' is a file: a string that is the whole body or a multipart field."
        if is_whole and is_form and not parameter.file and parameter.type is not Type.OBJECT:
            yield f"parameter '{name}' is the whole form, so its type should be object."


def _labels(function: Function) -> Iterator[str]:
    body = function.body
    for parameter in (each for each in function.spec.parameters if each.labels):
        name, media_type = parameter.name, Template.parse(parameter.content_type or "")
        is_field = body and body.encoding is Encoding.MULTIPART and name in {each.name for each in body.fields.values()}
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


def _pagination(function: Function) -> Iterator[str]:
    if not (paging := function.spec.pagination):
        return
    if function.is_write:
        yield "'pagination' repeats the request, which is not safe for a write. Set 'readOnly' if it changes nothing."
    if name := paging.parameter:
        known = function.schema["properties"]
        if name not in known:
            yield f"'pagination' names '{name}', which is no argument.{suggestion(name, known, 'Declare it.')}"
        elif not paging.follows_links and all(each.name != name for each in function.placeholders):
            yield f"'pagination' names '{name}', which is never sent. Put {{{{{name}}}}} in the request."
        elif paging.type in (Paging.PAGE, Paging.OFFSET) and function.parameters[name].type not in (
            Type.INTEGER,
            Type.NUMBER,
        ):
            yield f"'pagination' counts with '{name}', so its type should be integer."
