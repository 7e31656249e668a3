/* Reads Relax functions and their bindings, into normal form. */
#include "ir/infer.h"
#include "ir/script/reader.h"
#include "ir/script/script.h"
#include "ir/walk.h"

/* The function that is being read. */
typedef struct rxj_relax_frame {
    struct rxj_func *func;
    rxj_bindings bindings; /* of the innermost body */
    uint32_t dataflow;
    rxj_map by_var;  /* to its binding, for R.output */
    rxj_map symbols; /* those with a value here, each to itself */
    rxj_vars symbol_order;
} frame;

static void define_symbol(rxj_reader *r, rxj_var *symbol) {
    if (rxj_get(&r->frame->symbols, symbol))
        return;
    rxj_put(r->scratch, &r->frame->symbols, symbol, rxj_use(r->c, symbol));
    RXJ_PUSH(r->scratch, r->frame->symbol_order, symbol);
}

static void define_symbols(rxj_reader *r, rxj_type *pattern) {
    RXJ_EACH (dim, pattern->dims)
        if (dim->kind == RXJ_VAR)
            define_symbol(r, dim->var);
    if (pattern->kind == RXJ_TUPLE_TYPE)
        RXJ_EACH (field, pattern->fields)
            define_symbols(r, field);
}

static void forget_symbols(rxj_reader *r, size_t mark) {
    frame *f = r->frame;
    while (f->symbol_order.count > mark)
        rxj_put(r->scratch, &f->symbols, f->symbol_order.at[--f->symbol_order.count], NULL);
}

static rxj_expr *add_binding(rxj_reader *r, struct rxj_binding binding, const char *name,
                             rxj_type *type) {
    frame *f = r->frame;
    binding.var = rxj_new_value(r->c, name, type, binding.loc);
    binding.dataflow = f->dataflow;
    RXJ_PUSH(r->c, f->bindings, rxj_copy(r->c, &binding, sizeof binding));
    rxj_put(r->scratch, &f->by_var, binding.var, RXJ_LAST(f->bindings));
    if (type->kind == RXJ_SCALAR_TYPE)
        define_symbol(r, binding.var);
    return rxj_at(r->c, binding.loc, rxj_use(r->c, binding.var));
}

static rxj_type *type_of(rxj_reader *r, rxj_expr *e) {
    rxj_type *type = rxj_type_of(r->c, r->file->program, e);
    if (rxj_is_op(e, RXJ_OP_UNKNOWN) && type == &rxj_any_type)
        type = r->file->type_operator(r->c, e);
    return rxj_without_values(r->c, rxj_limit_type(r, e->loc, type));
}

rxj_expr *rxj_as_operand(rxj_reader *r, rxj_expr *e) {
    if (!r->frame || (e->kind != RXJ_CALL && e->kind != RXJ_ITEM))
        return e;
    if (r->in_lambda)
        rxj_fail(r->c, e->loc, "a lambda computes with numbers, not with tensors");
    return add_binding(r, (struct rxj_binding){RXJ_BIND, e->loc, .value = e}, "gv", type_of(r, e));
}

/* Where Relax has a value, a list is a tuple. */
static rxj_expr *as_tuples(rxj_context *c, rxj_expr *e) {
    if (e->kind != RXJ_LIST && e->kind != RXJ_FIELDS)
        return e;
    rxj_exprs fields = {0};
    RXJ_EACH (field, e->args)
        RXJ_PUSH(c, fields, as_tuples(c, field));
    return rxj_at(c, e->loc, rxj_tuple(c, fields));
}

static rxj_expr *read_result(rxj_reader *r, rxj_syntax *node) {
    return as_tuples(r->c, rxj_read_value(r, node));
}

/* The annotation, unless the value cannot have it. */
static rxj_type *annotated(rxj_reader *r, rxj_syntax *note, rxj_type *written, rxj_type *inferred) {
    if (!written || (inferred == &rxj_null_type && written->kind == RXJ_ANY_TYPE))
        return inferred;
    if (!rxj_types_conflict(r->c, written, inferred))
        return written;
    rxj_warn(r, note->loc,
             rxj_format(r->c, "this annotation is ignored: the value is %s",
                        rxj_type_text(r->c, inferred)));
    return inferred;
}

