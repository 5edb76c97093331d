"""Arguments as a model would make them: from the tool definition alone."""

import base64
import re
from decimal import Decimal

from toolrelay.core import exactjson

_AWKWARD = ("a b&c=d/é+%20?#", "plain", 'say "hi" {{x}} \\n')
_FOR_PATTERNS = ("#1a2b3c", "ab" * 32, "name_1")
_FORMATS = {
    "date-time": "2031-04-05T06:07:08Z",
    "date": "2031-04-05",
    "uri": "https://x.example/a?b=c",
    "uuid": "0b1e5d52-7c0a-4c0e-9d57-3f1d2f6f8a11",
    "email": "ada@x.example",
}
_DEEPEST_OPTIONAL = 5


class Generator:
    def __init__(self, root, random, share):
        """`share` is the chance that an optional property is given."""
        self.root, self.random, self.share = root, random, share

    def value(self, schema, depth=0, may_be_null=False):
        if "$ref" in schema:
            schema = self.root["$defs"][schema["$ref"].rpartition("/")[2]]
        if "anyOf" in schema:
            branch = self.random.choice([each for each in schema["anyOf"] if each.get("type") != "null"])
            return self.value({key: schema[key] for key in schema if key != "anyOf"} | branch, depth, may_be_null)
        types = schema.get("type", "string")
        types = [types] if isinstance(types, str) else types
        if types == ["null"] or ("null" in types and may_be_null and self.random.random() < 0.1):
            return None
        if "enum" in schema:
            return self.random.choice([value for value in schema["enum"] if value is not None])
        kind = self.random.choice([name for name in types if name != "null"])
        return getattr(self, f"_{kind}")(schema, depth, may_be_null)

    def _object(self, schema, depth, may_be_null):
        properties = schema.get("properties", {})
        share = self.share if not depth else self.share / 2 if depth < _DEEPEST_OPTIONAL else 0
        names = [name for name in properties if name in schema.get("required", ()) or self.random.random() < share]
        if depth and not names:  # A form has no way to write an empty object.
            names = list(properties)[:1]
        members = {name: self.value(properties[name], depth + 1, may_be_null) for name in names}
        if depth and not properties and (others := schema.get("additionalProperties", True)):
            members["some key"] = self.value({} if others is True else others, depth + 1)
        return members

    def _array(self, schema, depth, may_be_null):
        count = max(schema.get("minItems", 0), min(schema.get("maxItems", 2), 2 if depth < 3 else 1))
        items = [self.value(schema.get("items", {}), depth + 1, may_be_null) for _ in range(count)]
        return list({exactjson.text(item): item for item in items}.values()) if schema.get("uniqueItems") else items

    def _string(self, schema, *_):
        if schema.get("description", "").startswith("In base64"):
            return base64.b64encode(self.random.randbytes(20)).decode()
        if "pattern" in schema:
            texts = (str(self.random.randrange(10**17, 10**18)), *_FOR_PATTERNS)
            return next(text for text in texts if re.search(schema["pattern"], text))
        text = _FORMATS.get(schema.get("format")) or f"{self.random.randrange(1000)}{self.random.choice(_AWKWARD)}"
        return text.ljust(schema.get("minLength", 0), "x")[: schema.get("maxLength")]

    def _integer(self, schema, *_):
        least = int(schema.get("minimum", min(0, schema.get("maximum", 0))))
        least = max(least, -1000)
        return self.random.randint(least, int(min(schema.get("maximum", least + 1000), least + 1000)))

    def _number(self, schema, *_):
        whole = self._integer(schema)
        return whole + Decimal("0.25") if whole + 1 <= schema.get("maximum", whole + 1) else whole

    def _boolean(self, *_):
        return self.random.random() < 0.5
