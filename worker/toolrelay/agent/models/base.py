"""The `Model` interface, with its prompts and responses, and the request logic that providers share."""

import re
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass, field
from types import ModuleType
from typing import Any, ClassVar, Self

from toolrelay.agent.history import Role, Row, Step
from toolrelay.agent.history.rows import encodable
from toolrelay.agent.models.errors import IncompleteStream, missing_key_error, translate_errors
from toolrelay.core import exactjson
from toolrelay.core.errors import ToolrelayError
from toolrelay.core.format_names import FormatName
from toolrelay.core.text import shorten, unique_name
from toolrelay.formats.stop_reasons import Stop, StopKind

TextListener = Callable[[str], object]
Message = dict[str, Any]

_ABOUT_STREAMING = re.compile(r"(?i)\bstream")


@dataclass(frozen=True)
class ModelSettings:
    """The sampling settings of a model. None leaves one to the provider."""

    temperature: float | None = None
    max_tokens: int | None = None

    def __post_init__(self) -> None:
        if self.temperature is not None and not 0 <= self.temperature <= 1:
            raise ToolrelayError("--temperature should be from 0 to 1.")
        if self.max_tokens is not None and self.max_tokens < 1:
            raise ToolrelayError("--max-tokens should be at least 1.")


@dataclass(frozen=True)
class Prompt:
    """One request to a model: the system text, the conversation and the tools."""

    system: str
    steps: list[Step]
    tools: list[Any] = field(default_factory=list)
    """In the model's `format`."""
    wants_object: bool = False
    """Switches on the provider's JSON mode, if it has one."""


@dataclass
class ModelResponse:
    """One response of a model: its text, its calls and why it stopped."""

    text: str
    original: Any
    stop: Stop
    refusal: str = ""
    """The provider's own words for why there is no answer."""
    calls: list[Row] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.text = encodable(self.text)

    @property
    def is_cut_off(self) -> bool:
        return self.stop.kind is StopKind.CUT_OFF

    def check(self) -> None:
        """Raises `ToolrelayError` if the answer is to be thrown away, calls and all."""
        kind, cause = self.stop.kind, shorten(" ".join(self.refusal.split()), 300)
        cause = cause or f"it stopped with '{self.stop.reason}'."
        if kind in (StopKind.FAILED, StopKind.UNFINISHED):
            raise ToolrelayError(f"The model gave no usable answer: {cause} Try again.")
        if kind is StopKind.REFUSED or self.refusal:
            raise ToolrelayError(f"The model refused to answer: {cause}")
        if kind is StopKind.UNKNOWN and self.calls:
            raise ToolrelayError(f"The model's calls were not run: {cause} toolrelay does not know this reason.")

    def add_call(self, call_id: object, name: str | None, arguments: Any) -> None:
        """Some servers give no ids, or one id twice. A tool row has to say which call it answers."""
        arguments = arguments if isinstance(arguments, str | None) else exactjson.text(arguments)
        free = unique_name(str(call_id or "").strip() or "call", {call.tool_call_id for call in self.calls})
        self.calls.append(Row(Role.ASSISTANT, arguments or "{}", free, (name or "").strip() or "unnamed"))

    def rows(self) -> list[Row]:
        rows = ([Row(Role.ASSISTANT, self.text)] if self.text.strip() else []) + self.calls
        if self.calls:
            rows[0].original = self.original
        return rows


class Model(ABC):
    """A language model behind a provider's SDK. Use it inside `async with`."""

    format: ClassVar[FormatName]
    sdk: ModuleType

    def __init__(self, name: str, settings: ModelSettings) -> None:
        self.name = name
        self.settings = settings

    async def __aenter__(self) -> Self:
        self.client = self._connect()
        if not (self.client.api_key or "").isascii():
            raise missing_key_error(self.sdk.__name__)
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        await self.client.close()

    async def ask(self, prompt: Prompt, on_text: TextListener | None = None) -> ModelResponse:
        """Streams if there is a listener. Raises `ToolrelayError`."""
        request = self._build_request(prompt)
        with translate_errors(self.sdk, self.client):
            return await (self._stream(request, on_text) if on_text else self._fetch(request))

    async def _fetch(self, request: Message) -> ModelResponse:
        return await self._read_whole((await self._endpoint().with_raw_response.create(**request)).http_response)

    async def _stream(self, request: Message, on_text: TextListener) -> ModelResponse:
        """A server that does not stream either answers whole, or refuses to be asked so."""
        try:
            stream = await self._endpoint().create(**request, stream=True)
        except self.sdk.APIStatusError as error:
            if not _ABOUT_STREAMING.search(str(error)):
                raise
            answer = await self._fetch(request)
        else:
            async with stream:
                if await _is_event_stream(stream.response):
                    events = (event.to_dict(warnings=False) async for event in stream)
                    if (body := await self._collect_stream(events, on_text)) is None:
                        raise IncompleteStream
                    return self._accept(body, stream.response)
                answer = await self._read_whole(stream.response)
        if answer.text:
            on_text(answer.text)
        return answer

    async def _read_whole(self, response: Any) -> ModelResponse:
        """Keeps numbers exact: the SDK's own objects would round those in arguments."""
        return self._accept(exactjson.loads(await response.aread(), from_an_api=True), response)

    def _accept(self, body: Message, response: Any) -> ModelResponse:
        if body.get("error"):  # Gateways send their 200 before the model has answered.
            raise self.sdk.APIError("", response.request, body=body)
        answer = self._read(body)
        answer.check()
        return answer

    @abstractmethod
    def _connect(self) -> Any:
        """The SDK's client."""

    @abstractmethod
    def _endpoint(self) -> Any:
        """The part of the client whose `create` asks the model."""

    @abstractmethod
    def _build_request(self, prompt: Prompt) -> Message: ...

    @abstractmethod
    async def _collect_stream(self, events: AsyncIterator[Message], on_text: TextListener) -> Message | None:
        """The body of the same answer given whole, or None if the stream ended before the answer did."""

    @abstractmethod
    def _read(self, body: Message) -> ModelResponse: ...


async def _is_event_stream(response: Any) -> bool:
    is_labelled = "event-stream" in response.headers.get("content-type", "")
    return is_labelled or (await response.aread()).lstrip().startswith((b"data:", b"event:", b":"))