static rxj_expr *read_match_cast(rxj_reader *r, rxj_syntax *call, const char *name) {
    rxj_syntax *args[2];
    rxj_sort_arguments(r, call, "value struct_info|ty", args);
    rxj_expr *value = rxj_read_value(r, args[0]);
    struct rxj_binding binding = {RXJ_MATCH_CAST, call->loc, .value = rxj_as_operand(r, value)};
    if (binding.value != value)
        ((struct rxj_binding *)RXJ_LAST(r->frame->bindings))->is_nested = true;
    rxj_type *type = rxj_read_exact_type(r, args[1]);
    define_symbols(r, type);
    return add_binding(r, binding, name, type);
}

rxj_type *rxj_name_dims(rxj_reader *r, rxj_syntax *name, rxj_expr *shape) {
    rxj_exprs dims = {0};
    for (int64_t d = 0; d < type_of(r, shape)->rank; d++) {
        struct rxj_var *symbol =
            rxj_new_var(r->c, rxj_format(r->c, "%s_%lld", name->text, (long long)d), RXJ_INT64);
        symbol->is_size = true;
        RXJ_PUSH(r->scratch, dims, rxj_use(r->c, symbol));
    }
    rxj_type *type = type_of(r, rxj_shape(r->c, dims));
    define_symbols(r, type);
    add_binding(r, (struct rxj_binding){RXJ_MATCH_CAST, name->loc, .value = shape},
                rxj_name_of(r, name), type);
    return type;
}

/* Binds the value of an assignment or an expression statement. If it ends an arm, and is fit to be
 * an operand, it is left unbound, and `*type` is its annotation. */
static rxj_expr *read_bound(rxj_reader *r, rxj_syntax *stmt, const char *name, rxj_type **type) {
    if (!stmt->value)
        rxj_fail(r->c, stmt->loc, "expected a value");
    if (rxj_is(rxj_callee_of(r, stmt->value), "R.match_cast"))
        return read_match_cast(r, stmt->value, name);
    rxj_expr *value = read_result(r, stmt->value);
    rxj_type *chosen = annotated(r, stmt->note, stmt->note ? rxj_read_type(r, stmt->note) : NULL,
                                 type_of(r, value));
    if (type && value->kind != RXJ_CALL && value->kind != RXJ_ITEM) {
        *type = chosen;
        return value;
    }
    return add_binding(r, (struct rxj_binding){RXJ_BIND, stmt->loc, .value = value}, name, chosen);
}

static void name_value(rxj_reader *r, const char *name, rxj_expr *value) {
    rxj_define(r, name, (rxj_meaning){.value = value});
}

static void read_unpacking(rxj_reader *r, rxj_syntax *stmt) {
    rxj_expr *tuple = rxj_as_operand(r, read_result(r, stmt->value));
    rxj_type *type = type_of(r, tuple);
    rxj_syntaxes names = stmt->head->items;
    if (type->kind == RXJ_TUPLE_TYPE && type->fields.count != names.count)
        rxj_fail(r->c, stmt->loc, "%zu names are given %zu values", names.count,
                 type->fields.count);
    for (size_t i = 0; i < names.count; i++) {
        rxj_expr *item = rxj_at(r->c, names.at[i]->loc, rxj_item(r->c, tuple, (int64_t)i));
        const char *name = rxj_name_of(r, names.at[i]);
        name_value(r, name,
                   add_binding(r, (struct rxj_binding){RXJ_BIND, item->loc, .value = item}, name,
                               type_of(r, item)));
    }
}

static void read_assignment(rxj_reader *r, rxj_syntax *stmt) {
    if (rxj_read_symbols(r, stmt))
        return;
    if (stmt->value && stmt->head->kind == RXJ_PY_TUPLE) {
        read_unpacking(r, stmt);
        return;
    }
    const char *name = rxj_name_of(r, stmt->head);
    if (stmt->value && stmt->value->kind == RXJ_PY_NAME && !rxj_lookup(r, stmt->value) &&
        rxj_is(r->file->class_name, stmt->value->text))
        rxj_define(r, name, (rxj_meaning){.is_module = true});
    else
        name_value(r, name, read_bound(r, stmt, name, NULL));
}

