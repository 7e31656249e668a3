@I.ir_module
class Module:
    @R.function
    def main(size: R.Shape(["n"])):
        n = T.int64()
        storage = R.memory.alloc_storage(R.shape([n * 3]), 0, "global", "uint8")
        t = R.memory.alloc_tensor(storage, 0, R.shape([n, 3]), "bool")
        return t
