"""Encodes a rendered body as a form, plain or multipart."""

from collections.abc import Iterator
from typing import Any

from toolrelay.backends.http.render.content import Body
from toolrelay.backends.http.render.fields import encode_field, overrides_key, percent_encoded, spread
from toolrelay.backends.http.render.multipart import PartMetadata, as_part
from toolrelay.functions.spec import Parameter, Style
from toolrelay.functions.values import RenderError, RenderErrors, Values


class FormEncoder:
    """An encoder for one function's form body, URL-encoded or multipart."""

    def __init__(self, body: Body, whole: Parameter | None, parameters: dict[str, Parameter]) -> None:
        """`whole` is the parameter that is all of the fields, if one is."""
        self._sources = {name: parameters[placeholder.name] for name, placeholder in body.fields.items()}
        self._labels = {name: PartMetadata(each, parameters) for name, each in self._sources.items() if each.labels}
        self._item_labels = {
            name: [(each, PartMetadata(each, parameters)) for each in sources]
            for name, sources in body.list_fields(parameters).items()
        }
        self._whole = whole
        self._parameter_names = [each.name for template in body.templates for each in template.placeholders]

    def urlencoded(self, members: Any, _values: Values, errors: RenderErrors) -> tuple[bytes, None]:
        fields = self._fields(members, errors, Style.DEEP_OBJECT)
        pairs = (f"{percent_encoded(name)}={encode_field(value, style)}" for name, value, style in fields)
        return "&".join(pairs).encode(), None

    def multipart(self, members: Any, values: Values, errors: RenderErrors) -> tuple[bytes, str]:
        from urllib3 import encode_multipart_formdata

        parts: list[Any] = []
        in_turn = {
            name: iter([labels for each, labels in items if _is_sent(each, values)])
            for name, items in self._item_labels.items()
        }
        for name, value, _ in self._fields(members, errors, None):
            labels = next(in_turn[name], None) if name in in_turn else self._labels.get(name)
            stated = (labels.file_name(values, errors), labels.media_type(values, errors)) if labels else (None, None)
            parts.append((name, as_part(name, value, *stated)))
        return encode_multipart_formdata(parts)

    def _fields(self, members: Any, errors: RenderErrors, default: Style | None) -> Iterator[tuple[str, Any, Style]]:
        for name, value in members.items() if isinstance(members, dict) else ():
            source = self._sources.get(name, self._whole)
            style = (source and source.style) or default
            if style is None and (type(value) is dict or (source and _is_json_part(source))):
                yield name, value, Style.REPEAT  # A multipart form takes it as one part of JSON.
                continue
            style = style or Style.REPEAT
            try:
                for key, item in spread(name, value, style):
                    if type(value) is dict and style is Style.REPEAT and overrides_key(key, set(members) - {name}):
                        raise RenderError("cannot hold a key that the form already has")
                    yield key, "" if item is None else item, style
            except RenderError as error:
                errors.update(dict.fromkeys([source.name] if source else self._parameter_names, str(error)))


def _is_sent(parameter: Parameter, values: Values) -> bool:
    return values.get(parameter.name) is not None if parameter.file else parameter.name in values


def _is_json_part(parameter: Parameter) -> bool:
    return not parameter.file and "json" in (parameter.content_type or "")
