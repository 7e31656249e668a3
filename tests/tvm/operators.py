"""The table of operators. Sizes are odd, so that no vector or tile divides them."""

from cases import case, fixed, indices, positive, tensor
from tvm import relax
from tvm.relax import op
from tvm.relax.op import image, nn

FLOATS = ["float32", "float64", "float16", "bfloat16"]
SIGNED = ["int8", "int16", "int32", "int64"]
UNSIGNED = ["uint8", "uint16", "uint32", "uint64"]
COMPARISONS = "equal not_equal less less_equal greater greater_equal"


def each(names, namespace=op):
    """A function that applies every operator named, and has a result for each."""
    return lambda *args: [getattr(namespace, name)(*args) for name in names.split()]


def on(dtype, *shapes, **limits):
    return [tensor(*shape, dtype=dtype, **limits) for shape in shapes]


def float_maps(dtype):
    x, column = tensor(3, 37, dtype=dtype, low=-4, high=4), positive(3, 1, dtype=dtype)
    small = tensor(3, 37, dtype=dtype, low=-0.9, high=0.9)
    yield case(f"exact_{dtype}", each("abs ceil floor negative round sign square trunc"), x)
    yield case(f"smooth_{dtype}", each("cos erf exp sigmoid sin tanh"), x)
    yield case(f"tan_{dtype}", op.tan, small)
    yield case(f"roots_{dtype}", each("log rsqrt sqrt"), positive(3, 37, dtype=dtype))
    yield case(f"activations_{dtype}", each("relu relu6 gelu gelu_tanh silu selu", nn), x)
    yield case(f"arithmetic_{dtype}", each("add subtract multiply divide"), x, column)
    yield case(f"choices_{dtype}", each("maximum minimum " + COMPARISONS), x, column)
    if dtype != "float16":  # for which TVM has no code
        yield case(f"inverse_{dtype}", each("acos asin atan asinh atanh"), small)
        yield case(f"acosh_{dtype}", op.acosh, tensor(41, dtype=dtype, low=1.5, high=9))
        yield case(f"hyperbolic_{dtype}", each("cosh sinh"), x)
    if dtype != "bfloat16":  # which TVM refuses
        yield case(f"power_{dtype}", op.power, column, x)


def integer_maps(dtype):
    low = 0 if dtype in UNSIGNED else -128
    x, y = on(dtype, (3, 37), (37,), low=low, high=127)
    divisor = tensor(37, dtype=dtype, low=1, high=7)
    yield case(f"unary_{dtype}", each("abs square bitwise_not"), x)
    if dtype in SIGNED:
        yield case(f"signs_{dtype}", each("negative sign"), x)
    yield case(f"arithmetic_{dtype}", each("add subtract multiply maximum minimum"), x, y)
    yield case(f"bits_{dtype}", each("bitwise_and bitwise_or bitwise_xor " + COMPARISONS), x, y)
    divisions = each("divide floor_divide mod floor_mod left_shift right_shift")
    yield case(f"division_{dtype}", divisions, x, divisor)
    yield case(f"reductions_{dtype}", each("sum prod max min argmax argmin"), x)


