/* Linking modules into one. */
#include "ir/link.h"
#include "ir/verify.h"
#include "jit/module.h"

#include <stdlib.h>

typedef struct linking {
    const rxj_module *const *modules;
    const char *const *names;
    size_t count;
    rxj_module *made;
} linking;

static const char *name_at(rxj_context *c, const linking *job, size_t i) {
    const char *name = job->names ? job->names[i] : NULL;
    if (name && !rxj_is_identifier(name))
        rxj_throw(c, rxj_error(RXJ_ERROR_ARGUMENT, "the name '%s' is not an identifier", name));
    return name ? rxj_format(c, "%s", name) : NULL;
}

static void link_modules(rxj_context *c, void *data) {
    const linking *job = data;
    rxj_module *made = job->made;
    rxj_link_part *parts = rxj_alloc(c, job->count, sizeof *parts);
    for (size_t i = 0; i < job->count; i++) {
        const rxj_module *module = job->modules[i];
        parts[i] = (rxj_link_part){module->program, module->context.source, name_at(c, job, i)};
        RXJ_PUSH(c, made->parts, NULL);
        RXJ_LAST(made->parts) = rxj_module_retain(module);
    }
    made->program = rxj_link(c, parts, job->count);
    rxj_verify(c, made->program);
}

rxj_status rxj_module_link(const rxj_module *const *modules, const char *const *names, size_t count,
                           rxj_module **out) {
    if (!count)
        return rxj_error(RXJ_ERROR_ARGUMENT, "there are no modules to link");
    rxj_module *made = calloc(1, sizeof *made);
    if (!made)
        return rxj_out_of_memory();
    made->references = 1;
    rxj_status status =
        rxj_protect(&made->context, link_modules, &(linking){modules, names, count, made});
    if (status)
        rxj_module_release(made);
    else
        *out = made;
    return status;
}
