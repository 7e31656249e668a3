/* AttachGlobalSymbol: each public function becomes an entry point, under its own name unless its
 * `global_symbol` gives another.
 *
 * Named alone it does what TVM's does, whose VM finds every function by its symbol: all functions
 * and kernels become public under their own names, and the module's `system_lib_prefix` goes before
 * those of the kernels. */
#include "ir/walk.h"
#include "planner/rewriter.h"

#include <ctype.h>

static rxj_expr *with_symbol(rxj_context *c, rxj_expr *attrs, const char *name) {
    return rxj_with_attr(c, attrs, "global_symbol", rxj_text_node(c, RXJ_STRING, name));
}

static void name_entry_point(rxj_rewriter *w) {
    struct rxj_func *func = w->func;
    if (!func->is_private && !rxj_attr(func->attrs, "global_symbol"))
        func->attrs = with_symbol(w->c, func->attrs, func->name);
}

static const char *prefix_of(rxj_context *c, const rxj_program *program) {
    rxj_expr *prefix = rxj_attr(program->attrs, "system_lib_prefix");
    if (!prefix)
        return "";
    bool is_name = prefix->kind == RXJ_STRING && !isdigit((unsigned char)*prefix->text);
    for (const char *at = prefix->text; is_name && *at; at++)
        is_name = *at == '_' || isalnum((unsigned char)*at);
    if (!is_name)
        rxj_fail(c, prefix->loc, "system_lib_prefix must be a string that can start a name");
    return prefix->text;
}

/* One that an earlier run has named keeps its name. */
static const char *symbol_of(rxj_context *c, const char *prefix, rxj_kernel *kernel) {
    rxj_expr *symbol = rxj_attr(kernel->attrs, "global_symbol");
    bool is_named = symbol && symbol->kind == RXJ_STRING && rxj_is(symbol->text, kernel->name) &&
                    rxj_starts_with(kernel->name, prefix);
    return is_named ? kernel->name : rxj_format(c, "%s%s", prefix, kernel->name);
}

static rxj_expr *rename_kernels(rxj_context *c, rxj_expr *e, void *new_names) {
    const char *name = e->kind == RXJ_GLOBAL ? rxj_find(new_names, e->text) : NULL;
    return name ? rxj_at(c, e->loc, rxj_text_node(c, RXJ_GLOBAL, name))
                : rxj_rewrite_args(c, e, rename_kernels, new_names);
}

static void make_public(rxj_rewriter *w) {
    w->func->is_private = false;
    w->func->attrs = with_symbol(w->c, w->func->attrs, w->func->name);
}

static void rename_in_binding(rxj_rewriter *w, rxj_binding *binding) {
    rxj_rebind(w, binding, rename_kernels(w->c, binding->value, w->data));
}

static rxj_body rename_in_result(rxj_rewriter *w, rxj_body body) {
    body.result = rename_kernels(w->c, body.result, w->data);
    return body;
}

static const rxj_program *name_everything(rxj_context *c, const rxj_program *program) {
    const char *prefix = prefix_of(c, program);
    rxj_program *named = rxj_new_program(c, program);
    rxj_table new_names = {0};
    RXJ_EACH (kernel, program->kernels) {
        struct rxj_kernel *made = rxj_copy(c, kernel, sizeof *kernel);
        made->name = symbol_of(c, prefix, kernel);
        made->is_private = false;
        made->attrs = with_symbol(c, made->attrs, made->name);
        if (rxj_find(&program->funcs_by_name, made->name) ||
            rxj_find(&named->kernels_by_name, made->name))
            rxj_fail(c, kernel->loc, "with system_lib_prefix, two functions are named %s",
                     made->name);
        rxj_enter(c, &new_names, kernel->name, made->name);
        rxj_add_kernel(c, named, made);
    }
    rxj_rewrite rewrite = {make_public, rename_in_binding, rename_in_result};
    const rxj_program *renamed = rxj_rewrite_program(c, program, rewrite, &new_names);
    RXJ_EACH (func, renamed->funcs)
        rxj_add_func(c, named, func);
    return named;
}

const rxj_program *rxj_attach_global_symbol(rxj_pass_context *p, const rxj_program *program) {
    if (p->is_named_alone)
        return name_everything(p->c, program);
    return rxj_rewrite_program(p->c, program, (rxj_rewrite){.begin = name_entry_point}, NULL);
}
