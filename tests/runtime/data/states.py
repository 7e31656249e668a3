# An RNN's state, and a paged cache with one head of two features and pages of two tokens.
@I.ir_module
class Module:
    @T.prim_func(s_tir=True)
    def get(all: T.Buffer(("s", "h", 2), "float32"), slots: T.Buffer(("b",), "int32"), steps: T.Buffer(("b",), "int32"), out: T.Buffer(("b", 2), "float32")):
        b = T.int64()
        for i, j in T.grid(b, 2):
            out[i, j] = all[slots[i], steps[i], j]

    @T.prim_func(s_tir=True)
    def set(all: T.Buffer(("s", "h", 2), "float32"), slots: T.Buffer(("b",), "int32"), steps: T.Buffer(("b",), "int32"), data: T.Buffer(("b", 2), "float32")):
        b, h = T.int64(), T.int64()
        for i, j in T.grid(b, 2):
            all[slots[i], (steps[i] + 1) % h, j] = data[i, j]

    @R.function
    def create_rnn(first: R.Tensor((2,), "float32")):
        cls = Module
        return R.call_pure_packed("vm.builtin.rnn_state_create", 2, 2, 3, (cls.get,), (cls.set,), (first,), ty_args=(R.Any,))

    @R.function(pure=False)
    def accumulate(state: R.Any, x: R.Tensor(("b", 2), "float32")):
        b = T.int64()
        old = R.call_dps_packed("vm.builtin.rnn_state_get", (state, 1, 0), out_ty=R.Tensor((b, 2), "float32"))
        new = R.add(old, x)
        R.call_packed("vm.builtin.rnn_state_set", state, 1, 0, new, ty_args=(R.Any,))
        return new

    # Its scratch is in the arena, as the caller's tensors are.
    @T.prim_func(s_tir=True)
    def split(qkv: T.Buffer(("n", 3, 2), "float32"), positions: T.Buffer(("n",), "int32"), q: T.Buffer(("n", 1, 2), "float32"), k: T.Buffer(("n", 1, 2), "float32"), v: T.Buffer(("n", 1, 2), "float32"), rotates: T.int64):
        n = T.int64()
        scratch = T.sblock_alloc_buffer((4096,), "float32")
        for i in range(4096):
            scratch[i] = T.float32(1)
        for i in range(1, 4096):
            scratch[i] = scratch[i] * scratch[i - 1]
        for i, j in T.grid(n, 2):
            q[i, 0, j] = qkv[i, 0, j] * scratch[4095]
            k[i, 0, j] = qkv[i, 1, j]
            v[i, 0, j] = qkv[i, 2, j]

    @T.prim_func(s_tir=True)
    def append(pages: T.Buffer(("p", 2, 1, 2, 2), "float32"), k: T.Buffer(("n", 1, 2), "float32"), v: T.Buffer(("n", 1, 2), "float32"), slots: T.Buffer(("n",), "int32")):
        n = T.int64()
        for i, j in T.grid(n, 2):
            pages[slots[i] // 2, 0, 0, slots[i] % 2, j] = k[i, 0, j]
            pages[slots[i] // 2, 1, 0, slots[i] % 2, j] = v[i, 0, j]

    @R.function
    def create_paged(like: R.Tensor((2,), "float32"), disaggregates: T.int64):
        cls = Module
        return R.call_pure_packed("vm.builtin.paged_attention_kv_cache_create", R.shape([2, 4, 4, 2, 0]), R.shape([0, 1]), 1, 1, 2, 2, R.shape([0]), disaggregates, 0, 1, 10000, 0, like, cls.append, (), (), (), (), (), (), (), (), (), (), cls.split, (), (), (), ty_args=(R.Any,))

    @R.function
    def attend(cache: R.Any, halves: R.Tensor((2, 3, 2), "float32")):
        qkv = R.add(halves, halves)
        return R.call_dps_packed("vm.builtin.attention_kv_cache_attention_with_fused_qkv", (cache, 0, 1.0, qkv), out_ty=R.Tensor((2, 1, 2), "float32"))
