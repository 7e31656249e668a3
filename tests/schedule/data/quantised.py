# Eight 4-bit weights in a word, and a scale for each 16.
@I.ir_module
class Module:
    @T.prim_func(private=True, s_tir=True)
    def decode(words: T.Buffer((150, 12), "uint32"), scales: T.Buffer((150, 6)), w: T.Buffer((150, 96))):
        for j, k in T.grid(150, 96):
            nibble = T.bitwise_and(T.shift_right(words[j, k // 8], T.Cast("uint32", k % 8 * 4)), T.uint32(15))
            w[j, k] = (T.Cast("float32", nibble) - T.float32(7)) * scales[j, k // 16]

    @T.prim_func(private=True, s_tir=True)
    def matmul(x: T.Buffer(("m", 96)), w: T.Buffer((150, 96)), y: T.Buffer(("m", 150))):
        m = T.int64()
        for a, b, c in T.grid(m, 150, 96):
            with T.sblock("matmul"):
                i, j, k = T.axis.remap("SSR", [a, b, c])
                with T.init():
                    y[i, j] = T.float32(0)
                y[i, j] = y[i, j] + x[i, k] * w[j, k]

    @R.function
    def main(
        one: R.Tensor((1, 96), "float32"),
        many: R.Tensor(("m", 96), "float32"),
        words: R.Tensor((150, 12), "uint32"),
        scales: R.Tensor((150, 6), "float32"),
    ):
        m = T.int64()
        R.func_attr({"num_input": 2})
        w = R.call_tir(Module.decode, (words, scales), R.Tensor((150, 96), "float32"))
        first = R.call_tir(Module.matmul, (one, w), R.Tensor((1, 150), "float32"))
        second = R.call_tir(Module.matmul, (many, w), R.Tensor((m, 150), "float32"))
        return first, second
