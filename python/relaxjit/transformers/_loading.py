"""Loading a model: from a saved folder, from the cache, or else from its checkpoint."""

from __future__ import annotations

import dataclasses
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
import transformers

from .. import _api, _native, _weights
from .._compiled import CompiledModule
from .._drafts import replacing
from .._ranks import World
from . import _kept, _sharding
from ._folders import DESCRIPTION, Description, place_of
from ._importing import Importer, Progress, checkpoint_of, convert
from ._storage import FORMATS

_USUAL_MAX_LENGTH = 4096
_WEIGHTS = "weights.safetensors"
_PACKED = "weights.packed"


@dataclass(frozen=True)
class Request:
    """The arguments of `from_pretrained`."""

    auto_class: Any
    name: str
    hub: Mapping[str, Any]
    weights: str | None
    max_length: int | None
    compiling: Mapping[str, Any]  # `target`, `threads` and `config`
    ranks: World | None = None  # among which it is split

    def folder(self) -> Path:
        """That of the configuration, which for a hub's model is named after its commit."""
        return Path(transformers.utils.cached_file(self.name, "config.json", **self.hub)).parent

    def is_saved(self) -> bool:
        """Whether it names a folder from `save_pretrained`, and not a checkpoint."""
        optional = {"_raise_exceptions_for_missing_entries": False}
        return bool(transformers.utils.cached_file(self.name, DESCRIPTION, **self.hub, **optional))

    def checkpoint(self) -> Any:
        if self.ranks:
            is_float32 = self.weights == "float32"
            return _sharding.share_of(self.auto_class, self.name, self.hub, is_float32, self.ranks)
        dtype = torch.float32 if self.weights == "float32" else "auto"
        return self.auto_class.from_pretrained(
            self.name, dtype=dtype, attn_implementation="eager", **self.hub
        )

    def compile(self, text: str, part: str) -> CompiledModule:
        """Under one name wherever the text is from, since that is in the object cache's key."""
        module = _native.module_parse(text, f"<{part}>")
        config = {"relaxjit.noalias": "true", **(self.compiling["config"] or {})}
        return _api.compile_module(module, bounds=None, **{**self.compiling, "config": config})


@dataclass(frozen=True)
class Loaded:
    request: Request
    origin: str  # which changes if the files that it came from do
    description: Description
    config: Any
    generation_config: Any
    modules: Mapping[str, CompiledModule]


def load(request: Request) -> Loaded:
    if request.weights not in (None, *FORMATS):
        raise ValueError(f"weights is one of {', '.join(FORMATS)}, not {request.weights!r}")
    if request.max_length is not None and request.max_length < 1:
        raise ValueError(f"max_length is at least 1, not {request.max_length}")
    folder = request.folder()
    origin = _origin(request, folder)
    entry = _kept.entry_for(
        request.compiling["config"],
        [request.auto_class.__name__, origin, request.weights, request.max_length],
        [str(request.compiling["target"]), request.compiling["config"]],
        request.ranks and [request.ranks.rank, request.ranks.size],
    )
    if entry and _kept.take(entry):
        with suppress(OSError, ValueError):  # it is damaged, or was packed for another CPU
            return _read(request, origin, entry, is_packed=True)
    with _progress_bar() as progress:
        if request.is_saved():
            if request.ranks:
                raise ValueError(f"{request.name} was saved whole; tp_plan needs its checkpoint")
            progress("Compiling")
            loaded = _read(request, origin, _whole_folder(request, folder), is_packed=False)
        else:
            loaded = _import(request, origin, progress)
        if entry:
            progress("Caching")
            _keep(loaded, entry)
    return loaded


def _origin(request: Request, folder: Path) -> str:
    if not Path(request.name).is_dir():
        return str(folder)
    files = [path for pattern in ("*", "*/*") for path in sorted(folder.resolve().glob(pattern))]
    return _kept.stamps(x for x in files if x.suffix in (".json", ".safetensors", ".bin", ".py"))


def _whole_folder(request: Request, folder: Path) -> Path:
    """Downloads what a hub has of it."""
    names = ["generation_config.json"]
    for part in Description.read(folder).parts:
        names += [str(place_of(Path(), part) / name) for name in ("model.py", _WEIGHTS)]
    for name in names:
        transformers.utils.cached_file(request.name, name, **request.hub)
    return folder


