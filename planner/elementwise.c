/* An input can share its memory with an output if it is read only by the store that replaces the
 * very same element, and no element is stored twice. Then the order of the stores does not matter,
 * nor which threads make them.
 *
 * That no element is stored twice is proved by spans: each statement, and each iteration of a loop,
 * must store only past the end of the one before. */
#include "planner/elementwise.h"

#include "ir/arith.h"
#include "ir/walk.h"

enum { MAX_DIVISIONS = 4 };

/* Flat indices from `start` up to, but without, `end`. Both are NULL if nothing is stored. */
typedef struct span {
    rxj_expr *start, *end;
} span;

typedef struct prover {
    rxj_context *c;
    rxj_buffer *input, *output;
    rxj_expr *stored; /* the flat index of the store that is being looked into */
    rxj_var *lane;
    bool has_failed;
} prover;

static span give_up(prover *p) {
    p->has_failed = true;
    return (span){0};
}

/* ---- Arithmetic ---- */

static bool find_division(rxj_expr *e, void *found) {
    if (e->kind == RXJ_FLOOR_DIV && e->args.at[1]->kind == RXJ_INT && e->args.at[1]->integer > 0)
        *(rxj_expr **)found = e;
    return rxj_kind_is(e->kind, RXJ_POLYNOMIAL);
}

/* Tiles round their counts, which the general prover does not see through. So each term
 * s * (a // d) becomes s * (a - r) / d, where 0 <= r < d. */
static bool at_most(rxj_context *c, rxj_expr *a, rxj_expr *b) {
    rxj_expr *one = rxj_int(c, 1), *room = rxj_add(c, rxj_sub(c, b, a), one);
    for (int round = 0; !rxj_prove_at_most(c, one, room); round++) {
        rxj_expr *division = NULL;
        rxj_walk(room = rxj_simplify_index(c, room), find_division, (void *)&division);
        if (!division || round == MAX_DIVISIONS)
            return false;
        rxj_var *quotient = rxj_new_var(c, "quotient", RXJ_INT64);
        rxj_expr *divisor = division->args.at[1];
        room = rxj_exchange(c, room, division, rxj_use(c, quotient));
        rxj_expr *scale = rxj_stride_of(c, room, quotient);
        if (!scale)
            return false;
        rxj_expr *multiple =
            rxj_sub(c, division->args.at[0], rxj_use(c, rxj_new_axis(c, "rest", divisor)));
        room = rxj_add(c, rxj_mul(c, rxj_replace(c, room, quotient, rxj_int(c, 0)), divisor),
                       rxj_mul(c, scale, multiple));
    }
    return true;
}

/* A vector's value in one lane. */
static rxj_expr *in_lane(rxj_context *c, rxj_expr *e, void *lane) {
    rxj_expr *const *args = e->args.at;
    if (e->kind == RXJ_RAMP)
        return rxj_add(c, args[0], rxj_mul(c, args[1], rxj_use(c, lane)));
    if (e->kind == RXJ_BROADCAST)
        return args[0];
    return rxj_is_binary(e->kind)
               ? rxj_binary(c, e->kind, in_lane(c, args[0], lane), in_lane(c, args[1], lane))
               : e;
}

/* NULL unless it counts the parameter's own elements, and follows from loops and shapes alone. */
static rxj_expr *flat_index(const prover *p, rxj_expr *element) {
    rxj_exprs indices = {0};
    for (size_t d = 0; d < element->buffer->shape.count; d++) {
        RXJ_PUSH(p->c, indices, in_lane(p->c, element->args.at[d], (void *)p->lane));
        if (RXJ_LAST(indices)->dtype.lanes > 1 || rxj_contains(RXJ_LAST(indices), RXJ_LOAD))
            return NULL;
    }
    if (!rxj_dtype_equal(element->buffer->dtype, p->output->dtype))
        return NULL;
    return rxj_flat_index(p->c, rxj_load(p->c, element->buffer, indices));
}

/* ---- Reads ---- */

