/* CheckBounds: marks each kernel that has an index which is not proved to be in range.
 *
 *   for i in range(n): b[i] = T.if_then_else(i > 0, a[i - 1], a[m])
 * becomes, once it is scheduled,
 *   for i in range(n): b[i] = T.if_then_else(i > 0, a[i - 1], a[T.checked_index(m, n, "a")])
 *
 * A marked kernel is neither fused nor tiled, so it makes just the accesses that it is written to
 * make, under its own names. The checks go in last, where they hide no index from an analysis. */
#include "ir/arith.h"
#include "ir/walk.h"
#include "schedule/bounds/checks.h"
#include "schedule/bounds/facts.h"
#include "schedule/schedule.h"

typedef struct checker {
    rxj_facts facts;
    bool is_scheduled;
    bool has_unproved;
    size_t dependents; /* the indices so far that are not in range whatever the conditions are */
    rxj_map matches;   /* a matched buffer to its declaration */
    rxj_map owners;    /* data to the buffer that it is allocated as */
} checker;

static bool is_proved(checker *k, rxj_expr *element, size_t d) {
    rxj_expr *index = element->args.at[d], *extent = element->buffer->shape.at[d];
    if (rxj_is_within((rxj_facts){k->facts.c, k->facts.values}, index, extent))
        return true;
    k->dependents++;
    return k->facts.orderings && rxj_is_within(k->facts, index, extent);
}

static rxj_expr *check_expr(rxj_context *c, rxj_expr *e, void *data);

/* Scheduling does away with matched buffers, so their own indices are checked at once. */
static rxj_expr *check_element(rxj_context *c, checker *k, rxj_expr *element) {
    rxj_stmt *match = rxj_get(&k->matches, element->buffer);
    if (match)
        check_element(c, k, rxj_matched_element(c, match, element));
    for (size_t d = 0; d < element->buffer->shape.count; d++) {
        if (is_proved(k, element, d))
            continue;
        k->has_unproved = true;
        if (k->is_scheduled || match)
            element = rxj_check_index(c, element, d);
    }
    return element;
}

/* An operand whose accesses count on the first operand must not be evaluated without it. */
static rxj_expr *check_choice(rxj_context *c, checker *k, rxj_expr *e) {
    rxj_exprs args = rxj_copy_exprs(c, e->args);
    args.at[0] = check_expr(c, args.at[0], k);
    rxj_facts outer = k->facts;
    size_t dependents = k->dependents;
    for (size_t i = 1; i < args.count; i++) {
        k->facts = rxj_assuming(outer, e->args.at[0], i == 1 && e->kind != RXJ_OR);
        args.at[i] = check_expr(c, args.at[i], k);
    }
    k->facts = outer;
    e = rxj_with_args(c, e, args);
    return k->dependents > dependents ? rxj_lazily(c, e) : e;
}

static rxj_expr *check_expr(rxj_context *c, rxj_expr *e, void *data) {
    checker *k = data;
    if (rxj_is_choice(e) && rxj_contains(e, RXJ_LOAD))
        return check_choice(c, k, e);
    if (rxj_is_intrinsic(e, RXJ_WILL_LOAD))
        return e;
    /* Such a call may turn out to be an access. */
    k->has_unproved |= rxj_is_intrinsic(e, RXJ_FOREIGN) || rxj_is_intrinsic(e, RXJ_NAMED_CALL);
    e = rxj_rewrite_args(c, e, check_expr, k);
    return e->kind == RXJ_LOAD ? check_element(c, k, e) : e;
}

/* ---- Views ---- */

static rxj_expr *in_bits(rxj_context *c, rxj_buffer *buffer, rxj_expr *elements) {
    return rxj_mul(c, elements, rxj_int(c, (int64_t)buffer->dtype.bits * buffer->dtype.lanes));
}

/* The least or the greatest flat index in `buffer`, if it has any elements. */
static rxj_expr *extreme_index(rxj_context *c, rxj_buffer *buffer, rxj_expr_kind kind) {
    rxj_expr *one = rxj_int(c, 1), *zero = rxj_int(c, 0);
    rxj_expr *index = buffer->offset ? rxj_cast(c, RXJ_INT64, buffer->offset) : zero;
    if (!buffer->strides.count && kind == RXJ_MAX)
        return rxj_add(c, index, rxj_sub(c, rxj_product(c, buffer->shape), one));
    for (size_t d = 0; d < buffer->strides.count; d++) {
        rxj_expr *span = rxj_mul(c, rxj_sub(c, buffer->shape.at[d], one), buffer->strides.at[d]);
        index = rxj_add(c, index, rxj_binary(c, kind, span, zero));
    }
    return index;
}

