metadata = tvm.ir.load_json("""{"nodes": [
{"type": "None"},
{"type": "ir.PrimType", "data": {"span": 0, "dtype": "int64"}},
{"type": "ir.IntImm", "data": {"span": 0, "ty": 1, "value": 4}},
{"type": "ffi.Array", "data": [2]},
{"type": "relax.ShapeType", "data": {"span": 0, "values": 3, "ndim": 1}},
{"type": "relax.expr.ShapeExpr", "data": {"span": 0, "ty": 4, "values": 3}},
{"type": "ir.PrimType", "data": {"span": 0, "dtype": "float32"}},
{"type": "relax.TensorType", "data": {"span": 0, "shape": 5, "dtype": 6, "vdevice": 0, "ndim": 1}},
{"type": "ffi.Tensor", "data": "P6G0lvBAXt0AAAAAAAAAAAEAAAAAAAAAAQAAAAIgAQAEAAAAAAAAABAAAAAAAAAAAACAP83MzD0K1yM8bxKDOg=="},
{"type": "relax.expr.Constant", "data": {"span": 0, "ty": 7, "data": 8}},
{"type": "ffi.String", "data": "relax.expr.Constant"},
{"type": "ffi.Array", "data": [9]},
{"type": "ffi.String", "data": "ffi.Tensor"},
{"type": "ffi.Array", "data": []},
{"type": "ffi.Map", "data": [10, 11, 12, 13]}
], "root_index": 14, "metadata": {"tvm_version": "0.26.0"}}""")
# from tvm.script import ir as I
# from tvm.script import tirx as T
# from tvm.script import relax as R

