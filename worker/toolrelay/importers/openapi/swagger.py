"""Swagger 2.0's parts, in the shape that OpenAPI 3 gives them."""

from typing import Any

from toolrelay.importers.builder import FORM, JSON, MULTIPART
from toolrelay.importers.nodes import Node, as_dict, as_list, as_text, is_true

_STYLES = {"ssv": "spaceDelimited", "pipes": "pipeDelimited", "tsv": "tabDelimited"}
_FLOWS = {"application": "clientCredentials", "accessCode": "authorizationCode"}


def servers(root: Node, operation: Node) -> list[Node]:
    schemes = [as_text(scheme).lower() for scheme in as_list(operation.get("schemes") or root.get("schemes"))]
    host, base_path = as_text(root.get("host")).rstrip("/"), "/" + as_text(root.get("basePath")).lstrip("/")
    if host and "://" not in host:
        # With no scheme, the document's own holds.
        host = f"{'https:' if 'https' in schemes else 'http:' if 'http' in schemes else ''}//{host}"
    return [{"url": host + base_path}]


def security_scheme(scheme: Node) -> Node:
    if scheme.get("type") == "basic":
        return {"type": "http", "scheme": "basic"}
    flow = _FLOWS.get(as_text(scheme.get("flow")))
    return scheme | {"flows": {flow: scheme}} if flow else scheme


def parameter(old: Node) -> Node:
    """Here the schema's keywords stand in the parameter itself."""
    if "schema" in old or "content" in old:
        return old
    new: Node = {"schema": {"type": "string"} | {key: old[key] for key in old if key != "required"}}
    if old.get("type") == "array" and old.get("in") in ("query", "formData"):
        joining = as_text(old.get("collectionFormat"))
        new |= {"style": _STYLES.get(joining, "form"), "explode": joining == "multi"}
    return new | old


def request_body(parameters: list[Node], consumes: Any) -> Node:
    media_types = [as_text(each) for each in as_list(consumes)]
    if fields := {as_text(each.get("name")): each for each in parameters if each.get("in") == "formData"}:
        properties = {
            name: as_dict(each.get("schema")) | {"description": each.get("description")}
            for name, each in fields.items()
        }
        required = [name for name, each in fields.items() if is_true(each.get("required"))]
        media = {"schema": {"properties": properties, "required": required}, "encoding": fields}
        is_multipart = FORM not in media_types and any(each.startswith(MULTIPART) for each in media_types)
        return {"required": bool(required), "content": {MULTIPART if is_multipart else FORM: media}}
    for each in parameters:
        if each.get("in") == "body":
            return each | {"content": {kind: {"schema": each.get("schema")} for kind in media_types or [JSON]}}
    return {}
