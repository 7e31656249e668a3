# Functions that hand their arguments back, so that a result shows what the command passed.
@I.ir_module
class Module:
    @R.function
    def main(x: R.Tensor((2,), "float32"), embed_weight: R.Tensor((1,), "float32"), p_norm_bias: R.Tensor((1,), "float32")):
        R.func_attr({"num_input": 1})
        return (x, embed_weight, p_norm_bias)

    @R.function
    def alike(p_scale: R.Tensor((1,), "float32"), scale: R.Tensor((1,), "float32")):
        return (p_scale, scale)

    @R.function
    def kinds(pair: R.Tuple(R.Tensor((1,), "float32"), R.Tuple(R.Tensor((2,), "float32"))), dims: R.Shape(["a", "b"]), count: R.Prim("int64"), ratio: R.Prim("float64")):
        return (pair, dims, count, ratio)

    @R.function
    def symbolic(x: R.Tensor(("n", "m"), "float32"), y: R.Tensor(("n", "few"), "float32"), z: R.Tensor(("(n + m) * 2 - 1",), "float32"), dims: R.Shape(["m"])):
        R.func_attr({"tir_var_upper_bound": {"few": 3}})
        return (x, y, z, dims)

    @R.function
    def dtypes(f16: R.Tensor((2, 300), "float16"), bf16: R.Tensor((2, 300), "bfloat16"), f32: R.Tensor((2, 300), "float32"), f64: R.Tensor((2, 300), "float64"), flags: R.Tensor((64,), "bool"), i8: R.Tensor((64,), "int8"), u16: R.Tensor((64,), "uint16"), i32: R.Tensor((64,), "int32"), i64: R.Tensor((64,), "int64")):
        return (f16, bf16, f32, f64, flags, i8, u16, i32, i64)

    @R.function
    def any_tensor(x: R.Tensor):
        return x
