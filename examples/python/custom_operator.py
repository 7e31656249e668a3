"""A compiled function as an operator of PyTorch's, which autograd and torch.compile can use."""

from typing import Any

import torch
from torch import Tensor

import relaxjit

# A GLU gate, and its gradient. The rows and the width may be any.
gate = relaxjit.compile("""
@R.function
def forward(x: R.Tensor(("n", "d"), "float32"), y: R.Tensor(("n", "d"), "float32")):
    return x * R.sigmoid(y)

@R.function
def backward(
    grad: R.Tensor(("n", "d"), "float32"),
    x: R.Tensor(("n", "d"), "float32"),
    y: R.Tensor(("n", "d"), "float32"),
):
    s = R.sigmoid(y)
    return (grad * s, grad * x * (s - s * s))
""")


def forward(x: Tensor, y: Tensor) -> Tensor:
    return gate["forward"](x.detach(), y.detach())


def backward(grad: Tensor, x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
    for_x, for_y = gate["backward"](grad.detach(), x.detach(), y.detach())
    return for_x, for_y


def remember(ctx: Any, inputs: tuple[Tensor, Tensor], output: Tensor) -> None:
    ctx.save_for_backward(*inputs)


# Each result is new and compact, which is all that tracing needs to know.
glu = torch.library.custom_op("example::glu", forward, mutates_args=())
glu.register_fake(lambda x, y: x.new_empty(x.shape))

glu_backward = torch.library.custom_op("example::glu_backward", backward, mutates_args=())
glu_backward.register_fake(lambda grad, x, y: (x.new_empty(x.shape), y.new_empty(y.shape)))

glu.register_autograd(
    lambda ctx, grad: glu_backward(grad, *ctx.saved_tensors), setup_context=remember
)

if __name__ == "__main__":
    x, y = torch.ones(2, 3, requires_grad=True), torch.zeros(2, 3)
    loss = torch.compile(lambda: torch.ops.example.glu(x, y).sum(), backend="aot_eager")()
    loss.backward()
    print(loss.item(), x.grad.tolist())
