"""A published language model beside llama.cpp, at equal bits a weight.

Both read the same text, which is this project's manual. The drift is the mean KL divergence of the
next token's distribution from that of PyTorch in float32, over the single steps.
"""

from __future__ import annotations

import logging
import os
import statistics
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import ggufs
import llama_cpp as peer
import numpy as np
import torch
import transformers
from track import THREADS, Track, elapsed_ms

from relaxjit.transformers import ModelForCausalLM

NAME = os.environ.get("DECODER", "HuggingFaceTB/SmolLM2-135M-Instruct")
PROMPT, LATER, STEPS, MAX_LENGTH = 256, 2048, 48, 2304
JOBS = "prompt", "step", "late_step"

# Starts a sequence, and gives what appends tokens to it and returns the next one's logits.
Start = Callable[[], Callable[[list[int]], Any]]


def called_as_transformers(model: Any) -> Start:
    def start() -> Callable[[list[int]], Any]:
        cache = None

        def append(tokens: list[int]) -> Any:
            nonlocal cache
            result = model(torch.tensor([tokens]), cache=cache, logits_to_keep=1)
            cache = result.cache
            return result.logits[0, -1]

        return append

    return start


def in_llama_cpp(path: Path, has_flash_attention: bool) -> Start:
    threads = {"n_threads": THREADS, "n_threads_batch": THREADS}
    model = peer.Llama(
        str(path), n_ctx=MAX_LENGTH, flash_attn=has_flash_attention, verbose=False, **threads
    )

    def append(tokens: list[int]) -> Any:
        model.eval(tokens)
        logits = peer.llama_get_logits_ith(model.ctx, -1)
        return torch.tensor(np.ctypeslib.as_array(logits, (model.n_vocab(),)))

    def start() -> Callable[[list[int]], Any]:
        model.reset()
        return append

    return start


def take_turn(start: Start, text: list[int]) -> tuple[list[float], torch.Tensor]:
    """The milliseconds a token of each job, and each step's log-probabilities."""
    append, logits = start(), []

    def steps(first: int) -> float:
        def step(token: int) -> None:
            logits.append(append([token]))

        return statistics.median(elapsed_ms(partial(step, x)) for x in text[first : first + STEPS])

    times = [elapsed_ms(partial(append, text[:PROMPT])) / PROMPT, steps(PROMPT)]
    append(text[PROMPT + STEPS : LATER])
    times.append(steps(LATER))
    return times, torch.stack(logits).double().log_softmax(-1)


def best_of(turns: list[tuple[list[float], torch.Tensor]], exact: torch.Tensor) -> list[float]:
    """Each job's most tokens a second, and then the least drift."""
    drift = min(float((exact.exp() * (exact - found)).sum(-1).mean()) for _, found in turns)
    return [*(1e3 / np.min([times for times, _ in turns], axis=0)), drift]


def load(weights: str) -> Any:
    return ModelForCausalLM.from_pretrained(
        NAME, weights=weights, max_length=MAX_LENGTH, threads=THREADS
    )


def manual_as_tokens() -> list[int]:
    pages = sorted((Path(__file__).parents[1] / "docs").glob("*.md"))
    manual = "\n".join(page.read_text(encoding="utf-8") for page in pages)
    tokens: list[int] = transformers.AutoTokenizer.from_pretrained(NAME)(
        manual, verbose=False
    ).input_ids
    return tokens


def llama_cpp(track: Track) -> None:
    caption = (
        f"Tokens a second on {THREADS} threads for {NAME}: in a prompt of {PROMPT}, and one at a "
        f"time after {PROMPT} and after {LATER:,}. The ratio is of times, or of drifts."
    )
    headings = "weights and job", "relaxjit", "llama.cpp", "ratio"
    if not (formats := track.table(caption, headings, ("int4", "int8", "float16"))):
        return
    logging.getLogger("llama-cpp-python").setLevel(logging.CRITICAL)
    text = manual_as_tokens()
    reference = transformers.AutoModelForCausalLM.from_pretrained(NAME, dtype=torch.float32)
    reference.requires_grad_(False)
    _, exact = take_turn(called_as_transformers(reference), text)
    for weights in formats:
        path = ggufs.write(reference, weights, track.folder)
        engines = [called_as_transformers(load(weights))]
        engines += [in_llama_cpp(path, flash) for flash in (False, True)]
        turns = [take_turn(each, text) for _ in range(track.rounds) for each in engines]
        *ours, our_drift = best_of(turns[::3], exact)
        *theirs, their_drift = best_of(turns[1::3] + turns[2::3], exact)
        for job, speed, peer_speed in zip(JOBS, ours, theirs, strict=True):
            track.row(f"{weights} {job}", speed, peer_speed, peer_speed / speed)
        track.row(f"{weights} drift", our_drift, their_drift, our_drift / their_drift)


def batches(track: Track) -> None:
    caption = f"Tokens a second on {THREADS} threads for {NAME}, after {PROMPT} in each sequence."
    headings = "weights", "one sequence", "eight", "gain"
    for weights in track.table(caption, headings, ("int4", "int8", "float16")):
        model = load(weights)

        def turn(count: int, model: Any = model) -> float:
            ids = torch.randint(1000, (count, PROMPT))
            cache = model(ids, logits_to_keep=1).cache
            steps = [partial(model, ids[:, i : i + 1], cache=cache) for i in range(STEPS)]
            return statistics.median(map(elapsed_ms, steps)) / count

        one, eight = track.race(partial(turn, 1), partial(turn, 8))
        track.row(weights, 1e3 / one, 1e3 / eight, one / eight)
