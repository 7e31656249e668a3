@I.ir_module
class Module:
    @R.function
    def main(x: R.Tensor((4,), "float32"), f: R.Any):
        y = R.call_pure_packed("other", x, ty_args=R.Tensor((4,), "float32"))
        return R.invoke_pure_closure(f, (y,), ty_args=R.Tensor((4,), "float32"))
