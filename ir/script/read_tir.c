/* Reads a prim func's statements. */
#include "ir/script/kernel_reader.h"
#include "ir/script/notation.h"

rxj_expr *rxj_read_condition(rxj_kernel_reader *k, rxj_syntax *node) {
    rxj_expr *e = rxj_read_value(k->r, node);
    return rxj_cast(k->r->c, rxj_with_lanes(RXJ_BOOL, e->dtype.lanes), e);
}

/* ---- Statements with a scope ---- */

/* `T.comm_reducer(lambda lefts, rights: results, identities)`. The identities give the lambda's
 * parameters their dtypes. */
static rxj_expr *read_reducer(rxj_reader *r, rxj_syntax *call) {
    rxj_syntax *args[2];
    rxj_sort_arguments(r, call, "combiner identity", args);
    rxj_expr *identities = rxj_read_value(r, args[1]);
    size_t count = identities->args.count, mark = r->shadowed.count;
    if (args[0]->kind != RXJ_PY_LAMBDA ||
        (identities->kind != RXJ_LIST && identities->kind != RXJ_FIELDS) ||
        args[0]->items.count != 2 * count)
        rxj_fail(r->c, call->loc,
                 "expected a lambda, and a list of half as many identities as it has parameters");
    rxj_exprs parts = {0};
    RXJ_EACH (name, args[0]->items) {
        const char *position = rxj_format(r->c, RXJ_LAMBDA_PARAMETER "%zu", parts.count);
        DLDataType dtype =
            identities->args.at[parts.count - (parts.count < count ? 0 : count)]->dtype;
        RXJ_PUSH(r->c, parts, rxj_foreign(r->c, position, dtype, RXJ_NO_EXPRS));
        rxj_define(r, rxj_name_of(r, name), (rxj_meaning){.value = RXJ_LAST(parts)});
    }
    RXJ_PUSH(r->c, parts, rxj_read_value(r, args[0]->value));
    rxj_leave_scope(r, mark);
    rxj_expr *lambda = rxj_foreign(r->c, "lambda", RXJ_VOID, parts);
    return rxj_at(r->c, call->loc,
                  rxj_foreign(r->c, "T.comm_reducer", RXJ_VOID, RXJ_EXPRS(lambda, identities)));
}

static void read_attr_statement(rxj_kernel_reader *k, struct rxj_stmt *stmt, rxj_syntax *call) {
    if (call->items.count == 1) {
        stmt->attrs = rxj_read_more_attrs(k->r, NULL, call);
        return;
    }
    rxj_syntax *args[3];
    rxj_sort_arguments(k->r, call, "node attr_key value", args);
    const char *key = rxj_read_string(k->r, args[1]);
    if (rxj_is_one_of(key, "thread_extent virtual_thread"))
        rxj_fail(k->r->c, call->loc, "write this with T.launch_thread");
    if (rxj_is(key, "reduce_scope") && rxj_is(rxj_callee_of(k->r, args[0]), "T.comm_reducer"))
        stmt->value = read_reducer(k->r, args[0]);
    else
        stmt->attrs = rxj_with_attr(k->r->c, NULL, key, rxj_read_attr(k->r, args[2]));
}

static rxj_stmt *read_assert(rxj_kernel_reader *k, rxj_syntax *condition, rxj_syntax *message) {
    rxj_string text = {0};
    rxj_append(k->r->c, &text, message ? "" : "an assertion failed");
    if (message && message->kind == RXJ_PY_TUPLE && message->items.count == 2)
        message = message->items.at[1]; /* the kind of error, then the message's parts */
    rxj_syntaxes parts = message ? rxj_items_of(k->r, message) : (rxj_syntaxes){0};
    RXJ_EACH (part, parts)
        rxj_append(k->r->c, &text, rxj_read_string(k->r, part));
    return RXJ_STMT(k->r->c, RXJ_ASSERT, .loc = condition->loc, .name = text.at,
                    .value = rxj_read_condition(k, condition));
}

/* `with call as name: body`, or `name = call` with the rest of the suite as `body`. */
static void read_scope(rxj_kernel_reader *k, rxj_syntax *call, rxj_syntax *name, rxj_syntaxes body,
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
        rxj_block_around(k, call);
        stmt->kind = RXJ_INIT;
    } else if (rxj_is(callee, "T.launch_thread")) {
        rxj_read_launch(k, stmt, call, name);
    } else if (rxj_is(callee, "T.attr")) {
        read_attr_statement(k, stmt, call);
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
    stmt->body = rxj_read_suite(k, body, stmt->kind == RXJ_BLOCK ? stmt : NULL);
    RXJ_PUSH(r->c, *out, opening ? opening : stmt);
    if (opening)
        rxj_push_all(r->c, out, stmt->body);
}

