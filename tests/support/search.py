"""Functions to search among."""

from tests.support import function

URL = "https://api.example"


def described(name, description="", properties=None, **keys):
    schema = {"type": "object", "properties": properties or {}, "required": list(properties or ())[:1]}
    body = {key: "{{" + key + "}}" for key in schema["properties"]}
    return function(name, URL, method="POST", description=description, body=body, **keys) | {"parameters": schema}


def names(answer):
    return [tool["name"] for tool in answer.json["tools"]]
