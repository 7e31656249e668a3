"""Resizing and sampling images, and torchvision's operators."""

from typing import Any

import torch

from ..builder import Size, Tensor
from .table import Call, translates

_RESIZES = {
    **{f"upsample_nearest{n}d": "nearest" for n in (1, 2, 3)},
    **{f"_upsample_nearest_exact{n}d": "nearest" for n in (1, 2, 3)},
    **{f"upsample_{name}d": "linear" for name in ("linear1", "bilinear2", "trilinear3")},
    "upsample_bicubic2d": "cubic",
    "_upsample_bilinear2d_aa": "linear",
    "_upsample_bicubic2d_aa": "cubic",
}


def _scaled(c: Call, n: Size, factor: Any) -> Size:
    if isinstance(factor, int | float) and factor == int(factor):
        return n * int(factor)
    return int(n * factor) if isinstance(n * factor, float) else (n * factor).to(torch.int64)


@translates(" ".join(f"{name}.default {name}.vec" for name in _RESIZES))
def upsample(
    c: Call,
    x: Tensor,
    sizes: list[Size] | None,
    /,
    align_corners: bool = False,
    scale_factors: list[float] | None = None,
    scales: float | None = None,
    scales_d: float | None = None,
    scales_h: float | None = None,
    scales_w: float | None = None,
) -> Any:
    method, is_filtered = _RESIZES[c.name], c.name.endswith("_aa")
    if method != "nearest" and not x.dtype.is_floating_point:
        raise c.refusal(str(x.dtype))
    given = [scales] if x.rank == 3 else [scales_d, scales_h, scales_w][2 - x.rank :]
    factors = scale_factors or [0.0 if scale is None else scale for scale in given]
    sizes = sizes or [_scaled(c, *pair) for pair in zip(x.shape[2:], factors, strict=True)]
    options: dict[str, Any] = {
        "coordinate_mode": "align_corners" if align_corners else "half_pixel"
    }
    if method == "nearest":
        mode = "tf_half_pixel_for_nn" if "exact" in c.name else "asymmetric"
        options = {"coordinate_mode": mode, "rounding": "floor"}
    if is_filtered:
        options |= {"antialias": True, "exclude_outside": True, "cubic_alpha": -0.5}
    return x.op("resize", sizes, factors, list(range(2, x.rank)), method, pytorch=True, **options)


@translates("grid_sampler_2d grid_sampler_3d _grid_sampler_2d_cpu_fallback")
def grid_sample(
    c: Call, x: Tensor, grid: Tensor, method: int, padding: int, aligns: bool, /
) -> Any:
    return x.op(
        "image.grid_sample",
        grid,
        ("bilinear", "nearest", "bicubic")[method],
        "NCHW" if x.rank == 4 else "NCDHW",
        ("zeros", "border", "reflection")[padding],
        aligns,
        channels_last_grid=True,
    )


@translates("affine_grid_generator")
def affine_grid(c: Call, theta: Tensor, size: list[Size], aligns: bool, /) -> Any:
    return theta.op("image.affine_grid", size[2:], aligns).move(1, -1)


@translates("cudnn_grid_sampler")
def cudnn_grid_sample(c: Call, x: Tensor, grid: Tensor, /) -> Any:
    return grid_sample(c, x, grid, 0, 0, True)


# ---- torchvision ----


@translates("torchvision::nms")
def nms(c: Call, boxes: Tensor, scores: Tensor, threshold: float, /) -> Any:
    return boxes.op("vision.nms", scores, threshold)


@translates("torchvision::roi_align")
def roi_align(
    c: Call, x: Tensor, rois: Tensor, scale: float, h: Size, w: Size, samples: int, aligned: bool, /
) -> Any:
    return x.op("vision.roi_align", rois, [h, w], scale, samples, aligned, offset=0.5 * aligned)


@translates("torchvision::roi_pool torchvision::ps_roi_pool")
def roi_pool(c: Call, x: Tensor, rois: Tensor, scale: float, h: Size, w: Size, /) -> Any:
    return [x.op(f"vision.{c.name}", rois, [h, w], scale)]


@translates("torchvision::ps_roi_align")
def ps_roi_align(
    c: Call, x: Tensor, rois: Tensor, scale: float, h: Size, w: Size, samples: int, /
) -> Any:
    return [x.op("vision.ps_roi_align", rois, [h, w], scale, samples)]


@translates("torchvision::deform_conv2d")
def deform_conv(
    c: Call,
    x: Tensor,
    weight: Tensor,
    offset: Tensor,
    mask: Tensor,
    bias: Tensor,
    /,
    stride_h: Size,
    stride_w: Size,
    pad_h: Size,
    pad_w: Size,
    dilation_h: Size,
    dilation_w: Size,
    groups: Size,
    offset_groups: Size,
    use_mask: bool,
) -> Any:
    window = [stride_h, stride_w], [pad_h, pad_w], [dilation_h, dilation_w]
    used = mask if use_mask else None
    return x.op("nn.deform_conv", offset, weight, bias, used, *window, groups, offset_groups)
