#include "planner/field_names.h"

static bool is_alike(rxj_var *a, rxj_var *b) {
    return rxj_is(a->name, b->name) && a->type->fields.count == b->type->fields.count;
}

/* TVM keeps names apart across a module, so a later function calls `weight` `weight1`. */
static bool is_numbered(const char *name, const char *stem) {
    return rxj_starts_with(name, stem) &&
           !name[strlen(stem) + strspn(name + strlen(stem), "0123456789")];
}

/* Fills the names that are still NULL, or numbered. */
static void find_names(rxj_func *func, rxj_var *tuple, const char **names) {
    RXJ_EACH (binding, func->body.bindings) {
        rxj_expr *item = binding->value, *whole = item->kind == RXJ_ITEM ? item->args.at[0] : item;
        if (item->kind == RXJ_ITEM && whole->kind == RXJ_VAR && is_alike(whole->var, tuple) &&
            (uint64_t)item->integer < tuple->type->fields.count &&
            (!names[item->integer] || is_numbered(names[item->integer], binding->var->name)))
            names[item->integer] = binding->var->name;
    }
}

static void list_names(rxj_context *c, const rxj_program *program, rxj_func *func, rxj_var *tuple,
                       rxj_exprs *entries) {
    size_t count = tuple->type->fields.count;
    const char **names = (const char **)rxj_alloc(c, count, sizeof *names);
    find_names(func, tuple, names);
    RXJ_EACH (other, program->funcs)
        find_names(other, tuple, names);
    for (size_t i = 0; i < count; i++) {
        if (!names[i])
            continue;
        RXJ_PUSH(c, *entries,
                 rxj_text_node(c, RXJ_STRING, rxj_format(c, "%s.%zu", tuple->name, i)));
        RXJ_PUSH(c, *entries, rxj_text_node(c, RXJ_STRING, names[i]));
    }
}

const rxj_program *rxj_note_field_names(rxj_context *c, const rxj_program *program) {
    rxj_program *noted = rxj_new_program(c, program);
    RXJ_EACH (kernel, program->kernels)
        rxj_add_kernel(c, noted, kernel);
    RXJ_EACH (func, program->funcs) {
        rxj_exprs entries = {0};
        for (size_t i = rxj_input_count(func); i < func->params.count; i++)
            if (func->params.at[i]->type->kind == RXJ_TUPLE_TYPE)
                list_names(c, program, func, func->params.at[i], &entries);
        struct rxj_func *copy = rxj_copy(c, func, sizeof *func);
        if (entries.count && !rxj_attr(func->attrs, RXJ_FIELD_NAMES_ATTR))
            copy->attrs = rxj_with_attr(c, func->attrs, RXJ_FIELD_NAMES_ATTR,
                                        rxj_node(c, RXJ_DICT, RXJ_VOID, entries));
        rxj_add_func(c, noted, copy);
    }
    return noted;
}
