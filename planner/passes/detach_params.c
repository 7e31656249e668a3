/* DetachParams: drops the tensors that the attribute `params` attaches. The weights stay
 * parameters, so the module prints without their data, and they must then be bound. */
#include "planner/pass.h"

const rxj_program *rxj_without_params(rxj_context *c, const rxj_program *program) {
    rxj_program *made = rxj_new_program(c, program);
    RXJ_EACH (kernel, program->kernels)
        rxj_add_kernel(c, made, kernel);
    RXJ_EACH (func, program->funcs) {
        struct rxj_func *bare = rxj_copy(c, func, sizeof *func);
        bare->attrs = rxj_with_attr(c, func->attrs, "params", NULL);
        rxj_add_func(c, made, bare);
    }
    return made;
}

const rxj_program *rxj_detach_params(rxj_pass_context *p, const rxj_program *program) {
    return rxj_without_params(p->c, program);
}
