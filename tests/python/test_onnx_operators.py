"""Seeded cases of each family of ONNX's operators, against its reference or ONNX Runtime."""

import numpy as np
import pytest
from onnx import TensorProto, helper
from onnx_graphs import FLOATS, NUMBERS, SIGNED, UNSIGNED, Fixed, Graph, Stored, by_runtime

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def given(**attributes):
    return {name: value for name, value in attributes.items() if value is not None}


def test_functions_of_one_element():
    g = Graph("unary", 29)
    plain = """Abs Neg Sign Floor Ceil Round Reciprocal Sqrt Exp Expm1 Log Log1p Sin Cos Tan Asin
        Acos Atan Sinh Cosh Tanh Asinh Acosh Atanh Erf Sigmoid Relu IsNaN Softplus Identity"""
    for name in plain.split():
        g.add(name, g.tensor(g.shape(1), g.pick(*FLOATS), special=True))
    activations = {
        "LeakyRelu": "alpha",
        "ThresholdedRelu": "alpha",
        "Elu": "alpha",
        "Celu": "alpha",
        "Selu": "alpha gamma",
        "HardSigmoid": "alpha beta",
        "Shrink": "bias lambd",
        "Swish": "alpha",
        **dict.fromkeys(["HardSwish", "Softsign", "Mish", "Gelu"], ""),
    }
    for name, attributes in activations.items():
        chosen = {each: g.pick(None, 0.25, 1.5) for each in attributes.split()}
        g.add(name, g.tensor(g.shape(1), g.pick(*FLOATS)), **given(**chosen))
    g.add("Gelu", g.tensor([7]), approximate="tanh")
    for positive, negative in (0, 0), (0, 1), (1, 0), (1, 1):
        x = g.tensor([17], special=True)
        g.add("IsInf", x, detect_positive=positive, detect_negative=negative)
    for _ in range(8):
        to = helper.np_dtype_to_tensor_dtype(np.dtype(g.pick("bool", *NUMBERS)))
        g.add("Cast", abs(g.tensor(g.shape(1), g.pick("bool", *NUMBERS))), to=to)
    g.check()


@pytest.mark.parametrize("wrap", [lambda x: x, Stored], ids=["computed", "stored"])
def test_broadcasting(wrap):
    """Small stored integers are folded."""
    g = Graph("binary", 29)

    def operands(*dtypes, special=True):
        shape, dtype = g.shape(), g.pick(*dtypes)
        return [g.tensor(g.part_of(shape), dtype, special) for _ in range(2)]

    names = "Add Sub Mul Max Min Equal Less LessOrEqual Greater GreaterOrEqual"
    for name in names.split() * 2:
        g.add(name, *map(wrap, operands(*NUMBERS)))
    for name, attributes in [("Div", {}), ("Mod", {}), ("Mod", {"fmod": 1})] * 3:
        a, b = operands(*NUMBERS, special=False)
        g.add(name, wrap(a), wrap(np.where(b == 0, b.dtype.type(3), b)), **attributes)
    for name in "And", "Or", "Xor":
        g.add(name, *map(wrap, operands("bool")))
        g.add(f"Bitwise{name}", *map(wrap, operands(*SIGNED, *UNSIGNED)))
    for direction in ["LEFT", "RIGHT"] * 2:
        g.add("BitShift", *map(wrap, operands(*SIGNED, *UNSIGNED)), direction=direction)
    for _ in range(3):
        a, b = operands(*NUMBERS)
        g.add("Where", wrap(g.tensor(g.part_of(list(a.shape)), "bool")), wrap(a), wrap(b))
        low, high = (g.pick(None, wrap(np.array(n, a.dtype))) for n in (1, 3))
        g.add("Clip", wrap(a), low, high)
        g.add(g.pick("Sum", "Mean"), *(wrap(g.tensor([2, 3])) for _ in range(g.between(1, 3))))
        exponent = np.array(g.pick(0, 1, 2, 3), g.pick("int32", "int64", "float32"))
        g.add(
            "Pow", wrap(g.tensor(g.shape(1), g.pick("float32", "int32", "int64"))), wrap(exponent)
        )
    g.check()


