# Each way in which compiled code reports a fault.
@I.ir_module
class Module:
    @T.prim_func(s_tir=True)
    def take(table: T.Buffer((3,)), ids: T.Buffer((1,), "int32"), out: T.Buffer((1,))):
        out[0] = table[ids[0]]

    @T.prim_func(s_tir=True)
    def divide(a: T.Buffer((2,), "int32"), out: T.Buffer((1,), "int32")):
        out[0] = a[0] // a[1]

    @R.function
    def lookup(table: R.Tensor((3,), "float32"), ids: R.Tensor((1,), "int32")):
        return R.call_tir(Module.take, (table, ids), R.Tensor((1,), "float32"))

    @R.function
    def quotient(a: R.Tensor((2,), "int32")):
        return R.call_tir(Module.divide, (a,), R.Tensor((1,), "int32"))

    @R.function(pure=False)
    def endless(x: R.Tensor((1,), "float32")) -> R.Tensor((1,), "float32"):
        y = Module.endless(x)
        z = Module.endless(y)
        return z
