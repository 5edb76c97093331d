"""Selectors, by which `only`, overrides and commands pick functions: names, globs and tag:x."""

from collections.abc import Collection, Container
from fnmatch import fnmatchcase


def selects(rules: Collection[str], name: str, tags: Collection[str], former_tags: Collection[str] = ()) -> bool:
    """A rule that starts with `!` takes functions away: from all of them, if no other rule lists any."""
    listed = [rule for rule in rules if not rule.startswith("!")]
    if any(matches(rule[1:].lstrip(), name, (*tags, *former_tags)) for rule in rules if rule.startswith("!")):
        return False
    return any(matches(rule, name, tags) for rule in listed) if listed else bool(rules)


def matches(rule: str, name: str, tags: Container[str]) -> bool:
    return rule.removeprefix("tag:") in tags if rule.startswith("tag:") else fnmatchcase(name, rule)
