"""Parses a curl command's options. No error quotes a word of it, since any may be a credential."""

import getopt
import re
from dataclasses import dataclass, field
from urllib.parse import quote

from toolrelay.core.errors import ToolrelayError
from toolrelay.importers.builder import JSON
from toolrelay.importers.curl.multipart import FormPart, read_form_option
from toolrelay.importers.curl.shell import VARIABLE, commands

MAX_WORDS = 2000

_SHORT_NAMES = {
    "-X": "request",
    "-H": "header",
    "-d": "data",
    "-F": "form",
    "-u": "user",
    "-b": "cookie",
    "-G": "get",
    "-I": "head",
    "-A": "user-agent",
    "-e": "referer",
    "-T": "upload-file",
    "-r": "range",
}
_DATA = ("data", "data-ascii", "data-binary", "data-raw", "data-urlencode", "json")
_HEADERS = {"user-agent": "User-Agent", "referer": "Referer", "cookie": "Cookie"}
_UNSUPPORTED_AUTH = {
    "digest": "Digest authentication",
    "ntlm": "NTLM",
    "ntlm-wb": "NTLM",
    "negotiate": "Kerberos",
    "anyauth": "whichever scheme the server offers",
}
_UNSUPPORTED = ("cert=", "key=", "unix-socket=", "netrc", "insecure")
_UNSUPPORTED_LETTERS = {"-E": "cert", "-k": "insecure", "-n": "netrc"}
_IGNORED_OPTIONS = """
    silent show-error verbose include show-headers location location-trusted compressed fail fail-with-body globoff
    no-buffer no-progress-meter progress-bar remote-name remote-name-all remote-header-name create-dirs path-as-is basic
    http1.0 http1.1 http2 http2-prior-knowledge http3 ipv4 ipv6 tlsv1 tlsv1.2 tlsv1.3 ssl-no-revoke raw disable
    tlsv1.0 tlsv1.1 http3-only fail-early ssl ssl-reqd
    no-keepalive tcp-nodelay retry-all-errors retry-connrefused post301 post302 post303 output= output-dir= write-out=
    max-time= connect-timeout= max-redirs= retry= retry-delay= retry-max-time= limit-rate= cookie-jar= dump-header=
    proxy= proxy-user= noproxy= cacert= capath= resolve= connect-to= interface= trace= trace-ascii= stderr= proto=
    continue-at= ciphers= cert-type= key-type= pass=
"""
_SHORT = "X:H:d:F:u:b:GIA:e:T:r:E:knsSviLfgNOJq#046o:w:m:c:D:x:U:C:"
_LONG = [
    *(f"{name}=" for name in (*_DATA, *_HEADERS, "request", "header", "form", "form-string", "user", "range")),
    *("get", "head", "url=", "url-query=", "oauth2-bearer=", "upload-file=", "aws-sigv4="),
    *_UNSUPPORTED_AUTH,
    *_UNSUPPORTED,
    *_IGNORED_OPTIONS.split(),
]


@dataclass
class CurlCommand:
    """The request that a curl command describes."""

    url: str = ""
    method: str = ""
    headers: dict[str, str] = field(default_factory=dict)
    user: str | None = None
    query: list[str] = field(default_factory=list)
    data: list[str] = field(default_factory=list)
    parts: list[FormPart] = field(default_factory=list)
    sends_file: bool = False
    is_graphql: bool = False
    """Its data is known to be a GraphQL request, even with no variables."""
    sigv4: str | None = None
    """Such as aws:amz:eu-west-1:s3."""
    unsupported: list[str] = field(default_factory=list)

    def header(self, name: str) -> str | None:
        return self.headers.get(self._spelling(name))

    def add_header(self, name: str, value: str) -> None:
        name = self._spelling(name)
        joint = "; " if name.lower() == "cookie" else ", "
        if self.headers.setdefault(name, value) != value:
            self.headers[name] += joint + value

    def _spelling(self, name: str) -> str:
        return next((known for known in self.headers if known.lower() == name.lower()), name)


