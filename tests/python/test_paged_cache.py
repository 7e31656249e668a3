"""The paged cache and the other builtins for language models, beside TVM's own runtime."""

import functools
import re
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
import tvm
from tvm import relax
from tvm.contrib import tvmjs
from tvm.relax.frontend import nn
from tvm.relax.frontend.nn.llm import kv_cache

import relaxjit

STAND_IN = Path(__file__).parents[2] / "build/tests/libcudart.so"
TARGETS = {
    "cpu": "llvm",
    "cuda": {"kind": "cuda", "arch": "sm_80", "max_shared_memory_per_block": 49152},
}
LAYERS, HEADS, KV_HEADS, SIZE, PAGE, CHUNK = 2, 4, 2, 32, 16, 64
SCALE = SIZE**-0.5
LATENT, ROTARY = 64, 32
SCALINGS = {
    "none": {},
    "llama3": {
        "rope_type": "llama3",
        "factor": 8.0,
        "low_freq_factor": 1.0,
        "high_freq_factor": 4.0,
        "original_max_position_embeddings": 64,
    },
}
# TVM 0.26 cannot build its kernel for LongRoPE.
ROPES = {
    "gptj": {},
    "llama4": SCALINGS["llama3"] | {"rope_type": "llama4"},
    "yarn": {
        "original_max_position_embeddings": 64,
        "factor": 4.0,
        "beta_fast": 32,
        "beta_slow": 1,
        "inv_theta_log_scale": 0.06,
    },
}
ATTENTION = "attention_kv_cache_"
# For the CPU, TVM passes these two in each other's places, which its own runtime cannot run.
TREES_SWAPPED = {
    "tree_attn_cpu": kv_cache.tree_attn_with_paged_kv_cache_cpu,
    "tree_attn_with_paged_kv_cache_cpu": kv_cache.tree_attn_cpu,
}


@functools.cache
def module_for(target, rope="NORMAL", dtype="float32", scaling="none", kinds="mha"):
    sizes = (HEADS, KV_HEADS, SIZE, SIZE, 0, 0)
    if kinds == "mla":
        sizes = (HEADS, 1, LATENT + ROTARY, LATENT, SIZE, SIZE)

    class Model(nn.Module):
        def create(self, sequences, tokens, chunk, page, sliding):
            return kv_cache.TIRPagedKVCache(
                *(kinds.split() if " " in kinds else kinds, sequences, tokens, chunk, page),
                *(sliding, relax.ShapeExpr([0, LAYERS]), LAYERS, *sizes, kv_cache.RopeMode[rope]),
                *(1, 5000, SCALINGS[scaling], relax.prim_value(0), sizes[2], False, dtype),
                tvm.target.Target(TARGETS[target]),
            )

    spec = dict.fromkeys(("sequences", "tokens", "chunk", "page", "sliding"), int)
    with mock.patch.multiple(kv_cache, **TREES_SWAPPED):
        module, _ = Model().export_tvm({"create": spec | {"$": {"effect_mode": "none"}}})
    return relax.transform.LegalizeOps()(module)


@functools.cache
def text_for(target, **options):
    """As TVM would print it without our swap."""
    trees = r"cls\.(tree_attn_paged_kv_cpu)(.*?)cls\.(batch_tree_attn)"
    return re.sub(trees, r"cls.\3\2cls.\1", module_for(target, **options).script(show_meta=True))


@functools.cache
def compiled(target, text, replaces=True):
    if target == "cuda" and not STAND_IN.exists():
        pytest.skip("./dev test builds the stand-in for the CUDA runtime")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("RELAXJIT_CUDART", str(STAND_IN))
        config = {} if replaces else {"relaxjit.replace_paged_attention": False}
        return relaxjit.compile(text, target=target, threads=1, config=config)


@functools.cache
def machine_for(**options):
    return relax.VirtualMachine(tvm.compile(module_for("cpu", **options), "llvm"), tvm.cpu())


