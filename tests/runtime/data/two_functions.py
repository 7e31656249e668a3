@I.ir_module
class Module:
    @R.function
    def main(x: R.Tensor(("n", 256), "float32"), w: R.Tensor(("columns", 256), "float32")):
        R.func_attr({"num_input": 1})
        return R.matmul(x, R.permute_dims(w))

    @R.function
    def negated(x: R.Tensor(("n", 256), "float32"), w: R.Tensor(("columns", 256), "float32")):
        R.func_attr({"num_input": 1})
        return R.negative(R.matmul(x, R.permute_dims(w)))
