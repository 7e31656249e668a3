/* A loop's body is first written to nowhere, until it is known which dims of its state change from
 * turn to turn, and what shapes its rows have. Then it is written into a function of its own. */
#include "import/onnx/operators/loops.h"

#include "ir/walk.h"
#include "ops/fold.h"

typedef struct loop {
    rxj_conversion *n;
    rxj_expr *count;
    rxj_onnx_turn start;
    rxj_onnx_turn_writer *write;
    const void *data;

    RXJ_VEC(rxj_exprs) dims; /* of each state, with NULL for one that varies */
    rxj_types rows;
    bool is_counted; /* only the count ends it, so the stacks can be made beforehand */
} loop;

rxj_expr *rxj_onnx_condition(rxj_conversion *n, rxj_expr *tensor) {
    rxj_exprs flags = rxj_onnx_integers_in(n->m, tensor);
    if (flags.count != 1)
        rxj_onnx_fail(n->m, "a condition must have one element");
    return rxj_simplify(n->c, RXJ_FORMULA(n->d, "flag != 0", flags.at[0]));
}

static bool is_true(rxj_conversion *n, rxj_expr *tensor) {
    const rxj_folded *known = tensor ? rxj_known_tensor(n->c, tensor, &n->m->known) : NULL;
    return !tensor || (known && known->elements.count == 1 && rxj_is_int(known->elements.at[0], 1));
}

/* ---- Unrolling, for a state that has a sequence ---- */

static bool has_only_tensors(rxj_exprs values) {
    RXJ_EACH (value, values)
        if (value->kind == RXJ_LIST || value->kind == RXJ_NULL)
            return false;
    return true;
}

static bool has_another_turn(const loop *l, const rxj_onnx_turn *now, int64_t done) {
    rxj_conversion *n = l->n;
    rxj_expr *goes_on =
        now->goes_on ? rxj_onnx_condition(n, now->goes_on) : rxj_number(n->c, RXJ_BOOL, 1);
    if (l->count)
        goes_on = RXJ_FORMULA(n->d, "flag and i < count", goes_on, rxj_int(n->c, done), l->count);
    if (goes_on->kind != RXJ_INT)
        rxj_onnx_fail(n->m, "a loop that carries a sequence or an optional must have a number of "
                            "turns that is known while compiling");
    return goes_on->integer;
}

static rxj_onnx_turn unroll(const loop *l) {
    enum { MAX_TURNS = 4096 };
    rxj_conversion *n = l->n;
    rxj_onnx_turn now = l->start;
    RXJ_VEC(rxj_exprs) stacks = {0};
    for (int64_t done = 0; has_another_turn(l, &now, done); done++) {
        if (done == MAX_TURNS)
            rxj_onnx_fail(n->m, "a loop that carries a sequence can have up to %d turns",
                          MAX_TURNS);
        now = l->write(n, rxj_int(n->c, done), now.state, l->data);
        for (size_t i = 0; i < now.rows.count; i++) {
            if (i == stacks.count)
                RXJ_PUSH(n->c, stacks, RXJ_NO_EXPRS);
            RXJ_PUSH(n->c, stacks.at[i], now.rows.at[i]);
        }
    }
    now.rows = RXJ_NO_EXPRS;
    RXJ_EACH (rows, stacks)
        RXJ_PUSH(n->c, now.rows, RXJ_EMIT(n, "stack(rows)", rxj_onnx_list(n, rows)));
    return now;
}

/* ---- Rehearsing ---- */

static rxj_exprs with_new_symbols(rxj_context *c, rxj_exprs dims) {
    rxj_exprs all = {0};
    RXJ_EACH (dim, dims)
        RXJ_PUSH(c, all, dim ? dim : rxj_fresh_symbol(c, true));
    return all;
}

static rxj_expr *placeholder(rxj_conversion *n, DLDataType dtype, rxj_exprs dims) {
    rxj_type *type = rxj_tensor_type(n->c, dtype, with_new_symbols(n->c, dims));
    return rxj_use(n->c, rxj_new_value(n->c, "state", type, n->m->writer.loc));
}

