/* LowerAllocTensor: gives each tensor that the planner left dynamic a storage of its own.
 *
 *   t = R.builtin.alloc_tensor(shape, dtype)
 * becomes
 *   s = R.memory.alloc_storage(bytes)
 *   t = R.memory.alloc_tensor(s, 0, shape, dtype)
 */
#include "ir/infer.h"
#include "planner/rewriter.h"
#include "planner/textures.h"

/* Gives names to the dims, if the shape is a value whose type lacks them. */
static rxj_type *type_with_dims(rxj_rewriter *w, rxj_binding *binding) {
    rxj_type *type = rxj_type_of(w->c, NULL, binding->value);
    if (type->rank < 0 || !rxj_is_number(type->dtype))
        rxj_fail(w->c, binding->loc,
                 "an allocation needs a dtype, and a shape whose rank is known");
    if (type->has_dims)
        return type;
    rxj_exprs dims = rxj_fresh_dims(w->c, (size_t)type->rank);
    rxj_emit_match_cast(w, binding->value->args.at[0],
                        rxj_type_of(w->c, NULL, rxj_shape(w->c, dims)));
    return rxj_tensor_type(w->c, type->dtype, dims);
}

static void rewrite(rxj_rewriter *w, rxj_binding *binding) {
    rxj_context *c = w->c;
    if (!rxj_is_op(binding->value, RXJ_OP_ALLOC)) {
        rxj_keep(w, binding);
        return;
    }
    rxj_expr *const *alloc = binding->value->args.at;
    rxj_type *type = type_with_dims(w, binding);
    rxj_expr *texture = rxj_texture_bytes(c, rxj_device_at(c, w->from, alloc[2]), type);
    rxj_expr *bytes = texture ? texture : rxj_type_bytes(c, type);
    rxj_exprs args = RXJ_EXPRS(rxj_shape(c, RXJ_EXPRS(bytes)), alloc[2], alloc[3],
                               rxj_text_node(c, RXJ_DTYPE, "uint8"));
    rxj_expr *storage = rxj_emit(w, "storage", rxj_new_call(c, RXJ_OP_STORAGE, args, NULL));
    args = RXJ_EXPRS(storage, rxj_int(c, 0), alloc[0], alloc[1], alloc[2]);
    rxj_rebind(w, binding, rxj_new_call(c, RXJ_OP_TENSOR, args, NULL));
}

const rxj_program *rxj_lower_alloc_tensor(rxj_pass_context *p, const rxj_program *program) {
    const rxj_program *made =
        rxj_rewrite_program(p->c, program, (rxj_rewrite){.binding = rewrite}, NULL);
    return rxj_refresh_types(p->c, program, made, RXJ_SEES_FUNCTION);
}
