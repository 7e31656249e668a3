"""Each family of operators against PyTorch, with seeded attributes.

A family yields cases: functions of a pool of tensors, whose first axis is symbolic. Its cases are
compiled as one module, which then runs at several sizes, on plain numbers and on special ones.
The environment's TEST_TARGET may choose another target than the CPU.
"""

import itertools
import os
import random
from functools import partial

import pytest
import torch
from torch import nn
from torch.export import Dim
from torch.nn import functional as nnf
from torch.testing import assert_close
from torchvision import ops

import relaxjit

TARGET = os.getenv("TEST_TARGET", "cpu")
FLOATS = torch.float32, torch.float16, torch.bfloat16, torch.float64
INTEGERS = torch.int64, torch.int32, torch.int8, torch.uint8
ANY = *FLOATS, *INTEGERS, torch.bool
SHAPE = 4, 6, 5  # after the first axis
TOLERANCES = {torch.float16: 4e-3, torch.bfloat16: 3e-2, torch.float64: 1e-9}
SPECIAL = torch.tensor([torch.nan, torch.inf, -torch.inf, 0, 1, -1])


def make_pool(rows, has_special):
    """Two tensors of each dtype."""

    def make(dtype):
        if dtype not in FLOATS:
            return torch.randint(
                -9 * dtype.is_signed, 2 if dtype == torch.bool else 9, (rows, *SHAPE)
            ).to(dtype)
        x = torch.randn(rows, *SHAPE, dtype=torch.float64) * 2
        special = SPECIAL[torch.randint(len(SPECIAL), x.shape)]
        return torch.where(torch.rand(x.shape) < 0.1 * has_special, special, x).to(dtype)

    return [make(dtype) for _ in range(2) for dtype in ANY]


class Case:
    def __init__(self, function, *dtypes, **options):
        self.function, self.dtypes, self.options = function, dtypes or (torch.float32,), options

    def __call__(self, pool):
        tensors = [
            pool[ANY.index(dtype) + len(ANY) * (i % 2)] for i, dtype in enumerate(self.dtypes)
        ]
        return self.function(*tensors, **self.options)

    def __str__(self):
        code = getattr(self.function, "__code__", None)
        name = (
            f"line {code.co_firstlineno}"
            if code and code.co_filename == __file__
            else self.function
        )
        return f"{name} of {self.dtypes} with {self.options}"


class Cases(nn.Module):
    def __init__(self, cases):
        super().__init__()
        self.cases = cases

    def forward(self, pool):
        return [case(pool) for case in self.cases]


FAMILIES = {}


def family(rows=(0, 1, 3), has_special=True):
    def add(cases):
        FAMILIES[cases.__name__] = cases, rows, has_special
        return cases

    return add


def named(module, names):
    return [getattr(module, name) for name in names.split()]


def inner_axis(pick):
    return pick([1, 2, 3, -1, -2, -3])


@family()
def elementwise(pick):
    unary = """acos asinh atan cos cosh erf erfc exp exp2 expm1 log log1p log2 reciprocal rsqrt
        sigmoid sin sqrt tanh isnan isinf isfinite signbit logical_not nan_to_num sign"""
    for function in named(torch, unary):
        yield Case(function, pick(ANY))
    for function in named(torch, "abs neg ceil floor round trunc relu square"):
        yield Case(function, pick(FLOATS + INTEGERS))
    for function in named(nnf, "silu mish selu hardswish hardsigmoid relu6 logsigmoid softsign"):
        yield Case(function, pick(FLOATS))
    yield Case(nnf.gelu, pick(FLOATS), approximate="tanh")
    yield Case(nnf.elu, pick(FLOATS), alpha=0.3)
    yield Case(nnf.leaky_relu, pick(FLOATS), negative_slope=-2.0)
    yield Case(nnf.softplus, pick(FLOATS), beta=2.0, threshold=3.0)
    yield Case(torch.round, torch.float64, decimals=pick([-1, 1, 2]))
    yield Case(torch.frexp, pick(FLOATS))


