"""The public builder, with tensors and scalars that have Python's operators and PyTorch's dtypes.

Nothing here promotes: tensors that meet have one dtype, and a number takes the tensor's.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NoReturn, TypeAlias

import torch

from .. import _native
from .._tensors import lend

_INT, _UINT, _FLOAT, _BFLOAT, _BOOL = 0, 1, 2, 4, 6  # DLPack's codes
_DTYPES = {
    **{getattr(torch, f"int{bits}"): (_INT, bits) for bits in (8, 16, 32, 64)},
    **{getattr(torch, f"uint{bits}"): (_UINT, bits) for bits in (8, 16, 32, 64)},
    **{getattr(torch, f"float{bits}"): (_FLOAT, bits) for bits in (16, 32, 64)},
    torch.bfloat16: (_BFLOAT, 16),
    torch.bool: (_BOOL, 8),
}
_TORCH_DTYPES = {code: dtype for dtype, code in _DTYPES.items()}

END = 2**63 - 1  # of any slice

Size: TypeAlias = "int | Scalar"


def dtype_code(dtype: torch.dtype) -> tuple[int, int]:
    if dtype not in _DTYPES:
        raise NotImplementedError(f"{dtype} is not supported")
    return _DTYPES[dtype]


def working_dtype(dtype: torch.dtype) -> torch.dtype:
    """What a dtype is computed in."""
    return torch.float32 if dtype in (torch.float16, torch.bfloat16) else dtype


def is_number(value: object, number: float) -> bool:
    """Whether it is known while compiling to be that number."""
    return isinstance(value, int | float) and value == number


class Builder:
    """Of a module with the one function `main`."""

    def __init__(self, name: str) -> None:
        self._handle = _native.builder_create(name)
        _native.build_function(self._handle, "main")

    def step(self, function: Callable[..., object], *args: Any) -> Any:
        """Calls one of the extension's, with terms that the host must have."""
        return self._lift(function(self._handle, *map(self._lower, args)))

    def _lower(self, value: Any) -> object:
        if isinstance(value, Tensor):
            return value.term
        if isinstance(value, Scalar):
            return value.term if value.is_on_host else value.tensor().term
        if isinstance(value, list | tuple):
            return tuple(map(self._lower, value))
        if isinstance(value, torch.dtype):
            dtype_code(value)
            return str(value).removeprefix("torch.")
        return value

    def _lift(self, made: Any, is_on_host: bool = True) -> Any:
        if isinstance(made, tuple):
            return [self._lift(each) for each in made]
        if not isinstance(made, list):
            return made
        term, code, rank = made
        if rank < 0:
            return Scalar(self, term, _TORCH_DTYPES[code], is_on_host)
        return Tensor(self, term, _TORCH_DTYPES[code], rank)

    def finish(self, results: Sequence[Any]) -> _native.Module:
        self.step(_native.build_return, results)
        return _native.builder_finish(self._handle)

    def place(self, place: str | None) -> None:
        _native.build_place(self._handle, place)

    def op(self, name: str, /, *args: Any, **keywords: Any) -> Any:
        """A Relax operator."""
        names = (None,) * len(args) + tuple(keywords)
        return self.step(_native.build_operator, name, (*args, *keywords.values()), names)

    def constant(self, tensor: torch.Tensor) -> Tensor:
        dtype_code(tensor.dtype)
        made: Tensor = self.step(_native.build_constant, lend(tensor.cpu().contiguous())[0])
        return made

    def full(self, shape: Sequence[Size], value: Any, dtype: torch.dtype) -> Tensor:
        made: Tensor = self.op("full", shape, value, dtype)
        return made

    def arange(self, count: Size, dtype: torch.dtype = torch.int64) -> Tensor:
        return self.compute("arange", [count], lambda i: i.to(dtype))

    def compute(self, name: str, shape: Sequence[Size], element: Callable[..., Any]) -> Tensor:
        """The tensor whose elements are a function of their indices."""
        axes = [self.scalar(_native.build_axis, f"i{i}", n) for i, n in enumerate(shape)]
        made: Tensor = self.scalar(_native.build_map, name, axes, element(*axes))
        return made

    # ---- Scalars ----

    def scalar(self, function: Callable[..., object], *args: Any) -> Any:
        """As `step`, but its scalars may depend on axes and elements."""
        flat = [each for arg in args for each in (arg if isinstance(arg, list | tuple) else [arg])]
        is_on_host = function is not _native.build_axis and all(
            each.is_on_host if isinstance(each, Scalar) else not isinstance(each, Tensor)
            for each in flat
        )
        return self._lift(function(self._handle, *map(_terms, args)), is_on_host)

    def apply(self, operation: str, *operands: Any) -> Any:
        return self.scalar(_native.build_apply, operation, operands)

    def cast(self, value: Any, dtype: torch.dtype) -> Any:
        return self.scalar(_native.build_cast, dtype_code(dtype), value)

    # ---- Control ----

    def check(self, condition: Any, message: str, *shown: Any) -> None:
        """Up to two "{}" in the message stand for `shown`."""
        if condition is not True:
            self.step(_native.build_check, condition, message, shown)

    def branch(
        self, condition: Any, then: Callable[[], list[Any]], otherwise: Callable[[], list[Any]]
    ) -> list[Any]:
        if isinstance(condition, int):
            return then() if condition else otherwise()
        self.step(_native.build_if, condition)
        self.step(_native.build_else, then())
        chosen: list[Any] = self.step(_native.build_end_if, otherwise())
        return chosen

    def loop(
        self, start: Sequence[Any], goes_on: Callable[..., Any], turn: Callable[..., Sequence[Any]]
    ) -> list[Any]:
        """Both functions take the state."""
        state = self.step(_native.build_loop, start)
        self.step(_native.build_while, goes_on(*state))
        last: list[Any] = self.step(_native.build_end_loop, turn(*state))
        return last

    def repeat(
        self, count: Size, start: Sequence[Any], turn: Callable[..., Sequence[Any]]
    ) -> list[Any]:
        """`turn` takes its number, and then the state."""
        return self.loop(
            [0, *start], lambda i, *_: i < count, lambda i, *state: [i + 1, *turn(i, *state)]
        )[1:]


