"""Finds the host and the sign-in that a source's functions share, and moves them into the API.

The API holds no path, so a source that moves its paths changes only files that an import may write.
"""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from toolrelay.core import exactjson
from toolrelay.core.errors import ToolrelayError
from toolrelay.core.text import unique_name
from toolrelay.functions.function import Function
from toolrelay.importers import baseline
from toolrelay.importers.api_source import ApiSource
from toolrelay.importers.builder import ORIGIN, FunctionBuilder, FunctionSkipped, RawSpec
from toolrelay.importers.folder_index import StoredEntry
from toolrelay.importers.names import constant_name
from toolrelay.importers.nodes import as_dict, as_list, as_text
from toolrelay.importers.shared_names import PLACEHOLDER, shared_name, used_names, with_shared_names
from toolrelay.importers.yaml_formatting import commented, format_yaml


@dataclass
class HttpApiSource(ApiSource):
    """A source of HTTP requests."""

    outlines: list[FunctionBuilder] = field(default_factory=list)
    """Each of its functions, with at least its address, its sign-in and its tags. In a tie, the first decides."""
    is_host_given: bool = False
    """The person who imports has named the host."""
    may_mix_services: bool = False
    """Another host belongs to the API only if it takes the API's credentials."""
    wants_connection: bool = False
    """A new API signs in with each user's own account, in the place of one token."""

    def __post_init__(self) -> None:
        if self.wants_connection and not self._main[1].connection:
            raise ToolrelayError(
                "--connection needs an OAuth authorization-code flow with both its URLs, as the source's usual way "
                "to sign in. Import without it, and write the `connection` into the API's file."
            )

    def definition(self, name: str) -> RawSpec:
        record, parameters = self._record, dict(self._parameters)
        keys, _ = self._main
        base_url, auth = record["host"], keys.get("auth")
        if "{{" not in base_url:
            variable = unique_name(constant_name(name, "url"), parameters)
            host = {"name": variable, "type": "string", "env": variable, "default": base_url}
            base_url, parameters = f"{{{{{variable}}}}}", {variable: host} | parameters
        shared: RawSpec = {"headers": {header: keys["headers"][header] for header in record["headers"]}}
        if self.wants_connection:
            token = used_names({"headers": shared.pop("headers")})
            auth, client = self._connection(name)
            parameters = {key: each for key, each in parameters.items() if key not in token}
            parameters |= {each["name"]: each for each in client}
        shared |= {"auth": _with_base_url(auth, record["host"], base_url), "parameters": list(parameters.values())}
        return {"baseUrl": base_url, **{key: value for key, value in shared.items() if value}, baseline.KEY: record}

    def advice(self, api: RawSpec) -> str:
        if self.wants_connection or not self._main[1].connection:
            return ""
        auth, parameters = self._connection(api["api"])
        return commented(
            "To act as each user, put this in the place of `headers`, and keep only the scopes that you need:\n"
            f"{format_yaml({'auth': auth})}"
            "Add these, and remove the token's, so that `check` names any function that still sends it:\n"
            f"{format_yaml({'parameters': parameters})}"
        )

    def notes(self, api: RawSpec) -> Iterator[str]:
        record = self._record_in(api)
        if record["host"] not in self._origins:
            yield f"it is left as it is, though the source's host is now {self._record['host']}."
        if all(_digest(keys, record["headers"]) != record["signIn"] for keys, _ in self._functions):
            yield "the source no longer signs in this way, so its functions do not. Delete it to have it written anew."
        elif self._main[1].connection and "auth" not in api:
            yield "one token serves every user. For each user's own account, its comments show a `connection`."
        elif self.wants_connection:
            yield "each user is asked for all the `scopes` there. Keep only those that you need."

    def is_unrelated_to(self, api: RawSpec) -> bool:
        return super().is_unrelated_to(api) and as_text(api[baseline.KEY].get("host")) not in self._origins

    def joined(self, function: RawSpec, api: RawSpec) -> RawSpec | None:
        record, keys = self._record_in(api), with_shared_names(function)
        origin, base_url = _origin(keys), as_text(api.get("baseUrl"))
        main_origin = record["host"] if record["host"] in self._origins else self._record["host"]
        signs_in_alike = _digest(keys, record["headers"]) == record["signIn"]
        if origin != main_origin:
            has_credentials = signs_in_alike and (record["headers"] or "auth" in keys)
            if origin not in self._origins or (self.may_mix_services and not has_credentials):
                return None
            keys["hostMap"] = {self._with_defaults(main_origin, origin): origin}
        if PLACEHOLDER.fullmatch(keys["endpoint"].partition("?")[0]):  # A whole URL, which a further / would change.
            return None
        keys["endpoint"] = "/" + keys["endpoint"].removeprefix(origin).removeprefix("/")
        if baseline.KEY not in api:  # A person wrote it, and may have given it the start of the path.
            base_path = ORIGIN.sub("", base_url).partition("?")[0].rstrip("/")
            keys["endpoint"] = re.sub(f"^{re.escape(base_path)}(?=/)", "", keys["endpoint"])
        headers, signing = keys.get("headers", {}), {name.lower(): name for name in record["headers"]}
        if signs_in_alike:
            keys["headers"] = {name: value for name, value in headers.items() if name.lower() not in signing}
            keys.pop("auth", None)
        else:
            own = set(map(str.lower, headers))
            keys["headers"] = headers | {signing[name]: None for name in signing if name not in own}
            host = base_url if PLACEHOLDER.fullmatch(base_url) else main_origin
            keys["auth"] = _with_base_url(keys.get("auth", False), main_origin, host)
        inherited = {as_dict(each).get("name") for each in as_list(api.get("parameters"))} & self._parameters.keys()
        used = used_names(keys)
        moved = {name for name in self._parameters if name in inherited or name not in used}
        keys["parameters"] = [each for each in keys["parameters"] if not self._is_shared(each, moved)]
        return {key: value for key, value in keys.items() if value != {} or key != "headers"}

    def fitted_to(self, earlier: Function, function: RawSpec) -> RawSpec:
        """Its host and the names of its secrets may be a person's, who had no other file to put them in."""
        if _origin(earlier.source) != _origin(function) and not self.is_host_given:
            raise FunctionSkipped("its file has another host than the source, and is left as it is. Give --base-url.")
        secrets = {each.name: {"secret": each.secret} for each in earlier.spec.parameters if each.secret}
        own = [each | secrets.get(each["name"], {}) if "secret" in each else each for each in function["parameters"]]
        return function | {"parameters": own}

    def once_had(self, function: StoredEntry) -> bool:
        """One from a curl command has no tags, and one from another document on this host has other tags."""
        outlines = [each.as_function() for each in self.outlines]
        tags, parameters = as_list(function.keys.get("tags")), as_list(function.keys.get("parameters"))
        return (
            any(_origin(each) == _origin(function.keys) for each in outlines)
            and any(tag in tags for each in outlines for tag in each.get("tags", ()))
            and (function.looks_imported or any(one in parameters for each in outlines for one in each["parameters"]))
        )

    def _connection(self, api: str) -> tuple[RawSpec, list[RawSpec]]:
        """The `auth` for each user's own account, and its parameters."""
        auth, parameters = {"type": "connection", **as_dict(self._main[1].connection)}, []
        for key, part in (("clientId", "id"), ("clientSecret", "secret")):
            name = constant_name(api, f"client {part}")
            auth[key] = f"{{{{{name}}}}}"
            parameters.append(
                {"name": name, "type": "string", "description": f"The OAuth client's {part}", "secret": name}
            )
        return auth, parameters

    def _with_defaults(self, main_origin: str, other_origin: str) -> str:
        """A variable that does not move the other host too is fixed, so that setting it ends the match."""

        def default(match: re.Match[str]) -> str:
            stated = as_text(self._parameters.get(match[1], {}).get("default"))
            return stated if stated and match[0] not in other_origin else match[0]

        return PLACEHOLDER.sub(default, main_origin)

    def _is_shared(self, parameter: RawSpec, names: set[str]) -> bool:
        ignored = {"description": ""}
        return parameter["name"] in names and parameter | ignored == self._parameters[parameter["name"]] | ignored

    def _record_in(self, api: RawSpec) -> RawSpec:
        """What the source said when the API was written, which tells the source's changes from a person's."""
        stated = as_dict(api.get(baseline.KEY))
        if not stated.keys() >= self._record.keys():
            return self._record
        return stated | {"host": as_text(stated["host"]), "headers": [*map(as_text, as_list(stated["headers"]))]}

    @cached_property
    def _functions(self) -> list[tuple[RawSpec, FunctionBuilder]]:
        outlines = self.outlines or [FunctionBuilder("", "GET", address="/")]
        return [(with_shared_names(each.as_function()), each) for each in outlines]

    @cached_property
    def _origins(self) -> Counter[str]:
        return Counter(_origin(keys) for keys, _ in self._functions)

    @cached_property
    def _on_main_host(self) -> list[tuple[RawSpec, FunctionBuilder]]:
        ((origin, _),) = self._origins.most_common(1)
        return [each for each in self._functions if _origin(each[0]) == origin]

    @cached_property
    def _main(self) -> tuple[RawSpec, FunctionBuilder]:
        """A function with the commonest host, and the commonest sign-in there."""
        signed = [each for each in self._on_main_host if each[1].sign_in_headers or "auth" in each[0]]
        digests = [_digest(keys, outline.sign_in_headers) for keys, outline in signed]
        return signed[digests.index(Counter(digests).most_common(1)[0][0])] if signed else self._on_main_host[0]

    @cached_property
    def _record(self) -> RawSpec:
        """The source's host and sign-in, for the `x-imported` of a new API."""
        keys, outline = self._main
        headers = outline.sign_in_headers
        return {"host": _origin(keys), "headers": headers, "signIn": _digest(keys, headers)}

    @cached_property
    def _parameters(self) -> dict[str, RawSpec]:
        """The secrets and variables, by name."""
        found: dict[str, RawSpec] = {}
        for each in (each for keys, _ in self._on_main_host for each in keys["parameters"] if shared_name(each)):
            found.setdefault(each["name"], each)
        return found


def _origin(function: RawSpec) -> str:
    return "".join(ORIGIN.findall(as_text(function.get("endpoint"))))


def _digest(function: RawSpec, headers: list[str]) -> str:
    """Of its `auth`, and of its values for these headers."""
    own = {name.lower(): value for name, value in function.get("headers", {}).items()}
    return exactjson.digest([{name.lower(): own.get(name.lower()) for name in headers}, function.get("auth")])[:12]


def _with_base_url(auth: Any, origin: str, base_url: str) -> Any:
    """A token endpoint on the API's host moves with it."""
    if not as_text(as_dict(auth).get("tokenUrl")).startswith(f"{origin}/"):
        return auth
    return auth | {"tokenUrl": base_url + auth["tokenUrl"].removeprefix(origin)}