@family()
def promotion(pick):
    binary = "add mul div maximum minimum fmax atan2 copysign eq ne lt ge logical_and logical_xor"
    for function in named(torch, binary) * 2:
        yield Case(function, pick(ANY), pick(ANY))
    for function in named(torch, "add sub mul div pow gt eq remainder fmod clamp_min") * 2:
        yield Case(
            lambda x, f, y: f(x, y), pick(FLOATS + INTEGERS), f=function, y=pick([3, 2, 0.75])
        )
    for mode in "floor", "trunc":
        yield Case(torch.div, torch.float32, torch.float64, rounding_mode=mode)
        yield Case(
            lambda x, y, m: x.div(y | 1, rounding_mode=m), pick(INTEGERS), torch.int8, m=mode
        )
    for function in named(torch, "bitwise_and bitwise_left_shift bitwise_right_shift gcd lcm"):
        yield Case(function, pick(INTEGERS), torch.int32)
    yield Case(torch.sub, pick(FLOATS), pick(INTEGERS), alpha=-3)
    yield Case(lambda m, x, y: torch.where(m, x, y), torch.bool, pick(ANY), pick(ANY))
    yield Case(lambda x, y: x.clamp(y[:, :1], y.new_tensor(3)), pick(FLOATS), pick(INTEGERS))
    yield Case(lambda x: (x == -1, x > 300, x - 300, x.clamp(-0.5, 2.5)), torch.uint8)
    yield Case(lambda x: (x * x.shape[0], x < x.shape[0] / 2, 2 - x), pick(FLOATS + INTEGERS))


@family(has_special=False)
def special_functions(pick):
    names = """i0 i1e bessel_j0 bessel_j1 bessel_y0 bessel_y1 modified_bessel_k0 erfcx
        scaled_modified_bessel_k1 spherical_bessel_j0 gammaln digamma"""
    for function in named(torch.special, names):
        yield Case(lambda x, f: f(x.double() * 4).float(), f=function)
    yield Case(lambda x: torch.special.ndtri((x * 9).sigmoid()))
    yield Case(lambda x, n: torch.polygamma(n, x.double()).float(), n=pick([1, 2, 3]))
    yield Case(lambda x, y: torch.special.zeta(x.abs() + 1, y.abs()), torch.float64, torch.float64)
    for function in torch.igamma, torch.igammac:
        yield Case(
            lambda x, y, f: f(x * x, y * y).float(), torch.float64, torch.float64, f=function
        )
    for name in "chebyshev_polynomial_u", "hermite_polynomial_h", "legendre_polynomial_p":
        yield Case(getattr(torch.special, name), torch.float64, torch.int64)


@family()
def creation(pick):
    for dtype in pick(FLOATS), torch.int64:
        yield Case(lambda x, t: torch.linspace(-3, 9, 5, dtype=t), t=dtype)
        yield Case(lambda x, t: torch.arange(2, 3 * x.shape[0] + 2, 2, dtype=t), t=dtype)
    yield Case(lambda x: (torch.logspace(0.5, 2, 4, 3), torch.eye(x.shape[0], 2)))
    yield Case(lambda x, t: (torch.full_like(x, 2.5, dtype=t), x.new_ones(2)), t=pick(ANY))
    for window in named(
        torch, "hann_window hamming_window bartlett_window blackman_window kaiser_window"
    ):
        yield Case(
            lambda _, f, **options: f(**options),
            f=window,
            window_length=pick([1, 4, 7]),
            periodic=pick([False, True]),
        )


@family()
def reductions(pick):
    for function in named(torch, "sum amax amin any all logsumexp count_nonzero") * 2:
        options = {} if function is torch.count_nonzero else {"keepdim": pick([False, True])}
        yield Case(function, pick(ANY), dim=pick([(1,), (-1, 1), (2, 3)]), **options)
    for function in named(torch, "max min argmax argmin prod"):
        yield Case(
            function, pick(FLOATS + INTEGERS), dim=inner_axis(pick), keepdim=pick([False, True])
        )
    for function in named(torch, "var std"):
        yield Case(function, pick(FLOATS), dim=inner_axis(pick), correction=pick([0, 1, 2.5]))
    yield Case(lambda x: torch.var_mean(x.nan_to_num(0, 9, -9), 1))
    for function in named(torch, "sum mean prod nansum"):
        yield Case(function, pick(FLOATS), dim=0, dtype=torch.float64)
    for order in 0, 1, 2, -1.5, torch.inf:
        yield Case(torch.linalg.vector_norm, pick(FLOATS), ord=order, dim=inner_axis(pick))
    for function in named(torch, "cumsum cumprod cummax cummin"):
        yield Case(function, pick([torch.float32, *INTEGERS]), dim=pick([0, 1, -1]))
    yield Case(torch.logcumsumexp, dim=inner_axis(pick))
    for function in torch.softmax, torch.log_softmax:
        yield Case(function, pick(FLOATS), dim=pick([0, 1, -1]))


