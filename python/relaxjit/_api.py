"""The ways into the compiler, and the way out to the C side.

TVM, PyTorch and ONNX are imported only by what needs them.
"""

from __future__ import annotations

import os
import sys
import warnings
from array import array
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from . import _native
from ._compiled import Code, CompiledModule, make_config
from ._drafts import replacing
from ._gpus import gpu_of

if TYPE_CHECKING:
    import onnx
    import torch
    import tvm

    from ._weights import StrPath

Target: TypeAlias = "str | torch.device"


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
        source: TVMScript, the path of a file of it or of an .onnx file, or an IRModule.
            A string is TVMScript if it has a line break.
        module: The class to read, if the TVMScript has several modules.
        target: Where the kernels run: "cpu", "cuda" for the current GPU, or one such as "cuda:1".
        threads: How many a call may use on the CPU; by default one for each core.
        bounds: The largest size of symbolic dimensions, by name, so that they can be planned.
        config: Compiler options, such as {"relaxjit.packing": "thorough"}.
    """
    if isinstance(source, str | os.PathLike) and not module and _is_onnx(source):
        return from_onnx(source, target=target, threads=threads, bounds=bounds, config=config)
    parsed, attached = _read(source, module)
    compiled = compile_module(parsed, target=target, threads=threads, bounds=bounds, config=config)
    for name, weights in attached.items():
        compiled[name].bind(weights)
    return compiled


def compile_module(
    module: _native.Module,
    *,
    target: Target,
    threads: int | None,
    bounds: Mapping[str, int] | None,
    config: Mapping[str, object] | None,
    is_imported: bool = False,
) -> CompiledModule:
    if threads is not None and threads < 1:
        raise ValueError(f"threads is at least 1, not {threads}")
    options = {
        "relaxjit.target": target,
        **{f"relaxjit.bound.{name}": bound for name, bound in (bounds or {}).items()},
        **(config or {}),
    }
    if remarks := _native.module_warnings(module):
        warnings.warn(remarks.rstrip(), stacklevel=3)
    executable = _native.compile(module, make_config(options))
    return CompiledModule(Code(module, options, executable, threads or 0, is_imported))


def _is_onnx(path: StrPath) -> bool:
    return "\n" not in os.fspath(path) and Path(path).suffix.lower() == ".onnx"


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
    from tvm import relax

    module, attached = relax.frontend.detach_params(source)  # which would make the text huge
    return _native.module_parse(module.script(show_meta=True), "<IRModule>"), attached


def from_torch(
    model: torch.nn.Module | torch.export.ExportedProgram | StrPath,
    example_inputs: torch.Tensor | Sequence[Any] | Mapping[str, Any] | None = None,
    *,
    dynamic_shapes: Any = None,
    target: Target = "cpu",
    threads: int | None = None,
    bounds: Mapping[str, int] | None = None,
    config: Mapping[str, object] | None = None,
) -> CompiledModule:
    """Compiles a PyTorch model and binds its weights. The outcome is called as the model is.

    Args:
        model: One that `torch.export` can trace, what it has exported, or the path of a .pt2 file.
        example_inputs: For tracing: a tensor, the positional arguments, or the keyword arguments.
        dynamic_shapes: The dimensions that vary, as `torch.export.export` takes them.
        target, threads, bounds, config: As for `compile`.
    """
    from ._torch.call import TorchModule
    from ._torch.program import exported, has_data, import_program

    program, signature = exported(model, example_inputs, dynamic_shapes)
    imported = import_program(program)
    if str(target) == "cuda":
        target = gpu_of((imported.weights, program.example_inputs))
    compiled = TorchModule(
        compile_module(
            imported.module, target=target, threads=threads, bounds=bounds, config=config
        ),
        signature,
        imported,
    )
    if all(map(has_data, imported.weights)):
        compiled.bind([each.cpu() if str(target) == "cpu" else each for each in imported.weights])
    return compiled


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
    fixed = tuple((name, array("q", dims).tobytes()) for name, dims in (shapes or {}).items())
    if isinstance(model, str | os.PathLike):
        module = _native.module_import_onnx(os.fsencode(model), True, fixed)
    elif hasattr(model, "SerializeToString"):
        module = _native.module_import_onnx(model.SerializeToString(), False, fixed)
    else:
        raise TypeError(f"expected a path or an onnx.ModelProto, not {type(model).__name__}")
    compiled = compile_module(
        module, target=target, threads=threads, bounds=bounds, config=config, is_imported=True
    )
    compiled["main"]._bind_attached()
    return compiled


def export(module: CompiledModule, folder: StrPath, *, function: str = "main") -> None:
    """Writes what the command and the C library read, into a folder that is made if need be.

    `model.py` is the module, and `weights.safetensors` has the weights bound to `function`. If the
    tensors or the file that they came from have changed since, that is a ValueError.
    """
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    entry, text = module[function], module._code.text()

    def write() -> None:
        with replacing(folder / "weights.safetensors", folder / "model.py") as (weights, script):
            entry._write_weights(weights)
            script.write_text(text, encoding="utf-8")

    _native.uninterrupted(write)  # so that no draft is left, and the two files always match
