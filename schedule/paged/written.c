#include "schedule/paged/written.h"

#include "ir/arith.h"
#include "ir/walk.h"
#include "schedule/lower/lowering.h"
#include "schedule/stage/axes.h"
#include "schedule/stage/formula.h"

#include <math.h>

/* Among the parameters of the kernel for ragged batches. */
enum { QUERIES = 0, POSITIONS = 5, ROPE_SCALE = 11, ROPE_THETA = 12, RAGGED_PARAMETERS = 14 };

/* The score that these kernels give to a hidden key. */
static const double hidden = -50000;

/* rotated if mode == 1 else element */
static bool is_inline_rope(rxj_expr *e) {
    if (e->kind != RXJ_IF_THEN_ELSE || !rxj_is_float(e->dtype))
        return false;
    rxj_expr *test = e->args.at[0];
    return test->kind == RXJ_EQ && test->args.at[0]->kind == RXJ_VAR &&
           rxj_is_int(test->args.at[1], 1) && e->args.at[2]->kind == RXJ_LOAD &&
           rxj_calls(e->args.at[1], RXJ_MATH);
}

/* ---- The softmax ---- */

static bool is_softmax_constant(double value) {
    const double constants[] = {0, 1, M_LOG2E, hidden, hidden * M_LOG2E};
    for (size_t i = 0; i < RXJ_COUNT(constants); i++)
        if (fabs(value - constants[i]) <= 1e-7 * fabs(constants[i]))
            return true;
    return false;
}

static bool belongs_in_softmax(rxj_expr *e) {
    switch (e->kind) {
    case RXJ_FLOAT: return is_softmax_constant(e->real);
    case RXJ_CAST: return rxj_is_float(e->args.at[0]->dtype);
    case RXJ_INTRINSIC: return rxj_is_one_of(e->intrinsic->name, "T.exp2 T.log2");
    case RXJ_VAR:
    case RXJ_LOAD:
    case RXJ_ADD:
    case RXJ_SUB:
    case RXJ_MUL:
    case RXJ_DIV:
    case RXJ_MAX: return true;
    default: return false;
    }
}

static bool check_arithmetic(rxj_expr *e, void *is_plain) {
    if (is_inline_rope(e))
        return false;
    *(bool *)is_plain &= !rxj_is_float(e->dtype) || belongs_in_softmax(e);
    return true;
}

bool rxj_has_plain_softmax(rxj_kernel *attention) {
    bool is_plain = rxj_any_calls(attention->body, RXJ_MATH);
    rxj_walk_all(attention->body, check_arithmetic, &is_plain);
    return is_plain;
}

/* ---- The rotation ---- */

typedef struct rope_reader {
    rxj_kernel *kernel;
    rxj_expr *found;
    rxj_rotation *out;
    int64_t half;
    bool has_failed;
} rope_reader;

static bool find_rope_of_queries(rxj_expr *e, void *data) {
    rope_reader *r = data;
    if (!r->found && is_inline_rope(e) &&
        e->args.at[2]->buffer == r->kernel->params.at[QUERIES].buffer)
        r->found = e;
    return !r->found;
}

/* In the rotation's own variables, with 1 for an element of the other half. */
static rxj_expr *as_factor(rxj_context *c, rxj_expr *e, void *data) {
    rope_reader *r = data;
    const rxj_rotation *out = r->out;
    if (e->kind == RXJ_VAR)
        r->has_failed |= e->var != out->feature && e->var != out->scale && e->var != out->theta;
    if (e->kind != RXJ_LOAD)
        return rxj_rewrite_args(c, e, as_factor, r);
    if (e->buffer == r->kernel->params.at[POSITIONS].buffer)
        return rxj_cast(c, e->dtype, rxj_use(c, out->position));
    rxj_expr *distance =
        e->buffer == r->found->args.at[2]->buffer
            ? rxj_simplify_index(c, rxj_sub(c, RXJ_LAST(e->args), rxj_use(c, out->feature)))
            : e;
    r->has_failed |= !rxj_is_int(distance, r->half) && !rxj_is_int(distance, -r->half);
    return rxj_number(c, e->dtype, 1);
}

/* Whether it is an element of `buffer` times what is none, whichever way its choices go. */
static bool is_linear(rxj_context *c, rxj_expr *e, rxj_buffer *buffer) {
    e = rxj_without_casts(e);
    rxj_expr *const *args = e->args.at;
    if (e->kind == RXJ_IF_THEN_ELSE)
        return !rxj_reads(c, args[0], buffer, NULL) && is_linear(c, args[1], buffer) &&
               is_linear(c, args[2], buffer);
    if (e->kind != RXJ_MUL)
        return e->kind == RXJ_LOAD && e->buffer == buffer;
    size_t side = rxj_reads(c, args[1], buffer, NULL);
    return is_linear(c, args[side], buffer) && !rxj_reads(c, args[!side], buffer, NULL);
}

