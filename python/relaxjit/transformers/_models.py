"""The models as transformers sees them.

Each is an instance of the checkpoint's own class too, with no weights in it. So `generate`, with
whatever that class adds to it, and `pipeline` work as they are, and only `forward` is ours.
"""

from __future__ import annotations

import dataclasses
import functools
import os
import warnings
from collections.abc import Callable, Mapping
from contextlib import nullcontext
from pathlib import Path
from typing import Any, ClassVar, NoReturn, TypeVar, cast

import numpy as np
import torch
import transformers
from transformers import modeling_outputs
from transformers.modeling_utils import slice_logits_to_keep

from .._api import Target
from .._compiled import CompiledModule
from .._weights import StrPath
from . import _loading, _sharding
from ._decoder import Decoder, Integers, Pool
from ._pages import PagedCache
from ._storage import cache_dtype

_HUB_KEYWORDS = {
    "cache_dir",
    "force_download",
    "local_files_only",
    "revision",
    "subfolder",
    "token",
}

Model = TypeVar("Model", bound="_Model")


@functools.cache
def _joined(ours: type, theirs: type, is_split: bool) -> type:
    bases = (_sharding.Sharded, ours, theirs) if is_split else (ours, theirs)
    return type(theirs.__name__, bases, {"__module__": theirs.__module__})


