"""What TVM prints is read, and what relaxjit prints of it means the same."""

import programs
import pytest
import tvm
from cases import legalize
from operators import COMPILABLE, ONLY_READ

CASES = {case.name: case for case in COMPILABLE + ONLY_READ}


@pytest.fixture
def round_trip(relaxjit):
    """Checks that a file's print reads back equal and prints the same again, and returns it."""

    def check(path):
        ours = path.with_suffix(".printed.py")
        ours.write_text(relaxjit("print", path))
        assert relaxjit("diff", path, ours) == ""
        assert relaxjit("print", ours) == ours.read_text()
        return ours.read_text()

    return check


def together(modules):
    """One module that has each `main`, under the name of its case."""
    return tvm.IRModule(
        {name: m["main"].with_attr("global_symbol", name) for name, m in modules.items()}
    )


def test_every_operator(save, round_trip):
    module = together({name: case.module() for name, case in CASES.items()})
    assert round_trip(save(module)).count("@R.function") == len(CASES)


def test_every_kernel(save, round_trip):
    module = legalize(together({name: case.module() for name, case in CASES.items()}))
    assert round_trip(save(module)).count("\n    def ") == len(module.functions)


@pytest.mark.parametrize(
    "name",
    ["attention", "conv2d_plain", "cumsum", "gated", "matmul_1x67_67x131", "softmax_2", "topk"],
)
def test_scheduled_for_a_gpu(name, save, round_trip):
    assert "threadIdx.x" in round_trip(save(programs.schedule_for_gpu(CASES[name].module())))


@pytest.mark.parametrize("name", programs.MODULES)
def test_each_stage_of_lowering(name, save, round_trip):
    texts = {module.script(show_meta=True): module for module in programs.stages(name)}
    for module in texts.values():
        round_trip(save(module))


@pytest.mark.parametrize(
    "options",
    [{"name": "Net", "module_alias": "net"}, {"indent_spaces": 2}, {"ir_prefix": "IR"}],
    ids=str,
)
def test_printer_options_do_not_count(options, save, relaxjit):
    module = legalize(programs.MODULES["branches"]())
    assert relaxjit("diff", save(module), save(module, "other", **options)) == ""


@pytest.mark.parametrize(
    "name",
    [
        "activations_float32",
        "argmin_ties",
        "constant_bool",
        "constant_float16",
        "constant_float32",
        "conv1d",
        "layer_norm",
        "max_pool1d",
        "pad_reflect",
        "resize_nearest_neighbor_asymmetric",
        "scatter_nd_add",
        "split",
    ],
)
def test_tvm_reads_our_print(name, save, relaxjit):
    path = save(legalize(CASES[name].module()))
    if name.startswith("constant") and not tvm.__version__.startswith("0.26"):
        pytest.skip("constants are printed as 0.26 names them, which no other release reads")
    ours = tvm.script.from_source(relaxjit("print", path))
    tvm.ir.assert_structural_equal(ours, tvm.script.from_source(path.read_text()))
