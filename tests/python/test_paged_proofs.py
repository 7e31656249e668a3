"""Our attention stands in for a module's kernels only where they are proved to compute the same."""

import json
import random
import re
import subprocess
import sysconfig
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
import tvm
from test_paged_cache import (
    ATTENTION,
    CHUNK,
    HEADS,
    INLINE,
    KV_HEADS,
    PAGE,
    SCALE,
    SIZE,
    Pair,
    compiled,
    module_for,
    text_for,
)
from tvm import relax
from tvm.relax.frontend.nn.llm import _prefill_kernels, kv_cache

KERNELS = (
    "batch_prefill_ragged_kv",
    "batch_prefill_paged_kv_cpu",
    "batch_decode_paged_kv_cpu",
    "batch_prefill_paged_kv_cpu_sliding_window",
    "batch_decode_paged_kv_cpu_sliding_window",
    "batch_tree_attn",
    "tree_attn_paged_kv_cpu",
    "merge_state_inplace_cpu",
)
OPERATORS = {"<": "<=", ">=": ">", "+": "-", "-": "+", "*": "+", "//": "%", "%": "//", "/": "*"}
WORDS = {"max": "min", "exp2": "exp", "cos": "sin", "and": "or", "or": "and"}


def body_of(text, kernel):
    return re.search(rf"def {kernel}\(.*\n((?:        .*\n)+)", text)[1]


def with_bodies(text, bodies):
    for kernel, body in bodies.items():
        start = text.index(f"def {kernel}(")
        text = text[:start] + text[start:].replace(body_of(text, kernel), body, 1)
    return text


def explain(text):
    command = [Path(sysconfig.get_path("scripts"), "relaxjit"), "explain", "/dev/stdin", "--json"]
    return subprocess.run(command, input=text, capture_output=True, text=True, check=False)


def refusals(explanation):
    """Why each kernel is not replaced, for those that are not."""
    kernels = json.loads(explanation.stdout)["kernels"]
    return {
        re.sub(r"(_sizes|_\d+)+$", "", kernel["name"]): note["why"]
        for kernel in kernels
        for note in kernel.get("declined", [])
        if note["what"].startswith("our attention")
    }


def mutate(body, chance):
    """Changes a number, an operator, a name or a bound, or drops or moves a statement."""
    lines = body.splitlines(keepends=True)
    code = [
        i for i, line in enumerate(lines) if not re.search(r"T\.(reads|writes|Buf|func_)|#", line)
    ]
    i = chance.choice(code)
    tokens = list(re.finditer(r"[\d.]+\b|\b[a-zA-Z]\w*\b|(?<= )[-+*/%<>=]+(?= )", lines[i]))
    token, way = chance.choice(tokens), chance.random()
    if way < 0.08:
        del lines[i]
    elif way < 0.16:
        lines.insert(i - 1, lines.pop(i))
    else:
        names = re.findall(r"(?:for |^ +)(\w+)(?= in|: T\.let|, \w+ in)", body, re.MULTILINE)
        arrays = re.findall(r"(\w+)\[", body)
        old, new = token[0], OPERATORS.get(token[0]) or WORDS.get(token[0])
        if re.fullmatch(r"\d+(\.\d+)?", old):
            new = str((float if "." in old else int)(old) + chance.choice([-1, 1]))
        elif old in names or old in arrays:
            new = chance.choice(names if old in names else arrays)
        lines[i] = lines[i][: token.start()] + (new or old) + lines[i][token.end() :]
    mutant = "".join(lines)
    return mutant if mutant != body else mutate(body, chance)


def serve(model):
    """Takes each kernel in turn, and returns all results."""
    numbers, results = np.random.default_rng(0), []
    for sliding in (0, 1):
        cache = model["create"](*[[n] for n in (4, 256, CHUNK, PAGE, sliding)])

        def call(name, *args, cache=cache):
            model.builtin(f"vm.builtin.{name}")(cache, *args)

        for sequence in (0, 1):
            call("kv_state_add_sequence", sequence)
            if sliding:
                call(ATTENTION + "enable_sliding_window_for_seq", sequence, 25, 3)
        trees = [([4, 2], [-1, 0, 0, 1, -1, -1]), ([2, 1], [2, 3, 1])]
        for lengths, *tree in [([35, 3],), ([9, 18],), ([1, 1],), *([] if sliding else trees)]:
            call("kv_state_begin_forward", [0, 1], lengths, *tree)
            qkv = numbers.normal(size=(sum(lengths), HEADS + 2 * KV_HEADS, SIZE)).astype("float32")
            results.append(np.zeros((sum(lengths), HEADS, SIZE), "float32"))
            call(ATTENTION + "attention_with_fused_qkv", 0, SCALE, qkv, results[-1])
            call("kv_state_end_forward")
    return np.concatenate(results)


