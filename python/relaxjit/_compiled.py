"""A compiled module and its functions."""

from __future__ import annotations

import copy
import html
import operator
import os
import re
import threading
import warnings
import weakref
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

from . import _gpus, _native, _ranks, _weights
from ._sources import ATTACHED, PackedFile, Source
from ._tensors import CPU
from ._values import Exchange, Parameter

if TYPE_CHECKING:
    from ._native import Config, Executable, Module


def make_config(options: Mapping[str, object]) -> Config:
    config = _native.config_create()
    for key, value in options.items():
        _native.config_set(config, key, str(value))
    return config


@dataclass(frozen=True)
class Code:
    """What the copies of a compiled module share."""

    module: Module
    options: Mapping[str, object]
    executable: Executable
    threads: int
    is_imported: bool = False

    def text(self) -> str:
        """An imported model's weights are left out, since they are saved beside it."""
        module = self.module
        return _native.module_print(
            _native.module_lower(module, "DetachParams") if self.is_imported else module
        )

    def __reduce__(self) -> tuple[Any, ...]:
        options = {key: str(value) for key, value in self.options.items()}
        return _compile_again, (self.text(), options, self.threads)

    def __deepcopy__(self, _memo: object) -> Code:
        return self


def _compile_again(text: str, options: Mapping[str, object], threads: int) -> Code:
    module = _native.module_parse(text, "<pickle>")
    return Code(module, options, _native.compile(module, make_config(options)), threads)


class _Instance:
    """An rxj_instance, whose callers take turns."""

    has_enqueued = False

    def __init__(self, code: Code, device: tuple[int, int] = (0, 0)) -> None:
        self.code = code
        self.executable = code.executable
        self.entries = {entry[1]: entry for entry in _native.executable_functions(code.executable)}
        world = [_ranks.world()._handle] if _native.executable_uses_ranks(code.executable) else []
        self.handle = _native.instance_create(code.executable, code.threads, device, *world)
        self.device = _native.instance_device(self.handle)
        self.stage = None if self.device[0] == CPU else self.handle
        self.turn = threading.Lock()
        _instances.add(self)
        # For each function that was bound. None if that was interrupted, and may or may not hold.
        self.sources: dict[str, Source | PackedFile | None] = {}

    def __del__(self) -> None:
        """The fault of the last call has nowhere else to go."""
        try:
            if self.has_enqueued:
                _native.instance_wait(self.handle)
        except ValueError as fault:
            warnings.warn(str(fault), RuntimeWarning, stacklevel=1)

    def __deepcopy__(self, _memo: object) -> _Instance:
        twin = _Instance(self.code, self.device)
        with self.turn:
            for function, *_ in self.entries.values():
                _native.copy_weights(twin.handle, function, self.handle)
            twin.sources = dict(self.sources)
        return twin

    def __reduce__(self) -> tuple[Any, ...]:
        functions = {name: Function(self, name) for name in self.entries}
        weights = {name: f._for_pickle() for name, f in functions.items() if f._has_state()}
        return _Instance, (self.code,), {"weights": weights}

    def __setstate__(self, state: Mapping[str, Any]) -> None:
        for name, weights in state["weights"].items():
            if isinstance(weights, PackedFile):
                weights.require_unchanged()
                Function(self, name).bind_packed(weights.path)
            else:
                Function(self, name).bind(weights)


_instances: weakref.WeakSet[_Instance] = weakref.WeakSet()


def _end_lost_turns() -> None:
    """A child of fork has none of the threads whose turn it was."""
    for instance in _instances:
        instance.turn = threading.Lock()


os.register_at_fork(after_in_child=_end_lost_turns)


def _identifier(name: str) -> str:
    """What an ONNX model's input of this name is called."""
    plain = re.sub(rb"\W", b"_", name.encode()).decode()
    return plain if plain.isidentifier() else f"input_{plain}"


