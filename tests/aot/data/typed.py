# A function for each way in which a header's typed entry points pass values.
@I.ir_module
class Module:
    @T.prim_func(s_tir=True)
    def double(a: T.Buffer((2,))):
        for i in range(2):
            a[i] = a[i] * T.float32(2)

    @R.function
    def weighted(x: R.Tensor((2,), "float32"), p_fc_bias: R.Tensor((2,), "float32"), rest: R.Tuple(R.Prim("int64"), R.Prim("float64"), R.Shape(ndim=2))):
        R.func_attr({"num_input": 1})
        return R.add(x, p_fc_bias), rest

    @R.function
    def symbolic(x: R.Tensor(("n", 2), "int32"), y: R.Tensor(("m", 2), "int32")):
        R.func_attr({"tir_var_upper_bound": {"n": 4}})
        both = R.concat((x, y), axis=0)
        return both, R.strided_slice(both, axes=[0], begin=[0], end=[100], strides=[2])

    @R.function
    def from_data(x: R.Tensor(ndim=1, dtype="float32")):
        n = T.int64()
        known = R.match_cast(x, R.Tensor((n,), "float32"))
        return R.unique(known)

    @R.function
    def kinds(pair: R.Tuple(R.Tensor((), "float64"), R.Tuple(R.Tensor((2,), "bool"))), dims: R.Shape(["a", 3]), other: R.Shape(ndim=1), count: R.Prim("int64"), ratio: R.Prim("float64"), anything: R.Any):
        return (pair, dims, other, count, ratio, anything)

    @R.function(pure=False)
    def writes(x: R.Tensor((2,), "float32")):
        Module.double(x)
        return R.tuple()

    @R.function
    def awkward(errno: R.Tensor((1,), "uint8"), int: R.Tensor((1,), "uint8"), values: R.Tensor((1,), "uint8")):
        R.func_attr({"global_symbol": "*/ #error /* ??/\n"})
        return values

    @R.function
    def call_writes():
        return R.tuple()