/* A view's indices are checked against its own shape, so that must lie within the data. */
static void check_view(rxj_context *c, checker *k, rxj_stmt *stmt, rxj_stmts *out) {
    rxj_buffer *view = stmt->buffer, *owner = rxj_get(&k->owners, view->data);
    if (!owner)
        return;
    rxj_expr *first = extreme_index(c, view, RXJ_MIN), *one = rxj_int(c, 1),
             *end = in_bits(c, view, rxj_add(c, extreme_index(c, view, RXJ_MAX), one)),
             *size = in_bits(c, owner, rxj_product(c, owner->shape));
    rxj_expr *fits = rxj_binary(c, RXJ_AND, rxj_binary(c, RXJ_GE, first, rxj_int(c, 0)),
                                rxj_binary(c, RXJ_LE, end, size));
    if (rxj_is_int(rxj_simplify(c, rxj_substitute(c, fits, k->facts.values)), 1))
        return;
    rxj_expr *is_empty = rxj_binary(c, RXJ_LT, rxj_product(c, view->shape), one);
    RXJ_PUSH(c, *out,
             RXJ_STMT(c, RXJ_ASSERT, .loc = stmt->loc,
                      .value = rxj_binary(c, RXJ_OR, is_empty, fits),
                      .name = rxj_format(c, "%s does not fit in %s", view->name, owner->name)));
}

/* ---- Statements ---- */

static void check_stmt(rxj_context *c, rxj_stmt *stmt, rxj_stmts *out, void *data);

static rxj_stmts check_body(rxj_context *c, checker *k, rxj_facts facts, rxj_stmts body) {
    rxj_facts outer = k->facts;
    k->facts = facts;
    body = rxj_rewrite_stmts(c, body, check_stmt, k);
    k->facts = outer;
    return body;
}

/* A region is no access, but its bounds may have some. Scheduling moves those to each use. */
static void check_declaration(rxj_context *c, checker *k, rxj_stmt *stmt, rxj_stmts *out) {
    rxj_buffer *buffer = stmt->buffer;
    if (stmt->flavor == RXJ_MATCH) {
        rxj_put(c, &k->matches, buffer, stmt);
        k->has_unproved |= rxj_contains(rxj_tuple(c, stmt->target->args), RXJ_LOAD);
        RXJ_PUSH(c, *out, stmt);
        return;
    }
    RXJ_PUSH(c, *out,
             stmt->flavor == RXJ_SCALAR ? rxj_rewrite_operands(c, stmt, check_expr, k) : stmt);
    if (stmt->flavor != RXJ_VIEW)
        rxj_put(c, &k->owners, buffer->data, buffer);
    else if (!k->is_scheduled)
        check_view(c, k, stmt, out);
}

static void check_stmt(rxj_context *c, rxj_stmt *stmt, rxj_stmts *out, void *data) {
    checker *k = data;
    if (stmt->kind == RXJ_DECLARE) {
        check_declaration(c, k, stmt, out);
        return;
    }
    struct rxj_stmt bare = *stmt;
    if (stmt->kind == RXJ_BLOCK)
        bare.target = NULL; /* what it says that it reads and writes */
    struct rxj_stmt *checked = rxj_rewrite_operands(c, &bare, check_expr, k);
    rxj_facts inside = k->facts, otherwise = k->facts;
    if (stmt->kind == RXJ_LET || stmt->kind == RXJ_AXIS) {
        rxj_learn_value(&k->facts, stmt->var, stmt->value);
    } else if (stmt->kind == RXJ_FOR) {
        rxj_learn_loop(&inside, stmt);
    } else if (stmt->kind == RXJ_IF || stmt->kind == RXJ_WHILE) {
        inside = rxj_assuming(inside, stmt->value, true);
        otherwise = rxj_assuming(otherwise, stmt->value, false);
    } else if (stmt->kind == RXJ_BLOCK) {
        checked->target = stmt->target;
        inside = otherwise = stmt->value ? rxj_assuming(inside, stmt->value, true) : inside;
    }
    checked->other = check_body(c, k, otherwise, stmt->other);
    checked->body = check_body(c, k, inside, stmt->body);
    RXJ_PUSH(c, *out, checked);
}

rxj_stmts rxj_check_all_indices(rxj_context *c, rxj_stmts scheduled) {
    checker k = {{c, &(rxj_map){0}}, .is_scheduled = true};
    return check_body(c, &k, k.facts, scheduled);
}

static rxj_kernel *check_kernel(rxj_context *c, rxj_kernel *written) {
    checker k = {{c, &(rxj_map){0}}};
    struct rxj_kernel *kernel = rxj_copy(c, written, sizeof *written);
    RXJ_EACH (param, kernel->params)
        if (param.buffer)
            rxj_put(c, &k.owners, param.buffer->data, param.buffer);
    kernel->body = check_body(c, &k, k.facts, kernel->body);
    if (k.has_unproved)
        kernel->attrs =
            rxj_with_attr(c, kernel->attrs, RXJ_CHECKED_ATTR, rxj_number(c, RXJ_BOOL, 1));
    return kernel;
}

const rxj_program *rxj_check_bounds(rxj_pass_context *p, const rxj_program *program) {
    rxj_program *checked = rxj_new_program(p->c, program);
    RXJ_EACH (kernel, program->kernels)
        rxj_add_kernel(p->c, checked, check_kernel(p->c, kernel));
    RXJ_EACH (func, program->funcs)
        rxj_add_func(p->c, checked, func);
    return checked;
}
