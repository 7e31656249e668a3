@I.ir_module
class Module:
    I.module_attrs({"system_lib_prefix": "lib_"})

    @T.prim_func(private=True, s_tir=True)
    def ones(out: T.Buffer((1,))):
        out[0] = T.float32(1)

    @R.function(private=True)
    def helper(wanted: T.bool):
        if wanted:
            y = R.call_tir(Module.ones, (), R.Tensor((1,), "float32"))
        else:
            y = R.const([0], "float32")
        return y

    @R.function
    def main(wanted: T.bool):
        R.func_attr({"global_symbol": "other"})
        return Module.helper(wanted)
