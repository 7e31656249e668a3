# Maps with statistics, between kernels that nothing fuses with.
@I.ir_module
class Module:
    @T.prim_func(private=True, s_tir=True)
    def opaque(x: T.Buffer(("m", "n")), y: T.Buffer(("m", "n"))):
        m, n = T.int64(), T.int64()
        for i, j in T.grid(m, n):
            y[i, j] = T.float32(0)
            y[i, 0] = x[i, 0]
            y[i, j] = x[i, j]

    @T.prim_func(private=True, s_tir=True)
    def softmax(x: T.Buffer(("m", "n")), y: T.Buffer(("m", "n"))):
        m, n = T.int64(), T.int64()
        top = T.sblock_alloc_buffer((m,))
        e = T.sblock_alloc_buffer((m, n))
        total = T.sblock_alloc_buffer((m,))
        for a, b in T.grid(m, n):
            with T.sblock("top"):
                i, j = T.axis.remap("SR", [a, b])
                with T.init():
                    top[i] = T.float32(-1e30)
                top[i] = T.max(top[i], x[i, j])
        for i, j in T.grid(m, n):
            e[i, j] = T.exp(x[i, j] - top[i])
        for a, b in T.grid(m, n):
            with T.sblock("total"):
                i, j = T.axis.remap("SR", [a, b])
                with T.init():
                    total[i] = T.float32(0)
                total[i] = total[i] + e[i, j]
        for i, j in T.grid(m, n):
            y[i, j] = e[i, j] / total[i]

    @T.prim_func(private=True, s_tir=True)
    def softmax_plus(x: T.Buffer(("m", "n")), y: T.Buffer(("m", "n"))):
        m, n = T.int64(), T.int64()
        e = T.sblock_alloc_buffer((m, n))
        total = T.sblock_alloc_buffer((m,))
        for i, j in T.grid(m, n):
            e[i, j] = T.exp(x[i, j])
        for a, b in T.grid(m, n):
            with T.sblock("total"):
                i, j = T.axis.remap("SR", [a, b])
                with T.init():
                    total[i] = T.float32(0)
                total[i] = total[i] + e[i, j]
        for i, j in T.grid(m, n):
            y[i, j] = e[i, j] / total[i] + x[i, j]

    @T.prim_func(private=True, s_tir=True)
    def centre(x: T.Buffer(("m", "n")), y: T.Buffer(("m", "n"))):
        m, n = T.int64(), T.int64()
        total = T.sblock_alloc_buffer((m,))
        for a, b in T.grid(m, n):
            with T.sblock("total"):
                i, j = T.axis.remap("SR", [a, b])
                with T.init():
                    total[i] = T.float32(0)
                total[i] = total[i] + x[i, j]
        for i, j in T.grid(m, n):
            y[i, j] = x[i, j] - total[i] / T.Cast("float32", n)

    @T.prim_func(private=True, s_tir=True)
    def centre_on_mirror(x: T.Buffer(("m", "n")), y: T.Buffer(("m", "n"))):
        m, n = T.int64(), T.int64()
        total = T.sblock_alloc_buffer((m,))
        for a, b in T.grid(m, n):
            with T.sblock("total"):
                i, j = T.axis.remap("SR", [a, b])
                with T.init():
                    total[i] = T.float32(0)
                total[i] = total[i] + x[m - 1 - i, j]
        for i, j in T.grid(m, n):
            y[i, j] = x[i, j] - total[i] / T.Cast("float32", n)

    @R.function
    def run_softmax(x: R.Tensor(("m", "n"), "float32")):
        m, n = T.int64(), T.int64()
        R.func_attr({"tir_var_upper_bound": {"m": 256, "n": 256}})
        t = R.call_tir(Module.opaque, (x,), R.Tensor((m, n), "float32"))
        u = R.call_tir(Module.softmax, (t,), R.Tensor((m, n), "float32"))
        y = R.call_tir(Module.opaque, (u,), R.Tensor((m, n), "float32"))
        return y

    @R.function
    def run_softmax_plus(x: R.Tensor(("m", "n"), "float32")):
        m, n = T.int64(), T.int64()
        R.func_attr({"tir_var_upper_bound": {"m": 256, "n": 256}})
        t = R.call_tir(Module.opaque, (x,), R.Tensor((m, n), "float32"))
        u = R.call_tir(Module.softmax_plus, (t,), R.Tensor((m, n), "float32"))
        y = R.call_tir(Module.opaque, (u,), R.Tensor((m, n), "float32"))
        return y

    @R.function
    def run_centre(x: R.Tensor(("m", "n"), "float32")):
        m, n = T.int64(), T.int64()
        R.func_attr({"tir_var_upper_bound": {"m": 256, "n": 256}})
        t = R.call_tir(Module.opaque, (x,), R.Tensor((m, n), "float32"))
        u = R.call_tir(Module.centre, (t,), R.Tensor((m, n), "float32"))
        y = R.call_tir(Module.opaque, (u,), R.Tensor((m, n), "float32"))
        return y

    @R.function
    def run_centre_on_mirror(x: R.Tensor(("m", "n"), "float32")):
        m, n = T.int64(), T.int64()
        R.func_attr({"tir_var_upper_bound": {"m": 256, "n": 256}})
        t = R.call_tir(Module.opaque, (x,), R.Tensor((m, n), "float32"))
        u = R.call_tir(Module.centre_on_mirror, (t,), R.Tensor((m, n), "float32"))
        y = R.call_tir(Module.opaque, (u,), R.Tensor((m, n), "float32"))
        return y
