/* Tensors that are defined by the value of each element. */
#include "ir/constant.h"
#include "ir/walk.h"
#include "ops/define/steps.h"

#include <math.h>

DLDataType rxj_working_dtype(DLDataType dtype) {
    return rxj_is_float(dtype) && dtype.bits < 32 ? RXJ_FLOAT32 : dtype;
}

rxj_expr *rxj_axis_over(rxj_definition *d, rxj_expr *extent) {
    return rxj_use(d->c, rxj_new_axis(d->c, "i", extent));
}

rxj_exprs rxj_axes_over(rxj_definition *d, rxj_exprs shape) {
    rxj_exprs at = {0};
    RXJ_EACH (dim, shape)
        RXJ_PUSH(d->c, at, rxj_axis_over(d, dim));
    return at;
}

rxj_expr *rxj_fetch(rxj_definition *d, rxj_buffer *tensor, rxj_exprs at) {
    return rxj_cast(d->c, rxj_working_dtype(tensor->dtype), rxj_load(d->c, tensor, at));
}

rxj_exprs rxj_broadcast_indices(rxj_definition *d, rxj_exprs shape, rxj_exprs at) {
    rxj_context *c = d->c;
    rxj_exprs indices = {0};
    RXJ_EACH (dim, shape) {
        rxj_expr *axis = at.at[at.count - shape.count + indices.count];
        bool is_whole = dim->kind == RXJ_INT || rxj_prove_equal(c, dim, axis->var->extent);
        RXJ_PUSH(c, indices,
                 rxj_is_int(dim, 1) ? rxj_int(c, 0)
                 : is_whole         ? axis
                                    : RXJ_FORMULA(d, "min(i, size - 1)", axis, dim));
    }
    return indices;
}

rxj_expr *rxj_fetch_broadcast(rxj_definition *d, rxj_buffer *tensor, rxj_exprs at) {
    return rxj_fetch(d, tensor, rxj_broadcast_indices(d, tensor->shape, at));
}

/* Each nest has loop variables of its own, which `own` gets for the axes. */
static rxj_vars loop_vars(rxj_definition *d, const char *stem, rxj_exprs at, rxj_map *own) {
    rxj_context *c = d->c;
    rxj_vars vars = {0};
    RXJ_EACH (axis, at) {
        struct rxj_var *var = rxj_new_var(c, rxj_format(c, "%s%zu", stem, vars.count), RXJ_INT64);
        var->extent = axis->var->extent;
        var->loc = d->steps->loc;
        rxj_put(c, own, axis->var, rxj_use(c, var));
        RXJ_PUSH(c, vars, var);
    }
    return vars;
}

static rxj_expr *place(rxj_context *c, rxj_expr *e, void *loc) {
    e = rxj_rewrite_args(c, e, place, loc);
    return e->kind == RXJ_LOAD ? rxj_at(c, *(rxj_loc *)loc, e) : e;
}

/* A load that faults then names the operator's call. */
static rxj_expr *in_nest(rxj_definition *d, rxj_expr *e, const rxj_map *own) {
    return place(d->c, rxj_substitute(d->c, e, own), &d->steps->loc);
}

/* A stage is one statement, so one without axes gets a loop of one turn. */
static void add_nest(rxj_definition *d, rxj_step_kind kind, rxj_vars vars, rxj_stmts body) {
    rxj_context *c = d->c;
    if (!vars.count)
        RXJ_PUSH(c, vars, rxj_new_axis(c, "once", rxj_int(c, 1)));
    rxj_push_all(c, &rxj_current_step(d, kind)->body, rxj_serial_nest(c, vars, body));
}

static rxj_buffer *map(rxj_definition *d, rxj_step_kind kind, rxj_exprs at, rxj_expr *value) {
    rxj_context *c = d->c;
    rxj_buffer *out = rxj_made_tensor(d, kind, value->dtype, rxj_list_extents(d, at));
    if (!d->site)
        return out;
    rxj_map own = {0};
    rxj_vars vars = loop_vars(d, "i", at, &own);
    rxj_stmt *store = rxj_store(c, in_nest(d, rxj_load(c, out, at), &own), in_nest(d, value, &own));
    add_nest(d, kind, vars, rxj_one_stmt(c, store));
    return out;
}