def test_shapes():
    g = Graph("shapes", 28)
    for _ in range(5):
        x = g.tensor(g.shape(1, 4), g.pick("bool", *NUMBERS))
        rank, full = x.ndim, g.tensor(g.shape(2, 4, least=1))
        g.add("Shape", x, start=g.between(-5, 5), **given(end=g.pick(None, g.between(-5, 5))))
        g.add("Size", x)
        g.add("Flatten", full, axis=g.between(-full.ndim, full.ndim))
        g.add("Transpose", x, **given(perm=g.pick(None, g.rng.permutation(rank).tolist())))
        g.add("Reshape", full, g.setting(g.pick([0, -1], [-1], [1, -1, 1], [full.size, 1])))
        g.add("Reshape", x, g.setting(x.shape[::-1]), allowzero=1)
        added = g.axes(rank + 2, 2)
        g.add("Unsqueeze", x, g.setting(added))
        g.add("Squeeze", np.expand_dims(x, added), g.setting(added))
        g.add("Expand", g.tensor(g.part_of(list(x.shape))), g.setting(g.part_of(list(x.shape))))
        g.add("Tile", x, g.setting(g.between(0, 2, rank)))
        g.add("Trilu", full, g.pick(None, g.setting(g.between(-3, 3))), upper=g.pick(0, 1))
        axis = g.axis(rank)
        g.add("Concat", x, x.take([], axis), x, axis=axis)
        first = g.between(0, x.shape[axis])
        g.add("Split", x, g.setting([first, x.shape[axis] - first]), axis=axis, outputs=2)
    g.add("Split", g.tensor([2, 7]), axis=-1, num_outputs=3, outputs=3)
    for mode in "DCR", "CRD":
        g.add("DepthToSpace", g.tensor([2, 8, 1, 3]), blocksize=2, mode=mode)
        g.add("SpaceToDepth", g.tensor([2, 2, 4, 6]), blocksize=2, mode=mode)
    g.add("ReverseSequence", g.tensor([4, 2, 3]), np.array([3, 1]))
    g.add("CenterCropPad", g.tensor([5, 2, 8]), g.setting([3, 8]), axes=[-1, 0])
    g.check()


def test_slices_and_padding():
    g = Graph("slices", 21, by_runtime)
    far = np.iinfo("int64")
    for _ in range(24):
        x = g.tensor(g.shape(1), g.pick("float32", "int64", "uint8"))
        axes = g.axes(x.ndim, g.between(1, x.ndim))
        steps = [g.pick(1, 1, 2, -1, -3) for _ in axes]
        starts = [g.pick(g.between(-7, 7), -1, 0, far.max, far.min) for _ in axes]
        ends = [g.pick(g.between(-7, 7), far.max if step > 0 else far.min) for step in steps]
        g.add("Slice", x, *map(g.setting, (starts, ends, axes, steps)))
    for mode in ["constant", "reflect", "edge", "wrap"] * 3:
        x = g.tensor(g.shape(1, least=4), g.pick("float32", "int32"))
        axes = g.axes(x.ndim, g.between(1, x.ndim))
        pads = g.between(0 if mode == "wrap" else -1, 1 if mode == "reflect" else 3, 2 * len(axes))
        fill = g.pick(None, g.setting(7, x.dtype))
        g.add("Pad", x, g.setting(pads), fill, g.setting(axes), mode=mode)
    g.check()


def test_making_tensors():
    g = Graph("creation", 22)
    for _ in range(4):
        dtype = g.pick("int32", "int64", "float32", "float64")
        limits = g.between(-5, 5), g.between(-5, 9), g.pick(1, 2, -1, -3)
        g.add("Range", *(g.setting(each, dtype) for each in limits))
        value = helper.make_tensor("value", g.pick(TensorProto.INT8, TensorProto.FLOAT16), [1], [3])
        g.add("ConstantOfShape", g.setting(g.shape(1)), **given(value=g.pick(None, value)))
        g.add(
            "EyeLike", g.tensor(g.shape(2, 2)), k=g.between(-2, 2), **given(dtype=g.pick(None, 7))
        )
        indices = g.tensor(g.shape(1), g.pick("int64", "int32"))
        values = g.setting([2, 5], g.pick("float32", "int32"))
        g.add("OneHot", indices, g.setting(6), values, axis=g.axis(indices.ndim + 1))
    for name in "HannWindow", "HammingWindow", "BlackmanWindow":
        g.add(name, g.setting(g.between(2, 12)), periodic=g.pick(0, 1))
    g.check()


