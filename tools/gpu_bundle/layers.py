"""A chain of products with random matrices, in float16 or quantised, that keep a vector's norm."""

from __future__ import annotations

import torch
from torch import Tensor

BLOCK = 32

# A float16 matrix, or the codes and the scales of R.nn.quantized_linear.
Layer = tuple[Tensor, ...]


def random_layer(outputs: int, inputs: int, bits: int) -> Layer:
    if bits == 16:
        return (torch.randn(outputs, inputs).mul(inputs**-0.5).half(),)
    shape = outputs, inputs // BLOCK
    codes = torch.randint(1, 2**bits, (*shape, BLOCK), dtype=torch.uint8)
    scale = (12 / inputs) ** 0.5 / (2**bits - 1)
    scales = torch.rand(shape).mul(0.2).add(0.9).mul(scale).half()
    return codes if bits == 8 else codes[..., ::2] | codes[..., 1::2] << 4, scales


def matrix_of(layer: Layer, bits: int) -> Tensor:
    if bits == 16:
        return layer[0].float()
    codes, scales = layer
    codes = codes if bits == 8 else torch.stack([codes & 15, codes >> 4], -1).flatten(-2)
    return ((codes.float() - 2 ** (bits - 1)) * scales[..., None]).flatten(1)


def chain_of(layers: list[Layer], width: int, bits: int) -> str:
    """A function of a vector, whose weights are the layers' tensors."""
    parameters, body = [f'x0: R.Tensor((1, {width}), "float16")'], []
    for i, layer in enumerate(layers):
        names = [f"w{i}_{k}" for k in range(len(layer))]
        for name, tensor in zip(names, layer, strict=True):
            dtype = str(tensor.dtype).removeprefix("torch.")
            parameters.append(f'{name}: R.Tensor({tuple(tensor.shape)}, "{dtype}")')
        operands = ", ".join([f"x{i}", *names])
        call = (
            f"linear({operands})" if bits == 16 else f"nn.quantized_linear({operands}, bits={bits})"
        )
        body.append(f"x{i + 1} = R.{call}")
    lines = ['R.func_attr({"num_input": 1})', *body, f"return x{len(layers)}"]
    return f"@R.function\ndef main({', '.join(parameters)}):\n    " + "\n    ".join(lines) + "\n"
