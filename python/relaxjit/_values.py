"""Python's values as the pairs that the extension takes and gives, and back."""

from __future__ import annotations

from array import array
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, repeat
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

from . import _native
from ._loans import Loans
from ._tensors import (
    CPU,
    INTEGER,
    NONE,
    REAL,
    SHAPE,
    TENSOR,
    TEXT,
    TUPLE,
    NativeTensor,
    is_tensor,
    is_torch,
)

if TYPE_CHECKING:
    from ._native import Executable, Instance, Pair


class Shape(tuple[int, ...]):
    """A Relax shape. A plain tuple will do wherever a parameter is declared to be a shape."""

    __slots__ = ()

    def __repr__(self) -> str:
        return f"Shape({list(self)})"


class Opaque:
    """A result that can only be passed back to its module, such as a closure or a KV cache."""

    __slots__ = ("_executable", "_pair")

    def __init__(self, pair: Pair, executable: Executable) -> None:
        self._pair = pair
        self._executable = executable  # a closure points into its code

    def __reduce__(self) -> NoReturn:
        raise TypeError("an opaque value cannot be copied or pickled")


@dataclass(frozen=True)
class Parameter:
    name: str
    kind: int = NONE  # which accepts any
    fields: tuple[Parameter, ...] = ()
    attached: NativeTensor | None = None
    may_be_written: bool = False
    alias: str | None = None

    @staticmethod
    def read(described: _native.Parameter) -> Parameter:
        name, alias, kind, written, fields, attached = described
        tensor = NativeTensor(*attached[1]) if attached else None
        parts = tuple(map(Parameter.read, fields))
        return Parameter(name, kind, parts, tensor, bool(written), alias)

    @staticmethod
    def from_letters(letters: str) -> tuple[Parameter, ...]:
        """Those of a built-in function."""
        kinds = {"T": TENSOR, "W": TENSOR, "S": SHAPE, "R": REAL}
        return tuple(
            Parameter(f"argument {i}", kinds.get(letter, NONE), may_be_written=letter == "W")
            for i, letter in enumerate(letters.replace("|", ""))
        )


class Exchange:
    """Converts the arguments of one call, and then its result to match them.

    If `stage` is an instance on a GPU, tensors on the CPU are copied to it. The result's are
    copied back unless an argument was on the GPU already.
    """

    def __init__(
        self,
        executable: Executable,
        stage: Instance | None = None,
        is_call: bool = True,
        is_enqueued: bool = False,
    ) -> None:
        self._executable = executable
        self._stage = stage
        self._loans = Loans(stage, keeps_updates=is_call, is_enqueued=is_enqueued)
        self._is_enqueued = is_enqueued
        self._saw_torch = False

    def lower(self, values: Sequence[Any], parameters: Sequence[Parameter], function: str) -> Pair:
        """All the arguments, as one tuple."""
        lowered = self._lower_all(values, parameters, function)
        self._loans.refuse_overlaps()
        return lowered

    def finish(self, result: Pair) -> Any:
        """Brings the call's updates to the caller's tensors, and converts its result."""
        self._loans.write_back()
        return self._lift(result)

    def _lower_all(
        self, values: Sequence[Any], parameters: Sequence[Parameter], of: str, written: bool = False
    ) -> Pair:
        """Values beyond the parameters are kept, so that it is the library that counts them."""
        padded = chain(parameters, repeat(Parameter(of, may_be_written=written)))
        return TUPLE, tuple(map(self._lower, values, padded))

    def _lower(self, value: Any, parameter: Parameter) -> Pair:
        if parameter.kind == TENSOR and isinstance(value, np.generic):
            value = np.asarray(value)
        if isinstance(value, Shape) or (
            parameter.kind == SHAPE and isinstance(value, tuple | list)
        ):
            return SHAPE, array("q", value).tobytes()
        if isinstance(value, tuple | list):
            return self._lower_all(
                value, parameter.fields, parameter.name, parameter.may_be_written
            )
        if isinstance(value, Opaque):
            if value._executable is not self._executable:
                raise ValueError(f"{parameter.name}: the opaque value is from another module")
            return value._pair
        if is_tensor(value):
            self._saw_torch |= is_torch(value)
            return TENSOR, self._loans.lend(value, parameter.name, parameter.may_be_written)
        return _lower_scalar(value, parameter)

    def _lift(self, pair: Pair) -> Any:
        kind, payload = pair
        if kind == TENSOR:
            return self._lift_tensor(NativeTensor(*payload))
        if kind == TUPLE:
            return tuple(map(self._lift, payload))
        if kind == SHAPE:
            return Shape(array("q", payload))
        if kind == TEXT:
            return payload.decode()
        return payload if kind in (NONE, INTEGER, REAL) else Opaque(pair, self._executable)

    def _lift_tensor(self, tensor: NativeTensor) -> Any:
        if self._stage is not None and not self._loans.saw_gpu and tensor.device[0] != CPU:
            tensor = NativeTensor(*_native.copy_out(self._stage, (TENSOR, tensor.capsule))[1])
        taken = tensor.take(self._saw_torch)
        # Only in PyTorch's own memory does it heed `record_stream` and a captured graph's pool.
        return taken.clone() if self._is_enqueued and tensor.device[0] != CPU else taken


def _lower_scalar(value: object, parameter: Parameter) -> Pair:
    if value is None:
        return NONE, None
    if isinstance(value, str):
        return TEXT, value.encode()
    if isinstance(value, Integral | np.bool_):
        return REAL if parameter.kind == REAL else INTEGER, int(value)
    if isinstance(value, Real):
        return REAL, float(value)
    raise TypeError(
        f"{parameter.name}: expected a tensor, a number, a string, a tuple or an earlier result, "
        f"not {type(value).__name__}"
    )
