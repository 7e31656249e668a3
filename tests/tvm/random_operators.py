"""Calls of operators with random attributes and sizes. Each maker takes a seeded `random.Random`.

Where TVM's own kernel refuses an attribute or is wrong, the maker says so and keeps clear of it."""

import tvm
from cases import SYMBOLS, fixed, indices, positive, tensor
from tvm import relax
from tvm.relax import op
from tvm.relax.op import image, nn, vision

MAKERS = []


def maker(function):
    """It gives an operator, its inputs, and its keywords."""
    MAKERS.append(function)
    return function


def flip(r):
    return r.random() < 0.5


def sizes(r, count, low=1, high=6):
    return [r.randint(low, high) for _ in range(count)]


def shape_of_rank(r, low=1, high=4):
    """It may have a symbol."""
    return [r.choice([1, 2, 3, 7, "n"]) for _ in range(r.randint(low, high))]


def signed(r, axis, rank):
    return axis - rank * flip(r)


def one_axis(r, shape):
    return r.randrange(-len(shape), len(shape))


def some_axes(r, rank):
    return [signed(r, axis, rank) for axis in r.sample(range(rank), r.randint(1, rank))]


def value_of(size):
    return SYMBOLS.get(size, size)


def laid_out(layout, usual, shape):
    return [shape[usual.index(letter)] for letter in layout]


@maker
def reduction(r):
    shape = shape_of_rank(r)
    name = r.choice(["sum", "prod", "max", "min", "mean", "variance", "std"])
    axis = r.choice([None, some_axes(r, len(shape)), some_axes(r, len(shape))])
    return (
        getattr(op, name),
        [tensor(*shape, low=0.8, high=1.2)],
        {"axis": axis, "keepdims": flip(r)},
    )


@maker
def extreme(r):
    shape = shape_of_rank(r)
    how = {"axis": r.choice([None, one_axis(r, shape)]), "keepdims": flip(r)}
    return r.choice([op.argmax, op.argmin]), [indices(*shape, high=4)], how


@maker
def scan(r):
    shape = shape_of_rank(r, high=3)
    how = {
        "axis": r.choice([None, r.randrange(len(shape))]),
        "exclusive": flip(r),
        "dtype": r.choice([None, "float64"]),
    }
    return r.choice([op.cumsum, op.cumprod]), [indices(*shape, low=-1, high=2)], how


@maker
def sort(r):
    shape = shape_of_rank(r)
    how = {"axis": one_axis(r, shape), "descending": flip(r)}
    if flip(r):
        return op.sort, [tensor(*shape)], how
    return op.argsort, [indices(*shape, high=4)], how | {"dtype": r.choice(["int32", "int64"])}


@maker
def top_k(r):
    shape = sizes(r, r.randint(1, 3), high=19)
    axis = one_axis(r, shape)
    return (
        op.topk,
        [indices(*shape, high=9, dtype="int32")],
        {
            "k": r.randint(1, shape[axis]),
            "axis": axis,
            "largest": flip(r),
            "ret_type": r.choice(["both", "values", "indices"]),
            "dtype": r.choice(["int32", "int64"]),
        },
    )


@maker
def median(r):
    shape = sizes(r, r.randint(2, 3), low=2)
    return op.median, [tensor(*shape)], {"axis": one_axis(r, shape), "keepdims": flip(r)}


@maker
def unique(r):
    shape = sizes(r, r.randint(1, 2), low=2)
    flags = {name: flip(r) for name in ["sorted", "return_index", "return_counts"]}
    axis = r.choice([None, one_axis(r, shape)])
    flags["return_inverse"] = flip(r) and (axis is not None or len(shape) == 1)
    return op.unique, [indices(*shape, high=2)], flags | {"axis": axis}


@maker
def nonzero(r):
    return op.nonzero, [indices(*shape_of_rank(r), high=r.randint(1, 3))], {}


@maker
def bucketize(r):
    bounds = fixed(sorted(sizes(r, r.randint(1, 9), high=8)))
    how = {"out_int32": flip(r), "right": flip(r)}
    return op.bucketize, [indices(*shape_of_rank(r), high=10), bounds], how


@maker
def softmax(r):
    shape = shape_of_rank(r)
    return r.choice([nn.softmax, nn.log_softmax]), [tensor(*shape)], {"axis": one_axis(r, shape)}


@maker
def norm(r):
    shape = [2, *sizes(r, 3, low=3)]  # TVM cannot build an rms_norm over all axes
    axes = list(range(r.randint(-3, -1), 0))
    weights = [tensor(*shape[axes[0] :])] * 2
    how = {"axes": axes, "epsilon": r.choice([1e-5, 0.5])}
    if flip(r):
        return nn.rms_norm, [tensor(*shape), weights[0]], how
    return nn.layer_norm, [tensor(*shape), *weights], how


