/* Reads a module's functions, each after those that it calls. */
#include "ir/script/reader.h"
#include "ir/script/script.h"
#include "ir/walk.h"

#include <stdlib.h>

typedef RXJ_VEC(rxj_global *) globals;

static const char *decorator_of(rxj_reader *r, rxj_syntax *def) {
    rxj_syntax *head = def->head;
    return !head ? "" : rxj_path_of(r, head->kind == RXJ_PY_CALL ? head->head : head);
}

static rxj_expr *read_module_attrs(rxj_reader *r, rxj_expr *attrs, rxj_syntax *call) {
    attrs = rxj_read_more_attrs(r, attrs, call);
    if (attrs && rxj_contains(attrs, RXJ_VAR))
        rxj_fail(r->c, call->loc, "a symbol has no value outside a function");
    return attrs;
}

/* NULL unless `stmt` is a function. */
static rxj_global *declare_member(rxj_reader *r, rxj_syntax *stmt) {
    rxj_program *program = r->file->program;
    const char *callee = stmt->kind == RXJ_PY_EVALUATE ? rxj_callee_of(r, stmt->value) : "";
    const char *decorator = stmt->kind == RXJ_PY_DEF ? decorator_of(r, stmt) : "";
    if (rxj_is(callee, "I.module_attrs")) {
        program->attrs = read_module_attrs(r, program->attrs, stmt->value);
    } else if (rxj_is(callee, "I.module_global_infos")) {
        program->infos = read_module_attrs(r, program->infos, stmt->value);
    } else if (rxj_is_one_of(decorator, "R.function T.prim_func")) {
        if (rxj_find(&r->file->globals, stmt->text))
            rxj_fail(r->c, stmt->loc, "the module has two functions named %s", stmt->text);
        rxj_enter(r->scratch, &r->file->globals, stmt->text,
                  RXJ_NEW(r->scratch, rxj_global, stmt, rxj_is(decorator, "T.prim_func")));
        return rxj_find(&r->file->globals, stmt->text);
    } else {
        rxj_fail(r->c, stmt->loc, "expected a function under @T.prim_func or @R.function");
    }
    return NULL;
}

/* Whether a token is used as functions of the module are: `name(`, or `cls.name`. */
static bool is_callee(rxj_reader *r, const rxj_token *name) {
    if (!rxj_sees(&(rxj_parser){.at = name - 1}, "."))
        return rxj_sees(&(rxj_parser){.at = name + 1}, "(");
    const char *owner = rxj_copy_text(r->scratch, name[-2].text, name[-2].size);
    return !rxj_is_one_of(owner, "T R") && !rxj_sees(&(rxj_parser){.at = name - 3}, ".");
}

/* A function whose text is being searched for callees. */
typedef struct visit {
    rxj_global *global;
    const rxj_token *at, *end;
} visit;

static visit begin_visit(rxj_global *global) {
    global->is_visited = true;
    return (visit){global, global->def->token + 1, rxj_end_of_block(global->def->token)};
}

static rxj_global *next_unvisited_callee(rxj_reader *r, visit *v) {
    for (; v->at < v->end; v->at++) {
        if (v->at->kind != RXJ_TOKEN_NAME || !is_callee(r, v->at))
            continue;
        rxj_global *callee =
            rxj_find(&r->file->globals, rxj_copy_text(r->scratch, v->at->text, v->at->size));
        if (callee && callee->reader && !callee->is_visited)
            return callee;
    }
    return NULL;
}

/* A callee's body comes first, since its result may have no annotation. The stack is explicit,
 * because a chain of calls can be of any length. */
static void read_with_callees(rxj_reader *r, rxj_global *root) {
    RXJ_VEC(visit) stack = {0};
    RXJ_PUSH(r->scratch, stack, begin_visit(root));
    while (stack.count) {
        rxj_global *callee = next_unvisited_callee(r, &RXJ_LAST(stack));
        if (callee)
            RXJ_PUSH(r->scratch, stack, begin_visit(callee));
        else
            rxj_finish_func(stack.at[--stack.count].global);
    }
}

static int by_name(const void *a, const void *b) {
    return strcmp((*(rxj_global *const *)a)->def->text, (*(rxj_global *const *)b)->def->text);
}

/* In a cycle of calls, some caller sees only its callee's annotation. Going by name keeps the
 * written order from deciding which. */
static void read_funcs(rxj_reader *r, globals funcs) {
    RXJ_EACH (func, funcs)
        rxj_begin_func(r, func);
    if (funcs.count)
        qsort((void *)funcs.at, funcs.count, sizeof(rxj_global *), by_name);
    RXJ_EACH (func, funcs)
        if (!func->is_visited)
            read_with_callees(r, func);
}

const rxj_program *rxj_read_script(rxj_context *c, const char *class_name,
                                   rxj_operator_typer *type_operator, rxj_string *warnings) {
    rxj_file file = {rxj_new_program(c, &(rxj_program){0}), warnings, type_operator};
    rxj_reader r = {c, rxj_scratch(c), &file, .integer_dtype = RXJ_INT64};
    rxj_syntaxes members = rxj_find_members(&r, class_name);
    globals kernels = {0}, funcs = {0};
    RXJ_EACH (member, members) {
        rxj_global *global = declare_member(&r, member);
        if (global)
            RXJ_PUSH(r.scratch, *(global->is_kernel ? &kernels : &funcs), global);
    }
    RXJ_EACH (global, kernels) {
        global->kernel = rxj_read_kernel(
            &(rxj_reader){c, r.scratch, &file, .integer_dtype = RXJ_INT32}, global->def);
        rxj_add_kernel(c, file.program, global->kernel);
    }
    read_funcs(&r, funcs);
    RXJ_EACH (global, kernels)
        rxj_move_scalars_first(&r, global);
    return file.program;
}