static bool check_access(rxj_expr *e, void *data) {
    prover *p = data;
    rxj_var *touched = e->kind == RXJ_LOAD ? e->buffer->data : e->kind == RXJ_VAR ? e->var : NULL;
    if (touched != p->input->data && touched != p->output->data)
        return true;
    bool may_match = p->stored && e->kind == RXJ_LOAD && touched == p->input->data &&
                     rxj_is_int(p->lane->extent, e->dtype.lanes);
    rxj_expr *index = may_match ? flat_index(p, e) : NULL;
    p->has_failed |= !index || !rxj_prove_equal(p->c, index, p->stored);
    return true;
}

/* ---- Spans ---- */

static span with_value(prover *p, span s, rxj_var *var, rxj_expr *value) {
    if (!s.start || (!rxj_mentions(s.start, var) && !rxj_mentions(s.end, var)))
        return s;
    if (rxj_contains(value, RXJ_LOAD))
        return give_up(p);
    return (span){rxj_simplify_index(p->c, rxj_replace(p->c, s.start, var, value)),
                  rxj_simplify_index(p->c, rxj_replace(p->c, s.end, var, value))};
}

/* `body` for each value of `var` from `first` up to, but without, `limit`. */
static span repeat(prover *p, span body, rxj_var *var, rxj_expr *first, rxj_expr *limit) {
    rxj_context *c = p->c;
    if (!body.start)
        return body;
    if (rxj_contains(first, RXJ_LOAD) || rxj_contains(limit, RXJ_LOAD))
        return give_up(p);
    if (at_most(c, limit, rxj_add(c, first, rxj_int(c, 1))))
        return with_value(p, body, var, first);
    rxj_expr *stride = rxj_stride_of(c, body.start, var);
    if (!stride || !at_most(c, body.end, rxj_add(c, body.start, stride)))
        return give_up(p);
    return (span){with_value(p, body, var, first).start, with_value(p, body, var, limit).start};
}

/* The limit that `condition` sets, if it has the form var + a < b; else NULL. */
static rxj_expr *limit_of(rxj_context *c, rxj_expr *condition, rxj_var *var) {
    if (condition->kind != RXJ_LT || !rxj_dtype_equal(condition->args.at[0]->dtype, RXJ_INT64) ||
        rxj_contains(condition, RXJ_LOAD))
        return NULL;
    rxj_expr *limit = rxj_simplify_index(
        c, rxj_add(c, rxj_use(c, var), rxj_sub(c, condition->args.at[1], condition->args.at[0])));
    return rxj_mentions(limit, var) ? NULL : limit;
}

static span span_of_store(prover *p, rxj_stmt *store) {
    rxj_context *c = p->c;
    rxj_expr *lanes = rxj_int(c, store->target->dtype.lanes), *mask = rxj_mask_of(store->target);
    p->lane = rxj_new_axis(c, "lane", lanes);
    rxj_expr *index = p->stored = flat_index(p, store->target);
    if (!index)
        return give_up(p);
    rxj_walk(store->value, check_access, p);
    p->stored = NULL;
    rxj_walk(mask, check_access, p);
    rxj_expr *limit = mask ? limit_of(c, in_lane(c, mask, (void *)p->lane), p->lane) : NULL;
    return repeat(p, (span){index, rxj_add(c, index, rxj_int(c, 1))}, p->lane, rxj_int(c, 0),
                  limit && !at_most(c, lanes, limit) ? limit : lanes);
}

static span followed_by(prover *p, span first, span second) {
    if (!first.start || !second.start)
        return first.start ? first : second;
    bool ascends = at_most(p->c, first.start, first.end) &&
                   at_most(p->c, first.end, second.start) &&
                   at_most(p->c, second.start, second.end);
    return ascends ? (span){first.start, second.end} : give_up(p);
}

static span span_of_all(prover *p, rxj_stmts stmts);

/* A loop whose body tells whole tiles from the edge is two loops. */
static span span_of_axis(prover *p, rxj_var *var, rxj_expr *first, rxj_expr *limit,
                         rxj_stmts body) {
    rxj_stmt *branch = body.count == 1 && body.at[0]->kind == RXJ_IF ? body.at[0] : NULL;
    rxj_expr *edge = branch && branch->other.count ? limit_of(p->c, branch->value, var) : NULL;
    if (!edge)
        return repeat(p, span_of_all(p, body), var, first, limit);
    span whole = repeat(p, span_of_all(p, branch->body), var, first, edge);
    return followed_by(p, whole, repeat(p, span_of_all(p, branch->other), var, edge, limit));
}

