"""Turns credentials into `secret` parameters."""

import re
from dataclasses import dataclass, field
from ipaddress import ip_address

from toolrelay.core.text import unique_name
from toolrelay.credentials.detection import is_credential_name
from toolrelay.importers.builder import FunctionBuilder
from toolrelay.importers.names import constant_name

_NOT_A_BRANDS_LABEL = re.compile(r"apis?|www|rest|app|co|com|v\d+")
_NOT_A_BRANDS_WORD = re.compile(
    r"""(?ix) \W* (?: apis? | the | web | http | rest | restful | swagger | openapi | public | preview | official
    | collection | postman | docs | documentation | reference | spec | specification | for | v?\d[\d.]* | ) \W*"""
)


def prefix_for_title(title: str) -> str:
    """The title "Slack Web API" gives SLACK. Empty if no word tells."""
    own = re.split(r"['\u2019]s\b", title)[0].split()
    return constant_name(*[word.lower() for word in own if not _NOT_A_BRANDS_WORD.fullmatch(word)][:2])[:40]


def prefix_for_host(host: str) -> str:
    """api.stripe.com gives STRIPE."""
    try:
        ip_address(host)
    except ValueError:
        labels = [label for label in host.split(".") if label.isascii()]
        brands = [label for label in labels[:-1] or labels if not _NOT_A_BRANDS_LABEL.fullmatch(label)]
        return constant_name(*brands[-1:]) or "API"
    return "API"


@dataclass
class SecretCollector:
    """The credentials found in one request, each mapped to a `secret` parameter.

    Their values stay here, in memory.
    """

    builder: FunctionBuilder
    prefix: str
    placeholders: dict[str, str] = field(default_factory=dict, repr=False)
    """By value."""
    also_private: set[str] = field(default_factory=set, repr=False)
    """Parts of a credential, such as one cookie of several."""

    @property
    def values(self) -> frozenset[str]:
        return frozenset((*self.placeholders, *self.also_private))

    def hide(self, value: str, label: str, found_in: str) -> str:
        """The placeholder to write in the value's stead."""
        # Docs write one dummy value, such as xxx, for different credentials. So only an echo shares a secret.
        if value not in self.placeholders or is_credential_name(label):
            taken = {keys.get("secret", "") for keys in self.builder.parameters.values()}
            name = unique_name(secret_name(self.prefix, label), taken)
            self.placeholders[value] = secret(self.builder, label, name, found_in)
        return self.placeholders[value]


def secret_name(prefix: str, label: str) -> str:
    own = [word for word in constant_name(label).split("_") if word not in ("X", *prefix.split("_"))]
    return "_".join([prefix, *own])[:100] if any(own) else f"{prefix}_KEY"


def secret(builder: FunctionBuilder, label: str, name: str, found_in: str) -> str:
    """The placeholder for the secret `name`. `found_in` tells the operator which value that is."""
    return builder.supplied(label, "secret", name, description=found_in)
