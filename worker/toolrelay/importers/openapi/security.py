"""Security schemes, and ordinary parameters that are the credential, as `secret` parameters and `auth`."""

import re
from urllib.parse import quote, urljoin

from toolrelay.core.text import words
from toolrelay.credentials.detection import is_credential_name
from toolrelay.importers.aws import sigv4
from toolrelay.importers.builder import FunctionBuilder, literal
from toolrelay.importers.credentials import secret, secret_name
from toolrelay.importers.nodes import Node, as_dict, as_list, as_text
from toolrelay.importers.openapi import swagger
from toolrelay.importers.openapi.document import Document
from toolrelay.importers.openapi.operations import Operation
from toolrelay.importers.prose import plain_text

# Of the credentials in a query or a body, only the one that signs in is a secret. A card's token is the model's.
_ALWAYS_A_KEY = re.compile(r"x?(?:api(?:key|token|secret)|(?:access|o?auth|bearer)token|(?:app|auth|subscription)key)")
_SOMETIMES_A_KEY = re.compile(r"token|key|secret|auth|authorization|appid")
_SAYS_KEY = re.compile(r"(?i)\bo?auth(?:\b|enti|ori[sz])|\b(?:api|access|app|application) (?:key|token|secret)")
_URL = re.compile(r"://\S*")
_SIGNS_EACH_REQUEST = ("digest", "negotiate", "ntlm", "oauth", "signature", "hawk", "hoba", "mutual", "dpop")
_EASIEST_FIRST = ("bearer", "apiKey", "client", "basic", "token", "sigv4", "unknown")


class SecuritySchemes:
    """A document's security schemes. It picks one for each operation, and names its secrets."""

    def __init__(self, document: Document, operations: list[Operation], prefix: str, *, bearer: bool) -> None:
        """With `bearer`, a token takes the place of all the document's schemes."""
        root = document.root
        stated = as_dict(root.get("securityDefinitions") or as_dict(root.get("components")).get("securitySchemes"))
        self._document = document
        self._prefix = prefix
        self._bearer = bearer
        self._stated = {"bearer": {"type": "http", "scheme": "bearer"}} if bearer else stated
        self.has_schemes = bool(self._stated)
        own = [each.node.get("security") for each in operations]
        self._default = as_list(root.get("security"))
        if "security" not in root and all(each is None for each in own):
            self._default = [{name: []} for name in stated]
        # Some generators write "security: []" on nearly every operation of an API that takes no call without a key.
        mostly_opts_out = len(own) >= 10 and own.count([]) > 0.9 * len(own)
        self.ignores_opt_outs = bool(self._default) and mostly_opts_out and not bearer

    def requirement(self, operation: Operation) -> dict[str, Node]:
        """Of the alternatives, the one that is easiest to set up: its schemes by name, each with its `kind`."""
        stated = [{"bearer": []}] if self._bearer else operation.node.get("security")
        choices = self._default if stated is None or (not stated and self.ignores_opt_outs) else as_list(stated)
        usable = [
            {name: self._scheme(name) | {"scopes": as_list(scopes)} for name, scopes in choice.items()}
            for choice in map(as_dict, choices)
            if choice
        ]
        return min(usable, key=_effort, default={})

    def secret_for(self, place: str, name: str, description: str, requirement: dict[str, Node]) -> str | None:
        """The secret's name, if this ordinary parameter or body field is the credential."""
        for scheme_name in (*requirement, *self._stated):
            scheme = self._scheme(scheme_name)
            if scheme["kind"] == "apiKey" and (scheme["in"], scheme["name"].lower()) == (place, name.lower()):
                return self._name(scheme_name)
        spelled = "".join(words(name))
        tokens = [each for each in requirement if requirement[each]["kind"] in ("bearer", "token")]
        is_the_token = tokens and re.fullmatch(r"(?:access|o?auth|bearer)?token", spelled)
        is_a_schemes = any(words(scheme["name"]) == words(name) for scheme in requirement.values())
        if place in ("header", "cookie") or not is_credential_name(name):
            is_key = is_credential_name(name)
        elif requirement and (place in ("path", "body") or (place == "form" and not (is_the_token or is_a_schemes))):
            is_key = False  # Such as the key that is being stored or revoked.
        else:
            is_described = _SOMETIMES_A_KEY.fullmatch(spelled) and _SAYS_KEY.search(
                _URL.sub("", plain_text(description, 500))
            )
            is_key = bool(is_described or _ALWAYS_A_KEY.fullmatch(spelled))
        if not is_key:
            return None
        return self._name(tokens[0]) if is_the_token else secret_name(self._prefix, name)

    def client_secret(self) -> str:
        return secret_name(self._prefix, "client secret")

    def sends(self, name: str, requirement: dict[str, Node]) -> bool:
        return name in map(self._name, requirement)

    def apply(self, builder: FunctionBuilder, requirement: dict[str, Node], base_url: str) -> None:
        for name, scheme in requirement.items():
            if scheme["kind"] == "unknown":
                builder.notes.append(f"its security scheme '{name}' is not supported, so no credential is sent")
            elif scheme["kind"] == "apiKey":
                self._send_key(builder, name, scheme)
            elif not builder.header("Authorization") and "auth" not in builder.extra_keys:
                self._add_auth(builder, name, scheme, base_url)

    def _send_key(self, builder: FunctionBuilder, name: str, scheme: Node) -> None:
        key = scheme["name"]
        if scheme["in"] == "header" and key.lower() == "authorization":
            if "auth" not in builder.extra_keys and not builder.header(key):
                found_in = "The whole Authorization header, with any first word such as Bearer"
                builder.headers[key] = secret(builder, "authorization", self._name(name), found_in)
                builder.sign_in_headers.append(key)
            return
        value = secret(builder, key, self._name(name), f"The API key, sent as {key}")
        if scheme["in"] == "query":
            builder.query.append(f"{quote(key)}={value}")
        elif scheme["in"] == "cookie":
            builder.add_cookie(key, value)
        else:
            builder.headers[key] = value
            builder.sign_in_headers.append(key)

    def _add_auth(self, builder: FunctionBuilder, name: str, scheme: Node, base_url: str) -> None:
        def part(label: str, found_in: str) -> str:
            return secret(builder, label, self._name(name, label), found_in)

        if scheme["kind"] == "basic":
            user, password = part("username", "For Basic authentication"), part("password", "For Basic authentication")
            builder.extra_keys["auth"] = {"type": "basic", "username": user, "password": password}
        elif scheme["kind"] == "sigv4":
            keys = {key: part(key, f"The AWS {key}") for key in ("accessKey", "secretKey")}
            builder.extra_keys["auth"] = sigv4(builder, self._prefix, base_url, keys)
        elif scheme["kind"] == "client":
            scopes = [literal(as_text(scope)) for scope in scheme["scopes"]]
            builder.extra_keys["auth"] = {
                "type": "oauth2",
                "tokenUrl": _joined(base_url, literal(_token_url(scheme))),
                "clientId": part("clientId", "The OAuth client's id"),
                "clientSecret": part("clientSecret", "The OAuth client's secret"),
            } | ({"scopes": scopes} if scopes else {})
        else:
            word = literal(as_text(scheme.get("scheme")).strip().title()) if scheme["kind"] == "bearer" else "Bearer"
            builder.headers["Authorization"] = (
                f"{word} {secret(builder, 'token', self._name(name), 'The access token')}"
            )
            builder.sign_in_headers.append("Authorization")
            builder.connection = _connection(scheme, base_url)

    def _scheme(self, name: str) -> Node:
        scheme = swagger.security_scheme(self._document.resolve(self._stated.get(name)))
        return scheme | {
            "kind": _kind(scheme),
            "name": as_text(scheme.get("name")),
            "in": as_text(scheme.get("in")).lower(),
        }

    def _name(self, name: str, label: str = "token") -> str:
        """Two schemes of one kind take different values, so then the secrets are named after the schemes."""
        scheme = self._scheme(name)
        if scheme["kind"] == "apiKey":
            return secret_name(self._prefix, name if scheme["name"].lower() == "authorization" else scheme["name"])
        has_duplicate_kind = sum(self._scheme(other)["kind"] == scheme["kind"] for other in self._stated) > 1
        return secret_name(self._prefix, f"{name} {label}" if has_duplicate_kind else label)


