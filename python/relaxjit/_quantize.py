"""Weights as blocks of small integers, each block with a scale of its own."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ._tensors import is_torch

Format: TypeAlias = Literal["int4", "int8"]

_BITS = {"int4": 4, "int8": 8}
# The codes that a block's peak is tried at. One past the last code clips it, for finer steps.
_PEAK_CODES = {4: (8.0, 7.0, 7.35, 7.7, 8.3, 8.6, 8.9), 8: (128.0, 127.0, 126.0, 125.0)}
_CHUNK = 1 << 17  # elements that stay in the cache through the search


@dataclass(frozen=True)
class QuantizedWeight:
    """A matrix as `R.nn.quantized_linear` and `R.nn.quantized_embedding` take it."""

    codes: NDArray[np.uint8]  # (rows, blocks, bytes in a block)
    scales: NDArray[np.floating[Any]]  # (rows, blocks)
    bits: int
    shape: tuple[int, int]

    def dequantize(self) -> NDArray[np.float32]:
        """The values that it stands for."""
        rows, blocks, size = self.codes.shape
        shifts = np.arange(0, 8, self.bits, dtype=np.uint8)
        codes = (self.codes[..., None] >> shifts) & ((1 << self.bits) - 1)
        steps = codes.astype(np.float32) - (1 << (self.bits - 1))
        values: NDArray[np.float32] = steps * self.scales.astype(np.float32)[..., None, None]
        return values.reshape(rows, blocks * size * len(shifts))[:, : self.shape[1]]


def quantize_matrix(matrix: Any, weights: Format = "int4", block: int = 32) -> QuantizedWeight:
    """Blocks run along each row, and the last is filled up with zeros."""
    check_format(weights, block)
    bits = _BITS[weights]
    values = np.asarray(matrix.detach().cpu().float() if is_torch(matrix) else matrix)
    if values.ndim != 2 or values.dtype.kind != "f":
        raise ValueError(f"expected a matrix of floats, not {values.dtype} of shape {values.shape}")
    rows, length = values.shape
    blocks = -(-length // block)
    largest = max(float(values.max(initial=0)), -float(values.min(initial=0)))
    if not largest <= float(np.finfo(np.float32).max):
        raise ValueError("a matrix with an infinity or a NaN cannot be quantised")
    codes = np.empty((rows, blocks, block * bits // 8), np.uint8)
    scales = np.empty((rows, blocks), _scale_dtype(largest / (1 << (bits - 1))))
    step = max(_CHUNK // max(length, 1), 1)
    for first in range(0, rows if length else 0, step):
        part = slice(first, first + step)
        padding = ((0, 0), (0, blocks * block - length))
        padded = np.pad(values[part], padding) if length % block else values[part]
        columns = np.ascontiguousarray(padded.reshape(-1, block).T, np.float32)  # a block in each
        scales[part] = _best_scales(columns, bits).reshape(-1, blocks)
        codes[part] = _encode(columns, scales[part].ravel(), bits).reshape(codes[part].shape)
    return QuantizedWeight(codes, scales, bits, (rows, length))


def check_format(weights: str, block: int) -> None:
    if weights not in _BITS:
        raise ValueError(f"weights is 'int4' or 'int8', not {weights!r}")
    if block < 16 or block % 16:
        raise ValueError(f"block is a positive multiple of 16, not {block}")


def _scale_dtype(largest: float) -> str:
    """float16, unless the scales would overflow it or be denormal throughout."""
    half = np.finfo(np.float16)
    fits = largest == 0 or float(half.tiny) <= largest <= float(half.max) / 2
    return "float16" if fits else "float32"


def _ratio(a: NDArray[np.float32], b: NDArray[np.float32]) -> NDArray[np.float32]:
    ratio: NDArray[np.float32] = a / np.where(b == 0, np.float32(np.inf), b)
    return ratio


def _round(steps: NDArray[np.float32], bits: int, reach: float = np.inf) -> None:
    """To the nearest codes, in place. No step is further from 0 than `reach`."""
    half = 1 << (bits - 1)
    np.rint(steps, out=steps)
    if reach >= half - 0.5:
        np.clip(steps, -half, half - 1, out=steps)


def _best_scales(columns: NDArray[np.float32], bits: int) -> NDArray[np.float32]:
    """The scale of least squared error for each column, among the roundings that are tried.

    There is one more negative code than positive, so the sign puts the peak on that side.
    """
    high, low = columns.max(0), columns.min(0)
    peaks = np.where(high > -low, high, low)
    unit = _ratio(columns, peaks)
    best, most, steps = np.zeros_like(peaks), np.zeros_like(peaks), np.empty_like(unit)
    for code in _PEAK_CODES[bits]:
        _round(np.multiply(unit, np.float32(-code), out=steps), bits, reach=code)
        overlaps = np.einsum("ij,ij->j", steps, unit)
        scales = _ratio(overlaps, np.einsum("ij,ij->j", steps, steps))
        explained = scales * overlaps  # the squared error is a constant less this
        best, most = np.where(explained > most, scales, best), np.maximum(explained, most)
    scaled: NDArray[np.float32] = best * peaks
    return scaled


def _encode(columns: NDArray[np.float32], scales: NDArray[Any], bits: int) -> NDArray[np.uint8]:
    steps = _ratio(columns, scales.astype(np.float32))
    _round(steps, bits)
    codes = steps.astype(np.int8).view(np.uint8) + np.uint8(1 << (bits - 1))
    return (codes if bits == 8 else codes[0::2] | codes[1::2] << 4).T
