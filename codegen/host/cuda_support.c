/* The host functions that every CUDA module has: they load, allocate, launch and wait. */
#include "codegen/host/cuda.h"

#include <inttypes.h>

void rxj_call_cuda(rxj_emitter *e, const char *function, LLVMValueRef subject, rxj_values args) {
    LLVMValueRef code = rxj_call_extern(e, function, e->i32, args);
    rxj_try(e, rxj_call_extern(e, "rxj_rt_check_cuda", e->i32,
                               RXJ_VALUES(e->env, code, rxj_global_text(e, function),
                                          subject ? subject : LLVMConstNull(e->ptr))));
}

/* It takes the env and, unless that is NULL, one of type `second`. */
static rxj_emitter begin(rxj_unit *unit, const char *name, LLVMTypeRef second) {
    rxj_emitter e = rxj_new_emitter(unit, unit->host, name);
    rxj_begin_function(&e, name, e.i32, (LLVMTypeRef[]){e.ptr, second}, second ? 2 : 1);
    LLVMSetLinkage(e.function, LLVMExternalLinkage);
    e.env = LLVMGetParam(e.function, 0);
    e.failed = rxj_new_block(&e, "failed");
    return e;
}

static void end(rxj_emitter *e) {
    LLVMBuildRet(e->b, rxj_i32(e, 0));
    rxj_position_at(e, e->failed);
    LLVMBuildRet(e->b, rxj_i32(e, 1));
}

/* Calls a function of the runtime that leaves a pointer in its last argument. */
static LLVMValueRef ask_runtime(rxj_emitter *e, const char *function, const char *name) {
    LLVMValueRef out = rxj_stack_array(e, e->ptr, 1, "");
    rxj_try(e, rxj_call_extern(e, function, e->i32,
                               RXJ_VALUES(e->env, LLVMGetParam(e->function, 1), out)));
    return LLVMBuildLoad2(e->b, e->ptr, out, name);
}

static void emit_launch(rxj_emitter e) {
    LLVMValueRef is_recording = rxj_load_member(&e, e.i32, e.env, offsetof(rxj_env, is_recording));
    LLVMBasicBlockRef now = rxj_begin_if(&e, LLVMBuildIsNotNull(e.b, is_recording, ""), "queue");
    LLVMBuildRet(e.b, rxj_call_extern(&e, "rxj_rt_queue_kernel", e.i32,
                                      RXJ_VALUES(e.env, LLVMGetParam(e.function, 1))));
    rxj_position_at(&e, now);
    LLVMValueRef ready = ask_runtime(&e, "rxj_rt_prepare", "ready");
    LLVMBasicBlockRef done = rxj_begin_if(&e, LLVMBuildIsNotNull(e.b, ready, ""), "launch");
    rxj_call_cuda(&e, "cudaLaunchKernelExC",
                  rxj_load_member(&e, e.ptr, ready, offsetof(rxj_ready_launch, name)),
                  RXJ_VALUES(rxj_address(&e, ready, offsetof(rxj_ready_launch, config)),
                             rxj_load_member(&e, e.ptr, ready, offsetof(rxj_ready_launch, kernel)),
                             rxj_address(&e, ready, offsetof(rxj_ready_launch, arguments))));
    rxj_fall_through(&e, done);
    end(&e);
}

static void emit_submit(rxj_emitter e) {
    LLVMValueRef graph = ask_runtime(&e, "rxj_rt_graph", "graph");
    LLVMBasicBlockRef done = rxj_begin_if(&e, LLVMBuildIsNotNull(e.b, graph, ""), "launch");
    rxj_call_cuda(&e, "cudaGraphLaunch", NULL, RXJ_VALUES(graph, RXJ_ENV(&e, stream)));
    rxj_fall_through(&e, done);
    end(&e);
}