/* ---- Assignments ---- */

static bool binds(rxj_syntax *target, const char *name) {
    if (target && target->kind == RXJ_PY_STARRED)
        return binds(target->head, name);
    if (!target || target->kind != RXJ_PY_TUPLE)
        return target && target->kind == RXJ_PY_NAME && rxj_is(target->text, name);
    RXJ_EACH (item, target->items)
        if (binds(item, name))
            return true;
    return false;
}

/* Whether a scalar of this name is stored to. A loop, an axis or a buffer may take the name over.
 */
static bool assigns(rxj_reader *r, rxj_syntaxes suite, const char *name) {
    RXJ_EACH (stmt, suite) {
        if (stmt->kind == RXJ_PY_ASSIGN && binds(stmt->head, name)) {
            const char *callee = rxj_callee_of(r, stmt->value);
            return stmt->value && !rxj_is_statement_word(callee) && !rxj_is(callee, "T.Buffer");
        }
        if ((stmt->kind == RXJ_PY_FOR || stmt->kind == RXJ_PY_WITH) && binds(stmt->head, name))
            continue;
        if (assigns(r, stmt->body, name) ||
            (stmt->kind == RXJ_PY_IF && assigns(r, stmt->items, name)))
            return true;
    }
    return false;
}

static rxj_stmt *bind_once(rxj_kernel_reader *k, rxj_syntax *name, DLDataType dtype,
                           rxj_expr *value) {
    rxj_var *var = rxj_define_new(k->r, name, dtype);
    rxj_put(k->r->scratch, &k->lets, var, var);
    return rxj_let(k->r->c, var, value);
}

/* A name that is never assigned again is bound once, in either spelling. */
static rxj_stmt *read_scalar(rxj_kernel_reader *k, rxj_syntax *node, rxj_syntaxes rest) {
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
    if (value &&
        (is_let || !k->is_modern || !rxj_find(&k->reassigned, name) || !assigns(r, rest, name)))
        return bind_once(k, node->head, dtype, value);
    rxj_buffer *scalar = rxj_new_buffer(r->c, name, dtype, RXJ_NO_EXPRS);
    rxj_define(r, name, (rxj_meaning){.buffer = scalar, .is_scalar = true});
    return RXJ_STMT(r->c, RXJ_DECLARE, RXJ_SCALAR, node->loc, .buffer = scalar,
                    .value = value ? rxj_cast(r->c, dtype, value) : NULL);
}

static rxj_stmt *read_store(rxj_kernel_reader *k, rxj_expr *target, rxj_syntax *value) {
    if (target->kind != RXJ_LOAD)
        rxj_fail(k->r->c, target->loc, "only a buffer's element can be assigned");
    return rxj_store(k->r->c, target, rxj_read_value(k->r, value));
}

static bool is_unpacking(rxj_kernel_reader *k, rxj_syntax *node) {
    return node->kind == RXJ_PY_ASSIGN && node->head->kind == RXJ_PY_TUPLE && node->value &&
           (node->value->kind == RXJ_PY_TUPLE || rxj_names_a_list(k->r, node->value)) &&
           !rxj_read_symbols(k->r, node);
}

/* `a, b = x, y` reads every value before it assigns any name. */
static void read_unpacking(rxj_kernel_reader *k, rxj_syntax *node, rxj_stmts *out) {
    rxj_context *c = k->r->c;
    rxj_syntaxes names = node->head->items;
    rxj_exprs values = rxj_read_value(k->r, node->value)->args;
    if (names.count != values.count)
        rxj_fail(c, node->loc, "%zu names are given %zu values", names.count, values.count);
    rxj_stmts stores = {0};
    for (size_t i = 0; i < names.count; i++) {
        const rxj_meaning *known = rxj_lookup(k->r, names.at[i]);
        rxj_stmt *let = bind_once(k, names.at[i], values.at[i]->dtype, values.at[i]);
        RXJ_PUSH(c, *out, let);
        if (!known || !known->is_scalar)
            continue;
        rxj_define(k->r, let->var->name, *known);
        RXJ_PUSH(c, stores, rxj_store(c, rxj_read_value(k->r, names.at[i]), rxj_use(c, let->var)));
    }
    rxj_push_all(c, out, stores);
}

/* TVM prints such a buffer when an annotation still names one that a schedule has removed. */
static bool is_without_data(rxj_syntax *buffer) {
    size_t positional = 0;
    RXJ_EACH (item, buffer->items) {
        if (item->kind == RXJ_PY_KEYWORD && rxj_is(item->text, "data"))
            return false;
        positional += item->kind != RXJ_PY_KEYWORD;
    }
    return positional < 3;
}