def _terms(value: Any) -> object:
    if isinstance(value, list | tuple):
        return tuple(map(_terms, value))
    return value.term if isinstance(value, Scalar | Tensor) else value


def _operator(on_scalars: str, on_tensors: str, is_reflected: bool = False) -> Any:
    def method(self: _Term, other: Any) -> Any:
        if isinstance(other, Complex):
            return NotImplemented
        operands = (other, self) if is_reflected else (self, other)
        if isinstance(self, Tensor) or isinstance(other, Tensor):
            return self.builder.op(on_tensors, *operands)
        if on_scalars == "/":
            operands = tuple(self.builder.cast(each, torch.float64) for each in operands)
        return self.builder.apply(on_scalars, *operands)

    return method


@dataclass(eq=False)
class _Term:
    builder: Builder
    term: object
    dtype: torch.dtype

    __add__, __radd__ = _operator("+", "add"), _operator("+", "add", True)
    __sub__, __rsub__ = _operator("-", "subtract"), _operator("-", "subtract", True)
    __mul__, __rmul__ = _operator("*", "multiply"), _operator("*", "multiply", True)
    __truediv__, __rtruediv__ = _operator("/", "divide"), _operator("/", "divide", True)
    __floordiv__ = _operator("//", "floor_divide")
    __rfloordiv__ = _operator("//", "floor_divide", True)
    __mod__, __rmod__ = _operator("%", "floor_mod"), _operator("%", "floor_mod", True)
    __and__ = __rand__ = _operator("and", "logical_and")
    __or__ = __ror__ = _operator("or", "logical_or")
    __lt__, __le__ = _operator("<", "less"), _operator("<=", "less_equal")
    __gt__, __ge__ = _operator(">", "greater"), _operator(">=", "greater_equal")
    __eq__, __ne__ = _operator("==", "equal"), _operator("!=", "not_equal")

    def __bool__(self) -> NoReturn:
        raise NotImplementedError("an argument must be a constant, but varies from call to call")

    def __index__(self) -> NoReturn:
        self.__bool__()


@dataclass(eq=False)
class Scalar(_Term):
    """A number that is not a constant integer. Only kernels have one that is not on the host."""

    is_on_host: bool

    def __neg__(self) -> Any:
        return self * -1

    def __invert__(self) -> Any:
        return self.builder.apply("not", self)

    def to(self, dtype: torch.dtype) -> Any:
        return self.builder.cast(self, dtype)

    def tensor(self) -> Tensor:
        return self.builder.compute("scalar", [], lambda: self)


