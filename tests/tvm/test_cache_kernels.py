"""The kernels of TVM's paged cache that no cache is made with compile too, and so do its copies."""

import pytest
import tvm
from tvm import relax
from tvm.relax.frontend.nn.llm import kv_cache as kv

GPU = tvm.target.Target({"kind": "cuda", "arch": "sm_80", "max_shared_memory_per_block": 49152})
HALF = "float16"


def kernels_for(target):
    yield kv._kv_cache_debug_get_kv_mla(2, 96, HALF)
    yield kv._copy_single_page_cpu(2, 16, 64, HALF)
    if target == "cuda":
        yield kv._copy_single_page(2, 16, 64, HALF, GPU)
        yield kv._copy_single_page_mla(16, 96, HALF, GPU)
        yield kv._compact_kv_copy(2, 64, HALF, GPU)
        yield kv._attention_decode(2, 2, 64, HALF, True, {"rope_type": "gptj"}, GPU)
        yield kv._attention_sequence_prefill(2, 4, 64, HALF, GPU, causal=1)
        yield kv._attention_sequence_prefill_with_mask(2, 4, 64, HALF, GPU)


@pytest.mark.parametrize(("target", "form"), [("cpu", "llvm"), ("cuda", "ptx")])
def test_a_kernel_can_be_a_value(relaxjit, save, target, form):
    builder = relax.BlockBuilder()
    with builder.function("main", []):
        kernels = [builder.add_func(f, f"kernel_{i}") for i, f in enumerate(kernels_for(target))]
        builder.emit_func_output(relax.call_pure_packed("keep", *kernels, ty_args=relax.AnyType()))
    options = ("--target", target, "--format", form, "--config", "relaxjit.extern=keep")
    code = relaxjit("emit", save(builder.get()), *options)
    assert [k.name_hint for k in kernels if k.name_hint not in code] == []