def in_tvm(name, *args):
    """Calls TVM's builtin with NumPy arrays, which get what it writes, and lists for shapes."""
    kinds = {np.ndarray: tvm.runtime.tensor, list: tvm.runtime.ShapeTuple}
    given = [kinds.get(type(arg), lambda x: x)(arg) for arg in args]
    result = tvm.get_global_func(f"vm.builtin.{name}")(*given)
    for arg, tensor in zip(args, given, strict=True):
        if isinstance(arg, np.ndarray):
            arg[...] = tensor.numpy()
    return result.numpy() if isinstance(result, tvm.runtime.Tensor) else result


class Pair:
    """One cache in each runtime. Every call goes to both, which must agree."""

    def __init__(self, target, tokens=512, sliding=0, replaces=True, engines=None, **options):
        self.model, machine = engines or (
            compiled(target, text_for(target, **options), replaces),
            machine_for(**options),
        )
        sizes = [[n] for n in (4, tokens, CHUNK, PAGE, sliding)]
        self.ours = self.model["create"](*sizes)
        self.theirs = machine["create"](*map(tvm.runtime.ShapeTuple, sizes))
        self.dtype = options.get("dtype", "float32")
        self.random = np.random.default_rng(0)

    def only_ours(self, name, *args):
        return self.model.builtin(f"vm.builtin.{name}")(self.ours, *args)

    def __call__(self, name, *args):
        copies = [arg.copy() if isinstance(arg, np.ndarray) else arg for arg in args]
        expected = in_tvm(name, self.theirs, *copies)
        np.testing.assert_array_equal(self.only_ours(name, *args), expected, name)
        tolerance = 1e-4 if self.dtype == "float32" else 4e-3  # a step of float16 at 4
        for arg, copy in zip(args, copies, strict=True):
            if isinstance(arg, np.ndarray):
                np.testing.assert_allclose(arg, copy, rtol=0, atol=tolerance, err_msg=name)
        return expected

    def heads(self, tokens, count):
        return self.random.normal(size=(tokens, count, SIZE)).astype(self.dtype)

    def attend(self, tokens):
        self(ATTENTION + "get_query_positions")
        for layer in range(LAYERS):
            qkv, out = self.heads(tokens, HEADS + 2 * KV_HEADS), self.heads(tokens, HEADS)
            self(ATTENTION + "attention_with_fused_qkv", layer, SCALE, qkv, out)

    def forward(self, lengths, *tree):
        self("kv_state_begin_forward", list(lengths), list(lengths.values()), *tree)
        self.attend(sum(lengths.values()))
        self("kv_state_end_forward")
        self.compare_counts()

    def compare_counts(self):
        for name in ("empty", "get_num_available_pages", "get_total_sequence_length"):
            self(ATTENTION + name)

    def compare_keys(self, sequence, length):
        keys, values = np.zeros((2, LAYERS, length, KV_HEADS, SIZE), self.dtype)
        self(ATTENTION + "debug_get_kv", sequence, 0, length, keys, values)


def serve_at_random(pair, steps):
    lengths, random = {}, pair.random
    for step in range(steps):
        some = [int(s) for s in random.permutation(list(lengths))[: random.integers(1, 4)]]
        choice = random.integers(8) if lengths else 0
        if choice < 2 and len(lengths) < 4:
            lengths[step] = int(random.integers(lengths[some[0]] + 1)) if choice else 0
            fork = ("kv_state_fork_sequence", *some[:1], step, lengths[step])
            pair(*(fork if choice else ("kv_state_add_sequence", step)))
        elif choice < 2 or lengths[some[0]] > 90:
            pair("kv_state_remove_sequence", some[0])
            del lengths[some[0]]
        elif choice == 2:
            count = int(random.integers(lengths[some[0]] + 1))
            pair("kv_state_popn", some[0], count)
            lengths[some[0]] -= count
        else:
            batch = {s: 1 if choice < 5 else int(random.integers(1, 21)) for s in some}
            pair.forward(batch)
            lengths |= {s: lengths[s] + n for s, n in batch.items()}
            pair.compare_keys(some[0], lengths[some[0]])
        pair.compare_counts()
    pair("kv_state_clear")
    pair.compare_counts()


