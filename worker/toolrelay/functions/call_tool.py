"""`call_tool`, through which a model calls a function that is not among its tools."""

from dataclasses import replace

from toolrelay.core.calls import CALL_TOOL, Call
from toolrelay.core.outcomes import CallFailed, Outcome
from toolrelay.functions.arguments import read_arguments

_USAGE = f'{CALL_TOOL} takes {{"name": "the tool", "arguments": {{its arguments}}}}, and nothing else.'


def unwrap(call: Call) -> Call:
    """The call that a `call_tool` call stands for. Raises `CallFailed`."""
    match read_arguments(call.arguments):
        case {"name": str(name), **rest} if rest.keys() <= {"arguments"}:
            return replace(call, name=name, arguments=rest.get("arguments"))
    raise CallFailed(Outcome.INVALID_ARGUMENTS, _USAGE)
