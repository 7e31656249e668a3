"""Splitting a model among ranks, by the tensor-parallel plan that transformers has for it.

Each weight is narrowed to this rank's share, and hooks put the collectives around its layer. A
share that falls short is padded with zeros, so that every rank has the same module.
"""

import copy
import hashlib
import re
from collections.abc import Callable, Mapping
from typing import Any, NoReturn

import torch
import transformers
from torch import nn

from .._ranks import World, world
from .._torch.aten.table import Call
from .._torch.builder import Tensor
from ._operators import _operator

# ---- Operators ----


@_operator("(Tensor x)", lambda x: x.shape)
def summed(c: Call, x: Tensor, /) -> Tensor:
    return x.op("ccl.allreduce", in_group=False)


@_operator("(Tensor x, int ranks)", lambda x, ranks: (*x.shape[:-1], x.shape[-1] * ranks))
def joined(c: Call, x: Tensor, ranks: int, /) -> Tensor:
    """All the ranks' features, side by side."""
    *outer, width = x.shape
    parts = x.reshape([1, *x.shape]).op("ccl.allgather", ranks, in_group=False)
    return parts.move(0, len(outer)).reshape([*outer, width * ranks])


@_operator("(Tensor x, int ranks)", lambda x, ranks: (*x.shape[:-1], x.shape[-1] // ranks))
def own_features(c: Call, x: Tensor, ranks: int, /) -> Tensor:
    return x.op("dist.redistribute_replica_to_shard", ranks, -1)


@_operator("(Tensor like)", lambda like: ())
def own_rank(c: Call, like: Tensor, /) -> Tensor:
    rank: Tensor = c.builder.op("ccl.worker_id")
    return rank.to(torch.float32)


# ---- Layers ----


class _Splitter:
    def __init__(self, ranks: World) -> None:
        self._rank, self._size = ranks.rank, ranks.size
        self._narrowed: dict[int, tuple[int, int]] = {}  # a parameter's axis and its whole size

    def _narrow(self, parameter: nn.Parameter, axis: int) -> int:
        """Gives its whole size. Nothing is read but a share that has to be padded."""
        if id(parameter) in self._narrowed:  # it is tied to another layer's
            if self._narrowed[id(parameter)][0] != axis:
                raise NotImplementedError("its plan splits one weight in two ways")
            return self._narrowed[id(parameter)][1]
        whole = int(parameter.shape[axis])
        share = -(-whole // self._size)
        start = min(self._rank * share, whole)
        own = parameter.data.narrow(axis, start, min(share, whole - start))
        lacking = [0, 0] * (own.ndim - 1 - axis) + [0, share - own.shape[axis]]
        parameter.data = nn.functional.pad(own, lacking) if any(lacking) else own
        self._narrowed[id(parameter)] = axis, whole
        return whole

    def by_outputs(self, layer: nn.Linear) -> int:
        if layer.bias is not None:
            self._narrow(layer.bias, 0)
        return self._narrow(layer.weight, 0)

    def by_outputs_and_join(self, layer: nn.Linear) -> None:
        whole = self.by_outputs(layer)
        layer.register_forward_hook(lambda _layer, _x, y: joined(y, self._size)[..., :whole])

    def by_inputs(self, layer: nn.Linear) -> int:
        """The sum has one rank's bias."""
        if layer.bias is not None and self._rank:
            layer.bias.data = torch.zeros_like(layer.bias)
        layer.register_forward_hook(lambda _layer, _x, y: summed(y))
        return self._narrow(layer.weight, 1)

    def by_inputs_and_split(self, layer: nn.Linear) -> None:
        lacking = -self.by_inputs(layer) % self._size

        def split(_layer: Any, given: tuple[torch.Tensor]) -> Any:
            padded = nn.functional.pad(given[0], [0, lacking]) if lacking else given[0]
            return own_features(padded, self._size)

        layer.register_forward_pre_hook(split)

    def by_rows(self, layer: nn.Embedding) -> None:
        """An id outside the vocabulary is kept as it is, so that it is still a fault."""
        whole, look_up = self._narrow(layer.weight, 0), layer.forward
        rows, layer.padding_idx = layer.weight.shape[0], None

        def forward(ids: torch.Tensor) -> Any:
            local = ids - own_rank(ids).long() * rows
            is_own, is_stray = (local >= 0) & (local < rows), (ids < 0) | (ids >= whole)
            found = look_up(torch.where(is_stray, ids, local.clamp(0, rows - 1)))
            return summed(found * is_own.unsqueeze(-1))

        layer.forward = forward

    def leave_whole(self, layer: nn.Module) -> None:
        """These styles matter only to training."""

    def require_tied_layers_split(self, model: Any, split: set[nn.Module]) -> None:
        for name, layer in model.named_modules():
            own = layer.parameters(recurse=False)
            if layer not in split and any(id(each) in self._narrowed for each in own):
                raise NotImplementedError(f"its plan leaves out {name}, whose weight it splits")


# What each of transformers' styles does, and to what kind of layer.
_STYLES: Mapping[str, tuple[Callable[..., object], type]] = {
    "colwise": (_Splitter.by_outputs, nn.Linear),
    "colwise_gather_output": (_Splitter.by_outputs_and_join, nn.Linear),
    "rowwise": (_Splitter.by_inputs, nn.Linear),
    "rowwise_split_input": (_Splitter.by_inputs_and_split, nn.Linear),
    "embedding_rowwise": (_Splitter.by_rows, nn.Embedding),
    "replicated_with_grad_allreduce": (_Splitter.leave_whole, nn.Module),
    "mla_kv_a_proj": (_Splitter.leave_whole, nn.Module),
}


# ---- Models ----


def _styles_of(model: Any) -> dict[str, str]:
    """By the name of each layer that is split. The vocabulary always is."""
    if not model.config.get_text_config().base_model_tp_plan or model.config.is_encoder_decoder:
        raise NotImplementedError("it has no tensor-parallel plan")
    plan, styles = model.tp_plan, {}
    for name, layer in [*model.named_modules(), *model.named_parameters()]:
        if layer is model.get_input_embeddings() and isinstance(layer, nn.Embedding):
            styles[name] = "embedding_rowwise"
        elif style := plan.get(re.sub(r"\.\d+(?=\.|$)", ".*", name)):
            styles[name] = style
    return styles


def _require_whole_heads(model: Any, styles: Mapping[str, str], ranks: int) -> None:
    if not any(
        style == "colwise" and re.search("attn|attention", x) for x, style in styles.items()
    ):
        return
    text = model.config.get_text_config()
    heads = text.num_attention_heads
    shared = getattr(text, "num_key_value_heads", None) or heads
    if heads % ranks or shared % ranks:
        counts = [str(n) for n in range(1, shared + 1) if not heads % n and not shared % n]
        raise ValueError(
            f"{type(model).__name__} has {heads} attention heads and {shared} key-value heads, "
            f"which {ranks} ranks cannot divide; start {' or '.join(counts)}"
        )


def _split(model: Any, ranks: World) -> None:
    styles, splitter = _styles_of(model), _Splitter(ranks)
    _require_whole_heads(model, styles, ranks.size)
    layers = dict(model.named_modules())
    for name, style in styles.items():
        if style not in _STYLES or not isinstance(layers.get(name), _STYLES[style][1]):
            raise NotImplementedError(f"its plan has the style {style!r} for {name}")
        _STYLES[style][0](splitter, layers[name])
    splitter.require_tied_layers_split(model, {layers[name] for name in styles})


def _mapped(auto_class: Any, name: str, hub: Mapping[str, Any], is_float32: bool) -> Any:
    """In its files' own dtype, in which transformers maps them and reads nothing."""
    config = transformers.AutoConfig.from_pretrained(name, **hub)
    config.dtype = None if is_float32 else config.dtype
    model = auto_class.from_pretrained(name, config=config, dtype="auto", **hub)
    if is_float32 and model.dtype != torch.float32:  # the buffers that it computes were rounded
        with transformers.initialization.no_init_weights():
            exact = auto_class.from_config(copy.deepcopy(model.config), dtype=torch.float32)
        stored = model.state_dict()
        for path, buffer in exact.named_buffers():
            if path not in stored:
                model.get_buffer(path).data = buffer
    return model


def share_of(
    auto_class: Any, name: str, hub: Mapping[str, Any], is_float32: bool, ranks: World
) -> Any:
    """The checkpoint's model, with this rank's weights."""
    model = _mapped(auto_class, name, hub, is_float32)
    try:
        _split(model, ranks)
    except NotImplementedError as error:
        raise NotImplementedError(f"{type(model).__name__} cannot be split: {error}") from None
    return model


def ranks_for(tp_plan: str | None) -> World | None:
    """None if this process has the whole model."""
    if tp_plan not in (None, "auto"):
        raise ValueError(f"tp_plan is 'auto' or None, not {tp_plan!r}")
    return world() if tp_plan and world().size > 1 else None


class Sharded(transformers.GenerationMixin):
    """What a split model adds. Every rank gets the same logits, and must choose alike from them."""

    def generate(self, *args: Any, **keywords: Any) -> Any:
        first = world().share(torch.get_rng_state().numpy().tobytes())[0]
        torch.set_rng_state(torch.frombuffer(bytearray(first), dtype=torch.uint8))
        return super().generate(*args, **keywords)

    def _decode(self, ids: Any, positions: Any, mask: Any, *rest: Any) -> Any:
        digest = hashlib.blake2b(digest_size=16)
        for each in ids, positions, mask:
            digest.update(b"" if each is None else each.numpy(force=True).tobytes())
        digests = world()._share(digest.digest())
        if others := [rank for rank, each in enumerate(digests) if each != digests[0]]:
            raise ValueError(f"rank {others[0]} was given other tokens than rank 0")
        return super()._decode(ids, positions, mask, *rest)

    def save_pretrained(self, folder: object) -> NoReturn:
        raise NotImplementedError("a model that is split is not saved; load it without tp_plan")
