@I.ir_module
class Module:
    @R.function
    def main(x: R.Tensor(("n", "free"), "float32"), y: R.Any):
        n, k = T.int64(), T.int64()
        R.func_attr({"tir_var_upper_bound": {"n": 16, "k": 3}, "tir_var_lower_bound": {"free": 2}})
        R.check_bound(n, 16)
        z = R.match_cast(y, R.Tensor((k, n), "float32"))
        R.check_bound(k, 3)
        return z
