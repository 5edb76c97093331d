"""The type of a call message's body, put together from the formats' own shapes."""

from collections.abc import Iterable
from functools import reduce
from operator import or_
from types import GenericAlias
from typing import Any

from toolrelay.formats import FORMATS
from toolrelay.formats.shapes import Skipped


def union_of(shapes: Iterable[Any]) -> Any:
    return reduce(or_, shapes)


_CALL = union_of(each.call_shape for each in FORMATS.values())
_TURNS = [shape for each in FORMATS.values() for shape in each.turn_shapes]
Body = union_of([_CALL, GenericAlias(list, _CALL | Skipped), *_TURNS])