@family()
def ordering(pick):
    for descending in False, True:
        yield Case(torch.sort, pick(ANY), dim=pick([0, 2, -1]), descending=descending, stable=True)
        yield Case(
            lambda x, **k: x.topk(3, **k).values,
            pick(FLOATS),
            dim=inner_axis(pick),
            largest=descending,
        )
        yield Case(
            lambda x, y, r: torch.searchsorted(x.sort().values, y, right=r),
            torch.int8,
            torch.int64,
            r=descending,
        )
    for function in torch.median, torch.nanmedian, partial(torch.kthvalue, k=2):
        yield Case(
            lambda x, f, dim: f(x, dim=dim).values, pick(FLOATS), f=function, dim=inner_axis(pick)
        )
    yield Case(lambda x: x.mode(2).values, pick(INTEGERS))
    yield Case(lambda x: x.unique(return_inverse=True, return_counts=True), pick(INTEGERS))
    yield Case(lambda x: x.flatten().bincount(minlength=3), torch.uint8)


@family()
def movement(pick):
    limits = [None, -9, -3, -1, 0, 2, 4, 9]
    for _ in range(8):
        part = slice(pick(limits), pick(limits), pick([1, 1, 2, 3]))
        yield Case(lambda x, part: x[:, :, part], pick(ANY), part=part)
        yield Case(
            lambda x, y, p: x.slice_scatter(y[:, :, p], 2, p.start, p.stop, p.step),
            *[pick(ANY)] * 2,
            p=part,
        )
    for mode in "constant", "reflect", "replicate", "circular":
        yield Case(nnf.pad, pick(FLOATS), pad=[pick([0, 1, 3]) for _ in range(4)], mode=mode)
    yield Case(nnf.pad, pick(INTEGERS), pad=[-1, 2, 0, -2], value=7)
    for function in torch.cat, torch.stack:
        yield Case(
            lambda *x, f, dim: f(x, dim), pick(ANY), pick(ANY), f=function, dim=pick([0, -2])
        )
    for function in torch.tril, torch.triu:
        yield Case(function, pick(ANY), diagonal=pick([-2, 0, 1]))
    yield Case(torch.diagonal, pick(ANY), offset=pick([-1, 2]), dim1=-1, dim2=1)
    yield Case(lambda x: x.diagonal_scatter(x.diagonal(-1, 2, 1) * 2, -1, 2, 1))
    yield Case(torch.roll, pick(ANY), shifts=(pick([-7, 1]), 2), dims=(0, -1))
    yield Case(torch.flip, pick(ANY), dims=(0, inner_axis(pick)))
    yield Case(lambda x: (x.permute(2, -1, 0, 1).flatten(0, 1), x.repeat(2, 1, 2, 1, 1)), pick(ANY))
    yield Case(
        lambda x: (x.split([1, 3], 1), x.chunk(4, -1), x.unbind(1), x.unfold(2, 3, 2)), pick(ANY)
    )
    yield Case(lambda x: (x.view(torch.int32), x.view(torch.uint8), x.flatten(2).view(torch.int64)))
    yield Case(lambda x: (nnf.pixel_shuffle(x, 2), x[:, None, :, :1].expand(-1, 2, -1, 3, -1)))
    yield Case(lambda x: x.mT.as_strided((x.shape[0], 3, 2), (120, 7, 1), 0))


@family(rows=(1, 3))
def indexing(pick):
    for _ in range(2):
        dtype, axis = pick(ANY), inner_axis(pick)
        yield Case(lambda x, i, a: x.gather(a, i[:, :2] % 4), dtype, torch.int64, a=axis)
        yield Case(lambda x, i, a: x.index_select(a, i[0, 0, 0] % 4), dtype, torch.int32, a=axis)
        yield Case(
            lambda x, i: (x[:, i % 8 - 4], x[:, i[0, 0] % 4, :, i[0, 1] % 5 - 5]),
            dtype,
            torch.int64,
        )
        yield Case(
            lambda x, m: (x[m], x[:, m[0, :, 0, 0]], x.masked_fill(m[:, :1], 1)), dtype, torch.bool
        )
        yield Case(lambda x, m: (x.nonzero(), x.masked_scatter(m, x.flip(1))), dtype, torch.bool)
    for reduce, includes in itertools.product(
        ["sum", "prod", "mean", "amax", "amin"], [False, True]
    ):
        yield Case(
            lambda x, i, a, **k: x.scatter_reduce(a, i % 4, x.flip(1), **k),
            pick([torch.float32, torch.int64]),
            torch.int64,
            a=inner_axis(pick),
            reduce=reduce,
            include_self=includes,
        )
    yield Case(
        lambda x, i: x.index_put((i[:, 0, 0, 0] % x.shape[0],), x[:1], True),
        torch.float64,
        torch.int64,
    )
    yield Case(lambda x, i: x.index_add(-1, i[0, 0, 0] % 5, x, alpha=2), torch.float32, torch.int64)
    for mode in "sum", "mean", "max":
        yield Case(
            lambda i, mode: nnf.embedding_bag(
                i[:, 0, 0] % 6, i[0, 0] / 3, mode=mode, padding_idx=2
            ),
            torch.int64,
            mode=mode,
        )


