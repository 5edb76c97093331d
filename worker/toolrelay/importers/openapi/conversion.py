"""Turns each operation into a function."""

import re
from urllib.parse import urlsplit

from toolrelay.functions.spec import Method
from toolrelay.importers.builder import MAX_DESCRIPTION, Draft, Skipped, literal
from toolrelay.importers.credentials import prefix_for_host
from toolrelay.importers.names import constant_name
from toolrelay.importers.openapi import swagger
from toolrelay.importers.openapi.accept import accepted_types
from toolrelay.importers.openapi.arguments import Arguments
from toolrelay.importers.openapi.bodies import add_body
from toolrelay.importers.openapi.document import Document
from toolrelay.importers.openapi.inputs import add_inputs
from toolrelay.importers.openapi.nodes import is_true, mapping, text
from toolrelay.importers.openapi.operations import Operation, find_operations
from toolrelay.importers.openapi.schemas import Schemas
from toolrelay.importers.openapi.security import Security
from toolrelay.importers.openapi.servers import base_template, checked_base_url, find_server
from toolrelay.importers.prose import plain_text, sentences

_NOT_A_BRAND = re.compile(
    r"""(?ix) \W* (?: apis? | the | web | http | rest | restful | swagger | openapi | public | preview | official
    | docs | documentation | reference | spec | specification | for | v?\d[\d.]* | ) \W*"""
)


class Conversion:
    def __init__(
        self, document: Document, base_url: str | None = None, prefix: str | None = None, *, bearer: bool = False
    ) -> None:
        self._document = document
        self._base_url = checked_base_url(base_url) if base_url is not None else None
        self.operations = find_operations(document)
        self._prefix = constant_name(prefix or "") or self._prefix_from_document()
        self._schemas = Schemas(document)
        self._security = Security(document, self.operations, self._prefix, bearer=bearer)
        self.has_security_schemes = self._security.has_schemes

    def draft(self, operation: Operation) -> Draft:
        """Raises `Skipped`."""
        if operation.fault:
            raise Skipped(operation.fault)
        if operation.method not in tuple(Method):
            raise Skipped(f"a function cannot have the method {operation.method}.")
        try:
            return self._draft(operation)
        except RecursionError:
            raise Skipped("its schemas are built on one another too deeply.") from None
        except ValueError:
            raise Skipped("it has a URL that cannot be read.") from None

    def _draft(self, operation: Operation) -> Draft:
        document, draft = self._document, Draft(operation.name, operation.method, _description(operation))
        if tags := operation.tags:
            draft.further["tags"] = tags
        if operation.node.get("security") == [] and self._security.ignores_opt_outs:
            draft.notes.append("the document's key is sent, since nearly every operation says that it needs none")
        base_url = self._base_url or base_template(draft, find_server(document, operation), self._prefix)
        draft.address = base_url
        parameters = operation.parameters(document)
        arguments = Arguments(document, draft, self._schemas, self._security, self._security.requirement(operation))
        add_inputs(arguments, operation.path, parameters)
        consumes = operation.node.get("consumes") or document.root.get("consumes")
        body = document.resolve(operation.node.get("requestBody")) or swagger.request_body(parameters, consumes)
        add_body(arguments, body)
        self._security.apply(draft, arguments.requirement, base_url)
        if (accepted := accepted_types(document, operation, parameters)) and not draft.header("Accept"):
            draft.headers["Accept"] = literal(accepted)
        arguments.finish()
        return draft

    def _prefix_from_document(self) -> str:
        """The title "Slack Web API" gives SLACK."""
        stated = plain_text(text(mapping(self._document.root.get("info")).get("title")), 200)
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
    summary = plain_text(text(node.get("summary")), 200)
    details = plain_text(text(node.get("description")), MAX_DESCRIPTION - len(summary))
    said = sentences("" if details.lower().startswith(summary.lower().rstrip(".")) else summary, details)
    is_deprecated = is_true(operation.node.get("deprecated"))
    return sentences("Deprecated" if is_deprecated else "", said or plain_text(operation.label, MAX_DESCRIPTION))
