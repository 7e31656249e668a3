/* RemoveUnusedKernels: drops the prim funcs that no Relax function names. */
#include "ir/walk.h"
#include "planner/pass.h"

typedef struct finder {
    rxj_context *c;
    rxj_table used;
} finder;

static bool find_globals(rxj_expr *e, void *data) {
    finder *f = data;
    if (e->kind == RXJ_GLOBAL)
        rxj_enter(f->c, &f->used, e->text, e);
    return true;
}

const rxj_program *rxj_remove_unused_kernels(rxj_pass_context *p, const rxj_program *program) {
    finder f = {.c = p->c};
    rxj_program *kept = rxj_new_program(p->c, program);
    RXJ_EACH (func, program->funcs) {
        rxj_walk_body(func->body, find_globals, &f);
        rxj_add_func(p->c, kept, func);
    }
    RXJ_EACH (kernel, program->kernels)
        if (rxj_find(&f.used, kernel->name))
            rxj_add_kernel(p->c, kept, kernel);
    return kept;
}
