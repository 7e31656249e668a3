#include "ir/compare.h"

static int order_of(int64_t a, int64_t b) {
    return (a > b) - (a < b);
}

int rxj_compare_lists(rxj_exprs a, rxj_exprs b) {
    int order = 0;
    for (size_t i = 0; !order && i < a.count && i < b.count; i++)
        order = rxj_compare(a.at[i], b.at[i]);
    return order ? order : order_of((int64_t)b.count, (int64_t)a.count);
}

static int compare_payloads(rxj_expr *a, rxj_expr *b) {
    switch (a->kind) {
    case RXJ_INT:
    case RXJ_FLOAT: /* by its bits */
    case RXJ_ITEM: return order_of(a->integer, b->integer);
    case RXJ_VAR: return order_of(a->var->id, b->var->id);
    case RXJ_STRING: return strcmp(a->text, b->text);
    case RXJ_INTRINSIC: return strcmp(a->intrinsic->name, b->intrinsic->name);
    case RXJ_LOAD:
        if (a->buffer->data != b->buffer->data)
            return order_of(a->buffer->data->id, b->buffer->data->id);
        return order_of((intptr_t)a->buffer, (intptr_t)b->buffer);
    default: return 0;
    }
}

static int64_t dtype_key(DLDataType dtype) {
    return (int64_t)dtype.code << 24 | (int64_t)dtype.bits << 16 | dtype.lanes;
}

int rxj_compare(rxj_expr *a, rxj_expr *b) {
    if (a == b)
        return 0;
    int order = order_of(a->kind, b->kind);
    if (!order)
        order = compare_payloads(a, b);
    if (!order)
        order = order_of(dtype_key(a->dtype), dtype_key(b->dtype));
    return order ? order : rxj_compare_lists(a->args, b->args);
}
