"""A Llama in the form that MLC-LLM gives its modules, built with TVM's nn front end.

Weights are one packed tuple, the vocabulary's size is a symbol, and a prim func dequantises each
matrix before its product. There are separate functions to embed, to prefill and to decode.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import tvm
from tvm import relax, te, tirx
from tvm.relax.frontend import nn
from tvm.relax.frontend.nn.llm import kv_cache

BITS, PER_WORD, GROUP, ZERO = 4, 8, 32, 7


@dataclass(frozen=True)
class Format:
    dtype: str  # of activations, scales and the cache
    is_quantised: bool


FORMATS = {
    "q0f16": Format("float16", False),
    "q4f16_1": Format("float16", True),
    "q4f32_1": Format("float32", True),
}


class Matrix(nn.Module):
    def __init__(self, rows: int | str, columns: int, form: Format) -> None:
        self.columns, self.form = columns, form
        if form.is_quantised:
            self.q_weight = nn.Parameter((rows, columns // PER_WORD), "uint32")
            self.q_scale = nn.Parameter((rows, columns // GROUP), form.dtype)
        else:
            self.weight = nn.Parameter((rows, columns), form.dtype)

    def values(self) -> nn.Tensor:
        def dequantize(words: te.Tensor, scales: te.Tensor) -> te.Tensor:
            def code(i: Any, j: Any) -> Any:
                shifted = words[i, j // PER_WORD] >> (j % PER_WORD * BITS).astype("uint32")
                return (shifted & tirx.const(2**BITS - 1, "uint32")).astype(scales.dtype)

            shape, zero = (words.shape[0], self.columns), tirx.const(ZERO, scales.dtype)
            codes = te.compute(shape, code)
            return te.compute(shape, lambda i, j: (codes[i, j] - zero) * scales[i, j // GROUP])

        if not self.form.is_quantised:
            return self.weight
        return nn.tensor_expr_op(dequantize, "dequantize", [self.q_weight, self.q_scale])

    def forward(self, x: nn.Tensor, out_dtype: str | None = None) -> nn.Tensor:
        return nn.matmul(x, nn.permute_dims(self.values()), out_dtype=out_dtype)


class Layer(nn.Module):
    def __init__(self, config: Any, form: Format) -> None:
        self.heads, self.size, width = (
            config.num_attention_heads,
            config.head_dim,
            config.hidden_size,
        )
        self.fused_heads = self.heads + 2 * config.num_key_value_heads
        self.input_layernorm = normalisation(config, form)
        self.qkv_proj = Matrix(self.fused_heads * self.size, width, form)
        self.o_proj = Matrix(width, self.heads * self.size, form)
        self.post_attention_layernorm = normalisation(config, form)
        self.gate_up_proj = Matrix(2 * config.intermediate_size, width, form)
        self.down_proj = Matrix(width, config.intermediate_size, form)

    def forward(self, x: nn.Tensor, cache: kv_cache.PagedKVCache, index: int) -> nn.Tensor:
        rows = x.shape[:2]
        qkv = self.qkv_proj(self.input_layernorm(x)).reshape(*rows, self.fused_heads, self.size)
        attended = cache.attention_with_fused_qkv(index, qkv, self.heads, self.size**-0.5)
        x = x + self.o_proj(attended.reshape(*rows, self.heads * self.size))
        gate, up = nn.split(self.gate_up_proj(self.post_attention_layernorm(x)), 2, axis=-1)
        return x + self.down_proj(nn.silu(gate) * up)


def normalisation(config: Any, form: Format) -> nn.Module:
    return nn.RMSNorm(config.hidden_size, -1, config.rms_norm_eps, bias=False, dtype=form.dtype)


class Llama(nn.Module):
    """`config` is transformers', with tied embeddings."""

    def __init__(self, config: Any, form: Format, rope: str) -> None:
        self.config, self.dtype, self.rope = config, form.dtype, kv_cache.RopeMode[rope]
        self.embed_tokens = Matrix("vocab_size", config.hidden_size, form)
        self.layers = nn.ModuleList([Layer(config, form) for _ in range(config.num_hidden_layers)])
        self.norm = normalisation(config, form)

    def hidden(self, x: nn.Tensor, cache: kv_cache.PagedKVCache) -> nn.Tensor:
        for index, layer in enumerate(self.layers):
            x = layer(x, cache, index)
        return self.norm(x)

    def embed(self, input_ids: nn.Tensor) -> nn.Tensor:
        return nn.take(self.embed_tokens.values(), input_ids, axis=0)

    def prefill(self, x: nn.Tensor, cache: kv_cache.PagedKVCache) -> Any:
        def last(rows: te.Tensor) -> te.Tensor:
            return te.compute((1, 1, rows.shape[2]), lambda i, _, k: rows[i, rows.shape[1] - 1, k])

        kept = nn.tensor_expr_op(last, "index", [self.hidden(x, cache)])
        return self.embed_tokens(kept, "float32"), cache

    def decode(self, x: nn.Tensor, cache: kv_cache.PagedKVCache) -> Any:
        return self.embed_tokens(self.hidden(x, cache), "float32"), cache

    def batch_prefill(self, x: nn.Tensor, kept: nn.Tensor, cache: kv_cache.PagedKVCache) -> Any:
        return self.embed_tokens(nn.take(self.hidden(x, cache), kept, axis=1), "float32"), cache

    def batch_decode(self, x: nn.Tensor, cache: kv_cache.PagedKVCache) -> Any:
        return self.decode(x, cache)

    def create_tir_paged_kv_cache(
        self, sequences: Any, tokens: Any, chunk: Any, page: Any, sliding: Any
    ) -> kv_cache.PagedKVCache:
        c = self.config
        layers, size = c.num_hidden_layers, c.head_dim
        return kv_cache.TIRPagedKVCache(
            *("mha", sequences, tokens, chunk, page, sliding, relax.ShapeExpr([0, layers]), layers),
            *(c.num_attention_heads, c.num_key_value_heads, size, size, 0, 0, self.rope),
            *(1, int(c.rope_parameters["rope_theta"]), {}, relax.prim_value(0), size, False),
            *(self.dtype, tvm.target.Target("llvm")),
        )


