"""What a model is asked, what it says, and the part of asking that no provider does in a way of its own."""

import re
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass, field
from types import ModuleType
from typing import Any, ClassVar, Self

from toolrelay import exactjson
from toolrelay.agent.history import Role, Row, Step
from toolrelay.agent.history.rows import encodable
from toolrelay.agent.models.faults import BrokeOff, explained, no_key
from toolrelay.errors import ToolrelayError
from toolrelay.format_names import FormatName
from toolrelay.importers.names import unused
from toolrelay.wording import shorten

Listener = Callable[[str], object]
Message = dict[str, Any]

_ABOUT_STREAMING = re.compile(r"(?i)\bstream")


@dataclass(frozen=True)
class Tuning:
    temperature: float | None = None
    max_tokens: int | None = None

    def __post_init__(self) -> None:
        if self.temperature is not None and not 0 <= self.temperature <= 1:
            raise ToolrelayError("--temperature should be from 0 to 1.")
        if self.max_tokens is not None and self.max_tokens < 1:
            raise ToolrelayError("--max-tokens should be at least 1.")


@dataclass(frozen=True)
class Prompt:
    system: str
    steps: list[Step]
    tools: list[Any] = field(default_factory=list)
    """In the model's `format`."""
    wants_object: bool = False
    """Switches on the provider's JSON mode, if it has one."""


@dataclass
class Said:
    text: str
    original: Any
    is_cut_off: bool = False
    refusal: str | None = None
    """Why the answer is to be thrown away, calls and all."""
    calls: list[Row] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.text = encodable(self.text)

    def add_call(self, call_id: object, name: str | None, arguments: str) -> None:
        """Some servers give no ids, or one id twice. A tool row has to say which call it answers."""
        free = unused(str(call_id or "").strip() or "call", {call.tool_call_id for call in self.calls})
        self.calls.append(Row(Role.ASSISTANT, arguments or "{}", free, (name or "").strip() or "unnamed"))

    def rows(self) -> list[Row]:
        rows = ([Row(Role.ASSISTANT, self.text)] if self.text.strip() else []) + self.calls
        if self.calls:
            rows[0].original = self.original
        return rows


class Model(ABC):
    """Ask it inside `async with`."""

    format: ClassVar[FormatName]
    sdk: ModuleType

    def __init__(self, name: str, tuning: Tuning) -> None:
        self.name = name
        self.tuning = tuning

    async def __aenter__(self) -> Self:
        self.client = self._connect()
        if not (self.client.api_key or "").isascii():
            raise no_key(self.format)
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        await self.client.close()

    async def ask(self, prompt: Prompt, on_text: Listener | None = None) -> Said:
        """Streams if there is a listener. Raises `ToolrelayError`."""
        request = self._write(prompt)
        with explained(self.format, self.sdk, self.client):
            said = await (self._stream(request, on_text) if on_text else self._fetch(request))
        if said.refusal is not None:
            raise ToolrelayError(f"The model refused to answer: {shorten(' '.join(said.refusal.split()), 300)}")
        return said

    async def _fetch(self, request: Message) -> Said:
        return await self._read_whole((await self._endpoint().with_raw_response.create(**request)).http_response)

    async def _stream(self, request: Message, on_text: Listener) -> Said:
        """A server that does not stream either answers whole, or refuses to be asked so."""
        try:
            stream = await self._endpoint().create(**request, stream=True)
        except self.sdk.APIStatusError as fault:
            if not _ABOUT_STREAMING.search(str(fault)):
                raise
            said = await self._fetch(request)
        else:
            async with stream:
                if await _holds_events(stream.response):
                    events = (event.to_dict(warnings=False) async for event in stream)
                    if (body := await self._gather(events, on_text)) is None:
                        raise BrokeOff
                    return self._read(body)
                said = await self._read_whole(stream.response)
        if said.text and said.refusal is None:
            on_text(said.text)
        return said

    async def _read_whole(self, response: Any) -> Said:
        """Keeps numbers exact: the SDK's own objects would round those in arguments."""
        body = exactjson.loads(await response.aread(), from_an_api=True)
        if body.get("error"):  # Gateways send their 200 before the model has answered.
            raise self.sdk.APIError("", response.request, body=body)
        return self._read(body)

    @abstractmethod
    def _connect(self) -> Any:
        """The SDK's client."""

    @abstractmethod
    def _endpoint(self) -> Any:
        """The part of the client whose `create` asks the model."""

    @abstractmethod
    def _write(self, prompt: Prompt) -> Message: ...

    @abstractmethod
    async def _gather(self, events: AsyncIterator[Message], on_text: Listener) -> Message | None:
        """The body of the same answer given whole, or None if the stream ended before the answer did."""

    @abstractmethod
    def _read(self, body: Message) -> Said: ...


async def _holds_events(response: Any) -> bool:
    is_labelled = "event-stream" in response.headers.get("content-type", "")
    return is_labelled or (await response.aread()).lstrip().startswith((b"data:", b"event:", b":"))
