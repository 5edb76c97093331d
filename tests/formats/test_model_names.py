import re
from pathlib import Path

from tests.support.judges import literals

ROOT = Path(__file__).parents[2]


def current_models():
    from anthropic.resources.messages.messages import DEPRECATED_MODELS
    from anthropic.types import Model as Claude
    from google.genai.interactions import Model as Gemini
    from openai.types.shared import chat_model

    # OpenAI's SDK names its deprecated models in a note below the list.
    _, note = Path(chat_model.__file__).read_text().split("Deprecated values:")
    deprecated = {*DEPRECATED_MODELS, *re.findall(r'"([\w.-]+)"', note)}
    return (literals(chat_model.ChatModel) | literals(Claude) | literals(Gemini)) - deprecated


def test_the_docs_and_examples_name_only_models_that_the_sdks_list_as_current():
    patterns = ("README.md", "docs/**/*.md", "examples/**/*.md", "examples/**/*.py", "examples/agents/node/*.js")
    text = "".join(
        path.read_text() for pattern in patterns for path in ROOT.glob(pattern) if "node_modules" not in path.parts
    )
    named = set(re.findall(r"\b(?:gpt|claude|gemini)-[\w.-]*\w", text))
    assert len(named) >= 3
    assert named - current_models() == set()