@maker
def group_norm(r):
    groups, axis = r.randint(1, 3), r.choice([1, 3])
    shape = sizes(r, 4, low=2)
    shape[axis] = groups * r.randint(1, 3)
    how = {"num_groups": groups, "channel_axis": axis, "axes": [2, 4 - axis], "epsilon": 0.1}
    return nn.group_norm, [tensor(*shape), *[tensor(shape[axis])] * 2], how


@maker
def batch_norm(r):
    shape = sizes(r, r.randint(2, 4), low=2)
    axis = r.randrange(len(shape))
    how = {"axis": axis, "epsilon": 0.25, "center": flip(r), "scale": flip(r), "training": False}
    return nn.batch_norm, [tensor(*shape), *[positive(shape[axis])] * 4], how


@maker
def loss(r):
    rest = sizes(r, r.randint(0, 2))
    inputs = [tensor(9, 4, *rest), indices(9, *rest, high=4), positive(4)][: r.randint(2, 3)]
    how = {"reduction": r.choice(["mean", "sum", "none"]), "ignore_index": r.randint(-1, 3)}
    return nn.nll_loss, inputs, how


@maker
def matmul(r):
    rows, depth, columns = (r.choice([1, 5, 19, "m"]) for _ in range(3))
    batch = sizes(r, 2, high=3)
    a, b = ([r.choice([n, 1]) for n in batch][r.randint(0, 2) :] for _ in range(2))
    return op.matmul, [tensor(*a, rows, depth), tensor(*b, depth, columns)], {}


@maker
def attention(r):
    batch, rows, heads, depth, width = sizes(r, 5)
    columns = rows + r.randint(0, 4)
    inputs = [
        tensor(batch, rows, heads, depth),
        tensor(batch, columns, heads, depth),
        tensor(batch, columns, heads, width),
        tensor(batch, heads, rows, columns),
    ]
    how = {"causal_mask": r.choice([None, "TopLeft", "BottomRight"])}
    if flip(r):
        how["scale"] = tvm.tirx.FloatImm("float32", 0.75)
    return nn.attention, inputs[: r.randint(3, 4)], how


@maker
def convolution(r):
    rank, groups = r.randint(1, 3), r.randint(1, 3)
    space, depth = "DHW"[-rank:], r.randint(1, 3)
    data, weight = r.choice([("NC" + space, "OI" + space), (f"N{space}C", space + "IO")])
    groups = groups if data[1] == "C" else 1  # TVM refuses the rest
    x = [r.choice([1, "n"]), groups * depth, *sizes(r, rank, 5, 9)]
    w = [groups * r.randint(1, 5), depth, *sizes(r, rank, high=3)]
    inputs = [tensor(*laid_out(data, "NC" + space, x)), tensor(*laid_out(weight, "OI" + space, w))]
    return (
        getattr(nn, f"conv{rank}d"),
        inputs,
        {
            "strides": sizes(r, rank, high=3),
            "padding": sizes(r, 2 * rank, 0, 2),
            "dilation": sizes(r, rank, high=2),
            "groups": groups,
            "data_layout": data,
            "kernel_layout": weight,
        },
    )


@maker
def transposed_convolution(r):
    rank, groups = r.randint(1, 2), r.randint(1, 2)
    channels, strides = groups * r.randint(1, 3), sizes(r, rank, high=3)
    inputs = [
        tensor(2, channels, *sizes(r, rank, 3)),
        tensor(channels, r.randint(1, 5), *sizes(r, rank, 2, 4)),
    ]
    return (
        getattr(nn, f"conv{rank}d_transpose"),
        inputs,
        {
            "strides": strides,
            "padding": sizes(r, 2 * rank, 0, 1),
            "groups": groups,
            "output_padding": [r.randrange(stride) for stride in strides],
        },
    )


@maker
def pooling(r):
    rank, kind = r.randint(1, 3), r.choice(["max", "avg"])
    space = "DHW"[-rank:]
    layout = r.choice(["NC" + space, f"N{space}C"])
    x = tensor(*laid_out(layout, "NC" + space, [2, 3, *sizes(r, rank, 5, 9)]))
    how = {"pool_size": sizes(r, rank, 2, 3), "strides": sizes(r, rank, high=2), "layout": layout}
    if flip(r):  # TVM's last window may lie wholly in the padding, and its means miscount gaps
        how |= {"ceil_mode": True}
    else:
        how |= {"padding": sizes(r, 2 * rank, 0, 1)}
    how |= {"dilation": sizes(r, rank, high=2)} if kind == "max" else {"count_include_pad": flip(r)}
    return getattr(nn, f"{kind}_pool{rank}d"), [x], how


