/* Scheduled prim funcs, for either target. What a parallel or a thread loop becomes is the target's
 * part. */
#include "codegen/host/cuda.h"
#include "codegen/nvptx/nvptx.h"
#include "ir/walk.h"
#include "runtime/abi.h"

#include <llvm-c/Target.h>

/* Scheduling leaves this flavor only on short loops with no break or continue. */
static void emit_unrolled(rxj_emitter *e, rxj_stmt *stmt) {
    for (int64_t i = 0; i < stmt->extent->integer; i++) {
        rxj_set_value(e, stmt->var, rxj_i64(e, i));
        rxj_emit_stmts(e, stmt->body);
    }
}

static void emit_serial(rxj_emitter *e, rxj_stmt *stmt) {
    rxj_loop loop;
    rxj_loop_begin(e, &loop, stmt->var->name, rxj_i64(e, 0), rxj_emit_int64(e, stmt->extent));
    rxj_set_value(e, stmt->var, loop.index);
    rxj_emit_stmts(e, stmt->body);
    rxj_loop_end(e, &loop);
}

static void emit_for(rxj_emitter *e, rxj_stmt *stmt) {
    if (rxj_is_thread_loop(stmt))
        rxj_emit_launch(e, e->launcher, stmt);
    else if (stmt->flavor == RXJ_PARALLEL && e->launcher && !e->unit->device)
        rxj_emit_parallel(e, e->launcher, stmt);
    else if (stmt->flavor == RXJ_UNROLLED)
        emit_unrolled(e, stmt);
    else
        emit_serial(e, stmt);
}

/* After a fault the condition may never turn false, so the loop ends: for all the threads that wait
 * for each other in it, or else for this one. */
static LLVMValueRef is_unharmed(rxj_emitter *e, rxj_stmt *loop) {
    LLVMValueRef has_faulted = LLVMBuildLoad2(e->b, e->i1, e->has_faulted, "");
    if (rxj_any_calls(loop->body, RXJ_BARRIER))
        has_faulted = rxj_emit_block_any(e, has_faulted);
    else if (rxj_any_calls_with((rxj_stmts){&loop, 1, 0}, RXJ_COLLECTIVE))
        has_faulted = LLVMConstNull(e->i1); /* which lanes wait here is not known */
    return LLVMBuildNot(e->b, has_faulted, "");
}

static void emit_while(rxj_emitter *e, rxj_stmt *stmt) {
    rxj_loop loop = {.next = rxj_new_block(e, ""), .outer = e->loop};
    rxj_fall_through(e, loop.next);
    LLVMValueRef goes_on = rxj_emit_expr(e, stmt->value);
    if (e->has_faulted)
        goes_on = LLVMBuildAnd(e->b, goes_on, is_unharmed(e, stmt), "");
    loop.after = rxj_begin_if(e, goes_on, "while");
    e->loop = &loop;
    rxj_emit_stmts(e, stmt->body);
    e->loop = loop.outer;
    LLVMBuildBr(e->b, loop.next);
    rxj_position_at(e, loop.after);
}

static void emit_if(rxj_emitter *e, rxj_stmt *stmt) {
    LLVMBasicBlockRef otherwise = rxj_begin_if(e, rxj_emit_expr(e, stmt->value), "then"),
                      after = rxj_new_block(e, "");
    rxj_emit_stmts(e, stmt->body);
    LLVMBuildBr(e->b, after);
    rxj_position_at(e, otherwise);
    rxj_emit_stmts(e, stmt->other);
    rxj_fall_through(e, after);
}

/* Scheduling and LiftScratch leave only small allocations of a constant size. One that fills a
 * cache line starts at one, so that no vector in it lies across two. */
static LLVMValueRef emit_allocation(rxj_emitter *e, rxj_buffer *buffer) {
    enum { CACHE_LINE = 64 };
    LLVMValueRef array =
        rxj_stack_array(e, rxj_memory_type(e, buffer->dtype),
                        rxj_max(rxj_product(e->c, buffer->shape)->integer, 0), buffer->name);
    if (LLVMABISizeOfType(LLVMGetModuleDataLayout(e->module), LLVMGetAllocatedType(array)) >=
        CACHE_LINE)
        LLVMSetAlignment(array, (unsigned)rxj_max(LLVMGetAlignment(array), CACHE_LINE));
    return array;
}

/* A device function has made its own allocations already. */
static void emit_declaration(rxj_emitter *e, rxj_stmt *stmt) {
    rxj_buffer *buffer = stmt->buffer;
    if (stmt->flavor == RXJ_LITERAL)
        rxj_put(e->c, &e->unit->literals, buffer->data, stmt);
    if (stmt->flavor == RXJ_ALLOC && e->module != e->unit->device)
        rxj_set_value(e, buffer->data, emit_allocation(e, buffer));
}

void rxj_emit_stmts(rxj_emitter *e, rxj_stmts stmts) {
    RXJ_EACH (stmt, stmts) {
        switch (stmt->kind) {
        case RXJ_STORE: rxj_emit_store(e, stmt->target, rxj_emit_expr(e, stmt->value)); break;
        case RXJ_EVALUATE: rxj_emit_expr(e, stmt->value); break;
        case RXJ_LET: rxj_set_value(e, stmt->var, rxj_emit_expr(e, stmt->value)); break;
        case RXJ_DECLARE: emit_declaration(e, stmt); break;
        case RXJ_FOR: emit_for(e, stmt); break;
        case RXJ_WHILE: emit_while(e, stmt); break;
        case RXJ_IF: emit_if(e, stmt); break;
        case RXJ_ASSERT:
            rxj_fault_if(e, LLVMBuildNot(e->b, rxj_emit_expr(e, stmt->value), ""), stmt->loc,
                         stmt->name);
            break;
        default: rxj_throw(e->c, rxj_error(RXJ_ERROR_INTERNAL, "%s was not scheduled", e->name));
        }
    }
}

