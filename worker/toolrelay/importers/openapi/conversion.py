"""Turns each operation into a function."""

from contextlib import suppress
from urllib.parse import urlsplit

from toolrelay.backends.http.render.request import Method
from toolrelay.importers.builder import MAX_DESCRIPTION, FunctionBuilder, FunctionSkipped, literal
from toolrelay.importers.credentials import prefix_for_host, prefix_for_title
from toolrelay.importers.http_api import HttpApiSource
from toolrelay.importers.names import constant_name
from toolrelay.importers.nodes import as_dict, as_text, is_true
from toolrelay.importers.openapi import swagger
from toolrelay.importers.openapi.accept import accepted_types
from toolrelay.importers.openapi.arguments import ParameterBuilder
from toolrelay.importers.openapi.bodies import add_body
from toolrelay.importers.openapi.document import Document
from toolrelay.importers.openapi.inputs import add_inputs
from toolrelay.importers.openapi.operations import Operation, find_operations
from toolrelay.importers.openapi.polling import is_long_running
from toolrelay.importers.openapi.schemas import SchemaConverter
from toolrelay.importers.openapi.security import SecuritySchemes
from toolrelay.importers.openapi.servers import base_template, checked_base_url, find_server
from toolrelay.importers.prose import plain_text, sentences


class OpenApiConverter:
    """The converter of one document's operations into functions."""

    def __init__(
        self, document: Document, base_url: str | None = None, prefix: str | None = None, *, bearer: bool = False
    ) -> None:
        self._document = document
        self._base_url = checked_base_url(base_url) if base_url is not None else None
        self.operations = find_operations(document)
        self._title = plain_text(as_text(as_dict(document.root.get("info")).get("title")), 200)
        self._prefix = constant_name(prefix or "") or prefix_for_title(self._title) or self._prefix_from_host()
        self._schemas = SchemaConverter(document)
        self._security = SecuritySchemes(document, self.operations, self._prefix, bearer=bearer)
        self.has_security_schemes = self._security.has_schemes

    def source(self) -> HttpApiSource:
        outlines = []
        for operation in sorted(self.operations, key=lambda each: "security" in each.node):
            with suppress(FunctionSkipped, ValueError):
                builder = self._start(operation)
                self._security.apply(builder, self._security.requirement(operation), builder.address)
                outlines.append(builder)
        names = {each.name for each in self.operations}
        return HttpApiSource(
            self._prefix.lower(),
            self._title,
            self._document.name,
            names,
            outlines=outlines,
            is_host_given=bool(self._base_url),
        )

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

    def _start(self, operation: Operation) -> FunctionBuilder:
        builder = FunctionBuilder(operation.name, operation.method)
        if tags := operation.tags:
            builder.extra_keys["tags"] = tags
        builder.address = self._base_url or base_template(builder, find_server(self._document, operation), self._prefix)
        return builder

    def _convert(self, operation: Operation) -> FunctionBuilder:
        document, builder = self._document, self._start(operation)
        builder.description, base_url = _description(operation), builder.address
        if operation.node.get("security") == [] and self._security.ignores_opt_outs:
            builder.notes.append("the document's key is sent, since nearly every operation says that it needs none")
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
        if is_long_running(document, operation):
            builder.extra_keys["poll"], builder.generated_keys = True, ("poll",)
        arguments.finish()
        return builder

    def _prefix_from_host(self) -> str:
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
