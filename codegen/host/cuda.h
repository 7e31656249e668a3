/* Host code's part of the CUDA target. The host IR itself calls the CUDA runtime to allocate,
 * launch and wait, so a dump shows what will happen. runtime/cuda/abi.h has the protocol. */
#pragma once

#include "codegen/emitter.h"
#include "runtime/cuda/abi.h"

/* ---- Each module's own functions (cuda_support.c, nvptx/builtin_kernels.c) ---- */

/* Adds these, and the device functions that every module has. Each returns a status.
 *   relaxjit.launch(env, launch)   launches it, or queues it if the instance is recording
 *   relaxjit.submit(env, site)     launches the queue as one graph
 *   relaxjit.wait(env, site)       submits, waits, and reports a kernel's fault */
void rxj_emit_cuda_support(rxj_unit *unit);
void rxj_emit_builtin_kernels(rxj_unit *unit);

/* Calls a function of the CUDA runtime, and checks its code. `subject` may be NULL. */
void rxj_call_cuda(rxj_emitter *e, const char *function, LLVMValueRef subject, rxj_values args);

/* A pointer in the rxj_env. */
#define RXJ_ENV(e, member) rxj_load_member(e, (e)->ptr, (e)->env, offsetof(rxj_env, member))

/* ---- In host functions (cuda.c) ---- */

/* Emits a top-level nest of thread loops as a device function, and launches that. */
void rxj_emit_launch(rxj_emitter *e, rxj_kernel *kernel, rxj_stmt *nest);

/* Goes on when all that was launched is done. */
void rxj_emit_wait(rxj_emitter *e);

/* Launches what is queued, and does not wait. */
void rxj_emit_submit(rxj_emitter *e);

/* Around a call whose launches are to be one graph, where whole calls are not. */
void rxj_begin_region(rxj_emitter *e);
void rxj_end_region(rxj_emitter *e);

/* Host code's view of either target's memory. Reading gives an address on the host. */
LLVMValueRef rxj_read_data(rxj_emitter *e, LLVMValueRef data, int64_t bytes);
void rxj_write_int64(rxj_emitter *e, LLVMValueRef data, LLVMValueRef value);
LLVMValueRef rxj_constant_data(rxj_emitter *e, const DLTensor *constant);

/* Where the constant numbered `index` is on the host. */
LLVMValueRef rxj_host_constant(rxj_emitter *e, size_t index);

/* ---- In a kernel's own function (matmul.c) ---- */

LLVMValueRef rxj_emit_library_matmul(rxj_emitter *e, rxj_expr *call);
