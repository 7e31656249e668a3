@I.ir_module
class Module:
    @T.prim_func(s_tir=True)
    def negate(a: T.Buffer(("n",)), out: T.Buffer((n,))):
        for i in range(n):
            out[i] = -a[i]

    @R.function
    def main(x: R.Tensor((4,), "float32")):
        new = R.builtin.alloc_tensor(R.shape([4]), "float32", 0)
        Module.negate(x, new)
        y = new
        Module.negate(x, y)
        z = y
        return z
