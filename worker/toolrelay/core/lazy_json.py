"""Large JSON from an API, parsed only as far as it is read. Checking it takes a fifteenth of the time of parsing it."""

from contextlib import suppress
from functools import cached_property
from typing import Any

import msgspec

from toolrelay.core import exactjson

_MIN_BYTES = 2**18
_MAX_MEMBERS = 1000
"""A wider object is quicker to parse whole."""
_MAX_LEVELS = 4
"""Each level goes over its text again."""

split_object = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode
split_list = msgspec.json.Decoder(list[msgspec.Raw]).decode
_check = msgspec.json.Decoder(msgspec.Raw).decode


class LazyJson:
    """A large JSON value that is well formed, and still text."""

    def __init__(self, data: memoryview, level: int = 0) -> None:
        self._data, self._level = data, level

    @cached_property
    def value(self) -> Any:
        """Raises `ValueError` where it passes a limit of `exactjson`, as every method may."""
        return exactjson.loads(bytes(self._data), from_an_api=True)

    @cached_property
    def members(self) -> dict[str, Any] | None:
        """Of an object, with the large ones still lazy. None if it has to be parsed whole."""
        if self._data[0] != ord("{") or self._level >= _MAX_LEVELS:
            return None
        if len(members := split_object(self._data)) > _MAX_MEMBERS:
            return None
        return {key: _member(memoryview(text), self._level + 1) for key, text in members.items()}

    @property
    def is_list(self) -> bool:
        return self._data[0] == ord("[")

    def leading_items(self, size: int | None = None) -> list[Any]:
        """Of a list, the items that lie within its first `size` bytes, but for the last. Of anything else, none."""
        if not self.is_list:
            return []
        return exactjson.loads_start(bytes(self._data[: size or _MIN_BYTES]))[:-1]  # type: ignore[no-any-return]

    def items_past(self, room: int) -> list[Any] | None:
        """Of a list, leading items whose JSON is larger than `room`. None if it is as quick to parse it whole."""
        # Indentation and escapes make the text longer than what is written of it.
        for size in (room * 5 // 4, room * 4):
            if 2 * size < len(self) and len(exactjson.dumps(items := self.leading_items(size))) > room:
                return items
        return None

    def item(self, index: int) -> Any:
        """Of a list. None if there is no such item."""
        if not self.is_list or not -len(self._items) <= index < len(self._items):
            return None
        return exactjson.loads(bytes(self._items[index]), from_an_api=True)

    @cached_property
    def _items(self) -> list[msgspec.Raw]:
        return split_list(self._data)

    @property
    def item_count(self) -> int:
        """Of a list."""
        return len(self._items)

    def without_spaces(self) -> bytes:
        return msgspec.json.format(self._data, indent=-1)

    def __len__(self) -> int:
        return len(self._data)


def loads(data: bytes) -> Any:
    """The value, or a `LazyJson` if it is large. Raises `ValueError`."""
    if len(data) >= _MIN_BYTES and not data.isspace():
        with suppress(msgspec.DecodeError, RecursionError):
            # Splitting an object checks it too.
            if (lazy := LazyJson(memoryview(data.strip(b" \t\r\n")))).members is None:
                _check(data)
            return lazy
    return exactjson.loads(data, from_an_api=True)


def parsed(value: Any) -> Any:
    return value.value if isinstance(value, LazyJson) else value


def _member(data: memoryview, level: int) -> Any:
    return LazyJson(data, level) if len(data) >= _MIN_BYTES else exactjson.loads(bytes(data), from_an_api=True)