def other_maps():
    x, y, flags = tensor(3, 37), positive(37), tensor(3, 37, dtype="bool")
    special = fixed([0.0, -0.0, 1.5, float("inf"), float("-inf"), float("nan")] * 4, "float32")
    every = FLOATS + SIGNED + UNSIGNED + ["bool"]
    yield case("remainders", each("floor_divide mod floor_mod"), x, y)
    yield case("angles", each("atan2 log_add_exp"), x, y)
    yield case("classes", each("isnan isinf isfinite"), special)
    yield case("special_values", each("exp tanh sigmoid erf sqrt log abs floor"), special)
    yield case("logic", each("logical_and logical_or logical_xor"), flags, flags)
    yield case("logical_not", op.logical_not, flags)
    negative = tensor(37, dtype="int32", low=-9, high=-1)
    dividend = tensor(3, 37, dtype="int32", low=-99, high=99)
    yield case("negative_divisor", each("divide floor_divide mod floor_mod"), dividend, negative)
    yield case("clip", op.clip, x, min=-0.5, max=1.25)
    yield case("leakyrelu", nn.leakyrelu, x, alpha=0.2)
    yield case("prelu", nn.prelu, tensor(2, 5, 9), tensor(5))
    yield case("softplus", nn.softplus, tensor(3, 37, low=-30, high=30), beta=2.0)
    yield case("where", op.where, flags, x, y)
    yield case("scalars", op.add, tensor(), tensor())
    yield case("empty", op.add, tensor(0, 3), tensor(3))
    yield case("outer_broadcast", op.multiply, tensor("n", 1, "k"), tensor("m", 1))
    for dtype in ["float32", "float16", "int32", "bool"]:
        source = tensor(37, dtype=dtype, low=0, high=100)
        yield case(f"astype_{dtype}", lambda x: [op.astype(x, to) for to in every], source)
    zero_point = tensor(37, dtype="int8", low=-5, high=5)
    yield case("quantize", op.quantize, tensor(3, 37, low=-300, high=300), y, zero_point)
    yield case("dequantize", op.dequantize, tensor(3, 37, dtype="int8"), y, zero_point)


def reductions():
    yield case("statistics", each("mean min std"), positive(7, 19))
    for name, shape, axis in [
        ("all", (5, 7, 11), None),
        ("first", (37, 5, 19), [0]),
        ("middle", (3, 37, 19), [1]),
        ("last", (3, 5, 131), [-1]),
        ("outer", (5, 7, 19), [0, 2]),
        ("symbolic", ("n", "m", "k"), [1]),
        ("symbolic_last", ("m", "k"), [1]),
    ]:
        yield case(
            f"reduce_{name}",
            lambda x, axis=axis: [op.sum(x, axis), op.max(x, axis), op.variance(x, axis)],
            tensor(*shape, low=0, high=2),
        )
    yield case("prod", op.prod, positive(7, 13), axis=1, keepdims=True)
    yield case("sum_float64", op.sum, positive(7, 131, dtype="float64"), axis=1)
    yield case("max_float16", op.max, tensor(7, 131, dtype="float16"), axis=1)
    yield case("sum_empty", op.sum, tensor(3, 0), axis=1)
    for axis in [0, 1, None]:
        yield case(f"argmax_{axis}", op.argmax, tensor(19, 37), axis=axis)
    yield case("argmin_ties", op.argmin, indices(19, 37, high=3), axis=1, keepdims=True)
    yield case("cumsum", op.cumsum, tensor(5, 19, 3), axis=1)
    yield case("cumsum_flat", op.cumsum, indices("n", 7, high=9), dtype="int64")
    yield case("cumsum_exclusive", op.cumsum, tensor(5, 19), axis=1, exclusive=True)
    yield case("cumprod", op.cumprod, positive(5, 9), axis=0)
    yield case("collapse_sum", op.collapse_sum_to, tensor(5, 7, 9), shape=(7, 1))


