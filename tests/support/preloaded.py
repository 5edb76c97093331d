"""What the process that forks the commands has loaded. Only that process imports this module."""

import gc
from importlib import import_module

MODULES = (
    "pytest",  # multiprocessing runs the parent's script in each child, and that imports pytest.
    "toolrelay.cli",
    "toolrelay.client.client",
    "toolrelay.client.embedded",
    "toolrelay.mcp.process",
    "toolrelay.agent.chat",
    "toolrelay.agent.models.openai",
    "openai.resources.chat",
)

gc.disable()  # Loading makes many objects and no garbage.
for name in MODULES:
    import_module(name)
gc.freeze()
gc.enable()
