@I.ir_module
class Module:
    # `scaled` is in the arena while the builtins run, and `logits` is an argument.
    @R.function(pure=False)
    def next_token(logits: R.Tensor((1, 3000), "float32"), seen: R.Tensor(("n",), "int32"), uniform: T.float64):
        scaled = R.multiply(logits, R.const(2, "float32"))
        R.call_packed("vm.builtin.apply_repetition_penalty", scaled, seen, 1.25, ty_args=R.Tuple)
        R.call_packed("vm.builtin.apply_presence_and_frequency_penalty", scaled, seen, seen, 0.5, 0.001, ty_args=R.Tuple)
        token = R.call_packed("vm.builtin.sample_top_p_from_logits", scaled, 0.75, 0.9, uniform, ty_args=R.Any)
        greedy = R.call_packed("vm.builtin.sample_top_p_from_logits", scaled, 0.0, 0.9, uniform, ty_args=R.Any)
        return (token, greedy, R.negative(scaled))

    @R.function(pure=False)
    def draw(logits: R.Tensor((1, "n"), "float32"), uniform: R.Tensor((1, 1), "float32")):
        R.call_packed("vm.builtin.apply_softmax_with_temperature", logits, 0.5, ty_args=R.Tuple)
        return R.call_packed("vm.builtin.multinomial_from_uniform", logits, uniform, ty_args=R.Tensor((1, 1), "int64"))

    @R.function(pure=False)
    def nucleus(p: R.Tensor(("n",), "float32"), top_p: T.float64, uniform: T.float64):
        return R.call_packed("vm.builtin.sample_top_p_from_prob", p, top_p, uniform, ty_args=R.Any)

    @R.function(pure=False)
    def order(x: R.Tensor(("m", "n"), "float32")):
        m, n = T.int64(), T.int64()
        places = R.builtin.alloc_tensor(R.shape([m, n]), "int32", 0)
        values = R.builtin.alloc_tensor(R.shape([m, 3]), "float32", 0)
        indices = R.builtin.alloc_tensor(R.shape([m, 3]), "int64", 0)
        R.call_packed("tvm.contrib.sort.argsort", x, places, 0, False, ty_args=R.Tuple)
        R.call_packed("tvm.contrib.sort.topk", x, values, indices, 3, -1, "both", False, ty_args=R.Tuple)
        R.call_packed("tvm.contrib.sort.sort", x, x, -1, True, ty_args=R.Tuple)
        return (places, values, indices, x)
