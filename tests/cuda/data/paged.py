# A decoder of two layers over a paged cache, whose attention is the mean of a sequence's values.
@I.ir_module
class Module:
    @T.prim_func(s_tir=True)
    def split(qkv: T.Buffer(("n", 3, 2), "float32"), positions: T.Buffer(("n",), "int32"), q: T.Buffer(("n", 1, 2), "float32"), k: T.Buffer(("n", 1, 2), "float32"), v: T.Buffer(("n", 1, 2), "float32"), rotates: T.int64):
        n = T.int64()
        for i, j in T.grid(n, 2):
            q[i, 0, j] = qkv[i, 0, j]
            k[i, 0, j] = qkv[i, 1, j]
            v[i, 0, j] = qkv[i, 2, j]

    @T.prim_func(s_tir=True)
    def append(pages: T.Buffer(("p", 2, 1, 2, 2), "float32"), k: T.Buffer(("n", 1, 2), "float32"), v: T.Buffer(("n", 1, 2), "float32"), slots: T.Buffer(("n",), "int32")):
        n = T.int64()
        for i, j in T.grid(n, 2):
            pages[slots[i] // 2, 0, 0, slots[i] % 2, j] = k[i, 0, j]
            pages[slots[i] // 2, 1, 0, slots[i] % 2, j] = v[i, 0, j]

    @T.prim_func(s_tir=True)
    def decode(q: T.Buffer((1, 1, 2), "float32"), pages: T.Buffer(("p", 2, 1, 2, 2), "float32"), starts: T.Buffer((2,), "int32"), numbers: T.Buffer(("used",), "int32"), lengths: T.Buffer((1,), "int32"), skipped: T.Buffer((1,), "int32"), positions: T.Buffer((1,), "int32"), out: T.Buffer((1, 1, 2), "float32"), log_sums: T.Buffer((1, 1), "float32"), rotates: T.int64, rope_scale: T.float32, theta: T.float32, scale: T.float32):
        for j in T.thread_binding(2, thread="threadIdx.x"):
            count = (starts[1] - 1) * 2 + lengths[0]
            out[0, 0, j] = T.float32(0)
            for key in range(count):
                out[0, 0, j] += pages[numbers[key // 2], 1, 0, key % 2, j]
            out[0, 0, j] = out[0, 0, j] / T.Cast("float32", count)

    @R.function(pure=False)
    def create(like: R.Tensor((2,), "float32")):
        cls = Module
        cache = R.call_packed("vm.builtin.paged_attention_kv_cache_create", R.shape([1, 512, 4, 2, 0]), R.shape([0, 2]), 1, 1, 2, 2, R.shape([0, 0]), 0, 0, 1, 10000, 0, like, cls.append, (), (), (), (R.str("tirx"), cls.decode), (), (), (), (), (), (), cls.split, (), (), (), ty_args=(R.Any,))
        R.call_packed("vm.builtin.kv_state_add_sequence", cache, 0, ty_args=(R.Tuple,))
        return cache

    @R.function(pure=False)
    def step(cache: R.Any, x: R.Tensor((1, 3, 2), "float32")):
        R.call_packed("vm.builtin.kv_state_begin_forward", cache, R.shape([0]), R.shape([1]), ty_args=(R.Tuple,))
        first = R.call_dps_packed("vm.builtin.attention_kv_cache_attention_with_fused_qkv", (cache, 0, 1.0, x), out_ty=R.Tensor((1, 1, 2), "float32"))
        doubled = R.add(x, x)
        second = R.call_dps_packed("vm.builtin.attention_kv_cache_attention_with_fused_qkv", (cache, 1, 1.0, doubled), out_ty=R.Tensor((1, 1, 2), "float32"))
        R.call_packed("vm.builtin.kv_state_end_forward", cache, ty_args=(R.Tuple,))
        return R.add(first, second)
