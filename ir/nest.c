#include "ir/nest.h"

#include "ir/arith.h"
#include "ir/walk.h"

typedef struct nest_reader {
    rxj_context *c;
    rxj_map *values;
    rxj_nest nest;
    bool loops_reduce; /* a store came before these loops, and is their init */
} nest_reader;

size_t rxj_index_of(rxj_vars vars, rxj_var *var) {
    size_t index = 0;
    while (index < vars.count && vars.at[index] != var)
        index++;
    return index;
}

static rxj_expr *resolve(nest_reader *n, rxj_expr *e) {
    return rxj_simplify(n->c, rxj_substitute(n->c, e, n->values));
}

static bool is_fixed(nest_reader *n, rxj_expr *e) {
    RXJ_EACH (axis, n->nest.axes)
        if (rxj_mentions(e, axis))
            return false;
    return !rxj_contains(e, RXJ_LOAD);
}

static bool enter_loop(nest_reader *n, rxj_stmt *loop) {
    rxj_context *c = n->c;
    rxj_expr *extent = rxj_simplify_index(c, resolve(n, loop->extent));
    rxj_expr *value = resolve(n, loop->min);
    if (loop->name || !is_fixed(n, extent) || !is_fixed(n, value))
        return false;
    if (!rxj_is_int(extent, 1)) {
        RXJ_PUSH(c, n->nest.axes, rxj_new_axis(c, loop->var->name, extent));
        value = rxj_add(c, value, rxj_use(c, RXJ_LAST(n->nest.axes)));
        if (n->loops_reduce)
            RXJ_PUSH(c, n->nest.reduce_axes, RXJ_LAST(n->nest.axes));
    }
    rxj_put(c, n->values, loop->var, value);
    return true;
}

static bool enter_block(nest_reader *n, rxj_stmt *block) {
    rxj_context *c = n->c;
    bool has_init = block->body.count && block->body.at[0]->kind == RXJ_INIT;
    RXJ_EACH (axis, block->other) {
        rxj_expr *value = rxj_simplify_index(c, resolve(n, axis->value));
        rxj_put(c, n->values, axis->var, value);
        if (!has_init || axis->flavor != RXJ_REDUCE)
            continue;
        /* The init must run just when all the loops behind this axis are at 0. */
        rxj_expr *rest = rxj_sub(c, value, resolve(n, axis->min));
        RXJ_EACH (loop, n->nest.axes) {
            rxj_expr *stride = rxj_stride_of(c, rest, loop);
            if (!stride || (!rxj_is_int(stride, 0) && rxj_bounds(stride, NULL).low < 1))
                return false;
            if (!rxj_is_int(stride, 0) &&
                rxj_index_of(n->nest.reduce_axes, loop) == n->nest.reduce_axes.count)
                RXJ_PUSH(c, n->nest.reduce_axes, loop);
            rest = rxj_replace(c, rest, loop, rxj_int(c, 0));
        }
        if (!rxj_prove_equal(c, rest, rxj_int(c, 0)))
            return false;
    }
    return !block->value;
}

/* Lets, then stores of which none reads what an earlier one wrote. */
static bool read_stores(nest_reader *n, rxj_stmts stmts, rxj_stmts *stores) {
    RXJ_EACH (stmt, stmts) {
        if (stmt->kind != RXJ_STORE && (stmt->kind != RXJ_LET || stores->count))
            return false;
        if (rxj_any_calls_with((rxj_stmts){&stmt, 1, 0}, RXJ_IMPURE))
            return false; /* it matters how often and in which thread these are evaluated */
        rxj_expr *value = resolve(n, stmt->value);
        if (stmt->kind == RXJ_LET) {
            rxj_put(n->c, n->values, stmt->var, value);
            if (rxj_node_count(value) > RXJ_MAX_LET_NODES)
                return false;
            continue;
        }
        rxj_exprs loads = rxj_loads_in(n->c, rxj_tuple(n->c, RXJ_EXPRS(stmt->value, stmt->target)));
        RXJ_EACH (load, loads)
            RXJ_EACH (earlier, stmts)
                if (earlier_at < stmt_at && earlier->target &&
                    earlier->target->buffer->data == load->buffer->data)
                    return false;
        RXJ_PUSH(n->c, *stores, rxj_store(n->c, resolve(n, stmt->target), value));
    }
    return stores->count > 0;
}

