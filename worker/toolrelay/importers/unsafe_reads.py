"""Spots a GET whose name says that it changes something. As a read, it would be retried and run out of order."""

import re

from toolrelay.core.text import words
from toolrelay.importers.builder import RawSpec

_CHANGES = re.compile(
    """ activate | add | approve | cancel | clear | create | deactivate | delete | destroy | disable | enable | insert
    | kick | kill | logout | pause | publish | purge | reboot | reject | remove | rename | resend | reset
    | restart | resume | revoke | rotate | send | signout | submit | subscribe | terminate | uninstall | unlink
    | unsubscribe | update | upload | set | open | push | start | stop | flush | refresh """,
    re.VERBOSE,
)
_READS = re.compile(
    "get|list|search|find|fetch|retrieve|read|show|describe|check|count|query|info|status|can|is|exists"
)
_ALSO_NOUNS = re.compile("update|upload|set|open|push|start|stop|refresh|insert")


def changing_verb(keys: RawSpec) -> str | None:
    if keys.get("readOnly") or keys.get("method") != "GET":
        return None
    named = words(str(keys.get("name")))
    if not any(map(_READS.fullmatch, named)):
        return next(filter(_CHANGES.fullmatch, named), None)
    # As in getUpload, a word may name the thing that is read. So only a plain verb at the end of the path counts.
    last = words(str(keys.get("endpoint")).partition("?")[0].rpartition("/")[2])[-1:]
    return next((word for word in last if _CHANGES.fullmatch(word) and not _ALSO_NOUNS.fullmatch(word)), None)