def norms():
    x, channel, row = tensor(2, 6, 5, 7), positive(6), positive(7)
    for axis in [0, 1, 2]:
        yield case(f"softmax_{axis}", nn.softmax, tensor(5, 19, 37, low=-9, high=9), axis=axis)
    yield case("softmax_symbolic", nn.softmax, tensor("n", "k"))
    yield case("softmax_float16", nn.softmax, tensor(3, 9, dtype="float16"))
    yield case("log_softmax", nn.log_softmax, tensor(5, 37), axis=-1)
    yield case("layer_norm", nn.layer_norm, x, row, row, axes=[-1])
    yield case("layer_norm_2d", nn.layer_norm, x, tensor(5, 7), tensor(5, 7), axes=[2, 3])
    yield case("layer_norm_symbolic", nn.layer_norm, tensor("n", 7), row, row, axes=[1])
    yield case("layer_norm_float16", nn.layer_norm, *on("float16", (3, 37), (37,), (37,)), axes=1)
    yield case("rms_norm", nn.rms_norm, x, row)
    planes = {"channel_axis": 1, "axes": [2, 3]}
    yield case("group_norm", nn.group_norm, x, channel, channel, num_groups=3, **planes)
    yield case("instance_norm", nn.instance_norm, x, channel, channel, **planes)
    yield case("batch_norm", nn.batch_norm, x, *[channel] * 4, axis=1, training=False)
    yield case("cross_entropy", nn.cross_entropy_with_logits, tensor(5, 7), positive(5, 7))
    yield case("nll_loss", nn.nll_loss, tensor(9, 7), indices(9, high=7), row, ignore_index=2)


def products():
    for a, b in [
        ((37,), (37,)),
        ((37,), (37, 19)),
        ((19, 37), (37,)),
        ((1, 67), (67, 131)),
        ((67, 1), (1, 35)),
        ((67, 131), (131, 53)),
        ((3, 0), (0, 5)),
        ((2, 1, 7, 19), (3, 19, 23)),
        (("n", 37), (37, 19)),
        (("n", "m", "k"), ("k", "m")),
    ]:
        name = "_".join("x".join(map(str, shape)) for shape in (a, b))
        yield case(f"matmul_{name}", op.matmul, tensor(*a), tensor(*b))
    for dtype, wide in [
        ("float64", "float64"),
        ("float16", "float32"),
        ("bfloat16", "float32"),
        ("int8", "int32"),
        ("uint8", "int32"),
        ("int64", "int64"),
    ]:
        operands = on(dtype, (13, 37), (37, 19), low=0, high=100)
        yield case(f"matmul_{dtype}", op.matmul, *operands, out_dtype=wide)
    yield case("linear", op.linear, tensor(3, 7, 37), tensor(19, 37), tensor(19))
    yield case("outer", op.outer, tensor(19), tensor(37))
    for subscripts, *shapes in [
        ("ii->i", (7, 7)),
        ("ii", (7, 7)),
        ("ki,kj->ij", (19, 7), (19, 37)),
        ("bij,bkj->kbi", (3, 7, 19), (3, 5, 19)),
        ("ij,jk,kl->il", (3, 5), (5, 7), (7, 19)),
        ("ij,ij->i", (7, 37), (7, 37)),
    ]:
        name = subscripts.replace(",", "_").replace("->", "_to_")
        yield case(
            f"einsum_{name}", lambda *x, s=subscripts: op.einsum(x, s), *on("float32", *shapes)
        )
    q, k, v = tensor(2, 7, 3, 8), tensor(2, 11, 3, 8), tensor(2, 11, 3, 19)
    yield case("attention", nn.attention, q, k, v)
    yield case("attention_bias", nn.attention, q, k, v, tensor(2, 3, 7, 11))
    yield case("attention_causal", nn.attention, q, k, v, causal_mask="BottomRight")