/* Whether another dim turned out to vary. */
static bool note_changes(loop *l, size_t index, rxj_expr *before, rxj_expr *after) {
    rxj_importer *m = l->n->m;
    rxj_exprs dims = l->dims.at[index], next = rxj_onnx_dims(m, after);
    if (next.count != dims.count ||
        !rxj_dtype_equal(rxj_onnx_dtype(m, before), rxj_onnx_dtype(m, after)))
        rxj_onnx_fail(m, "the rank and the dtype of state %zu must stay as they are", index);
    bool has_changed = false;
    for (size_t i = 0; i < dims.count; i++)
        if (dims.at[i] && !rxj_prove_equal(m->c, dims.at[i], next.at[i])) {
            dims.at[i] = NULL;
            has_changed = true;
        }
    return has_changed;
}

static rxj_type *row_type(rxj_importer *m, rxj_expr *row, uint32_t first_own_var) {
    rxj_type *type = rxj_tensor_type(m->c, rxj_onnx_dtype(m, row), rxj_onnx_dims(m, row));
    rxj_var_set symbols = {.c = m->c};
    rxj_walk_type(type, rxj_collect_var, &symbols);
    RXJ_EACH (symbol, symbols.vars)
        if (symbol->id >= first_own_var)
            return RXJ_NEW(m->c, struct rxj_type, RXJ_TENSOR_TYPE, type->dtype, type->rank);
    return type;
}

/* Whether it must be done again. */
static bool rehearse(loop *l) {
    rxj_conversion *n = l->n;
    rxj_context *c = n->c;
    rxj_importer *m = n->m;
    rxj_writer real = m->writer;
    m->writer = (rxj_writer){c, rxj_alloc(c, 1, sizeof(rxj_program)),
                             RXJ_NEW(c, struct rxj_func, "rehearsal"), real.loc};
    uint32_t first_own_var = c->var_count;
    rxj_exprs state = {0};
    RXJ_EACH (dims, l->dims)
        RXJ_PUSH(c, state, placeholder(n, rxj_onnx_dtype(m, l->start.state.at[state.count]), dims));
    rxj_onnx_turn next = l->write(n, rxj_fresh_symbol(c, false), state, l->data);
    bool has_changed = false;
    for (size_t i = 0; i < state.count; i++)
        has_changed |= note_changes(l, i, state.at[i], next.state.at[i]);
    l->is_counted = l->count && is_true(n, l->start.goes_on) && is_true(n, next.goes_on);
    l->rows = (rxj_types){0};
    RXJ_EACH (row, next.rows) {
        RXJ_PUSH(c, l->rows, row_type(m, row, first_own_var));
        l->is_counted &= RXJ_LAST(l->rows)->has_dims;
    }
    m->writer = real;
    return has_changed;
}

/* ---- The loop itself. It carries the index, the condition, the state and the stacks. ---- */

/* A stack of rows whose dims only the body knows starts with dims of 0. */
static rxj_expr *new_stack(loop *l, rxj_type *row) {
    rxj_conversion *n = l->n;
    rxj_expr *zero = rxj_int(n->c, 0);
    rxj_expr *length = l->is_counted ? RXJ_INDEX(n->d, "max(count, 0)", l->count) : zero;
    rxj_exprs dims =
        rxj_list_join(n->d, RXJ_EXPRS(length),
                      row->has_dims ? row->dims : rxj_list_repeat(n->d, zero, (size_t)row->rank));
    rxj_exprs pattern = row->has_dims ? rxj_list_with(n->d, dims, 0, l->is_counted ? length : NULL)
                                      : rxj_list_repeat(n->d, NULL, dims.count);
    RXJ_PUSH(n->c, l->dims, pattern);
    return rxj_write_operator(
        &n->m->writer, "stack", "zeros",
        RXJ_EXPRS(rxj_shape(n->c, dims), rxj_onnx_text(n, rxj_dtype_name(row->dtype))), NULL);
}

static rxj_expr *with_row(const loop *l, rxj_expr *stack, rxj_expr *index, rxj_expr *row) {
    rxj_conversion *n = l->n;
    row = RXJ_EMIT(n, "expand_dims(row, 0)", row);
    if (l->is_counted)
        return RXJ_EMIT(n, "overwrite(earlier, row, 0, i)", stack, row, index);
    return RXJ_EMIT(n, "concat([reshape(earlier, [earlier.shape[0], row.shape[1:]]), row])", stack,
                    row);
}