def test_indexing():
    g = Graph("indexing", 21, by_runtime)
    for _ in range(5):
        x = g.tensor(g.shape(1, least=1), g.pick("float32", "int32", "int64"))
        axis = g.axis(x.ndim)
        size, kind = x.shape[axis], g.pick("int32", "int64")
        anywhere = np.array(g.rng.integers(-size, size, g.shape(0, 2)), kind)
        g.add("Gather", x, g.pick(anywhere, Stored(anywhere)), axis=axis)
        indices = g.rng.integers(-size, size, x.shape).astype(kind)
        g.add("GatherElements", x, indices, axis=axis)
        reduction = g.pick("add", "mul", "max", "min")
        g.add("ScatterElements", x, indices, x // 2, axis=axis, reduction=reduction)
        rows = (g.rng.permutation(len(x))[:2] - g.pick(0, len(x)))[:, None]
        g.add("GatherND", x, Fixed(rows))
        updates = g.tensor([len(rows), *x.shape[1:]], x.dtype)
        g.add("ScatterND", x, Fixed(rows), updates, reduction=g.pick("none", reduction))
        g.add("Compress", x, g.tensor([size], "bool"), **given(axis=g.pick(None, axis)))
        g.add("NonZero", g.tensor(g.shape(1), g.pick("bool", "float32"), special=True))
        count = g.setting([g.between(1, size)])
        g.add("TopK", x, count, axis=axis, largest=g.pick(0, 1), outputs=2)
    for attributes in {}, {"sorted": 0}, {"axis": -1}:
        g.add("Unique", g.tensor([2, 9], "int64") // 4, outputs=4, **attributes)
    g.check()


@pytest.mark.parametrize("opset", [11, 20])
def test_reductions(opset):
    g = Graph("reductions", opset)
    names = "Sum Prod Max Min Mean L1 L2 SumSquare LogSum LogSumExp"
    for name in names.split() * 2:
        is_exact = name in ("Sum", "Max", "Min", "L1")
        dtype = g.pick("float32", "float64", *["int32", "int64"] * is_exact)
        x = g.tensor(g.shape(1, least=int(opset < 18 or name == "Mean")), dtype, is_exact)
        x = abs(x) if name == "LogSum" else x
        axes, keeps = g.pick(None, *[g.axes(x.ndim, g.between(1, x.ndim))] * 3), g.pick(0, 1)
        if opset < 18:
            g.add(f"Reduce{name}", x, keepdims=keeps, **given(axes=axes))
        else:
            flags = {"keepdims": keeps, "noop_with_empty_axes": g.pick(0, 1)}
            g.add(f"Reduce{name}", x, axes and g.setting(axes), **flags)
    for name in ["ArgMax", "ArgMin"] * 3:
        x = g.tensor(g.shape(1, least=1), g.pick("float32", "int8"))
        last = {"select_last_index": g.pick(0, 1)} if opset > 11 else {}
        g.add(name, x, axis=g.axis(x.ndim), keepdims=g.pick(0, 1), **last)
        flags = {"exclusive": g.pick(0, 1), "reverse": g.pick(0, 1)}
        g.add("CumSum", x.astype("float32"), g.setting(g.axis(x.ndim)), oracle=by_runtime, **flags)
    for name in ["Softmax", "LogSoftmax", "Hardmax"] * 2:
        x = g.tensor(g.shape(2, least=1))
        g.add(name, x, oracle=by_runtime, **given(axis=g.pick(None, g.axis(x.ndim))))
    g.check()


def test_norms_and_losses():
    g = Graph("norms", 23)
    for _ in range(3):
        x = g.tensor(g.shape(3, 4, least=2))
        axis, epsilon = g.axis(x.ndim), g.pick(1e-5, 0.1)
        scale, bias = (g.tensor(x.shape[axis:]) for _ in range(2))
        rows = {"axis": axis, "epsilon": epsilon}
        g.add("LayerNormalization", x, scale, g.pick(None, bias), outputs=g.pick(1, 3), **rows)
        g.add("RMSNormalization", x, scale, **rows)
        scale, bias, mean, variance = (abs(g.tensor(x.shape[1:2])) for _ in range(4))
        g.add("BatchNormalization", x, scale, bias, mean, variance, epsilon=epsilon)
        g.add("InstanceNormalization", x, scale, bias, epsilon=epsilon)
        image, scale = g.tensor([2, 6, 3, 2]), g.tensor([6])
        groups = g.pick(1, 2, 6)
        g.add("GroupNormalization", image, scale, -scale, num_groups=groups, oracle=by_runtime)
        g.add("LRN", image, size=g.between(1, 4), alpha=0.5, beta=0.6, bias=2.0)
        g.add("LpNormalization", x, axis=g.pick(1, -1), p=g.pick(1, 2))
        labels = g.rng.integers(0, x.shape[1], x.shape[:1] + x.shape[2:])
        for name in "NegativeLogLikelihoodLoss", "SoftmaxCrossEntropyLoss":
            options = given(reduction=g.pick("none", "sum", "mean"), ignore_index=g.pick(None, 1))
            g.add(name, x, labels, *g.pick([], [variance]), **options)
    x, row = g.tensor([2, 3, 8]), g.tensor([8])
    fused = {"oracle": by_runtime, "outputs": [1, 0, 0, 1], "epsilon": 1e-3}
    g.add("com.microsoft.SkipLayerNormalization", x, x[0], row, -row, row / 2, **fused)
    g.add("com.microsoft.SkipSimplifiedLayerNormalization", x, x * x, row, **fused)
    ids, tables = g.rng.integers(0, 2, (3, 2, 4), "int32"), map(Stored, g.tensor([3, 5, 8]))
    inputs = *ids[:2], *tables, Stored(row), Stored(-row), -np.sort(-ids[2])
    g.add("com.microsoft.EmbedLayerNormalization", *inputs, oracle=by_runtime, outputs=3)
    g.add("SimplifiedLayerNormalization", x, row, oracle=by_runtime, axis=-1)
    for name, inputs in ("Gelu", []), ("BiasGelu", [row]), ("FastGelu", [row]), ("QuickGelu", []):
        g.add(f"com.microsoft.{name}", x, *inputs, oracle=by_runtime)
    g.check()


def test_products():
    g = Graph("products", 22)
    for _ in range(6):
        (m, k, n), batch, dtype = g.shape(3, 3), g.shape(0, 2), g.pick(*FLOATS, "int32")
        a = g.tensor(g.pick([k], [*g.part_of(batch), m, k]), dtype)
        b = g.tensor(g.pick([k], [*g.part_of(batch), k, n]), dtype)
        g.add("MatMul", a, g.pick(b, Stored(b)))
        a, b, flips = g.tensor([m, k]), g.tensor([k, n]), g.between(0, 1, 2)
        g.add(
            "Gemm",
            a.T.copy() if flips[0] else a,
            b.T.copy() if flips[1] else b,
            g.pick(None, g.tensor(g.part_of([m, n]))),
            transA=flips[0],
            transB=flips[1],
            alpha=g.pick(1.0, 0.5),
            beta=g.pick(1.0, 0.0, -2.0),
        )
    g.add("Einsum", g.tensor([2, 3, 4]), g.tensor([4, 5]), equation="...ij,jk->...ki")
    g.add("Det", g.tensor([2, 3, 3]))
    g.check()


def window(g, rank):
    size = g.between(1, 3, rank)
    attributes = {"kernel_shape": size, "strides": g.between(1, 3, rank)}
    if g.pick(True, False):
        return attributes | {"auto_pad": g.pick("VALID", "SAME_UPPER", "SAME_LOWER")}
    pads = [g.between(0, k - 1) for k in size * 2]
    return attributes | {"pads": pads, "dilations": g.between(1, 2, rank)}


def test_convolutions_and_pooling():
    g = Graph("windows", 22, by_runtime)
    for rank in 1, 2, 3, 1, 2, 2:
        groups, (depth, filters) = g.pick(1, 2), g.between(1, 3, 2)
        x = g.tensor([g.pick(1, 2), groups * depth, *g.between(5, 8, rank)])
        bias, options = g.pick(None, g.tensor([groups * filters])), window(g, rank)
        w = g.tensor([groups * filters, depth, *options["kernel_shape"]])
        g.add("Conv", x, g.pick(Fixed, Stored)(w), bias, group=groups, **options)
        options = window(g, rank)
        if "pads" in options:
            options["output_padding"] = [g.between(0, step - 1) for step in options["strides"]]
        else:  # where a stride is past the window, ONNX Runtime gives less than the text says
            options["strides"] = list(map(min, options["strides"], options["kernel_shape"]))
        w = g.tensor([groups * depth, filters, *options["kernel_shape"]])
        g.add("ConvTranspose", x, Stored(w), bias, group=groups, **options)
        for name in "MaxPool", "AveragePool", "LpPool":
            options = window(g, rank)
            if "pads" in options:
                options["ceil_mode"] = g.pick(0, 1)
            else:  # and there it pads by less than nothing
                options["strides"] = list(map(min, options["strides"], options["kernel_shape"]))
            options |= {
                "MaxPool": {"storage_order": g.pick(0, 1), "outputs": g.pick(1, 2)},
                "AveragePool": {"count_include_pad": g.pick(0, 1)},
                "LpPool": {"p": g.pick(1, 2, 3)},
            }[name]
            g.add(name, x, **options)
        g.add(g.pick("GlobalMaxPool", "GlobalAveragePool"), x)
    g.check()


def test_images_and_signals():
    g = Graph("images", 20)
    maps = "half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners", "asymmetric"
    for mode in ["nearest", "linear", "cubic"] * 3:
        x = g.tensor([1, 2, *g.between(3, 6, 2)])
        options = {"mode": mode, "coordinate_transformation_mode": g.pick(*maps), "axes": [2, 3]}
        if mode == "nearest":  # where a tie depends on how the reference rounds, it proves nothing
            options["coordinate_transformation_mode"] = g.pick(*maps[2:])
            options["nearest_mode"] = g.pick("round_prefer_floor", "round_prefer_ceil", "floor")
        else:
            options |= {"antialias": g.pick(0, 1), "exclude_outside": g.pick(0, 1)}
        scales = g.setting([g.pick(0.75, 1.0, 2.0), g.pick(1.5, 2.0)], "float32")
        g.add("Resize", x, None, *g.pick([scales], [None, g.setting([4, 8])]), **options)
        options = {"padding_mode": g.pick("zeros", "border", "reflection"), "mode": mode}
        if mode == "cubic":  # the reference clamps the location to the border, and not each tap
            options["oracle"] = by_runtime
        g.add("GridSample", x, Fixed(g.tensor([1, 2, 3, 2])), align_corners=g.pick(0, 1), **options)
    boxes = np.sort(g.rng.random((1, 9, 2, 2), "float32") * 6, 2).reshape(1, 9, 4)
    limits = g.setting([4]), g.setting([0.3], "float32"), g.setting([-0.5], "float32")
    g.add("NonMaxSuppression", boxes, g.tensor([1, 2, 9]), *limits, oracle=by_runtime)
    for mode in "half_pixel", "output_half_pixel":
        options = {"output_height": 2, "output_width": 3, "coordinate_transformation_mode": mode}
        batches = g.rng.integers(0, 2, 9)
        g.add("RoiAlign", g.tensor([2, 2, 6, 7]), boxes[0], batches, oracle=by_runtime, **options)
    for inverse in 0, 1:
        length = g.pick(None, g.setting(5))
        g.add(
            "DFT", Fixed(g.tensor([2, 3, 6, 2])), length, g.setting(g.pick(1, -2)), inverse=inverse
        )
    g.add("STFT", Fixed(g.tensor([2, 24, 1])), g.setting(3), g.tensor([8]), oracle=by_runtime)
    g.check()


def test_old_opsets():
    g = Graph("old", 9, by_runtime)
    x = g.tensor([1, 2, 4, 6])
    g.add("Slice", x, starts=[1, -3], ends=[99, -1], axes=[2, 3])
    g.add("Pad", x, pads=[0, 0, 1, 2, 0, 0, 0, 1], value=2.0)
    g.add("Clip", x, min=-0.5)
    g.add("Split", x, axis=-1, split=[1, 5], outputs=2)
    g.add("Unsqueeze", x, axes=[0, 3])
    g.add("Squeeze", x, axes=[0])
    g.add("TopK", x, k=2, outputs=2)
    g.add("Dropout", x, ratio=0.3)
    for mode in "nearest", "linear":
        g.add("Upsample", x, g.setting([1, 1, 2, 1.5], "float32"), mode=mode)
    g.check()
    g = Graph("less old", 10, by_runtime)
    for wrap in Stored, Fixed:
        for mode in "nearest", "linear":
            g.add("Resize", x, wrap(np.float32([1, 1, 2, 0.6])), mode=mode)
    g.check()


def test_recurrent_layers():
    g = Graph("recurrent", 22, by_runtime)
    for name, gates in [("RNN", 1), ("GRU", 3), ("LSTM", 4)] * 2:
        direction = g.pick("forward", "reverse", "bidirectional")
        sides, (steps, batch, width, hidden) = 1 + (direction[0] == "b"), g.between(1, 4, 4)
        weights = [Stored(g.tensor([sides, gates * hidden, n]) / 2) for n in (width, hidden)]
        optional = [
            Stored(g.tensor([sides, 2 * gates * hidden])),
            g.rng.integers(1, steps + 1, batch, "int32"),
            g.tensor([sides, batch, hidden]),
        ]
        options = given(direction=direction, hidden_size=hidden, clip=g.pick(None, 0.8))
        if name == "LSTM":
            optional += [g.tensor([sides, batch, hidden]), Stored(g.tensor([sides, 3 * hidden]))]
        if name == "GRU":
            options["linear_before_reset"] = g.pick(0, 1)
        inputs = [g.tensor([steps, batch, width]), *weights, *(g.pick(None, x) for x in optional)]
        g.add(name, *inputs, outputs=2 + (name == "LSTM"), **options)
    g.check()


def test_attention():
    g = Graph("attention", 25)
    for _ in range(8):
        batch, shared, rows, columns, held = g.between(1, 3, 5)
        heads, past = shared * g.pick(1, 2), g.pick(True, False)
        q, k = g.tensor([batch, heads, rows, 4]), g.tensor([batch, shared, columns, 4])
        v = g.tensor([batch, shared, columns, 3])
        cache = [g.tensor([batch, shared, held, n]) if past else None for n in (4, 3)]
        shape = [*g.part_of([batch, heads]), rows, columns + held * past]
        mask = g.pick(None, g.tensor(shape), g.tensor(shape, "bool"))
        valid = None if past else g.pick(None, g.rng.integers(1, columns + 1, batch))
        options = given(
            is_causal=g.pick(0, 1),
            scale=g.pick(None, 0.3),
            softcap=g.pick(None, 2.0),
            left_window_size=g.pick(None, 1),
        )
        g.add("Attention", q, k, v, mask, *cache, valid, outputs=3 if past else 1, **options)
    for interleaved, turned in (0, 0), (1, 0), (0, 4), (1, 4):
        x, tables = g.tensor([2, 3, 5, 8]), [Stored(g.tensor([9, turned // 2 or 4])) for _ in "cs"]
        options = {"interleaved": interleaved, "rotary_embedding_dim": turned, "num_heads": 3}
        positions = g.rng.integers(0, 9, (2, 5))
        g.add("RotaryEmbedding", x, *tables, positions, **options)
        x, positions = g.pick(x, x.reshape(2, 5, 24)), g.pick(positions, np.array([2]))
        g.add("com.microsoft.RotaryEmbedding", x, positions, *tables, oracle=by_runtime, **options)
    g.check()


def test_onnx_runtimes_attention():
    g = Graph("fused", 21, by_runtime)
    for _ in range(5):
        (batch, rows, held), past = g.between(1, 3, 3), g.pick(True, False)
        total = rows + held * past
        lengths = g.rng.integers(1, total + 1, batch, "int32")
        mask = g.pick(None, lengths, (np.arange(total) < lengths[:, None]).astype("int32"))
        x, bias = g.tensor([batch, rows, 8]), Stored(g.tensor([24]))
        added = g.pick(None, g.tensor([g.pick(1, batch), 2, rows, total]))
        cache = g.tensor([2, batch, 2, held, 4]) if past else None
        options = given(num_heads=2, unidirectional=g.pick(0, 1), scale=g.pick(None, 0.3))
        inputs = x, Stored(g.tensor([8, 24])), bias, mask, cache, None if past else added
        g.add("com.microsoft.Attention", *inputs, outputs=1 + past, **options)
        inputs = x, g.tensor(x.shape), g.tensor(x.shape), g.pick(None, bias), mask, added
        cache = list(cache) if past else []
        g.add("com.microsoft.MultiHeadAttention", *inputs, *cache, outputs=1 + 2 * past, **options)
    for batch, rows, held in (2, 3, 0), (2, 1, 4), (1, 2, 3), (2, 3, 0), (2, 1, 4), (1, 3, 2):
        q, k, v = (g.tensor([batch, rows, heads * 16]) for heads in (4, 2, 2))
        inputs = g.pick([q, k, v], [np.concatenate([q, k, v], 2), None, None])
        inputs += [g.tensor([batch, 2, held, 16]) for _ in "kv"]
        lasts = np.int32([held + rows - 1, held + rows - 1 - 2 * bool(held)][:batch])
        inputs += [lasts, np.array(held + rows, "int32")]
        options = given(softcap=g.pick(None, 2.0), local_window_size=g.pick(None, 2))
        if g.pick(True, True, False):
            inputs += [Stored(g.tensor([8, 8])) for _ in "cs"]
            inputs += [g.pick(None, g.rng.integers(0, 4, (batch, 1)) + np.arange(rows))]
            inputs += [None, g.pick(None, g.tensor([4]))]
            options |= {"do_rotary": 1, "rotary_interleaved": g.pick(0, 1)}
        options |= {"num_heads": 4, "kv_num_heads": 2, "outputs": 3}
        g.add("com.microsoft.GroupQueryAttention", *inputs, **options)
    g.check()


def test_quantisation():
    g = Graph("quantised", 21)

    def codes(shape, dtype):
        return np.asarray(g.rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape), dtype)

    def scales(shape):
        return np.asarray(g.rng.uniform(0.01, 0.05, shape), "float32")

    for _ in range(6):
        x, dtype = g.tensor(g.shape(2, least=2)) * 3, g.pick("int8", "uint8", "int16", "uint16")
        axis, block = g.axis(x.ndim), g.pick(0, 0, 2)
        blocks = list(x.shape)
        blocks[axis] = (blocks[axis] + 1) // 2
        shape = blocks if block else g.pick([], [x.shape[axis]])
        parameters = Stored(scales(shape)), Stored(codes(shape, dtype))
        g.add("QuantizeLinear", x, *parameters, axis=axis, block_size=block)
        g.add("DequantizeLinear", codes(x.shape, dtype), *parameters, axis=axis, block_size=block)
    for x in g.tensor([3, 5]), abs(g.tensor([4])), np.zeros(3, "float32"):
        g.add("DynamicQuantizeLinear", x, outputs=3)
    for dtype in "uint8", "int8":
        a, b = codes([2, 3, 5], dtype), Stored(codes([5, 4], dtype))
        zeros = Stored(codes([], dtype)), Stored(codes(g.pick([], [4]), dtype))
        g.add("MatMulInteger", a, b, *zeros)
        step, out = Stored(scales([])), Stored(scales([]) * 9)
        g.add("QLinearMatMul", a, step, zeros[0], b, step, zeros[0], out, zeros[0])
        x, w = codes([1, 2, 5, 4], dtype), Stored(codes([3, 2, 2, 2], dtype))
        g.add("ConvInteger", x, w, zeros[0], zeros[0], pads=[1, 0, 1, 1])
        inputs = x, step, zeros[0], w, Stored(scales([3])), Stored(codes([3], dtype)), out, zeros[0]
        g.add("QLinearConv", *inputs, Stored(codes([3], "int8").astype("int32")), strides=[2, 1])
    for bits, depth in (4, 64), (4, 40), (8, 32), (2, 64):
        blocks = -(-depth // 16)
        zeros = g.pick(None, Stored(codes([5, -(-blocks * bits // 8)], "uint8")))
        weights = Stored(codes([5, blocks, 2 * bits], "uint8")), Stored(scales([5, blocks])), zeros
        options = {"K": depth, "N": 5, "bits": bits, "block_size": 16, "oracle": by_runtime}
        bias = g.pick(None, Stored(g.tensor([5])))
        g.add("com.microsoft.MatMulNBits", g.tensor([2, 3, depth]), *weights, None, bias, **options)
    for element in TensorProto.INT4, TensorProto.UINT4:
        dtype = helper.tensor_dtype_to_np_dtype(element)
        table, zeros = (Stored(g.rng.integers(0, 16, [5, n]).astype(dtype)) for n in (48, 3))
        steps, indices = Stored(scales([5, 3])), g.rng.integers(-5, 5, (2, 3))
        g.add("DequantizeLinear", table, steps, zeros, block_size=16)
        inputs = table, indices, steps, g.pick(None, zeros)
        g.add("com.microsoft.GatherBlockQuantized", *inputs, block_size=16, oracle=by_runtime)
    for zeros in None, Stored(codes([5, 2], "uint8")):
        inputs = Stored(codes([5, 24], "uint8")), indices, steps, zeros
        g.add("com.microsoft.GatherBlockQuantized", *inputs, block_size=16, oracle=by_runtime)
    g.check()