def convolutions():
    line, plane, volume = tensor(2, 6, 37), tensor(2, 6, 13, 11), tensor(1, 4, 5, 7, 9)
    yield case("conv1d", nn.conv1d, line, tensor(5, 6, 3), padding=1)
    yield case("conv1d_dilated", nn.conv1d, line, tensor(4, 3, 3), strides=2, dilation=3, groups=2)
    yield case("conv1d_symbolic", nn.conv1d, tensor("n", 6, "k"), tensor(19, 6, 5), padding=2)
    yield case("conv1d_transpose", nn.conv1d_transpose, line, tensor(6, 5, 4), strides=2, padding=1)
    for name, weight, keywords in [
        ("plain", (19, 6, 3, 3), {"padding": 1}),
        ("pointwise", (37, 6, 1, 1), {}),
        ("pointwise_strided", (16, 6, 1, 1), {"strides": 2}),
        ("uneven", (5, 6, 2, 5), {"strides": (2, 3), "padding": (0, 1, 2, 3)}),
        ("dilated", (8, 6, 3, 3), {"dilation": 2, "padding": 2}),
        ("grouped", (9, 2, 3, 3), {"groups": 3, "padding": 1}),
        ("depthwise", (6, 1, 3, 3), {"groups": 6, "padding": 1, "strides": 2}),
        ("multiplier", (12, 1, 3, 3), {"groups": 6}),
        ("whole", (7, 6, 13, 11), {}),
    ]:
        yield case(f"conv2d_{name}", nn.conv2d, plane, tensor(*weight), **keywords)
    yield case("conv2d_wide", nn.conv2d, tensor(1, 32, 14, 14), tensor(48, 32, 3, 3), padding=1)
    yield case(
        "conv2d_symbolic", nn.conv2d, tensor("n", 3, "m", "k"), tensor(8, 3, 3, 3), strides=2
    )
    last = {"data_layout": "NHWC", "kernel_layout": "HWIO", "padding": 1}
    yield case("conv2d_nhwc", nn.conv2d, tensor(2, 9, 11, 5), tensor(3, 3, 5, 19), **last)
    for dtype, wide in [("int8", "int32"), ("float16", "float32"), ("float64", "float64")]:
        operands = on(dtype, (1, 3, 9, 11), (5, 3, 3, 3), low=-100, high=100)
        yield case(f"conv2d_{dtype}", nn.conv2d, *operands, padding=1, out_dtype=wide)
    up = {"strides": 2, "padding": 1, "output_padding": 1}
    yield case("conv2d_transpose", nn.conv2d_transpose, plane, tensor(6, 5, 3, 3), **up)
    yield case("conv2d_transpose_grouped", nn.conv2d_transpose, plane, tensor(6, 2, 2, 2), groups=2)
    yield case("conv3d", nn.conv3d, volume, tensor(5, 4, 3, 3, 3), padding=1, strides=(1, 2, 1))
    yield case("conv3d_grouped", nn.conv3d, volume, tensor(6, 2, 2, 1, 3), groups=2, dilation=2)
    yield case("conv3d_transpose", nn.conv3d_transpose, volume, tensor(4, 3, 2, 3, 3), **up)


def windows():
    line, plane, volume = tensor(2, 3, 37), tensor(2, 3, 13, 11), tensor(1, 2, 5, 7, 9)
    for rank, x in enumerate([line, plane, volume], 1):
        window = {"pool_size": 3, "strides": 2, "padding": 1}
        for kind in ["max", "avg"]:
            pool = getattr(nn, f"{kind}_pool{rank}d")
            yield case(f"{kind}_pool{rank}d", pool, x, **window)
            yield case(f"{kind}_pool{rank}d_ceil", pool, x, pool_size=2, strides=2, ceil_mode=True)
        adaptive = getattr(nn, f"adaptive_avg_pool{rank}d")
        yield case(f"adaptive_pool{rank}d", adaptive, x, output_size=(4,) * rank)
    yield case("avg_pool_padded", nn.avg_pool2d, plane, count_include_pad=True, **window)
    yield case("max_pool_dilated", nn.max_pool2d, plane, pool_size=2, dilation=3)
    yield case("max_pool_nhwc", nn.max_pool2d, tensor(1, 9, 7, 19), layout="NHWC", **window)
    yield case("max_pool_int8", nn.max_pool2d, tensor(1, 2, 9, 7, dtype="int8"), **window)
    yield case("global_pool", nn.adaptive_avg_pool2d, tensor("n", 19, 7, 7), output_size=1)
    for method, mode in [
        ("nearest_neighbor", "asymmetric"),
        ("nearest_neighbor", "half_pixel"),
        ("linear", "align_corners"),
        ("cubic", "half_pixel"),
    ]:
        how = {"method": method, "coordinate_transformation_mode": mode}
        yield case(f"resize_{method}_{mode}", image.resize2d, plane, size=(19, 7), **how)
    yield case("resize3d", image.resize3d, volume, size=(7, 4, 11))
    yield case("grid_sample", image.grid_sample, plane, tensor(2, 2, 5, 7, low=-1.3, high=1.3))
    yield case("affine_grid", image.affine_grid, tensor(2, 2, 3), size=(5, 7))
    boxes = fixed([[0, 1, 1, 7.5, 9], [1, 0, 2.25, 10, 6]], "float32")
    yield case("roi_pool", op.vision.roi_pool, plane, boxes, pooled_size=(3, 3), spatial_scale=1.0)