INLINE = {"rope": "INLINE", "dtype": "float16", "scaling": "llama3"}
WAYS = [("cpu", True), ("cpu", False), ("cuda", True)]


@pytest.mark.parametrize(("target", "replaces"), WAYS)
def test_sequences_fork_and_roll_back(target, replaces):
    serve_at_random(Pair(target, replaces=replaces), 12 if target == "cuda" else 150)


def test_scaled_inline_rope_in_float16():
    serve_at_random(Pair("cpu", **INLINE), 60)


@pytest.mark.parametrize(("target", "replaces"), WAYS)
def test_windows_slide_past_their_sinks(target, replaces):
    pair = Pair(target, sliding=1, replaces=replaces)
    pair("kv_state_add_sequence", 0)
    pair(ATTENTION + "enable_sliding_window_for_seq", 0, 40, 19)
    pair.forward({0: 30})
    pair("kv_state_fork_sequence", 0, 1, 18)
    pair(ATTENTION + "enable_sliding_window_for_seq", 1, 25, 3)
    for lengths in [(20, 3), (1, 1), (7, 30), (1, 1)] * (1 if target == "cuda" else 5):
        pair.forward(dict(enumerate(lengths)))
    pair.compare_keys(0, 40)
    pair.compare_keys(1, 25)


@pytest.mark.parametrize(("target", "replaces"), WAYS)
def test_a_token_tree_keeps_its_accepted_path(target, replaces):
    pair = Pair(target, replaces=replaces)
    for sequence in (0, 1):
        pair("kv_state_add_sequence", sequence)
    pair.forward({0: 14, 1: 3})
    pair.forward({0: 7, 1: 4}, [-1, 0, 0, 1, 2, 2, 5, -1, -1, 1, 0])
    with pytest.raises(ValueError, match="accepted nodes must be committed first"):
        pair.only_ours("kv_state_begin_forward", [0], [1])
    pair(ATTENTION + "commit_accepted_token_tree_nodes", [0, 1], [6, 2])
    pair.compare_keys(0, 18)
    pair.compare_keys(1, 5)
    pair.forward({0: 2, 1: 1}, [-1, -1, -1])
    pair.forward({0: 3, 1: 2}, [1, 0, 1, 0, 0])


@pytest.mark.parametrize("replaces", [True, False])
def test_a_local_layer_sees_the_latest_keys(replaces):
    pair = Pair("cpu", 1100, replaces=replaces, kinds="mha_sliding mha")
    pair("kv_state_add_sequence", 0)
    for length in [63] * 17 + [1] * 3:
        pair.forward({0: length})


@pytest.mark.parametrize("target", TARGETS)
def test_new_and_cached_keys_are_attended_to_apart(target):
    pair = Pair(target)
    pair("kv_state_add_sequence", 0)
    pair.forward({0: 18})
    for n in (5, 1):
        pair("kv_state_begin_forward", [0], [n])
        pair.attend(n)
        q, k, v, out = (pair.heads(n, count) for count in (HEADS, KV_HEADS, KV_HEADS, HEADS))
        log_sums = np.zeros((n, HEADS), "float32")
        pair(ATTENTION + "self_attention", 1, SCALE, q, k, v, out, log_sums)
        pair(ATTENTION + "cross_attention", 1, SCALE, q, out, log_sums)
        pair("kv_state_end_forward")