static bool note_bound(rxj_stmt *stmt, void *set) {
    if (stmt->var)
        rxj_include(set, stmt->var);
    if (stmt->kind == RXJ_DECLARE && stmt->flavor == RXJ_ALLOC)
        rxj_include(set, stmt->buffer->data);
    return true;
}

static bool note_needed(rxj_expr *e, void *set) {
    if (e->kind == RXJ_LOAD) {
        rxj_include(set, e->buffer->data);
        rxj_walk_operands(&(rxj_stmt){.buffer = e->buffer}, note_needed, set);
    }
    return rxj_collect_var(e, set);
}

rxj_vars rxj_captured_by(rxj_emitter *e, rxj_stmt *stmt) {
    rxj_var_set all = {.c = e->c};
    rxj_stmts alone = {&stmt, 1, 0};
    rxj_walk_stmts(alone, note_bound, &all);
    size_t bound = all.vars.count;
    rxj_walk_all(alone, note_needed, &all);
    rxj_vars captured = {0};
    for (size_t i = bound; i < all.vars.count; i++)
        if (rxj_get(&e->values, all.vars.at[i]) && !rxj_get(&e->unit->literals, all.vars.at[i]))
            RXJ_PUSH(e->c, captured, all.vars.at[i]);
    return captured;
}

void rxj_begin_kernel_function(rxj_emitter *e, const char *symbol, LLVMTypeRef result,
                               LLVMTypeRef *first, size_t first_count, rxj_vars inputs,
                               bool is_disjoint) {
    RXJ_VEC(LLVMTypeRef) types = {first, first_count, 0};
    RXJ_EACH (input, inputs)
        RXJ_PUSH(e->c, types, rxj_register_type(e, input->dtype));
    rxj_begin_function(e, symbol, result, types.at, types.count);
    for (size_t i = 0; i < inputs.count; i++) {
        unsigned position = (unsigned)(first_count + i);
        rxj_set_value(e, inputs.at[i], LLVMGetParam(e->function, position));
        if (is_disjoint && !rxj_is_number(inputs.at[i]->dtype))
            rxj_add_attribute(e, position + 1, "noalias");
    }
}

static rxj_vars inputs_of(rxj_context *c, rxj_kernel *kernel) {
    rxj_var_set inputs = {.c = c};
    RXJ_EACH (param, kernel->params)
        rxj_include(&inputs, param.buffer ? param.buffer->data : param.scalar);
    RXJ_EACH (param, kernel->params)
        rxj_walk_operands(&(rxj_stmt){.buffer = param.buffer}, rxj_collect_var, &inputs);
    return inputs.vars;
}

/* The runtime keeps 256 KiB for a kernel, its spills and its callees. */
static void require_small_frames(rxj_emitter *e, rxj_kernel *kernel) {
    enum { MAX_KIB = 208 };
    if (rxj_frame_bytes(e->function) + e->largest_task > MAX_KIB << 10)
        rxj_fail(e->c, kernel->loc,
                 "the buffers in the loops of %s take more stack than the limit of %d KiB\n"
                 "note: allocate them at the top of the prim func",
                 e->name, MAX_KIB);
}

static void emit_for_cpu(rxj_emitter *e, rxj_kernel *kernel) {
    e->fault = rxj_load_member(e, e->ptr, e->env, offsetof(rxj_env, fault));
    e->launcher = kernel;
    rxj_emit_stmts(e, kernel->body);
    LLVMBuildRetVoid(e->b);
    require_small_frames(e, kernel);
}

static void emit_for_cuda(rxj_emitter *e, rxj_kernel *kernel) {
    e->failed = rxj_new_block(e, "failed");
    e->launcher = kernel;
    rxj_emit_stmts(e, kernel->body);
    LLVMBuildRet(e->b, rxj_i32(e, 0));
    rxj_position_at(e, e->failed);
    LLVMBuildRet(e->b, rxj_i32(e, 1));
}

const rxj_compiled_kernel *rxj_compile_kernel(rxj_unit *unit, rxj_kernel *kernel) {
    rxj_context *c = unit->c;
    rxj_compiled_kernel *compiled = rxj_get(&unit->kernels, kernel);
    if (compiled)
        return compiled;
    compiled = RXJ_NEW(c, rxj_compiled_kernel, .inputs = inputs_of(c, kernel),
                       .timer = (int64_t)unit->timed_kernels.count);
    rxj_put(c, &unit->kernels, kernel, compiled);
    if (unit->profiles)
        RXJ_PUSH(c, unit->timed_kernels, kernel->name);
    unit->literals = (rxj_map){0}; /* a copy of a kernel may have the same data as a parameter */
    LLVMBasicBlockRef caller = LLVMGetInsertBlock(unit->builder);
    rxj_emitter e = rxj_new_emitter(unit, unit->host, rxj_title_of(kernel));
    e.can_fault = &compiled->can_fault;
    rxj_begin_kernel_function(&e, rxj_format(c, "kernel.%s", kernel->name),
                              unit->device ? e.i32 : e.none, &e.ptr, 1, compiled->inputs,
                              kernel->is_disjoint);
    e.env = LLVMGetParam(e.function, 0);
    (unit->device ? emit_for_cuda : emit_for_cpu)(&e, kernel);
    compiled->function = e.function;
    LLVMPositionBuilderAtEnd(unit->builder, caller);
    return compiled;
}
