@I.ir_module
class Module:
    @R.function(pure=False)
    def main():
        storage = R.memory.alloc_storage(R.shape([16]), 0, "global", "float32")
        t = R.memory.alloc_tensor(storage, 0, R.shape([2, 2]), "float32")
        R.memory.kill_storage(storage)
        return R.reshape(t, R.shape([4]))
