"""Asks a model for JSON until it is valid, a bounded number of times."""

import re
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from toolrelay.agent.history import Role, Step
from toolrelay.agent.models import Model, Prompt, Said
from toolrelay.core import exactjson
from toolrelay.core.errors import ToolrelayError

ATTEMPTS = 3

Check = Callable[[Any], list[str]]
"""What is wrong with a value."""

_FENCED = re.compile(r"\s*+```[A-Za-z0-9]*+(.*)```\s*", re.DOTALL)
_FENCE_LINE = re.compile(r"^```\w*+[ \r]*+$", re.MULTILINE)
_CUT_OFF = "It was cut off at the token limit."


async def ask_for_json(model: Model, prompt: Prompt, check: Check, *, amid_prose: bool = False) -> Said:
    """Gives calls, or text that is valid. The failed attempts stay out of the caller's steps.

    With `amid_prose`, what the model says before and after a code fence is dropped.
    """
    for _ in range(ATTEMPTS):
        said = await model.ask(prompt)
        if said.calls:
            return said
        said.text = _unwrapped(said.text, amid_prose)
        if not (faults := [_CUT_OFF] if said.is_cut_off else _faults(said.text, check)):
            return said
        complaint = "\n".join(["That answer cannot be used:", *faults, "Answer again, with the whole JSON alone."])
        attempt = Step(Role.ASSISTANT, said.text or "(nothing)")
        prompt = replace(prompt, steps=[*prompt.steps, attempt, Step(Role.USER, complaint)])
    cure = " Raise --max-tokens." if said.is_cut_off else ""
    raise ToolrelayError(
        "\n  ".join([f"The model's answer was still invalid after {ATTEMPTS} attempts:", *faults]) + cure
    )


def _unwrapped(text: str, amid_prose: bool) -> str:
    if amid_prose and len(parts := _FENCE_LINE.split(text)) == 3:
        text = parts[1]
    fenced = _FENCED.fullmatch(text)
    return (fenced[1] if fenced else text).strip()


def _faults(text: str, check: Check) -> list[str]:
    try:
        value = exactjson.loads(text)
    except ValueError as fault:
        return [f"It is not valid JSON: {exactjson.explain(fault)}."]
    if exactjson.nests_too_deep(value):
        return [f"It nests deeper than the limit of {exactjson.MAX_DEPTH} levels."]
    return check(value)