rxj_buffer *rxj_compute(rxj_definition *d, rxj_exprs at, rxj_expr *value) {
    return map(d, RXJ_STAGES_STEP, at, value);
}

rxj_buffer *rxj_compute_as(rxj_definition *d, DLDataType dtype, rxj_exprs at, rxj_expr *value) {
    return rxj_compute(d, at, rxj_cast(d->c, dtype, value));
}

rxj_expr *rxj_tabulated(rxj_definition *d, rxj_exprs at, rxj_expr *value) {
    return rxj_load(d->c, rxj_compute(d, at, value), at);
}

rxj_buffer *rxj_filled_output(rxj_definition *d, rxj_exprs at, rxj_expr *value) {
    return map(d, RXJ_LOOPS_STEP, at, value);
}

rxj_buffer *rxj_converted(rxj_definition *d, rxj_buffer *tensor, DLDataType dtype) {
    if (rxj_dtype_equal(tensor->dtype, dtype))
        return tensor;
    rxj_exprs at = rxj_axes_over(d, tensor->shape);
    return rxj_compute_as(d, dtype, at, rxj_load(d->c, tensor, at));
}

/* Dims that the two shapes begin or end with keep their indices, which proofs then need not find
 * again. */
rxj_buffer *rxj_reshaped(rxj_definition *d, rxj_buffer *tensor, rxj_exprs shape) {
    rxj_context *c = d->c;
    rxj_exprs at = rxj_axes_over(d, shape), from = tensor->shape;
    if (rxj_is_int(rxj_product(c, from), 0))
        return rxj_compute(d, at, rxj_number(c, tensor->dtype, 0));
    size_t most = from.count < shape.count ? from.count : shape.count, head = 0, tail = 0;
    while (head < most && rxj_prove_equal(c, from.at[head], shape.at[head]))
        head++;
    while (head + tail < most &&
           rxj_prove_equal(c, from.at[from.count - 1 - tail], shape.at[shape.count - 1 - tail]))
        tail++;
    rxj_expr *flat = rxj_linearize(c, rxj_list_part(d, at, head, at.count - tail),
                                   rxj_list_part(d, shape, head, at.count - tail));
    rxj_exprs middle = rxj_delinearize(c, flat, rxj_list_part(d, from, head, from.count - tail));
    return rxj_compute(
        d, at, rxj_load(c, tensor, rxj_list_splice(d, at, head, at.count - head - tail, middle)));
}

rxj_buffer *rxj_flattened(rxj_definition *d, rxj_buffer *tensor) {
    rxj_expr *count = rxj_simplify_index(d->c, rxj_product(d->c, tensor->shape));
    return tensor->shape.count == 1 ? tensor : rxj_reshaped(d, tensor, RXJ_EXPRS(count));
}

rxj_buffer *rxj_padded(rxj_definition *d, rxj_buffer *tensor, rxj_exprs before, rxj_exprs shape,
                       rxj_expr *fill) {
    rxj_context *c = d->c;
    rxj_exprs at = rxj_axes_over(d, shape), from = {0};
    rxj_expr *is_inside = rxj_number(c, RXJ_BOOL, 1);
    for (size_t i = 0; i < at.count; i++) {
        RXJ_PUSH(c, from, RXJ_INDEX(d, "i - before", at.at[i], before.at[i]));
        if (!rxj_prove_within(c, from.at[i], tensor->shape.at[i]))
            is_inside = RXJ_FORMULA(d, "others and before <= i and i < before + n", is_inside,
                                    before.at[i], at.at[i], tensor->shape.at[i]);
    }
    fill = fill->kind == RXJ_FLOAT && rxj_is_float(tensor->dtype)
               ? rxj_float(c, tensor->dtype, fill->real)
               : rxj_cast(c, tensor->dtype, fill);
    return rxj_compute(d, at,
                       rxj_choose(c, RXJ_IF_THEN_ELSE, rxj_simplify(c, is_inside),
                                  rxj_load(c, tensor, from), fill));
}

