"""Operators on complex tensors, in terms of their real and imaginary parts."""

import dataclasses
import math
from collections.abc import Mapping
from typing import Any

import torch

from ..builder import Complex, Size, Tensor, is_number
from .elementwise import widened
from .reductions import vector_norm
from .table import Call, Table, translates

translates_complex = Table()

# The operators that treat both parts alike, by the places of the arguments that have them.
_PARTWISE_ROWS = {
    (0,): """
        _to_copy alias clone detach lift_fresh lift_fresh_copy view _unsafe_view unsqueeze squeeze
        permute transpose t expand repeat flip roll slice select split_with_sizes unbind unfold
        tril triu diagonal cat stack reflection_pad1d reflection_pad2d reflection_pad3d
        replication_pad1d replication_pad2d replication_pad3d embedding index_select gather index
        masked_select sum mean cumsum neg _neg_view scalar_tensor empty_like zeros_like zero
        convert_element_type broadcast_in_dim pixel_shuffle im2col col2im
    """,
    (): "empty zeros empty_strided empty_permuted _efficientzerotensor",
    (1,): "full",
    (0, 1): "add sub rsub copy slice_scatter select_scatter diagonal_scatter full_like fill",
    (0, 2): "constant_pad_nd index_put masked_fill masked_scatter",
    (0, 3): "scatter_add",
    (1, 2): "where",
}
_PARTWISE = {name: places for places, names in _PARTWISE_ROWS.items() for name in names.split()}
_OF_SHAPES = "sym_size", "sym_numel", "_assert_tensor_metadata"


def has_complex(c: Call, arguments: Mapping[str, Any]) -> bool:
    results = c.result if isinstance(c.result, list | tuple) else [c.result]
    return any(isinstance(each, torch.Tensor) and each.is_complex() for each in results) or any(
        isinstance(item, Complex | complex)
        for each in arguments.values()
        for item in (each if isinstance(each, list | tuple) else [each])
    )


def translate_complex(c: Call, arguments: Mapping[str, Any]) -> Any:
    if row := translates_complex.find(c.node.target):
        return row(c, arguments)
    row = translates.find(c.node.target)
    if row and c.name in _OF_SHAPES:
        return row(c, {name: _part(x, "real") for name, x in arguments.items()})
    places = _PARTWISE.get(c.name)
    others = [x for i, x in enumerate(arguments.values()) if i not in (places or ())]
    if (
        not row
        or places is None
        or any(isinstance(x, Complex | complex) for x in others)
        or c.node.target is torch.ops.aten.view.dtype
    ):
        raise c.refusal("a complex number")
    real, imag = (
        row(
            c,
            {
                name: _part(x, part) if i in places else x
                for i, (name, x) in enumerate(arguments.items())
            },
        )
        for part in ("real", "imag")
    )
    if isinstance(real, list):
        return [Complex(*parts) for parts in zip(real, imag, strict=True)]
    if c.result.is_complex():
        return Complex(real, imag)
    return real.to(c.dtype) | imag.to(c.dtype) if c.dtype == torch.bool else real


def _part(value: Any, part: str) -> Any:
    if isinstance(value, list | tuple):
        return [_part(each, part) for each in value]
    if isinstance(value, Complex | complex):
        return getattr(value, part)
    return value if part == "real" else value.full(0) if isinstance(value, Tensor) else 0


def _parts(c: Call, value: Any) -> list[Any]:
    return widened(c, _part(value, "real"), _part(value, "imag"))


# ---- Parts ----


@translates_complex("view_as_complex")
def view_as_complex(c: Call, pairs: Tensor, /) -> Any:
    return Complex.of_pairs(pairs)


@translates_complex("view_as_real")
def view_as_real(c: Call, z: Complex, /) -> Any:
    return z.pairs()


@translates_complex("complex")
def join(c: Call, real: Tensor, imag: Tensor, /) -> Any:
    shape = (real + imag).shape
    return Complex(real.expand(shape), imag.expand(shape))


@translates_complex("polar")
def polar(c: Call, length: Tensor, angle: Tensor, /) -> Any:
    return Complex(length * angle.op("cos"), length * angle.op("sin"))


@translates_complex("ones ones_like")
def ones(c: Call, like: Any, /) -> Any:
    shape = like if isinstance(like, list) else like.shape
    return Complex(*(c.builder.full(shape, value, c.dtype) for value in (1, 0)))


@translates_complex("_conj _conj_physical")
def conjugate(c: Call, z: Complex, /) -> Any:
    return Complex(z.real, -z.imag)


@translates_complex("abs")
def magnitude(c: Call, z: Complex, /) -> Any:
    return z.real.op("hypot", z.imag)


@translates_complex("angle")
def angle(c: Call, z: Complex, /) -> Any:
    return z.imag.op("atan2", z.real)


@translates_complex("linalg_vector_norm")
def norm(c: Call, z: Complex, order: float, dim: Any, keepdim: bool, /) -> Any:
    lengths = magnitude(c, z)
    return vector_norm(c, lengths if z.rank else lengths.flat(), order, dim, keepdim)