/* The lets that open `body`, if they are the digits of `var`. */
static rxj_vars digits_of(rxj_context *c, rxj_var *var, rxj_stmts body) {
    rxj_vars digits = {0};
    rxj_exprs extents = {0};
    RXJ_EACH (let, body) {
        if (let->kind != RXJ_LET || !let->var->extent || !rxj_mentions(let->value, var) ||
            rxj_contains(let->value, RXJ_LOAD))
            break;
        RXJ_PUSH(c, digits, let->var);
        RXJ_PUSH(c, extents, let->var->extent);
    }
    rxj_exprs values = rxj_delinearize(c, rxj_use(c, var), extents);
    for (size_t i = 0; i < digits.count; i++)
        if (!rxj_prove_equal(c, values.at[i], body.at[i]->value))
            return (rxj_vars){0};
    return digits;
}

/* A loop over the digits of its index is a nest of loops. */
static span span_of_loop(prover *p, rxj_stmt *loop) {
    rxj_context *c = p->c;
    rxj_vars digits = digits_of(c, loop->var, loop->body);
    if (!digits.count)
        return span_of_axis(p, loop->var, loop->min, rxj_add(c, loop->min, loop->extent),
                            loop->body);
    rxj_stmts rest = {loop->body.at + digits.count, loop->body.count - digits.count, 0};
    span s = span_of_axis(p, RXJ_LAST(digits), rxj_int(c, 0), RXJ_LAST(digits)->extent, rest);
    for (size_t i = digits.count - 1; i-- > 0;)
        s = repeat(p, s, digits.at[i], rxj_int(c, 0), digits.at[i]->extent);
    bool is_settled =
        !s.start || (!rxj_mentions(s.start, loop->var) && !rxj_mentions(s.end, loop->var));
    return is_settled ? s : give_up(p);
}

static span span_of(prover *p, rxj_stmt *stmt) {
    if (stmt->kind == RXJ_STORE && stmt->target->buffer->data == p->output->data)
        return span_of_store(p, stmt);
    rxj_walk_operands(stmt, check_access, p);
    if (stmt->kind == RXJ_FOR)
        return span_of_loop(p, stmt);
    span body = span_of_all(p, stmt->body), other = span_of_all(p, stmt->other);
    if (stmt->kind != RXJ_IF && (body.start || other.start))
        return give_up(p);
    return followed_by(p, body, other);
}

static span span_of_all(prover *p, rxj_stmts stmts) {
    span rest = {0};
    for (size_t i = stmts.count; i-- > 0 && !p->has_failed;) {
        rxj_stmt *stmt = stmts.at[i];
        if (stmt->kind == RXJ_LET)
            rest = with_value(p, rest, stmt->var, stmt->value);
        rest = followed_by(p, span_of(p, stmt), rest);
    }
    return rest;
}

/* ---- Threads ---- */

static bool find_thread_loop(rxj_stmt *stmt, void *found) {
    *(bool *)found |= rxj_is_thread_loop(stmt);
    return true;
}

/* On a GPU, what stands beside a thread loop is run by each of that loop's threads. */
static bool has_inner_threads(rxj_stmt *launch) {
    rxj_stmts body = {&launch, 1, 0};
    bool found = false;
    while (body.count == 1 && rxj_is_thread_loop(body.at[0]))
        body = body.at[0]->body;
    rxj_walk_stmts(body, find_thread_loop, &found);
    return found;
}

bool rxj_is_elementwise(rxj_context *c, rxj_kernel *kernel, rxj_buffer *input, rxj_buffer *output) {
    prover p = {c, input, output};
    if (!rxj_dtype_equal(input->dtype, output->dtype) || output->dtype.lanes > 1)
        return false;
    RXJ_EACH (data, kernel->overwritable)
        if (data == input->data)
            return true;
    RXJ_EACH (stmt, kernel->body)
        if (has_inner_threads(stmt))
            return false;
    return span_of_all(&p, kernel->body).start && !p.has_failed;
}