static bool read_levels(nest_reader *n, rxj_stmts body) {
    rxj_stmt *first = body.count ? body.at[0] : NULL;
    rxj_stmts rest = body.count > 1 ? (rxj_stmts){body.at + 1, body.count - 1, 0} : (rxj_stmts){0};
    if (!first)
        return false;
    if (first->kind == RXJ_INIT)
        return !n->loops_reduce && read_stores(n, first->body, &n->nest.inits) &&
               read_stores(n, rest, &n->nest.stores);
    if (first->kind == RXJ_STORE && rest.count == 1 && rest.at[0]->kind == RXJ_FOR &&
        !n->loops_reduce) {
        n->loops_reduce = true;
        return read_stores(n, (rxj_stmts){body.at, 1, 0}, &n->nest.inits) && read_levels(n, rest);
    }
    if (!rest.count && first->kind == RXJ_FOR)
        return enter_loop(n, first) && read_levels(n, first->body);
    if (!rest.count && first->kind == RXJ_BLOCK)
        return enter_block(n, first) && read_levels(n, first->body);
    if (!rest.count && first->kind == RXJ_ATTR)
        return read_levels(n, first->body);
    return read_stores(n, body, &n->nest.stores);
}

bool rxj_read_nest(rxj_context *c, rxj_stmt *stmt, rxj_map *values, rxj_nest *out) {
    nest_reader n = {.c = c, .values = values};
    bool is_nest = read_levels(&n, (rxj_stmts){&stmt, 1, 0});
    *out = n.nest;
    return is_nest;
}

rxj_stmts rxj_enter_loops(rxj_context *c, rxj_stmts stmts, rxj_map *values, rxj_vars *axes) {
    nest_reader n = {.c = c, .values = values};
    while (stmts.count == 1 && ((stmts.at[0]->kind == RXJ_FOR && enter_loop(&n, stmts.at[0])) ||
                                (stmts.at[0]->kind == RXJ_BLOCK && enter_block(&n, stmts.at[0]))))
        stmts = stmts.at[0]->body;
    *axes = n.nest.axes;
    return stmts;
}

typedef struct write_finder {
    rxj_context *c;
    rxj_map written;
} write_finder;

/* Data that is passed to an intrinsic may be written there. A matrix call writes only its first
 * operand, and the library's product only its first two. */
static bool find_passed_data(rxj_expr *e, void *data) {
    write_finder *f = data;
    size_t written = rxj_is_intrinsic(e, RXJ_LIBRARY_MATMUL) ? 2 : rxj_is_matrix_call(e);
    if (written) {
        for (size_t i = 0; i < e->args.count; i++)
            rxj_walk(i >= written && rxj_pointee(e->args.at[i]) ? rxj_pointee(e->args.at[i])
                                                                : e->args.at[i],
                     find_passed_data, f);
        return false;
    }
    if (rxj_pointee(e))
        rxj_put(f->c, &f->written, rxj_pointee(e)->buffer->data, rxj_pointee(e)->buffer->data);
    if (e->kind == RXJ_VAR && !rxj_is_number(e->dtype))
        rxj_put(f->c, &f->written, e->var, e->var);
    return true;
}

static void find_writes(write_finder *f, rxj_stmts stmts) {
    for (size_t i = stmts.count; i-- > 0;) { /* backwards, so that a match comes after its uses */
        rxj_stmt *stmt = stmts.at[i];
        find_writes(f, stmt->body);
        find_writes(f, stmt->other);
        rxj_walk(stmt->value, find_passed_data, f);
        if (stmt->kind == RXJ_STORE)
            rxj_walk(stmt->target, find_passed_data, f);
        bool is_match = stmt->kind == RXJ_DECLARE && stmt->flavor == RXJ_MATCH;
        if (stmt->kind == RXJ_STORE || (is_match && rxj_get(&f->written, stmt->buffer->data)))
            rxj_put(f->c, &f->written, stmt->target->buffer->data, stmt->target->buffer->data);
    }
}

rxj_map rxj_written_data(rxj_context *c, rxj_stmts stmts) {
    write_finder f = {.c = c};
    find_writes(&f, stmts);
    return f.written;
}
