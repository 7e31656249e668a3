"""A decoder that is split between two ranks of one thread, beside one rank of two threads.

No small published model has an even number of key-value heads. So this one has random weights, as
many as SmolLM2-135M and in its layers, but with 8 heads and 4 in the place of 9 and 3.
"""

from __future__ import annotations

import json
import os
import statistics
import subprocess
import sys
import time
from functools import partial
from typing import Any

import torch
import transformers
from track import Track, elapsed_ms, require_close

import relaxjit
from relaxjit.transformers import ModelForCausalLM

PROMPT, STEPS = 32, 48
SHAPE = {
    "vocab_size": 49152,
    "hidden_size": 576,
    "intermediate_size": 1536,
    "num_hidden_layers": 30,
    "num_attention_heads": 8,
    "num_key_value_heads": 4,
    "head_dim": 64,
    "tie_word_embeddings": True,
}


def step_ms(model: Any, ids: torch.Tensor) -> float:
    cache = model(ids[:, :PROMPT], logits_to_keep=1).cache
    steps = [partial(model, token, cache=cache) for token in ids[:, PROMPT:].split(1, dim=1)]
    return statistics.median(map(elapsed_ms, steps))


def as_rank(folder: str, weights: str, rounds: str) -> None:
    """Rank 0 has the whole model too, and prints the best time of each. Rank 1 sleeps meanwhile."""
    torch.set_num_threads(1)
    torch.manual_seed(0)
    transformers.logging.disable_progress_bar()
    world, ids = relaxjit.world(), torch.randint(1000, (1, PROMPT + STEPS))
    load = partial(ModelForCausalLM.from_pretrained, folder, weights=weights, max_length=256)
    split = load(threads=1, tp_plan="auto")
    logits = split(ids, logits_to_keep=1).logits.numpy()
    whole = None if world.rank else load(threads=2)
    if whole and weights == "float32":
        require_close("the split model", [logits], [whole(ids, logits_to_keep=1).logits.numpy()])
    turns, cores = [], sorted(os.sched_getaffinity(0))
    for _ in range(int(rounds)):
        with world.together():
            time.sleep(0.1)
            alone = step_ms(whole, ids) if whole else 0
        os.sched_setaffinity(0, [cores[world.rank % len(cores)]])  # as `--bind-to core` does
        turns.append((step_ms(split, ids), alone))
        os.sched_setaffinity(0, cores)
    if whole:
        print(json.dumps([min(times) for times in zip(*turns, strict=True)]))


def two(track: Track) -> None:
    caption = f"Tokens a second after {PROMPT}, for a decoder of 135 million weights."
    headings = "weights", "2 ranks of 1 thread", "1 rank of 2 threads", "share of its speed"
    if not (formats := track.table(caption, headings, ("float32", "int4"))):
        return
    folder = track.folder / "even_heads"
    if not folder.exists():
        transformers.logging.disable_progress_bar()
        transformers.LlamaForCausalLM(transformers.LlamaConfig(**SHAPE)).save_pretrained(folder)
    mpirun = ["mpirun", "--allow-run-as-root", "--oversubscribe", "--bind-to", "none", "-n", "2"]
    mpirun += ["--timeout", "1800", "--mca", "pml", "ob1", "--mca", "btl", "self,vader"]
    for weights in formats:
        job = [*mpirun, sys.executable, __file__, str(folder), weights, str(track.rounds)]
        split, whole = json.loads(subprocess.check_output(job, stdin=subprocess.DEVNULL))
        track.row(weights, 1e3 / split, 1e3 / whole, whole / split)


if __name__ == "__main__":
    as_rank(*sys.argv[1:])