@translates_complex("isnan isinf")
def test(c: Call, z: Complex, /) -> Any:
    return z.real.op(c.name) | z.imag.op(c.name)


@translates_complex("eq ne")
def compare(c: Call, z: Any, w: Any, /) -> Any:
    like = torch.empty((), dtype=torch.result_type(c.traced(0), c.traced(1)), device="meta")
    (a, b), (x, y) = (_parts(dataclasses.replace(c, result=like), each) for each in (z, w))
    return (a == x) & (b == y) if c.name == "eq" else (a != x) | (b != y)


# ---- Arithmetic ----


@translates_complex("mul")
def multiply(c: Call, z: Any, w: Any, /) -> Any:
    z, w = (z, w) if isinstance(z, Complex | complex) else (w, z)
    (a, b), (x, y) = _parts(c, z), _parts(c, w)
    if not isinstance(w, Complex | complex):
        return Complex(a * x, b * x)
    return Complex(a * x - b * y, a * y + b * x)


@translates_complex("div.Tensor div.Scalar")
def divide(c: Call, z: Any, w: Any, /) -> Any:
    (a, b), (x, y) = _parts(c, z), _parts(c, w)
    if not isinstance(w, Complex | complex):
        return Complex(a / x, b / x)
    length = x.op("hypot", y)
    x, y = x / length, y / length
    return Complex((a * x + b * y) / length, (b * x - a * y) / length)


@translates_complex("reciprocal")
def reciprocal(c: Call, z: Complex, /) -> Any:
    return divide(c, 1, z)


@translates_complex("sgn")
def direction(c: Call, z: Complex, /) -> Any:
    length = magnitude(c, z)
    return z.map(lambda part: (length == 0).choose(0, part / length))


@translates_complex("exp")
def exp(c: Call, z: Complex, /) -> Any:
    return polar(c, z.real.op("exp"), z.imag)


@translates_complex("log")
def log(c: Call, z: Complex, /) -> Any:
    return Complex(magnitude(c, z).op("log"), angle(c, z))


@translates_complex("pow.Tensor_Scalar sqrt")
def power(c: Call, z: Any, /, exponent: Any = 0.5) -> Any:
    if isinstance(exponent, complex):
        raise c.refusal("a complex exponent")
    if is_number(exponent, 2):
        return multiply(c, z, z)
    return polar(c, magnitude(c, z).op("power", exponent), angle(c, z) * exponent)


@translates_complex("matmul.default mm bmm mv dot vdot linear.default")
def matmul(c: Call, z: Complex, w: Complex, /, bias: Any = None) -> Any:
    z = conjugate(c, z) if c.name == "vdot" else z
    name = "linear" if c.name == "linear" else "matmul"
    real = z.real.op(name, w.real) - z.imag.op(name, w.imag)
    imag = z.real.op(name, w.imag) + z.imag.op(name, w.real)
    return Complex(real, imag) if bias is None else Complex(real + bias.real, imag + bias.imag)


# ---- Fourier transforms, of tensors whose last axis has the parts ----


def _normalised(x: Tensor, lengths: list[Size], mode: int, is_inverse: bool) -> Tensor:
    """PyTorch divides by the power `mode / 2` of the length. Relax's inverse has divided once."""
    exponent = is_inverse - mode / 2
    factor = x.builder.apply("pow", x.builder.cast(math.prod(lengths), torch.float64), exponent)
    return x * factor if exponent else x


def _transformed(pairs: Tensor, axes: list[int], is_inverse: bool) -> Tensor:
    for axis in axes:
        pairs = pairs.op("dft", axis, inverse=is_inverse)
    return pairs


@translates_complex("_fft_c2c")
def fft(c: Call, z: Complex, axes: list[int], mode: int, is_forward: bool, /) -> Any:
    axes = [axis % z.rank for axis in axes]
    pairs = _transformed(z.pairs(), axes, not is_forward)
    return Complex.of_pairs(_normalised(pairs, [z.shape[i] for i in axes], mode, not is_forward))


@translates_complex("_fft_r2c")
def real_fft(c: Call, x: Tensor, axes: list[int], mode: int, is_onesided: bool, /) -> Any:
    axes = [axis % x.rank for axis in axes]
    pairs = _transformed(
        x.unsqueeze(-1).op("dft", axes[-1], onesided=is_onesided), axes[:-1], False
    )
    return Complex.of_pairs(_normalised(pairs, [x.shape[i] for i in axes], mode, False))


@translates_complex("_fft_c2r")
def inverse_real_fft(c: Call, z: Complex, axes: list[int], mode: int, length: Size, /) -> Any:
    axes = [axis % z.rank for axis in axes]
    x = _transformed(z.pairs(), axes[:-1], True).op("dft", axes[-1], length, True, True)
    return _normalised(x.squeeze(-1), [*(z.shape[i] for i in axes[:-1]), length], mode, True)
