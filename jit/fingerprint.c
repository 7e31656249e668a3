#include "jit/fingerprint.h"

#include "ir/script/script.h"
#include "ir/walk.h"
#include "jit/cache_folder.h"

typedef struct collector {
    rxj_context *c;
    const rxj_program *from;
    rxj_program *to;
} collector;

static bool collect_callee(rxj_expr *e, void *data) {
    collector *all = data;
    rxj_kernel *kernel = rxj_kernel_of(all->from, e);
    rxj_func *func = rxj_func_of(all->from, e);
    if (kernel && !rxj_kernel_of(all->to, e))
        rxj_add_kernel(all->c, all->to, kernel);
    if (func && !rxj_func_of(all->to, e)) {
        struct rxj_func *hidden = rxj_copy(all->c, func, sizeof *func);
        hidden->is_private = true;
        rxj_add_func(all->c, all->to, hidden);
        rxj_walk_body(func->body, collect_callee, all);
    }
    return true;
}

rxj_program *rxj_callees_of(rxj_context *c, const rxj_program *program, rxj_func *func) {
    collector all = {c, program, rxj_new_program(c, program)};
    rxj_walk_body(func->body, collect_callee, &all);
    return all.to;
}

/* Attributes, such as a kernel's estimate of its work, have no bearing on what is computed. */
static const rxj_program *bare_step(rxj_context *c, const rxj_program *program, rxj_func *bind) {
    const rxj_program *callees = rxj_callees_of(c, program, bind);
    rxj_program *bare = rxj_new_program(c, program);
    bare->attrs = NULL;
    RXJ_EACH (kernel, callees->kernels) {
        struct rxj_kernel *copy = rxj_copy(c, kernel, sizeof *kernel);
        copy->attrs = NULL;
        rxj_add_kernel(c, bare, copy);
    }
    RXJ_EACH (func, callees->funcs)
        rxj_add_func(c, bare, func);
    struct rxj_func *copy = rxj_copy(c, bind, sizeof *bind);
    copy->name = "";
    copy->attrs = NULL;
    rxj_add_func(c, bare, copy);
    return bare;
}

static void add_tensor(rxj_context *c, const DLTensor *tensor, rxj_string *facts) {
    rxj_appendf(c, facts, "\n%s %s ", rxj_dtype_name(tensor->dtype),
                rxj_digest(c, tensor->data, (size_t)rxj_tensor_bytes(tensor)));
    for (int d = 0; d < tensor->ndim; d++)
        rxj_appendf(c, facts, "%lld ", (long long)tensor->shape[d]);
}

const char *rxj_fingerprint(rxj_context *c, const rxj_program *program, rxj_func *bind,
                            rxj_string facts) {
    if (bind)
        rxj_print_essence(c, bare_step(c, program, bind), add_tensor, &facts);
    return rxj_digest(c, facts.at, facts.count);
}