def layouts():
    x, wide = tensor(3, 5, 7), tensor("n", "m")
    yield case("transpose", op.permute_dims, tensor(37, 19))
    yield case("permute", op.permute_dims, tensor(3, 5, 7, 9, dtype="int16"), axes=[2, 0, 3, 1])
    yield case("reshape", op.reshape, x, shape=(7, -1))
    yield case("view", lambda x: op.exp(op.memory.view(op.abs(x), [4, 7])), x)
    yield case("flatten", op.flatten, wide)
    yield case("batch_flatten", nn.batch_flatten, x)
    yield case("squeeze", lambda x: op.squeeze(op.expand_dims(x, [0, 2]), 0), x)
    yield case("broadcast_to", op.broadcast_to, tensor(5, 1), shape=(3, 5, 19))
    yield case("concat", lambda *x: op.concat(x, 1), x, tensor(3, 1, 7), tensor(3, 0, 7), x)
    yield case("concat_symbolic", lambda *x: op.concat(x, 1), wide, tensor("n", "k"))
    yield case("stack", lambda *x: op.stack(x, 2), x, x, x)
    yield case("split", op.split, x, indices_or_sections=[2, 3], axis=2)
    yield case("split_uneven", op.split, wide, indices_or_sections=3, axis=1)
    yield case("tile", op.tile, x, repeats=[2, 1, 2, 3])
    yield case("tile_symbolic", op.tile, wide, repeats=[2, 3])
    yield case("repeat", op.repeat, x, repeats=3, axis=2)
    yield case("repeat_flat", op.repeat, x, repeats=2)
    yield case("flip", op.flip, tensor(3, 37), axis=1)
    yield case("flip_symbolic", op.flip, wide, axis=0)
    yield case("triangles", lambda x: [op.tril(x, -1), op.triu(x, 2)], tensor(2, 11, 19))
    yield case("meshgrid", lambda *x: op.meshgrid(x), tensor(5), tensor(19))
    yield case("reverse_sequence", op.reverse_sequence, x, fixed([5, 1, 3]))
    blocked = {"index_map": lambda i, j, k: (i, j // 4, k, j % 4), "pad_value": 9.0}
    yield case("layout_transform", op.layout_transform, x, **blocked)
    for mode in ["constant", "reflect", "replicate", "circular"]:
        how = {"pad_width": [0, 0, 2, 1, 3, 4], "pad_mode": mode, "pad_value": 1.5}
        yield case(f"pad_{mode}", nn.pad, x, **how)
    yield case("pad_symbolic", nn.pad, wide, pad_width=[1, 2, 3, 0])


def selections():
    """No negative begin is symbolic or dynamic: there TVM's kernels read out of bounds."""
    x, big = tensor(5, 7, 9), 2**63 - 1
    for name, source, axes, begin, end, strides in [
        ("plain", x, [0, 2], [1, 2], [4, 8], [1, 3]),
        ("leading", x, [0], [0], [2], [1]),
        ("backwards", x, [1, 2], [-1, 7], [-big, 1], [-1, -2]),
        ("clamped", x, [1], [-99], [big], [2]),
        ("symbolic", tensor("n", "k"), [1], [3], [big], [4]),
    ]:
        how = {"axes": axes, "begin": begin, "end": end, "strides": strides}
        yield case(f"slice_{name}", op.strided_slice, source, **how)
    limits = fixed([1, 6, 0]), fixed([4, 0, 99]), fixed([1, -2, 3])
    yield case("slice_dynamic", op.dynamic_strided_slice, x, *limits)
    yield case("take", op.take, x, indices(3, 4, high=7, dtype="int32"), axis=1)
    yield case("take_scalar", op.take, x, indices(high=5), axis=0)
    yield case("take_symbolic", op.take, tensor("m", 37), indices("n", high=19), axis=0)
    for mode in ["clip", "wrap", "nan"]:
        yield case(f"take_{mode}", op.take, x, indices(19, low=-20, high=20), axis=2, mode=mode)
    yield case("gather_elements", op.gather_elements, x, indices(5, 3, 9, high=7), axis=1)
    yield case("gather_nd", op.gather_nd, x, indices(3, 4, 2, high=5))
    yield case("gather_nd_batch", op.gather_nd, x, indices(5, 3, 1, high=7), batch_dims=1)
    rows = indices(11, high=5)
    yield case("index_tensor", lambda x, *at: op.index_tensor(x, at), x, rows, rows)
    for how in ["update", "add", "max"]:
        updates = indices(5, 11, 9, high=7), tensor(5, 11, 9)
        yield case(f"scatter_{how}", op.scatter_elements, x, *updates, axis=1, reduction=how)
        updates = indices(11, 2, high=3), tensor(11, 9)
        yield case(f"scatter_nd_{how}", op.scatter_nd, x, *updates, reduction=how)
    yield case(
        "index_put",
        lambda x, i, j, values: op.index_put(x, (i, j), values, accumulate=True),
        *(tensor(5, 7), rows, rows, tensor(11)),
    )
    part = {"start": 1, "end": 7, "step": 2, "axis": 1}
    yield case("slice_scatter", op.slice_scatter, x, tensor(5, 3, 9), **part)
    yield case("one_hot", op.one_hot, rows, on_value=2.0, off_value=-1.0, depth=7)
    yield case("bucketize", op.bucketize, x, fixed([-1, 0, 0.5, 1.5], "float32"))


def creations():
    x = tensor("n", 7)
    yield case("likes", each("ones_like zeros_like eye_like"), x)
    yield case("full", lambda value: op.full((3, 19), value), tensor())
    yield case("arange", lambda x: [op.arange(2, 40, 3), op.arange(0.5, -3, -0.25), x], x)
    yield case("arange_symbolic", lambda x: op.arange(x.ty.shape[0] * 2), x)
    yield case(
        "hamming_window", lambda x: [op.hamming_window(19, True, 0.54, 0.46, "float32"), x], x
    )
    yield case("shape_to_tensor", lambda x: op.shape_to_tensor(op.shape_of(x)), x)
    for dtype in ["float32", "float16", "int64", "uint8", "bool"]:
        table = relax.const([[0, 1, 1], [100, 0, 3]], dtype)
        yield case(
            f"constant_{dtype}", lambda x, t=table: op.concat([x, t]), tensor(1, 3, dtype=dtype)
        )


def residual(x, w, b):
    return nn.relu(x + nn.conv2d(nn.relu(nn.conv2d(x, w, padding=1) + b), w, padding=1))


def gated(x, w):
    halves = op.split(op.matmul(x, w), 2, axis=-1)
    return nn.silu(halves[0]) * halves[1]


def rotate_halves(x, angles):
    halves = op.split(x, 2, axis=-1)
    return x * op.cos(angles) + op.concat([-halves[1], halves[0]], -1) * op.sin(angles)


def shared_product(x, w):
    y = relax.BlockBuilder.current().emit(op.matmul(x, w))
    return [y, op.sum(op.exp(y), 0), op.permute_dims(y) * relax.const(2.0)]


def chains():
    x, w, plane = tensor("n", 19), tensor(19, 38), tensor(1, 8, 9, 11)
    square, filters = tensor(19, 19), tensor(8, 8, 3, 3)
    yield case("residual", residual, plane, filters, tensor(8, 1, 1))
    yield case("gated", gated, x, w)
    yield case("rotate_halves", rotate_halves, tensor("n", 3, 14), tensor("n", 1, 14))
    yield case("shared_product", shared_product, positive(7, 3), tensor(3, 19))
    yield case("gram", lambda x: op.matmul(op.permute_dims(x), x), x)
    yield case("plus_transpose", lambda x: op.exp(x) + op.permute_dims(op.exp(x)), square)
    yield case("squared_product", lambda x: op.matmul(op.matmul(x, x), x) + x, square)
    yield case("centred", lambda x: x - op.mean(x, 0, True) - op.max(x, 1, True), square)
    yield case("prologue", lambda x, w: op.matmul(op.tanh(x), op.abs(w)), x, w)
    yield case("best_class", lambda x, w: op.argmax(op.matmul(x, w), 1), x, w)
    yield case("masked", lambda x: nn.softmax(op.tril(x) * relax.const(3.0)), square)
    yield case("padded_exp", lambda x: op.exp(nn.pad(op.log(x), [1, 2, 2, 1])), positive(5, 19))
    yield case("regrouped", lambda x: op.sum(op.reshape(op.permute_dims(x), (2, 19, 19)), 2), w)
    yield case("rounded_between", lambda x: x.astype("float16").astype("float32") - x, square)
    yield case(
        "embedded", lambda t, i, w: op.matmul(op.take(t, i, 0), w), square, indices("n", high=19), w
    )
    yield case(
        "pooled",
        lambda x, w: nn.batch_flatten(nn.max_pool2d(nn.relu(nn.conv2d(x, w)), 2, 2)),
        *(plane, filters),
    )
    yield case(
        "upsampled",
        lambda x, w: nn.conv2d(
            image.resize2d(x, (18, 22), method="nearest_neighbor"), w, padding=1
        ),
        *(plane, filters),
    )


def compilable():
    for dtype in FLOATS:
        yield from float_maps(dtype)
    for dtype in ["int8", "int32", "int64", "uint8", "uint16", "uint64"]:
        yield from integer_maps(dtype)
    for group in (other_maps, reductions, norms, products, convolutions, windows):
        yield from group()
    for group in (layouts, selections, creations, chains):
        yield from group()


def only_read():
    """These call TVM's runtime library once legalised, or else TVM cannot build them."""
    x, boxes = tensor(5, 7), tensor(1, 9, 6)
    yield case("sort", each("sort argsort"), x)
    yield case("topk", op.topk, x, k=3)
    yield case("ewise_fma", op.ewise_fma, x, x, x)
    regions = {"pooled_size": (3, 3), "spatial_scale": 1.0}
    yield case("roi_align", op.vision.roi_align, tensor(1, 2, 9, 9), tensor(2, 5), **regions)
    yield case("median", op.median, x, axis=1)
    yield case("unique", op.unique, x)
    yield case("nonzero", op.nonzero, x)
    yield case("dropout", nn.dropout, x)
    yield case("multinomial", op.multinomial_from_uniform, x, tensor(5, 1), indices(5, 1, high=5))
    yield case("valid_counts", op.vision.get_valid_counts, boxes)
    counts, order = fixed([9], "int32"), indices(1, 9, high=9, dtype="int32")
    yield case("suppression", op.vision.non_max_suppression, boxes, counts, order)


COMPILABLE = list(compilable())
ONLY_READ = list(only_read())
