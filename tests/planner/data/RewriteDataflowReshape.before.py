@I.ir_module
class Module:
    @T.prim_func(s_tir=True)
    def flatten(a: T.Buffer((2, 2)), out: T.Buffer((4,))):
        for i in range(4):
            with T.sblock("copy"):
                v = T.axis.remap("S", [i])
                out[v] = a[v // 2, v % 2]

    @T.prim_func(s_tir=True)
    def by_columns(a: T.Buffer((2, 2)), out: T.Buffer((4,))):
        for i in range(4):
            with T.sblock("copy"):
                v = T.axis.remap("S", [i])
                out[v] = a[v % 2, v // 2]

    @T.prim_func(s_tir=True)
    def first_row(a: T.Buffer((2, 2)), out: T.Buffer((2,))):
        for i in range(2):
            with T.sblock("copy"):
                v = T.axis.remap("S", [i])
                out[v] = a[0, v]

    @T.prim_func(s_tir=True)
    def on_threads(a: T.Buffer((2, 2)), out: T.Buffer((4,))):
        for thread in T.thread_binding(3, thread="threadIdx.x"):
            for block in T.thread_binding(2, thread="blockIdx.x"):
                with T.sblock("copy"):
                    v = T.axis.spatial(4, block * 3 + thread)
                    T.where(block * 3 + thread < 4)
                    out[v] = a[v // 2, v % 2]

    @T.prim_func(s_tir=True)
    def reversed_on_threads(a: T.Buffer((2, 2)), out: T.Buffer((4,))):
        for thread in T.thread_binding(4, thread="threadIdx.x"):
            with T.sblock("copy"):
                v = T.axis.spatial(4, thread)
                out[v] = a[1 - v // 2, v % 2]

    @R.function
    def main(x: R.Tensor((2, 2), "float32")):
        with R.dataflow():
            flat = R.call_tir(Module.flatten, (x,), R.Tensor((4,), "float32"))
            turned = R.call_tir(Module.by_columns, (x,), R.Tensor((4,), "float32"))
            head = R.call_tir(Module.first_row, (x,), R.Tensor((2,), "float32"))
            output = R.call_tir(Module.flatten, (x,), R.Tensor((4,), "float32"))
            bound = R.call_tir(Module.on_threads, (x,), R.Tensor((4,), "float32"))
            mixed = R.call_tir(Module.reversed_on_threads, (x,), R.Tensor((4,), "float32"))
            all = (flat, turned, head, bound, mixed)
            R.output(all, output)
        return all, output
