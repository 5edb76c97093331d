"""Parts of OpenAPI documents."""

STRING, INTEGER = {"type": "string"}, {"type": "integer"}
STRINGS = {"type": "array", "items": STRING}


def ref(name):
    return {"$ref": f"#/components/schemas/{name}"}


def fields(*required, **properties):
    return {"type": "object", "properties": properties} | ({"required": list(required)} if required else {})


def given(name, place="query", schema=STRING, **keys):
    return {"name": name, "in": place, "schema": schema, **keys}


def get(*parameters, path="/things", **keys):
    return {path: {"get": {"parameters": list(parameters), **keys}}}


def post(schema, media_type="application/json", path="/things", encoding=None, **keys):
    body = {"required": True, "content": {media_type: {"schema": schema, "encoding": encoding or {}}}}
    return {path: {"post": {"requestBody": body, **keys}}}
