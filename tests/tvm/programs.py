"""Modules that are more than a list of operators, and TVM's passes over them."""

import numpy as np
import tvm
from cases import fuse, legalize
from tvm import relax
from tvm.relax.frontend import nn
from tvm.s_tir import dlight

BRANCHES = """
@I.ir_module
class Module:
    @R.function
    def main(x: R.Tensor(("n", 4), "float32"), flag: R.Tensor((), "bool"), other: T.bool):
        if flag:
            if other:
                y = R.exp(x)
            else:
                y = x
        else:
            y = R.concat([x, x], axis=0)
        return y
"""

LOCAL_FUNCTIONS = """
@I.ir_module
class Module:
    @R.function
    def main(x: R.Tensor(("n",), "float32"), count: R.Tensor((), "int32")):
        n = T.int64()

        @R.function
        def repeat(i: R.Tensor((), "int32"), y: R.Tensor((n,), "float32")) -> R.Tensor(
            (n,), "float32"
        ):
            if R.less(i, count):
                z = repeat(R.add(i, R.const(1)), R.add(y, x))
            else:
                z = y
            return z

        @R.function
        def twice(y: R.Tensor(("m",), "float32")):
            return R.add(y, y)

        return repeat(R.const(0), twice(x))
"""

CALLS = """
@I.ir_module
class Module:
    @R.function
    def main(x: R.Tensor(("n", 4), "float32"), pair: R.Tuple(R.Tensor((4,), "float32"), R.Any)):
        both = Module.later(x, pair[0])
        return (both[0], (both[1], R.tuple()))

    @R.function(private=True)
    def later(a: R.Tensor(("m", 4), "float32"), b: R.Tensor((4,), "float32")) -> R.Tuple(
        R.Tensor(("m", 4), "float32"), R.Shape(["m", 4])
    ):
        return (R.add(a, b), R.shape_of(a))

    @R.function
    def apply(
        f: R.Callable((R.Tensor(("k",), "float32"),), R.Tensor(("k",), "float32")),
        x: R.Tensor((3,), "float32"),
    ):
        return f(x)
"""

DEVICES = """
@I.ir_module
class Module:
    I.module_attrs({"version": 3, "system_lib_prefix": "net_", "ratios": [0.5, 1e-30]})
    I.module_global_infos({"vdevice": [I.vdevice("llvm"), I.vdevice("llvm", 1)]})

    @R.function
    def main(x: R.Tensor((2, 3), "float32", "llvm:0")):
        y = R.to_vdevice(R.exp(x), "llvm:1")
        z = R.hint_on_device(R.add(y, y), R.device("cpu", 1))
        return z
"""

PACKED_CALLS = """
@I.ir_module
class Module:
    @R.function(pure=False)
    def main(x: R.Tensor(("n", 4), "float32"), state: R.Any):
        n = T.int64()
        a = R.call_packed("mine.step", state, x, R.str('a "b"\\n'), R.dtype("int8"), ty_args=R.Any)
        b = R.call_pure_packed("mine.pair", a, n * 2, 0.5, ty_args=(R.Tensor(ndim=2), R.Shape))
        c = R.call_dps_packed("mine.fill", (x, b[0]), R.Tensor((n, 2), "float16"))
        d = R.call_inplace_packed(
            "mine.scale", c, inplace_indices=[0], ty_args=R.Tensor((n, 2), "float16")
        )
        e = R.call_builtin_with_ctx("mine.context", (d, R.null_value()), ty_args=R.Any)
        f = R.call_py_func("mine_python", (x,), out_ty=R.Tensor((n, 4), "float32"))
        R.print(x, f, format="{} and {}")
        R.assert_op(R.const(True), x, format="x is {}")
        return (d, e)
"""

SCALARS = """
@I.ir_module
class Module:
    @R.function(pure=False)
    def main(x: R.Tensor(("n", "m"), "float32"), scale: T.float32, k: T.int64):
        n, m = T.int64(), T.int64()
        R.func_attr({"tir_var_upper_bound": {"n": 64}, "tir_non_negative_var": ["m"]})
        R.assert_op(n % 2 == 1, format="n is even")
        size = R.prim_value(T.max(n * m, 4) // 2)
        if n > m:
            y = R.prim_value(n - m)
        else:
            y = R.prim_value(m)
        return (size, y, scale, k, R.shape([T.min(n, m), T.if_then_else(n < 3, n, m + 1)]))
"""

SHAPE_VALUES = """
@I.ir_module
class Module:
    @R.function
    def main(x: R.Tensor(ndim=2, dtype="float32"), s: R.Shape(ndim=2), t: R.Tensor((2,), "int64")):
        a, b = T.int64(), T.int64()
        y = R.reshape(x, s)
        z = R.add(y, y)
        dims = R.match_cast(R.tensor_to_shape(t), R.Shape([a, b]))
        sized = R.match_cast(z, R.Tensor((b, a), "float32"))
        w = R.reshape(sized, dims)
        return (z, w, R.zeros(s, "int8"), R.size(x))
"""

