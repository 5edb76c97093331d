"""Converts a command's URL into an endpoint."""

import re
from collections import defaultdict
from urllib.parse import quote, unquote, unquote_plus

from toolrelay.core.errors import ToolrelayError
from toolrelay.credentials.detection import is_opaque
from toolrelay.importers.curl.command import CurlCommand
from toolrelay.importers.curl.shell import VARIABLE
from toolrelay.importers.curl.values import ValueMapper, url_placeholders_as_variables

_URL = re.compile(
    r"(?s)(?:(?P<scheme>[\w+]+)://)?(?:(?P<user>[^/?#]*)@)?(?P<host>[^/?#]*)(?P<path>[^?#]*)(?:\?(?P<query>[^#]*))?.*"
)


class CommandUrl:
    """The URL of a curl command, split into its host, path and query."""

    def __init__(self, command: CurlCommand, noun: str = "command") -> None:
        parts = _URL.fullmatch(command.url)
        if not parts or not parts["host"] or (parts["scheme"] or "http").lower() not in ("http", "https"):
            raise ToolrelayError(f"The {noun}'s URL should look like https://api.x.example/path.")
        self.host = url_placeholders_as_variables(parts["host"], is_host=True)
        self.user = command.user or (parts["user"] and unquote(parts["user"]))
        # curl would take http, and send the credentials in the clear.
        implied = "http://" if re.match(r"localhost\b|127\.", self.host) else "https://"
        is_base_url = not parts["scheme"] and VARIABLE.match(self.host)
        self._scheme = "" if is_base_url else f"{parts['scheme'].lower()}://" if parts["scheme"] else implied
        self._segments = [url_placeholders_as_variables(each) for each in parts["path"].split("/")[1:]]
        self._pairs = [pair for text in (parts["query"] or "", *command.query) for pair in text.split("&") if pair]
        self._is_webhook = "hook" in parts["host"] + parts["path"]

    def add_to(self, values: ValueMapper) -> str:
        """Gives the path's template."""
        previous = ["", *self._segments]
        path = "".join(f"/{self._segment(values, *pair)}" for pair in zip(previous, self._segments, strict=False))
        values.builder.address = self._scheme + values.fixed(self.host, by_model=False) + path
        flags = [pair for pair in self._pairs if "=" not in pair]
        values.builder.query += [self._segment(values, "", flag) for flag in flags]
        by_name = defaultdict(list)
        for written, _, text in (pair.partition("=") for pair in self._pairs if "=" in pair):
            by_name[unquote_plus(written)].append(unquote_plus(text))
        for name, items in by_name.items():
            value = items if len(items) > 1 or name.endswith("[]") else items[0]
            key = values.key(name) if values.label(name) != name else values.fixed(name, by_model=True, write=_in_key)
            filled = values.field("query", values.label(name), value, keeps_value=True)
            values.builder.query += [
                f"{key}={_encoded(each)}" for each in (filled if type(filled) is list else [filled])
            ]
        return path

    def _segment(self, values: ValueMapper, previous: str, segment: str) -> str:
        text = unquote(segment)
        follows_label = re.fullmatch(r"(?i)(?:api|access)?[-_]?(?:key|token)", previous) and re.search(r"\d", text)
        if values.is_private("", text) or follows_label or (self._is_webhook and is_opaque(text)):
            if telegram := re.fullmatch(r"bot(\d+:.*)", text):
                return "bot" + values.hide("token", telegram[1], f"What follows 'bot' in the {values.noun}'s path")
            stem, suffix = re.fullmatch(r"(?s)(.+?)(\.json|\.xml|)", text).groups()  # type: ignore[union-attr]
            return values.hide("token", stem, f"A part of the {values.noun}'s path") + suffix
        if is_opaque(text) and not VARIABLE.search(text):
            name = f"{previous.removesuffix('s')}_id" if previous.isalpha() and not is_opaque(previous) else "id"
            suffix = re.search(r"(?:\.[a-z]{2,5}|:[A-Za-z]{2,19})?$", text)
            return values.builder.add(name, {"type": "string", "required": True}, "path") + (
                suffix[0] if suffix else ""
            )
        return values.fixed(segment, by_model=True, write=lambda fixed: re.sub(r"[{}\\]", lambda m: quote(m[0]), fixed))


def _in_key(text: str) -> str:
    return quote(text, safe="[]$:@,/")


def _encoded(template: str) -> str:
    pieces = re.split(r"(?<!\\)(\{\{[\w.-]+\}\})", template)
    return "".join(each if at % 2 else quote(each.replace("\\{{", "{{"), safe="") for at, each in enumerate(pieces))