static void read_outputs(rxj_reader *r, rxj_syntax *call) {
    RXJ_EACH (item, call->items) {
        rxj_expr *e = rxj_read_value(r, item);
        struct rxj_binding *binding =
            e->kind == RXJ_VAR ? rxj_get(&r->frame->by_var, e->var) : NULL;
        if (!r->frame->dataflow || !binding || binding->dataflow != r->frame->dataflow)
            rxj_fail(r->c, item->loc, "R.output takes variables of its own dataflow block");
        binding->is_output = true;
    }
}

static void read_statements(rxj_reader *r, rxj_syntaxes suite);
static rxj_expr *read_branch(rxj_reader *r, rxj_syntax *stmt);

/* An arm ends by assigning the branch's name. */
static rxj_body read_arm(rxj_reader *r, rxj_syntax *branch, rxj_syntaxes suite, const char **name,
                         rxj_type **type) {
    rxj_syntax *last = suite.count ? RXJ_LAST(suite) : branch;
    if (!suite.count || (last->kind != RXJ_PY_ASSIGN && last->kind != RXJ_PY_IF))
        rxj_fail(r->c, last->loc,
                 "an `if` needs an `else`, and both arms must end by assigning a name");
    frame *f = r->frame;
    rxj_bindings outer = f->bindings;
    size_t mark = r->shadowed.count, symbol_mark = f->symbol_order.count;
    f->bindings = (rxj_bindings){0};
    suite.count--;
    read_statements(r, suite);
    *type = NULL;
    rxj_expr *result = NULL;
    if (last->kind == RXJ_PY_IF) {
        result = read_branch(r, last);
        *name = result->var->name;
    } else {
        *name = rxj_name_of(r, last->head);
        result = read_bound(r, last, *name, type);
    }
    rxj_body arm = {f->bindings, result};
    f->bindings = outer;
    rxj_leave_scope(r, mark);
    forget_symbols(r, symbol_mark);
    *type = rxj_resolve_type(r->c, *type ? *type : type_of(r, result), &f->symbols);
    return arm;
}

static rxj_expr *read_branch(rxj_reader *r, rxj_syntax *stmt) {
    if (r->frame->dataflow)
        rxj_fail(r->c, stmt->loc, "a dataflow block cannot branch");
    struct rxj_binding branch = {RXJ_BRANCH, stmt->loc,
                                 .value = rxj_as_operand(r, rxj_read_value(r, stmt->value))};
    const char *names[2];
    rxj_type *types[2];
    branch.arms[0] = read_arm(r, stmt, stmt->body, &names[0], &types[0]);
    branch.arms[1] = read_arm(r, stmt, stmt->items, &names[1], &types[1]);
    if (!rxj_is(names[0], names[1]))
        rxj_fail(r->c, stmt->loc, "one arm ends by assigning %s, the other %s", names[0], names[1]);
    rxj_expr *result = add_binding(r, branch, names[0], rxj_common_type(r->c, types[0], types[1]));
    name_value(r, names[0], result);
    return result;
}

static void read_dataflow(rxj_reader *r, rxj_syntax *stmt) {
    frame *f = r->frame;
    if (!rxj_is(rxj_callee_of(r, stmt->value), "R.dataflow") || f->dataflow)
        rxj_fail(r->c, stmt->value->loc, "expected R.dataflow(), outside any other");
    /* Blocks that follow each other are one, as in TVM. */
    uint32_t previous = f->bindings.count ? RXJ_LAST(f->bindings)->dataflow : 0;
    f->dataflow = previous ? previous : ++r->file->dataflow_count;
    read_statements(r, stmt->body);
    f->dataflow = 0;
}

static struct rxj_func *read_signature(rxj_reader *r, rxj_syntax *def, const char *name);
static void read_body(rxj_reader *r, rxj_syntax *def);

/* Gives `func` a parameter for each outer name that it uses, and returns their values. A symbol
 * travels in a shape. */