rxj_expr *rxj_combiner_start(rxj_definition *d, rxj_combiner combiner, DLDataType dtype) {
    rxj_context *c = d->c;
    if (combiner == RXJ_BY_SUM || combiner == RXJ_BY_PRODUCT)
        return rxj_number(c, dtype, combiner == RXJ_BY_PRODUCT);
    if (rxj_is_bool(dtype))
        return rxj_number(c, dtype, combiner == RXJ_BY_MINIMUM);
    if (!rxj_is_float(dtype))
        return rxj_extreme_int(c, dtype, combiner == RXJ_BY_MINIMUM);
    double end = combiner == RXJ_BY_MINIMUM ? (double)INFINITY : -(double)INFINITY;
    if (combiner == RXJ_BY_MAX)
        end = rxj_float_from_bits(dtype, rxj_float_to_bits(dtype, end) - 1);
    return rxj_float(c, dtype, end);
}

rxj_expr *rxj_combine_pair(rxj_definition *d, rxj_combiner combiner, rxj_expr *total,
                           rxj_expr *term) {
    static const char *const formulas[] = {[RXJ_BY_SUM] = "a + b",
                                           [RXJ_BY_PRODUCT] = "a * b",
                                           [RXJ_BY_MAXIMUM] = "maximum(a, b)",
                                           [RXJ_BY_MINIMUM] = "minimum(a, b)",
                                           [RXJ_BY_MAX] = "max(a, b)"};
    if (!rxj_is_bool(total->dtype))
        return RXJ_FORMULA(d, formulas[combiner], total, term);
    bool needs_all = combiner == RXJ_BY_PRODUCT || combiner == RXJ_BY_MINIMUM;
    return rxj_binary(d->c, needs_all ? RXJ_AND : RXJ_OR, total, term);
}

rxj_buffer *rxj_reduce(rxj_definition *d, rxj_combiner combiner, rxj_exprs at, rxj_exprs over,
                       rxj_expr *term) {
    rxj_context *c = d->c;
    rxj_expr *start = rxj_combiner_start(d, combiner, term->dtype);
    if (!over.count || rxj_is_int(rxj_product(c, rxj_list_extents(d, over)), 0))
        return rxj_compute(d, at, over.count ? start : term);
    rxj_buffer *out = rxj_made_tensor(d, RXJ_STAGES_STEP, term->dtype, rxj_list_extents(d, at));
    if (!d->site)
        return out;
    rxj_map own = {0};
    rxj_vars outer = loop_vars(d, "i", at, &own), inner = loop_vars(d, "k", over, &own);
    rxj_expr *total = in_nest(d, rxj_load(c, out, at), &own);
    rxj_stmt *update =
        rxj_store(c, total, rxj_combine_pair(d, combiner, total, in_nest(d, term, &own)));
    rxj_stmts body = rxj_one_stmt(c, rxj_store(c, total, start));
    rxj_push_all(c, &body, rxj_serial_nest(c, inner, rxj_one_stmt(c, update)));
    add_nest(d, RXJ_STAGES_STEP, outer, body);
    return out;
}

/* The loops over `at`, whose variables the block's axes stand for in `own`. */
static rxj_vars add_block_axes(rxj_definition *d, struct rxj_stmt *block, rxj_flavor flavor,
                               rxj_exprs at, rxj_map *own) {
    rxj_context *c = d->c;
    rxj_vars loops = loop_vars(d, flavor == RXJ_REDUCE ? "k" : "i", at, own);
    for (size_t i = 0; i < loops.count; i++) {
        rxj_var *var = rxj_new_var(c, rxj_format(c, "v_%s", loops.at[i]->name), RXJ_INT64);
        RXJ_PUSH(c, block->other,
                 RXJ_STMT(c, RXJ_AXIS, flavor, .var = var, .value = rxj_use(c, loops.at[i]),
                          .min = rxj_int(c, 0), .extent = loops.at[i]->extent));
        rxj_put(c, own, at.at[i]->var, rxj_use(c, var));
    }
    return loops;
}

