/* Sequences and optionals exist only while compiling, so their lengths must be known by then. */
#include "import/onnx/families.h"

enum { MAX_PARTS = 4096 };

static rxj_exprs items_of(rxj_conversion *n, rxj_expr *sequence) {
    if (sequence->kind != RXJ_LIST)
        rxj_onnx_fail(n->m, "a sequence is needed, but the value is not one");
    return sequence->args;
}

static rxj_exprs items_arg(rxj_conversion *n) {
    return items_of(n, rxj_onnx_arg(n, "sequence"));
}

/* From 0 to `last`, which is also the default. A negative one counts from the sequence's end. */
static size_t position_arg(rxj_conversion *n, int64_t last) {
    int64_t count = (int64_t)items_arg(n).count;
    if (last < 0)
        rxj_onnx_fail(n->m, "the sequence is empty");
    int64_t position =
        rxj_onnx_arg(n, "position") ? rxj_onnx_bounded_arg(n, "position", -count, last) : last;
    return (size_t)(position < 0 ? position + count : position);
}

/* A position that is known only at run time needs tensors of one shape. */
static rxj_expr *item_at(rxj_conversion *n) {
    rxj_exprs items = items_arg(n);
    rxj_expr *position = rxj_onnx_integer_arg(n, "position");
    if (position->kind != RXJ_INT)
        return RXJ_EMIT(n, "take(stack(sequence), i, 0, 'signed')", position);
    size_t index = position_arg(n, (int64_t)items.count - 1);
    return items.at[index];
}

static rxj_expr *insert(rxj_conversion *n) {
    rxj_exprs items = items_arg(n);
    rxj_expr *tensor = rxj_onnx_arg(n, "tensor");
    rxj_onnx_dtype(n->m, tensor);
    return rxj_onnx_list(n, rxj_list_splice(n->d, items, position_arg(n, (int64_t)items.count), 0,
                                            RXJ_EXPRS(tensor)));
}

static rxj_expr *erase(rxj_conversion *n) {
    rxj_exprs items = items_arg(n);
    return rxj_onnx_list(n, rxj_list_splice(n->d, items, position_arg(n, (int64_t)items.count - 1),
                                            1, RXJ_NO_EXPRS));
}

static rxj_expr *length(rxj_conversion *n) {
    return RXJ_EMIT(n, "full([], size)", rxj_onnx_size(n, items_arg(n).count));
}

static rxj_expr *concat(rxj_conversion *n) {
    items_arg(n);
    return rxj_onnx_emit(n, "stack(sequence, axis) if new_axis else concat(sequence, axis)");
}

static rxj_exprs equal_parts(rxj_conversion *n, rxj_expr *total, rxj_expr *each) {
    if (total->kind != RXJ_INT || each->kind != RXJ_INT || each->integer < 1 ||
        total->integer / each->integer > MAX_PARTS)
        rxj_onnx_fail(n->m, "the number of parts must be known while compiling, and be at most %d",
                      MAX_PARTS);
    rxj_exprs sizes = {0};
    for (int64_t left = total->integer; left > 0; left -= each->integer)
        RXJ_PUSH(n->c, sizes, rxj_int(n->c, rxj_min(left, each->integer)));
    return sizes;
}

static rxj_expr *split(rxj_conversion *n) {
    rxj_exprs dims = rxj_onnx_shape_of(n, "x");
    size_t axis = rxj_onnx_axis_arg(n, "axis", dims.count);
    rxj_expr *given = rxj_onnx_arg(n, "split");
    rxj_exprs sizes = given ? rxj_onnx_integers_arg(n, "split") : RXJ_EXPRS(rxj_int(n->c, 1));
    if (!given || !rxj_onnx_dims(n->m, given).count)
        sizes = equal_parts(n, dims.at[axis], sizes.at[0]);
    rxj_exprs parts = rxj_onnx_split(n, rxj_onnx_arg(n, "x"), axis, sizes);
    bool drops_axis = !rxj_onnx_constant_arg(n, "keepdims") && !given;
    for (size_t i = 0; drops_axis && i < parts.count; i++)
        parts.at[i] = RXJ_EMIT(n, "squeeze(part, axis)", parts.at[i]);
    return rxj_onnx_list(n, parts);
}

static rxj_expr *map(rxj_conversion *n) {
    rxj_context *c = n->c;
    const rxj_onnx_graph *body = rxj_onnx_graph_arg(n, "body");
    rxj_exprs items = items_arg(n), others = rxj_onnx_arg(n, "others")->args, sequences = {0};
    rxj_exprs *results = rxj_alloc(c, body->output.count, sizeof *results);
    for (size_t i = 0; i < items.count; i++) {
        rxj_exprs inputs = rxj_list_part(n->d, items, i, i + 1);
        RXJ_EACH (other, others) {
            if (other->kind == RXJ_LIST && other->args.count != items.count)
                rxj_onnx_fail(n->m, "the sequences must be of one length");
            RXJ_PUSH(c, inputs, other->kind == RXJ_LIST ? other->args.at[i] : other);
        }
        rxj_exprs outputs = rxj_onnx_run_graph(n->m, n->scope, body, inputs);
        for (size_t k = 0; k < outputs.count; k++) {
            rxj_onnx_dtype(n->m, outputs.at[k]);
            RXJ_PUSH(c, results[k], outputs.at[k]);
        }
    }
    while (sequences.count < body->output.count)
        RXJ_PUSH(c, sequences, rxj_onnx_list(n, results[sequences.count]));
    return rxj_tuple(c, sequences);
}

/* NULL if the optional is empty. */
static rxj_expr *content_of(rxj_conversion *n) {
    rxj_expr *x = rxj_onnx_arg(n, "x");
    return x && x->kind != RXJ_NULL ? x : NULL;
}

static rxj_expr *optional(rxj_conversion *n) {
    return content_of(n) ? content_of(n) : rxj_node(n->c, RXJ_NULL, RXJ_VOID, RXJ_NO_EXPRS);
}

static rxj_expr *has_element(rxj_conversion *n) {
    return rxj_onnx_emit(n, content_of(n) ? "ones([], 'bool')" : "zeros([], 'bool')");
}

static rxj_expr *get_element(rxj_conversion *n) {
    if (!content_of(n))
        rxj_onnx_fail(n->m, "the optional is empty");
    return content_of(n);
}

#define ANY .traits = RXJ_ONNX_ANY_VALUE

rxj_onnx_row rxj_onnx_sequence_rows[] = {
    {"SequenceEmpty", "", .formula = "[]", .ignored = "dtype"},
    {"SequenceConstruct", "tensors*", .formula = "tensors"},
    {"SequenceAt", "sequence position", .convert = item_at, ANY},
    {"SequenceInsert", "sequence tensor position?", .convert = insert, ANY},
    {"SequenceErase", "sequence position?", .convert = erase, ANY},
    {"SequenceLength", "sequence", .convert = length, ANY},
    {"SequenceMap", "sequence others*", "body", map, ANY},
    {"SplitToSequence", "x split?", "axis=0 keepdims=True", split},
    {"ConcatFromSequence", "sequence", "axis new_axis=False", concat, ANY},
    {"Optional", "x?", .convert = optional, ANY, .ignored = "type"},
    {"OptionalHasElement", "x?", .convert = has_element, ANY},
    {"OptionalGetElement", "x", .convert = get_element, ANY},
    {0},
};