@family(has_special=False)
def products(pick):
    for dtype in *FLOATS, torch.int64:
        yield Case(
            lambda x, y: (x @ y.mT, x[:, :1] @ y.sum(0).mT, x @ y.sum((0, 1, 2))), dtype, dtype
        )
    yield Case(lambda x, y: nnf.linear(x, y.sum((0, 1)), y.sum((0, 1, 3))), *[torch.float64] * 2)
    for beta in 0, -2:
        yield Case(
            lambda x, b: torch.baddbmm(x[:, 0, :, :1], x[:, 1], x[:, 2].mT, beta=b, alpha=3), b=beta
        )
    for equation in "abij,ackj->aik", "...ij, ...kj", "aBcd,aBcd->":
        yield Case(partial(torch.einsum, equation), torch.float64, torch.float64)
    for order in 1, 2, 3:
        yield Case(torch.cdist, torch.float64, torch.float64, p=order)


@family(rows=(1, 3), has_special=False)
def attention(pick):
    attend, twice = nnf.scaled_dot_product_attention, [torch.float32] * 2
    for dtype in FLOATS:
        yield Case(
            lambda q, k, **o: attend(q[:, :, :4], k, k.flip(2), **o),
            dtype,
            dtype,
            is_causal=pick([False, True]),
            scale=pick([None, 0.3]),
        )
    yield Case(lambda q, k: attend(q, k[:, :2], k[:, 2:, :, :3], enable_gqa=True), *twice)
    yield Case(lambda q, k: (attend(q[0], k[0], k[0]), attend(q[None], k[:1], k[:1])), *twice)
    yield Case(lambda q, k: attend(q, k, k, k @ q.mT), *twice)
    yield Case(lambda q, k: attend(q, k, k, (k @ q.mT)[:, :1] > 9), *twice)  # some see nothing
    yield Case(lambda q: attend(*[q.transpose(0, 2)] * 3, is_causal=True))


