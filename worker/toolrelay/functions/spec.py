"""The keys of a function file. Each one's docstring is what editors show, by way of the published schema."""

from decimal import Decimal
from typing import Annotated, Any, Self

from pydantic import BaseModel, Field, ValidationInfo, field_validator, model_validator

from toolrelay.core.settings import CaseInsensitiveEnum, LogLevel, OnError
from toolrelay.functions.fields import (
    CommaSeparated,
    JsonText,
    Seconds,
    SpecModel,
    as_type,
    matching,
)
from toolrelay.functions.options import (
    ActorKey,
    Approval,
    CircuitBreaker,
    Concurrency,
    OrBoolean,
    OrCalls,
    RateLimit,
    ResponseOptions,
)
from toolrelay.functions.templates import Template


class Type(CaseInsensitiveEnum):
    """The JSON type of a parameter."""

    STRING = "string"
    NUMBER = "number"
    INTEGER = "integer"
    BOOLEAN = "boolean"
    ARRAY = "array"
    OBJECT = "object"


class Style(CaseInsensitiveEnum):
    """The way that a list or an object is written in a query or a form."""

    REPEAT = "repeat"
    COMMA = "comma"
    SPACE = "space"
    PIPE = "pipe"
    DEEP_OBJECT = "deepObject"


class Escape(CaseInsensitiveEnum):
    """The way that a quote in a value is escaped."""

    BACKSLASH = "backslash"
    DOUBLE = "double"
    NONE = "none"


FunctionName = Annotated[
    str, matching(r"[A-Za-z_][A-Za-z0-9_-]{0,63}", "up to 64 letters, digits, _ and -, starting with a letter or _")
]
ApiName = Annotated[str, matching(r"[A-Za-z0-9_][A-Za-z0-9_.-]{0,63}", "up to 64 letters, digits, dots, _ and -")]
ParameterName = Annotated[str, matching(r"(?!\s)[^{}\x00-\x1f]+(?<!\s)", "a name with no braces or outer spaces")]
SecretName = Annotated[str, matching(r"(?:[\w.-]|\{\{[^{}]+\}\})+", "the name of a secret, such as STORE_KEY")]
VariableName = Annotated[str, matching(r"\w+", "the name of a variable, such as BASE_URL")]


_IGNORED: dict[str, Any] = {"ignored": True}


class Parameter(SpecModel):
    """One parameter of a function, which the model or the worker fills."""

    name: ParameterName
    """What the model and the {{placeholders}} call it. Letter case counts."""
    type: Type | None = None
    """Its JSON type. It may be left out if `schema` is given."""
    description: str = ""
    """Tells the model what to put here."""
    required: bool = False
    """A parameter in the host or path that has no `default` is required anyway."""
    enum: Annotated[list[Any], Field(min_length=1)] | None = None
    """The allowed values: a list, or comma-separated text."""
    minimum: Decimal | None = None
    """The least allowed number."""
    maximum: Decimal | None = None
    """The greatest allowed number."""
    default: Any = None
    """The value when the argument is absent."""
    nullable: bool = False
    """Null is a value and is sent. Otherwise, null for an optional parameter counts as absent."""
    more_schema: Annotated[dict[str, Any], JsonText] | None = Field(None, alias="schema")
    """More JSON Schema for this parameter, such as `items` or `maxLength`."""
    secret: SecretName | None = None
    """Filled from TOOLRELAY_SECRET_<this name>, or that file of the secrets folder. Hidden from the model."""
    env: VariableName | None = None
    """Filled from TOOLRELAY_VAR_<this name>, such as a base URL. Hidden from the model."""
    context: str | None = None
    """Filled from this key of the message's `context` header. Hidden from the model."""
    actor: ActorKey | None = None
    """Filled with the tenant or the user of the message's `actor` header. Hidden from the model."""
    sensitive: bool | None = None
    """With `context`: whether the value is a credential. Left out, its name, place and form decide."""
    style: Style | None = None
    """How a list or object is written. The default is `repeat` in a query, and `deepObject` in a form."""
    file: bool = False
    """The value is base64 and is sent as bytes: a multipart file, or the whole body."""
    file_name: str | None = None
    """The file name of its multipart field, with {{placeholders}}. A file's default follows from its type."""
    content_type: str | None = None
    """The media type of its multipart field, with {{placeholders}}. A file's default follows from its bytes or name."""
    allow_slash: bool = False
    """In the path, the value may span several segments."""
    escape: Escape | None = None
    """How a quote in the value is escaped where the placeholder stands between quotes."""

    @field_validator("enum", mode="before")
    @classmethod
    def _read_enum(cls, values: Any, known: ValidationInfo) -> Any:
        if isinstance(values, str):
            values = [value.strip() for value in values.split(",")]
        elif not isinstance(values, list):
            values = [values]
        if "" in values:
            raise ValueError("has an empty value. Remove it, or the stray comma")
        return [as_type(value, known.data.get("type")) for value in values]

    @model_validator(mode="after")
    def _keys_agree(self) -> Self:
        has_limits = self.minimum is not None or self.maximum is not None
        if self.type is None and self.more_schema is None:
            raise ValueError(f"has no type. Give one of {', '.join(Type)}")
        if has_limits and self.type not in (Type.NUMBER, Type.INTEGER):
            raise ValueError("has a minimum or maximum but is no number. For a length, use minLength under 'schema'")
        if self.minimum is not None and self.maximum is not None and self.minimum > self.maximum:
            raise ValueError(f"has a minimum ({self.minimum}) above its maximum ({self.maximum}). Swap them")
        if (self.secret, self.env, self.context, self.actor).count(None) < 3:
            raise ValueError("has more than one of secret, env, context and actor. Keep one")
        if self.sensitive is not None and not self.context:
            raise ValueError("has 'sensitive', which only goes with 'context'. For a key, use 'secret'")
        if self.secret and self.has_default:
            raise ValueError("is a secret with a default, which would keep a key in the file. Remove the default")
        return self

    @property
    def has_default(self) -> bool:
        return self.default is not None or (self.nullable and "default" in self.model_fields_set)

    @property
    def labels(self) -> list[Template]:
        """Its `fileName` and `contentType`, where it has them."""
        if not (self.file_name or self.content_type):
            return []
        return [Template.parse(text) for text in (self.file_name, self.content_type) if text]

    @property
    def is_from_model(self) -> bool:
        return not (self.secret or self.env or self.context or self.actor)

    @property
    def is_credential(self) -> bool:
        return bool(self.secret or (self.context and self.sensitive is not False))