static rxj_exprs capture(rxj_reader *r, struct rxj_func *func, uint32_t first_own_var) {
    rxj_var_set used = {.c = r->scratch};
    RXJ_EACH (param, func->params)
        rxj_walk_type(param->type, rxj_collect_var, &used);
    rxj_walk_body(func->body, rxj_collect_var, &used);
    rxj_exprs captured = {0};
    for (size_t i = 0; i < used.vars.count; i++) {
        rxj_var *var = used.vars.at[i];
        if (var->id >= first_own_var || (!var->type && !rxj_get(&r->frame->symbols, var)))
            continue;
        rxj_expr *value = rxj_use(r->c, var);
        RXJ_PUSH(r->c, captured, var->type ? value : rxj_shape(r->c, RXJ_EXPRS(value)));
        if (var->type)
            rxj_walk_type(var->type, rxj_collect_var, &used);
        else
            var = rxj_new_value(r->c, rxj_format(r->c, "%s_value", var->name),
                                type_of(r, RXJ_LAST(captured)), var->loc);
        RXJ_PUSH(r->c, func->params, var);
    }
    return captured;
}

/* A local function starts by making its own closure, which only a recursive one needs. */
static void drop_unused_closure(rxj_reader *r, rxj_body *body) {
    rxj_var_set used = {.c = r->scratch};
    rxj_walk_body(*body, rxj_collect_var, &used);
    if (!rxj_get(&used.members, body->bindings.at[0]->var))
        body->bindings = (rxj_bindings){body->bindings.at + 1, body->bindings.count - 1, 0};
}

/* A function inside a function becomes a private one of the module, and a closure here. */
static void read_local_function(rxj_reader *r, rxj_syntax *def) {
    rxj_context *c = r->c;
    frame *outer = r->frame, inner = {0};
    const char *name = rxj_format(c, "%s_%s", outer->func->name, def->text);
    while (rxj_find(&r->file->globals, name))
        name = rxj_format(c, "%s_", name);
    rxj_enter(r->scratch, &r->file->globals, name, RXJ_NEW(r->scratch, rxj_global, def));
    size_t mark = r->shadowed.count;
    uint32_t first_own_var = c->var_count;
    r->frame = &inner;
    RXJ_EACH (symbol, outer->symbol_order)
        define_symbol(r, symbol);
    struct rxj_func *func = read_signature(r, def, name);
    rxj_expr *global = rxj_text_node(c, RXJ_GLOBAL, name);
    rxj_expr *self = add_binding(r, (struct rxj_binding){RXJ_BIND, def->loc, .value = global},
                                 rxj_name_of(r, def), type_of(r, global));
    struct rxj_binding *self_binding = rxj_get(&inner.by_var, self->var);
    name_value(r, def->text, self);
    read_body(r, def);
    rxj_leave_scope(r, mark);
    r->frame = outer;
    func->is_private = true;
    drop_unused_closure(r, &func->body);
    rxj_type *type = type_of(r, global);
    self_binding->value =
        rxj_new_call(c, RXJ_OP_MAKE_CLOSURE,
                     RXJ_EXPRS(global, rxj_tuple(c, capture(r, func, first_own_var))), NULL);
    name_value(r, def->text, add_binding(r, *self_binding, self->var->name, type));
}

static void read_statements(rxj_reader *r, rxj_syntaxes suite) {
    RXJ_EACH (stmt, suite) {
        const char *callee = stmt->kind == RXJ_PY_EVALUATE ? rxj_callee_of(r, stmt->value) : "";
        if (stmt->kind == RXJ_PY_ASSIGN)
            read_assignment(r, stmt);
        else if (rxj_is(callee, "R.func_attr"))
            r->frame->func->attrs = rxj_read_more_attrs(r, r->frame->func->attrs, stmt->value);
        else if (rxj_is(callee, "R.output"))
            read_outputs(r, stmt->value);
        else if (stmt->kind == RXJ_PY_EVALUATE)
            read_bound(r, stmt, "_", NULL);
        else if (stmt->kind == RXJ_PY_IF)
            read_branch(r, stmt);
        else if (stmt->kind == RXJ_PY_WITH)
            read_dataflow(r, stmt);
        else if (stmt->kind == RXJ_PY_DEF && stmt->head)
            read_local_function(r, stmt);
        else
            rxj_fail(r->c, stmt->loc,
                     rxj_is(stmt->text, "return")
                         ? "only a function's last statement can return"
                         : "this statement is not supported in a Relax function");
    }
}

