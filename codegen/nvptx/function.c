/* A nest of thread loops as a function on the GPU. */
#include "codegen/nvptx/nvptx.h"
#include "ir/arith.h"
#include "ir/nest.h"
#include "ir/walk.h"
#include "schedule/machine.h"

/* PTX takes only letters, digits and underscores; the number makes it unique. */
static const char *device_symbol(rxj_unit *unit, const char *name) {
    const char *symbol = rxj_format(unit->c, "k%zu_%s", unit->device_kernels.count,
                                    rxj_as_identifier(unit->c, name));
    RXJ_PUSH(unit->c, unit->device_kernels, symbol);
    return symbol;
}

/* Gives the thread loops that open `nest` their indices and `extents`, and returns their body. */
static rxj_stmts bind_threads(rxj_emitter *e, rxj_stmt *nest, rxj_expr *extents[RXJ_LAUNCH_DIMS]) {
    static const char *const registers[] = {"ctaid.x", "ctaid.y", "ctaid.z",
                                            "tid.x",   "tid.y",   "tid.z"};
    for (size_t dim = 0; dim < RXJ_LAUNCH_DIMS; dim++)
        extents[dim] = rxj_int(e->c, 1);
    rxj_stmts body = rxj_one_stmt(e->c, nest);
    for (; body.count == 1 && rxj_is_thread_loop(body.at[0]); body = body.at[0]->body) {
        size_t dim = rxj_launch_dim(body.at[0]);
        rxj_set_value(e, body.at[0]->var, rxj_special_register(e, registers[dim]));
        extents[dim] = body.at[0]->extent;
    }
    return body;
}

/* LLVM takes `noalias` to mean that no other thread writes there either, and would move accesses
 * across a barrier or a fence. */
static void mark_unaliased(rxj_emitter *e, rxj_vars inputs, rxj_stmts body) {
    rxj_map written = {0};
    if (rxj_any_calls_with(body, RXJ_DEVICE))
        written = rxj_written_data(e->c, body);
    for (size_t i = 0; i < inputs.count; i++)
        if (!rxj_is_number(inputs.at[i]->dtype) && !rxj_get(&written, inputs.at[i]))
            rxj_add_attribute(e, (LLVMAttributeIndex)i + 2, "noalias");
}

/* A tensor may be aligned only to its element, so the body comes twice if more would help it. */
static void emit_by_alignment(rxj_emitter *e, rxj_stmts body) {
    rxj_vars wanted = rxj_args_to_align(e, body);
    if (wanted.count) {
        rxj_emitter wide = *e;
        LLVMValueRef bits = rxj_i64(e, 0);
        wide.aligned = rxj_copy_map(e->c, &e->aligned);
        wide.values = rxj_copy_map(e->c, &e->values);
        RXJ_EACH (data, wanted) {
            bits = LLVMBuildOr(e->b, bits,
                               LLVMBuildPtrToInt(e->b, rxj_get(&e->values, data), e->i64, ""), "");
            rxj_put(e->c, &wide.aligned, data, data);
        }
        bits = LLVMBuildAnd(e->b, bits, rxj_i64(e, RXJ_WIDEST_ACCESS - 1), "");
        LLVMBasicBlockRef narrow = rxj_begin_if(e, LLVMBuildIsNull(e->b, bits, ""), "aligned");
        rxj_emit_stmts(&wide, body);
        LLVMBuildRetVoid(e->b);
        rxj_position_at(e, narrow);
    }
    rxj_emit_stmts(e, body);
    LLVMBuildRetVoid(e->b);
}

rxj_device_function rxj_emit_device_function(rxj_emitter *host, rxj_kernel *kernel,
                                             rxj_stmt *nest) {
    rxj_device_function made = {host->unit->device_kernels.count, rxj_captured_by(host, nest)};
    rxj_emitter e = rxj_new_emitter(host->unit, host->unit->device, host->name);
    e.can_fault = host->can_fault;
    rxj_begin_kernel_function(&e, device_symbol(e.unit, kernel->name), e.none, &e.ptr, 1,
                              made.inputs, false);
    LLVMSetLinkage(e.function, LLVMExternalLinkage);
    LLVMSetFunctionCallConv(e.function, LLVMPTXKernelCallConv);
    e.fault = LLVMGetParam(e.function, 0);
    rxj_stmts body = bind_threads(&e, nest, made.extents);
    rxj_exprs block = {made.extents + RXJ_GRID_DIMS, RXJ_LAUNCH_DIMS - RXJ_GRID_DIMS, 0};
    int64_t threads = rxj_bounds(rxj_product(e.c, block), NULL).high;
    rxj_expr *resident = rxj_attr(nest->attrs, RXJ_RESIDENT_ATTR);
    rxj_set_launch_bounds(&e, rxj_max(rxj_min(threads, RXJ_MAX_BLOCK_THREADS), 1),
                          resident && resident->kind == RXJ_INT ? resident->integer : 1);
    if (kernel->is_disjoint)
        mark_unaliased(&e, made.inputs, body);
    if (rxj_any_calls_with(body, RXJ_COLLECTIVE))
        e.has_faulted = rxj_new_flag(&e, "has_faulted");
    made.shared_bytes = rxj_allocate_on_device(&e, body);
    emit_by_alignment(&e, body);
    return made;
}
