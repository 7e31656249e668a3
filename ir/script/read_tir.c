/* Reads prim funcs and their statements. */
#include "ir/arith.h"
#include "ir/script/reader.h"

typedef struct kernel_reader {
    rxj_reader *r;
    struct rxj_kernel *kernel;
    bool is_modern;
    struct rxj_stmt *block; /* whose header is being read */
    rxj_map loops;          /* a loop's variable to the loop */
    int32_t open_scopes;    /* statements that take the rest of their suite as their body */
} kernel_reader;

typedef struct flavor_name {
    const char *names;
    rxj_flavor flavor;
} flavor_name;

static const flavor_name loop_flavors[] = {
    {"range T.serial T.grid", RXJ_SERIAL},    {"T.parallel", RXJ_PARALLEL},
    {"T.vectorized", RXJ_VECTORIZED},         {"T.unroll", RXJ_UNROLLED},
    {"T.thread_binding", RXJ_THREAD_BINDING}, {NULL, RXJ_SERIAL},
};

static const flavor_name axis_flavors[] = {
    {"T.axis.spatial T.axis.S S", RXJ_SPATIAL},
    {"T.axis.reduce T.axis.R R", RXJ_REDUCE},
    {"T.axis.scan", RXJ_SCAN},
    {"T.axis.opaque", RXJ_OPAQUE},
    {NULL, RXJ_SERIAL},
};

static rxj_flavor flavor_named(kernel_reader *k, const flavor_name *table, const char *name,
                               rxj_loc loc) {
    for (; table->names; table++)
        if (rxj_is_one_of(name, table->names))
            return table->flavor;
    rxj_fail(k->r->c, loc, "this kind of loop or axis is not known");
}

static rxj_stmts read_suite(kernel_reader *k, rxj_syntaxes suite, struct rxj_stmt *block);

static rxj_expr *read_condition(kernel_reader *k, rxj_syntax *node) {
    rxj_expr *e = rxj_read_value(k->r, node);
    return rxj_cast(k->r->c, rxj_with_lanes(RXJ_BOOL, e->dtype.lanes), e);
}