/* Whether the best so far stays. It is a total order, so parts may be combined in any order. */
static rxj_expr *keeps_best(rxj_definition *d, rxj_combiner combiner, bool takes_last,
                            rxj_exprs best_and_term, rxj_expr *found, rxj_expr *position) {
    rxj_context *c = d->c;
    rxj_expr *best = best_and_term.at[0], *term = best_and_term.at[1];
    rxj_expr *wins = rxj_binary(c, combiner == RXJ_BY_MINIMUM ? RXJ_LT : RXJ_GT, best, term);
    rxj_expr *wins_tie = rxj_binary(c, takes_last ? RXJ_GT : RXJ_LT, found, position);
    if (!rxj_is_float(best->dtype))
        return RXJ_FORMULA(d, "wins or a == b and wins_tie", wins, best, term, wins_tie);
    return RXJ_FORMULA(d, "wins or a == b and wins_tie or a != a and (b == b or wins_tie)", wins,
                       best, term, wins_tie);
}

rxj_buffer *rxj_find_extreme(rxj_definition *d, rxj_combiner combiner, bool takes_last,
                             rxj_exprs at, rxj_exprs over, rxj_expr *term, rxj_expr *position) {
    rxj_context *c = d->c;
    term = rxj_is_bool(term->dtype) ? rxj_cast(c, RXJ_UINT8, term) : term;
    rxj_buffer *positions = rxj_made_tensor(d, RXJ_STAGES_STEP, RXJ_INT64, rxj_list_extents(d, at));
    rxj_buffer *values = rxj_made_tensor(d, RXJ_STAGES_STEP, term->dtype, positions->shape);
    struct rxj_stmt *block = RXJ_NEW(c, struct rxj_stmt, .kind = RXJ_BLOCK, .name = "extreme");
    rxj_map own = {0};
    rxj_vars outer = add_block_axes(d, block, RXJ_SPATIAL, at, &own);
    rxj_vars inner = add_block_axes(d, block, RXJ_REDUCE, over, &own);
    rxj_exprs totals = RXJ_EXPRS(in_nest(d, rxj_load(c, positions, at), &own),
                                 in_nest(d, rxj_load(c, values, at), &own));
    rxj_exprs terms = RXJ_EXPRS(in_nest(d, position, &own), in_nest(d, term, &own));
    rxj_exprs starts = RXJ_EXPRS(rxj_int(c, takes_last ? -1 : INT64_MAX),
                                 rxj_combiner_start(d, combiner, term->dtype));
    rxj_expr *keeps = keeps_best(d, combiner, takes_last, RXJ_EXPRS(totals.at[1], terms.at[1]),
                                 totals.at[0], terms.at[0]);
    struct rxj_stmt *init = RXJ_NEW(c, struct rxj_stmt, .kind = RXJ_INIT);
    rxj_stmts stores = {0};
    RXJ_PUSH(c, block->body, init);
    for (size_t i = 0; i < totals.count; i++) {
        rxj_var *next = rxj_new_var(c, "next", totals.at[i]->dtype);
        RXJ_PUSH(c, init->body, rxj_store(c, totals.at[i], starts.at[i]));
        RXJ_PUSH(c, block->body,
                 rxj_let(c, next, rxj_choose(c, RXJ_SELECT, keeps, totals.at[i], terms.at[i])));
        RXJ_PUSH(c, stores, rxj_store(c, totals.at[i], rxj_use(c, next)));
    }
    rxj_push_all(c, &block->body, stores);
    add_nest(d, RXJ_STAGES_STEP, outer, rxj_serial_nest(c, inner, rxj_one_stmt(c, block)));
    return positions;
}