VIEWS = """
@I.ir_module
class Module:
    @R.function
    def main(x: R.Tensor((64,), "float32")):
        y = R.exp(x)
        a = R.memory.view(y, R.shape([4, 4]), relative_byte_offset=64)
        b = R.memory.view(y, dtype="int32")
        c = R.memory.ensure_zero_offset(a)
        return (R.add(c, c), R.builtin.stop_lift_params(b))
"""

STATEMENTS = """
@I.ir_module
class Module:
    @T.prim_func(s_tir=True)
    def kernel(a: T.handle, b: T.handle, limit: T.int32):
        n = T.int32()
        A = T.match_buffer(a, (n, 16), "float32", align=32)
        B = T.match_buffer(b, (n, 16), "float32")
        assert limit > 0, "the limit is positive"
        total = T.alloc_buffer((1,), "float32", scope="local")
        flat = T.decl_buffer((n * 16,), "float32", data=A.data)
        for i in T.serial(1, n, annotations={"pragma_unroll_explicit": 1}):
            total[0] = T.min_value("float32")
            for j in range(2, 16, 3):
                if j > limit:
                    break
                elif (j & 1) == 0 or not A[i, j] < 1.0:
                    continue
                total[0] += flat[(i << 4) | j ^ 1] * T.Cast("float32", ~j >> 1)
            B[i, 0:4] = A[i, T.Ramp(0, 2, 4)] * T.Broadcast(total[0], 4)
            with T.sblock("rest"):
                row = T.match_buffer(B[i, 4:16], (12,), "float32", offset_factor=1)
                with T.attr(0, "pragma_scope", 1):
                    row[0] = T.call_pure_extern("float32", "cbrtf", T.Select(i == 1, 2.0, -0.0))
"""

WRITTEN = {
    "branches": BRANCHES,
    "local_functions": LOCAL_FUNCTIONS,
    "calls": CALLS,
    "devices": DEVICES,
    "packed_calls": PACKED_CALLS,
    "scalars": SCALARS,
    "shape_values": SHAPE_VALUES,
    "views": VIEWS,
    "statements": STATEMENTS,
}


class Block(nn.Module):
    def __init__(self):
        self.embed = nn.Embedding(50, 32)
        self.norm = nn.RMSNorm(32, -1, bias=False)
        self.up = nn.Linear(32, 64)
        self.down = nn.Linear(64, 32, bias=False)

    def forward(self, tokens):
        x = self.embed(tokens)
        return nn.softmax(x + self.down(nn.gelu(self.up(self.norm(x)))))


def exported(param_mode):
    modes = {"param_mode": param_mode, "effect_mode": "none"}
    spec = {"forward": {"tokens": nn.spec.Tensor([1, "length"], "int32"), "$": modes}}
    return Block().export_tvm(spec)


def with_constants():
    module, weights = exported("plain")
    random = np.random.default_rng(0)
    values = {name: random.random([*map(int, w.shape)], "float32") for name, w in weights}
    return relax.transform.BindParams("forward", values)(module)


MODULES = {name: lambda text=text: tvm.script.from_source(text) for name, text in WRITTEN.items()}
MODULES["plain_weights"] = lambda: exported("plain")[0]
MODULES["packed_weights"] = lambda: exported("packed")[0]
MODULES["constant_weights"] = with_constants

LOWERING = [
    "LambdaLift",
    "RewriteDataflowReshape",
    "ToNonDataflow",
    "RemovePurityChecking",
    "CallTIRRewrite",
    "StaticPlanBlockMemory",
    "RewriteCUDAGraph",
    "LowerAllocTensor",
    "KillAfterLastUse",
    "LowerRuntimeBuiltin",
]


def stages(name):
    """The module as it is, and after each pass in turn."""
    module = MODULES[name]()
    yield module
    if name == "shape_values":  # TVM cannot legalise a shape of unknown dims
        return
    module = legalize(module)
    yield module
    module = fuse(module)
    yield module
    for pass_name in LOWERING:
        with tvm.transform.PassContext(config={"relax.backend.use_cuda_graph": True}):
            module = getattr(relax.transform, pass_name)()(module)
        yield module


def schedule_for_gpu(module):
    limits = {"max_threads_per_block": 1024, "max_shared_memory_per_block": 49152}
    gpu = dlight.gpu
    rules = gpu.Matmul(), gpu.GEMV(), gpu.Reduction(), gpu.GeneralReduction(), gpu.Fallback()
    with tvm.target.Target({"kind": "cuda", "arch": "sm_90", **limits}):
        module = fuse(relax.transform.LegalizeOps()(relax.backend.DispatchSortScan()(module)))
        return dlight.ApplyDefaultSchedule(*rules)(module)
