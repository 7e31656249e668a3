/* A T.parallel loop on the CPU. Its body becomes a function of a range and of what it captures, and
 * a task unpacks those from a closure on the kernel's stack. They are two functions so that the
 * pointers can be `noalias` parameters. */
#include "codegen/emitter.h"
#include "schedule/machine.h"

static LLVMValueRef emit_range(const rxj_emitter *outer, rxj_kernel *kernel, rxj_stmt *loop,
                               rxj_vars captured) {
    rxj_emitter e = rxj_new_emitter(outer->unit, outer->module, outer->name);
    e.can_fault = outer->can_fault;
    rxj_begin_kernel_function(&e, rxj_format(e.c, "range.%s", kernel->name), e.none,
                              (LLVMTypeRef[]){e.i64, e.i64, e.ptr}, 3, captured,
                              kernel->is_disjoint);
    e.fault = LLVMGetParam(e.function, 2);
    rxj_loop range;
    rxj_loop_begin(&e, &range, loop->var->name, LLVMGetParam(e.function, 0),
                   LLVMGetParam(e.function, 1));
    rxj_set_value(&e, loop->var, range.index);
    rxj_emit_stmts(&e, loop->body);
    rxj_loop_end(&e, &range);
    LLVMBuildRetVoid(e.b);
    return e.function;
}

static LLVMValueRef emit_task(const rxj_emitter *outer, LLVMValueRef range, LLVMTypeRef closure) {
    rxj_emitter e = rxj_new_emitter(outer->unit, outer->module, outer->name);
    rxj_begin_function(&e, rxj_format(e.c, "task.%s", e.name), e.none,
                       (LLVMTypeRef[]){e.ptr, e.i64, e.i64}, 3);
    rxj_values args = RXJ_VALUES(LLVMGetParam(e.function, 1), LLVMGetParam(e.function, 2));
    for (unsigned i = 0; i < LLVMCountStructElementTypes(closure); i++) {
        LLVMValueRef member = LLVMBuildStructGEP2(e.b, closure, LLVMGetParam(e.function, 0), i, "");
        RXJ_PUSH(e.c, args, LLVMBuildLoad2(e.b, LLVMStructGetTypeAtIndex(closure, i), member, ""));
    }
    rxj_call_function(&e, range, args);
    LLVMBuildRetVoid(e.b);
    return e.function;
}

void rxj_emit_parallel(rxj_emitter *e, rxj_kernel *kernel, rxj_stmt *loop) {
    rxj_vars captured = rxj_captured_by(e, loop);
    rxj_values members = RXJ_VALUES(e->fault);
    RXJ_VEC(LLVMTypeRef) types = {&e->ptr, 1, 0};
    RXJ_EACH (var, captured) {
        RXJ_PUSH(e->c, members, rxj_get(&e->values, var));
        RXJ_PUSH(e->c, types, LLVMTypeOf(RXJ_LAST(members)));
    }
    LLVMTypeRef type =
        LLVMStructTypeInContext(e->unit->llvm, types.at, (unsigned)types.count, false);
    LLVMBasicBlockRef here = LLVMGetInsertBlock(e->b);
    LLVMValueRef range = emit_range(e, kernel, loop, captured), task = emit_task(e, range, type);
    LLVMPositionBuilderAtEnd(e->b, here);

    LLVMValueRef closure = rxj_stack_array(e, type, 1, "closure");
    for (unsigned i = 0; i < members.count; i++)
        LLVMBuildStore(e->b, members.at[i], LLVMBuildStructGEP2(e->b, type, closure, i, ""));
    LLVMValueRef count = rxj_emit_int64(e, loop->extent),
                 grain = rxj_emit_int64(e, rxj_attr(loop->attrs, RXJ_GRAIN_ATTR));
    rxj_call_extern(e, "rxj_rt_parallel", e->none, RXJ_VALUES(e->env, task, closure, count, grain));
    e->largest_task = rxj_max(e->largest_task, rxj_frame_bytes(range));
    if (*e->can_fault) { /* what follows would work on results that were never written */
        LLVMBasicBlockRef fine = rxj_begin_if(e, LLVMBuildNot(e->b, rxj_is_faultless(e), ""), "");
        LLVMBuildRetVoid(e->b);
        rxj_position_at(e, fine);
    }
}
