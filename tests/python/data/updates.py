# Functions that write to an input, or to a weight.
@I.ir_module
class Module:
    @T.prim_func(s_tir=True)
    def add_to(a: T.Buffer((2,)), total: T.Buffer((2,))):
        for i in range(2):
            total[i] = total[i] + a[i]

    @T.prim_func(s_tir=True)
    def bump(a: T.Buffer((2,))):
        for i in range(2):
            a[i] = a[i] + T.float32(1)

    @T.prim_func(s_tir=True)
    def twice(a: T.Buffer((2,)), out: T.Buffer((2,))):
        for i in range(2):
            out[i] = a[i] * T.float32(2)

    @R.function
    def accumulate(x: R.Tensor((2,), "float32"), total: R.Tensor((2,), "float32")):
        return R.call_tir_inplace(Module.add_to, (x, total), [1], R.Tensor((2,), "float32"))

    @R.function(pure=False)
    def bump_both(pair: R.Tuple(R.Tensor((2,), "float32"), R.Tensor((2,), "float32"))):
        Module.bump(pair[0])
        Module.bump(pair[1])
        return pair

    @R.function(pure=False)
    def main(step: R.Tensor((2,), "float32"), state: R.Tuple(R.Tensor((2,), "float32"))):
        R.func_attr({"num_input": 0})
        doubled = R.call_tir(Module.twice, (step,), R.Tensor((2,), "float32"))
        Module.add_to(doubled, state[0])
        return state[0]

    @R.function(pure=False)
    def count(calls: R.Tensor((2,), "float32")):
        R.func_attr({"num_input": 0, "params": [R.const([0, 10], "float32")]})
        Module.bump(calls)
        return calls
