/* Reads a prim func's loops. */
#include "ir/arith.h"
#include "ir/script/kernel_reader.h"

static const char *const loop_names[] = {
    [RXJ_SERIAL] = "range T.serial T.grid",    [RXJ_PARALLEL] = "T.parallel",
    [RXJ_VECTORIZED] = "T.vectorized",         [RXJ_UNROLLED] = "T.unroll",
    [RXJ_THREAD_BINDING] = "T.thread_binding",
};

static rxj_flavor flavor_of(rxj_reader *r, rxj_syntax *iterator) {
    const char *callee = rxj_callee_of(r, iterator);
    for (rxj_flavor flavor = 0; flavor < RXJ_COUNT(loop_names); flavor++)
        if (loop_names[flavor] && rxj_is_one_of(callee, loop_names[flavor]))
            return flavor;
    rxj_fail(r->c, iterator->loc, "expected a loop such as range(n) or T.grid(m, n)");
}

/* TVM prints the stop as start + extent. */
void rxj_read_domain(rxj_kernel_reader *k, struct rxj_stmt *stmt, rxj_syntax *start,
                     rxj_syntax *stop) {
    rxj_context *c = k->r->c;
    rxj_expr *end = rxj_read_dim(k->r, stop);
    rxj_expr *min = start ? rxj_read_dim(k->r, start) : rxj_number(c, end->dtype, 0);
    DLDataType dtype = rxj_binary(c, RXJ_MIN, min, end)->dtype;
    stmt->min = rxj_cast(c, dtype, min);
    end = rxj_cast(c, dtype, end);
    if (end->kind == RXJ_ADD && rxj_compare(end->args.at[0], stmt->min) == 0)
        stmt->extent = end->args.at[1];
    else if (rxj_compare(end, stmt->min) == 0)
        stmt->extent = rxj_number(c, dtype, 0);
    else
        stmt->extent = rxj_sub(c, end, stmt->min);
}

static void define_loop(rxj_kernel_reader *k, struct rxj_stmt *loop, rxj_syntax *name) {
    loop->var = rxj_define_new(k->r, name, loop->extent->dtype);
    rxj_put(k->r->scratch, &k->loops, loop->var, loop);
}

static rxj_stmt *read_grid(rxj_kernel_reader *k, rxj_syntax *node) {
    rxj_syntaxes extents = rxj_spread(k->r, node->value->items),
                 names = rxj_name_each(k->r, node->head, extents.count);
    if (names.count != extents.count || !names.count || names.count > (size_t)2 * RXJ_MAX_RANK)
        rxj_fail(k->r->c, node->loc, "T.grid needs one name for each extent, and 1 to %d of them",
                 2 * RXJ_MAX_RANK);
    struct rxj_stmt *loops = rxj_alloc(k->r->c, names.count, sizeof *loops);
    for (size_t i = 0; i < names.count; i++) {
        loops[i] = (struct rxj_stmt){RXJ_FOR, RXJ_SERIAL, node->loc};
        rxj_read_domain(k, &loops[i], NULL, extents.at[i]);
    }
    rxj_exprs vars = {0};
    for (size_t i = 0; i < names.count; i++) {
        rxj_descend(k->r, node->loc);
        define_loop(k, &loops[i], names.at[i]);
        RXJ_PUSH(k->r->scratch, vars, rxj_use(k->r->c, loops[i].var));
        if (i)
            loops[i - 1].body = rxj_one_stmt(k->r->c, &loops[i]);
    }
    rxj_gather(k->r, node->head, vars);
    loops[names.count - 1].body = rxj_read_suite(k, node->body, NULL);
    for (size_t i = 0; i < names.count; i++)
        rxj_ascend(k->r);
    return loops;
}

/* A loop with a step counts its iterations, and binds the written name inside. A step that is
 * not a constant is taken to be positive, as in TVM. */
