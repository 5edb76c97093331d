"""The list of built-in tools. `call_tool` is not among them: admission turns it into the call that it stands for."""

from toolrelay.execution.builtins.base import Builtin
from toolrelay.execution.builtins.find_tools import FIND_TOOLS
from toolrelay.execution.builtins.read_result import READ_RESULT

_ALL: tuple[Builtin, ...] = (
    FIND_TOOLS,
    READ_RESULT,
)

BUILTINS = {builtin.name: builtin for builtin in _ALL}
