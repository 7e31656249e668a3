# Each turn reads the total as it was, after it has been overwritten with the next.
@I.ir_module
class Module:
    @R.function(private=True)
    def turn(
        left: R.Prim("int64"),
        power: R.Tensor((2,), "float32"),
        total: R.Tensor((2,), "float32"),
        w: R.Tensor((2,), "float32"),
    ) -> R.Tensor((2,), "float32"):
        if left == 0:
            y = total
        else:
            product = R.multiply(power, w)
            old = R.negative(total)
            new = R.overwrite(total, R.add(total, product))
            y = Module.turn(left - 1, R.add(new, old), new, w)
        return y

    @R.function
    def main(x: R.Tensor((2,), "float32"), w: R.Tensor((2,), "float32")):
        R.func_attr({"num_input": 1})
        return Module.turn(3, x, R.zeros([2], "float32"), w)
