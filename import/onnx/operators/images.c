/* Resizing, sampling, regions and boxes; and Fourier transforms. */
#include "import/onnx/families.h"
#include "ops/fold.h"

/* NULL if it is absent, or is empty as opset 11 has it then. A list if its elements are known. */
static rxj_expr *setting(rxj_conversion *n, const char *name) {
    rxj_expr *value = rxj_onnx_as_constant(n->m, rxj_onnx_arg(n, name));
    const rxj_folded *known = value ? rxj_known_tensor(n->c, value, &n->m->known) : NULL;
    if (!value || value->kind == RXJ_LIST)
        return value;
    if (rxj_is_int(rxj_product(n->c, rxj_onnx_dims(n->m, value)), 0))
        return NULL;
    return known ? rxj_onnx_list(n, known->elements) : value;
}

/* As Upsample, and Resize in opset 10. There a nearest pixel is rounded towards the source's start
 * when enlarging, and towards its end when shrinking. */
static rxj_expr *upsample(rxj_conversion *n, const char *scales) {
    rxj_expr *factors = setting(n, scales), *y = rxj_onnx_arg(n, "x");
    rxj_expr *how = rxj_onnx_choice_arg(n, "mode", "nearest linear bilinear:linear");
    static const char call[] =
        "resize(pixels, scales=factors, method=how, coordinate_mode='asymmetric', rounding=way)";
    if (!rxj_is(how->text, "nearest"))
        return RXJ_EMIT(n, call, y, factors, how, NULL);
    if (factors && factors->kind != RXJ_LIST && rxj_is(n->row->name, "Resize"))
        return RXJ_EMIT(n, call,
                        RXJ_EMIT(n, call, y, RXJ_EMIT(n, "minimum(f, 1)", factors), how,
                                 rxj_onnx_text(n, "ceil")),
                        RXJ_EMIT(n, "maximum(f, 1)", factors), how, rxj_onnx_text(n, "floor"));
    rxj_exprs down = {0}, up = {0};
    bool shrinks = false;
    RXJ_EACH (factor, factors ? factors->args : RXJ_NO_EXPRS) {
        bool is_less = factor->kind == RXJ_FLOAT && factor->real < 1;
        RXJ_PUSH(n->c, down, is_less ? factor : rxj_float(n->c, RXJ_FLOAT32, 1));
        RXJ_PUSH(n->c, up, is_less ? rxj_float(n->c, RXJ_FLOAT32, 1) : factor);
        shrinks |= is_less;
    }
    if (shrinks)
        y = RXJ_EMIT(n, call, y, rxj_onnx_list(n, down), how, rxj_onnx_text(n, "ceil"));
    return RXJ_EMIT(n, call, y, shrinks ? rxj_onnx_list(n, up) : factors, how,
                    rxj_onnx_text(n, "floor"));
}

static rxj_expr *old_upsample(rxj_conversion *n) {
    return upsample(n, "scales");
}

static rxj_expr *resize(rxj_conversion *n) {
    if (n->opset < 11)
        return upsample(n, "roi");
    rxj_expr *factors = setting(n, "scales"), *dims = setting(n, "sizes"), *box = setting(n, "roi");
    if (!factors == !dims)
        rxj_onnx_fail(n->m, "it must have either scales or sizes");
    rxj_expr *how = rxj_onnx_choice_arg(n, "mode", "nearest linear cubic");
    rxj_expr *map = rxj_onnx_arg(n, "coordinate_transformation_mode");
    rxj_expr *crops = rxj_number(n->c, RXJ_BOOL, rxj_is(map->text, "tf_crop_and_resize"));
    return RXJ_EMIT(n,
                    "resize(x, dims, factors, axes, how, map, nearest_mode, cubic_coeff_a, "
                    "exclude_outside, antialias, box if crops else None, extrapolation_value, "
                    "keep_aspect_ratio_policy)",
                    dims, factors, how, map, box, crops);
}

static rxj_expr *grid_sample(rxj_conversion *n) {
    return RXJ_EMIT(
        n,
        "image.grid_sample(x, grid, how, padding_mode=padding_mode, align_corners=align_corners, "
        "channels_last_grid=True)",
        rxj_onnx_choice_arg(n, "mode", "nearest linear:bilinear cubic:bicubic bilinear bicubic"));
}

static rxj_expr *affine_grid(rxj_conversion *n) {
    rxj_exprs dims = rxj_onnx_integers_arg(n, "size");
    if (dims.count != 4 && dims.count != 5)
        rxj_onnx_fail(n->m, "size must have 4 or 5 numbers");
    return RXJ_EMIT(n,
                    "permute_dims(image.affine_grid(theta, sizes, align_corners), [0, space, 1])",
                    rxj_onnx_list(n, rxj_exprs_from(dims, 2)),
                    rxj_onnx_list(n, rxj_onnx_axis_range(n, 2, dims.count)));
}

