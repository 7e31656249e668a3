"""Linear algebra. An `info` is LAPACK's: 0, or else the number of the first pivot that failed.

Singular vectors and eigenvectors are left out, since their signs would not be LAPACK's.
"""

import math
from typing import Any

import torch

from ..builder import Size, Tensor
from .movement import diagonal_of
from .table import Call, translates


def _identity(like: Tensor, rows: Size, columns: Size) -> Tensor:
    """For each of a batch of matrices."""
    ones: Tensor = like.builder.op("eye", rows, columns, 0, like.dtype)
    return ones.expand([*like.shape[:-2], rows, columns])


def _least_side(x: Tensor) -> Any:
    return x.builder.apply("min", *x.shape[-2:])


def _info(failed: Tensor) -> Tensor:

    n = failed.shape[-1]
    numbers = failed.choose(failed.builder.arange(n) + 1, n + 1)
    first = numbers.op("min", -1)
    return (first > n).choose(0, first)  # type: ignore[no-any-return]


@translates("_linalg_check_errors")
def check_info(c: Call, info: Tensor, name: str, /, is_matrix: bool = False) -> None:
    message = f"{name}: a matrix is singular, or is not positive-definite"
    c.builder.check((info == 0).op("min"), message)


def _checked(c: Call, info: Tensor, check_errors: bool) -> Any:
    if check_errors:
        check_info(c, info, c.name)
    return info


# ---- Triangles ----


def _solved(a: Tensor, b: Tensor, is_upper: bool, is_unit: bool = False) -> Tensor:
    return a.op("solve_triangular", b, is_upper, is_unit)


@translates("linalg_solve_triangular")
def solve_triangular(
    c: Call, a: Tensor, b: Tensor, /, upper: bool, left: bool, unitriangular: bool
) -> Any:
    if left:
        return _solved(a, b, upper, unitriangular)
    return _solved(a.swap(), b.swap(), not upper, unitriangular).swap()


@translates("triangular_solve")
def triangular_solve(c: Call, b: Tensor, a: Tensor, upper: bool, flips: bool, unit: bool, /) -> Any:
    x = _solved(a.swap() if flips else a, b, upper != flips, unit)
    return [x, lambda: a.expand([*x.shape[:-2], *a.shape[-2:]])]


@translates("linalg_cholesky_ex")
def cholesky(c: Call, x: Tensor, /, upper: bool, check_errors: bool) -> Any:
    factor = x.op("cholesky", upper)
    return [factor, _checked(c, _info(~(diagonal_of(factor) > 0)), check_errors)]


@translates("cholesky_solve")
def cholesky_solve(c: Call, b: Tensor, factor: Tensor, upper: bool, /) -> Any:
    lower = factor.swap() if upper else factor
    return _solved(lower.swap(), _solved(lower, b, False), True)


@translates("cholesky_inverse")
def cholesky_inverse(c: Call, factor: Tensor, upper: bool, /) -> Any:
    return cholesky_solve(c, _identity(factor, *factor.shape[-2:]), factor, upper)


# ---- Gaussian elimination. PyTorch counts pivots from 1. ----


def _factored(c: Call, x: Tensor, pivots: bool = True) -> list[Any]:
    if not pivots:
        raise c.refusal("pivot=False")
    packed, swaps = c.builder.op("lu", x)
    return [packed, swaps + 1]


def _permutation(packed: Tensor, pivots: Tensor) -> Tensor:
    """The P of A = P L U."""
    n = packed.shape[-2]
    order = (pivots - 1).op("pivot_order", n).unsqueeze(-2)
    return (order == packed.builder.arange(n).unsqueeze(1)).to(packed.dtype)  # type: ignore[no-any-return]


@translates("linalg_lu_factor_ex")
def lu_factor(c: Call, x: Tensor, /, pivot: bool, check_errors: bool) -> Any:
    packed, pivots = _factored(c, x, pivot)
    return [packed, pivots, _checked(c, _info(diagonal_of(packed) == 0), check_errors)]


@translates("lu_unpack")
def lu_unpack(c: Call, packed: Tensor, pivots: Tensor, has_data: bool, has_order: bool, /) -> Any:
    k, nothing = _least_side(packed), c.builder.full([0], 0, c.dtype)
    lower = packed.slice(-1, 0, k).op("tril", -1) + _identity(packed, packed.shape[-2], k)
    triangles = [lower, packed.slice(-2, 0, k).op("triu")] if has_data else [nothing, nothing]
    return [_permutation(packed, pivots) if has_order else nothing, *triangles]


@translates("linalg_lu")
def lu(c: Call, x: Tensor, /, pivot: bool) -> Any:
    packed, pivots = _factored(c, x, pivot)
    return lu_unpack(c, packed, pivots, True, True)


@translates("linalg_lu_solve")
def lu_solve(
    c: Call, packed: Tensor, pivots: Tensor, b: Tensor, /, left: bool, adjoint: bool = False
) -> Any:
    p, b = _permutation(packed, pivots), b if left else b.swap()
    if adjoint == left:
        x = p @ _solved(packed.swap(), _solved(packed.swap(), b, False), True, True)
    else:
        x = _solved(packed, _solved(packed, p.swap() @ b, False, True), True)
    return x if left else x.swap()


