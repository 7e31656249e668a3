@I.ir_module
class Module:
    @R.function(pure=False)
    def main():
        storage = R.vm.alloc_storage(R.shape([16]), 0, "uint8", "global")
        t = R.vm.alloc_tensor(storage, 0, R.shape([2, 2]), "float32")
        R.vm.kill_object(storage)
        return R.call_packed("vm.builtin.reshape", t, R.shape([4]), ty_args=R.Tensor((4,), "float32"))
