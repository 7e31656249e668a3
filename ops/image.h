/* Batches of images, of any number of spatial dimensions, in any layout.
 *
 * Lists of dims and of indices are in the usual order: batch, channel, then depth, row, column. */
#pragma once

#include "ops/define/define.h"

enum { RXJ_BATCH_AXIS, RXJ_CHANNEL_AXIS, RXJ_FIRST_SPATIAL_AXIS };
enum { RXJ_MAX_SPATIAL_AXES = 3 };

/* For each of a tensor's axes, its position in the usual order. */
typedef struct rxj_image_layout {
    size_t rank;
    size_t usual[RXJ_FIRST_SPATIAL_AXIS + RXJ_MAX_SPATIAL_AXES];
} rxj_image_layout;

/* An argument such as "NHWC", whose usual order is `first_two` and then the last `spatial` letters
 * of "DHW". For None, `otherwise`, or if that is NULL the usual order. */
rxj_image_layout rxj_layout_arg(rxj_definition *d, const char *name, const char *first_two,
                                size_t spatial, const rxj_image_layout *otherwise);

/* A list in the usual order to the tensor's own, and the inverse. */
rxj_exprs rxj_laid_out(rxj_definition *d, const rxj_image_layout *layout, rxj_exprs usual);
rxj_exprs rxj_in_usual_order(rxj_definition *d, const rxj_image_layout *layout, rxj_exprs own);

typedef struct rxj_image {
    rxj_buffer *tensor;
    rxj_image_layout layout;
    rxj_exprs shape;
} rxj_image;

rxj_image rxj_image_of(rxj_definition *d, rxj_buffer *tensor, rxj_image_layout layout);

/* In the working dtype. */
rxj_expr *rxj_pixel(rxj_definition *d, const rxj_image *image, rxj_exprs at);

/* A window's steps over the spatial axes, from the arguments "strides", "dilation" and "padding".
 * That is one number, one for each axis, or those before each axis and then those after. */
typedef struct rxj_window {
    rxj_exprs size, strides, dilation, before, after;
    rxj_exprs span; /* from its first element to its last */
} rxj_window;

rxj_window rxj_window_arg(rxj_definition *d, rxj_exprs size);

/* How many times the window fits in each of the spatial dims `size`, which must be once. */
rxj_exprs rxj_window_counts(rxj_definition *d, const rxj_window *w, rxj_exprs size);

/* The channels in each of `groups`, which must all have as many. */
rxj_expr *rxj_group_size(rxj_definition *d, rxj_expr *channels, rxj_expr *groups);

/* The image with `before` in front of each spatial axis, up to the spatial dims `size`. */
rxj_image rxj_padded_image(rxj_definition *d, const rxj_image *image, rxj_exprs before,
                           rxj_exprs size, rxj_expr *fill);
