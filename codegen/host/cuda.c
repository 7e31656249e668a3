/* Launches, waits and the device's memory, as a host function sees them. */
#include "codegen/host/cuda.h"

#include "ir/arith.h"
#include "ir/nest.h"

static void call_support(rxj_emitter *e, const char *name, LLVMValueRef argument) {
    rxj_try(e, rxj_call_extern(e, name, e->i32, RXJ_VALUES(e->env, argument)));
}

/* Site 0 is the end of a call. */
static LLVMValueRef new_site(rxj_emitter *e) {
    return rxj_i64(e, ++e->unit->site_count);
}

void rxj_emit_submit(rxj_emitter *e) {
    call_support(e, "relaxjit.submit", new_site(e));
}

void rxj_emit_wait(rxj_emitter *e) {
    call_support(e, "relaxjit.wait", new_site(e));
}

static LLVMBasicBlockRef if_regions_are_graphs(rxj_emitter *e) {
    LLVMValueRef graphs = rxj_load_member(e, e->i32, e->env, offsetof(rxj_env, graphs));
    return rxj_begin_if(
        e, LLVMBuildICmp(e->b, LLVMIntEQ, graphs, rxj_i32(e, RXJ_GRAPH_REGIONS), ""), "region");
}

void rxj_begin_region(rxj_emitter *e) {
    LLVMBasicBlockRef after = if_regions_are_graphs(e);
    rxj_store_member(e, e->env, offsetof(rxj_env, is_recording), rxj_i32(e, true));
    rxj_fall_through(e, after);
}

void rxj_end_region(rxj_emitter *e) {
    LLVMBasicBlockRef after = if_regions_are_graphs(e);
    rxj_store_member(e, e->env, offsetof(rxj_env, is_recording), rxj_i32(e, false));
    rxj_emit_submit(e);
    rxj_fall_through(e, after);
}

/* No byte is left undefined, since launches are compared. */
static LLVMValueRef as_word(rxj_emitter *e, LLVMValueRef value) {
    LLVMTypeKind kind = LLVMGetTypeKind(LLVMTypeOf(value));
    if (kind == LLVMPointerTypeKind || kind == LLVMDoubleTypeKind)
        return value;
    if (kind == LLVMFloatTypeKind)
        value = LLVMBuildBitCast(e->b, value, e->i32, "");
    return LLVMBuildZExtOrBitCast(e->b, value, e->i64, "");
}

/* The words of an rxj_device_accesses, for a launch whose `inputs` these are. */
static rxj_values accesses_of(rxj_emitter *e, rxj_kernel *kernel, rxj_stmt *nest, rxj_vars inputs) {
    rxj_context *c = e->c;
    rxj_map written = rxj_written_data(c, rxj_one_stmt(c, nest)), buffers = {0};
    RXJ_EACH (param, kernel->params)
        if (param.buffer)
            rxj_put(c, &buffers, param.buffer->data, param.buffer);
    rxj_values words = {0};
    int64_t count = 0;
    RXJ_PUSH(c, words, NULL);
    RXJ_EACH (input, inputs) {
        rxj_buffer *buffer = rxj_get(&buffers, input);
        if (rxj_is_number(input->dtype))
            continue;
        if (!buffer) {
            words.count = 1;
            count = RXJ_TOUCHES_ANYTHING;
            break;
        }
        rxj_expr *bytes =
            rxj_mul(c, rxj_product(c, buffer->shape), rxj_int(c, rxj_dtype_bytes(buffer->dtype)));
        RXJ_PUSH(c, words, rxj_get(&e->values, input));
        RXJ_PUSH(c, words, rxj_emit_int64(e, bytes));
        RXJ_PUSH(c, words, rxj_i64(e, rxj_get(&written, input) != NULL));
        count++;
    }
    words.at[0] = rxj_i64(e, count);
    return words;
}

