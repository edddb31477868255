"""Turns a MiniLM's safetensors into CTranslate2's format. The library's own converter would need torch."""

import json
from pathlib import Path
from typing import Any

import numpy as np
from ctranslate2.specs import common_spec, transformer_spec

from imessage_hub.history.models.encoder import Floats

# Both models have this shape, and their weights are pinned by checksum.
_LAYERS, _HEADS, _EPSILON = 6, 12, 1e-12


def read_tensors(path: Path) -> dict[str, Floats]:
    """The file holds the length of a JSON header, the header, and then the bytes that the header points into."""
    data = np.memmap(path, np.uint8, "r")
    start = 8 + int.from_bytes(data[:8].tobytes(), "little")
    tensors = {}
    for name, entry in json.loads(data[8:start].tobytes()).items():
        if entry.get("dtype") == "F32":
            first, last = entry["data_offsets"]
            values = np.array(data[start + first : start + last]).view(np.float32)
            tensors[name.removeprefix("bert.").removeprefix("model.")] = values.reshape(entry["shape"])
    return tensors


def write_encoder(tensors: dict[str, Floats], vocabulary: list[str], folder: Path) -> None:
    def fill(linear: Any, *names: str) -> None:
        linear.weight = np.concatenate([tensors[f"{name}.weight"] for name in names])
        linear.bias = np.concatenate([tensors[f"{name}.bias"] for name in names])

    def fill_norm(norm: Any, name: str) -> None:
        norm.gamma, norm.beta = tensors[f"{name}.LayerNorm.weight"], tensors[f"{name}.LayerNorm.bias"]

    encoder = transformer_spec.TransformerEncoderSpec(
        _LAYERS,
        _HEADS,
        activation=common_spec.Activation.GELU,
        embeddings_merge=common_spec.EmbeddingsMerge.ADD,
        layernorm_embedding=True,
        num_source_embeddings=2,
        pre_norm=False,
    )
    encoder.scale_embeddings = False
    for table, kind in zip(encoder.embeddings, ("word", "token_type"), strict=True):
        table.weight = tensors[f"embeddings.{kind}_embeddings.weight"]
    encoder.position_encodings.encodings = tensors["embeddings.position_embeddings.weight"]
    fill_norm(encoder.layernorm_embedding, "embeddings")
    for number, layer in enumerate(encoder.layer):
        name, attention = f"encoder.layer.{number}", layer.self_attention
        fill(attention.linear[0], *(f"{name}.attention.self.{part}" for part in ("query", "key", "value")))
        fill(attention.linear[1], f"{name}.attention.output.dense")
        fill_norm(attention.layer_norm, f"{name}.attention.output")
        fill(layer.ffn.linear_0, f"{name}.intermediate.dense")
        fill(layer.ffn.linear_1, f"{name}.output.dense")
        fill_norm(layer.ffn.layer_norm, f"{name}.output")

    model = transformer_spec.TransformerEncoderModelSpec(encoder, pooling_layer=True)
    fill(model.pooler_dense, "pooler.dense")
    model.register_vocabulary(vocabulary)
    model.config.unk_token, model.config.layer_norm_epsilon = "[UNK]", _EPSILON
    save(model, folder)


def save(model: Any, folder: Path) -> None:
    model.validate()
    model.optimize(quantization="int8")
    folder.mkdir()
    model.save(str(folder))
