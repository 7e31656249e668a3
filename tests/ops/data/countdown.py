@I.ir_module
class Module:
    @R.function(pure=False)
    def main(left: R.Prim("int64"), x: R.Tensor((2,), "float32")) -> R.Tensor((2,), "float32"):
        R.assert_op(left > -5, format="went past 0")
        if left == 0:
            y = R.flip(x, 0)
        else:
            y = Module.main(left - 1, R.add(x, 1.0))
        return y
