#include "schedule/stage/work.h"

#include "ir/arith.h"
#include "ir/walk.h"

typedef struct counter {
    rxj_context *c;
    rxj_map values;  /* a variable to its typical value, in terms of the kernel's symbols */
    rxj_map owners;  /* the data of a matched region to that of its buffer */
    rxj_map touched; /* data to the bytes of all its accesses */
    rxj_expr *flops;
    rxj_expr *runs; /* of the statement that is being counted */
    int64_t operations;
} counter;

static bool is_known(const counter *n, rxj_expr *e) {
    rxj_var_set used = {.c = n->c};
    rxj_walk(e, rxj_collect_var, &used);
    RXJ_EACH (var, used.vars)
        if (!rxj_get(&n->values, var))
            return false;
    return rxj_is_integer(e->dtype) && e->dtype.lanes == 1 && !rxj_contains(e, RXJ_LOAD) &&
           !rxj_contains(e, RXJ_INTRINSIC);
}

static bool find_risky_division(rxj_expr *e, void *found) {
    *(bool *)found |= rxj_kind_is(e->kind, RXJ_DIVISION) &&
                      (e->args.at[1]->kind != RXJ_INT || e->args.at[1]->integer < 1);
    return true;
}

/* NULL if it depends on data. The host works it out on each call, so it must not be able to fail,
 * nor be large. */
static rxj_expr *typical(const counter *n, rxj_expr *e) {
    enum { MAX_NODES = 100 };
    if (!is_known(n, e))
        return NULL;
    e = rxj_simplify(n->c, rxj_cast(n->c, RXJ_INT64, rxj_substitute(n->c, e, &n->values)));
    bool is_risky = false;
    rxj_walk(e, find_risky_division, &is_risky);
    return is_risky || rxj_node_count(e) > MAX_NODES ? NULL : e;
}

static rxj_expr *plus(rxj_context *c, rxj_expr *sum, rxj_expr *runs, int64_t each) {
    return rxj_simplify(c,
                        rxj_add(c, sum ? sum : rxj_int(c, 0), rxj_mul(c, runs, rxj_int(c, each))));
}

static const void *memory_of(const counter *n, rxj_buffer *buffer) {
    const void *owner = rxj_get(&n->owners, buffer->data);
    return owner ? owner : buffer->data;
}

static bool count_expr(rxj_expr *e, void *data) {
    counter *n = data;
    if (e->kind == RXJ_IF_THEN_ELSE && rxj_calls_with(e, RXJ_ON_WORDS)) { /* two ways to one sum */
        rxj_walk(e->args.at[2], count_expr, n);
        return false;
    }
    if (rxj_is_float(e->dtype) && (rxj_is_binary(e->kind) || e->kind == RXJ_INTRINSIC))
        n->operations += e->dtype.lanes;
    if (rxj_is_intrinsic_with(e, RXJ_ON_WORDS) && e->args.count > 1)
        n->operations += (int64_t)e->dtype.lanes *
                         (rxj_is_intrinsic(e, RXJ_DOT_I16) || rxj_is_float(e->dtype) ? 4 : 8);
    if (e->kind == RXJ_LOAD) {
        const void *memory = memory_of(n, e->buffer);
        rxj_put(n->c, &n->touched, memory,
                plus(n->c, rxj_get(&n->touched, memory), n->runs,
                     (int64_t)e->dtype.bits / 8 * e->dtype.lanes));
    }
    return true;
}

static void count_stmts(counter *n, rxj_stmts stmts);

/* Its variable counts as halfway, which is right for a triangle too. If its extent depends on data,
 * the body counts once. */
static void count_loop(counter *n, rxj_stmt *loop) {
    rxj_context *c = n->c;
    rxj_expr *outside = n->runs, *extent = typical(n, loop->extent), *min = typical(n, loop->min);
    if (extent)
        n->runs =
            rxj_simplify(c, rxj_mul(c, outside, rxj_binary(c, RXJ_MAX, extent, rxj_int(c, 0))));
    if (extent && min)
        rxj_put(c, &n->values, loop->var,
                rxj_add(c, min, rxj_binary(c, RXJ_FLOOR_DIV, extent, rxj_int(c, 2))));
    count_stmts(n, loop->body);
    n->runs = outside;
}