static void read_stepped_body(rxj_kernel_reader *k, struct rxj_stmt *loop, rxj_syntax *node,
                              rxj_expr *step) {
    rxj_context *c = k->r->c;
    DLDataType dtype = loop->extent->dtype;
    rxj_expr *start = loop->min, *stride = rxj_cast(c, dtype, step);
    rxj_expr *sign = rxj_number(c, dtype, step->kind == RXJ_INT && step->integer < 0 ? -1 : 1);
    loop->min = rxj_number(c, dtype, 0);
    loop->extent = rxj_ceil_div(c, rxj_mul(c, loop->extent, sign), rxj_mul(c, stride, sign));
    loop->var = rxj_new_var(c, "step", dtype);
    rxj_expr *value = rxj_add(c, start, rxj_mul(c, rxj_use(c, loop->var), stride));
    RXJ_PUSH(c, loop->body, rxj_let(c, rxj_define_new(k->r, node->head, dtype), value));
    rxj_push_all(c, &loop->body, rxj_read_suite(k, node->body, NULL));
}

/* `unroll=` is short for an annotation. */
static rxj_expr *with_unroll_hint(rxj_reader *r, rxj_expr *attrs, rxj_syntax *node) {
    rxj_expr *hint = rxj_read_attr(r, node);
    if (rxj_is_int(hint, 0))
        return rxj_with_attr(r->c, attrs, "disable_unroll", rxj_number(r->c, RXJ_BOOL, true));
    return rxj_with_attr(r->c, attrs, "pragma_unroll", hint);
}

rxj_stmt *rxj_read_loop(rxj_kernel_reader *k, rxj_syntax *node) {
    rxj_reader *r = k->r;
    const char *callee = rxj_callee_of(r, node->value);
    struct rxj_stmt *loop =
        RXJ_NEW(r->c, struct rxj_stmt, RXJ_FOR, flavor_of(r, node->value), node->loc);
    if (rxj_is(callee, "T.grid"))
        return read_grid(k, node);
    enum { START, STOP, THIRD, ANNOTATIONS, UNROLL, COUNT };
    rxj_syntax *args[COUNT] = {0};
    bool is_thread = loop->flavor == RXJ_THREAD_BINDING;
    rxj_sort_arguments(r, node->value,
                       is_thread ? "start stop= thread= annotations="
                                 : "start stop= step= annotations= unroll=",
                       args);
    if (is_thread && !args[THIRD]) {
        args[THIRD] = args[STOP] ? args[STOP] : args[START];
        args[STOP] = NULL;
    }
    rxj_read_domain(k, loop, args[STOP] ? args[START] : NULL,
                    args[STOP] ? args[STOP] : args[START]);
    loop->name = is_thread ? rxj_read_string(r, args[THIRD]) : NULL;
    loop->attrs = args[ANNOTATIONS] ? rxj_read_dict(r, NULL, args[ANNOTATIONS]) : NULL;
    if (args[UNROLL])
        loop->attrs = with_unroll_hint(r, loop->attrs, args[UNROLL]);
    rxj_expr *step = !is_thread && args[THIRD] ? rxj_read_dim(r, args[THIRD]) : rxj_int(r->c, 1);
    if (rxj_is_int(step, 0))
        rxj_fail(r->c, node->value->loc, "the step must not be 0");
    if (!rxj_is_int(step, 1)) {
        read_stepped_body(k, loop, node, step);
        return loop;
    }
    define_loop(k, loop, node->head);
    loop->body = rxj_read_suite(k, node->body, NULL);
    return loop;
}

void rxj_read_launch(rxj_kernel_reader *k, struct rxj_stmt *stmt, rxj_syntax *call,
                     rxj_syntax *name) {
    rxj_syntax *args[2];
    rxj_sort_arguments(k->r, call, "thread extent", args);
    const rxj_meaning *declared = rxj_lookup(k->r, args[0]);
    stmt->kind = RXJ_FOR;
    stmt->flavor = RXJ_LAUNCH_THREAD;
    stmt->name = declared && declared->thread ? declared->thread : rxj_read_string(k->r, args[0]);
    rxj_read_domain(k, stmt, NULL, args[1]);
    struct rxj_syntax unnamed = {RXJ_PY_NAME, .text = "_"};
    define_loop(k, stmt, name ? name : declared ? args[0] : &unnamed);
    rxj_define(k->r, stmt->var->name,
               (rxj_meaning){.value = rxj_use(k->r->c, stmt->var), .thread = stmt->name});
}