/* NULL if the assignment only defines names. */
static rxj_stmt *read_assignment(rxj_kernel_reader *k, rxj_syntax *node, rxj_syntaxes rest) {
    rxj_reader *r = k->r;
    const char *callee = rxj_callee_of(r, node->value);
    const rxj_meaning *known = rxj_lookup(r, node->head);
    if (rxj_read_symbols(r, node) ||
        (rxj_is(callee, "T.match_buffer") && rxj_match_parameter(k, node->head, node->value)))
        return NULL;
    if (rxj_starts_with(callee, "T.axis.")) {
        rxj_read_axes(k, node->head, node->value);
    } else if (rxj_is(callee, "T.env_thread") && node->value->items.count) {
        rxj_define(r, rxj_name_of(r, node->head),
                   (rxj_meaning){.thread = rxj_read_string(r, node->value->items.at[0])});
    } else if (rxj_is(callee, "T.Buffer") && is_without_data(node->value)) {
        rxj_define(r, rxj_name_of(r, node->head),
                   (rxj_meaning){.value = rxj_node(r->c, RXJ_NULL, RXJ_VOID, RXJ_NO_EXPRS)});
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

static rxj_stmt *read_evaluation(rxj_kernel_reader *k, rxj_syntax *value) {
    rxj_reader *r = k->r;
    const char *callee = rxj_callee_of(r, value);
    rxj_syntax *args[3] = {value};
    if (rxj_is(callee, "T.func_attr")) {
        k->kernel->attrs = rxj_read_more_attrs(r, k->kernel->attrs, value);
        return NULL;
    }
    if (rxj_read_block_header(k, value))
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
    bool is_idle = e->kind == RXJ_INT || e->kind == RXJ_NULL;
    return is_idle ? NULL : RXJ_STMT(r->c, RXJ_EVALUATE, .loc = value->loc, .value = e);
}

static rxj_stmt *read_statement(rxj_kernel_reader *k, rxj_syntax *node, rxj_syntaxes rest) {
    rxj_context *c = k->r->c;
    struct rxj_stmt stmt = {node->kind == RXJ_PY_IF ? RXJ_IF : RXJ_WHILE, .loc = node->loc};
    switch (node->kind) {
    case RXJ_PY_ASSIGN: return read_assignment(k, node, rest);
    case RXJ_PY_EVALUATE: return read_evaluation(k, node->value);
    case RXJ_PY_FOR: return rxj_read_loop(k, node);
    case RXJ_PY_IF:
    case RXJ_PY_WHILE:
        stmt.value = rxj_read_condition(k, node->value);
        stmt.body = rxj_read_suite(k, node->body, NULL);
        stmt.other = rxj_read_suite(k, node->items, NULL);
        return rxj_copy(c, &stmt, sizeof stmt);
    default: break;
    }
    if (node->kind == RXJ_PY_SIMPLE && rxj_is(node->text, "assert"))
        return read_assert(k, node->value, node->note);
    if (node->kind == RXJ_PY_SIMPLE && rxj_is(node->text, "return"))
        rxj_fail(c, node->loc,
                 "a prim func cannot return\nnote: if TVM's ComputePrimValue made this one, print "
                 "the module before that pass");
    if (node->kind != RXJ_PY_SIMPLE)
        rxj_fail(c, node->loc, "this statement is not supported in a prim func");
    const rxj_intrinsic *jump = rxj_find_intrinsic(rxj_format(c, "T.%s_loop", node->text));
    return RXJ_STMT(c, RXJ_EVALUATE, .loc = node->loc, .value = rxj_apply(c, jump, RXJ_NO_EXPRS));
}

rxj_stmts rxj_read_suite(rxj_kernel_reader *k, rxj_syntaxes suite, struct rxj_stmt *block) {
    struct rxj_stmt *outer_block = k->block;
    size_t suite_mark = k->r->shadowed.count;
    rxj_stmts out = {0};
    k->block = block;
    rxj_descend(k->r, suite.count ? suite.at[0]->loc : k->kernel->loc);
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
        else if (is_unpacking(k, node))
            read_unpacking(k, node, &out);
        else
            stmt = read_statement(k, node, rest);
        if (stmt)
            RXJ_PUSH(k->r->c, out, stmt);
        if (node->kind == RXJ_PY_WITH || node->kind == RXJ_PY_FOR)
            rxj_leave_scope(k->r, mark);
        if (takes_rest)
            break;
    }
    rxj_ascend(k->r);
    k->block = outer_block;
    rxj_leave_scope(k->r, suite_mark);
    return out;
}