class _Model(transformers.GenerationMixin):
    _auto: ClassVar[Any]
    _loaded: _loading.Loaded
    _decoder: Decoder

    @classmethod
    def from_pretrained(
        cls: type[Model],
        name: StrPath,
        *,
        weights: str | None = None,
        max_length: int | None = None,
        target: Target = "cpu",
        threads: int | None = None,
        config: Mapping[str, object] | None = None,
        tp_plan: str | None = None,
        **hub: Any,
    ) -> Model:
        """Loads and compiles a model, or takes it from the cache.

        Args:
            name: A model on the hub, a checkpoint's folder, or one from `save_pretrained`.
            weights: "int4", "int8", "float16", "bfloat16" or "float32"; by default its own.
            max_length: The most tokens in a sequence; by default the model's own, up to 4,096.
            target, threads, config: As for `relaxjit.compile`.
            tp_plan: "auto" splits it among the ranks that mpirun started, which all call this.
            hub: `revision`, `token`, `cache_dir` and the like, as transformers takes them.
        """
        if unknown := sorted(hub.keys() - _HUB_KEYWORDS):
            hint = "; use weights=" if "dtype" in unknown[0] else ""
            raise TypeError(f"from_pretrained does not take {unknown[0]}{hint}")
        if isinstance(config, transformers.PreTrainedConfig):
            raise TypeError("config has compiler options; the model's own is read from its folder")
        compiling = {"target": target, "threads": threads, "config": config}
        ranks = _sharding.ranks_for(tp_plan)
        with ranks.together() if ranks else nullcontext():
            loaded = _loading.load(
                _loading.Request(
                    cls._auto, os.fspath(name), hub, weights, max_length, compiling, ranks
                )
            )
        about = loaded.description
        if bool(loaded.config.is_encoder_decoder) == issubclass(cls, ModelForCausalLM):
            raise ValueError(f"{cls.__name__} cannot load {name}, a {about.architecture}")
        theirs = getattr(transformers, about.architecture)
        loaded.config.name_or_path = os.fspath(name)
        with torch.device("meta"):
            model = theirs(loaded.config).eval()
        model.__class__ = _joined(cast(type, cls), theirs, ranks is not None)
        model.generation_config, model._loaded = loaded.generation_config, loaded
        model._decoder = Decoder(
            loaded.modules["decoder"],
            about.parts["decoder"],
            cache_dtype(about.weights),
            about.max_length,
        )
        made: Model = model
        return made

    def save_pretrained(self, folder: StrPath) -> None:
        """Writes a folder that `from_pretrained`, the command and the C library read."""
        now = dataclasses.replace(self._loaded, generation_config=self.generation_config)
        _loading.save(now, Path(folder))

    @property
    def compiled(self) -> Mapping[str, CompiledModule]:
        """Its modules by name, for their `plan`, `explain` and the rest."""
        return self._loaded.modules

    @property
    def max_length(self) -> int:
        return self._decoder.max_length

    # Whatever the target, tensors come and go on the CPU.
    device = property(lambda _: torch.device("cpu"))
    dtype = property(lambda _: torch.float32)

    def _apply(self: Model, change: Callable[[torch.Tensor], torch.Tensor], **_: Any) -> Model:
        """What `to`, `half` and the like come to. A pipeline calls it unasked, if it sees a GPU."""
        changed = change(torch.empty(0, dtype=self.dtype))
        if (changed.device, changed.dtype) != (self.device, self.dtype):
            message = "a compiled model is not moved or cast; load it with target= or weights="
            warnings.warn(message, stacklevel=3)
        return self

    def __reduce__(self) -> NoReturn:
        raise TypeError("a compiled model is not copied or pickled; load it again")

    def _new_cache(self) -> Any:
        return PagedCache()

    def _prepare_cache_for_generation(
        self, generation_config: Any, model_kwargs: dict[str, Any], *_: Any, **_more: Any
    ) -> None:
        if generation_config.use_cache and model_kwargs.get("cache") is None:
            model_kwargs["cache"] = self._new_cache()

    def _decode(
        self,
        ids: torch.Tensor | None,
        positions: torch.Tensor | None,
        mask: torch.Tensor | None,
        keep: int | torch.Tensor,
        cache: Any,
        source: tuple[PagedCache, Integers] | None = None,
    ) -> torch.Tensor:
        if not isinstance(cache, PagedCache):
            raise TypeError(f"the cache is None or a PagedCache, not a {type(cache).__name__}")
        if ids is None or ids.ndim != 2 or not ids.numel() or ids.is_floating_point():
            raise ValueError("the token ids are integers of (sequences, tokens), and not empty")
        every = np.arange(ids.numel()).reshape(ids.shape)
        if isinstance(keep, torch.Tensor):
            wanted = slice_logits_to_keep(torch.from_numpy(every)[..., None], keep.cpu())
            wanted = wanted[..., 0].numpy()
        else:
            wanted = every[:, -keep:]
        logits = self._decoder(
            _array(ids, np.int64),
            None if positions is None else _array(positions, np.int64),
            None if mask is None else _array(mask, np.bool_),
            wanted.ravel(),
            cache,
            source,
        )
        return torch.from_numpy(logits.reshape(*wanted.shape, logits.shape[1]))


def _array(tensor: torch.Tensor, dtype: Any) -> Any:
    return tensor.numpy(force=True).astype(dtype, copy=False)


def _refuse_others(given: Mapping[str, Any]) -> None:
    for name, value in given.items():
        if value is not None and value is not False:
            raise NotImplementedError(f"a compiled model does not take {name}")


class ModelForCausalLM(_Model):
    """A decoder, such as `transformers.AutoModelForCausalLM` loads."""

    _auto = transformers.AutoModelForCausalLM

    def forward(
        self,
        input_ids: torch.Tensor | None = None,
        attention_mask: torch.Tensor | None = None,
        position_ids: torch.Tensor | None = None,
        cache: PagedCache | None = None,
        labels: torch.Tensor | None = None,
        use_cache: bool | None = None,
        logits_to_keep: int | torch.Tensor = 0,
        return_dict: bool | None = None,
        **others: Any,
    ) -> Any:
        cache = others.pop("past_key_values", cache)  # as transformers still lets it be called
        _refuse_others(others)
        own = PagedCache() if cache is None else cache
        logits = self._decode(input_ids, position_ids, attention_mask, logits_to_keep, own)
        result = modeling_outputs.CausalLMOutputWithPast(
            loss=None if labels is None else self.loss_function(logits, labels, logits.shape[-1]),
            logits=logits,
            cache=cache if use_cache is False else own,
        )
        return result.to_tuple() if return_dict is False else result


