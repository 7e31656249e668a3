# Each kind of Relax binding and type.
from typing import TypeVar

rows = TypeVar("rows")


@I.ir_module
class Module:
    I.module_attrs({"version": 3, "prefix": "a \"b\"\n", "ratios": [0.5, 1e-30], "empty": {}})
    I.module_global_infos({"vdevice": [I.vdevice({"kind": "llvm"}, 0, "global")]})

    @R.function(pure=False)
    def main(x: R.Tensor((rows, 4), "float32", "llvm:0"), flag: T.bool, dims: R.Shape(ndim=2)):
        R.func_attr({"num_input": 2, "tir_var_upper_bound": {"rows": 64}})
        k = T.int64()
        R.assert_op(rows % 2 == 1, format="rows is even")
        R.print(x, format="{}")
        if flag:
            y = R.match_cast(R.unique(x), R.Tensor((k,), "float32"))
        elif rows > 3:
            y = R.memory.view(x, R.shape([4]), relative_byte_offset=16)
        else:
            y = R.const([1.5, -2], "float32")
        first, (second) = Module.pair(x)
        blocked = R.layout_transform(x, index_map=T.index_map(lambda i, j: (i // rows, j, i % 2)))
        placed = R.hint_on_device(blocked, R.device(device_type=1, index=0), "global")
        filled = R.call_dps_packed("fill", (), R.Tensor(dims, "int8"))
        return (y, (first, R.tuple()), second, placed, filled, R.prim_value(rows * 2))

    @R.function(private=True)
    def pair(x: R.Tensor(("m", 4), "float32")):
        return (-x + x, R.shape_of(x))

    @R.function
    def closures(x: R.Tensor((rows,), "float32"), f: R.Callable((R.Tensor(("k",)),), R.Tensor(("k",)))):
        @R.function
        def count_down(i: T.int64) -> R.Tensor((rows,), "float32"):
            if i > 0:
                y = count_down(i - 1)
            else:
                y = x
            return y

        m = TypeVar("m")

        @R.function
        def same(y: R.Tensor((m,), "float32")):
            return y

        return f(same(count_down(3)))

    @R.function
    def planned(size: R.Shape(["T.Cast(\"int32\", n) + 1", "n"])):
        storage = R.memory.alloc_storage(R.shape([64]), 0, "global", "uint8")
        tensor = R.memory.alloc_tensor(storage, 32, R.shape([8]), "float32")
        copy = R.call_pure_packed("copy", tensor, ty_args=R.Tensor(ndim=1))
        R.memory.kill_tensor(tensor)
        R.memory.kill_storage(storage)
        return copy