@pytest.mark.parametrize("options", [{}, INLINE])
def test_all_of_tvms_kernels_are_replaced(options):
    text = text_for("cpu", **options)
    assert not refusals(explain(text))
    assert "paged_attention_with_rope" in compiled("cpu", text).explain()


def test_the_replacement_can_be_turned_off():
    assert "paged_attention" not in compiled("cpu", text_for("cpu"), False).explain()


def test_kernels_that_are_written_otherwise_are_replaced():
    text = text_for("cpu")
    for old, new in {
        r"\brow_idx\b": "j",
        r"Q_local\[(\w+)\] \* K_local\[\w+\]": r"K_local[\1] * Q_local[\1]",
        r"j < kv_chunk_len\[0\] - (\(.*?\)) \+ q_idx \+ 1": r"q_idx - \1 >= j - kv_chunk_len[0]",
        r"h_qo, b_idx in T.grid\(4, batch_size\)": "b_idx, h_qo in T.grid(batch_size, 4)",
        r"in range\(max_num_pages \* 16\)": "in range(kv_chunk_len[0])",
        r"seq_offset % 16": "seq_offset - seq_offset // 16 * 16",
        r"-50000\.0": "-1e30",
    }.items():
        text, count = re.subn(old, new, text)
        assert count, old
    assert not refusals(explain(text))


def judge(text, bodies):
    """The mutants that compile, and the refusals among them."""
    mutant = with_bodies(text, bodies)
    explanation = explain(mutant)
    if not explanation.returncode:
        return bodies, refusals(explanation)
    line = int(re.search(r":(\d+):\d+: error", explanation.stderr)[1])
    culprit = re.findall(r"def (\w+)", "\n".join(mutant.splitlines()[:line]))[-1]
    assert culprit in bodies, explanation.stderr
    return judge(text, {kernel: body for kernel, body in bodies.items() if kernel != culprit})


def test_a_mutant_is_not_replaced_or_gives_the_same_results(rounds=16, seed=0):
    text, chance = text_for("cpu"), random.Random(seed)
    survivors, refused = {kernel: [] for kernel in KERNELS}, 0
    for _ in range(rounds):
        bodies, reasons = judge(text, {k: mutate(body_of(text, k), chance) for k in KERNELS})
        assert reasons.keys() <= bodies.keys()
        refused += len(reasons)
        for kernel in bodies.keys() - reasons.keys():
            survivors[kernel].append(bodies[kernel])
    assert refused > 2 * rounds
    assert any(survivors.values())
    ours = serve(compiled("cpu", text))
    while any(survivors.values()):
        mutant = with_bodies(text, {k: bodies.pop() for k, bodies in survivors.items() if bodies})
        np.testing.assert_allclose(serve(compiled("cpu", mutant, False)), ours, rtol=0, atol=1e-5)


def test_an_edited_mask_runs_as_in_tvm():
    """TVM gives a prompt's own keys to the kernel for ragged batches. Here they see each other."""
    ragged = kv_cache._attention_prefill_ragged_cpu

    def unmasked(*args):
        with mock.patch.object(
            _prefill_kernels, "_causal_mask", lambda *_, col, kv_len, **__: col < kv_len
        ):
            return ragged(*args)

    with mock.patch.object(kv_cache, "_attention_prefill_ragged_cpu", unmasked):
        module = module_for.__wrapped__("cpu")
    kernel, edited = KERNELS[0], module.script(show_meta=True)
    reasons = refusals(explain(edited))
    assert list(reasons) == [kernel]
    assert "differs from plain attention in a mask" in reasons[kernel]
    machine = relax.VirtualMachine(tvm.compile(module, "llvm"), tvm.cpu())
    pair = Pair("cpu", engines=(compiled("cpu", edited), machine))
    pair("kv_state_add_sequence", 0)
    for length in (20, 5, 1):
        pair.forward({0: length})
