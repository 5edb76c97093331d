"""Runs a BERT encoder from its safetensors. PyTorch would do it too, but is a download of gigabytes."""

import json
from pathlib import Path
from typing import Any

import numpy
from safetensors.numpy import load_file

_SUPPORTED = {"model_type": "bert", "hidden_act": "gelu", "position_embedding_type": "absolute"}


class Bert:
    """From one text's token ids to a vector for each token."""

    def __init__(self, weights: Path, config: Path) -> None:
        self._config = json.loads(config.read_bytes())
        for key, supported in _SUPPORTED.items():
            if (given := self._config.get(key, supported)) != supported:
                raise ValueError(f"its {key} is {given}. Name a BERT model, or an ONNX export of this one.")
        self._weights = {
            name.removeprefix("bert."): values.astype(numpy.float32, copy=False)
            for name, values in load_file(weights).items()
        }

    def __call__(self, ids: list[int]) -> Any:
        word, position, kind = (
            self._weights[f"embeddings.{name}_embeddings.weight"] for name in ("word", "position", "token_type")
        )
        states = self._normalize("embeddings", word[ids] + position[: len(ids)] + kind[0])
        for number in range(self._config["num_hidden_layers"]):
            layer = f"encoder.layer.{number}"
            attended = self._attend(f"{layer}.attention.self", states)
            states = self._add(f"{layer}.attention.output", attended, states)
            states = self._add(f"{layer}.output", _gelu(self._linear(f"{layer}.intermediate.dense", states)), states)
        return states

    def _attend(self, name: str, states: Any) -> Any:
        by_head = len(states), self._config["num_attention_heads"], -1
        query, key, value = (
            self._linear(f"{name}.{part}", states).reshape(by_head).swapaxes(0, 1) for part in ("query", "key", "value")
        )
        scores = query @ key.mT / query.shape[-1] ** 0.5
        shares = numpy.exp(scores - scores.max(axis=-1, keepdims=True))
        return (shares @ value / shares.sum(axis=-1, keepdims=True)).swapaxes(0, 1).reshape(states.shape)

    def _add(self, name: str, change: Any, states: Any) -> Any:
        return self._normalize(name, states + self._linear(f"{name}.dense", change))

    def _linear(self, name: str, states: Any) -> Any:
        return states @ self._weights[f"{name}.weight"].T + self._weights[f"{name}.bias"]

    def _normalize(self, name: str, states: Any) -> Any:
        deviation = numpy.sqrt(states.var(axis=-1, keepdims=True) + self._config["layer_norm_eps"])
        scaled = (states - states.mean(axis=-1, keepdims=True)) / deviation
        return scaled * self._weights[f"{name}.LayerNorm.weight"] + self._weights[f"{name}.LayerNorm.bias"]


def _gelu(x: Any) -> Any:
    """The usual approximation, since numpy has no error function."""
    return 0.5 * x * (1 + numpy.tanh(0.7978845608 * (x + 0.044715 * x * x * x)))
