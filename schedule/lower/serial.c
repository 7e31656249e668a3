#include "schedule/lower/serial.h"

rxj_buffer *rxj_new_local(rxj_context *c, const char *name, DLDataType dtype, int64_t count) {
    struct rxj_buffer *array = rxj_new_buffer(c, name, dtype, RXJ_EXPRS(rxj_int(c, count)));
    array->scope = "local";
    return array;
}

rxj_buffer *rxj_local_array(rxj_context *c, const char *name, DLDataType dtype, int64_t count,
                            rxj_stmts *out) {
    rxj_buffer *array = rxj_new_local(c, name, dtype, count);
    RXJ_PUSH(c, *out, rxj_declare(c, RXJ_ALLOC, array));
    return array;
}

rxj_expr *rxj_element(rxj_context *c, rxj_buffer *array, int64_t index) {
    return rxj_load(c, array, RXJ_EXPRS(rxj_int(c, index)));
}

rxj_exprs rxj_start_partial(const rxj_flat_stage *f, int64_t lanes, rxj_stmts *out) {
    rxj_context *c = f->c;
    rxj_exprs partial = {0};
    RXJ_EACH (start, f->stage.starts) {
        rxj_buffer *array = rxj_local_array(c, "sum", rxj_with_lanes(start->dtype, lanes), 1, out);
        RXJ_PUSH(c, partial, rxj_element(c, array, 0));
        RXJ_PUSH(c, *out, rxj_store(c, RXJ_LAST(partial), start));
    }
    return partial;
}

rxj_stmts rxj_store_all(rxj_context *c, rxj_exprs targets, rxj_exprs values) {
    rxj_stmts stores = {0};
    for (size_t i = 0; i < targets.count; i++)
        RXJ_PUSH(c, stores, rxj_store(c, targets.at[i], values.at[i]));
    return stores;
}

static rxj_exprs named(rxj_context *c, const char *name, rxj_exprs values, rxj_stmts *out) {
    rxj_exprs names = {0};
    RXJ_EACH (value, values) {
        rxj_var *var = rxj_new_var(c, name, value->dtype);
        RXJ_PUSH(c, *out, rxj_let(c, var, value));
        RXJ_PUSH(c, names, rxj_use(c, var));
    }
    return names;
}

void rxj_name_operands(rxj_context *c, rxj_reducer *reducer, rxj_exprs *so_far, rxj_exprs *terms,
                       rxj_stmts *out) {
    if (rxj_reducer_identity(c, reducer, terms->at[0]->dtype))
        return;
    *so_far = named(c, "so_far", *so_far, out);
    *terms = named(c, "term", *terms, out);
}

void rxj_accumulate(const rxj_flat_stage *f, rxj_exprs partial, rxj_exprs terms, rxj_stmts *out) {
    rxj_context *c = f->c;
    rxj_exprs so_far = partial;
    rxj_name_operands(c, f->stage.reducer, &so_far, &terms, out);
    rxj_push_all(c, out,
                 rxj_store_all(c, partial, rxj_combine(c, f->stage.reducer, so_far, terms)));
}

rxj_stmts rxj_store_result(const rxj_flat_stage *f, rxj_lanes lanes, rxj_exprs partial) {
    rxj_context *c = f->c;
    lanes.totals = f->stage.totals;
    lanes.partial = partial;
    return rxj_store_all(c, rxj_members_of(c, rxj_vectorize(c, f->target, lanes)),
                         rxj_members_of(c, rxj_vectorize(c, f->stage.value, lanes)));
}

rxj_exprs rxj_reduce_serially(const rxj_flat_stage *f, rxj_lanes lanes, rxj_stmts *out) {
    rxj_context *c = f->c;
    rxj_exprs partial = rxj_start_partial(f, lanes.lane ? lanes.lane->extent->integer : 1, out);
    rxj_stmts step = {0};
    rxj_accumulate(f, partial, rxj_members_of(c, rxj_vectorize(c, f->stage.term, lanes)), &step);
    if (f->stage.is_scan)
        rxj_push_all(c, &step, rxj_store_result(f, lanes, partial));
    rxj_push_all(c, out, rxj_serial_nest(c, f->stage.reduce_axes, step));
    return partial;
}

rxj_stmts rxj_serial_body(const rxj_flat_stage *f, rxj_lanes lanes) {
    rxj_stmts body = {0};
    rxj_exprs partial = f->stage.term ? rxj_reduce_serially(f, lanes, &body) : RXJ_NO_EXPRS;
    if (!f->stage.is_scan)
        rxj_push_all(f->c, &body, rxj_store_result(f, lanes, partial));
    return body;
}
