@I.ir_module
class Module:
    @T.prim_func(s_tir=True)
    def negate(a: T.Buffer(("n",)), out: T.Buffer((n,))):
        for i in range(n):
            out[i] = -a[i]

    @T.prim_func(s_tir=True)
    def spread(a: T.Buffer((1,)), out: T.Buffer((100000,))):
        for i in range(100000):
            out[i] = a[0]

    @R.function(private=True)
    def main_bind(w: R.Tensor((4,), "float32"), small: R.Tensor((1,), "float32"), state: R.Tensor((4,), "float32")):
        R.func_attr({"num_input": 0, "relaxjit.is_bind_step": True})
        once = R.call_tir(Module.negate, (w,), R.Tensor((4,), "float32"))
        twice = R.call_tir(Module.negate, (once,), R.Tensor((4,), "float32"))
        return small, state, twice

    @R.function
    def main(x: R.Tensor((4,), "float32"), small: R.Tensor((1,), "float32"), state: R.Tensor((4,), "float32"), twice: R.Tensor((4,), "float32")):
        R.func_attr({"num_input": 1, "relaxjit.bind": "main_bind"})
        large = R.call_tir(Module.spread, (small,), R.Tensor((100000,), "float32"))
        updated = R.call_tir_inplace(Module.negate, (x, state), [1], R.Tensor((4,), "float32"))
        from_state = R.call_tir(Module.negate, (state,), R.Tensor((4,), "float32"))
        return twice, large, from_state
