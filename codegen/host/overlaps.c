/* A kernel that says `noalias` is scheduled as if the function's parameters were apart, which only
 * the caller decides. So each such pair is tested when the kernel is called. If they do overlap,
 * the kernel reads a copy; or it would write both, and the call is refused. */
#include "codegen/host/host.h"
#include "ir/infer.h"

typedef struct span {
    rxj_buffer *buffer;
    rxj_expr *bytes;
} span;

typedef RXJ_VEC(span) spans;

static bool may_be_the_callers(const rxj_host *h, rxj_expr *arg) {
    rxj_roots roots = rxj_roots_of(h->liveness, arg);
    RXJ_EACH (root, roots)
        if (!root->binding)
            return true;
    return false;
}

/* Whether `b` has no first byte within `a`. If it starts before `a`, the distance wraps around. */
static LLVMValueRef starts_outside(rxj_emitter *e, span b, span a, const rxj_map *addresses) {
    LLVMValueRef distance =
        LLVMBuildSub(e->b, LLVMBuildPtrToInt(e->b, rxj_get(addresses, b.buffer->data), e->i64, ""),
                     LLVMBuildPtrToInt(e->b, rxj_get(addresses, a.buffer->data), e->i64, ""), "");
    return LLVMBuildOr(e->b, LLVMBuildIsNull(e->b, rxj_emit_int64(e, b.bytes), ""),
                       LLVMBuildICmp(e->b, LLVMIntUGE, distance, rxj_emit_int64(e, a.bytes), ""),
                       "");
}

static void require_apart(rxj_host *h, rxj_kernel *kernel, span a, span b,
                          const rxj_map *addresses) {
    rxj_emitter *e = &h->e;
    rxj_require(e,
                LLVMBuildAnd(e->b, starts_outside(e, a, b, addresses),
                             starts_outside(e, b, a, addresses), ""),
                rxj_here(h),
                rxj_format(h->c, "%s writes both %s and %s, whose tensors overlap",
                           rxj_title_of(kernel), a.buffer->name, b.buffer->name),
                NULL, NULL);
}

static void copy_if_overlapped(rxj_host *h, span read, spans written, rxj_map *addresses) {
    rxj_emitter *e = &h->e;
    LLVMValueRef place = rxj_stack_array(e, e->ptr, 1, "apart"),
                 copy = rxj_address(e, h->slots, h->slot_count++ * sizeof(rxj_value));
    rxj_store_member(e, place, 0, rxj_get(addresses, read.buffer->data));
    RXJ_EACH (other, written)
        rxj_try(e, rxj_call_extern(e, "rxj_rt_set_apart", e->i32,
                                   RXJ_VALUES(e->env, rxj_get(addresses, other.buffer->data),
                                              rxj_emit_int64(e, other.bytes), place,
                                              rxj_emit_int64(e, read.bytes), copy)));
    rxj_put(h->c, addresses, read.buffer->data, rxj_load_member(e, e->ptr, place, 0));
}

void rxj_copy_overlapping(rxj_host *h, rxj_kernel *kernel, rxj_exprs args, rxj_types types,
                          rxj_map *addresses) {
    spans read = {0}, written = {0};
    for (size_t i = 0; i < args.count; i++) {
        rxj_buffer *buffer = kernel->params.at[i].buffer;
        spans *list = rxj_kernel_writes(h->analysis, kernel, i) ? &written : &read;
        if (buffer && may_be_the_callers(h, args.at[i]))
            RXJ_PUSH(h->c, *list, ((span){buffer, rxj_type_bytes(h->c, types.at[i])}));
    }
    for (size_t i = 0; i < written.count; i++)
        for (size_t j = 0; j < i; j++)
            require_apart(h, kernel, written.at[j], written.at[i], addresses);
    for (size_t i = 0; written.count && i < read.count; i++)
        copy_if_overlapped(h, read.at[i], written, addresses);
}
