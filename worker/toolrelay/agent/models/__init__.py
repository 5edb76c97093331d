"""Models of two providers behind one interface, each through its official SDK."""

import os
import re
from importlib import import_module

from toolrelay.agent.models.base import Model, ModelResponse, ModelSettings, Prompt, TextListener
from toolrelay.core.errors import ToolrelayError
from toolrelay.core.text import shorten

__all__ = ["Model", "ModelResponse", "ModelSettings", "Prompt", "TextListener", "find_model"]

# Each prefix's SDK, module and class.
_PROVIDERS = {
    "anthropic": ("anthropic", "anthropic", "AnthropicModel"),
    "openai": ("openai", "openai", "ChatCompletionsModel"),
    "openai-responses": ("openai", "responses", "ResponsesModel"),
}
_OPENAIS_OWN_URL = re.compile(r"(?i)https?://([\w-]+\.)*api\.openai\.com(:\d+)?(/|$)")


def find_model(spec: str, settings: ModelSettings) -> Model:
    """From `PROVIDER:NAME`. The name may hold colons too, as in `openai:qwen3:8b`."""
    provider, _, name = spec.partition(":")
    provider, name = provider.strip().lower(), name.strip()
    if provider not in _PROVIDERS or not name:
        raise ToolrelayError(
            f"--model should be anthropic:NAME or openai:NAME, not '{shorten(spec)}'. "
            "For a compatible server, use openai and set OPENAI_BASE_URL."
        )
    sdk, module, kind = _PROVIDERS["openai-responses" if provider == "openai" and _is_openai_itself() else provider]
    try:
        import_module(sdk)
    except ImportError:
        raise ToolrelayError(f"The {sdk} SDK is missing. Run: pip install 'toolrelay[{sdk}]'") from None
    model: Model = getattr(import_module(f"{__name__}.{module}"), kind)(name, settings)
    return model


def _is_openai_itself() -> bool:
    url = os.environ.get("OPENAI_BASE_URL", "").strip()
    return not url or bool(_OPENAIS_OWN_URL.match(url))
