"""Many single nodes in one graph, each compared with what an oracle makes of it alone."""

import os
import zlib
from dataclasses import dataclass

import numpy as np
import onnxruntime
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator

import relaxjit

FLOATS = ("float16", "float32", "float64")
SIGNED = ("int8", "int16", "int32", "int64")
UNSIGNED = ("uint8", "uint16", "uint32", "uint64")
NUMBERS = FLOATS + SIGNED + UNSIGNED
TOLERANCES = {"float16": 4e-3, "float32": 3e-5, "float64": 1e-6}  # attributes are float32


@dataclass
class Stored:
    """An initializer."""

    array: np.ndarray


@dataclass
class Fixed:
    """An input whose dims are all constants."""

    array: np.ndarray


def by_reference(model, feeds):
    with np.errstate(all="ignore"):
        return ReferenceEvaluator(model).run(None, feeds)


def by_runtime(model, feeds):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, feeds)


def assert_close(got, wanted, message="", tolerance=None):
    got, wanted = np.asarray(got), np.asarray(wanted)
    assert (got.dtype, got.shape) == (wanted.dtype, wanted.shape), message
    if wanted.dtype.kind != "f" and not tolerance:
        np.testing.assert_array_equal(got, wanted, err_msg=message)
        return
    tolerance = tolerance or TOLERANCES[wanted.dtype.name]
    got, wanted = got.astype(float), wanted.astype(float)
    scale = np.abs(wanted[np.isfinite(wanted)]).max(initial=1)
    np.testing.assert_allclose(got, wanted, 0, tolerance * scale, err_msg=message)


class Graph:
    """The environment's ONNX_SEED chooses other cases, and its TEST_TARGET another target."""

    def __init__(self, name, opset=22, oracle=by_reference):
        self.rng = np.random.default_rng(
            [zlib.crc32(name.encode()), int(os.getenv("ONNX_SEED", 0))]
        )
        self.opset, self.oracle = opset, oracle
        self.nodes, self.inputs, self.stored, self.feeds, self.expected = [], [], [], {}, {}

    def pick(self, *choices):
        return choices[self.rng.integers(len(choices))]

    def between(self, low, high, count=None):
        return self.rng.integers(low, high + 1, count).tolist()

    def shape(self, least_rank=0, most_rank=3, least=0):
        sizes = [size for size in (0, 1, 1, 2, 3, 3, 4, 5, 5, 17) if size >= least]
        return [self.pick(*sizes) for _ in range(self.between(least_rank, most_rank))]

    def part_of(self, shape):
        """A shape that broadcasts to `shape`."""
        return [self.pick(size, size, 1) for size in shape[self.between(0, len(shape)) :]]

    def axes(self, rank, count):
        return [int(axis) - self.pick(0, rank) for axis in self.rng.permutation(rank)[:count]]

    def axis(self, rank):
        return self.between(-rank, rank - 1)

    def tensor(self, shape, dtype="float32", special=False):
        kind = np.dtype(dtype).kind
        if kind != "f":
            low, high = (0, 2) if kind == "b" else (-9 if kind == "i" else 0, 10)
            return np.asarray(self.rng.integers(low, high, shape), dtype)
        values = np.asarray(self.rng.normal(size=shape), dtype)
        odd = self.rng.choice([np.nan, np.inf, -np.inf, 0, 0.5, -1.5, 1], shape).astype(dtype)
        return np.where(special & (self.rng.random(shape) < 0.3), odd, values)

    def setting(self, values, dtype="int64"):
        """Known while compiling, or only at run time."""
        return self.pick(Stored, Stored, Fixed)(np.array(values, dtype))

    def _declare(self, name, value):
        array = np.asarray(getattr(value, "array", value))
        if isinstance(value, Stored):
            self.stored.append(numpy_helper.from_array(array, name))
            return
        varies = not isinstance(value, Fixed) and self.pick(False, True)
        dims = [self.pick(n, f"n{n}", f"n{n}", None) if varies else n for n in array.shape]
        element = helper.np_dtype_to_tensor_dtype(array.dtype)
        self.inputs.append(helper.make_tensor_value_info(name, element, dims))
        self.feeds[name] = array

    def _model(self, nodes, inputs, outputs, stored):
        outputs = [helper.make_empty_tensor_value_info(name) for name in outputs if name]
        opsets = [helper.make_opsetid("", self.opset), helper.make_opsetid("com.microsoft", 1)]
        graph = helper.make_graph(nodes, "cases", inputs, outputs, stored)
        return helper.make_model(graph, opset_imports=opsets, ir_version=10)

    def add(self, operator, *values, outputs=1, oracle=None, tolerance=None, **attributes):
        """`outputs` is their number, or a flag for each."""
        case, first_input, first_stored = len(self.nodes), len(self.inputs), len(self.stored)
        names = [f"x{case}_{i}" if value is not None else "" for i, value in enumerate(values)]
        for name, value in zip(names, values, strict=True):
            if name:
                self._declare(name, value)
        flags = [True] * outputs if isinstance(outputs, int) else outputs
        results = [f"y{case}_{i}" if flag else "" for i, flag in enumerate(flags)]
        domain, _, operator = operator.rpartition(".")
        self.nodes.append(helper.make_node(operator, names, results, domain=domain, **attributes))
        inputs, stored = self.inputs[first_input:], self.stored[first_stored:]
        alone = self._model(self.nodes[-1:], inputs, results, stored)
        wanted = (oracle or self.oracle)(
            alone, {each.name: self.feeds[each.name] for each in inputs}
        )
        arrays = [np.asarray(getattr(value, "array", value)) for value in values]
        shown = [x.tolist() if x.size < 9 else f"{x.dtype}{x.shape}" for x in arrays]
        described = f"{operator} {attributes} of {shown}"
        for name, result in zip(filter(None, results), wanted, strict=True):
            self.expected[name] = result, f"{name}: {described}", tolerance

    def check(self):
        model = self._model(self.nodes, self.inputs, self.expected, self.stored)
        target = os.getenv("TEST_TARGET", "cpu")
        results = relaxjit.from_onnx(model, threads=1, target=target)(**self.feeds)
        failures = []
        for got, expected in zip(results, self.expected.values(), strict=True):
            try:
                assert_close(got, *expected)
            except AssertionError as failure:
                failures.append(str(failure))
        assert not failures, "\n".join(failures)
