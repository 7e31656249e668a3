@I.ir_module
class Module:
    @R.function(pure=False)
    def main(x: R.Tensor((4,), "float32"), y: R.Any):
        unused = R.const(0)
        pair = (x, unused)
        same = pair
        R.call_packed("effect", y)
        checked = R.match_cast(y, R.Tensor((4,), "float32"))
        return same[0]