def read_command(text: str) -> CurlCommand:
    options, urls = _options(text)
    given = {name for name, _ in options}
    _reject_unsupported_auth(given)
    urls += [value for name, value in options if name == "url"]
    if len(urls) != 1:
        hint = "Put each value in plain quotes, and keep one URL." if urls else "Add one."
        raise ToolrelayError(f"The command has {len(urls) or 'no'} words that curl would take for a URL. {hint}")
    command = CurlCommand(urls[0].strip(), sigv4=dict(options).get("aws-sigv4"))
    for name, value in options:
        _apply(command, name, value)
    if "json" in given:
        for header in ("Content-Type", "Accept"):
            command.add_header(header, command.header(header) or JSON)
    if "get" in given:
        command.query, command.data = command.query + command.data, []
    has_body = command.data or command.parts or command.sends_file
    implied = "HEAD" if "head" in given else "PUT" if "upload-file" in given else "POST" if has_body else "GET"
    command.method = command.method or implied
    return command


def _reject_unsupported_auth(given: set[str]) -> None:
    """Basic in their place would send the key itself, which these schemes never do."""
    for option, scheme in _UNSUPPORTED_AUTH.items():
        if option in given:
            raise ToolrelayError(
                f"--{option} signs in with {scheme}, which a function cannot do. "
                "Use a token or a key that the API takes in a header, or a gateway that signs."
                + (" If the API takes Basic authentication, write --basic." if option == "anyauth" else "")
            )


def _options(text: str) -> tuple[list[tuple[str, str]], list[str]]:
    found = [
        words[at + 1 :]
        for words in commands(text)
        for at, word in enumerate(words[:3])
        if re.fullmatch(r"(?i)(?:[\w/]*/)?curl(?:\.exe)?", word)
    ]
    if len(found) != 1:
        hint = "Import one at a time." if found else "Give the whole command in quotes, starting with curl."
        raise ToolrelayError(f"The text holds {len(found) or 'no'} curl commands. {hint}")
    if len(found[0]) > MAX_WORDS:
        raise ToolrelayError(f"The command is over the limit of {MAX_WORDS:,} words. Shorten it.")
    try:
        options, urls = getopt.gnu_getopt(found[0], _SHORT, _LONG)
    except getopt.GetoptError as error:
        option = f"-{error.opt}" if len(error.opt) == 1 else f"--{error.opt}"
        named = f"The option {option}" if re.fullmatch(r"[A-Za-z-]{2,24}\d?", option) else "An option"
        raise ToolrelayError(f"{named} is not known, or lacks its value. Fix or remove it.") from None
    letters = _SHORT_NAMES | _UNSUPPORTED_LETTERS
    return [(letters.get(name, name.lstrip("-")), value) for name, value in options], urls


def _apply(command: CurlCommand, option: str, value: str) -> None:
    if option in _DATA:
        _add_data(command, option, value)
    elif option == "form":
        command.parts.append(read_form_option(value))
    elif option == "form-string":
        name, _, content = value.partition("=")
        command.parts.append(FormPart(name, content))
    elif option == "url-query":
        command.query.append(_url_encoded(value))
    elif option == "request":
        command.method = value.upper()
    elif option == "user":
        command.user = value
    elif option == "upload-file":
        command.sends_file = True
    elif option in _UNSUPPORTED or f"{option}=" in _UNSUPPORTED:
        command.unsupported.append(f"--{option}")
    elif header := _as_header(option, value):
        command.add_header(*header)


def _as_header(option: str, value: str) -> tuple[str, str] | None:
    if option == "header":
        name, _, content = value.partition(":")
        if value.startswith("@") or not (":" in value or value.endswith(";") or not value):
            raise ToolrelayError("A header is not of the form 'Name: value'. Write it out in the command.")
        return (name.strip(), content.strip()) if content.strip() else None
    others = {"range": ("Range", f"bytes={value}"), "oauth2-bearer": ("Authorization", f"Bearer {value}")}
    return (_HEADERS[option], value) if option in _HEADERS else others.get(option)


def _add_data(command: CurlCommand, option: str, value: str) -> None:
    if option == "data-urlencode":
        command.data.append(_url_encoded(value))
    elif value.startswith("@") and option != "data-raw":
        command.sends_file = True
    else:
        command.data.append(value)


def _url_encoded(value: str) -> str:
    """Content that curl would read from a file is left empty."""
    name, sign, content = re.fullmatch(r"(?s)(?:([^=@]*)([=@]))?(.*)", value).groups("")  # type: ignore[union-attr]
    pieces = VARIABLE.sub(lambda match: f"\0{match[0]}\0", "" if sign == "@" else content).split("\0")
    encoded = "".join(piece if VARIABLE.fullmatch(piece) else quote(piece, safe="") for piece in pieces)
    return f"{name}={encoded}" if name else encoded
