"""Turns each operation into a function."""

import re
from urllib.parse import urlsplit

from toolrelay.backends.http.render.request import Method
from toolrelay.importers.builder import MAX_DESCRIPTION, FunctionBuilder, FunctionSkipped, literal
from toolrelay.importers.credentials import prefix_for_host
from toolrelay.importers.names import constant_name
from toolrelay.importers.openapi import swagger
from toolrelay.importers.openapi.accept import accepted_types
from toolrelay.importers.openapi.arguments import ParameterBuilder
from toolrelay.importers.openapi.bodies import add_body
from toolrelay.importers.openapi.document import Document
from toolrelay.importers.openapi.inputs import add_inputs
from toolrelay.importers.openapi.nodes import as_dict, as_text, is_true
from toolrelay.importers.openapi.operations import Operation, find_operations
from toolrelay.importers.openapi.schemas import SchemaConverter
from toolrelay.importers.openapi.security import SecuritySchemes
from toolrelay.importers.openapi.servers import base_template, checked_base_url, find_server
from toolrelay.importers.prose import plain_text, sentences

_NOT_A_BRAND = re.compile(
    r"""(?ix) \W* (?: apis? | the | web | http | rest | restful | swagger | openapi | public | preview | official
    | docs | documentation | reference | spec | specification | for | v?\d[\d.]* | ) \W*"""
)


class OpenApiConverter:
    """The converter of one document's operations into functions."""

    def __init__(
        self, document: Document, base_url: str | None = None, prefix: str | None = None, *, bearer: bool = False
    ) -> None:
        self._document = document
        self._base_url = checked_base_url(base_url) if base_url is not None else None
        self.operations = find_operations(document)
        self._prefix = constant_name(prefix or "") or self._prefix_from_document()
        self._schemas = SchemaConverter(document)
        self._security = SecuritySchemes(document, self.operations, self._prefix, bearer=bearer)
        self.has_security_schemes = self._security.has_schemes

    def convert(self, operation: Operation) -> FunctionBuilder:
        """Raises `FunctionSkipped`."""
        if operation.error:
            raise FunctionSkipped(operation.error)
        if operation.method not in tuple(Method):
            raise FunctionSkipped(f"a function cannot have the method {operation.method}.")
        try:
            return self._convert(operation)
        except RecursionError:
            raise FunctionSkipped("its schemas are built on one another too deeply.") from None
        except ValueError:
            raise FunctionSkipped("it has a URL that cannot be read.") from None

    def _convert(self, operation: Operation) -> FunctionBuilder:
        document, builder = self._document, FunctionBuilder(operation.name, operation.method, _description(operation))
        if tags := operation.tags:
            builder.extra_keys["tags"] = tags
        if operation.node.get("security") == [] and self._security.ignores_opt_outs:
            builder.notes.append("the document's key is sent, since nearly every operation says that it needs none")
        base_url = self._base_url or base_template(builder, find_server(document, operation), self._prefix)
        builder.address = base_url
        parameters = operation.parameters(document)
        arguments = ParameterBuilder(
            document, builder, self._schemas, self._security, self._security.requirement(operation)
        )
        add_inputs(arguments, operation.path, parameters)
        consumes = operation.node.get("consumes") or document.root.get("consumes")
        body = document.resolve(operation.node.get("requestBody")) or swagger.request_body(parameters, consumes)
        add_body(arguments, body)
        self._security.apply(builder, arguments.requirement, base_url)
        if (accepted := accepted_types(document, operation, parameters)) and not builder.header("Accept"):
            builder.headers["Accept"] = literal(accepted)
        arguments.finish()
        return builder

    def _prefix_from_document(self) -> str:
        """The title "Slack Web API" gives SLACK."""
        stated = plain_text(as_text(as_dict(self._document.root.get("info")).get("title")), 200)
        title = re.split(r"['\u2019]s\b", stated)[0].split()
        if prefix := constant_name(*[word.lower() for word in title if not _NOT_A_BRAND.fullmatch(word)][:2]):
            return prefix[:40]
        try:
            server = self._base_url or find_server(self._document, Operation("", "", {}, {}))["url"]
            return prefix_for_host(urlsplit(server).hostname or "")
        except ValueError:
            return "API"


def _description(operation: Operation) -> str:
    node = operation.node if operation.node.keys() & {"summary", "description"} else operation.path_item
    summary = plain_text(as_text(node.get("summary")), 200)
    details = plain_text(as_text(node.get("description")), MAX_DESCRIPTION - len(summary))
    combined = sentences("" if details.lower().startswith(summary.lower().rstrip(".")) else summary, details)
    is_deprecated = is_true(operation.node.get("deprecated"))
    return sentences("Deprecated" if is_deprecated else "", combined or plain_text(operation.label, MAX_DESCRIPTION))
