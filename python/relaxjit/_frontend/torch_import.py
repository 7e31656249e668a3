"""From an exported PyTorch program to a Relax module whose weights are parameters.

TVM's front end converts the operators, except for those in aten/. The shapes and
dtypes that PyTorch traced have the last word: each result is brought to them, or is refused.
"""

import contextlib
import re
from collections.abc import Iterable, Sequence
from typing import Any

import torch
import tvm
import tvm_ffi
from torch import fx
from torch.export import ExportedProgram
from torch.export.graph_signature import ConstantArgument, InputKind, OutputKind
from tvm import relax, tirx
from tvm.relax.frontend.torch.exported_program_translator import ExportedProgramImporter

from .._weights import folded
from .aten import CONVERTERS
from .aten.operation import Operation, dtype_of
from .aten.sizes import Sizes, symbolic
from .torch_guards import assertion, assumptions, convert_check, is_check

# The other results of these are not computed.
_FIRST_RESULT_ONLY = ("max_pool", "native_layer_norm", "native_group_norm", "_native_batch_norm")


def import_program(
    program: ExportedProgram, guards: Sequence[Any]
) -> tuple[tvm.IRModule, list[torch.Tensor]]:
    """The module, which asserts `guards`, and its weights in order."""
    for spec in program.graph_signature.output_specs:
        if spec.kind is not OutputKind.USER_OUTPUT:
            raise ValueError(
                f"the model writes to {spec.target}; call eval(), or return the new value instead"
            )
    importer = _Importer(program)
    return importer.build(guards), importer.weights


def _traced(node: fx.Node) -> Any:
    return node.meta.get("val")


def _given_name(size: torch.SymInt) -> str | None:
    """The name of the `Dim` that the caller gave for this size."""
    shapes = size.node.shape_env
    for source, name in shapes.source_name_to_debug_name.items():
        if shapes.source_to_var.get(source) == symbolic(size) and name.isidentifier():
            return str(name)
    return None


