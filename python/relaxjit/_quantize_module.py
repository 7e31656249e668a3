"""Gives a module's matrix products and embeddings quantised weights, by rewriting its text."""

from __future__ import annotations

import ast
import dataclasses
import os
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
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
    "R.einsum": ("operands", "subscripts"),
    "R.take": ("x", "indices", "axis", "mode"),
    "R.permute_dims": ("x", "axes"),
    "R.astype": ("x", "dtype"),
    "R.copy": ("x",),
}
# What each mode of R.take makes of an index, where there are `n` rows.
_ROWS = {
    "fast": "{i}",
    "signed": "R.where(R.less({i}, 0), R.add({i}, {n}), {i})",
    "clip": "R.clip({i}, 0, {n} - 1)",
    "wrap": "R.floor_mod({i}, {n})",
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

    A module's weight is converted if only matrix products and lookups of its rows read it. On a
    CPU the products then round their inputs to 8 bits. A table that is looked up gets "int8".
    """
    if not isinstance(source, CompiledModule):
        return quantize_matrix(source, weights, block)
    check_format(weights, block)
    entry, text = source[function], source._code.text()
    values = dict(zip(entry.weights, entry._bound_weights(), strict=True))
    editor = _Editor(text, function)

    def converted(name: str, uses: _Uses | None) -> QuantizedWeight | None:
        matrix = _as_matrix(values[name]) if uses else None
        if uses is None or matrix is None or (uses.lookups and matrix.shape[1] < block):
            return None
        chosen: Format = "int8" if uses.lookups else weights
        return quantize_matrix(matrix.T if True in uses.turns else matrix, chosen, block)

    parameters = editor.parameters[len(entry.inputs) :]
    found, scales = [editor.find_uses(parameter.arg) for parameter in parameters], []
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        made = pool.map(converted, entry.weights, found)
        for parameter, name, uses, weight in zip(
            parameters, entry.weights, found, made, strict=True
        ):
            if uses and weight:
                editor.convert(parameter, uses, weight)
                values[name] = weight.codes
                scales.append(weight.scales)
    if not scales:
        raise ValueError(f"no weight of {function} is a matrix that only products and lookups read")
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


@dataclass(frozen=True)
class _Lookup:
    call: ast.expr
    indices: str
    mode: str
    dtype: str


@dataclass
class _Uses:
    products: list[_Product] = field(default_factory=list)
    lookups: list[_Lookup] = field(default_factory=list)
    views: list[ast.AnnAssign] = field(default_factory=list)  # transposes and casts on the way
    turns: set[bool] = field(default_factory=set)  # whether it is stored as (inputs, outputs)


def _operands(call: ast.Call) -> list[ast.expr]:
    """Those of an einsum are in a tuple."""
    first = call.args[0] if call.args else None
    return first.elts if isinstance(first, ast.Tuple) else call.args


def _literal(text: str) -> Any:
    """Text that is no literal stays text."""
    try:
        return ast.literal_eval(text)
    except ValueError:
        return text


def _einsum_turns(subscripts: str) -> bool | None:
    """Whether it is a matmul rather than a linear of its second operand; None if neither."""
    data, weight, result = [*subscripts.replace(" ", "").replace("->", ",").split(","), ""][:3]
    depth, columns = data[-1:], weight.replace(data[-1:], "")
    letters = data.replace("...", "") + columns
    is_product = len(weight) == 2 and len(columns) == 1 and len(set(letters)) == len(letters)
    return weight[0] == depth if is_product and result == data[:-1] + columns else None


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
        self.types = {parameter.arg: parameter.annotation for parameter in self.parameters}
        for node in ast.walk(definition):
            if isinstance(node, ast.AnnAssign):
                self.types[ast.unparse(node.target)] = node.annotation
            if isinstance(node, ast.Name):
                self.names.add(node.id)
                self.reads[node.id] += isinstance(node.ctx, ast.Load)
            if isinstance(node, ast.AnnAssign) and isinstance(node.value, ast.Call):
                for operand in _operands(node.value):
                    if isinstance(operand, ast.Name):
                        self.readers[operand.id].append(node)

    def find_uses(self, name: str) -> _Uses | None:
        uses = _Uses()
        is_known = self._follow(name, False, uses)
        return uses if is_known and len(uses.turns) == 1 else None

    def _follow(self, name: str, is_transposed: bool, uses: _Uses) -> bool:
        readers = self.readers[name]
        return len(readers) == self.reads[name] and all(
            self._add_use(name, is_transposed, binding, uses) for binding in readers
        )

    def _add_use(self, name: str, is_transposed: bool, binding: ast.AnnAssign, uses: _Uses) -> bool:
        call = binding.value
        assert isinstance(call, ast.Call)
        operator, operands = ast.unparse(call.func), list(map(ast.unparse, _operands(call)))
        if operator not in _PARAMETERS or operands.count(name) != 1:
            return False
        given = dict(zip(_PARAMETERS[operator], map(ast.unparse, call.args), strict=False))
        given |= {str(each.arg): ast.unparse(each.value) for each in call.keywords}
        if operator in ("R.linear", "R.matmul", "R.einsum"):
            turns: bool | None = operator == "R.matmul"
            if operator == "R.einsum":
                turns = _einsum_turns(_literal(given["subscripts"])) if len(operands) == 2 else None
            dtype = given.get("out_dtype", "None")
            data = f"R.astype({operands[0]}, {dtype})" if "float" in dtype else operands[0]
            uses.products.append(_Product(call, data, given.get("bias", "None")))
            uses.turns.add(is_transposed != turns)
            return turns is not None and operands.index(name) == 1
        if operator == "R.take":
            mode, result = _literal(given.get("mode", "fast")), self._dtype_of(binding.target)
            uses.lookups.append(_Lookup(call, given["indices"], mode, str(result)))
            uses.turns.add(is_transposed)
            takes_rows = operands[0] == name and given.get("axis") in ("0", "-2")
            return takes_rows and mode in _ROWS and bool(result and self._dtype_of(call.args[1]))
        if operator == "R.permute_dims":
            is_transposed ^= (_literal(given.get("axes", "None")) or [1])[0] in (1, -1)
        uses.views.append(binding)
        return "float" in given.get("dtype", "float") and self._follow(
            ast.unparse(binding.target), is_transposed, uses
        )

    def _dtype_of(self, value: ast.expr) -> str | None:
        """As text; None unless the value is a variable that holds a tensor."""
        declared = self.types.get(ast.unparse(value))
        if not isinstance(declared, ast.Call) or ast.unparse(declared.func) != "R.Tensor":
            return None
        return next((ast.unparse(k.value) for k in declared.keywords if k.arg == "dtype"), None)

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
        rows, length = weight.shape
        for use in uses.lookups:
            row = _ROWS[use.mode].format(i=f'R.astype({use.indices}, "int64")', n=rows)
            operands = f"{row}, {parameter.arg}, {scales}, None, {weight.bits}, {length}"
            self.edits.append((use.call, f"R.nn.quantized_embedding({operands}, {use.dtype})"))

    def edited(self) -> str:
        last, lines = self.parameters[-1], list(self.lines)
        edits = [(n.lineno, n.col_offset, n.end_col_offset, text) for n, text in self.edits]
        edits.append((last.lineno, last.end_col_offset or 0, last.end_col_offset, self.added))
        for number, start, end, text in sorted(edits, reverse=True):
            line = lines[number - 1]
            lines[number - 1] = line[:start] + text.encode() + line[end:]
        return b"\n".join(lines).decode()
