@I.ir_module
class Module:
    @T.prim_func(s_tir=True)
    def reverse(a: T.Buffer(("n",))):
        copy = T.alloc_buffer((n,))
        for i in range(n):
            copy[i] = a[i]
        for i in range(n):
            a[i] = copy[n - 1 - i]

    @R.function(pure=False)
    def main(x: R.Tensor((4,), "float32")):
        Module.reverse(x)
        return x