class _Importer(ExportedProgramImporter):
    def __init__(self, program: ExportedProgram) -> None:
        super().__init__()
        self.block_builder = relax.BlockBuilder()
        self.weights: list[torch.Tensor] = []
        self._program = program
        self._sizes = Sizes()
        self._bounds: dict[str, int] = {}
        self._derived: list[tuple[Any, torch.SymInt]] = []  # symbols that stand for expressions

    def build(self, guards: Sequence[Any]) -> tvm.IRModule:
        builder, graph = self.block_builder, self._program.graph_module
        nodes = list(graph.graph.nodes)
        inputs, weights = self._declare_parameters(nodes)
        attributes = {"num_input": len(inputs), "tir_var_upper_bound": self._bounds}
        assertions = self._assert_assumptions(guards)
        has_checks = any(is_check(node) for each in graph.modules() for node in each.graph.nodes)
        is_straight = not self._has_cond_op(nodes) and not has_checks
        is_pure = not assertions and not has_checks
        with builder.function("main", inputs + weights, attributes, pure=is_pure):
            for each in assertions:
                builder.emit(each, "checked")
            with builder.dataflow() if is_straight else contextlib.nullcontext():
                results = self._translate_fx_graph(graph, nodes)
                result = results[0] if len(results) == 1 else relax.Tuple(results)
                result = builder.emit_output(result) if is_straight else result
            builder.emit_func_output(result)
        return builder.get()

    # ---- Parameters ----

    def _declare_parameters(self, nodes: Sequence[fx.Node]) -> tuple[list[Any], list[Any]]:
        """What the `state_dict` has becomes a weight, and any other tensor a constant."""
        inputs, weights = [], []
        state = self._program.state_dict
        for spec, node in zip(self._program.graph_signature.input_specs, nodes, strict=False):
            if spec.kind is InputKind.USER_INPUT and not isinstance(spec.arg, ConstantArgument):
                inputs.append(self._declare(node, node.name))
            elif node.users and spec.target in state:
                weights.append(self._declare(node, f"p_{folded(spec.target)}"))
                self.weights.append(state[spec.target])
            elif node.users:
                tensor = self._program.constants[spec.target].cpu().contiguous()
                self.env[node] = relax.Constant(self._convert_pytorch_tensor_to_tvm(tensor))
        return inputs, weights

    def _declare(self, node: fx.Node, name: str) -> relax.Var:
        tensor = _traced(node)
        if not isinstance(tensor, torch.Tensor):
            raise NotImplementedError(f"{name} varies, but is not a tensor")
        shape = [self._dimension(size, f"{name}_{axis}") for axis, size in enumerate(tensor.shape)]
        self.env[node] = relax.Var(name, relax.TensorType(shape, dtype_of(tensor.dtype)))
        return self.env[node]

    def _dimension(self, size: int | torch.SymInt, default_name: str) -> Any:
        if self._sizes.knows(size):
            return self._sizes.of(size)
        symbol = tirx.Var(_given_name(size) or default_name, "int64")
        self._sizes.learn(size, symbol)
        if not symbolic(size).is_Symbol:
            self._derived.append((symbol, size))
        allowed = self._program.range_constraints.get(symbolic(size))
        if allowed is not None and allowed.upper.is_Integer:
            self._bounds[symbol.name] = int(allowed.upper)
        return symbol

    def _assert_assumptions(self, guards: Sequence[Any]) -> list[relax.Expr]:
        conditions = [tirx.EQ(symbol, self._sizes.of(size)) for symbol, size in self._derived]
        conditions += map(self._sizes.of, dict.fromkeys(assumptions(self._program, guards)))
        return [assertion(condition) for condition in conditions]

    # ---- The graph ----

    def _translate_fx_graph(
        self, graph: fx.GraphModule, nodes: Sequence[fx.Node], *_unused: object
    ) -> tuple[Any, ...]:
        """TVM also calls this for each branch of a `cond`, which has symbols of its own."""
        self._check_operators(node for node in nodes if node.op == "call_function")
        outer = self._sizes
        self._sizes = outer if graph is self._program.graph_module else Sizes()
        for node in nodes:
            if node.op == "placeholder" and node in self.env:
                self.env[node] = self._conform(self.env[node], node)
            elif node.op == "get_attr":
                self.env[node] = getattr(graph, node.target)
            elif is_check(node):
                self.block_builder.emit(convert_check(node, self.env, self._sizes), "checked")
            elif node.op == "call_function" and node.users:
                self.env[node] = self._conform(self._convert(node), node)
        self._sizes = outer
        return tuple(self.env[node] for node in nodes[-1].args[0] if isinstance(node, fx.Node))

    def _check_operators(self, nodes: Iterable[fx.Node]) -> None:
        missing = set()
        for node in nodes:
            name = node.target.__name__
            if torch.Tag.nondeterministic_seeded in getattr(node.target, "tags", ()):
                raise ValueError(f"{name} is random; call eval(), or pass the noise as an input")
            if name.startswith(_FIRST_RESULT_ONLY) and any(
                u.args[1] for u in node.users if u.users
            ):
                missing.add(f"the further results of {name}")
            if node.users and not isinstance(_traced(node), torch.SymInt | torch.SymBool):
                missing |= set() if self._converter(node) else {name}
        if missing:
            raise NotImplementedError(f"there is no conversion for {', '.join(sorted(missing))}")

    def _converter(self, node: fx.Node) -> Any:
        name = node.target.__name__
        if own := CONVERTERS.get(name) or CONVERTERS.get(re.sub(r"\..*", ".*", name)):
            return lambda node: own(Operation(node, self.env, self._sizes, self.block_builder))
        return self.convert_map.get(name)

    def _convert(self, node: fx.Node) -> Any:
        traced = _traced(node)
        is_about_sizes = isinstance(traced, torch.SymBool) and not hasattr(node.target, "_schema")
        if is_about_sizes or isinstance(traced, torch.SymInt):
            return self._sizes.of(traced)
        return self._converter(node)(node)

    def _conform(self, value: Any, node: fx.Node) -> Any:
        """Gives a tensor its traced type. A cast checks at run time what TVM cannot prove."""
        traced, builder = _traced(node), self.block_builder
        if not isinstance(traced, torch.Tensor):
            return value
        value = builder.normalize(value)
        dtype = dtype_of(traced.dtype)
        if value.ty.dtype != dtype:
            value = builder.emit(relax.op.astype(value, dtype))
        for size, found in zip(traced.shape, value.ty.shape or (), strict=False):
            self._sizes.learn(size, found)
        for size in traced.shape:  # one that depends on data
            self._sizes.learn(size, tirx.Var(str(size), "int64"))
        wanted = relax.TensorType(self._sizes.shape(traced.shape), dtype)
        if tvm_ffi.structural_equal(value.ty, wanted):
            return value if isinstance(value, relax.Var | relax.Constant) else builder.emit(value)
        return builder.match_cast(value, wanted)
