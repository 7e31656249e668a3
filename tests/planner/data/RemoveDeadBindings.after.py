@I.ir_module
class Module:
    @R.function(pure=False)
    def main(x: R.Tensor((4,), "float32"), y: R.Any):
        R.call_packed("effect", y)
        checked = R.match_cast(y, R.Tensor((4,), "float32"))
        first = x
        return first
