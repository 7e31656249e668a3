# Has the weights first = [10] and second = [20] in its `params` attribute.
metadata = tvm.ir.load_json("""{
  \"root_index\": 4,
  \"nodes\": [
    {
      \"type\": \"ffi.String\",
      \"data\": \"ffi.Tensor\"
    },
    {
      \"type\": \"ffi.Tensor\",
      \"data\": \"P6G0lvBAXt0AAAAAAAAAAAEAAAAAAAAAAQAAAAIgAQABAAAAAAAAAAQAAAAAAAAAAAAgQQ==\"
    },
    {
      \"type\": \"ffi.Tensor\",
      \"data\": \"P6G0lvBAXt0AAAAAAAAAAAEAAAAAAAAAAQAAAAIgAQABAAAAAAAAAAQAAAAAAAAAAACgQQ==\"
    },
    {
      \"type\": \"ffi.Array\",
      \"data\": [
        1,
        2
      ]
    },
    {
      \"type\": \"ffi.Map\",
      \"data\": [
        0,
        3
      ]
    }
  ],
  \"metadata\": {
    \"tvm_version\": \"0.26.0\"
  }
}""")

@I.ir_module
class Module:
    @R.function
    def main(x: R.Tensor((2,), dtype="float32"), first: R.Tensor((1,), dtype="float32"), second: R.Tensor((1,), dtype="float32")) -> R.Tuple(R.Tensor((2,), dtype="float32"), R.Tensor((1,), dtype="float32"), R.Tensor((1,), dtype="float32")):
        R.func_attr({"num_input": 1, "params": [metadata["ffi.Tensor"][0], metadata["ffi.Tensor"][1]]})
        return (x, first, second)
