/* T.library_matmul, which offers a product to the runtime. Its arguments are:
 *
 *   the address of the workspace
 *   for the result, the left factor, the right one, the bias and the addend:
 *       the address of its first element, or 0; then its strides by batch, by row and by column
 *   batch, rows, columns, depth, the least work, whether it has a relu, whether TF32 is allowed
 *
 * False is always a right answer, since the kernel then does the work itself. So that is what any
 * call gives that is out of place or not of this form. */
#include "codegen/host/cuda.h"
#include "ir/arith.h"
#include "ir/walk.h"

enum { MATRIX_ARGUMENTS = 4, FIRST_NUMBER = 1 + RXJ_MATMUL_MATRICES * MATRIX_ARGUMENTS };

static rxj_expr *element_of(rxj_expr *call, size_t matrix) {
    return rxj_pointee(call->args.at[1 + matrix * MATRIX_ARGUMENTS]);
}

static bool is_host_index(rxj_expr *e) {
    return rxj_is_integer(e->dtype) && e->dtype.lanes == 1 && !rxj_contains(e, RXJ_LOAD);
}

/* In a flat tensor on the device. */
static bool is_flat_element(rxj_emitter *e, rxj_expr *element) {
    rxj_buffer *buffer = element ? element->buffer : NULL;
    return buffer && buffer->shape.count == 1 && !buffer->strides.count && !buffer->offset &&
           buffer->dtype.lanes == 1 && is_host_index(element->args.at[0]) &&
           rxj_get(&e->values, buffer->data) && !rxj_get(&e->unit->literals, buffer->data);
}

/* The factors have one dtype, and the others either that or float32. */
static bool has_library_dtypes(rxj_expr *call) {
    DLDataType factor = element_of(call, RXJ_MATMUL_LEFT)->dtype,
               result = element_of(call, RXJ_MATMUL_RESULT)->dtype;
    for (size_t i = RXJ_MATMUL_BIAS; i < RXJ_MATMUL_MATRICES; i++)
        if (element_of(call, i) && !rxj_dtype_equal(element_of(call, i)->dtype, result))
            return false;
    return rxj_is_float(factor) && (factor.bits == 16 || factor.bits == 32) &&
           rxj_dtype_equal(element_of(call, RXJ_MATMUL_RIGHT)->dtype, factor) &&
           (rxj_dtype_equal(result, factor) || rxj_dtype_equal(result, RXJ_FLOAT32));
}

static bool is_well_formed(rxj_emitter *e, rxj_expr *call) {
    for (size_t i = 1; i < call->args.count; i++) {
        rxj_expr *arg = call->args.at[i];
        bool is_address = i < FIRST_NUMBER && i % MATRIX_ARGUMENTS == 1,
             is_absent = i / MATRIX_ARGUMENTS >= RXJ_MATMUL_BIAS && rxj_is_int(arg, 0);
        if (is_address ? !is_absent && !is_flat_element(e, rxj_pointee(arg)) : !is_host_index(arg))
            return false;
    }
    rxj_expr *workspace = rxj_pointee(call->args.at[0]);
    return is_flat_element(e, workspace) && rxj_is_int(workspace->args.at[0], 0) &&
           has_library_dtypes(call);
}

/* An element that is out of range has no room. */
static void push_matrix(rxj_emitter *e, rxj_values *words, rxj_expr *element) {
    rxj_context *c = e->c;
    rxj_expr *first = rxj_cast(c, RXJ_INT64, element->args.at[0]), *zero = rxj_int(c, 0);
    rxj_expr *room = rxj_choose(c, RXJ_SELECT, rxj_binary(c, RXJ_LT, first, zero), zero,
                                rxj_sub(c, element->buffer->shape.at[0], first));
    LLVMValueRef index = rxj_emit_int64(e, first);
    RXJ_PUSH(c, *words,
             LLVMBuildGEP2(e->b, rxj_memory_type(e, element->dtype),
                           rxj_get(&e->values, element->buffer->data), &index, 1, ""));
    RXJ_PUSH(c, *words, rxj_emit_int64(e, room));
    RXJ_PUSH(c, *words, rxj_i64(e, element->dtype.code));
    RXJ_PUSH(c, *words, rxj_i64(e, element->dtype.bits));
}

/* The members of an rxj_matmul, in order. */
static rxj_values words_of(rxj_emitter *e, rxj_expr *call) {
    rxj_context *c = e->c;
    rxj_buffer *workspace = rxj_pointee(call->args.at[0])->buffer;
    rxj_values words = {0};
    RXJ_PUSH(c, words, rxj_get(&e->values, workspace->data));
    RXJ_PUSH(c, words,
             rxj_emit_int64(e, rxj_mul(c, workspace->shape.at[0],
                                       rxj_int(c, rxj_dtype_bytes(workspace->dtype)))));
    for (size_t i = 1; i < call->args.count; i++) {
        rxj_expr *arg = call->args.at[i];
        bool is_address = i < FIRST_NUMBER && i % MATRIX_ARGUMENTS == 1;
        size_t zeros = offsetof(rxj_matrix, strides) / sizeof(int64_t);
        if (!is_address)
            RXJ_PUSH(c, words, rxj_emit_int64(e, arg));
        else if (rxj_pointee(arg))
            push_matrix(e, &words, rxj_pointee(arg));
        else
            while (zeros--)
                RXJ_PUSH(c, words, rxj_i64(e, 0));
    }
    return words;
}

LLVMValueRef rxj_emit_library_matmul(rxj_emitter *e, rxj_expr *call) {
    if (!e->unit->device || !e->launcher || !e->launcher->is_disjoint || !is_well_formed(e, call))
        return LLVMConstNull(e->i1);
    rxj_values words = words_of(e, call);
    LLVMValueRef product = rxj_stack_bytes(e, sizeof(rxj_matmul), "product"),
                 is_taken = rxj_stack_array(e, e->i32, 1, "");
    for (size_t i = 0; i < words.count; i++)
        rxj_store_member(e, product, i * sizeof(int64_t), words.at[i]);
    rxj_try(e, rxj_call_extern(e, "rxj_rt_matmul", e->i32, RXJ_VALUES(e->env, product, is_taken)));
    return LLVMBuildIsNotNull(e->b, LLVMBuildLoad2(e->b, e->i32, is_taken, ""), "is_taken");
}