@maker
def adaptive_pooling(r):
    rank = r.randint(1, 3)
    x = tensor("n", 2, *sizes(r, rank, high=9))
    size = tuple(map(min, sizes(r, rank), x.shape[2:]))  # TVM is wrong where an axis is doubled
    return getattr(nn, f"adaptive_avg_pool{rank}d"), [x], {"output_size": size}


@maker
def resize(r):
    rank = r.randint(2, 3)
    space = "DHW"[-rank:]
    layout = r.choice(["NC" + space, f"N{space}C"])
    x = tensor(*laid_out(layout, "NC" + space, [2, 3, *sizes(r, rank, 2, 7)]))
    modes = "half_pixel align_corners asymmetric pytorch_half_pixel tf_half_pixel_for_nn"
    mode = r.choice(modes.split())
    # With these sizes, TVM's float32 steps are exact, so that a tie is a tie.
    size = [r.choice([2, 4, 8]) + (mode == "align_corners") for _ in space]
    return (
        getattr(image, f"resize{rank}d"),
        [x],
        {
            "size": size,
            "layout": layout,
            "coordinate_transformation_mode": mode,
            "method": r.choice(["nearest_neighbor", "linear", "cubic"][: 5 - rank]),
            "rounding_method": r.choice(
                ["round", "floor", "ceil", "round_prefer_floor", "round_prefer_ceil"]
            ),
            "cubic_alpha": r.choice([-0.5, -0.75]),
            "cubic_exclude": r.randint(0, 1),
        },
    )


@maker
def crop(r):
    roi = [r.uniform(-0.3, 0.4), r.uniform(0, 0.4), r.uniform(0.6, 1.3), r.uniform(0.6, 0.9)]
    return (
        image.resize2d,
        [tensor(1, 2, 7, 9)],
        {
            "size": sizes(r, 2, 2),
            "roi": roi,
            "extrapolation_value": 3.5,
            "coordinate_transformation_mode": "tf_crop_and_resize",
        },
    )


@maker
def grid_sample(r):
    inputs = [tensor(2, 3, *sizes(r, 2, 2)), tensor(2, 2, *sizes(r, 2), low=-1.6, high=1.6)]
    return (
        image.grid_sample,
        inputs,
        {
            "method": r.choice(["nearest", "bilinear", "bicubic"]),
            "align_corners": flip(r),
            "padding_mode": r.choice(["zeros", "border", "reflection"]),
        },
    )


@maker
def affine_grid(r):
    rank = r.randint(2, 3)
    how = {"size": sizes(r, rank, 2), "align_corners": flip(r)}
    return image.affine_grid, [tensor("n", rank, rank + 1)], how


@maker
def regions(r):
    corners = [
        [r.uniform(0, 9), r.uniform(0, 9), r.uniform(9, 25), r.uniform(9, 25)] for _ in "abc"
    ]
    rois = fixed([[r.randint(0, 1), *box] for box in corners], "float32")
    how = {"pooled_size": sizes(r, 2, high=4), "spatial_scale": r.choice([0.5, 1.0])}
    if r.random() < 0.3:
        return vision.roi_pool, [tensor(2, 3, 11, 13), rois], how
    return (
        vision.roi_align,
        [tensor(2, 7, 11, 13), rois],
        how
        | {
            "sample_ratio": r.choice([-1, 1, 2]),
            "aligned": flip(r),
            "mode": r.choice(["avg", "max"]),
            "layout": r.choice(["NCHW", "NHWC"]),
        },
    )


def detections(r, count):
    """Rows of class, score and box."""
    rows = [
        [r.randint(-1, 1), r.uniform(-0.2, 1), *(r.random() + (k > 1) for k in range(4))]
        for _ in range(2 * count)
    ]
    return fixed([rows[:count], rows[count:]], "float32")


@maker
def valid_counts(r):
    how = {"score_threshold": r.random(), "id_index": r.randint(-1, 0)}
    return vision.get_valid_counts, [detections(r, 9)], how


@maker
def suppression(r):
    inputs = [
        detections(r, 12),
        fixed(sizes(r, 2, 5, 12), "int32"),
        indices(2, 12, high=99, dtype="int32"),
    ]
    return (
        vision.non_max_suppression,
        inputs,
        {
            "max_output_size": r.choice([-1, 3]),
            "iou_threshold": r.uniform(0.2, 0.6),
            "force_suppress": flip(r),
            "top_k": r.choice([-1, 7]),
            "id_index": r.randint(-1, 0),
            "return_indices": flip(r),
            "invalid_to_bottom": flip(r),
            "soft_nms_sigma": r.choice([0.0, 0.5]),
            "score_threshold": 0.1,
        },
    )


