#include "jit/fingerprint.h"

#include "ir/script/script.h"
#include "ir/walk.h"
#include "jit/cache_folder.h"

typedef struct collector {
    rxj_context *c;
    const rxj_program *from;
    rxj_program *to;
} collector;

static bool collect_kernel(rxj_expr *e, void *data) {
    collector *all = data;
    rxj_kernel *kernel = rxj_kernel_of(all->from, e);
    if (kernel && !rxj_kernel_of(all->to, e)) {
        struct rxj_kernel *bare = rxj_copy(all->c, kernel, sizeof *kernel);
        bare->attrs = NULL;
        rxj_add_kernel(all->c, all->to, bare);
    }
    return true;
}

rxj_program *rxj_with_its_kernels(rxj_context *c, const rxj_program *program, rxj_func *func) {
    collector all = {c, program, rxj_new_program(c, program)};
    struct rxj_func *bare = rxj_copy(c, func, sizeof *func);
    bare->name = "bind";
    bare->attrs = NULL;
    rxj_walk_body(func->body, collect_kernel, &all);
    rxj_add_func(c, all.to, bare);
    all.to->attrs = NULL;
    return all.to;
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
        rxj_print_essence(c, rxj_with_its_kernels(c, program, bind), add_tensor, &facts);
    return rxj_digest(c, facts.at, facts.count);
}
