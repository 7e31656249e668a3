"""A case is a function of Relax operators, and the tensors that it is given."""

import zlib
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import tvm
from tvm import relax

# The value that each symbolic dimension has in a run.
SYMBOLS = {"n": 5, "m": 19, "k": 33}


@dataclass(frozen=True)
class Input:
    """A tensor of random values from low up to high, or else of `values`."""

    shape: tuple
    dtype: str = "float32"
    low: float = -2
    high: float = 2
    values: object = None

    def sample(self, random):
        if self.values is not None:
            return np.array(self.values, self.dtype)
        shape = [SYMBOLS.get(size, size) for size in self.shape]
        if self.dtype == "bool":
            return np.asarray(random.random(shape) < 0.5)
        if "int" in self.dtype:
            return np.asarray(random.integers(self.low, self.high, shape), self.dtype)
        return np.asarray(random.uniform(self.low, self.high, shape), self.dtype)


def tensor(*shape, dtype="float32", low=-2, high=2):
    return Input(shape, dtype, low, high)


def positive(*shape, dtype="float32"):
    return Input(shape, dtype, 0.5, 2)


def indices(*shape, high, low=0, dtype="int64"):
    return Input(shape, dtype, low, high)


def fixed(values, dtype="int64"):
    return Input(np.shape(values), dtype, values=values)


@dataclass(frozen=True)
class Case:
    name: str
    function: Callable
    inputs: tuple

    def module(self):
        symbols = {name: tvm.tirx.Var(name, "int64") for name in SYMBOLS}
        params = [
            relax.Var(f"x{i}", relax.TensorType([symbols.get(s, s) for s in x.shape], x.dtype))
            for i, x in enumerate(self.inputs)
        ]
        builder = relax.BlockBuilder()
        with builder.function("main", params):
            with builder.dataflow():
                result = self.function(*params)
                result = builder.emit_output(
                    relax.Tuple(result) if isinstance(result, list) else result
                )
            builder.emit_func_output(result)
        return builder.get()

    def arrays(self):
        random = np.random.default_rng(zlib.crc32(self.name.encode()))
        return {f"x{i}": x.sample(random) for i, x in enumerate(self.inputs)}


def case(name, function, *inputs, **keywords):
    return Case(name, lambda *args: function(*args, **keywords), inputs)


def legalize(module):
    with tvm.target.Target("llvm"):
        module = relax.backend.DispatchSortScan()(module)
        module = relax.transform.DecomposeOpsForInference()(module)
        return relax.transform.LegalizeOps()(module)


def fuse(module):
    for make_pass in (
        relax.transform.AnnotateTIROpPattern,
        relax.transform.FuseOps,
        relax.transform.FuseTIR,
    ):
        module = make_pass()(module)
    return module
