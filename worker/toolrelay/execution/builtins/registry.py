"""The list of built-in tools. `call_tool` is not among them: admission turns it into the call that it stands for."""

from toolrelay.execution.builtins.base import Builtin

_ALL: tuple[Builtin, ...] = ()

BUILTINS = {builtin.name: builtin for builtin in _ALL}