class ToolSpec(SpecModel):
    """The keys that tell a model about a tool."""

    name: FunctionName
    """What the model calls it: up to 64 letters, digits, _ and -, unique in the catalog."""
    description: str = ""
    """Tells the model what it does and when to use it."""
    parameters: list[Parameter] = []
    """What fills the placeholders: a list, or one JSON Schema of an object."""


class FunctionSpec(ToolSpec):
    """The keys that every kind of function has. Each back end adds its own."""

    is_active: bool = False
    """Only an active function is offered and run."""
    api: ApiName | None = None
    """The API that it belongs to, and takes its address and defaults from."""
    disabled: bool = False
    """Keeps it off, whatever its API and the overrides say. `toolrelay disable` sets it."""
    removed: bool = False
    """Keeps it off like `disabled`. An import sets it when the source no longer has the operation."""

    timeout: Seconds | None = None
    """Seconds from the call's start to its end, with its retries. The default is the worker's, 30."""
    read_only: bool | None = None
    """It changes nothing, so it may run beside its neighbours. True by default for GET and HEAD."""
    idempotent: bool | None = None
    """It is safe to send twice. True by default if `readOnly`, and for PUT and DELETE."""
    tags: Annotated[list[Annotated[str, matching(r"[^,]+", "a label with no comma")]], CommaSeparated] = []
    """Labels, by which `only` picks functions as tag:<label>."""
    pinned: bool = False
    """With search, it is still listed, so that the model need not find it."""
    approval: Annotated[Approval | None, OrBoolean] = None
    """A call waits for a person's approval: true for always, or an object with `when`."""
    response: Annotated[ResponseOptions, JsonText] = ResponseOptions()
    """How the API's answer becomes the result."""
    rate_limit: Annotated[RateLimit | None, JsonText] = None
    """The most requests in a window: for each worker, or for the fleet with the ledger."""
    max_concurrency: Annotated[Concurrency | None, OrCalls] = None
    """The most calls at once in one worker: a number, or an object with `calls` and `by`."""
    circuit_breaker: Annotated[CircuitBreaker | None, OrBoolean] = CircuitBreaker()
    """Stops calling a host that keeps failing, for a while. False switches it off."""
    on_error: OnError = OnError.DEFAULT
    """Handle answers with the error, Ignore with `fallback`. Default takes the worker's setting."""
    fallback: Any = Field(default_factory=_IGNORED.copy, json_schema_extra={"default": _IGNORED})
    """The result of a failed call under `onError: Ignore`."""
    log_level: LogLevel = LogLevel.DEFAULT
    """Release logs no call, Debug a line for each, Detailed also requests. Default takes the worker's setting."""
    audit: bool = False
    """Each call is logged at every log level, with its redacted arguments."""

    def response_queries(self) -> dict[str, str | None]:
        """The JMESPath that runs on its responses, by key. A back end adds its own."""
        response = self.response
        return {
            "response.doubtWhen": response.doubt_when,
            "response.errorWhen": response.error_when,
            "response.select": response.select,
        }


def keys_of(model: type[BaseModel]) -> list[str]:
    return [field.alias or name for name, field in model.model_fields.items()]