@translates("_linalg_solve_ex")
def solve(c: Call, a: Tensor, b: Tensor, /, left: bool, check_errors: bool) -> Any:
    packed, pivots, info = lu_factor(c, a, True, check_errors)
    is_vector = b.rank == 1 or c.traced(1).shape == c.traced(0).shape[:-1]
    x = lu_solve(c, packed, pivots, b.unsqueeze(-1) if is_vector else b, left)
    return [x.squeeze(-1) if is_vector else x, packed, pivots, info]


@translates("linalg_inv_ex")
def inverse(c: Call, x: Tensor, /, check_errors: bool) -> Any:
    return [x.op("inverse"), lu_factor(c, x, True, check_errors)[2]]


@translates("_linalg_det")
def determinant(c: Call, x: Tensor, /) -> Any:
    return [x.op("det")]


@translates("_linalg_slogdet")
def log_determinant(c: Call, x: Tensor, /) -> Any:
    packed, pivots = _factored(c, x)
    diagonal, is_swapped = diagonal_of(packed), pivots != c.builder.arange(x.shape[-1]) + 1
    sign = is_swapped.choose(-diagonal, diagonal).op("sign").op("prod", -1)
    return [sign, abs(diagonal).op("log").sum(-1), packed, pivots]


# ---- Reflections ----


@translates("geqrf")
def geqrf(c: Call, x: Tensor, /) -> Any:
    return x.op("householder")


@translates("linalg_householder_product")
def householder_product(c: Call, reflectors: Tensor, factors: Tensor, /) -> Any:
    return reflectors.op("reflect", factors, _identity(reflectors, *reflectors.shape[-2:]))


@translates("ormqr")
def ormqr(
    c: Call, reflectors: Tensor, factors: Tensor, x: Tensor, left: bool, transpose: bool, /
) -> Any:
    if left:
        return reflectors.op("reflect", factors, x, transpose)
    return reflectors.op("reflect", factors, x.swap(), not transpose).swap()


@translates("linalg_qr")
def qr(c: Call, x: Tensor, mode: str, /) -> Any:
    packed, factors = geqrf(c, x)
    k = x.shape[-2] if mode == "complete" else _least_side(x)
    q = packed.op("reflect", factors, _identity(x, x.shape[-2], k))
    return [
        c.builder.full([0], 0, c.dtype) if mode == "r" else q,
        packed.slice(-2, 0, k).op("triu"),
    ]


# ---- Singular values ----


def _rotated(x: Tensor) -> list[Tensor]:
    """x V, whose columns are orthogonal; V; and the lengths of the columns."""
    columns, rotation = x.builder.op("orthogonal_columns", x.to(torch.float64))
    return [columns, rotation, columns.op("square").sum(-2).op("sqrt")]


@translates("_linalg_svd")
def svd(c: Call, x: Tensor, _is_full: bool, _has_vectors: bool, /, driver: Any) -> Any:
    return [None, _rotated(x)[2].op("sort", -1, True).slice(-1, 0, _least_side(x))]


def _symmetric(x: Tensor, is_lower: bool) -> Any:
    lower = x if is_lower else x.swap()
    return lower.op("tril") + lower.op("tril", -1).swap()


@translates("_linalg_eigh")
def eigh(c: Call, x: Tensor, triangle: str, _has_vectors: bool, /) -> Any:
    """A shift makes the eigenvalues positive, and so they are the singular values."""
    x = _symmetric(x.to(torch.float64), triangle.upper() == "L")
    shift = x.op("square").sum([-2, -1], True).op("sqrt")
    values = _rotated(x + shift * _identity(x, *x.shape[-2:]))[2]
    return [(values - shift.squeeze(-1)).op("sort")]


@translates("linalg_pinv")
def pseudo_inverse(c: Call, x: Tensor, /, atol: Any, rtol: Any, hermitian: bool) -> Any:
    columns, rotation, values = _rotated(_symmetric(x, True) if hermitian else x)
    usual = c.builder.apply("max", *x.shape[-2:]) * torch.finfo(x.dtype).eps
    atol = c.builder.full([], 0, torch.float64) if atol is None else atol.to(torch.float64)
    rtol = (atol <= 0).to(torch.float64) * usual if rtol is None else rtol.to(torch.float64)
    least = (values.op("max", -1) * rtol).op("maximum", atol).unsqueeze(-1)
    weights = (values > least).choose(1 / values.op("square"), 0)
    return (rotation * weights.unsqueeze(-2)) @ columns.swap()


@translates("linalg_matrix_exp")
def matrix_exp(c: Call, x: Tensor, /) -> Any:
    """Taylor's series of the matrix halved until it is small, squared as many times."""
    x, one = x.to(torch.float64), _identity(x, *x.shape[-2:]).to(torch.float64)
    halvings = abs(x).sum([-2, -1], True).op("log2").op("ceil")
    halvings = (abs(halvings) < math.inf).choose(halvings.op("maximum", 0), 0)
    small = x * (-halvings).op("exp2")
    (near,) = c.builder.repeat(18, [one], lambda i, total: [one + small @ total / (18 - i)])
    count = halvings.op("max").op("maximum", 0).to(torch.int64).item()
    return c.builder.repeat(count, [near], lambda i, y: [(halvings > i).choose(y @ y, y)])[0]
