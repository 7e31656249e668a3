#include "schedule/gpu/library.h"

#include "ir/arith.h"

/* Below this many multiply-adds a product is over in a few microseconds, and our kernels' fused
 * epilogues count for more. The workspaces are those that NVIDIA recommends. */
enum {
    LEAST_WORK = 1 << 26,
    SHORTEST_SIDE = 32,
    LONGEST_SIDE = 1 << 12, /* what a symbolic one is taken to reach */
    WORKSPACE_BYTES = 4 << 20,
    HOPPER_WORKSPACE_BYTES = 32 << 20,
    WORKSPACE_SLACK = 256, /* to align it */
};

static const char *const what = "cuBLASLt";

/* ---- Strides ---- */

/* The stride with which `axes`, as the digits of one index, run through `element`; or NULL. */
static rxj_expr *stride_along(rxj_context *c, rxj_expr *element, rxj_vars axes) {
    rxj_expr *stride = rxj_int(c, 0);
    for (size_t i = 0; i < axes.count; i++) {
        rxj_expr *inner = rxj_stride_of(c, element->args.at[0], axes.at[i]);
        if (!inner || (i && !rxj_prove_equal(c, stride, rxj_mul(c, inner, axes.at[i]->extent))))
            return NULL;
        stride = inner;
    }
    return stride;
}

/* Moves leading axes of a side to the batch, until the rest has one stride in its factor. */
static void peel(rxj_context *c, rxj_vars *side, rxj_expr *factor, rxj_vars *batch) {
    while (side->count > 1 && !stride_along(c, factor, *side)) {
        *batch = rxj_concat_axes(c, *batch, rxj_one_axis(c, side->at[0]));
        *side = (rxj_vars){side->at + 1, side->count - 1, 0};
    }
}

/* With no `first`, unless `element` is a load that is linear in the batch, `rows` and `columns`. */
static rxj_strided as_matrix(rxj_context *c, const rxj_library_matmul *m, rxj_expr *element,
                             rxj_vars rows, rxj_vars columns) {
    const rxj_vars groups[] = {m->batch, rows, columns};
    rxj_strided found = {0};
    rxj_map zeros = {0};
    if (element->kind != RXJ_LOAD || rxj_contains(element->args.at[0], RXJ_LOAD) ||
        rxj_contains(element->args.at[0], RXJ_INTRINSIC))
        return found;
    for (size_t i = 0; i < RXJ_COUNT(groups); i++)
        RXJ_EACH (axis, groups[i])
            rxj_put(c, &zeros, axis, rxj_int(c, 0));
    for (size_t i = 0; i < RXJ_COUNT(groups); i++) {
        rxj_expr *stride = found.strides[i] = stride_along(c, element, groups[i]);
        if (!stride || rxj_compare(stride, rxj_substitute(c, stride, &zeros)) != 0)
            return found;
    }
    found.first = rxj_simplify(c, rxj_substitute(c, element, &zeros));
    return found;
}

static bool lies_by_rows(rxj_strided matrix) {
    return matrix.first && rxj_is_int(matrix.strides[2], 1);
}

static bool is_factor(rxj_strided matrix) {
    return lies_by_rows(matrix) || (matrix.first && rxj_is_int(matrix.strides[1], 1));
}

/* ---- The epilogue ---- */

/* Without the casts that round no more than the result is rounded anyway. */
static rxj_expr *unrounded(rxj_expr *e, DLDataType result) {
    while (e->kind == RXJ_CAST && rxj_is_float(e->args.at[0]->dtype) &&
           (rxj_dtype_equal(e->dtype, result) || rxj_dtype_equal(e->dtype, RXJ_FLOAT32)))
        e = e->args.at[0];
    return e;
}

/* Reads a sum of the total, a bias and an addend. */
static bool read_terms(rxj_context *c, rxj_library_matmul *m, rxj_expr *e, rxj_var **total) {
    DLDataType result = m->matrices[RXJ_MATMUL_RESULT].first->dtype;
    e = unrounded(e, result);
    if (e->kind == RXJ_ADD)
        return read_terms(c, m, e->args.at[0], total) && read_terms(c, m, e->args.at[1], total);
    if (e->kind == RXJ_VAR && e->var == *total) {
        *total = NULL;
        return true;
    }
    rxj_strided term = as_matrix(c, m, e, m->rows, m->columns);
    if (!lies_by_rows(term) || !rxj_dtype_equal(e->dtype, result))
        return false;
    bool is_bias = rxj_is_int(term.strides[1], 0);
    rxj_strided *place = &m->matrices[is_bias ? RXJ_MATMUL_BIAS : RXJ_MATMUL_ADDEND];
    if (place->first || (is_bias && !rxj_is_int(term.strides[0], 0)))
        return false;
    *place = term;
    return true;
}

