/* What only code for a GPU has. */
#pragma once

#include "codegen/emitter.h"

/* The widest access, in bytes. Shared and local buffers are aligned to it. */
enum { RXJ_WIDEST_ACCESS = 16 };

enum { RXJ_GLOBAL_SPACE = 1, RXJ_SHARED_SPACE = 3 };

/* ---- By LLVM's version (nvvm.c) ---- */

void rxj_emit_barrier(rxj_emitter *e);

/* A barrier that also tells whether `holds` in any thread of the block. */
LLVMValueRef rxj_emit_block_any(rxj_emitter *e, LLVMValueRef holds);

/* Promises that the function's blocks have at most so many threads, and asks that a
 * multiprocessor have room for so many of them. */
void rxj_set_launch_bounds(rxj_emitter *e, int64_t threads, int64_t blocks);

/* ---- Between threads (intrinsic.c) ---- */

/* `name` is what follows "llvm.nvvm.". */
LLVMValueRef rxj_call_nvvm(rxj_emitter *e, const char *name, rxj_values args);

/* A 32-bit one such as "tid.x", as an int64. */
LLVMValueRef rxj_special_register(rxj_emitter *e, const char *name);

/* Those with the trait RXJ_DEVICE. */
LLVMValueRef rxj_emit_device_intrinsic(rxj_emitter *e, rxj_expr *call);

/* ---- Tensor cores and copies (matrix.c) ---- */

void rxj_emit_matrix_call(rxj_emitter *e, rxj_expr *call);

/* ---- Memory (memory.c) ---- */

/* Gives each buffer that `body` allocates its memory. Returns the bytes of dynamic shared memory
 * that this takes, over the host's values. */
rxj_expr *rxj_allocate_on_device(rxj_emitter *e, rxj_stmts body);

/* The alignment that `element` is proved to have if its buffer's data has RXJ_WIDEST_ACCESS. */
unsigned rxj_vector_alignment(rxj_context *c, rxj_expr *element);

/* The arguments whose alignment would widen some access in `body`. */
rxj_vars rxj_args_to_align(rxj_emitter *e, rxj_stmts body);