/* Opset 10 does not shift by half a pixel. */
static rxj_expr *roi_align(rxj_conversion *n) {
    static const char name[] = "coordinate_transformation_mode";
    bool shifts = rxj_onnx_arg(n, name)
                      ? rxj_is(rxj_onnx_choice_arg(n, name, "half_pixel output_half_pixel")->text,
                               "half_pixel")
                      : n->opset >= 16;
    return RXJ_EMIT(
        n,
        "vision.roi_align(x, concat([like(expand_dims(batches, 1), wide(rois)), "
        "wide(rois)], 1), [output_height, output_width], spatial_scale, sampling_ratio, "
        "shifts, mode=how, offset=0.5 if shifts else 0.0)",
        rxj_number(n->c, RXJ_BOOL, shifts), rxj_onnx_choice_arg(n, "mode", "avg max:max_corner"));
}

/* ---- Signals ---- */

static rxj_expr *transform(rxj_conversion *n, rxj_expr *signal, rxj_expr *axis) {
    rxj_expr *length = rxj_onnx_arg(n, "dft_length") ? rxj_onnx_integer_arg(n, "dft_length") : NULL;
    return RXJ_EMIT(n, "dft(signal, along, length, inverse, onesided)", signal, axis, length);
}

static rxj_expr *dft(rxj_conversion *n) {
    rxj_exprs dims = rxj_onnx_shape_of(n, "x");
    rxj_expr *axis = rxj_onnx_arg(n, "axis") ? rxj_onnx_integer_arg(n, "axis")
                                             : rxj_int(n->c, n->opset < 20 ? 1 : -2);
    axis = rxj_onnx_axes_in(n, RXJ_EXPRS(axis), dims.count).at[0];
    if (axis->kind == RXJ_INT)
        return transform(n, rxj_onnx_arg(n, "x"), axis);
    dims.count--; /* the parts of a complex number */
    rxj_onnx_ensure(n, rxj_binary(n->c, RXJ_LT, axis, rxj_onnx_size(n, dims.count)),
                    "the last axis cannot be transformed", RXJ_NO_EXPRS);
    rxj_exprs around = rxj_onnx_named_sizes(n->m, rxj_onnx_around_axis(n, dims, axis));
    rxj_expr *y =
        transform(n, RXJ_EMIT(n, "reshape(x, [around, x.shape[-1]])", rxj_onnx_list(n, around)),
                  rxj_int(n->c, 1));
    for (size_t i = 0; i < dims.count; i++)
        dims.at[i] = rxj_onnx_for_axis(n, RXJ_EXPRS(axis), i,
                                       rxj_exprs_from(rxj_onnx_dims(n->m, y), 1), dims.at[i]);
    return RXJ_EMIT(n, "reshape(y, [dims, y.shape[-1]])", y,
                    rxj_onnx_list(n, rxj_onnx_named_sizes(n->m, dims)));
}

/* ONNX Runtime also takes a real signal without its last axis, and published models have one. */
static rxj_expr *stft(rxj_conversion *n) {
    rxj_expr *length =
        rxj_onnx_arg(n, "frame_length") ? rxj_onnx_integer_arg(n, "frame_length") : NULL;
    return RXJ_EMIT(n,
                    "stft(expand_dims(x, 2) if x.rank == 2 else x, step, window, length, onesided)",
                    rxj_onnx_integer_arg(n, "frame_step"), length);
}

rxj_onnx_row rxj_onnx_image_rows[] = {
    {"Resize", "x roi? scales? sizes?",
     "mode=nearest coordinate_transformation_mode=half_pixel nearest_mode=round_prefer_floor "
     "cubic_coeff_a=-0.75 exclude_outside=False extrapolation_value=0.0 antialias=False axes? "
     "keep_aspect_ratio_policy=stretch",
     resize},
    {"Upsample", "x scales?", "mode=nearest scales?", old_upsample},
    {"GridSample", "x grid", "mode=linear padding_mode=zeros align_corners=False", grid_sample},
    {"AffineGrid", "theta size", "align_corners=False", affine_grid},
    {"RoiAlign", "x rois batches",
     "mode=avg output_height=1 output_width=1 sampling_ratio=0 spatial_scale=1.0 "
     "coordinate_transformation_mode?",
     roi_align},
    {"MaxRoiPool", "x rois", "pooled_shape spatial_scale=1.0",
     .formula = "vision.roi_pool(x, rois, pooled_shape, spatial_scale)"},
    {"NonMaxSuppression", "boxes scores most? iou_threshold? score_threshold?",
     "center_point_box=False",
     .formula =
         "vision.select_boxes(boxes, scores, max_per_class=most, iou_threshold=iou_threshold, "
         "score_threshold=score_threshold, center_point_box=center_point_box)"},
    {"DFT", "x dft_length? axis?", "axis? inverse=False onesided=False", dft},
    {"STFT", "x frame_step window? frame_length?", "onesided=True", stft},
    {0},
};
