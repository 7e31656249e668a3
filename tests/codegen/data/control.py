@I.ir_module
class Module:
    @T.prim_func(s_tir=True)
    def add(a: T.Buffer(("n",)), b: T.Buffer(("n",)), out: T.Buffer(("n",))):
        for i in range(n):
            out[i] = a[i] + b[i]

    @T.prim_func(s_tir=True)
    def scale(a: T.Buffer(("n",)), by: T.float32, out: T.Buffer(("n",))):
        for i in range(n):
            out[i] = a[i] * by

    @T.prim_func(s_tir=True)
    def bump(a: T.Buffer(("n",))):
        for i in range(n):
            a[i] = a[i] + T.float32(1)

    @T.prim_func(s_tir=True)
    def shift(a: T.Buffer(("n",)), out: T.Buffer(("n",))):
        T.func_attr({"tirx.noalias": True})
        for i in range(n):
            out[i] = T.if_then_else(i > 0, a[i - 1], a[0])

    @T.prim_func(s_tir=True)
    def flatten(a: T.Buffer((2, 2)), out: T.Buffer((4,))):
        for i in range(4):
            out[i] = a[i // 2, i % 2]

    @R.function
    def choose(flag: T.int64, x: R.Tensor((2,), "float32")):
        kept = R.call_tir(Module.scale, (x, 10.0), R.Tensor((2,), "float32"))
        if flag > 0:
            twice = R.call_tir(Module.add, (x, x), R.Tensor((2,), "float32"))
            picked = (R.call_tir(Module.add, (twice, twice), R.Tensor((2,), "float32")), x)
        elif flag == 0:
            picked = (x, kept)
        else:
            picked = (kept, R.call_tir(Module.scale, (x, -1.0), R.Tensor((2,), "float32")))
        other = R.call_tir(Module.scale, (x, 100.0), R.Tensor((2,), "float32"))
        both = R.call_tir(Module.add, (picked[0], picked[1]), R.Tensor((2,), "float32"))
        return R.call_tir(Module.add, (both, other), R.Tensor((2,), "float32"))

    # x + 2x + 4x + ..., with `count` doublings
    @R.function
    def series(count: T.int64, x: R.Tensor((2,), "float32")) -> R.Tensor((2,), "float32"):
        if count == 0:
            total = x
        else:
            twice = R.call_tir(Module.add, (x, x), R.Tensor((2,), "float32"))
            own = R.call_tir(Module.scale, (twice, 0.5), R.Tensor((2,), "float32"))
            rest = Module.series(count - 1, twice)
            total = R.call_tir(Module.add, (own, rest), R.Tensor((2,), "float32"))
        return total

    @R.function(private=True)
    def triple_plus(a: R.Tensor(("m",), "float32"), b: R.Tensor(("m",), "float32")):
        m = T.int64()
        R.func_attr({"tir_var_upper_bound": {"m": 8}})
        twice = R.call_tir(Module.add, (a, a), R.Tensor((m,), "float32"))
        thrice = R.call_tir(Module.add, (twice, a), R.Tensor((m,), "float32"))
        again = R.call_tir(Module.shift, (thrice,), R.Tensor((m,), "float32"))
        return R.call_tir(Module.add, (again, b), R.Tensor((m,), "float32"))

    @R.function
    def make_adder(x: R.Tensor((2,), "float32")):
        twice = R.call_tir(Module.add, (x, x), R.Tensor((2,), "float32"))
        return R.make_closure(Module.triple_plus, (twice,))

    @R.function
    def apply(f: R.Any, x: R.Tensor((2,), "float32")):
        kept = R.call_tir(Module.scale, (x, 100.0), R.Tensor((2,), "float32"))
        first = R.invoke_pure_closure(f, (kept,), ty_args=R.Tensor((2,), "float32"))
        return R.call_tir(Module.add, (first, kept), R.Tensor((2,), "float32"))

    @R.function
    def nested(x: R.Tensor(("n",), "float32")):
        n = T.int64()
        twice = R.call_tir(Module.add, (x, x), R.Tensor((n,), "float32"))

        @R.function
        def plus_twice(y: R.Tensor((n,), "float32")) -> R.Tensor((n,), "float32"):
            return R.call_tir(Module.add, (y, twice), R.Tensor((n,), "float32"))

        return plus_twice(plus_twice(x))

    @R.function
    def cast(x: R.Any):
        k = T.int64()
        vector = R.match_cast(x, R.Tensor((k,), "float32"))
        pairs = R.match_cast(R.shape_of(vector), R.Shape([k // 2 * 2]))
        return R.call_tir(Module.add, (vector, vector), R.Tensor((k,), "float32")), pairs

    @R.function
    def sized(dims: R.Tensor((2,), "int64"), x: R.Tensor((6,), "float32")):
        rows, columns = T.int64(), T.int64()
        shape = R.match_cast(R.tensor_to_shape(dims), R.Shape([rows, columns]))
        return R.reshape(x, shape), R.shape_to_tensor(R.shape([rows * columns, columns]))

    @R.function
    def window(x: R.Tensor((4,), "float32"), offset: T.int64):
        twice = R.call_tir(Module.add, (x, x), R.Tensor((4,), "float32"))
        part = R.memory.view(twice, R.shape([2]), relative_byte_offset=offset)
        later = R.call_tir(Module.scale, (x, 7.0), R.Tensor((4,), "float32"))
        return R.call_tir(Module.add, (part, R.memory.view(later, R.shape([2]))), R.Tensor((2,), "float32"))

    # What was read, or copied, before an update in place keeps the old value.
    @R.function
    def before_and_after(x: R.Tensor((2, 2), "float32")):
        with R.dataflow():
            state = R.call_tir(Module.flatten, (x,), R.Tensor((4,), "float32"))
            before = R.call_tir(Module.scale, (state, 10.0), R.Tensor((4,), "float32"))
            after = R.call_tir_inplace(Module.bump, (state,), [0], R.Tensor((4,), "float32"))
            total = R.call_tir(Module.add, (before, after), R.Tensor((4,), "float32"))
            R.output(total)
        return total

    @R.function
    def from_constants(flag: T.int64):
        if flag > 0:
            start = R.const([1, 2], "float32")
        else:
            start = R.const([5, 6], "float32")
        first = R.call_tir_inplace(Module.bump, (start,), [0], R.Tensor((2,), "float32"))
        second = R.call_tir_inplace(Module.bump, (R.const([10, 20], "float32"),), [0], R.Tensor((2,), "float32"))
        return R.call_tir(Module.add, (first, second), R.Tensor((2,), "float32"))

    # The kernel's `noalias` is untrue of this call, so its loop must keep its order.
    @R.function(pure=False)
    def overlapping(x: R.Tensor(("n",), "float32")):
        n = T.int64()
        copy = R.call_tir(Module.scale, (x, 1.0), R.Tensor((n,), "float32"))
        Module.shift(copy, copy)
        return copy

    @R.function(pure=False)
    def positive(count: T.int64):
        R.assert_op(count > 0, count, format="{} is not positive")
        R.call_packed("relax.run.assert_op", count < 100, "it is too large")  # as it is legalised
        return count * count

    @R.function(pure=False)
    def placed(count: T.int64):
        storage = R.memory.alloc_storage(R.shape([16]), 0, "global", "float32")
        return R.shape_of(R.memory.alloc_tensor(storage, 4, R.shape([count]), "float32"))
