"""A Llama-shaped checkpoint as llama.cpp reads it. It gets token ids, so it needs no tokenizer."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import gguf
import llama_cpp

QUANTISED = {"int4": llama_cpp.LLAMA_FTYPE_MOSTLY_Q4_0, "int8": llama_cpp.LLAMA_FTYPE_MOSTLY_Q8_0}


def write(model: Any, weights: str, folder: Path) -> Path:
    """In the format that has as many bits for a weight as ours."""
    halves, path = folder / "float16.gguf", folder / f"{weights}.gguf"
    if not halves.exists():
        _write_halves(model, halves)
    if weights in QUANTISED:
        options = llama_cpp.llama_model_quantize_default_params()
        options.ftype = QUANTISED[weights]
        if llama_cpp.llama_model_quantize(bytes(halves), bytes(path), options):
            raise SystemExit(f"llama.cpp cannot write {path}")
    return path


def _write_halves(model: Any, path: Path) -> None:
    config, file = model.config, gguf.GGUFWriter(path, "llama")
    file.add_tokenizer_model("none")
    file.add_vocab_size(config.vocab_size)
    file.add_block_count(config.num_hidden_layers)
    file.add_context_length(config.max_position_embeddings)
    file.add_embedding_length(config.hidden_size)
    file.add_feed_forward_length(config.intermediate_size)
    file.add_head_count(config.num_attention_heads)
    file.add_head_count_kv(config.num_key_value_heads)
    file.add_layer_norm_rms_eps(config.rms_norm_eps)
    file.add_rope_freq_base(config.rope_parameters["rope_theta"])
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config.num_hidden_layers)
    for name, weight in model.named_parameters():
        if name.endswith(("q_proj.weight", "k_proj.weight")):  # its RoPE pairs neighbours
            weight = (
                weight.unflatten(0, (-1, 2, config.head_dim // 2)).transpose(1, 2).flatten(0, 2)
            )
        stored = weight.half() if weight.ndim > 1 else weight
        file.add_tensor(names.get_name(name, (".weight",)), stored.numpy())
    file.write_header_to_file()
    file.write_kv_data_to_file()
    file.write_tensors_to_file()
    file.close()
