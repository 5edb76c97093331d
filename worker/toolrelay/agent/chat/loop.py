"""The `chat` function: asks the model and runs its calls until it answers."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from toolrelay import Client, Result
from toolrelay.agent.chat.answer_schema import AnswerSchema, SchemaSource
from toolrelay.agent.chat.caller_tools import ToolsSource, read_tools
from toolrelay.agent.chat.relay import Approver, Relay
from toolrelay.agent.chat.toolbox import Toolbox
from toolrelay.agent.deadline import Deadline
from toolrelay.agent.history import History, HistorySource, Role, Row, steps_of
from toolrelay.agent.json_mode import ask_for_json
from toolrelay.agent.models import Model, ModelResponse, ModelSettings, Prompt, TextListener, find_model
from toolrelay.client.options import ActorTable, Names, Options, read_actor_option, read_names, read_own_search
from toolrelay.core import exactjson
from toolrelay.core.errors import ToolrelayError


@dataclass
class Answer:
    """The result of a chat: the model's text, or the calls that the caller has to run."""

    text: str = ""
    calls: list[dict[str, Any]] = field(default_factory=list)
    """In place of a text: the `id`, `name` and `arguments` of each call that waits for the caller."""
    is_cut_off: bool = False

    def json(self) -> Any:
        """The text's value, with each fraction a `Decimal`."""
        return exactjson.loads(self.text)


async def chat(
    request: str | None = None,
    *,
    model: str,
    client: Client | None = None,
    tools: ToolsSource | None = None,
    history: HistorySource | None = None,
    system: str | None = None,
    temperature: float | None = None,
    max_tokens: int | None = None,
    max_turns: int = 10,
    timeout: float | None = None,
    json: bool = False,
    schema: SchemaSource | None = None,
    context: Mapping[str, Any] | None = None,
    actor: ActorTable | None = None,
    only: Names | None = None,
    search: bool = False,
    approve: Approver | None = None,
    approver: str | None = None,
    on_text: TextListener | None = None,
    on_result: Callable[[Result], object] | None = None,
) -> Answer:
    """Answers `request`, or else goes on where `history` stops. Raises `ToolrelayError`.

    `client` is open, and runs the catalog's functions. `tools` are those that the caller runs. `history` is a file or
    a list of rows, and is appended to. A call that needs approval is sent only if `approve` returns True for it.
    With `search`, the model gets `find_tools` and `call_tool` in place of the catalog.
    """
    if max_turns < 1:
        raise ToolrelayError("--max-turns should be at least 1.")
    read_actor_option(actor)  # Before the model is paid for calls that would all be refused.
    options: Options = {"context": context, "actor": actor, "only": read_names(only), "approver": approver}
    table, caller_tools = History(history), read_tools(tools)
    answer_schema = AnswerSchema(schema) if json or schema is not None else None
    async with find_model(model, ModelSettings(temperature, max_tokens)) as opened:
        deadline = Deadline(timeout)
        relay = Relay(client, options, approve, deadline, read_own_search(search)) if client else None
        toolbox = Toolbox(table, caller_tools, relay, on_result)
        async with deadline.enforced():
            definitions = await toolbox.definitions(opened.format)
            await toolbox.close_interrupted()
        _add_request(request, toolbox)
        prompter = _Prompter(opened, _system_text(system, table, answer_schema), definitions, answer_schema, on_text)
        for _ in range(max_turns):
            if toolbox.pending_caller_calls():
                break
            async with deadline.enforced():
                answer = await prompter.ask(table)
            if not answer.calls:
                table.append(*answer.rows())
                return Answer(answer.text, is_cut_off=answer.is_cut_off)
            await toolbox.run(answer)
    if calls := toolbox.pending_caller_calls():
        return Answer(calls=calls)
    raise ToolrelayError(f"The model was still calling tools at the limit of {max_turns} turns. Raise --max-turns.")


def awaits_answer(history: History) -> bool:
    """Whether the history ends in a request, a call or a result."""
    return any(step.role is Role.USER or step.exchanges for step in steps_of(history.rows)[-1:])


@dataclass
class _Prompter:
    """Builds each turn's prompt from the history, and sends it to the model."""

    model: Model
    system: str
    tools: list[Any]
    answer_schema: AnswerSchema | None
    on_text: TextListener | None

    async def ask(self, history: History) -> ModelResponse:
        prompt = Prompt(
            self.system, steps_of(history.rows), self.tools, bool(self.answer_schema and self.answer_schema.is_object)
        )
        if self.answer_schema:  # Never streamed: it may turn out to be invalid.
            return await ask_for_json(self.model, prompt, self.answer_schema.validation_errors)
        return await self.model.ask(prompt, self.on_text)


def _add_request(request: str | None, toolbox: Toolbox) -> None:
    if request and request.strip():
        if waiting := toolbox.pending_caller_calls():
            raise ToolrelayError(
                f"The call {waiting[0]['id']} to {waiting[0]['name']} waits for its result. "
                "Add a tool row with that tool_call_id to the history, before any new request."
            )
        # A run that failed has saved its request already.
        if toolbox.history.rows[-1:] != [row := Row(Role.USER, request)]:
            toolbox.history.append(row)
    elif not awaits_answer(toolbox.history):
        raise ToolrelayError(
            "There is nothing to answer. Give a request, or a history that ends in a user or tool row."
        )


def _system_text(system: str | None, history: History, answer_schema: AnswerSchema | None) -> str:
    """All of it in one message at the start: Anthropic and many local models take it nowhere else."""
    rows = [
        Row(Role.SYSTEM, system or ""),
        *history.rows,
        Row(Role.SYSTEM, answer_schema.instruction if answer_schema else ""),
    ]
    return "\n\n".join(dict.fromkeys(row.content for row in rows if row.role is Role.SYSTEM and row.content.strip()))