class _Encoder(torch.nn.Module):
    def __init__(self, module: CompiledModule) -> None:
        super().__init__()
        self._main = module["main"]
        self.main_input_name = self._main.inputs[0]

    def forward(
        self,
        inputs: torch.Tensor | None = None,
        attention_mask: torch.Tensor | None = None,
        return_dict: bool | None = None,
        **others: Any,
    ) -> Any:
        source = others.pop(self.main_input_name, inputs)
        _refuse_others(others)
        if source is None:
            raise ValueError(f"the encoder needs {self.main_input_name}")
        given = [source.cpu().float() if source.is_floating_point() else source.cpu().long()]
        if "attention_mask" in self._main.inputs:
            mask = torch.ones_like(source) if attention_mask is None else attention_mask
            given.append(mask.cpu().long())
        return modeling_outputs.BaseModelOutput(last_hidden_state=self._main(*given))


class ModelForSeq2SeqLM(_Model):
    """An encoder and a decoder, such as `transformers.AutoModelForSeq2SeqLM` loads."""

    _auto = transformers.AutoModelForSeq2SeqLM

    def get_encoder(self, modality: str | None = None) -> _Encoder:
        return _Encoder(self.compiled["encoder"])

    def _new_cache(self) -> Any:
        return transformers.EncoderDecoderCache(PagedCache(), PagedCache())

    def _fill(self, cache: PagedCache, states: torch.Tensor) -> None:
        """With each layer's keys and values for the encoder's states, which beams share."""
        distinct, rows = states.cpu().float().unique_consecutive(dim=0, return_inverse=True)
        pages = self.compiled["source_keys"](distinct.flatten(0, 1))
        slots = np.add.outer(rows.numpy() * states.shape[1], np.arange(states.shape[1]))
        cache._hold(Pool(self._decoder, pages, is_fixed=True), slots)

    def forward(
        self,
        inputs: torch.Tensor | None = None,
        attention_mask: torch.Tensor | None = None,
        decoder_input_ids: torch.Tensor | None = None,
        decoder_attention_mask: torch.Tensor | None = None,
        encoder_outputs: Any = None,
        cache: Any = None,
        decoder_position_ids: torch.Tensor | None = None,
        use_cache: bool | None = None,
        logits_to_keep: int | torch.Tensor = 0,
        return_dict: bool | None = None,
        **others: Any,
    ) -> Any:
        inputs = others.pop(self.main_input_name, inputs)
        cache = others.pop("past_key_values", cache)
        _refuse_others(others)
        if encoder_outputs is None:
            encoder_outputs = self.get_encoder()(inputs, attention_mask)
        own, states = self._new_cache() if cache is None else cache, encoder_outputs[0]
        source = getattr(own, "cross_attention_cache", None)
        if not isinstance(source, PagedCache):
            raise TypeError("the cache is None, or an EncoderDecoderCache of two PagedCaches")
        if not source.get_seq_length():
            self._fill(source, states)
        has_mask = attention_mask is not None and self.main_input_name == "input_ids"
        mask = _array(attention_mask, np.int64) if has_mask else np.ones_like(source._slots)
        logits = self._decode(
            decoder_input_ids,
            decoder_position_ids,
            decoder_attention_mask,
            logits_to_keep,
            own.self_attention_cache,
            (source, mask),
        )
        result = modeling_outputs.Seq2SeqLMOutput(
            logits=logits,
            cache=cache if use_cache is False else own,
            encoder_last_hidden_state=states,
        )
        return result.to_tuple() if return_dict is False else result


class ModelForSpeechSeq2Seq(ModelForSeq2SeqLM):
    """From a spectrogram to text, such as `transformers.AutoModelForSpeechSeq2Seq` loads."""

    _auto = transformers.AutoModelForSpeechSeq2Seq
