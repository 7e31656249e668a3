@I.ir_module
class Module:
    I.module_attrs({"system_lib_prefix": "lib_"})

    @T.prim_func(s_tir=True)
    def lib_ones(out: T.Buffer((1,))):
        out[0] = T.float32(1)

    @R.function
    def helper(wanted: T.bool):
        if wanted:
            y = R.call_tir(Module.lib_ones, (), R.Tensor((1,), "float32"))
        else:
            y = R.const([0], "float32")
        return y

    @R.function
    def main(wanted: T.bool):
        return Module.helper(wanted)