class Function:
    """An entry point of a compiled module, which `module[name]` gives."""

    def __init__(self, instance: _Instance, name: str) -> None:
        self._handle, self._name, self._input_count, parameters = instance.entries[name]
        self._instance = instance
        self._parameters = tuple(map(Parameter.read, parameters))

    @property
    def inputs(self) -> tuple[str, ...]:
        """The names of the parameters that each call passes."""
        return tuple(parameter.name for parameter in self._parameters[: self._input_count])

    @property
    def weights(self) -> tuple[str, ...]:
        """The names of the parameters after those, which can be bound."""
        return tuple(parameter.name for parameter in self._parameters[self._input_count :])

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        """Runs the function on its inputs, or on its inputs and then its weights."""
        instance = self._instance
        with instance.turn:
            try:
                arguments = self._in_order(args, kwargs) if kwargs else args
                stream = _gpus.stream_for(arguments) if instance.stage else None
                exchange = Exchange(instance.executable, instance.stage, is_enqueued=bool(stream))
                lowered = exchange.lower(arguments, self._parameters, self._name)
            except Exception as error:
                if _native.function_has_collectives(self._handle):
                    _ranks.world()._fail(error)
                raise
            if stream is None:
                return exchange.finish(_native.call(instance.handle, lowered, self._handle))
            instance.has_enqueued = True
            return exchange.finish(_native.enqueue(instance.handle, lowered, self._handle, stream))

    def _in_order(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Any, ...]:
        names = [parameter.name for parameter in self._parameters[len(args) :]][: len(kwargs)]
        given = kwargs
        if set(names) != given.keys():
            given = {_identifier(name): value for name, value in kwargs.items()}
        if set(names) != given.keys() or len(given) != len(kwargs):
            raise TypeError(f"{self!r} cannot take {', '.join(kwargs)} after {len(args)} arguments")
        return *args, *(given[name] for name in names)

    def bind(self, weights: _weights.Weights) -> None:
        """Runs all that depends on the weights alone, and keeps the outcome for later calls.

        `weights` is a sequence in the order of the parameters, a mapping from their names or from
        the framework's (a `state_dict`), or the path of an .npz file, a .safetensors file or
        the index.json of several.
        """
        parameters, instance = self._parameters[self._input_count :], self._instance
        values = _weights.gather(parameters, weights)
        if any(value is each.attached for value, each in zip(values, parameters, strict=False)):
            _native.module_check_files(instance.code.module)
        exchange = Exchange(instance.executable, is_call=False)
        lowered = exchange.lower(values, parameters, self._name)
        with instance.turn:
            self._rebind(lambda: _native.bind(instance.handle, lowered, self._handle))
            instance.sources[self._name] = Source.of(weights, values, parameters, instance.handle)

    def save_packed(self, path: _weights.StrPath) -> None:
        """Writes the bound weights as the kernels take them, for `bind_packed`."""
        instance = self._instance
        with instance.turn:
            if self._name not in instance.sources:
                _native.module_check_files(instance.code.module)
            _native.save_packed(instance.handle, self._handle, os.fsencode(path))

    def bind_packed(self, path: _weights.StrPath) -> None:
        """Binds from a file of `save_packed`, which is mapped: nothing is computed or copied.

        Raises OSError if it is cut short, or was saved by code that expects other layouts.
        """
        instance, name = self._instance, os.fsencode(path)
        with instance.turn:
            source = PackedFile.at(path)
            self._rebind(lambda: _native.bind_packed(instance.handle, self._handle, name))
            instance.sources[self._name] = source

    def _rebind(self, bind: Callable[[], object]) -> None:
        instance = self._instance
        earlier = dict(instance.sources)
        instance.sources[self._name] = None
        try:
            bind()
        except (ValueError, MemoryError, RuntimeError, OSError):
            instance.sources = earlier
            raise

    def _bind_attached(self) -> None:
        """Before any other use. They need no checksums, so they are read only once."""
        parameters, instance = self._parameters[self._input_count :], self._instance
        exchange = Exchange(instance.executable, is_call=False)
        lowered = exchange.lower([each.attached for each in parameters], parameters, self._name)
        _native.bind(instance.handle, lowered, self._handle)
        instance.sources[self._name] = ATTACHED

    def _bind_and_forget(self, weights: _weights.Weights) -> None:
        """For weights that were made only to be bound, and would else take their memory twice."""
        self.bind(weights)
        self._instance.sources[self._name] = None

    def _has_state(self) -> bool:
        """Whether its weights may be other than those that the module has attached."""
        instance = self._instance
        if self._name in instance.sources:
            return True
        with instance.turn:
            written = _native.written_weights(instance.handle, self._handle)[1]
        return any(payload is not None for _, payload in written or ())

    def _bound_weights(self) -> list[Any]:
        parameters, instance = self._parameters[self._input_count :], self._instance
        with instance.turn:
            source = instance.sources.get(self._name, ATTACHED)
            if source is None:
                raise ValueError(
                    f"binding the weights of {self._name} was cut short, "
                    "or they were not kept; bind again"
                )
            if isinstance(source, PackedFile):
                raise ValueError(
                    f"the weights of {self._name} are packed, from {source.path}, "
                    "and cannot be turned back; bind the original ones"
                )
            if source.has_any(each.attached for each in parameters):
                _native.module_check_files(instance.code.module)
            return source.recover(parameters, instance.handle, self._handle)

    def _for_pickle(self) -> list[Any] | PackedFile:
        """A packed file stands for itself, unless calls may have changed what came from it."""
        source = self._instance.sources.get(self._name)
        weights = self._parameters[self._input_count :]
        if isinstance(source, PackedFile) and not any(each.may_be_written for each in weights):
            source.require_unchanged()
            return source
        return self._bound_weights()

    def _write_weights(self, path: _weights.StrPath) -> None:
        _weights.write(path, self._parameters[self._input_count :], self._bound_weights())

    def __reduce__(self) -> tuple[Any, ...]:
        return Function, (self._instance, self._name)

    def __repr__(self) -> str:
        return f"<relaxjit.Function {self._name}({', '.join(self.inputs)})>"