@I.ir_module
class Module:
    @T.prim_func(private=True, s_tir=True)
    def pages(var_index_put: T.handle, var_slots: T.handle, var_pages: T.handle):
        T.func_attr({"tirx.noalias": True})
        capacity = T.int64()
        sequences = T.int64()
        length = T.int64()
        index_put = T.match_buffer(var_index_put, (T.int64(2), capacity, T.int64(8)), "float16")
        slots = T.match_buffer(var_slots, (sequences, length), "int64")
        pages = T.match_buffer(var_pages, (sequences, T.int64(2), length, T.int64(8)), "float32")
        for i0, i1, i2, i3 in T.grid(sequences, T.int64(2), length, T.int64(8)):
            pages[i0, i1, i2, i3] = T.Cast("float32", index_put[i1, slots[i0, i2], i3])

    @T.prim_func(private=True, s_tir=True)
    def pages_1(var_index_put: T.handle, var_slots: T.handle, var_pages: T.handle):
        T.func_attr({"tirx.noalias": True})
        capacity = T.int64()
        sequences = T.int64()
        length = T.int64()
        index_put = T.match_buffer(var_index_put, (T.int64(2), capacity, T.int64(8)), "float16")
        slots = T.match_buffer(var_slots, (sequences, length), "int64")
        pages = T.match_buffer(var_pages, (sequences, T.int64(2), length, T.int64(8)), "float32")
        for i0, i1, i2, i3 in T.grid(sequences, T.int64(2), length, T.int64(8)):
            pages[i0, i1, i2, i3] = T.Cast("float32", index_put[i1, slots[i0, i2], i3])

    @T.prim_func(private=True, s_tir=True)
    def mask(var_columns: T.handle, var_mask: T.handle, var_mask_1: T.handle):
        T.func_attr({"tirx.noalias": True})
        sequences = T.int64()
        new_tokens = T.int64()
        length = T.int64()
        columns = T.match_buffer(var_columns, (sequences, new_tokens), "int64")
        mask = T.match_buffer(var_mask, (sequences, length), "bool")
        mask_1 = T.match_buffer(var_mask_1, (sequences, T.int64(1), new_tokens, length), "float32")
        for i0, i1, i2, i3 in T.grid(sequences, T.int64(1), new_tokens, length):
            mask_1[i0, i1, i2, i3] = T.if_then_else(i3 == columns[i0, i2] or i3 < columns[i0, i2] and mask[i0, i3], T.float32(0.0), T.float32("-inf"))

    @R.function
    def main(input_ids: R.Tensor(("tokens",), dtype="int64"), position_ids: R.Tensor(("tokens",), dtype="int64"), columns: R.Tensor(("sequences", "new_tokens"), dtype="int64"), slots: R.Tensor(("sequences", "length"), dtype="int64"), mask: R.Tensor(("sequences", "length"), dtype="bool"), kept: R.Tensor(("kept_tokens",), dtype="int64"), keys_0: R.Tensor((2, "capacity", 8), dtype="float16"), values_0: R.Tensor((2, "capacity", 8), dtype="float16"), model_layers_0_self_attn_q_proj_weight: R.Tensor((32, 1, 16), dtype="uint8"), model_layers_0_self_attn_q_proj_weight_scales: R.Tensor((32, 1), dtype="float16"), model_layers_0_self_attn_k_proj_weight: R.Tensor((16, 32), dtype="float32"), model_layers_0_self_attn_v_proj_weight: R.Tensor((16, 32), dtype="float32"), model_layers_0_self_attn_o_proj_weight: R.Tensor((32, 1, 16), dtype="uint8"), model_layers_0_self_attn_o_proj_weight_scales: R.Tensor((32, 1), dtype="float16"), model_layers_0_mlp_gate_proj_weight: R.Tensor((32, 1, 16), dtype="uint8"), model_layers_0_mlp_gate_proj_weight_scales: R.Tensor((32, 1), dtype="float16"), model_layers_0_mlp_up_proj_weight: R.Tensor((32, 1, 16), dtype="uint8"), model_layers_0_mlp_up_proj_weight_scales: R.Tensor((32, 1), dtype="float16"), model_layers_0_mlp_down_proj_weight: R.Tensor((32, 1, 16), dtype="uint8"), model_layers_0_mlp_down_proj_weight_scales: R.Tensor((32, 1), dtype="float16"), model_layers_0_input_layernorm_weight: R.Tensor((32,), dtype="float32"), model_layers_0_post_attention_layernorm_weight: R.Tensor((32,), dtype="float32"), model_norm_weight: R.Tensor((32,), dtype="float32"), lm_head_weight: R.Tensor((96, 1, 32), dtype="uint8"), lm_head_weight_scales: R.Tensor((96, 1), dtype="float16")) -> R.Tensor(("kept_tokens", 96), dtype="float32"):
        tokens = T.int64()
        sequences = T.int64()
        new_tokens = T.int64()
        length = T.int64()
        kept_tokens = T.int64()
        capacity = T.int64()
        R.func_attr({"num_input": 8, "tir_var_upper_bound": {"kept_tokens": 256, "length": 400, "new_tokens": 256, "sequences": 16, "tokens": 256}})
        cls = Module
        gather_elements: R.Tensor((sequences, new_tokens), dtype="int64") = R.gather_elements(slots, columns, 1)
        reshape: R.Tensor((tokens,), dtype="int64") = R.reshape(gather_elements, R.shape([tokens]))
        reshape_1: R.Tensor((1, tokens), dtype="int64") = R.reshape(input_ids, R.shape([1, tokens]))
        reshape_2: R.Tensor((1, tokens), dtype="int64") = R.reshape(position_ids, R.shape([1, tokens]))
        quantized_embedding: R.Tensor((1, tokens, 32), dtype="float32") = R.nn.quantized_embedding(reshape_1, lm_head_weight, lm_head_weight_scales, None, 8, 32)
        expand_dims: R.Tensor((1, tokens, 1), dtype="int64") = R.expand_dims(reshape_2, (2,))
        astype: R.Tensor((1, tokens, 1), dtype="float32") = R.astype(expand_dims, "float32")
        multiply: R.Tensor((1, tokens, 4), dtype="float32") = R.multiply(astype, metadata["relax.expr.Constant"][0])
        concat: R.Tensor((1, tokens, 8), dtype="float32") = R.concat((multiply, multiply), -1)
        cos: R.Tensor((1, tokens, 8), dtype="float32") = R.cos(concat)
        multiply_1: R.Tensor((1, tokens, 8), dtype="float32") = R.multiply(cos, T.float64(1.0))
        sin: R.Tensor((1, tokens, 8), dtype="float32") = R.sin(concat)
        multiply_2: R.Tensor((1, tokens, 8), dtype="float32") = R.multiply(sin, T.float64(1.0))
        power: R.Tensor((1, tokens, 32), dtype="float32") = R.power(quantized_embedding, T.float64(2.0))
        mean: R.Tensor((1, tokens, 1), dtype="float32") = R.mean(power, (-1,), 1)
        add: R.Tensor((1, tokens, 1), dtype="float32") = R.add(mean, T.float64(9.999999974752427e-07))
        rsqrt: R.Tensor((1, tokens, 1), dtype="float32") = R.rsqrt(add)
        multiply_3: R.Tensor((1, tokens, 32), dtype="float32") = R.multiply(quantized_embedding, rsqrt)
        multiply_4: R.Tensor((1, tokens, 32), dtype="float32") = R.multiply(model_layers_0_input_layernorm_weight, multiply_3)
        quantized_linear: R.Tensor((1, tokens, 32), dtype="float32") = R.nn.quantized_linear(multiply_4, model_layers_0_self_attn_q_proj_weight, model_layers_0_self_attn_q_proj_weight_scales, None, None, 4, quantize_data=1)
        reshape_3: R.Tensor((1, tokens, 4, 8), dtype="float32") = R.reshape(quantized_linear, R.shape([1, tokens, 4, 8]))
        permute_dims: R.Tensor((1, 4, tokens, 8), dtype="float32") = R.permute_dims(reshape_3, (0, 2, 1, 3))
        linear: R.Tensor((1, tokens, 16), dtype="float32") = R.linear(multiply_4, model_layers_0_self_attn_k_proj_weight, None)
        reshape_4: R.Tensor((1, tokens, 2, 8), dtype="float32") = R.reshape(linear, R.shape([1, tokens, 2, 8]))
        permute_dims_1: R.Tensor((1, 2, tokens, 8), dtype="float32") = R.permute_dims(reshape_4, (0, 2, 1, 3))
        linear_1: R.Tensor((1, tokens, 16), dtype="float32") = R.linear(multiply_4, model_layers_0_self_attn_v_proj_weight, None)
        reshape_5: R.Tensor((1, tokens, 2, 8), dtype="float32") = R.reshape(linear_1, R.shape([1, tokens, 2, 8]))
        permute_dims_2: R.Tensor((1, 2, tokens, 8), dtype="float32") = R.permute_dims(reshape_5, (0, 2, 1, 3))
        expand_dims_1: R.Tensor((1, 1, tokens, 8), dtype="float32") = R.expand_dims(multiply_1, (1,))
        expand_dims_2: R.Tensor((1, 1, tokens, 8), dtype="float32") = R.expand_dims(multiply_2, (1,))
        multiply_5: R.Tensor((1, 4, tokens, 8), dtype="float32") = R.multiply(permute_dims, expand_dims_1)
        strided_slice: R.Tensor((1, 4, tokens, 4), dtype="float32") = R.strided_slice(permute_dims, (3,), (0,), (4,), (1,))
        strided_slice_1: R.Tensor((1, 4, tokens, 4), dtype="float32") = R.strided_slice(permute_dims, (3,), (4,), (9223372036854775807,), (1,))
        negative: R.Tensor((1, 4, tokens, 4), dtype="float32") = R.negative(strided_slice_1)
        concat_1: R.Tensor((1, 4, tokens, 8), dtype="float32") = R.concat((negative, strided_slice), -1)
        multiply_6: R.Tensor((1, 4, tokens, 8), dtype="float32") = R.multiply(concat_1, expand_dims_2)
        add_1: R.Tensor((1, 4, tokens, 8), dtype="float32") = R.add(multiply_5, multiply_6)
        multiply_7: R.Tensor((1, 2, tokens, 8), dtype="float32") = R.multiply(permute_dims_1, expand_dims_1)
        strided_slice_2: R.Tensor((1, 2, tokens, 4), dtype="float32") = R.strided_slice(permute_dims_1, (3,), (0,), (4,), (1,))
        strided_slice_3: R.Tensor((1, 2, tokens, 4), dtype="float32") = R.strided_slice(permute_dims_1, (3,), (4,), (9223372036854775807,), (1,))
        negative_1: R.Tensor((1, 2, tokens, 4), dtype="float32") = R.negative(strided_slice_3)
        concat_2: R.Tensor((1, 2, tokens, 8), dtype="float32") = R.concat((negative_1, strided_slice_2), -1)
        multiply_8: R.Tensor((1, 2, tokens, 8), dtype="float32") = R.multiply(concat_2, expand_dims_2)
        add_2: R.Tensor((1, 2, tokens, 8), dtype="float32") = R.add(multiply_7, multiply_8)
        permute_dims_3: R.Tensor((1, tokens, 2, 8), dtype="float32") = R.permute_dims(add_2, (0, 2, 1, 3))
        reshape_6: R.Tensor((tokens, 2, 8), dtype="float32") = R.reshape(permute_dims_3, R.shape([tokens, 2, 8]))
        astype_1: R.Tensor((tokens, 2, 8), dtype="float16") = R.astype(reshape_6, "float16")
        permute_dims_4: R.Tensor((2, tokens, 8), dtype="float16") = R.permute_dims(astype_1, (1, 0, 2))
        index_put: R.Tensor((2, capacity, 8), dtype="float16") = R.index_put(keys_0, (None, reshape), permute_dims_4, distinct=1, in_place=1)
        permute_dims_5: R.Tensor((1, tokens, 2, 8), dtype="float32") = R.permute_dims(permute_dims_2, (0, 2, 1, 3))
        reshape_7: R.Tensor((tokens, 2, 8), dtype="float32") = R.reshape(permute_dims_5, R.shape([tokens, 2, 8]))
        astype_2: R.Tensor((tokens, 2, 8), dtype="float16") = R.astype(reshape_7, "float16")
        permute_dims_6: R.Tensor((2, tokens, 8), dtype="float16") = R.permute_dims(astype_2, (1, 0, 2))
        index_put_1: R.Tensor((2, capacity, 8), dtype="float16") = R.index_put(values_0, (None, reshape), permute_dims_6, distinct=1, in_place=1)
        pages = R.call_tir(cls.pages, (index_put, slots), out_ty=R.Tensor((sequences, 2, length, 8), dtype="float32"))
        pages_1 = R.call_tir(cls.pages_1, (index_put_1, slots), out_ty=R.Tensor((sequences, 2, length, 8), dtype="float32"))
        permute_dims_7: R.Tensor((1, tokens, 4, 8), dtype="float32") = R.permute_dims(add_1, (0, 2, 1, 3))
        squeeze: R.Tensor((tokens, 4, 8), dtype="float32") = R.squeeze(permute_dims_7, (0,))
        reshape_8: R.Tensor((sequences, new_tokens, 4, 8), dtype="float32") = R.reshape(squeeze, R.shape([sequences, new_tokens, 4, 8]))
        mask_1 = R.call_tir(cls.mask, (columns, mask), out_ty=R.Tensor((sequences, 1, new_tokens, length), dtype="float32"))
        permute_dims_8: R.Tensor((sequences, length, 2, 8), dtype="float32") = R.permute_dims(pages, (0, 2, 1, 3))
        permute_dims_9: R.Tensor((sequences, length, 2, 8), dtype="float32") = R.permute_dims(pages_1, (0, 2, 1, 3))
        attention: R.Tensor((sequences, new_tokens, 4, 8), dtype="float32") = R.nn.attention(reshape_8, permute_dims_8, permute_dims_9, mask_1, T.float64(0.3535533905932738), skip_hidden=1, soft_cap=None)
        reshape_9: R.Tensor((tokens, 4, 8), dtype="float32") = R.reshape(attention, R.shape([tokens, 4, 8]))
        expand_dims_3: R.Tensor((1, tokens, 4, 8), dtype="float32") = R.expand_dims(reshape_9, (0,))
        reshape_10: R.Tensor((1, tokens, 32), dtype="float32") = R.reshape(expand_dims_3, R.shape([1, tokens, 32]))
        quantized_linear_1: R.Tensor((1, tokens, 32), dtype="float32") = R.nn.quantized_linear(reshape_10, model_layers_0_self_attn_o_proj_weight, model_layers_0_self_attn_o_proj_weight_scales, None, None, 4, quantize_data=1)
        add_3: R.Tensor((1, tokens, 32), dtype="float32") = R.add(quantized_embedding, quantized_linear_1)
        power_1: R.Tensor((1, tokens, 32), dtype="float32") = R.power(add_3, T.float64(2.0))
        mean_1: R.Tensor((1, tokens, 1), dtype="float32") = R.mean(power_1, (-1,), 1)
        add_4: R.Tensor((1, tokens, 1), dtype="float32") = R.add(mean_1, T.float64(9.999999974752427e-07))
        rsqrt_1: R.Tensor((1, tokens, 1), dtype="float32") = R.rsqrt(add_4)
        multiply_9: R.Tensor((1, tokens, 32), dtype="float32") = R.multiply(add_3, rsqrt_1)
        multiply_10: R.Tensor((1, tokens, 32), dtype="float32") = R.multiply(model_layers_0_post_attention_layernorm_weight, multiply_9)
        quantized_linear_2: R.Tensor((1, tokens, 32), dtype="float32") = R.nn.quantized_linear(multiply_10, model_layers_0_mlp_gate_proj_weight, model_layers_0_mlp_gate_proj_weight_scales, None, None, 4, quantize_data=1)
        silu: R.Tensor((1, tokens, 32), dtype="float32") = R.nn.silu(quantized_linear_2)
        quantized_linear_3: R.Tensor((1, tokens, 32), dtype="float32") = R.nn.quantized_linear(multiply_10, model_layers_0_mlp_up_proj_weight, model_layers_0_mlp_up_proj_weight_scales, None, None, 4, quantize_data=1)
        multiply_11: R.Tensor((1, tokens, 32), dtype="float32") = R.multiply(silu, quantized_linear_3)
        quantized_linear_4: R.Tensor((1, tokens, 32), dtype="float32") = R.nn.quantized_linear(multiply_11, model_layers_0_mlp_down_proj_weight, model_layers_0_mlp_down_proj_weight_scales, None, None, 4, quantize_data=1)
        add_5: R.Tensor((1, tokens, 32), dtype="float32") = R.add(add_3, quantized_linear_4)
        power_2: R.Tensor((1, tokens, 32), dtype="float32") = R.power(add_5, T.float64(2.0))
        mean_2: R.Tensor((1, tokens, 1), dtype="float32") = R.mean(power_2, (-1,), 1)
        add_6: R.Tensor((1, tokens, 1), dtype="float32") = R.add(mean_2, T.float64(9.999999974752427e-07))
        rsqrt_2: R.Tensor((1, tokens, 1), dtype="float32") = R.rsqrt(add_6)
        multiply_12: R.Tensor((1, tokens, 32), dtype="float32") = R.multiply(add_5, rsqrt_2)
        multiply_13: R.Tensor((1, tokens, 32), dtype="float32") = R.multiply(model_norm_weight, multiply_12)
        reshape_11: R.Tensor((tokens, 32), dtype="float32") = R.reshape(multiply_13, R.shape([tokens, 32]))
        take: R.Tensor((kept_tokens, 32), dtype="float32") = R.take(reshape_11, kept, 0)
        expand_dims_4: R.Tensor((1, kept_tokens, 32), dtype="float32") = R.expand_dims(take, (0,))
        quantized_linear_5: R.Tensor((1, kept_tokens, 96), dtype="float32") = R.nn.quantized_linear(expand_dims_4, lm_head_weight, lm_head_weight_scales, None, None, 8, quantize_data=1)
        squeeze_1: R.Tensor((kept_tokens, 96), dtype="float32") = R.squeeze(quantized_linear_5, (0,))
        copy: R.Tensor((kept_tokens, 96), dtype="float32") = R.copy(squeeze_1)
        return copy
