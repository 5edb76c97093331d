"""Converts an operation's `servers` into its base URL."""

import re
from urllib.parse import urljoin

from toolrelay.backends.http.render.url import split_url
from toolrelay.core.errors import ToolrelayError
from toolrelay.importers.builder import FunctionBuilder, literal
from toolrelay.importers.names import constant_name
from toolrelay.importers.nodes import Node, as_dict, as_list, as_text
from toolrelay.importers.openapi import swagger
from toolrelay.importers.openapi.document import Document
from toolrelay.importers.openapi.operations import Operation
from toolrelay.importers.prose import plain_text, sentences

_VARIABLE = re.compile(r"\{+([^{}]+)\}+")
_PLACEHOLDER = re.compile(r"(?i)[{}<>]|\byour[-_]")
"""A default that is itself to be filled in. Somebody else may own the host that it spells."""
_PLACEHOLDER_IN_URL = re.compile(r"(?i)<([\w -]+)>|(?<=//)(your[-_][\w-]+)(?=\.[\w-]+\.|[:/]|$)")
_STARTS_WITH_HOST = re.compile(r"[\w{}-]+(?:\.[\w{}-]+)+(?::[\w{}]+)?(?:/|$)|localhost\b")


def checked_base_url(url: str) -> str:
    if not split_url(url) or re.search(r"[?#]", url):
        raise ToolrelayError("--base-url should look like https://api.x.example/v1, with no query or password.")
    return literal(url.rstrip("/"))


def find_server(document: Document, operation: Operation) -> Node:
    """The first that has a host. Its `url` stays relative only if the document came from a file."""
    root = document.root
    if "swagger" in root:
        servers = swagger.servers(root, operation.node)
    else:
        stated = operation.node.get("servers") or operation.path_item.get("servers") or root.get("servers")
        servers = [each if isinstance(each, dict) else {"url": each} for each in as_list(stated)] or [{}]
    servers = [each | {"url": _absolute(as_text(each.get("url")).strip() or "/", document)} for each in servers]
    first = next((each for each in servers if "://" in each["url"] or each["url"].startswith("{")), servers[0])
    return next((each for each in servers if each["url"] == first["url"].replace("http:", "https:", 1)), first)


def base_template(builder: FunctionBuilder, server: Node, prefix: str) -> str:
    """Server variables, and an unknown host, become `env` parameters: they are the operator's to choose."""

    def variable(match: re.Match[str]) -> str:
        stated = as_dict(as_dict(server.get("variables")).get(match[1]))
        default = as_text(stated.get("default", next(iter(as_list(stated.get("enum"))), None)))
        if "default" in stated and not default and match.start() and match.string[match.start() - 1] != "/":
            return ""
        keys = {"description": plain_text(as_text(stated.get("description")), 200), "default": default}
        if _PLACEHOLDER.search(default):
            keys = {"description": sentences(keys["description"], f"In the place of {plain_text(default, 200)}")}
        name = constant_name(prefix, match[1])
        return builder.supplied(match[1], "env", name, **{key: value for key, value in keys.items() if value})

    url, host = re.sub(r"(?<=//)[^/]*@|[?#].*", "", server["url"]).rstrip("/"), ""
    url = _PLACEHOLDER_IN_URL.sub(lambda match: f"{{{match[1] or match[2]}}}", url)
    first = (leading := _VARIABLE.match(url)) and as_dict(as_dict(server.get("variables")).get(leading[1]))
    default = as_text(first.get("default")) if first else ""
    if "://" not in url + default:
        if _STARTS_WITH_HOST.match(default.replace("<", "{").replace(">", "}")):
            host = "https://"
        elif not leading or (default and not _PLACEHOLDER.match(default)):
            name = constant_name(prefix, "server url")
            host = builder.supplied(
                "serverUrl", "env", name, description="The scheme and host, as in https://x.example"
            )
    return host + _VARIABLE.sub(variable, url)


def _absolute(url: str, document: Document) -> str:
    if "://" in url or url.startswith("{"):
        return url
    if _STARTS_WITH_HOST.match(url):
        return f"https://{url}"
    if url.startswith("//"):
        return f"{document.url.scheme if document.url else 'https'}:{url}"
    if document.url:
        return urljoin(str(document.url.with_user(None).with_query(None)), url)
    return "/" + url.removeprefix(".").lstrip("/")
