"""The fields of a multipart form, from -F or from a body that a browser copied."""

import re
from dataclasses import dataclass
from email.parser import BytesParser
from email.policy import HTTP

from toolrelay.core.errors import ToolrelayError

_QUOTED = r'"(?>(?:[^"\\]|\\.)*)"'
_ATTRIBUTE = r";\s*+(type|filename|headers|encoder)="
_FORM_OPTION = re.compile(rf"(?s)^([@<]?)({_QUOTED}|.*?)((?:{_ATTRIBUTE}.*)?)\Z")
_ATTRIBUTES = re.compile(rf"(?s){_ATTRIBUTE}({_QUOTED}|.*?)(?={_ATTRIBUTE}|$)")


@dataclass(frozen=True)
class FormPart:
    """One field of a form."""

    name: str
    value: str | None
    """None for a file."""
    file_name: str = ""
    """As the command states it."""
    content_type: str = ""
    local_name: str = ""
    """The name of the file that was uploaded, which another upload need not have."""
    has_more: bool = False
    """It has headers or an encoder of its own."""


def read_form_option(text: str) -> FormPart:
    """Such as `report=@a.csv;type=text/csv;filename=report.csv`. Text that `<` reads from a file is left empty."""
    name, _, rest = text.partition("=")
    sign, content, attributes, _ = _FORM_OPTION.findall(rest)[0]
    stated = {key: _unquoted(value) for key, value, _ in _ATTRIBUTES.findall(attributes)}
    content, is_file = _unquoted(content), sign == "@"
    return FormPart(
        name,
        None if is_file else "" if sign else content,
        stated.get("filename", ""),
        stated.get("type", "").strip(),
        base_name(content) if is_file and content != "-" else "",
        has_more=bool(stated.keys() & {"headers", "encoder"}),
    )


def read_multipart(content_type: str, data: str) -> list[FormPart]:
    """Browsers copy a multipart form as it was sent."""
    message = BytesParser(policy=HTTP).parsebytes(f"Content-Type: {content_type}\r\n\r\n{data}".encode())
    parts = [
        FormPart(
            str(name),
            None if part.get_filename() is not None else payload.decode(errors="replace"),
            content_type=part.get_content_type() if "Content-Type" in part else "",
            local_name=base_name(part.get_filename() or ""),
        )
        for part in message.walk()
        if (name := part.get_param("name", header="Content-Disposition"))
        and isinstance(payload := part.get_payload(decode=True), bytes)
    ]
    if not parts:
        raise ToolrelayError("The command's multipart body has no fields. Write them as -F name=value.")
    return parts


def _unquoted(text: str) -> str:
    return re.sub(r'\\(["\\])', r"\1", text[1:-1]) if re.fullmatch(f"(?s){_QUOTED}", text) else text


def base_name(path: str) -> str:
    return re.split(r"[/\\]", path)[-1].strip(".")