/* The library's relu is documented as max(x, 0), so it cannot stand for one that keeps a NaN. */
static bool read_epilogue(rxj_context *c, rxj_library_matmul *m, const rxj_flat_stage *f) {
    rxj_library_matmul fused = *m;
    rxj_var *total = f->stage.totals.at[0];
    rxj_expr *e = unrounded(f->stage.value, f->target->dtype);
    fused.has_relu =
        e->kind == RXJ_MAX && e->args.at[1]->kind == RXJ_FLOAT && e->args.at[1]->real == 0;
    if (!read_terms(c, &fused, fused.has_relu ? e->args.at[0] : e, &total) || total)
        return false;
    *m = fused;
    return true;
}

/* The stage as a map that reads `sums`, where it has the total in that dtype; or NULL. */
static const rxj_flat_stage *map_over(const rxj_flat_stage *f, rxj_expr *sums) {
    rxj_flat_stage *map = rxj_copy(f->c, f, sizeof *f);
    rxj_var *total = f->stage.totals.at[0];
    map->stage = (rxj_stage){f->stage.name, f->stage.loc, f->stage.out,
                             f->stage.axes, f->stage.at,  f->stage.value};
    rxj_replace_in_stage(f->c, &map->stage, rxj_cast(f->c, sums->dtype, rxj_use(f->c, total)),
                         sums);
    return rxj_mentions(map->stage.value, total) ? NULL : map;
}

/* The library writes the result if it can. Else a map finishes its sums: in place, or from scratch.
 */
static void plan_result(rxj_scheduler *s, rxj_library_matmul *m, const rxj_flat_stage *f) {
    rxj_context *c = s->c;
    rxj_strided *result = &m->matrices[RXJ_MATMUL_RESULT];
    *result = as_matrix(c, m, f->target, m->rows, m->columns);
    if (lies_by_rows(*result) &&
        (rxj_dtype_equal(f->target->dtype, RXJ_FLOAT32) ||
         rxj_dtype_equal(f->target->dtype, m->matrices[RXJ_MATMUL_LEFT].first->dtype))) {
        if (read_epilogue(c, m, f))
            return;
        m->epilogue = map_over(f, f->target);
        if (m->epilogue)
            return;
    }
    rxj_vars axes = rxj_concat_axes(c, m->batch, rxj_concat_axes(c, m->rows, m->columns));
    rxj_exprs indices = {0};
    RXJ_EACH (axis, axes)
        RXJ_PUSH(c, indices, rxj_use(c, axis));
    rxj_expr *index = rxj_simplify_index(c, rxj_linearize(c, indices, rxj_extents(c, axes)));
    rxj_expr *sums = rxj_load(
        c, rxj_new_scratch(s, "sums", RXJ_FLOAT32, rxj_product(c, f->target->buffer->shape)),
        RXJ_EXPRS(index));
    *result = as_matrix(c, m, sums, m->rows, m->columns);
    m->epilogue = map_over(f, sums);
}

/* ---- The plan ---- */

/* A length below 0 counts as 0. */
static rxj_expr *length_of(rxj_context *c, rxj_vars axes) {
    rxj_expr *length = rxj_int(c, 1);
    RXJ_EACH (axis, axes)
        length = rxj_mul(c, length, rxj_binary(c, RXJ_MAX, axis->extent, rxj_int(c, 0)));
    return rxj_simplify_index(c, length);
}

static bool may_be_large(rxj_context *c, const rxj_library_matmul *m) {
    const rxj_vars sides[] = {m->rows, m->columns, m->depth};
    double work = rxj_estimate_count(m->batch);
    for (size_t i = 0; i < RXJ_COUNT(sides); i++) {
        rxj_expr *length = length_of(c, sides[i]);
        int64_t most =
            length->kind == RXJ_INT ? length->integer : rxj_min(rxj_largest(length), LONGEST_SIDE);
        work *= most < SHORTEST_SIDE ? 0 : (double)most;
    }
    return work >= (double)LEAST_WORK;
}

static rxj_expr *factor_of(const rxj_flat_stage *f, rxj_vars axes) {
    rxj_expr *term = f->stage.term;
    rxj_expr *factor = term->args.at[!rxj_mentions(term->args.at[0], axes.at[0])];
    return factor->kind == RXJ_CAST ? factor->args.at[0] : factor;
}