def _kind(scheme: Node) -> str:
    kind, word = (as_text(scheme.get(key)).strip().lower() for key in ("type", "scheme"))
    if as_text(scheme.get("x-amazon-apigateway-authtype")).lower() == "awssigv4":
        return "sigv4"  # AWS describes its signatures as an API key.
    if kind == "apikey" and scheme.get("name"):
        return "apiKey"
    if kind == "http" and word.isalpha() and word not in _SIGNS_EACH_REQUEST:
        return "basic" if word == "basic" else "bearer"
    if kind in ("oauth2", "openidconnect"):
        # In every other flow a person signs in, so the token has to come from outside.
        return "client" if _token_url(scheme) else "token"
    return "unknown"


def _effort(requirement: dict[str, Node]) -> tuple[int, bool]:
    """A key in a header stays out of the API's access log."""
    schemes = requirement.values()
    return max(_EASIEST_FIRST.index(each["kind"]) for each in schemes), any(each["in"] == "query" for each in schemes)


def _token_url(scheme: Node) -> str:
    return as_text(as_dict(as_dict(scheme.get("flows")).get("clientCredentials")).get("tokenUrl")).strip()


def _connection(scheme: Node, base_url: str) -> Node | None:
    flow = as_dict(as_dict(scheme.get("flows")).get("authorizationCode"))
    stated = {"authorizeUrl": flow.get("authorizationUrl"), "tokenUrl": flow.get("tokenUrl")}
    if not all(map(as_text, stated.values())):
        return None
    urls = {key: _joined(base_url, literal(plain_text(as_text(url), 500))) for key, url in stated.items()}
    return urls | {"scopes": [literal(plain_text(each, 200)) for each in as_dict(flow.get("scopes"))]}


def _joined(base_url: str, url: str) -> str:
    """The base may start with a placeholder, which `urljoin` would take for a path."""
    if "://" in base_url or "://" in url:
        return urljoin(f"{base_url}/", url)
    return f"{base_url.partition('/')[0]}{url}" if url.startswith("/") else f"{base_url}/{url}"
