"""Sums of products."""

from typing import Any

import torch

from ..builder import Tensor, is_number, working_dtype
from .elementwise import converted
from .table import Call, translates

_ROWS_FOR_A_GROUP = 2  # on average, above which a product for each group is the quicker way


@translates("matmul.default mm bmm mv dot vdot _int_mm")
def matmul(c: Call, a: Tensor, b: Tensor, /, out_dtype: Any = None) -> Any:
    return a.op("matmul", b, c.dtype)


@translates("linear.default")
def linear(c: Call, x: Tensor, weight: Tensor, bias: Tensor | None, /) -> Any:
    return x.op("linear", weight, bias)


@translates("addmm baddbmm addbmm")
def add_product(
    c: Call, addend: Tensor, a: Tensor, b: Tensor, /, beta: Any, alpha: Any, out_dtype: Any = None
) -> Any:
    """With a `beta` of 0 the addend is not read, even if it has a NaN."""
    dtype = working_dtype(c.dtype)
    product = a.op("matmul", b, dtype)
    product = product.sum(0) if c.name == "addbmm" else product
    product = product if is_number(alpha, 1) else product * converted(alpha, dtype)
    if is_number(beta, 0):
        return product
    addend = addend.to(dtype)
    return product + (addend if is_number(beta, 1) else addend * converted(beta, dtype))


def _is_mixed(_equation: str, operands: list[Any], **_options: Any) -> bool:
    return any(
        x.is_complex() or x.dtype in (torch.bool,) or x.dtype != operands[0].dtype for x in operands
    )


@translates("einsum.default", decomposes_if=_is_mixed)
def einsum(c: Call, equation: str, operands: list[Tensor], /, path: Any) -> Any:
    """`path` only suggests an order."""
    return c.builder.op("einsum", operands, equation.replace(" ", ""))


@translates("_grouped_mm transformers::grouped_mm_fallback")
def grouped_product(
    c: Call, x: Tensor, weights: Tensor, /, offs: Any, out_dtype: Any = None
) -> Any:
    """As a mixture of experts has it: the rows up to each of `offs` go with one of the matrices."""
    if x.rank != 2 or weights.rank != 3:
        raise c.refusal("grouping other than that of rows")

    b, (groups, depth, columns), rows = c.builder, weights.shape, x.shape[0]
    dtype = working_dtype(c.dtype)

    def row_by_row() -> list[Any]:
        """Few rows share no matrix, and leave most of them unread."""
        ends = b.compute("ended", [rows, groups], lambda i, g: (offs.at(g) <= i).to(torch.int64))
        group = ends.sum(1)

        def term(i: Any, j: Any, k: Any) -> Any:
            factor = weights.at(b.apply("min", group.at(i), groups - 1), k, j)
            return x.at(i, k).to(dtype) * factor.to(dtype)

        sums = b.compute("terms", [rows, columns, depth], term).sum(2)
        return [(group < groups).unsqueeze(1).choose(sums, 0).to(c.dtype)]

    def turn(i: Any, start: Any, result: Tensor) -> list[Any]:
        end = offs.select(0, i).item()
        product = x.slice(0, start, end).op("matmul", weights.select(0, i), c.dtype)
        return [end, result.update("overwrite", product, 0, start)]

    def group_by_group() -> list[Any]:
        return b.repeat(groups, [0, b.full([rows, columns], 0, c.dtype)], turn)[1:]

    return b.branch(rows <= _ROWS_FOR_A_GROUP * groups, row_by_row, group_by_group)[0]


@translates("_weight_int8pack_mm")
def product_with_int8(c: Call, x: Tensor, weight: Tensor, scales: Tensor, /) -> Any:
    return x.wide().op("linear", weight.to(working_dtype(c.dtype))) * scales.wide()
