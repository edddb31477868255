"""Turns Whisper's safetensors into CTranslate2's format."""

import json
from pathlib import Path
from typing import Any

import numpy as np
from ctranslate2.specs import whisper_spec

from imessage_hub.history.models.convert import read_tensors, save

_HEAD_WIDTH = 64


def write_whisper(weights: Path, generation: Path, vocabulary: list[str], folder: Path) -> None:
    tensors = read_tensors(weights)

    def fill(linear: Any, *names: str) -> None:
        parts = [tensors.pop(f"{name}.weight") for name in names]
        no_bias = np.zeros(len(parts[0]), np.float32)  # the keys' projection has none
        linear.weight = np.concatenate(parts)
        linear.bias = np.concatenate([tensors.get(f"{name}.bias", no_bias) for name in names])

    def fill_norm(norm: Any, name: str) -> None:
        norm.gamma, norm.beta = tensors[f"{name}.weight"], tensors[f"{name}.bias"]

    def fill_attention(attention: Any, name: str, *groups: str) -> None:
        for linear, group in zip(attention.linear, groups, strict=True):
            fill(linear, *(f"{name}.{part}_proj" for part in group.split()))
        fill_norm(attention.layer_norm, f"{name}_layer_norm")

    embeddings = tensors["decoder.embed_tokens.weight"]
    layers = sum(name.startswith("encoder.") and name.endswith("fc1.weight") for name in tensors)
    heads = embeddings.shape[1] // _HEAD_WIDTH
    model = whisper_spec.WhisperSpec(layers, heads, layers, heads)
    fill(model.encoder.conv1, "encoder.conv1")
    fill(model.encoder.conv2, "encoder.conv2")
    model.decoder.embeddings.weight = model.decoder.projection.weight = embeddings
    for side, stack in ("encoder", model.encoder), ("decoder", model.decoder):
        stack.position_encodings.encodings = tensors[f"{side}.embed_positions.weight"]
        fill_norm(stack.layer_norm, f"{side}.layer_norm")
        for number, layer in enumerate(stack.layer):
            name = f"{side}.layers.{number}"
            fill_attention(layer.self_attention, f"{name}.self_attn", "q k v", "out")
            if side == "decoder":
                fill_attention(layer.attention, f"{name}.encoder_attn", "q", "k v", "out")
            fill(layer.ffn.linear_0, f"{name}.fc1")
            fill(layer.ffn.linear_1, f"{name}.fc2")
            fill_norm(layer.ffn.layer_norm, f"{name}.final_layer_norm")

    published = json.loads(generation.read_bytes())
    model.config.suppress_ids = published["suppress_tokens"]
    model.config.suppress_ids_begin = published["begin_suppress_tokens"]
    model.config.lang_ids = sorted(published["lang_to_id"].values())
    model.config.alignment_heads = published["alignment_heads"]
    model.register_vocabulary(vocabulary)
    save(model, folder)