/* Sets `min` and `extent`, in one dtype. TVM prints the stop as start + extent. */
static void set_domain(kernel_reader *k, struct rxj_stmt *stmt, rxj_syntax *start,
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

static void define_loop(kernel_reader *k, struct rxj_stmt *loop, rxj_syntax *name) {
    loop->var = rxj_define_new(k->r, name, loop->extent->dtype);
    rxj_put(k->r->scratch, &k->loops, loop->var, loop);
}

static rxj_stmt *read_grid(kernel_reader *k, rxj_syntax *node) {
    rxj_syntaxes names = rxj_items_of(k->r, node->head), extents = node->value->items;
    if (names.count != extents.count || !names.count || names.count > (size_t)2 * RXJ_MAX_RANK)
        rxj_fail(k->r->c, node->loc, "T.grid needs one name for each extent, and 1 to %d of them",
                 2 * RXJ_MAX_RANK);
    struct rxj_stmt *loops = rxj_alloc(k->r->c, names.count, sizeof *loops);
    for (size_t i = 0; i < names.count; i++) {
        loops[i] = (struct rxj_stmt){RXJ_FOR, RXJ_SERIAL, node->loc};
        set_domain(k, &loops[i], NULL, extents.at[i]);
    }
    for (size_t i = 0; i < names.count; i++) {
        define_loop(k, &loops[i], names.at[i]);
        loops[i].body = i + 1 < names.count ? rxj_one_stmt(k->r->c, &loops[i + 1])
                                            : read_suite(k, node->body, NULL);
    }
    return loops;
}

/* A loop with a step counts its iterations, and binds the written name inside. */
static void read_stepped_body(kernel_reader *k, struct rxj_stmt *loop, rxj_syntax *node,
                              int64_t step) {
    rxj_context *c = k->r->c;
    DLDataType dtype = loop->extent->dtype;
    rxj_expr *start = loop->min, *sign = rxj_number(c, dtype, step < 0 ? -1 : 1);
    rxj_expr *stride = rxj_number(c, dtype, step);
    loop->min = rxj_number(c, dtype, 0);
    loop->extent = rxj_ceil_div(c, rxj_mul(c, loop->extent, sign), rxj_mul(c, stride, sign));
    loop->var = rxj_new_var(c, "step", dtype);
    rxj_expr *value = rxj_add(c, start, rxj_mul(c, rxj_use(c, loop->var), stride));
    RXJ_PUSH(c, loop->body, rxj_let(c, rxj_define_new(k->r, node->head, dtype), value));
    rxj_push_all(c, &loop->body, read_suite(k, node->body, NULL));
}

static rxj_stmt *read_loop(kernel_reader *k, rxj_syntax *node) {
    rxj_reader *r = k->r;
    const char *callee = rxj_callee_of(r, node->value);
    struct rxj_stmt *loop =
        RXJ_NEW(r->c, struct rxj_stmt, RXJ_FOR,
                flavor_named(k, loop_flavors, callee, node->value->loc), node->loc);
    if (rxj_is(callee, "T.grid"))
        return read_grid(k, node);
    enum { START, STOP, THIRD, ANNOTATIONS, COUNT };
    rxj_syntax *args[COUNT];
    bool is_thread = loop->flavor == RXJ_THREAD_BINDING;
    rxj_sort_arguments(
        r, node->value,
        is_thread ? "start stop= thread= annotations=" : "start stop= step= annotations=", args);
    if (is_thread && !args[THIRD]) {
        args[THIRD] = args[STOP] ? args[STOP] : args[START];
        args[STOP] = NULL;
    }
    set_domain(k, loop, args[STOP] ? args[START] : NULL, args[STOP] ? args[STOP] : args[START]);
    loop->name = is_thread ? rxj_read_string(r, args[THIRD]) : NULL;
    loop->attrs = args[ANNOTATIONS] ? rxj_read_attr(r, args[ANNOTATIONS]) : NULL;
    int64_t step = !is_thread && args[THIRD] ? rxj_read_integer(r, args[THIRD]) : 1;
    if (step == 0)
        rxj_fail(r->c, node->value->loc, "the step must not be 0");
    if (step != 1) {
        read_stepped_body(k, loop, node, step);
        return loop;
    }
    define_loop(k, loop, node->head);
    loop->body = read_suite(k, node->body, NULL);
    return loop;
}

/* ---- Blocks ---- */

static struct rxj_stmt *block_for(kernel_reader *k, rxj_syntax *node) {
    if (!k->block)
        rxj_fail(k->r->c, node->loc, "this belongs directly inside a block");
    return k->block;
}

static void add_axis(kernel_reader *k, struct rxj_stmt axis, rxj_syntax *name) {
    rxj_context *c = k->r->c;
    axis.value = rxj_cast(c, axis.extent->dtype, axis.value);
    axis.var = rxj_define_new(k->r, name, axis.extent->dtype);
    RXJ_PUSH(c, block_for(k, name)->other, rxj_copy(c, &axis, sizeof axis));
}

static void read_remap(kernel_reader *k, rxj_syntax *names_node, rxj_syntax *call) {
    rxj_syntax *args[3];
    rxj_sort_arguments(k->r, call, "kinds bindings dtype=", args);
    const char *kinds = rxj_read_string(k->r, args[0]);
    rxj_syntaxes names = rxj_items_of(k->r, names_node);
    rxj_exprs values = rxj_read_value(k->r, args[1])->args;
    if (names.count != values.count || names.count != strlen(kinds))
        rxj_fail(k->r->c, call->loc, "T.axis.remap needs one kind and one loop for each name");
    for (size_t i = 0; i < names.count; i++) {
        rxj_expr *value = values.at[i];
        rxj_stmt *loop = value->kind == RXJ_VAR ? rxj_get(&k->loops, value->var) : NULL;
        if (!loop)
            rxj_fail(k->r->c, value->loc, "T.axis.remap takes loop variables");
        rxj_flavor flavor = flavor_named(k, axis_flavors, (char[]){kinds[i], 0}, args[0]->loc);
        add_axis(k,
                 (struct rxj_stmt){RXJ_AXIS, flavor, call->loc, .value = value, .min = loop->min,
                                   .extent = loop->extent},
                 names.at[i]);
    }
}

static void read_axis(kernel_reader *k, rxj_syntax *name, rxj_syntax *call, const char *callee) {
    rxj_syntax *args[3];
    rxj_sort_arguments(k->r, call, "dom binding dtype=", args);
    struct rxj_stmt axis = {RXJ_AXIS, flavor_named(k, axis_flavors, callee, call->loc), call->loc};
    rxj_syntaxes domain = rxj_items_of(k->r, args[0]);
    if (domain.count != 1 && domain.count != 2)
        rxj_fail(k->r->c, args[0]->loc, "expected an extent, or a start and a stop");
    set_domain(k, &axis, domain.count == 2 ? domain.at[0] : NULL, RXJ_LAST(domain));
    axis.value = rxj_read_dim(k->r, args[1]);
    add_axis(k, axis, name);
}

static void read_regions(kernel_reader *k, rxj_syntax *call, size_t which) {
    rxj_context *c = k->r->c;
    struct rxj_stmt *block = block_for(k, call);
    rxj_exprs regions = {0};
    k->r->in_region = true;
    RXJ_EACH (argument, call->items) {
        rxj_syntaxes items = rxj_items_of(k->r, argument);
        RXJ_EACH (item, items)
            RXJ_PUSH(c, regions, rxj_read_value(k->r, item));
    }
    k->r->in_region = false;
    rxj_expr *none = rxj_node(c, RXJ_NULL, RXJ_VOID, RXJ_NO_EXPRS);
    rxj_exprs both = rxj_copy_exprs(c, block->target ? block->target->args : RXJ_EXPRS(none, none));
    both.at[which] = rxj_tuple(c, regions);
    block->target = rxj_tuple(c, both);
}

/* Whether `call` describes its function or its block, rather than doing anything. */
static bool read_header(kernel_reader *k, rxj_syntax *call, const char *callee) {
    if (rxj_is(callee, "T.func_attr")) {
        k->kernel->attrs = rxj_read_more_attrs(k->r, k->kernel->attrs, call);
    } else if (rxj_is_one_of(callee, "T.reads T.writes")) {
        if (k->block) /* the implicit root block's regions say nothing */
            read_regions(k, call, rxj_is(callee, "T.writes"));
    } else if (rxj_is_one_of(callee, "T.sblock_attr T.block_attr")) {
        block_for(k, call)->attrs = rxj_read_more_attrs(k->r, block_for(k, call)->attrs, call);
    } else if (rxj_is(callee, "T.where")) {
        rxj_syntax *predicate = NULL;
        rxj_sort_arguments(k->r, call, "predicate", &predicate);
        block_for(k, call)->value = read_condition(k, predicate);
    } else {
        return false;
    }
    return true;
}

/* ---- Statements with a scope ---- */

static void read_launch(kernel_reader *k, struct rxj_stmt *stmt, rxj_syntax *call,
                        rxj_syntax *name) {
    rxj_syntax *args[2];
    rxj_sort_arguments(k->r, call, "thread extent", args);
    const rxj_meaning *declared = rxj_lookup(k->r, args[0]);
    stmt->kind = RXJ_FOR;
    stmt->flavor = RXJ_LAUNCH_THREAD;
    stmt->name = declared && declared->thread ? declared->thread : rxj_read_string(k->r, args[0]);
    set_domain(k, stmt, NULL, args[1]);
    struct rxj_syntax unnamed = {RXJ_PY_NAME, .text = "_"};
    define_loop(k, stmt, name ? name : declared ? args[0] : &unnamed);
    rxj_define(k->r, stmt->var->name,
               (rxj_meaning){.value = rxj_use(k->r->c, stmt->var), .thread = stmt->name});
}

static rxj_expr *read_attr_statement(kernel_reader *k, rxj_syntax *call) {
    if (call->items.count == 1)
        return rxj_read_more_attrs(k->r, NULL, call);
    rxj_syntax *args[3];
    rxj_sort_arguments(k->r, call, "node attr_key value", args);
    const char *key = rxj_read_string(k->r, args[1]);
    if (rxj_is_one_of(key, "thread_extent virtual_thread"))
        rxj_fail(k->r->c, call->loc, "write this with T.launch_thread");
    return rxj_with_attr(k->r->c, NULL, key, rxj_read_attr(k->r, args[2]));
}

static rxj_stmt *read_assert(kernel_reader *k, rxj_syntax *condition, rxj_syntax *message) {
    rxj_string text = {0};
    rxj_append(k->r->c, &text, message ? "" : "an assertion failed");
    if (message && message->kind == RXJ_PY_TUPLE && message->items.count == 2)
        message = message->items.at[1]; /* the kind of error, then the message's parts */
    rxj_syntaxes parts = message ? rxj_items_of(k->r, message) : (rxj_syntaxes){0};
    RXJ_EACH (part, parts)
        rxj_append(k->r->c, &text, rxj_read_string(k->r, part));
    return RXJ_STMT(k->r->c, RXJ_ASSERT, .loc = condition->loc, .name = text.at,
                    .value = read_condition(k, condition));
}

/* `with call as name: body`, or `name = call` with the rest of the suite as `body`. */
static void read_scope(kernel_reader *k, rxj_syntax *call, rxj_syntax *name, rxj_syntaxes body,
                       rxj_stmts *out) {
    rxj_reader *r = k->r;
    const char *callee = rxj_callee_of(r, call);
    struct rxj_stmt *stmt = RXJ_NEW(r->c, struct rxj_stmt, RXJ_ATTR, .loc = call->loc);
    rxj_stmt *opening = name ? rxj_read_declaration(r, name, call, k->is_modern) : NULL;
    rxj_syntax *args[2];
    if (rxj_is_one_of(callee, "T.sblock T.block")) {
        rxj_sort_arguments(r, call, "name= no_realize=", args);
        stmt->kind = RXJ_BLOCK;
        stmt->name = args[0] ? rxj_read_string(r, args[0]) : "";
    } else if (rxj_is(callee, "T.init")) {
        block_for(k, call);
        stmt->kind = RXJ_INIT;
    } else if (rxj_is(callee, "T.launch_thread")) {
        read_launch(k, stmt, call, name);
    } else if (rxj_is(callee, "T.attr")) {
        stmt->attrs = read_attr_statement(k, call);
    } else if (rxj_is(callee, "T.Assert")) {
        rxj_sort_arguments(r, call, "condition message=", args);
        opening = read_assert(k, args[0], args[1]);
    } else if (rxj_is(callee, "T.LetStmt") && name) {
        rxj_sort_arguments(r, call, "value", args);
        rxj_expr *value = rxj_read_value(r, args[0]);
        opening = rxj_let(r->c, rxj_define_new(r, name, value->dtype), value);
    } else if (!opening) {
        rxj_fail(r->c, call->loc, "%s is not supported in a `with`", *callee ? callee : "this");
    }
    stmt->body = read_suite(k, body, stmt->kind == RXJ_BLOCK ? stmt : NULL);
    RXJ_PUSH(r->c, *out, opening ? opening : stmt);
    if (opening)
        rxj_push_all(r->c, out, stmt->body);
}

/* ---- Assignments ---- */

static bool assigns(rxj_syntaxes suite, const char *name) {
    RXJ_EACH (stmt, suite) {
        if (stmt->kind == RXJ_PY_ASSIGN && stmt->head->kind == RXJ_PY_NAME &&
            rxj_is(stmt->head->text, name))
            return true;
        if (assigns(stmt->body, name) || (stmt->kind == RXJ_PY_IF && assigns(stmt->items, name)))
            return true;
    }
    return false;
}

/* `name = T.match_buffer(parameter, ...)` makes the parameter a buffer. */
static bool match_parameter(kernel_reader *k, rxj_syntax *name, rxj_syntax *call) {
    const rxj_meaning *handle = call->items.count ? rxj_lookup(k->r, call->items.at[0]) : NULL;
    for (size_t i = 0; handle && handle->value && i < k->kernel->params.count; i++) {
        rxj_kernel_param *param = &k->kernel->params.at[i];
        if (handle->value->kind != RXJ_VAR || param->scalar != handle->value->var ||
            rxj_is_number(param->scalar->dtype))
            continue;
        *param = (rxj_kernel_param){rxj_read_buffer(k->r, rxj_name_of(k->r, name), call, 1), NULL};
        rxj_define(k->r, param->buffer->name, (rxj_meaning){.buffer = param->buffer});
        return true;
    }
    return false;
}

/* A name that is never assigned again is bound once, in either spelling. */
static rxj_stmt *read_scalar(kernel_reader *k, rxj_syntax *node, rxj_syntaxes rest) {
    rxj_reader *r = k->r;
    rxj_syntax *type = node->note;
    bool is_let =
        type && rxj_is(rxj_path_of(r, type->kind == RXJ_PY_INDEX ? type->head : type), "T.let");
    if (is_let)
        type = type->items.count ? type->items.at[0] : NULL;
    rxj_expr *value = node->value ? rxj_read_value(r, node->value) : NULL;
    if (!value && !type)
        rxj_fail(r->c, node->loc, "expected a value");
    DLDataType dtype =
        !type ? value->dtype : rxj_read_dtype(r, type->kind == RXJ_PY_CALL ? type->head : type);
    const char *name = rxj_name_of(r, node->head);
    if (value && (is_let || !k->is_modern || !assigns(rest, name)))
        return rxj_let(r->c, rxj_define_new(r, node->head, dtype), value);
    rxj_buffer *scalar = rxj_new_buffer(r->c, name, dtype, RXJ_NO_EXPRS);
    rxj_define(r, name, (rxj_meaning){.buffer = scalar, .is_scalar = true});
    return RXJ_STMT(r->c, RXJ_DECLARE, RXJ_SCALAR, node->loc, .buffer = scalar,
                    .value = value ? rxj_cast(r->c, dtype, value) : NULL);
}

static rxj_stmt *read_store(kernel_reader *k, rxj_expr *target, rxj_syntax *value) {
    if (target->kind != RXJ_LOAD)
        rxj_fail(k->r->c, target->loc, "only a buffer's element can be assigned");
    return rxj_store(k->r->c, target, rxj_read_value(k->r, value));
}

/* NULL if the assignment only defines names. */
static rxj_stmt *read_assignment(kernel_reader *k, rxj_syntax *node, rxj_syntaxes rest) {
    rxj_reader *r = k->r;
    const char *callee = rxj_callee_of(r, node->value);
    const rxj_meaning *known = rxj_lookup(r, node->head);
    if (rxj_read_symbols(r, node) ||
        (rxj_is(callee, "T.match_buffer") && match_parameter(k, node->head, node->value)))
        return NULL;
    if (rxj_is(callee, "T.axis.remap")) {
        read_remap(k, node->head, node->value);
    } else if (rxj_starts_with(callee, "T.axis.")) {
        read_axis(k, node->head, node->value, callee);
    } else if (rxj_is(callee, "T.env_thread") && node->value->items.count) {
        rxj_define(r, rxj_name_of(r, node->head),
                   (rxj_meaning){.thread = rxj_read_string(r, node->value->items.at[0])});
    } else if (node->value && (node->head->kind == RXJ_PY_INDEX || (known && known->is_scalar))) {
        return read_store(k, rxj_read_value(r, node->head), node->value);
    } else {
        rxj_stmt *declaration =
            node->value ? rxj_read_declaration(r, node->head, node->value, k->is_modern) : NULL;
        return declaration ? declaration : read_scalar(k, node, rest);
    }
    return NULL;
}

/* ---- Suites ---- */

static rxj_stmt *read_evaluation(kernel_reader *k, rxj_syntax *value) {
    rxj_reader *r = k->r;
    const char *callee = rxj_callee_of(r, value);
    rxj_syntax *args[3] = {value};
    if (read_header(k, value, callee))
        return NULL;
    const rxj_meaning *owner =
        *callee && value->head->kind == RXJ_PY_MEMBER ? rxj_lookup(r, value->head->head) : NULL;
    if (owner && owner->buffer && rxj_is(value->head->text, "vstore")) {
        rxj_sort_arguments(r, value, "begin value predicate=", args);
        return read_store(k, rxj_read_masked(r, owner->buffer, args[0], args[2]), args[1]);
    }
    if (rxj_is(callee, "T.evaluate"))
        rxj_sort_arguments(r, value, "value", args);
    rxj_expr *e = rxj_read_value(r, args[0]);
    return e->kind == RXJ_INT ? NULL : RXJ_STMT(r->c, RXJ_EVALUATE, .loc = value->loc, .value = e);
}

static rxj_stmt *read_statement(kernel_reader *k, rxj_syntax *node, rxj_syntaxes rest) {
    rxj_context *c = k->r->c;
    struct rxj_stmt stmt = {node->kind == RXJ_PY_IF ? RXJ_IF : RXJ_WHILE, .loc = node->loc};
    switch (node->kind) {
    case RXJ_PY_ASSIGN: return read_assignment(k, node, rest);
    case RXJ_PY_EVALUATE: return read_evaluation(k, node->value);
    case RXJ_PY_FOR: return read_loop(k, node);
    case RXJ_PY_IF:
    case RXJ_PY_WHILE:
        stmt.value = read_condition(k, node->value);
        stmt.body = read_suite(k, node->body, NULL);
        stmt.other = read_suite(k, node->items, NULL);
        return rxj_copy(c, &stmt, sizeof stmt);
    default: break;
    }
    if (node->kind == RXJ_PY_SIMPLE && rxj_is(node->text, "assert"))
        return read_assert(k, node->value, node->note);
    if (node->kind != RXJ_PY_SIMPLE || rxj_is(node->text, "return"))
        rxj_fail(c, node->loc, "this statement is not supported in a prim func");
    const rxj_intrinsic *jump = rxj_find_intrinsic(rxj_format(c, "T.%s_loop", node->text));
    return RXJ_STMT(c, RXJ_EVALUATE, .loc = node->loc, .value = rxj_apply(c, jump, RXJ_NO_EXPRS));
}

static rxj_stmts read_suite(kernel_reader *k, rxj_syntaxes suite, struct rxj_stmt *block) {
    struct rxj_stmt *outer_block = k->block;
    size_t suite_mark = k->r->shadowed.count;
    rxj_stmts out = {0};
    k->block = block;
    if (++k->open_scopes > RXJ_MAX_NESTING)
        rxj_fail(k->r->c, k->kernel->loc, "scopes nest past the limit of %d", RXJ_MAX_NESTING);
    for (size_t i = 0; i < suite.count; i++) {
        rxj_syntax *node = suite.at[i];
        rxj_syntaxes rest = {suite.at + i + 1, suite.count - i - 1, 0};
        size_t mark = k->r->shadowed.count;
        bool takes_rest =
            (node->kind == RXJ_PY_ASSIGN || node->kind == RXJ_PY_EVALUATE) &&
            rxj_is_one_of(rxj_callee_of(k->r, node->value), "T.launch_thread T.attr T.Assert");
        rxj_stmt *stmt = NULL;
        if (takes_rest || node->kind == RXJ_PY_WITH)
            read_scope(k, node->value, node->head, takes_rest ? rest : node->body, &out);
        else
            stmt = read_statement(k, node, rest);
        if (stmt)
            RXJ_PUSH(k->r->c, out, stmt);
        if (node->kind == RXJ_PY_WITH || node->kind == RXJ_PY_FOR)
            rxj_leave_scope(k->r, mark);
        if (takes_rest)
            break;
    }
    k->open_scopes--;
    k->block = outer_block;
    rxj_leave_scope(k->r, suite_mark);
    return out;
}

static void read_parameters(kernel_reader *k, rxj_syntax *def) {
    rxj_reader *r = k->r;
    RXJ_EACH (param, def->items) {
        rxj_syntax *type = param->note ? rxj_expand(r, param->note) : NULL;
        const char *path =
            type ? rxj_path_of(r, type->kind == RXJ_PY_MEMBER || !type->head ? type : type->head)
                 : "";
        DLDataType dtype;
        bool is_scalar = rxj_path_is_dtype(path, &dtype);
        if (!is_scalar && !(rxj_is(path, "T.Buffer") && type->items.count))
            rxj_fail(r->c, param->loc, "expected T.Buffer(...), T.handle or a scalar type");
        RXJ_PUSH(r->c, k->kernel->params,
                 {NULL, is_scalar ? rxj_define_new(r, param, dtype) : NULL});
    }
    rxj_declare_symbols(r, def);
    for (size_t i = 0; i < def->items.count; i++) {
        rxj_syntax *param = def->items.at[i];
        if (k->kernel->params.at[i].scalar)
            continue;
        r->in_pattern = true;
        k->kernel->params.at[i].buffer =
            rxj_read_buffer(r, rxj_name_of(r, param), rxj_expand(r, param->note), 0);
        r->in_pattern = false;
    }
    RXJ_EACH (param, k->kernel->params)
        if (param.buffer)
            rxj_define(r, param.buffer->name, (rxj_meaning){.buffer = param.buffer});
}

struct rxj_kernel *rxj_read_kernel(rxj_reader *r, rxj_syntax *def) {
    kernel_reader k = {.r = r,
                       .is_modern = r->file->is_modern || rxj_decorator_says(def, "s_tir", "True")};
    k.kernel = RXJ_NEW(r->c, struct rxj_kernel, rxj_name_of(r, def), def->loc,
                       rxj_decorator_says(def, "private", "True"));
    read_parameters(&k, def);
    rxj_stmts body = read_suite(&k, def->body, NULL);
    rxj_stmt *root = body.count == 1 && body.at[0]->kind == RXJ_BLOCK ? body.at[0] : NULL;
    bool is_implicit =
        root && rxj_is(root->name, "root") && !root->other.count && !root->value && !root->attrs;
    k.kernel->body = is_implicit ? root->body : body;
    return k.kernel;
}