@pytest.mark.parametrize("kind", ROPES)
def test_each_kind_of_rope_is_applied_on_appending(kind):
    rotary, tokens = 24, 9
    split = kv_cache.llama_rope_with_position_map(
        5000, 0.5, SIZE, HEADS, KV_HEADS, "float32", {"rope_type": kind} | ROPES[kind], rotary
    )
    builder, none = relax.BlockBuilder(), relax.Tuple([])
    with builder.function("main", []):
        append = kv_cache._kv_cache_transpose_append(KV_HEADS, SIZE, "float32")
        read = kv_cache._kv_cache_debug_get_kv(1, KV_HEADS, SIZE, "float32")
        args = (
            *(relax.ShapeExpr([1, 16, 16, PAGE, 0]), relax.ShapeExpr([0, 1])),
            *(HEADS, KV_HEADS, SIZE, SIZE, relax.ShapeExpr([0]), 0, 1, 1, 5000),
            *(0, relax.const(0.0)),
            *(builder.add_func(append, "append"), *[none] * 10, builder.add_func(split, "split")),
            *(none, builder.add_func(read, "read"), none),
        )
        create = "vm.builtin.paged_attention_kv_cache_create"
        builder.emit_func_output(relax.call_pure_packed(create, *args, ty_args=relax.AnyType()))
    model = compiled("cpu", builder.get().script(show_meta=True))
    cache = model()
    qkv = np.random.default_rng(0).random((tokens, HEADS + 2 * KV_HEADS, SIZE), "float32")
    out, stored = qkv[:, :HEADS].copy(), np.zeros((2, 1, tokens, KV_HEADS, SIZE), "float32")
    for name, *args in (
        ("kv_state_add_sequence", 0),
        ("kv_state_begin_forward", [0], [tokens]),
        (ATTENTION + "attention_with_fused_qkv", 0, SCALE, qkv, out),
        (ATTENTION + "debug_get_kv", 0, 0, tokens, *stored),
    ):
        model.builtin(f"vm.builtin.{name}")(cache, *args)
    given = [
        *map(tvm.runtime.tensor, (qkv, np.arange(tokens, dtype="int32"), out, *stored[:, 0] * 0))
    ]
    tvm.compile(split, "llvm")(*given, 1)
    np.testing.assert_allclose(stored[:, 0], [part.numpy() for part in given[3:]], atol=1e-5)


def softmax_attention(queries, keys, values):
    weights = np.exp(np.einsum("qhd,kd->qhk", queries, keys) * SCALE)
    return np.einsum("qhk,kd->qhd", weights / weights.sum(-1, keepdims=True), values)


def test_latent_attention_on_a_gpu():
    """TVM has no kernel for it on the CPU."""
    model = compiled("cuda", text_for("cuda", rope="NONE", kinds="mla"))
    cache, random = model["create"]([2], [64], [CHUNK], [PAGE], [0]), np.random.default_rng(0)

    def call(name, *args):
        return model.builtin(f"vm.builtin.{name}")(cache, *args)

    keys = random.normal(size=(22, LATENT + ROTARY)).astype("float32")
    call("kv_state_add_sequence", 0)
    for begin, end, seen in ((0, 18, 0), (18, 21, 18), (21, 22, 22)):
        call("kv_state_begin_forward", [0], [end - begin])
        call(ATTENTION + "append_mla_kv", 1, keys[begin:end])
        if seen:
            queries = random.normal(size=(end - begin, HEADS, LATENT + ROTARY)).astype("float32")
            out, log_sums = queries[..., :LATENT].copy(), queries[..., 0].copy()
            call(ATTENTION + "cross_attention", 1, SCALE, queries, out, log_sums)
            expected = softmax_attention(queries, keys[:seen], keys[:seen, :LATENT])
            np.testing.assert_allclose(out, expected, atol=1e-5)
    first, second = random.normal(size=(2, 3, HEADS, SIZE)).astype("float32")
    expected, weights = (first + 4 * second) / 5, np.ones((2, 3, HEADS), "float32")
    call(ATTENTION + "merge_attn_output_inplace", first, weights[0], second, weights[1] + 2)
    np.testing.assert_allclose(first, expected, atol=1e-6)


