#include "schedule/paged/kernels.h"

#include "ir/arith.h"
#include "schedule/kernel_maker.h"
#include "schedule/paged/formulas.h"

#include <float.h>
#include <math.h>

/* Its parameters are in the order in which they are asked for. */
typedef struct draft {
    rxj_context *c;
    const rxj_pass_context *p;
    rxj_heads heads;
    struct rxj_kernel kernel;
} draft;

static rxj_buffer *take_tensor(draft *d, const char *name, DLDataType dtype, rxj_exprs shape) {
    RXJ_PUSH(d->c, d->kernel.params, {rxj_new_buffer(d->c, name, dtype, shape), NULL});
    return RXJ_LAST(d->kernel.params).buffer;
}

static rxj_expr *take_scalar(draft *d, rxj_var *scalar) {
    RXJ_PUSH(d->c, d->kernel.params, {NULL, scalar});
    return rxj_use(d->c, scalar);
}

/* Returns its entry for `token`. */
static rxj_expr *take_table(draft *d, const char *name, rxj_var *token) {
    return rxj_load(d->c, take_tensor(d, name, RXJ_INT32, RXJ_EXPRS(token->extent)),
                    RXJ_EXPRS(rxj_use(d->c, token)));
}

static rxj_buffer *take_rows(draft *d, const char *name) {
    rxj_expr *count = rxj_new_size(d->c, rxj_format(d->c, "%s_rows", name));
    return take_tensor(d, name, d->heads.dtype, RXJ_EXPRS(count, rxj_int(d->c, d->heads.size)));
}

static rxj_expr *load_float(rxj_context *c, rxj_buffer *buffer, rxj_exprs indices) {
    return rxj_cast(c, RXJ_FLOAT32, rxj_load(c, buffer, indices));
}

/* `element`, of the vector of `token`, after RoPE. `depth` is a half and a place in it. */
static rxj_expr *take_rotation(draft *d, rxj_expr *element, rxj_var *token, rxj_vars depth) {
    rxj_context *c = d->c;
    rxj_var *half = depth.at[0];
    rxj_expr *other = rxj_sub(c, rxj_int(c, 1), rxj_use(c, half)),
             *feature = rxj_linearize(c, rxj_uses(c, depth), rxj_extents(c, depth)),
             *terms[] = {element, rxj_replace(c, element, half, other)};
    for (size_t i = 0; i < RXJ_COUNT(terms); i++) {
        rxj_buffer *factors =
            take_tensor(d, rxj_format(c, "%s_%s", token->name, i ? "sines" : "cosines"),
                        RXJ_FLOAT32, RXJ_EXPRS(token->extent, rxj_int(c, d->heads.size)));
        terms[i] =
            rxj_mul(c, rxj_load(c, factors, RXJ_EXPRS(rxj_use(c, token), feature)), terms[i]);
    }
    return rxj_simplify(c, rxj_add(c, terms[0], terms[1]));
}

/* Its buffer becomes the last parameter when it is scheduled. */
static rxj_stage new_result(const draft *d, const char *name, DLDataType dtype, rxj_exprs shape) {
    rxj_stage stage = rxj_new_stage(d->c, d->kernel.name, rxj_new_buffer(d->c, name, dtype, shape));
    stage.loc = d->heads.loc;
    return stage;
}

static struct rxj_kernel *schedule(draft *d, const rxj_stage *stages, size_t count) {
    rxj_context *c = d->c;
    rxj_kernel_maker m = rxj_new_kernel_maker(d->p);
    rxj_stmts body = {0};
    for (size_t i = 0; i < count; i++) {
        rxj_push_all(c, &body, rxj_schedule_stage(&m, &stages[i], NULL));
        RXJ_PUSH(c, d->kernel.params, {stages[i].out, NULL});
    }
    struct rxj_kernel *kernel = rxj_finish_kernel(&m, d->kernel.name, d->heads.loc, body);
    kernel->params = d->kernel.params;
    kernel->is_disjoint = true;
    if (kernel->report)
        rxj_report_line(c, &rxj_report_call(c, d->p->reports, kernel->report, kernel->loc)->lines,
                        kernel->loc);
    return kernel;
}

