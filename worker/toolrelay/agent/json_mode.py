"""Asks a model for JSON until it is valid, a bounded number of times."""

import re
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from toolrelay.agent.history import Role, Step
from toolrelay.agent.models import Model, ModelResponse, Prompt
from toolrelay.core import exactjson
from toolrelay.core.errors import ToolrelayError

MAX_ATTEMPTS = 3

Validate = Callable[[Any], list[str]]
"""What is wrong with a value."""

_FENCED = re.compile(r"\s*+```[A-Za-z0-9]*+(.*)```\s*", re.DOTALL)
_FENCE_LINE = re.compile(r"^```\w*+[ \r]*+$", re.MULTILINE)
_CUT_OFF = "It was cut off at the token limit."


async def ask_for_json(model: Model, prompt: Prompt, check: Validate, *, allow_prose: bool = False) -> ModelResponse:
    """Gives calls, or text that is valid. The failed attempts stay out of the caller's steps.

    With `allow_prose`, what the model says before and after a code fence is dropped.
    """
    for _ in range(MAX_ATTEMPTS):
        answer = await model.ask(prompt)
        if answer.calls:
            return answer
        answer.text = _strip_code_fence(answer.text, allow_prose)
        if not (errors := [_CUT_OFF] if answer.is_cut_off else _validation_errors(answer.text, check)):
            return answer
        feedback = "\n".join(["That answer cannot be used:", *errors, "Answer again, with the whole JSON alone."])
        attempt = Step(Role.ASSISTANT, answer.text or "(nothing)")
        prompt = replace(prompt, steps=[*prompt.steps, attempt, Step(Role.USER, feedback)])
    hint = " Raise --max-tokens." if answer.is_cut_off else ""
    raise ToolrelayError(
        "\n  ".join([f"The model's answer was still invalid after {MAX_ATTEMPTS} attempts:", *errors]) + hint
    )


def _strip_code_fence(text: str, allow_prose: bool) -> str:
    if allow_prose and len(parts := _FENCE_LINE.split(text)) == 3:
        text = parts[1]
    fenced = _FENCED.fullmatch(text)
    return (fenced[1] if fenced else text).strip()


def _validation_errors(text: str, check: Validate) -> list[str]:
    try:
        value = exactjson.loads(text)
    except ValueError as error:
        return [f"It is not valid JSON: {exactjson.explain(error)}."]
    if exactjson.nests_too_deep(value):
        return [f"It nests deeper than the limit of {exactjson.MAX_DEPTH} levels."]
    return check(value)