def test_a_full_cache_loses_nothing():
    pair = Pair("cpu", tokens=48)
    for sequence in (0, 1):
        pair("kv_state_add_sequence", sequence)
    pair.forward({0: 20, 1: 30})
    with pytest.raises(MemoryError, match="the cache is full"):
        pair.only_ours("kv_state_begin_forward", [0, 1], [2, 3])
    with pytest.raises(ValueError, match="no forward pass is in progress"):
        pair.only_ours(ATTENTION + "get_query_positions")
    pair.forward({0: 2, 1: 2})
    pair.compare_keys(1, 32)


def test_what_a_cache_cannot_do_is_refused_by_name():
    text = text_for("cpu")
    model = compiled("cpu", text)
    with pytest.raises(RuntimeError, match="disaggregation is not supported"):
        model.builtin("vm.builtin.kv_cache_disagg_mark_send")
    with pytest.raises(ValueError, match=r"other pages.*should be 16, but is 8"):
        model["create"]([1], [64], [CHUNK], [8], [0])


@pytest.mark.parametrize("seed", range(4))
def test_sampling_and_penalties(values, seed):
    random = np.random.default_rng(seed)
    logits = random.normal(0, seed + 0.5, (1, 1, 3000)).astype("float32")
    tokens = random.integers(3000, size=40, dtype="int32")

    def both(name, tensor, *args):
        copy = tensor.copy()
        expected = in_tvm(name, copy, *args)
        np.testing.assert_array_equal(values.builtin(f"vm.builtin.{name}")(tensor, *args), expected)
        np.testing.assert_allclose(tensor, copy, rtol=1e-5)

    both("apply_repetition_penalty", logits, tokens, 1.3)
    both("apply_presence_and_frequency_penalty", logits, tokens, tokens % 5, 0.2, 0.1)
    for temperature, top_p in ((0, 1), (0.7, 0.9), (1.2, 0.3), (0.5, 1)):
        both("sample_top_p_from_logits", logits, temperature, top_p, random.random())
    both("apply_softmax_with_temperature", logits, 0.8)
    for top_p in (0.01, 0.5, 0.95, 1):
        both("sample_top_p_from_prob", logits, top_p, random.random())
    both("multinomial_from_uniform", logits[0].repeat(5, 0), random.random((5, 1), "float32"))


@pytest.mark.parametrize("naming", [lambda _, name: name, lambda i, _: f"param_{i}"])
def test_packed_weights_bind_from_a_tensor_cache(tmp_path, run, naming):
    class Model(nn.Module):
        def __init__(self):
            self.layers = nn.ModuleList([nn.Linear(4, 4, bias=False) for _ in range(2)])

        def main(self, x):
            return self.layers[1](x)

    packed = {"$": {"param_mode": "packed", "effect_mode": "none"}}
    spec = {"main": {"x": nn.spec.Tensor([1, 4], "float32")} | packed}
    module, params = Model().export_tvm(spec)
    weights, x = np.arange(32, dtype="float32").reshape(2, 4, 4), np.ones((1, 4), "float32")
    named = {naming(i, name): weights[i] for i, (name, _) in reversed(list(enumerate(params)))}
    tvmjs.dump_tensor_cache(named, str(tmp_path / "weights"), show_progress=False)
    model = relaxjit.compile(module, threads=1)
    model.bind(tmp_path / "weights")
    np.testing.assert_array_equal(model(x), x @ weights[1].T)

    (tmp_path / "model.py").write_text(module.script())
    np.savez(tmp_path / "x.npz", x=x)
    files = ("--inputs", "x.npz", "--weights", "weights/tensor-cache.json", "--output", "y.npz")
    run("relaxjit", "run", "model.py", *files)
    np.testing.assert_array_equal(np.load(tmp_path / "y.npz")["out0"], x @ weights[1].T)

    (tmp_path / "weights/params_shard_0.bin").write_bytes(b"cut")
    with pytest.raises(OSError, match=r"params_shard_0\.bin: it should have 64 bytes, but has 3"):
        model.bind(tmp_path / "weights")
