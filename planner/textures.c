#include "planner/textures.h"

/* The first dim that counts towards the width. The last holds the channels of a pixel. */
static size_t first_of_row(const char *scope, size_t rank) {
    if (rxj_is(scope, "global.texture-weight"))
        return 1;
    if (rxj_is(scope, "global.texture-nhwc"))
        return rank == 3 ? 1 : 2;
    return rank - 2;
}

rxj_expr *rxj_texture_bytes(rxj_context *c, rxj_device device, rxj_type *type) {
    if (!rxj_is(device.kind, "opencl") || !rxj_starts_with(device.scope, "global.texture") ||
        type->dims.count < 2)
        return NULL;
    rxj_expr *target = device.written->args.at[0];
    rxj_expr *given = rxj_attr(target, "image_base_address_alignment");
    rxj_expr *alignment = given && given->kind == RXJ_INT ? given : rxj_int(c, 64);
    rxj_exprs rows = {type->dims.at, first_of_row(device.scope, type->dims.count)};
    rxj_expr *row =
        rxj_type_bytes(c, rxj_tensor_type(c, type->dtype, rxj_exprs_from(type->dims, rows.count)));
    return rxj_mul(c, rxj_mul(c, rxj_ceil_div(c, row, alignment), alignment), rxj_product(c, rows));
}