static rxj_type *read_pattern(rxj_reader *r, rxj_syntax *note) {
    r->in_pattern = true;
    rxj_type *type = note ? rxj_read_type(r, note) : &rxj_any_type;
    r->in_pattern = false;
    return type;
}

static bool is_scalar_parameter(rxj_reader *r, rxj_syntax *param) {
    DLDataType dtype;
    return param->note && rxj_path_is_dtype(rxj_path_of(r, param->note), &dtype);
}

/* Later types may name a scalar or a shape. A tensor is not defined yet: a symbol may share its
 * name. */
static rxj_var *read_parameter(rxj_reader *r, rxj_syntax *param) {
    rxj_type *type = read_pattern(r, param->note);
    rxj_var *var = rxj_new_value(r->c, rxj_name_of(r, param), type, param->loc);
    if (is_scalar_parameter(r, param) ||
        (type->kind == RXJ_SHAPE_TYPE && !rxj_find(&r->scope, var->name)))
        rxj_define_var(r, var);
    return var;
}

/* Scalars come first, since one can be a dimension of a parameter before it. */
static void read_parameters(rxj_reader *r, rxj_syntax *def, struct rxj_func *func) {
    RXJ_EACH (param, def->items)
        RXJ_PUSH(r->c, func->params,
                 is_scalar_parameter(r, param) ? read_parameter(r, param) : NULL);
    rxj_declare_symbols(r, def);
    for (size_t i = 0; i < def->items.count; i++)
        if (!func->params.at[i])
            func->params.at[i] = read_parameter(r, def->items.at[i]);
}

static struct rxj_func *read_signature(rxj_reader *r, rxj_syntax *def, const char *name) {
    struct rxj_func *func =
        RXJ_NEW(r->c, struct rxj_func, name, def->loc, rxj_decorator_says(def, "private", "True"),
                rxj_decorator_says(def, "pure", "False"));
    r->frame->func = func;
    read_parameters(r, def, func);
    RXJ_EACH (param, func->params) {
        define_symbols(r, param->type);
        if (param->type->kind == RXJ_SCALAR_TYPE)
            define_symbol(r, param);
    }
    func->result_type = rxj_resolve_type(r->c, read_pattern(r, def->note), &r->frame->symbols);
    RXJ_EACH (param, func->params)
        rxj_define_var(r, param);
    rxj_add_func(r->c, r->file->program, func);
    return func;
}

static void read_body(rxj_reader *r, rxj_syntax *def) {
    frame *f = r->frame;
    rxj_syntaxes suite = def->body;
    rxj_syntax *last = suite.count ? suite.at[--suite.count] : def;
    size_t symbol_mark = f->symbol_order.count;
    if (last->kind != RXJ_PY_SIMPLE || !rxj_is(last->text, "return")) {
        read_statements(r, def->body);
        rxj_fail(r->c, last->loc, "%s must end with `return`", def->text);
    }
    read_statements(r, suite);
    rxj_expr *result = last->value ? rxj_as_operand(r, read_result(r, last->value))
                                   : rxj_tuple(r->c, RXJ_NO_EXPRS);
    f->func->body = (rxj_body){f->bindings, result};
    forget_symbols(r, symbol_mark);
    f->func->result_type =
        annotated(r, def->note, def->note ? f->func->result_type : NULL,
                  rxj_resolve_type(r->c, type_of(r, f->func->body.result), &f->symbols));
}

void rxj_begin_func(rxj_reader *r, rxj_global *global) {
    global->reader =
        RXJ_NEW(r->scratch, rxj_reader, r->c, r->scratch, r->file, .integer_dtype = RXJ_INT64,
                .in_relax = true, .frame = rxj_alloc(r->scratch, 1, sizeof(frame)));
    read_signature(global->reader, global->def, rxj_name_of(r, global->def));
}

void rxj_finish_func(rxj_global *global) {
    read_body(global->reader, global->def);
}
