@I.ir_module
class Module:
    @R.function
    def main(size: R.Shape(["n"])):
        n = T.int64()
        t = R.builtin.alloc_tensor(R.shape([n, 3]), "bool", 0)
        return t
