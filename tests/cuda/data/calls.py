@I.ir_module
class Module:
    @T.prim_func(s_tir=True)
    def bump(a: T.Buffer(("n",))):
        for i in range(n):
            a[i] = a[i] + T.float32(1)

    @T.prim_func(s_tir=True)
    def twice(a: T.Buffer(("n",)), out: T.Buffer(("n",))):
        for i in range(n):
            out[i] = a[i] * T.float32(2)

    @T.prim_func(s_tir=True)
    def is_small(a: T.Buffer((2,)), out: T.Buffer((), "bool")):
        out[()] = a[0] < T.float32(10)

    @T.prim_func(s_tir=True)
    def take(table: T.Buffer((3,)), ids: T.Buffer((2,), "int32"), out: T.Buffer((2,))):
        for i in range(2):
            out[i] = table[ids[i]]

    @T.prim_func(s_tir=True)
    def tall(rows: T.int64, out: T.Buffer((1,))):
        for y in T.thread_binding(rows, thread="blockIdx.y"):
            for t in T.thread_binding(1, thread="threadIdx.x"):
                if y == 0:
                    out[0] = T.float32(5)

    @R.function(pure=False)
    def count(state: R.Tensor(("n",), "float32")):
        Module.bump(state)
        return R.shape_to_tensor(R.shape_of(state))

    @R.function
    def identity(x: R.Tensor(("n",), "uint8")):
        return x

    @R.function
    def doubled(x: R.Tensor(("n",), "float32")):
        n = T.int64()
        return R.call_tir(Module.twice, (x,), R.Tensor((n,), "float32"))

    # Doubles until the first element is at least 10.
    @R.function
    def grow(x: R.Tensor((2,), "float32")) -> R.Tensor((2,), "float32"):
        small = R.call_tir(Module.is_small, (x,), R.Tensor((), "bool"))
        if small:
            grown = Module.grow(R.call_tir(Module.twice, (x,), R.Tensor((2,), "float32")))
        else:
            grown = x
        return grown

    # Each `times` is another sequence of kernels.
    @R.function(pure=False)
    def repeat(times: T.int64, state: R.Tensor((2,), "float32")) -> R.Tensor((2,), "float32"):
        if times > 0:
            Module.repeat(times - 1, state)
            Module.bump(state)
            last = state
        else:
            last = state
        return last

    @R.function
    def look_up(ids: R.Tensor((2,), "int32")):
        return R.call_tir(Module.take, (R.const([10, 20, 30], "float32"), ids), R.Tensor((2,), "float32"))

    @R.function
    def many_rows(rows: T.int64):
        return R.call_tir(Module.tall, (rows,), R.Tensor((1,), "float32"))

    @R.function(private=True, pure=False)
    def reserve():
        storage = R.memory.alloc_storage(R.shape([256]), 0, "global", "float32")
        return (storage,)

    @R.function(private=True, pure=False)
    def region(t: R.Tensor(("m",), "float32"), size: R.Shape(["m"])):
        Module.bump(t)
        Module.bump(t)
        return (t,)

    # As RewriteCUDAGraph leaves it, with a graph that is keyed by a shape.
    @R.function(pure=False)
    def rewritten(x: R.Tensor(("m",), "float32")):
        m = T.int64()
        cached = R.call_builtin_with_ctx("vm.builtin.cuda_graph.get_cached_alloc", (Module.reserve, 0), ty_args=(R.Tuple(R.Any),))
        t = R.memory.alloc_tensor(cached[0], 0, R.shape([m]), "float32")
        Module.twice(x, t)
        made = R.call_builtin_with_ctx("vm.builtin.cuda_graph.run_or_capture", (Module.region, (t, R.shape([m])), 0, R.shape([m])), ty_args=(R.Tuple(R.Tensor((m,), "float32")),))
        out = R.builtin.alloc_tensor(R.shape([m]), "float32", 0)
        Module.twice(made[0], out)
        return out