/* Why the library cannot have the factors, or NULL. */
static const char *read_factors(rxj_context *c, rxj_library_matmul *m, const rxj_flat_stage *f) {
    rxj_expr *left = factor_of(f, m->rows), *right = factor_of(f, m->columns);
    if (left->kind != RXJ_LOAD || right->kind != RXJ_LOAD)
        return "a factor is worked out, and not just loaded";
    if (!rxj_is_float(left->dtype) || !rxj_dtype_equal(left->dtype, right->dtype) ||
        !rxj_dtype_equal(f->stage.term->dtype, RXJ_FLOAT32) || left->dtype.bits < 16 ||
        left->dtype.bits > 32)
        return "it takes only factors of one dtype, which is float32 or has 16 bits";
    if (f->stage.starts.at[0]->real != 0)
        return "the sum does not start at 0";
    peel(c, &m->rows, left, &m->batch);
    peel(c, &m->columns, right, &m->batch);
    m->batch = rxj_order_by_stride(c, m->batch, f->target);
    m->depth = rxj_order_by_stride(c, m->depth, left);
    m->matrices[RXJ_MATMUL_LEFT] = as_matrix(c, m, left, m->rows, m->depth);
    m->matrices[RXJ_MATMUL_RIGHT] = as_matrix(c, m, right, m->depth, m->columns);
    return is_factor(m->matrices[RXJ_MATMUL_LEFT]) && is_factor(m->matrices[RXJ_MATMUL_RIGHT])
               ? NULL
               : "a factor does not lie as a strided matrix";
}

const rxj_library_matmul *rxj_plan_library_matmul(rxj_scheduler *s, const rxj_gemm *gemm,
                                                  const rxj_flat_stage *f) {
    rxj_context *c = s->c;
    const rxj_machine *machine = s->machine;
    rxj_library_matmul *m =
        RXJ_NEW(c, rxj_library_matmul, rxj_varying(c, gemm->batch), gemm->sides[RXJ_ROWS].axes,
                gemm->sides[RXJ_COLUMNS].axes, rxj_varying(c, f->stage.reduce_axes),
                .least_work = machine->library_takes == RXJ_ALL_PRODUCTS ? 0 : LEAST_WORK);
    if (machine->library_takes == RXJ_NO_PRODUCTS || (m->least_work && !may_be_large(c, m)))
        return NULL;
    const char *why = read_factors(c, m, f);
    if (!why && m->least_work && !may_be_large(c, m))
        why = "its matrices are small";
    if (why) {
        rxj_decline(c, &s->declined, what, why);
        return NULL;
    }
    plan_result(s, m, f);
    int64_t bytes = machine->capability < 90 ? WORKSPACE_BYTES : HOPPER_WORKSPACE_BYTES;
    m->workspace = rxj_new_scratch(s, "workspace", (DLDataType){kDLUInt, 8, 1},
                                   rxj_int(c, bytes + WORKSPACE_SLACK));
    return m;
}

/* ---- The call, as codegen/host/matmul.c reads it ---- */

static rxj_expr *address_of(rxj_context *c, rxj_expr *element) {
    return rxj_apply(c, rxj_find_intrinsic("T.address_of"), RXJ_EXPRS(element));
}

rxj_expr *rxj_library_call(rxj_context *c, const rxj_machine *machine,
                           const rxj_library_matmul *m) {
    rxj_expr *zero = rxj_int(c, 0);
    rxj_exprs args = {0};
    RXJ_PUSH(c, args, address_of(c, rxj_load(c, m->workspace, RXJ_EXPRS(zero))));
    for (const rxj_strided *each = m->matrices; each < m->matrices + RXJ_MATMUL_MATRICES; each++) {
        RXJ_PUSH(c, args, each->first ? address_of(c, each->first) : zero);
        for (size_t i = 0; i < RXJ_COUNT(each->strides); i++)
            RXJ_PUSH(c, args, each->first ? each->strides[i] : zero);
    }
    const rxj_vars sides[] = {m->batch, m->rows, m->columns, m->depth};
    for (size_t i = 0; i < RXJ_COUNT(sides); i++)
        RXJ_PUSH(c, args, length_of(c, sides[i]));
    RXJ_PUSH(c, args, rxj_int(c, m->least_work));
    RXJ_PUSH(c, args, rxj_int(c, m->has_relu));
    RXJ_PUSH(c, args, rxj_int(c, machine->allows_tf32));
    return rxj_apply(c, rxj_find_intrinsic("T.library_matmul"), args);
}