/* Every token sees its own key, so no weight is 0. */
struct rxj_kernel *rxj_attention_over_pages(const rxj_pass_context *p, rxj_heads heads,
                                            bool rotates) {
    rxj_context *c = p->c;
    draft d = {c, p, heads, {rotates ? "paged_attention_with_rope" : "paged_attention"}};
    rxj_expr *size = rxj_int(c, heads.size), *zero = rxj_number(c, RXJ_FLOAT32, 0);
    rxj_stage stage = new_result(&d, "attended", heads.dtype,
                                 RXJ_EXPRS(rxj_new_size(c, "tokens"), rxj_int(c, heads.kv_heads),
                                           rxj_int(c, heads.group), size));
    rxj_var *token = stage.axes.at[0], *head = stage.axes.at[1], *column = stage.axes.at[3],
            *j = rxj_new_axis(c, "key", rxj_new_size(c, "length"));
    rxj_vars rows = rxj_axes_without(c, stage.axes, rxj_one_axis(c, column)), depth = {0};
    if (rotates)
        RXJ_PUSH(c, depth, rxj_new_axis(c, "half", rxj_int(c, 2)));
    RXJ_PUSH(c, depth, rxj_new_axis(c, "depth", rxj_int(c, heads.size / (rotates ? 2 : 1))));
    rxj_expr *feature = rxj_linearize(c, rxj_uses(c, depth), rxj_extents(c, depth));

    rxj_buffer *keys = take_rows(&d, "keys"), *values = take_rows(&d, "values");
    rxj_expr *first = rxj_cast(c, RXJ_INT64, take_table(&d, "rows", j)),
             *stride = take_scalar(&d, rxj_new_var(c, "stride", RXJ_INT64)),
             *row = rxj_add(c, first, rxj_mul(c, rxj_use(c, head), stride)),
             *key = load_float(c, keys, RXJ_EXPRS(row, feature)),
             *value = load_float(c, values, RXJ_EXPRS(row, rxj_use(c, column)));
    rxj_exprs at = rxj_uses(c, rows);
    RXJ_PUSH(c, at, feature);
    rxj_expr *query = load_float(c, take_tensor(&d, "queries", heads.dtype, stage.out->shape), at);
    rxj_expr *order = take_table(&d, "order", token);
    rxj_expr *is_seen = rxj_binary(c, RXJ_LE, take_table(&d, "seen_from", j), order);
    is_seen = rxj_binary(c, RXJ_AND, is_seen,
                         rxj_binary(c, RXJ_LT, order, take_table(&d, "seen_until", j)));
    rxj_expr *scale = take_scalar(&d, rxj_new_var(c, "scale", RXJ_FLOAT32));
    if (rotates) {
        query = take_rotation(&d, query, token, depth);
        key = take_rotation(&d, key, j, depth);
    }

    rxj_stage scores = new_result(&d, "scores", RXJ_FLOAT32, RXJ_NO_EXPRS);
    rxj_set_reduction(c, &scores, rxj_find_reducer("sum"), depth, rxj_mul(c, query, key),
                      RXJ_NO_EXPRS);
    scores.value = rxj_choose(c, RXJ_SELECT, is_seen, rxj_mul(c, scores.value, scale),
                              rxj_float(c, RXJ_FLOAT32, -(double)INFINITY));
    rxj_expr *score = rxj_make_inner(c, &scores, rxj_concat_axes(c, rows, rxj_one_axis(c, j)));
    rxj_set_reduction(c, &stage, rxj_find_reducer("softmax_sum"), rxj_one_axis(c, j),
                      rxj_tuple(c, RXJ_EXPRS(score, rxj_number(c, RXJ_FLOAT32, 1), value)),
                      RXJ_EXPRS(rxj_float(c, RXJ_FLOAT32, -(double)FLT_MAX), zero, zero));
    RXJ_PUSH(c, stage.inner, scores);
    rxj_exprs totals = rxj_uses(c, stage.totals);
    stage.value = rxj_cast(c, heads.dtype, rxj_binary(c, RXJ_DIV, totals.at[2], totals.at[1]));
    return schedule(&d, &stage, 1);
}

struct rxj_kernel *rxj_angles_kernel(const rxj_pass_context *p, rxj_heads heads,
                                     const rxj_rotation *rotation) {
    rxj_context *c = p->c;
    draft d = {c, p, heads, {"rope_angles"}};
    rxj_map values = {0};
    rxj_put(c, &values, rotation->scale, take_scalar(&d, rxj_new_var(c, "scale", RXJ_FLOAT32)));
    rxj_put(c, &values, rotation->theta, take_scalar(&d, rxj_new_var(c, "theta", RXJ_FLOAT32)));
    rxj_exprs shape = RXJ_EXPRS(rxj_new_size(c, "positions"), rxj_int(c, heads.size));
    rxj_stage stages[] = {new_result(&d, "cosines", RXJ_FLOAT32, shape),
                          new_result(&d, "sines", RXJ_FLOAT32, shape)};
    for (size_t i = 0; i < RXJ_COUNT(stages); i++) {
        rxj_var *indices[] = {rotation->position, rotation->feature};
        for (size_t k = 0; k < RXJ_COUNT(indices); k++)
            rxj_put(c, &values, indices[k],
                    rxj_cast(c, indices[k]->dtype, rxj_use(c, stages[i].axes.at[k])));
        stages[i].value =
            rxj_simplify(c, rxj_substitute(c, i ? rotation->sine : rotation->cosine, &values));
    }
    return schedule(&d, stages, RXJ_COUNT(stages));
}