@family(rows=(1, 3), has_special=False)
def convolutions(pick):
    for n, is_transposed in itertools.product([1, 2, 3], [False, True]):
        groups, dtype = pick([1, 2]), pick([torch.float32, torch.float64])
        shape = (4, 3) if is_transposed else (6, 4 // groups)
        weight = torch.randn(*shape, *[pick([1, 2]) for _ in range(n)], dtype=dtype)
        options = {
            key: [pick(values) for _ in range(n)]
            for key, values in {"stride": [2, 3], "padding": [0, 1], "dilation": [1, 2]}.items()
        }
        options |= {"output_padding": 1} if is_transposed else {}
        function = getattr(nnf, f"conv_transpose{n}d" if is_transposed else f"conv{n}d")
        bias = torch.randn(3 * groups if is_transposed else 6, dtype=dtype)
        yield Case(
            lambda x, f, n, **o: f(in_space(x, n), **o),
            dtype,
            f=function,
            n=n,
            weight=weight,
            bias=bias,
            groups=groups,
            **options,
        )
    yield Case(lambda x: nnf.conv2d(x[0], x[:, :, :2, :3], padding="same"))
    yield Case(
        lambda x: nnf.fold(nnf.unfold(x, (2, 3), 1, 1, (2, 1)), (6, 5), (2, 3), 1, 1, (2, 1))
    )


def in_space(x, axes):
    return x.flatten(2) if axes == 1 else x if axes == 2 else x[..., None] * torch.arange(1, 4)


@family(rows=(1, 3))
def pooling(pick):
    for n, is_ceiled in itertools.product([1, 2, 3], [False, True]):
        window = {
            "kernel_size": pick([2, 3]),
            "stride": pick([1, 2, 3]),
            "padding": pick([0, 1]),
            "ceil_mode": is_ceiled,
        }
        size = [pick([1, 2, 4, 7]) for _ in range(n)]
        for name, options in {
            "max": {**window, "dilation": pick([1, 2]) if n < 3 else 1},
            "avg": {**window, "count_include_pad": pick([False, True])},
            "adaptive_max" if is_ceiled else "adaptive_avg": {"output_size": size},
        }.items():
            yield Case(
                lambda x, f, n, **o: f(in_space(x, n), **o),
                f=getattr(nnf, f"{name}_pool{n}d"),
                n=n,
                **options,
            )
    yield Case(nnf.avg_pool2d, torch.float16, kernel_size=2, divisor_override=3)
    yield Case(
        lambda x: nnf.max_unpool2d(
            *nnf.max_pool2d(x[..., 1:].nan_to_num(), 2, return_indices=True), 2
        )
    )


@family(rows=(1, 3), has_special=False)
def norms(pick):
    for dtype in FLOATS:
        channels, row = torch.rand(4, 4).to(dtype), torch.randn(2, 6, 5).to(dtype)
        yield Case(
            nnf.layer_norm,
            dtype,
            normalized_shape=(6, 5),
            weight=pick([None, row[0]]),
            bias=row[1],
            eps=0.1,
        )
        yield Case(
            nnf.rms_norm,
            dtype,
            normalized_shape=(5,),
            weight=pick([None, row[0, 0]]),
            eps=pick([None, 0.1]),
        )
        yield Case(
            nnf.group_norm, dtype, num_groups=pick([1, 2, 4]), weight=channels[0], bias=channels[1]
        )
        yield Case(nnf.instance_norm, dtype, weight=pick([None, channels[0]]))
        yield Case(lambda x, c: nnf.batch_norm(x, *c), dtype, c=list(channels))


@family(rows=(1, 3), has_special=False)
def images(pick):
    def target():
        return pick(
            [
                {"size": (pick([1, 4, 13]), pick([3, 5, 11]))},
                {"scale_factor": (pick([0.5, 1.7]), 2)},
            ]
        )

    for mode in ["nearest", "nearest-exact", "area"] * 2:
        yield Case(nnf.interpolate, mode=mode, **target())
    for mode, aligns, filters in itertools.product(["bilinear", "bicubic"], *[[False, True]] * 2):
        yield Case(nnf.interpolate, mode=mode, align_corners=aligns, antialias=filters, **target())
    yield Case(
        lambda x, a: nnf.affine_grid(x[0, :, :2, :3], [4, 1, 2, 3], a),
        a=pick([False, True]),
    )
    yield Case(lambda x: nnf.interpolate(x.flatten(2), scale_factor=1.3, mode="linear"))
    yield Case(lambda x: nnf.interpolate(in_space(x, 3), (x.shape[0] + 2, 3, 7), mode="trilinear"))
    for mode, padding in itertools.product(
        ["bilinear", "nearest", "bicubic"], ["zeros", "border", "reflection"]
    ):
        yield Case(
            lambda x, y, **o: nnf.grid_sample(x, y[..., :2], **o),
            *[torch.float64] * 2,
            mode=mode,
            padding_mode=padding,
            align_corners=pick([False, True]),
        )


@family(rows=(1, 3), has_special=False)
def complex_numbers(pick):
    def rotary(x, y):
        turns = torch.polar(torch.ones_like(y[..., :2]), y[..., :2])
        return torch.view_as_real(
            torch.view_as_complex(x[..., :4].unflatten(-1, (2, 2)).contiguous()) * turns
        )

    def arithmetic(x, y):
        z = torch.complex(x, y)
        return (
            z / (z.conj() + 2j),
            z.abs(),
            z.angle(),
            z.exp(),
            (z * x - 1).sum(-1),
            z @ z.mH,
            z.imag,
        )

    yield Case(rotary, torch.float32, torch.float32)
    yield Case(arithmetic, torch.float64, torch.float64)
    for function in named(torch.fft, "fft ifft rfft irfft hfft"):
        yield Case(
            function,
            n=pick([None, 4, 7]),
            dim=inner_axis(pick),
            norm=pick([None, "ortho", "forward"]),
        )
    yield Case(lambda x: torch.fft.irfft2(torch.fft.rfft2(x) * 1j, x.shape[-2:]))
    yield Case(
        lambda x: torch.stft(x.flatten(1), 16, 5, window=torch.hann_window(16), return_complex=True)
    )


@family(rows=(1, 3), has_special=False)
def matrices(pick):
    linalg = torch.linalg
    for function in named(linalg, "inv det slogdet matrix_exp eigvalsh"):
        yield Case(lambda x, f: f(x[:, :, :5] / 2), torch.float64, f=function)
    for function in named(linalg, "lu qr svdvals pinv lu_factor"):
        yield Case(lambda x, f: (f(x), f(x.mT)), torch.float64, f=function)
    for flag in False, True:
        yield Case(
            lambda x, upper: linalg.cholesky(x.mT @ x, upper=upper), torch.float64, upper=flag
        )
        yield Case(
            lambda x, left: linalg.solve(x[:, :, :5], x[:, :1, 1:], left=left),
            torch.float64,
            left=flag,
        )
        yield Case(
            lambda x, **o: linalg.solve_triangular(x[:, :, :5], x[:, :, 1:], **o),
            torch.float64,
            upper=flag,
            left=pick([False, True]),
            unitriangular=pick([False, True]),
        )


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("name", FAMILIES)
def test_family(name, target=TARGET):
    torch.manual_seed(0)
    make_cases, sizes, has_special = FAMILIES[name]
    model = Cases(list(make_cases(random.Random(name).choice)))
    example, rows = make_pool(7, False), Dim("rows")
    compiled = relaxjit.from_torch(
        model, (example,), dynamic_shapes=([{0: rows}] * len(example),), threads=1, target=target
    )
    failures = []
    for size, is_special in itertools.product(sizes, {False, has_special}):
        pool = make_pool(size, is_special)
        for case, ours, theirs in zip(model.cases, compiled(pool), model(pool), strict=True):
            leaves = torch.utils._pytree.tree_leaves(theirs)
            tolerance = max(
                TOLERANCES.get(x.dtype.to_real(), 2e-5 * x.dtype.to_real().is_floating_point)
                for x in leaves
            )
            try:
                assert_close(ours, theirs, rtol=tolerance, atol=tolerance, equal_nan=True)
            except AssertionError as error:
                failures.append(f"{case}, at {size} rows: {' '.join(str(error).split())}")
    assert not failures, "\n".join(failures)


@pytest.mark.parametrize(
    "make",
    [
        partial(nn.LSTM, num_layers=2, bidirectional=True, batch_first=True),
        partial(nn.LSTM, proj_size=2),
        partial(nn.GRU, bias=False, bidirectional=True),
        partial(nn.GRU, num_layers=2),
        partial(nn.RNN, nonlinearity="relu", bidirectional=True),
    ],
)
def test_recurrent_layers(make):
    torch.manual_seed(0)
    model, x = make(3, 4).eval(), torch.randn(6, 5, 3)
    is_unrolled = bool(model.proj_size)
    shapes = None if is_unrolled else ({0: Dim.DYNAMIC, 1: Dim.DYNAMIC},)
    compiled = relaxjit.from_torch(model, x, dynamic_shapes=shapes, threads=1, target=TARGET)
    for each in [x] if is_unrolled else [x[:1, :1], torch.randn(9, 2, 3)]:
        assert_close(compiled(each), model(each))


def test_torchvision():
    class Detector(nn.Module):
        def forward(self, x, corners, offsets):
            boxes = torch.cat([corners[:, :2], corners[:, :2] + corners[:, 2:]], 1)
            kept = boxes[ops.nms(boxes, corners.sum(1), 0.2)]
            rois = nnf.pad(kept, (1, 0))
            aligned = [ops.roi_align(x, rois, (2, 3), 0.7, n, n < 0) for n in (-1, 2)]
            pooled = [
                pool(x, rois, 2, 0.7) for pool in (ops.roi_pool, ops.ps_roi_pool, ops.ps_roi_align)
            ]
            return kept, aligned, pooled, ops.deform_conv2d(x, offsets, x[:, :, :2, :2], stride=4)

    torch.manual_seed(0)
    inputs = torch.randn(1, 4, 12, 12), torch.rand(20, 4) * 8, torch.randn(1, 8, 3, 3)
    compiled = relaxjit.from_torch(Detector(), inputs, threads=1, target=TARGET)
    assert_close(compiled(*inputs), Detector()(*inputs), rtol=1e-4, atol=1e-4)
