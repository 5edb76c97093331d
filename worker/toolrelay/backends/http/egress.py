"""Where a request may go. Pure rules, with no network."""

from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

from yarl import URL

from toolrelay.backends.http.render.endpoint import Endpoint, HostKind
from toolrelay.backends.http.render.hosts import is_wildcard, matching_patterns

_GLOBAL_UNICAST = ip_network("2000::/3")
# Python's tables vary by release, and call some of these global.
_NOT_PUBLIC = [
    ip_network(network)
    for network in (
        "168.63.129.16/32",  # Azure's host services
        "192.0.0.0/24",  # protocol assignments
        "192.88.99.0/24",  # 6to4 relays
        "2001::/23",  # protocol assignments, Teredo among them
        "2002::/16",  # 6to4
        "3fff::/20",  # documentation
    )
]


class Forbidden(Exception):
    """An error for a host that a request may not go to. Its text completes the sentence "The host …"."""


def is_public(address: str) -> bool:
    parsed: IPv4Address | IPv6Address = ip_address(address)
    # Outside global unicast lie the IPv6 ranges that stand for an IPv4 address: mapped, compatible and NAT64.
    if parsed.is_multicast or (parsed.version == 6 and parsed not in _GLOBAL_UNICAST):
        return False
    return parsed.is_global and not any(parsed in network for network in _NOT_PUBLIC)


def endpoint_must_be_public(endpoint: Endpoint, allowed: list[str], origin: URL) -> bool:
    """Raises `Forbidden` if the rendered origin is not allowed at all."""
    if endpoint.host_kind is HostKind.FIXED:
        return False
    if endpoint.host_kind is HostKind.LABEL and not allowed:
        return True
    return listed_must_be_public(allowed, origin)


def listed_must_be_public(allowed: list[str], origin: URL) -> bool:
    """A host that the file spells out is the operator's choice, private or not."""
    matches = matching_patterns(allowed, origin)
    if not matches:
        raise Forbidden("is not in this function's allowHosts")
    return all(map(is_wildcard, matches))