bool rxj_read_rotation(rxj_context *c, rxj_kernel *ragged, int64_t head_size, rxj_rotation *out) {
    rope_reader r = {ragged, .out = out, .half = head_size / 2};
    if (ragged->params.count != RAGGED_PARAMETERS || head_size % 2)
        return false;
    rxj_walk_all(ragged->body, find_rope_of_queries, &r);
    if (!r.found)
        return false;
    rxj_expr *own = r.found->args.at[2], *sum = rxj_without_casts(r.found->args.at[1]);
    if (!own->args.count || RXJ_LAST(own->args)->kind != RXJ_VAR || sum->kind != RXJ_ADD ||
        !rxj_dtype_equal(sum->dtype, RXJ_FLOAT32) || !is_linear(c, sum->args.at[0], own->buffer) ||
        !is_linear(c, sum->args.at[1], own->buffer) ||
        rxj_reads(c, sum->args.at[0], own->buffer, own))
        return false;
    *out = (rxj_rotation){.position = rxj_new_var(c, "position", RXJ_INT64),
                          .feature = RXJ_LAST(own->args)->var,
                          .scale = ragged->params.at[ROPE_SCALE].scalar,
                          .theta = ragged->params.at[ROPE_THETA].scalar};
    out->cosine = as_factor(
        c, rxj_replace_subexpr(c, sum->args.at[0], own, rxj_number(c, own->dtype, 1)), &r);
    out->sine = as_factor(c, sum->args.at[1], &r);
    return !r.has_failed && out->scale && out->theta;
}

/* ---- Scalars ---- */

typedef struct scalars {
    rxj_map buffers;
    bool has_changed;
} scalars;

static rxj_expr *index_at_zero(rxj_context *c, rxj_expr *e, void *data) {
    scalars *s = data;
    if (e->kind != RXJ_LOAD || !rxj_get(&s->buffers, e->buffer) || e->args.count != 1 ||
        e->args.at[0]->kind != RXJ_VAR)
        return rxj_rewrite_args(c, e, index_at_zero, s);
    s->has_changed = true;
    return rxj_with_args(c, e, RXJ_EXPRS(rxj_number(c, e->args.at[0]->dtype, 0)));
}

static void rewrite_scalars(rxj_context *c, rxj_stmt *stmt, rxj_stmts *out, void *data) {
    scalars *s = data;
    if (stmt->kind == RXJ_DECLARE && stmt->flavor == RXJ_BLOCK_ALLOC &&
        stmt->buffer->shape.count == 1 && rxj_is_int(stmt->buffer->shape.at[0], 1))
        rxj_put(c, &s->buffers, stmt->buffer, stmt);
    struct rxj_stmt *copy = rxj_rewrite_bodies(c, stmt, rewrite_scalars, s);
    if (stmt->kind == RXJ_STORE)
        copy->value = index_at_zero(c, stmt->value, s);
    RXJ_PUSH(c, *out, copy);
}

struct rxj_kernel *rxj_index_scalars_at_zero(rxj_context *c, rxj_kernel *kernel) {
    scalars s = {0};
    struct rxj_kernel *copy = rxj_copy(c, kernel, sizeof *kernel);
    copy->body = rxj_rewrite_stmts(c, kernel->body, rewrite_scalars, &s);
    return s.has_changed ? copy : NULL;
}

/* ---- The merge ---- */

typedef struct merger {
    rxj_buffer *log_sums;
    rxj_vars blocks, threads; /* of the loops around */
    bool has_changed;
} merger;

/* Holds in one of the threads that store to `target`. NULL unless just their indices choose it. */
static rxj_expr *is_first_writer(rxj_context *c, const merger *m, rxj_expr *target) {
    rxj_var_set used = {.c = c};
    rxj_walk(target, rxj_collect_var, &used);
    if (rxj_axes_without(c, used.vars, rxj_concat_axes(c, m->blocks, m->threads)).count)
        return NULL;
    rxj_expr *is_first = NULL;
    rxj_vars others = rxj_axes_without(c, m->threads, used.vars);
    RXJ_EACH (thread, others) {
        rxj_expr *test = rxj_binary(c, RXJ_EQ, rxj_use(c, thread), rxj_number(c, thread->dtype, 0));
        is_first = is_first ? rxj_binary(c, RXJ_AND, is_first, test) : test;
    }
    return is_first;
}

static void order_stores(rxj_context *c, rxj_stmt *stmt, rxj_stmts *out, void *data) {
    merger *m = data, inner = *m;
    rxj_expr *is_first = stmt->kind == RXJ_STORE && stmt->target->buffer == m->log_sums
                             ? is_first_writer(c, m, stmt->target)
                             : NULL;
    if (is_first) {
        RXJ_PUSH(c, *out, rxj_barrier(c, stmt->loc));
        rxj_push_all(c, out, rxj_when(c, is_first, rxj_one_stmt(c, stmt)));
        m->has_changed = true;
        return;
    }
    if (rxj_launch_dim(stmt) < RXJ_LAUNCH_DIMS) {
        rxj_vars *loops = rxj_launch_dim(stmt) < RXJ_GRID_DIMS ? &inner.blocks : &inner.threads;
        *loops = rxj_concat_axes(c, *loops, rxj_one_axis(c, stmt->var));
    }
    RXJ_PUSH(c, *out, rxj_rewrite_bodies(c, stmt, order_stores, &inner));
    m->has_changed = inner.has_changed;
}

struct rxj_kernel *rxj_wait_before_merging(rxj_context *c, rxj_kernel *merge) {
    merger m = {merge->params.count > 1 ? merge->params.at[1].buffer : NULL};
    struct rxj_kernel *copy = rxj_copy(c, merge, sizeof *merge);
    copy->body = rxj_rewrite_stmts(c, merge->body, order_stores, &m);
    return m.has_changed ? copy : NULL;
}
