@I.ir_module
class Module:
    @R.function
    def main(x: R.Tensor((4,), "float32"), f: R.Any):
        R.func_attr({"relax.force_pure": True})
        y = R.call_packed("other", x, ty_args=R.Tensor((4,), "float32"))
        return R.invoke_closure(f, (y,), ty_args=R.Tensor((4,), "float32"))
