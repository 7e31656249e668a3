"""A JIT compiler for Apache TVM's Relax modules.

model = relaxjit.compile("model.py")
model.bind("weights.safetensors")
logits = model(images)
"""

from importlib import metadata as _metadata

from ._api import compile, export, from_onnx, from_torch
from ._compiled import CompiledModule, Function
from ._link import link
from ._quantize import QuantizedWeight
from ._quantize_module import quantize
from ._ranks import World, world
from ._values import Opaque, Shape

__all__ = [
    "CompiledModule",
    "Function",
    "Opaque",
    "QuantizedWeight",
    "Shape",
    "World",
    "compile",
    "export",
    "from_onnx",
    "from_torch",
    "link",
    "quantize",
    "world",
]
__version__ = _metadata.version(__name__)