class CompiledModule:
    """Machine code with one arena and the weights that are bound.

    Calls from several threads take turns. To run them at once, give each thread a `copy.copy`,
    which shares the code and the bound weights. To send one to another process, pickle it.
    """

    def __init__(self, code: Code) -> None:
        self._code = code
        self._run_on(_Instance(code))

    def _run_on(self, instance: _Instance) -> None:
        self._instance = instance
        self._functions = {name: Function(instance, name) for name in instance.entries}

    @property
    def functions(self) -> tuple[str, ...]:
        """The names of the entry points."""
        return tuple(self._functions)

    def __getitem__(self, name: str) -> Function:
        if name not in self._functions:
            raise KeyError(f"no function is named {name}; there are: {', '.join(self._functions)}")
        return self._functions[name]

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        """Calls `main`."""
        return self["main"](*args, **kwargs)

    def bind(self, weights: _weights.Weights) -> None:
        """Binds the weights of `main`; see `Function.bind`."""
        self["main"].bind(weights)

    def save_packed(self, path: _weights.StrPath) -> None:
        """Saves the weights of `main`; see `Function.save_packed`."""
        self["main"].save_packed(path)

    def bind_packed(self, path: _weights.StrPath) -> None:
        """Binds the weights of `main`; see `Function.bind_packed`."""
        self["main"].bind_packed(path)

    def seed(self, seed: int) -> None:
        """Starts the module's random numbers anew. A new module, or a copy, has the seed 0."""
        with self._instance.turn:
            _native.instance_seed(self._instance.handle, operator.index(seed))

    def wait(self) -> None:
        """Waits for the calls that are on PyTorch's streams, and raises any fault of theirs."""
        with self._instance.turn:
            _native.instance_wait(self._instance.handle)

    def builtin(self, name: str) -> Callable[..., Any]:
        """A built-in packed function, such as "vm.builtin.kv_state_add_sequence"."""
        parameters = Parameter.from_letters(_native.builtin_parameters(name))
        instance = self._instance

        def call(*args: Any) -> Any:
            exchange = Exchange(instance.executable, instance.stage)
            with instance.turn:
                lowered = exchange.lower(args, parameters, name)
                return exchange.finish(_native.call_builtin(instance.handle, lowered, name))

        return call

    def plan(self, format: Literal["text", "json", "html"] = "text") -> str:
        """Where every buffer lives."""
        return _native.module_plan(self._code.module, format, make_config(self._code.options))

    def explain(self, format: Literal["text", "json"] = "text") -> str:
        """Each kernel's source lines, stages and plan, and what the scheduler declined."""
        return _native.module_explain(self._code.module, format, make_config(self._code.options))

    def llvm_ir(self) -> str:
        """The optimised LLVM IR of all that runs on the CPU."""
        return _native.module_emit(self._code.module, "llvm", make_config(self._code.options))

    def ptx(self) -> str:
        """The kernels as the target "cuda" compiles them. It needs no GPU."""
        config = make_config({**self._code.options, "relaxjit.target": "cuda"})
        return _native.module_emit(self._code.module, "ptx", config)

    def __copy__(self) -> CompiledModule:
        twin = object.__new__(type(self))
        vars(twin).update(vars(self))
        twin._run_on(copy.deepcopy(self._instance))
        return twin

    def _repr_html_(self) -> str:
        # A frame keeps the page's styles and scripts apart from the notebook's.
        page = html.escape(self.plan("html"))
        return f'<iframe srcdoc="{page}" style="width: 100%; height: 40em; border: 0"></iframe>'