def printed(config: Any, form: Format, rope: str = "NORMAL") -> str:
    def step(*rows: int | str, **more: Any) -> dict[str, Any]:
        x = nn.spec.Tensor([*rows, config.hidden_size], form.dtype)
        return {"x": x, **more, "cache": nn.spec.Object(kv_cache.PagedKVCache)} | packed

    packed = {"$": {"param_mode": "packed", "effect_mode": "none"}}
    sizes = dict.fromkeys(("sequences", "tokens", "chunk", "page", "sliding"), int)
    spec = {
        "embed": {"input_ids": nn.spec.Tensor(["seq_len"], "int32")} | packed,
        "prefill": step(1, "seq_len"),
        "decode": step(1, 1),
        "batch_prefill": step(1, "seq_len", kept=nn.spec.Tensor(["batch_size"], "int32")),
        "batch_decode": step("batch_size", 1),
        "create_tir_paged_kv_cache": sizes | {"$": {"param_mode": "none", "effect_mode": "none"}},
    }
    module, _ = Llama(config, form, rope).export_tvm(spec)
    return str(relax.transform.LegalizeOps()(module).script(show_meta=True))


def quantised(matrix: Any, dtype: str) -> tuple[Any, Any]:
    """Its words and its scales."""
    groups = matrix.reshape(len(matrix), -1, GROUP)
    scales = (np.abs(groups).max(-1, keepdims=True) / ZERO).astype(dtype)
    codes = np.clip(np.rint(groups / np.where(scales, scales, 1)) + ZERO, 0, 2 * ZERO)
    pairs = codes.astype(np.uint8).reshape(len(matrix), -1, 2)
    return (pairs[..., 0] | pairs[..., 1] << BITS).view("<u4"), scales[..., 0]


def packed_weights(config: Any, form: Format, state: Mapping[str, Any]) -> tuple[Any, ...]:
    """From the float32 arrays of transformers' model, in the order of the module's tuple."""
    weights: list[Any] = []

    def add(prefix: str, *names: str) -> None:
        values = np.concatenate([state[f"model.{prefix}{name}.weight"] for name in names])
        is_quantised = form.is_quantised and values.ndim == 2
        weights.extend(
            quantised(values, form.dtype) if is_quantised else [values.astype(form.dtype)]
        )

    add("", "embed_tokens")
    for i in range(config.num_hidden_layers):
        add(f"layers.{i}.", "input_layernorm")
        add(f"layers.{i}.self_attn.", "q_proj", "k_proj", "v_proj")
        add(f"layers.{i}.self_attn.", "o_proj")
        add(f"layers.{i}.", "post_attention_layernorm")
        add(f"layers.{i}.mlp.", "gate_proj", "up_proj")
        add(f"layers.{i}.mlp.", "down_proj")
    add("", "norm")
    return tuple(weights)
