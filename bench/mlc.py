"""A language model as MLC-LLM's module, beside the same model through relaxjit.transformers."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import mlc_module
import numpy as np
import torch
import transformers
from decoders import (
    LATER,
    MAX_LENGTH,
    NAME,
    PROMPT,
    Start,
    called_as_transformers,
    load,
    manual_as_tokens,
    take_turn,
)
from track import THREADS, Track

import relaxjit

PAGE, CHUNK = 16, 256
# Between the two. In 4 bits, each rounds the weights in its own way.
MOST_DRIFT = {"float16": 0.01, "int4": 1.0}

# The module's format and RoPE mode, whether its inputs may be rounded, and our path's weights.
CASES = {
    "q0f16": ("q0f16", "NORMAL", False, "float16"),
    "q0f16 inline": ("q0f16", "INLINE", False, "float16"),
    "q4f16_1": ("q4f16_1", "NORMAL", False, "int4"),
    "q4f32_1": ("q4f32_1", "NORMAL", False, "int4"),
    "q4f16_1 rounded": ("q4f16_1", "NORMAL", True, "int4"),
}


def served(model: relaxjit.CompiledModule) -> Start:
    clear, add, begin, end = (
        model.builtin(f"vm.builtin.kv_state_{name}")
        for name in ("clear", "add_sequence", "begin_forward", "end_forward")
    )
    cache = model["create_tir_paged_kv_cache"]([1], [MAX_LENGTH], [CHUNK], [PAGE], [0])

    def append(tokens: list[int]) -> Any:
        for first in range(0, len(tokens), CHUNK):
            ids = np.array(tokens[first : first + CHUNK], np.int32)
            begin(cache, [0], [len(ids)])
            logits, _ = model["prefill" if len(ids) > 1 else "decode"](
                model["embed"](ids)[None], cache
            )
            end(cache)
        return torch.from_numpy(logits[0, 0])

    def start() -> Callable[[list[int]], Any]:
        clear(cache)
        add(cache, 0)
        return append

    return start


def compiled(reference: Any, form: str, rope: str, rounds: bool) -> relaxjit.CompiledModule:
    config, how = reference.config, mlc_module.FORMATS[form]
    model = relaxjit.compile(
        mlc_module.printed(config, how, rope),
        threads=THREADS,
        config={"relaxjit.quantize_data": rounds},
    )
    state = {name: tensor.numpy() for name, tensor in reference.state_dict().items()}
    weights = mlc_module.packed_weights(config, how, state)
    for name in ("embed", "prefill", "decode"):
        model[name].bind([weights])
    return model


def steps(track: Track) -> None:
    caption = (
        f"Milliseconds a step on {THREADS} threads for {NAME}, after {PROMPT} and {LATER:,} tokens."
    )
    headings = "module", "early", "our path", "ratio", "late", "our path", "ratio"
    if not (names := track.table(caption, headings, CASES)):
        return
    text = manual_as_tokens()
    reference = transformers.AutoModelForCausalLM.from_pretrained(NAME, dtype=torch.float32)
    for name in names:
        form, rope, rounds, weights = CASES[name]
        engines = (
            served(compiled(reference, form, rope, rounds)),
            called_as_transformers(load(weights)),
        )
        turns = [take_turn(each, text) for _ in range(track.rounds) for each in engines]
        found, wanted = turns[0][1], turns[1][1]
        if (
            not (drift := float((wanted.exp() * (wanted - found)).sum(-1).mean()))
            <= MOST_DRIFT[weights]
        ):
            raise SystemExit(f"{name} is off: its drift is {drift:.2f}")
        module, own = (np.min([times for times, _ in turns[i::2]], axis=0) for i in (0, 1))
        track.row(name, *(x for i in (1, 2) for x in (module[i], own[i], module[i] / own[i])))