/* A condition is taken to hold. A declaration, a linked constant's too, and an init are no work. */
static void count_stmt(counter *n, rxj_stmt *stmt) {
    if (stmt->kind == RXJ_DECLARE && stmt->flavor == RXJ_MATCH)
        rxj_put(n->c, &n->owners, stmt->buffer->data, memory_of(n, stmt->target->buffer));
    if (stmt->kind == RXJ_LET || stmt->kind == RXJ_AXIS)
        rxj_put(n->c, &n->values, stmt->var, typical(n, stmt->value));
    if (stmt->kind == RXJ_STORE || stmt->kind == RXJ_EVALUATE || stmt->kind == RXJ_LET) {
        n->operations = 0;
        rxj_walk(stmt->value, count_expr, n);
        rxj_walk(stmt->target, count_expr, n);
        n->flops = plus(n->c, n->flops, n->runs, n->operations);
    }
    if (stmt->kind == RXJ_BLOCK)
        count_stmts(n, stmt->other);
    if (stmt->kind == RXJ_FOR)
        count_loop(n, stmt);
    else if (stmt->kind != RXJ_INIT)
        count_stmts(n, stmt->body);
}

static void count_stmts(counter *n, rxj_stmts stmts) {
    RXJ_EACH (stmt, stmts)
        count_stmt(n, stmt);
}

static void note_work(rxj_context *c, struct rxj_kernel *kernel, rxj_stmts body) {
    counter n = {c, .flops = rxj_int(c, 0), .runs = rxj_int(c, 1)};
    rxj_var_set symbols = {.c = c};
    RXJ_EACH (param, kernel->params)
        rxj_walk(param.buffer ? rxj_tuple(c, param.buffer->shape) : rxj_use(c, param.scalar),
                 rxj_collect_var, &symbols);
    RXJ_EACH (symbol, symbols.vars)
        rxj_put(c, &n.values, symbol, rxj_use(c, symbol));
    count_stmts(&n, body);
    rxj_expr *bytes = rxj_int(c, 0);
    RXJ_EACH (param, kernel->params) {
        rxj_buffer *buffer = param.buffer;
        rxj_expr *touched = buffer ? rxj_get(&n.touched, buffer->data) : NULL;
        rxj_expr *size =
            touched ? rxj_type_bytes(c, rxj_tensor_type(c, buffer->dtype, buffer->shape)) : NULL;
        if (size)
            bytes = plus(c, bytes, rxj_binary(c, RXJ_MIN, touched, size), 1);
    }
    kernel->attrs = rxj_with_attr(c, kernel->attrs, RXJ_WORK_ATTR,
                                  rxj_node(c, RXJ_LIST, RXJ_VOID, RXJ_EXPRS(n.flops, bytes)));
}

void rxj_note_written_work(rxj_context *c, struct rxj_kernel *scheduled, rxj_kernel *written) {
    note_work(c, scheduled, written->body);
}

static rxj_stmts as_written(rxj_context *c, const rxj_stage *stage) {
    rxj_stmts all = {0}, body = {0};
    RXJ_EACH (inner, stage->inner)
        rxj_push_all(c, &all, as_written(c, &inner));
    if (stage->term) { /* a step counts as one operation, whatever its reducer */
        rxj_var *total = RXJ_LAST(stage->totals);
        rxj_exprs terms = rxj_members_of(c, stage->term);
        rxj_expr *step = rxj_add(c, rxj_use(c, total), RXJ_LAST(terms));
        rxj_stmts update = rxj_one_stmt(c, rxj_let(c, total, step));
        rxj_push_all(c, &body, rxj_serial_nest(c, stage->reduce_axes, update));
    }
    rxj_stmts store = rxj_one_stmt(
        c, rxj_store(c, rxj_load(c, stage->out, rxj_stage_indices(c, stage)), stage->value));
    rxj_push_all(c, &body, stage->is_scan ? rxj_serial_nest(c, stage->reduce_axes, store) : store);
    rxj_push_all(c, &all, rxj_serial_nest(c, stage->axes, body));
    return all;
}

void rxj_note_stage_work(rxj_context *c, struct rxj_kernel *scheduled, const rxj_stage *stage) {
    note_work(c, scheduled, as_written(c, stage));
}
