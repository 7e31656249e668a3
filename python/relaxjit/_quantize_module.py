"""Gives a module's matrix products quantised weights, by rewriting its text."""

from __future__ import annotations

import ast
import dataclasses
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any, TypeVar, overload

import numpy as np

from . import _native
from ._compiled import CompiledModule, _Instance, make_config
from ._quantize import Format, QuantizedWeight, check_format, quantize_matrix
from ._tensors import HostTensor

_M = TypeVar("_M", bound=CompiledModule)
_FLOAT, _BFLOAT = 2, 4  # DLPack's codes
_PARAMETERS = {
    "R.linear": ("data", "weight", "bias", "out_dtype"),
    "R.matmul": ("x1", "x2", "out_dtype"),
    "R.permute_dims": ("x", "axes"),
    "R.astype": ("x", "dtype"),
}


@overload
def quantize(source: _M, weights: Format = ..., *, block: int = ..., function: str = ...) -> _M: ...
@overload
def quantize(source: Any, weights: Format = ..., *, block: int = ...) -> QuantizedWeight: ...
def quantize(
    source: object, weights: Format = "int4", *, block: int = 32, function: str = "main"
) -> Any:
    """Stores weights as small integers, with a scale for each block of them.

    Args:
        source: A compiled module whose weights are bound, which gives a new module; or a matrix of
            shape (outputs, inputs), which gives a `QuantizedWeight`.
        weights: "int4" or "int8".
        block: How many neighbours along the sum share a scale: a multiple of 16.
        function: The module's entry point whose weights are converted.

    A module's weight is converted if only matrix products read it. On a CPU those then round
    their inputs to 8 bits.
    """
    if not isinstance(source, CompiledModule):
        return quantize_matrix(source, weights, block)
    check_format(weights, block)
    entry, text = source[function], source._code.text()
    values = dict(zip(entry.weights, entry._bound_weights(), strict=True))
    editor = _Editor(text, function)
    scales = []
    for parameter, name in zip(editor.parameters[len(entry.inputs) :], entry.weights, strict=True):
        uses, matrix = editor.find_uses(parameter.arg), _as_matrix(values[name])
        if uses and matrix is not None:
            weight = quantize_matrix(matrix.T if uses.products[0].turns else matrix, weights, block)
            editor.convert(parameter, uses, weight)
            values[name] = weight.codes
            scales.append(weight.scales)
    if not scales:
        raise ValueError(
            f"no weight of {function} is a matrix that only R.matmul or R.linear reads"
        )
    module = _native.module_parse(editor.edited(), "<quantized>")
    executable = _native.compile(module, make_config(source._code.options))
    result = object.__new__(type(source))
    vars(result).update(vars(source))
    result._code = dataclasses.replace(
        source._code, module=module, executable=executable, is_imported=False
    )
    result._run_on(_Instance(result._code))
    for other in set(source.functions) - {function}:
        if source[other]._has_state():
            result[other].bind(source[other]._bound_weights())
    result[function].bind([*values.values(), *scales])
    return result


def _as_matrix(value: object) -> Any:
    if not isinstance(value, HostTensor) or value.bits.ndim != 2:
        return None
    if value.code == _BFLOAT:
        return (value.bits.astype(np.uint32) << 16).view(np.float32)
    return value.bits.view(f"f{value.bits.itemsize}") if value.code == _FLOAT else None


@dataclass(frozen=True)
class _Product:
    call: ast.expr
    data: str
    bias: str
    turns: bool  # whether the stored weight is (inputs, outputs)


@dataclass
class _Uses:
    products: list[_Product] = field(default_factory=list)
    views: list[ast.AnnAssign] = field(default_factory=list)  # transposes and casts on the way


class _Editor:
    """Edits a function as the printer writes it: with one call in each binding."""

    def __init__(self, text: str, function: str) -> None:
        self.lines = text.encode().split(b"\n")
        self.edits: list[tuple[ast.expr | ast.stmt | ast.arg, str]] = []
        definition = next(
            node
            for node in ast.walk(ast.parse(text))
            if isinstance(node, ast.FunctionDef) and node.name == function
        )
        self.parameters = definition.args.args
        self.added = ""
        self.names = {parameter.arg for parameter in self.parameters}
        self.reads: dict[str, int] = defaultdict(int)
        self.readers: dict[str, list[ast.AnnAssign]] = defaultdict(list)
        for node in ast.walk(definition):
            if isinstance(node, ast.Name):
                self.names.add(node.id)
                self.reads[node.id] += isinstance(node.ctx, ast.Load)
            if isinstance(node, ast.AnnAssign) and isinstance(node.value, ast.Call):
                for operand in node.value.args:
                    if isinstance(operand, ast.Name):
                        self.readers[operand.id].append(node)

    def find_uses(self, name: str) -> _Uses | None:
        uses = _Uses()
        is_known = self._follow(name, False, uses)
        return uses if is_known and len({each.turns for each in uses.products}) == 1 else None

    def _follow(self, name: str, is_transposed: bool, uses: _Uses) -> bool:
        if len(self.readers[name]) != self.reads[name]:
            return False
        for binding in self.readers[name]:
            call = binding.value
            assert isinstance(call, ast.Call)
            operator = ast.unparse(call.func)
            if operator not in _PARAMETERS:
                return False
            given = dict(zip(_PARAMETERS[operator], map(ast.unparse, call.args), strict=False))
            given |= {str(each.arg): ast.unparse(each.value) for each in call.keywords}
            first = ast.unparse(call.args[0])
            if operator in ("R.linear", "R.matmul"):
                if first == name or ast.unparse(call.args[1]) != name:
                    return False
                dtype = given.get("out_dtype", "None")
                data = f"R.astype({first}, {dtype})" if "float" in dtype else first
                turns = is_transposed != (operator == "R.matmul")
                uses.products.append(_Product(call, data, given.get("bias", "None"), turns))
                continue
            swaps = operator == "R.permute_dims" and given.get("axes", "None") in ("None", "[1, 0]")
            uses.views.append(binding)
            if not (swaps or "float" in given.get("dtype", "")) or not self._follow(
                ast.unparse(binding.target), is_transposed != swaps, uses
            ):
                return False
        return True

    def convert(self, parameter: ast.arg, uses: _Uses, weight: QuantizedWeight) -> None:
        """The codes take the weight's place, and the scales come last."""
        scales = f"{parameter.arg}_scales"
        while scales in self.names:
            scales += "_"
        self.added += f', {scales}: R.Tensor({weight.scales.shape}, "{weight.scales.dtype}")'
        self.edits.append((parameter, f'{parameter.arg}: R.Tensor({weight.codes.shape}, "uint8")'))
        self.edits += [(view, "") for view in uses.views]
        for each in uses.products:
            operands = f"{each.data}, {parameter.arg}, {scales}, None, {each.bias}, {weight.bits}"
            self.edits.append((each.call, f"R.nn.quantized_linear({operands}, quantize_data=True)"))

    def edited(self) -> str:
        last, lines = self.parameters[-1], list(self.lines)
        edits = [(n.lineno, n.col_offset, n.end_col_offset, text) for n, text in self.edits]
        edits.append((last.lineno, last.end_col_offset or 0, last.end_col_offset, self.added))
        for number, start, end, text in sorted(edits, reverse=True):
            line = lines[number - 1]
            lines[number - 1] = line[:start] + text.encode() + line[end:]
        return b"\n".join(lines).decode()
