"""The ways into the compiler, and the way out to the C side.

TVM, PyTorch and ONNX are imported only by what needs them.
"""

from __future__ import annotations

import os
import sys
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

from . import _native
from ._compiled import Code, CompiledModule, make_config
from ._drafts import replacing

if TYPE_CHECKING:
    import onnx
    import torch
    import tvm

    from ._weights import StrPath

Target: TypeAlias = Literal["cpu", "cuda"]


def compile(
    source: StrPath | tvm.IRModule,
    *,
    module: str | None = None,
    target: Target = "cpu",
    threads: int | None = None,
    bounds: Mapping[str, int] | None = None,
    config: Mapping[str, object] | None = None,
) -> CompiledModule:
    """Compiles a Relax module, and loads it into this process.

    Args:
        source: TVMScript, the path of a file of it, or an IRModule, which is legalised if need be.
            A string is TVMScript if it has a line break.
        module: The class to read, if the TVMScript has several modules.
        target: Where the kernels run.
        threads: How many a call may use on the CPU; by default one for each core.
        bounds: The largest size of symbolic dimensions, by name, so that they can be planned.
        config: Compiler options, such as {"relaxjit.packing": "thorough"}.
    """
    if threads is not None and threads < 1:
        raise ValueError(f"threads is at least 1, not {threads}")
    options = {
        "relaxjit.target": target,
        **{f"relaxjit.bound.{name}": bound for name, bound in (bounds or {}).items()},
        **(config or {}),
    }
    parsed, attached = _read(source, module)
    if remarks := _native.module_warnings(parsed):
        warnings.warn(remarks.rstrip(), stacklevel=2)
    executable = _native.compile(parsed, make_config(options))
    compiled = CompiledModule(Code(parsed, options, executable, threads or 0))
    for name, weights in attached.items():
        compiled[name].bind(weights)
    return compiled


def _read(
    source: StrPath | tvm.IRModule, class_name: str | None
) -> tuple[_native.Module, Mapping[str, Sequence[Any]]]:
    """The module, and the weights that were taken out of its text, by function."""
    if isinstance(source, str) and "\n" in source:
        return _native.module_parse(source, "<string>", class_name), {}
    if isinstance(source, str | os.PathLike):
        return _native.module_read(os.fsencode(source), class_name), {}
    if "tvm" not in sys.modules or not isinstance(source, sys.modules["tvm"].IRModule):
        raise TypeError(f"expected TVMScript, a path or an IRModule, not {type(source).__name__}")
    from ._frontend.legalize import to_script

    text, attached = to_script(source)
    return _native.module_parse(text, "<IRModule>"), attached


def from_torch(
    model: torch.nn.Module,
    example_inputs: torch.Tensor | Sequence[Any] | Mapping[str, Any],
    *,
    dynamic_shapes: Any = None,
    target: Target = "cpu",
    threads: int | None = None,
    bounds: Mapping[str, int] | None = None,
    config: Mapping[str, object] | None = None,
) -> CompiledModule:
    """Compiles a PyTorch model and binds its weights. The outcome is called as the model is.

    Args:
        model: One that `torch.export` can trace, and that changes neither itself nor its inputs.
        example_inputs: A tensor, the positional arguments, or the keyword arguments.
        dynamic_shapes: The dimensions that vary, as `torch.export.export` takes them.
        target, threads, bounds, config: As for `compile`.
    """
    from ._frontend.torch_call import TorchModule, trace
    from ._frontend.torch_import import import_program

    program, guards = trace(model, example_inputs, dynamic_shapes)
    module, weights = import_program(program, guards)
    compiled = compile(module, target=target, threads=threads, bounds=bounds, config=config)
    compiled.bind(weights)
    return TorchModule(compiled, model, program)


def from_onnx(
    model: StrPath | onnx.ModelProto,
    *,
    shapes: Mapping[str, Sequence[int]] | None = None,
    target: Target = "cpu",
    threads: int | None = None,
    bounds: Mapping[str, int] | None = None,
    config: Mapping[str, object] | None = None,
) -> CompiledModule:
    """Compiles an ONNX model and binds its weights.

    Args:
        model: Its path, or the model itself.
        shapes: Fixed shapes for inputs, by name. Other inputs keep their symbolic dimensions.
        target, threads, bounds, config: As for `compile`.
    """
    from ._frontend.onnx_import import import_model

    module, weights = import_model(model, shapes or {})
    compiled = compile(module, target=target, threads=threads, bounds=bounds, config=config)
    compiled.bind(weights)
    return compiled


def export(module: CompiledModule, folder: StrPath, *, function: str = "main") -> None:
    """Writes what the command and the C library read, into a folder that is made if need be.

    `model.py` is the module, and `weights.safetensors` has the weights bound to `function`. If the
    tensors or the file that they came from have changed since, that is a ValueError.
    """
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    entry, text = module[function], _native.module_print(module._code.module)

    def write() -> None:
        with replacing(folder / "weights.safetensors", folder / "model.py") as (weights, script):
            entry._write_weights(weights)
            script.write_text(text, encoding="utf-8")

    _native.uninterrupted(write)  # so that no draft is left, and the two files always match