@dataclass(eq=False)
class Tensor(_Term):
    rank: int
    _base: Tensor | None = None

    @property
    def base(self) -> Tensor:
        """The tensor whose memory this one has, with the elements in the same order."""
        return self if self._base is None else self._base

    def _view(self, made: Tensor) -> Tensor:
        made._base = self.base
        return made

    @functools.cached_property
    def shape(self) -> list[Any]:
        dims: list[Any] = self.builder.step(_native.build_shape, self)
        return dims

    @property
    def count(self) -> Any:
        return math.prod(self.shape)

    def op(self, name: str, /, *args: Any, **keywords: Any) -> Tensor:
        """A Relax operator of one result, whose first argument this is."""
        made: Tensor = self.builder.op(name, self, *args, **keywords)
        return made

    def __neg__(self) -> Tensor:
        return self.op("negative")

    def __invert__(self) -> Tensor:
        return self.op("logical_not")

    def __abs__(self) -> Tensor:
        return self.op("abs")

    def __matmul__(self, other: Tensor) -> Tensor:
        return self.op("matmul", other)

    def at(self, *indices: Any) -> Any:
        """An element. Only an index that comes from data is checked."""
        return self.builder.scalar(_native.build_load, self, indices)

    def item(self) -> Any:
        """The one element. The host reads it, unless it is a float."""
        if self.dtype.is_floating_point:
            return self.at(*[0] * self.rank).to(torch.float64)
        (element,) = self.builder.step(_native.build_elements, self)
        return element != 0 if self.dtype == torch.bool else element

    def update(self, name: str, /, *args: Any, **keywords: Any) -> Tensor:
        """An operator that writes to this tensor."""
        return self._view(self.op(name, *args, **keywords))

    def to(self, dtype: torch.dtype) -> Tensor:
        return self if dtype == self.dtype else self.op("astype", dtype)

    def wide(self) -> Tensor:
        return self.to(working_dtype(self.dtype))

    def full(self, value: Any) -> Tensor:
        return self.builder.full(self.shape, value, self.dtype)

    def choose(self, chosen: Any, otherwise: Any) -> Tensor:
        """By these bools. At least one of the two is a tensor."""
        return self.op("where", chosen, otherwise)

    # ---- Shapes ----

    def matched(self, shape: Sequence[Size]) -> Tensor:
        """Itself, with these dims. A call checks what cannot be proved of them."""
        return self._view(self.builder.step(_native.build_match, self, shape))

    def reshape(self, shape: Sequence[Size]) -> Tensor:
        return self._view(self.op("reshape", shape))

    def flat(self) -> Tensor:
        return self if self.rank == 1 else self.op("flatten")

    def expand(self, shape: Sequence[Size]) -> Tensor:
        return self.op("broadcast_to", shape)

    def unsqueeze(self, *axes: int) -> Tensor:
        return self.op("expand_dims", axes) if axes else self

    def squeeze(self, *axes: int) -> Tensor:
        return self.op("squeeze", axes) if axes else self

    def permute(self, order: Sequence[int]) -> Tensor:
        return self if list(order) == list(range(self.rank)) else self.op("permute_dims", order)

    def swap(self, first: int = -2, second: int = -1) -> Tensor:
        order = list(range(self.rank))
        order[first], order[second] = order[second], order[first]
        return self.permute(order)

    def move(self, source: int, target: int) -> Tensor:
        order = list(range(self.rank))
        order.insert(target % self.rank, order.pop(source))
        return self.permute(order)

    def slice(self, axis: int, start: Size, end: Size = END, step: Size = 1) -> Tensor:
        return self.op("strided_slice", [axis], [start], [end], [step])

    def select(self, axis: int, index: Size) -> Tensor:
        return self.op("take", index, axis, "signed")

    def sum(self, axes: Any = None, keeps: bool = False) -> Tensor:
        return self.op("sum", axes, keeps)


def concat(tensors: Sequence[Tensor], axis: int) -> Tensor:
    made: Tensor = tensors[0].builder.op("concat", tensors, axis) if tensors[1:] else tensors[0]
    return made


def stack(tensors: Sequence[Tensor], axis: int) -> Tensor:
    made: Tensor = tensors[0].builder.op("stack", tensors, axis)
    return made


@dataclass(eq=False)
class Complex:
    """A tensor of complex numbers. Outside the function, it has a last axis of 2."""

    real: Tensor
    imag: Tensor

    @staticmethod
    def of_pairs(pairs: Tensor) -> Complex:
        return Complex(pairs.select(-1, 0), pairs.select(-1, 1))

    def pairs(self) -> Tensor:
        return stack([self.real, self.imag], -1)

    def map(self, function: Callable[[Tensor], Tensor]) -> Complex:
        return Complex(function(self.real), function(self.imag))

    def permute(self, order: Sequence[int]) -> Complex:
        return self.map(lambda part: part.permute(order))

    @property
    def shape(self) -> list[Any]:
        return self.real.shape

    @property
    def rank(self) -> int:
        return self.real.rank