@maker
def suppression_by_class(r):
    limits = [
        relax.const(r.randint(1, 9), "int64"),
        relax.const(r.uniform(0.05, 0.3), "float32"),
        relax.const(r.random(), "float32"),
    ]

    def select(boxes, scores):
        both = vision.all_class_non_max_suppression(boxes, scores, *limits)
        return [op.strided_slice(both[0], [0], [0], [3]), both[1]]

    return select, [tensor(2, 15, 4), tensor(2, 3, 15)], {}


@maker
def multibox(r):
    return (
        vision.multibox_transform_loc,
        [tensor(2, 3, 5), tensor(2, 20), positive(1, 5, 4)],
        {
            "clip": flip(r),
            "threshold": r.uniform(0, 0.4),
            "keep_background": flip(r),
            "variances": [r.random() for _ in range(4)],
        },
    )


@maker
def strided_slice(r):
    shape = sizes(r, 3, high=9)
    axes = r.sample(range(3), r.randint(1, 3))
    limits = [sorted(sizes(r, 2, 0, shape[axis] - 1)) for axis in axes]
    steps = [r.choice([1, 2, 3, -1, -2]) for _ in axes]
    ends = [
        (a, b + 9 * flip(r) + 1) if s > 0 else (b, a - shape[axis] - 1)
        for (a, b), s, axis in zip(limits, steps, axes, strict=True)
    ]
    begin, end = map(list, zip(*ends, strict=True))
    how = {"axes": axes, "begin": begin, "end": end, "strides": steps}
    return op.strided_slice, [tensor(*shape)], how


@maker
def take(r):
    shape, mode = shape_of_rank(r), r.choice(["fast", "clip", "wrap", "nan"])
    axis = r.randrange(len(shape))
    low, high = (0, value_of(shape[axis])) if mode == "fast" else (-9, 9)
    at = indices(*sizes(r, r.randint(0, 2)), low=low, high=high)
    return op.take, [tensor(*shape), at], {"axis": signed(r, axis, len(shape)), "mode": mode}


@maker
def scatter(r):
    shape = sizes(r, r.randint(1, 3))
    axis = one_axis(r, shape)
    at = indices(*shape, low=-shape[axis], high=shape[axis])
    how = {"axis": axis, "reduction": r.choice(["update", "add", "mul", "max", "min"])}
    return op.scatter_elements, [tensor(*shape), at, tensor(*shape)], how


@maker
def pad(r):
    shape = sizes(r, r.randint(1, 3), 4)
    return (
        nn.pad,
        [tensor(*shape)],
        {
            "pad_width": sizes(r, 2 * len(shape), 0, 3),
            "pad_value": r.random(),
            "pad_mode": r.choice(["constant", "reflect", "replicate", "circular"]),
        },
    )


@maker
def rearrangement(r):
    shape = shape_of_rank(r, 2)
    rank, axis = len(shape), one_axis(r, shape)
    function, how = r.choice(
        [
            (op.permute_dims, {"axes": [signed(r, k, rank) for k in r.sample(range(rank), rank)]}),
            (op.expand_dims, {"axis": some_axes(r, 2)[:1]}),
            (op.flip, {"axis": axis}),
            (op.tile, {"repeats": sizes(r, r.randint(1, 4), high=3)}),
            (op.repeat, {"repeats": r.randint(1, 3), "axis": r.choice([None, axis])}),
            (op.tril, {"k": r.randint(-3, 3)}),
            (op.triu, {"k": r.randint(-3, 3)}),
            (lambda x: op.concat([x, -x, x], axis), {}),
            (lambda x: op.stack([x, -x], axis), {}),
        ]
    )
    return function, [tensor(*shape)], how


@maker
def quantisation(r):
    shape, dtype = sizes(r, 3), r.choice(["int8", "uint8", "int16"])
    axis = one_axis(r, shape)
    each = [positive(shape[axis]), indices(shape[axis], high=9, dtype="int8")]
    if flip(r):
        return (
            op.quantize,
            [tensor(*shape, low=-300, high=300), *each],
            {"axis": axis, "out_dtype": dtype},
        )
    return op.dequantize, [indices(*shape, high=127, dtype=dtype), *each], {"axis": axis}


@maker
def one_hot(r):
    shape = sizes(r, r.randint(1, 3))
    return (
        op.one_hot,
        [indices(*shape, low=-1, high=6)],
        {
            "on_value": 3.0,
            "off_value": r.random(),
            "depth": r.randint(1, 6),
            "axis": r.randint(-1, len(shape)),
        },
    )