@contextmanager
def _progress_bar() -> Iterator[Progress]:
    with transformers.utils.logging.tqdm(bar_format="{desc} [{elapsed}]", leave=False) as bar:
        yield bar.set_description_str


def _import(request: Request, origin: str, progress: Progress) -> Loaded:
    progress("Reading the checkpoint")
    model = request.checkpoint()
    if getattr(model.config, "quantization_config", None):
        raise NotImplementedError(f"{request.name} is quantised; load the original, with weights=")
    weights = request.weights or str(model.dtype).removeprefix("torch.")
    if weights not in FORMATS:
        raise ValueError(f"{request.name} is in {weights}; give one of {FORMATS} as weights=")
    max_length = request.max_length or _trained_length(model.config)
    parts, modules = {}, {}
    for name, imported in Importer(model, weights, progress).parts(max_length):
        progress("Compiling")
        parts[name], modules[name] = imported.part, request.compile(imported.text, name)
        modules[name]["main"]._bind_and_forget(imported.weights)
    model.config._attn_implementation = "eager"
    description = Description(type(model).__name__, weights, max_length, parts)
    return Loaded(request, origin, description, model.config, model.generation_config, modules)


def _trained_length(config: Any) -> int:
    names, text = ("max_position_embeddings", "max_target_positions"), config.get_text_config(True)
    return min([_USUAL_MAX_LENGTH, *(filter(None, (getattr(text, x, None) for x in names)))])


def _read(request: Request, origin: str, folder: Path, is_packed: bool) -> Loaded:
    description = Description.read(folder)
    if request.weights not in (None, description.weights):
        raise ValueError(f"{request.name} was saved with weights={description.weights!r}")
    if (request.max_length or 0) > description.max_length:
        raise ValueError(f"{request.name} was saved with max_length={description.max_length}")
    modules = {}
    for name in description.parts:
        place = place_of(folder, name)
        modules[name] = request.compile((place / "model.py").read_text(encoding="utf-8"), name)
        if is_packed:
            modules[name].bind_packed(place / _PACKED)
        else:
            modules[name]["main"]._bind_and_forget(place / _WEIGHTS)
    return Loaded(
        request,
        origin,
        dataclasses.replace(description, max_length=request.max_length or description.max_length),
        transformers.AutoConfig.from_pretrained(folder, attn_implementation="eager"),
        transformers.GenerationConfig.from_pretrained(folder),
        modules,
    )


# ---- Writing ----


def _write_all_but_weights(loaded: Loaded, folder: Path) -> None:
    loaded.config.to_json_file(folder / "config.json")
    loaded.generation_config.to_json_file(folder / "generation_config.json")
    loaded.description.write(folder)
    for name, module in loaded.modules.items():
        place_of(folder, name).mkdir(exist_ok=True)
        (place_of(folder, name) / "model.py").write_text(module._code.text(), encoding="utf-8")


def _keep(loaded: Loaded, entry: Path) -> None:
    """A cache that is full or read-only is no error."""
    with suppress(OSError), _kept.writing(entry) as draft:
        _write_all_but_weights(loaded, draft)
        for name, module in loaded.modules.items():
            module.save_packed(place_of(draft, name) / _PACKED)


def save(loaded: Loaded, folder: Path) -> None:
    """Weights are held only as this CPU's kernels read them, so they come from their files."""
    request, source = loaded.request, loaded.request.folder()
    if _origin(request, source) != loaded.origin:
        raise ValueError(f"{request.name} has changed since it was loaded; load it again")
    is_saved = request.is_saved()
    checkpoint = {} if is_saved else checkpoint_of(request.checkpoint())
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        draft = Path(scratch)
        _write_all_but_weights(loaded, draft)
        for name, part in loaded.description.parts.items():
            path, main = place_of(draft, name) / _WEIGHTS, loaded.modules[name]["main"]
            if is_saved:
                shutil.copyfile(place_of(source, name) / _WEIGHTS, path)
            else:
                tensors = [x for each in convert(part.stored, checkpoint) for x in each]
                _weights.write(path, main._parameters[len(main.inputs) :], tensors)
            place_of(folder, name).mkdir(exist_ok=True)
        files = [path for path in draft.rglob("*") if path.is_file()]
        with replacing(*(folder / path.relative_to(draft) for path in files)) as drafts:
            for path, place in zip(files, drafts, strict=True):
                shutil.move(path, place)