/* The writer forgets all dims of a tensor that varies. These are those that do not. */
static rxj_exprs with_known_dims(const loop *l, rxj_exprs carried) {
    rxj_importer *m = l->n->m;
    carried = rxj_copy_exprs(m->c, carried);
    for (size_t i = 0; i < l->dims.count; i++) {
        rxj_exprs dims = rxj_onnx_dims(m, carried.at[i]);
        for (size_t k = 0; k < dims.count; k++)
            dims.at[k] = l->dims.at[i].at[k] ? l->dims.at[i].at[k] : dims.at[k];
        carried.at[i] = rxj_write_match(&m->writer, carried.at[i], dims);
    }
    return carried;
}

static rxj_expr *as_flag(rxj_conversion *n, rxj_expr *tensor) {
    return tensor ? RXJ_EMIT(n, "reshape(astype(flag, 'bool'), [])", tensor)
                  : rxj_onnx_emit(n, "ones([], 'bool')");
}

static rxj_exprs operands(rxj_conversion *n, rxj_exprs values) {
    return rxj_onnx_operand(n->m, rxj_tuple(n->c, values))->args;
}

static rxj_exprs begin_loop(loop *l) {
    rxj_conversion *n = l->n;
    rxj_context *c = n->c;
    rxj_exprs carried = rxj_list_join(n->d, l->start.state, RXJ_NO_EXPRS);
    RXJ_EACH (row, l->rows)
        RXJ_PUSH(c, carried, new_stack(l, row));
    RXJ_PUSH(c, carried, rxj_int(c, 0));
    if (!l->is_counted)
        RXJ_PUSH(c, carried, as_flag(n, l->start.goes_on));
    bool *varies = rxj_alloc(c, carried.count, sizeof *varies);
    for (size_t i = 0; i < l->dims.count; i++)
        RXJ_EACH (dim, l->dims.at[i])
            varies[i] |= !dim;
    return rxj_write_loop(&n->m->writer, operands(n, carried), varies);
}

static rxj_onnx_turn write_loop(loop *l) {
    rxj_conversion *n = l->n;
    rxj_context *c = n->c;
    rxj_writer *w = &n->m->writer;
    rxj_exprs carried = begin_loop(l);
    size_t states = l->start.state.count, tensors = l->dims.count;
    rxj_expr *index = carried.at[tensors];
    rxj_expr *goes_on =
        l->is_counted ? rxj_number(c, RXJ_BOOL, 1) : rxj_onnx_condition(n, RXJ_LAST(carried));
    rxj_write_while(w, l->count ? RXJ_FORMULA(n->d, "flag and i < count", goes_on, index, l->count)
                                : goes_on);
    carried = with_known_dims(l, carried);
    rxj_onnx_turn turn = l->write(n, index, rxj_list_part(n->d, carried, 0, states), l->data);
    rxj_exprs next = rxj_list_join(n->d, turn.state, RXJ_NO_EXPRS);
    RXJ_EACH (row, turn.rows)
        RXJ_PUSH(c, next, with_row(l, carried.at[next.count], index, row));
    RXJ_PUSH(c, next, rxj_add(c, index, rxj_int(c, 1)));
    if (!l->is_counted)
        RXJ_PUSH(c, next, as_flag(n, turn.goes_on));
    rxj_exprs last = with_known_dims(l, rxj_write_end_loop(w, operands(n, next)));
    return (rxj_onnx_turn){.state = rxj_list_part(n->d, last, 0, states),
                           .rows = rxj_list_part(n->d, last, states, tensors)};
}

rxj_onnx_turn rxj_onnx_repeat(rxj_conversion *n, rxj_expr *count, rxj_onnx_turn start,
                              rxj_onnx_turn_writer *write, const void *data) {
    loop l = {n, count, start, write, data};
    if (!has_only_tensors(start.state))
        return unroll(&l);
    RXJ_EACH (tensor, start.state)
        RXJ_PUSH(n->c, l.dims, rxj_onnx_dims(n->m, tensor));
    while (rehearse(&l))
        continue;
    return write_loop(&l);
}