static void emit_wait(rxj_emitter e) {
    rxj_try(&e, rxj_call_extern(&e, "rxj_rt_require_host", e.i32, RXJ_VALUES(e.env)));
    rxj_try(&e, rxj_call_extern(&e, "relaxjit.submit", e.i32,
                                RXJ_VALUES(e.env, LLVMGetParam(e.function, 1))));
    LLVMValueRef code =
        rxj_call_extern(&e, "cudaStreamSynchronize", e.i32, RXJ_VALUES(RXJ_ENV(&e, stream)));
    rxj_try(&e, rxj_call_extern(&e, "rxj_rt_check_wait", e.i32, RXJ_VALUES(e.env, code)));
    end(&e);
}

void rxj_emit_cuda_support(rxj_unit *unit) {
    LLVMTypeRef site = LLVMInt64TypeInContext(unit->llvm);
    emit_launch(begin(unit, "relaxjit.launch", LLVMPointerTypeInContext(unit->llvm, 0)));
    emit_submit(begin(unit, "relaxjit.submit", site));
    emit_wait(begin(unit, "relaxjit.wait", site));
    rxj_emit_builtin_kernels(unit);
}

static void load_kernels(rxj_emitter *e, const char *ptx) {
    LLVMValueRef null = LLVMConstNull(e->ptr), none = rxj_i32(e, 0);
    rxj_call_cuda(e, "cudaLibraryLoadData", NULL,
                  RXJ_VALUES(rxj_address(e, e->env, offsetof(rxj_env, library)),
                             rxj_global_data(e, "ptx", ptx, strlen(ptx) + 1, 8), null, null, none,
                             null, null, none));
    LLVMValueRef library = RXJ_ENV(e, library), handles = RXJ_ENV(e, kernels);
    for (size_t i = 0; i < e->unit->device_kernels.count; i++) {
        LLVMValueRef name = rxj_global_text(e, e->unit->device_kernels.at[i]);
        rxj_call_cuda(e, "cudaLibraryGetKernel", name,
                      RXJ_VALUES(rxj_address(e, handles, i * sizeof(void *)), library, name));
    }
}

/* One block has the constants and then the arena, unless the host has given an arena. */
static void allocate(rxj_emitter *e) {
    int64_t constants = rxj_max(e->unit->constant_bytes, RXJ_ALIGNMENT),
            arena = e->unit->arena_bytes;
    LLVMValueRef given = RXJ_ENV(e, arena), is_given = LLVMBuildIsNotNull(e->b, given, "");
    LLVMValueRef bytes = LLVMBuildSelect(e->b, is_given, rxj_i64(e, constants),
                                         rxj_i64(e, constants + arena), "bytes");
    const char *subject =
        rxj_format(e->c, "the arena's %" PRId64 " bytes, and the constants", arena);
    rxj_call_cuda(e, "cudaMalloc", rxj_global_text(e, subject),
                  RXJ_VALUES(rxj_address(e, e->env, offsetof(rxj_env, block)), bytes));
    rxj_store_member(e, e->env, offsetof(rxj_env, arena),
                     LLVMBuildSelect(e->b, is_given, given,
                                     rxj_address(e, RXJ_ENV(e, block), (size_t)constants),
                                     "arena"));
}

static void copy_constants(rxj_emitter *e) {
    const rxj_unit *unit = e->unit;
    for (size_t i = 0; i < unit->constants.count; i++)
        rxj_call_cuda(e, "cudaMemcpyAsync", NULL,
                      RXJ_VALUES(rxj_constant_data(e, unit->constants.at[i]),
                                 rxj_host_constant(e, i),
                                 rxj_i64(e, rxj_tensor_bytes(unit->constants.at[i])),
                                 rxj_i32(e, RXJ_HOST_TO_DEVICE), RXJ_ENV(e, stream)));
}

void rxj_emit_cuda_setup(rxj_unit *unit, const char *ptx) {
    rxj_emitter e = begin(unit, "relaxjit.open", NULL);
    rxj_leave_unoptimised(e.function);
    load_kernels(&e, ptx);
    allocate(&e);
    copy_constants(&e);
    end(&e);
}