/* `sizes` are the extents and then the shared bytes. The fault word goes before `arguments`. */
static void launch(rxj_emitter *e, size_t kernel, rxj_values sizes, rxj_values arguments,
                   rxj_values accesses) {
    size_t count = arguments.count + 1, word = sizeof(uint64_t),
           end = sizeof(rxj_launch) + count * word;
    LLVMValueRef launch = rxj_stack_bytes(e, (int64_t)(end + accesses.count * word), "launch");
    for (size_t i = 0; i < accesses.count; i++)
        rxj_store_member(e, launch, end + i * word, accesses.at[i]);
    rxj_store_member(e, launch, offsetof(rxj_launch, kernel), rxj_i64(e, (int64_t)kernel));
    for (size_t i = 0; i < 6; i++)
        rxj_store_member(e, launch, offsetof(rxj_launch, extents) + i * word, sizes.at[i]);
    rxj_store_member(e, launch, offsetof(rxj_launch, shared_bytes), sizes.at[6]);
    rxj_store_member(e, launch, offsetof(rxj_launch, argument_count), rxj_i64(e, (int64_t)count));
    for (size_t i = 0; i < count; i++)
        rxj_store_member(e, launch, offsetof(rxj_launch, arguments) + i * word,
                         i ? as_word(e, arguments.at[i - 1]) : RXJ_ENV(e, fault));
    call_support(e, "relaxjit.launch", launch);
}

void rxj_emit_launch(rxj_emitter *e, rxj_kernel *kernel, rxj_stmt *nest) {
    LLVMBasicBlockRef here = LLVMGetInsertBlock(e->b);
    rxj_device_function made = rxj_emit_device_function(e, kernel, nest);
    LLVMPositionBuilderAtEnd(e->b, here);
    if (made.inputs.count >= RXJ_MOST_ARGUMENTS)
        rxj_fail(e->c, kernel->loc, "%s needs %zu arguments in one launch, but CUDA allows %d",
                 e->name, made.inputs.count, RXJ_MOST_ARGUMENTS - 1);
    rxj_values sizes = {0}, arguments = {0};
    for (size_t i = 0; i < RXJ_COUNT(made.extents); i++)
        RXJ_PUSH(e->c, sizes, rxj_emit_int64(e, made.extents[i]));
    RXJ_PUSH(e->c, sizes, rxj_emit_int64(e, made.shared_bytes));
    RXJ_EACH (input, made.inputs)
        RXJ_PUSH(e->c, arguments, rxj_get(&e->values, input));
    launch(e, made.index, sizes, arguments, accesses_of(e, kernel, nest, made.inputs));
}

LLVMValueRef rxj_read_data(rxj_emitter *e, LLVMValueRef data, int64_t bytes) {
    if (!e->unit->device || !bytes)
        return data;
    LLVMValueRef copy = rxj_stack_bytes(e, bytes, "fetched"), site = new_site(e);
    rxj_try(e, rxj_call_extern(e, "rxj_rt_require_host", e->i32, RXJ_VALUES(e->env)));
    call_support(e, "relaxjit.submit", site);
    rxj_call_cuda(e, "cudaMemcpyAsync", NULL,
                  RXJ_VALUES(copy, data, rxj_i64(e, bytes), rxj_i32(e, RXJ_DEVICE_TO_HOST),
                             RXJ_ENV(e, stream)));
    call_support(e, "relaxjit.wait", site);
    return copy;
}

/* By a kernel, which can be part of the call's graph. */
void rxj_write_int64(rxj_emitter *e, LLVMValueRef data, LLVMValueRef value) {
    LLVMValueRef one = rxj_i64(e, 1);
    if (e->unit->device)
        launch(e, RXJ_STORE_KERNEL, RXJ_VALUES(one, one, one, one, one, one, rxj_i64(e, 0)),
               RXJ_VALUES(data, value), RXJ_VALUES(one, data, rxj_i64(e, sizeof(int64_t)), one));
    else
        LLVMBuildStore(e->b, value, data);
}

LLVMValueRef rxj_host_constant(rxj_emitter *e, size_t index) {
    return rxj_load_member(e, e->ptr, RXJ_ENV(e, constants), index * sizeof(void *));
}

typedef struct constant_place {
    size_t index;
    int64_t device_offset;
} constant_place;

LLVMValueRef rxj_constant_data(rxj_emitter *e, const DLTensor *constant) {
    rxj_unit *unit = e->unit;
    const constant_place *place = rxj_get(&unit->constant_places, constant);
    if (!place) {
        place = RXJ_NEW(e->c, constant_place, unit->constants.count, unit->constant_bytes);
        rxj_put(e->c, &unit->constant_places, constant, place);
        RXJ_PUSH(e->c, unit->constants, constant);
        unit->constant_bytes += rxj_round_up(rxj_tensor_bytes(constant), RXJ_ALIGNMENT);
    }
    return unit->device ? rxj_address(e, RXJ_ENV(e, block), (size_t)place->device_offset)
                        : rxj_host_constant(e, place->index);
}
