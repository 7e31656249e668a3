/* Reads R.const: a tensor that is written out as nested lists. */
#include "ir/constant.h"
#include "ir/script/reader.h"

static void flatten(rxj_reader *r, rxj_syntax *node, const int64_t *dims, size_t rank,
                    rxj_syntaxes *elements) {
    if (rxj_is_sequence(node) != (rank > 0) || (rank && (int64_t)node->items.count != dims[0]))
        rxj_fail(r->c, node->loc, "the rows of a constant must have one length");
    if (!rank)
        RXJ_PUSH(r->scratch, *elements, node);
    else
        RXJ_EACH (item, node->items)
            flatten(r, item, dims + 1, rank - 1, elements);
}

static DLDataType default_dtype(rxj_reader *r, rxj_syntaxes elements) {
    DLDataType dtype = elements.count ? RXJ_BOOL : RXJ_FLOAT32;
    RXJ_EACH (element, elements) {
        rxj_expr *e = rxj_read_value(r, element);
        if (e->kind != RXJ_INT)
            return RXJ_FLOAT32;
        if (!rxj_is_bool(e->dtype))
            dtype = RXJ_INT32;
    }
    return dtype;
}

rxj_expr *rxj_read_const(rxj_reader *r, rxj_syntax *call) {
    rxj_syntax *args[2];
    rxj_sort_arguments(r, call, "value dtype=", args);
    rxj_syntax *value = rxj_expand(r, args[0]);
    int64_t dims[RXJ_MAX_RANK];
    size_t rank = 0;
    for (rxj_syntax *row = value; rxj_is_sequence(row) && rank < RXJ_MAX_RANK;
         row = row->items.at[0]) {
        dims[rank++] = (int64_t)row->items.count;
        if (!row->items.count)
            break;
    }
    rxj_syntaxes elements = {0};
    flatten(r, value, dims, rank, &elements);
    DLDataType dtype = args[1] ? rxj_read_dtype(r, args[1]) : default_dtype(r, elements);
    DLTensor *tensor = rxj_new_tensor(r->c, call->loc, dtype, dims, rank);
    for (size_t i = 0; i < elements.count; i++) {
        rxj_expr *number = rxj_read_number(r, elements.at[i], dtype);
        if (number->kind != RXJ_INT && number->kind != RXJ_FLOAT)
            rxj_fail(r->c, elements.at[i]->loc, "expected a number");
        rxj_set_element(tensor, i, number);
    }
    return rxj_constant(r->c, tensor);
}
