"""Converts the auth that a request has, or inherits."""

from urllib.parse import quote

from toolrelay.importers.aws import without_signed_headers
from toolrelay.importers.builder import RawSpec
from toolrelay.importers.curl.command import CurlCommand
from toolrelay.importers.curl.headers import add_sigv4, secret_header
from toolrelay.importers.curl.shell import VARIABLE
from toolrelay.importers.curl.url import CommandUrl
from toolrelay.importers.names import parameter_name
from toolrelay.importers.nodes import Node, as_dict, as_list, as_text
from toolrelay.importers.postman.collection import Item, enabled
from toolrelay.importers.postman.variables import PostmanValues, is_public, value_of


def attributes_of(auth: Node) -> Node:
    """They are an object in v2.0, and a list of keys and values in v2.1."""
    stated = auth.get(as_text(auth.get("type")))
    if isinstance(stated, dict):
        return stated
    return {as_text(each.get("key")): each.get("value") for each in map(as_dict, as_list(stated))}


class AuthConverter:
    """The converter of one request's auth. As in Postman, it takes the place of a header of the same name."""

    def __init__(self, item: Item, values: PostmanValues) -> None:
        self._item, self._values, self._builder = item, values, values.builder
        self._stated = attributes_of(item.auth)

    def apply(self, command: CurlCommand, address: CommandUrl) -> None:
        match as_text(self._item.auth.get("type")):
            case "" | "noauth":
                return
            case "bearer":
                self._set_header("Authorization", f"Bearer {self._secret('token')}")
            case "apikey":
                self._add_key()
            case "basic":
                given = [key for key in ("username", "password") if self._stated.get(key)] or ["username", "password"]
                self._builder.extra_keys["auth"] = {"type": "basic"} | {key: self._secret(key) for key in given}
            case "awsv4":
                given = ["accessKey", "secretKey", *(["sessionToken"] if self._stated.get("sessionToken") else [])]
                keys = {key: self._credential(key) for key in given}
                add_sigv4(self._values, address.host, keys, self._text("region"), self._text("service"))
                command.headers = without_signed_headers(command.headers)
            case "oauth2":
                self._add_oauth2()
            case other:
                self._builder.notes.append(f"its auth '{parameter_name(other)}' is not supported, so none is sent")
                return
        replaced = {name.lower() for name in self._builder.headers}
        if "auth" in self._builder.extra_keys:
            replaced.add("authorization")
        command.headers = {name: value for name, value in command.headers.items() if name.lower() not in replaced}
        if "authorization" in replaced:
            address.user = None

    def _add_key(self) -> None:
        name = self._values.marked(self._stated.get("key"), lambda each: not each.is_secret)
        if not name or VARIABLE.search(name):
            self._builder.notes.append("its API key is not sent, since the collection does not say under which name")
        elif self._stated.get("in") == "query":
            self._builder.query.append(f"{quote(name)}={self._secret('value', name)}")
        elif " " in (value := self._values.marked(self._stated.get("value"))):  # Such as "Token {{key}}".
            self._set_header(name, secret_header(self._values, name, value))
        else:
            self._set_header(name, self._secret("value", name))

    def _add_oauth2(self) -> None:
        grant, token_url = as_text(self._stated.get("grant_type")) or "authorization_code", self._url("accessTokenUrl")
        if grant == "client_credentials" and token_url:
            client = {"clientId": self._secret("clientId"), "clientSecret": self._secret("clientSecret")}
            fields = ((as_text(each.get("key")), each) for each in enabled(self._stated.get("tokenRequestParams")))
            params = {key: self._stated[key] for key in ("audience", "resource") if as_text(self._stated.get(key))}
            params |= {key: value_of(each) for key, each in fields if key}
            auth = {"type": "oauth2", "tokenUrl": self._fixed(token_url), **client, **self._client_options()}
            filled = {key: self._fixed(self._values.marked(value), key) for key, value in params.items()}
            self._builder.extra_keys["auth"] = auth | ({"params": filled} if filled else {})
            return
        if self._stated.get("addTokenTo") == "queryParams":
            self._builder.query.append(f"access_token={self._secret('accessToken', 'token')}")
            return
        word = self._fixed(self._text("headerPrefix").strip()) or "Bearer"
        self._set_header("Authorization", f"{word} {self._secret('accessToken', 'token')}")
        urls = {"authorizeUrl": self._url("authUrl"), "tokenUrl": token_url}
        is_public = all(
            url and not VARIABLE.search(url) and not self._values.is_private("", url) for url in urls.values()
        )
        if grant.startswith("authorization_code") and is_public:
            self._builder.connection = urls | self._client_options(with_variables=False)

    def _client_options(self, *, with_variables: bool = True) -> RawSpec:
        options: RawSpec = {"clientAuth": "body"} if self._stated.get("client_authentication") == "body" else {}
        stated = (each for each in self._text("scope").split() if with_variables or not VARIABLE.search(each))
        return options | ({"scopes": scopes} if (scopes := [self._fixed(each) for each in stated]) else {})

    def _set_header(self, name: str, template: str) -> None:
        self._builder.headers[name] = template
        self._builder.sign_in_headers.append(name)

    def _text(self, key: str) -> str:
        return self._values.marked(self._stated.get(key), is_public)

    def _url(self, key: str) -> str:
        return self._values.marked(self._stated.get(key), lambda each: not each.is_secret).strip()

    def _fixed(self, text: str, name: str = "") -> str:
        if self._values.is_private(name, text):
            return self._values.hide(name or "auth", text, "A part of the collection's auth")
        return self._values.fixed(text, by_model=False)

    def _secret(self, key: str, label: str = "") -> str:
        return self._values.hide(label or key, self._credential(key), f"The {label or key} of the collection's auth")

    def _credential(self, key: str) -> str:
        return self._values.marked(self._stated.get(key)).strip()
