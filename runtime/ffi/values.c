#include "runtime/ffi/values.h"

#include "runtime/executable.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_DEPTH = 100 }; /* a list can hold itself */

/* A result, or a field of one, that tvm-ffi holds. */
typedef struct loan {
    rxj_value value;
    rxj_executable *executable; /* of an opaque value */
    union {
        DLManagedTensor tensor;
        struct {
            void (*free_object)(void *); /* tvm-ffi looks for this before every object */
            rxj_ffi_object object;
        };
    };
} loan;

/* ---- Arguments ---- */

struct rxj_ffi_scratch {
    struct rxj_ffi_scratch *next;
    max_align_t bytes[];
};

void *rxj_ffi_allocate(rxj_ffi_exchange *x, size_t count, size_t size) {
    struct rxj_ffi_scratch *block = calloc(1, sizeof *block + count * size);
    if (!block)
        return NULL;
    block->next = x->scratch;
    x->scratch = block;
    return block->bytes;
}

void rxj_ffi_end_exchange(rxj_ffi_exchange *x) {
    for (struct rxj_ffi_scratch *block; (block = x->scratch); free(block))
        x->scratch = block->next;
}

static rxj_status import(rxj_ffi_exchange *x, const rxj_ffi_any *given,
                         const rxj_parameter *parameter, int depth, rxj_value *out);

static rxj_status import_dims(rxj_ffi_exchange *x, rxj_ffi_span items, rxj_value *out) {
    int64_t *dims = rxj_ffi_allocate(x, items.size, sizeof *dims);
    if (!dims)
        return rxj_out_of_memory();
    for (size_t i = 0; i < items.size; i++) {
        const rxj_ffi_any *item = (const rxj_ffi_any *)items.data + i;
        if (item->type != RXJ_FFI_INT)
            return rxj_error(RXJ_ERROR_ARGUMENT, "a shape must have only integers");
        dims[i] = item->integer;
    }
    *out = (rxj_value){RXJ_SHAPE, .shape = {dims, items.size}};
    return NULL;
}

static rxj_status import_fields(rxj_ffi_exchange *x, rxj_ffi_span items,
                                const rxj_parameter *parameter, int depth, rxj_value *out) {
    if (depth == MOST_DEPTH)
        return rxj_error(RXJ_ERROR_ARGUMENT, "a tuple is nested more deeply than the limit of %d",
                         MOST_DEPTH);
    rxj_value *fields = rxj_ffi_allocate(x, items.size, sizeof *fields);
    if (!fields)
        return rxj_out_of_memory();
    bool is_described = parameter && parameter->fields && (size_t)parameter->count == items.size;
    for (size_t i = 0; i < items.size; i++)
        RXJ_TRY(import(x, (const rxj_ffi_any *)items.data + i,
                       is_described ? parameter->fields[i] : NULL, depth + 1, &fields[i]));
    *out = (rxj_value){RXJ_TUPLE, .tuple = {fields, items.size}};
    return NULL;
}

static rxj_status import_opaque(const rxj_ffi_exchange *x, const rxj_ffi_any *given,
                                rxj_value *out) {
    if (given->type != x->ffi->our_type)
        return rxj_error(RXJ_ERROR_ARGUMENT,
                         "expected a tensor, a number, a string, a shape or a list, but found "
                         "tvm-ffi's type %d",
                         given->type);
    const loan *held = given->object->ours;
    if (held->executable != x->executable)
        return rxj_error(RXJ_ERROR_ARGUMENT, "the object is of another library");
    *out = held->value;
    return NULL;
}

static rxj_value text_value(const char *text) {
    return (rxj_value){RXJ_TEXT, .text = text};
}

static rxj_status import(rxj_ffi_exchange *x, const rxj_ffi_any *given,
                         const rxj_parameter *parameter, int depth, rxj_value *out) {
    int32_t wanted = parameter ? parameter->kind : RXJ_NONE;
    const rxj_ffi_object *object = given->object;
    switch (given->type) {
    case RXJ_FFI_NONE: *out = (rxj_value){0}; return NULL;
    case RXJ_FFI_INT:
    case RXJ_FFI_BOOL:
        *out = wanted == RXJ_REAL ? (rxj_value){RXJ_REAL, .real = (double)given->integer}
                                  : (rxj_value){RXJ_INTEGER, .integer = given->integer};
        return NULL;
    case RXJ_FFI_FLOAT: *out = (rxj_value){RXJ_REAL, .real = given->real}; return NULL;
    case RXJ_FFI_DTYPE: *out = text_value(rxj_dtype_name(given->dtype)); return NULL;
    case RXJ_FFI_RAW_STRING: *out = text_value(given->text); return NULL;
    case RXJ_FFI_SMALL_STRING: *out = text_value(given->small_text); return NULL;
    case RXJ_FFI_STRING: *out = text_value(object->span.data); return NULL;
    case RXJ_FFI_DLTENSOR: *out = (rxj_value){RXJ_TENSOR, .tensor = *given->tensor}; return NULL;
    case RXJ_FFI_TENSOR: *out = (rxj_value){RXJ_TENSOR, .tensor = object->tensor}; return NULL;
    case RXJ_FFI_SHAPE:
        *out = (rxj_value){RXJ_SHAPE, .shape = {object->span.data, object->span.size}};
        return NULL;
    case RXJ_FFI_ARRAY:
    case RXJ_FFI_LIST:
        return wanted == RXJ_SHAPE ? import_dims(x, object->span, out)
                                   : import_fields(x, object->span, parameter, depth, out);
    default: return import_opaque(x, given, out);
    }
}

