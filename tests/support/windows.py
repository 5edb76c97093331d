"""Runs a Python program in which toolrelay's own code finds what it would on Windows.

`python -m tests.support.windows PROGRAM ARGUMENT...`. The libraries still see the real system.
"""

import asyncio
import builtins
import os
import sys

_MISSING_MODULES = {"fcntl", "grp", "pty", "pwd", "rattler", "readline", "resource", "termios", "tty", "uvloop"}
_MISSING_FROM_OS = {"O_NONBLOCK", "fchmod", "fchown", "fork", "getuid", "killpg", "nice", "register_at_fork", "setsid"}


class _Changed:
    def __init__(self, module, missing=(), **changed):
        vars(self).update(changed, _module=module, _missing=missing)

    def __getattr__(self, name):
        if name in self._missing:
            raise AttributeError(f"Windows has no {self._module.__name__}.{name}")
        return getattr(self._module, name)

    def __setattr__(self, name, value):
        setattr(self._module, name, value)


_CHANGED = {"sys": _Changed(sys, platform="win32"), "os": _Changed(os, _MISSING_FROM_OS)}
_real_import = builtins.__import__


def _import(name, globals=None, locals=None, fromlist=(), level=0):
    if (globals or {}).get("__name__", "").startswith("toolrelay"):
        if name in _MISSING_MODULES:
            raise ModuleNotFoundError(f"Windows has no {name}")
        if name in _CHANGED:
            return _CHANGED[name]
    return _real_import(name, globals, locals, fromlist, level)


if __name__ == "__main__":
    builtins.__import__ = _import
    del asyncio.SelectorEventLoop.add_signal_handler  # Leaves the base class's, which raises as it does on Windows.
    del sys.argv[0]
    exec(sys.argv[0], {"__name__": "__main__"})