rxj_status rxj_ffi_import(rxj_ffi_exchange *x, const rxj_ffi_any *given,
                          const rxj_parameter *parameter, rxj_value *out) {
    return import(x, given, parameter, 0, out);
}

/* ---- Results ---- */

/* With what we give them, tvm-ffi's constructors fail for nothing else. */
static rxj_status made(int failed) {
    return failed ? rxj_out_of_memory() : NULL;
}

static void end_loan(loan *held) {
    rxj_value_release(&held->value);
    rxj_executable_release(held->executable);
    held->executable = NULL;
}

static void delete_tensor(DLManagedTensor *tensor) {
    end_loan(tensor->manager_ctx);
    free(tensor->manager_ctx);
}

static void delete_object(void *self, int flags) {
    loan *held = ((rxj_ffi_object *)self)->ours;
    if (flags & RXJ_FFI_DESTROY)
        end_loan(held);
    if (flags & RXJ_FFI_FREE)
        free(held);
}

static rxj_status export_tensor(const rxj_ffi *ffi, const rxj_value *value, rxj_ffi_any *out) {
    loan *held = malloc(sizeof *held);
    if (!held)
        return rxj_out_of_memory();
    *held = (loan){rxj_value_retain(value), .tensor = {value->tensor, held, delete_tensor}};
    void *tensor = NULL;
    int failed = ffi->TensorFromDLPack(&held->tensor, 0, 0, &tensor);
    if (failed)
        delete_tensor(&held->tensor);
    else
        *out = (rxj_ffi_any){RXJ_FFI_TENSOR, .object = tensor};
    return made(failed);
}

static rxj_status export_opaque(const rxj_ffi_exchange *x, const rxj_value *value,
                                rxj_ffi_any *out) {
    loan *held = malloc(sizeof *held);
    if (!held)
        return rxj_out_of_memory();
    x->executable->references++;
    *held =
        (loan){rxj_value_retain(value), x->executable,
               .object = {RXJ_FFI_ONE_REFERENCE, x->ffi->our_type, 0, delete_object, .ours = held}};
    *out = (rxj_ffi_any){x->ffi->our_type, .object = &held->object};
    return NULL;
}

static rxj_status export_sequence(const rxj_ffi_exchange *x, const rxj_value *value,
                                  rxj_ffi_any *out) {
    bool is_shape = value->kind == RXJ_SHAPE;
    size_t count = is_shape ? value->shape.rank : value->tuple.count;
    rxj_ffi_any *items = calloc(count + 1, sizeof *items);
    if (!items)
        return rxj_out_of_memory();
    rxj_status status = NULL;
    for (size_t i = 0; !status && i < count; i++) {
        if (is_shape)
            items[i] = (rxj_ffi_any){RXJ_FFI_INT, .integer = value->shape.dims[i]};
        else
            status = rxj_ffi_export(x, &value->tuple.fields[i], &items[i]);
    }
    if (!status)
        status = made(x->ffi->FunctionCall(is_shape ? x->ffi->make_shape : x->ffi->make_array,
                                           items, (int32_t)count, out));
    for (size_t i = 0; i < count; i++)
        if (items[i].type >= RXJ_FFI_OBJECT)
            x->ffi->ObjectDecRef(items[i].object);
    free(items);
    return status;
}

rxj_status rxj_ffi_export(const rxj_ffi_exchange *x, const rxj_value *result, rxj_ffi_any *out) {
    *out = (rxj_ffi_any){RXJ_FFI_NONE};
    switch (result->kind) {
    case RXJ_NONE: return NULL;
    case RXJ_INTEGER: *out = (rxj_ffi_any){RXJ_FFI_INT, .integer = result->integer}; return NULL;
    case RXJ_REAL: *out = (rxj_ffi_any){RXJ_FFI_FLOAT, .real = result->real}; return NULL;
    case RXJ_TEXT:
        return made(
            x->ffi->StringFromByteArray(&(rxj_ffi_span){result->text, strlen(result->text)}, out));
    case RXJ_TENSOR: return export_tensor(x->ffi, result, out);
    case RXJ_SHAPE:
    case RXJ_TUPLE: return export_sequence(x, result, out);
    default: return export_opaque(x, result, out);
    }
}
