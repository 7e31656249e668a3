#include "signature.h"

#include "elements.h"

#include <stdlib.h>

static size_t field_count(const rxj_parameter *parameter) {
    return parameter->kind == RXJ_TUPLE && parameter->count > 0 ? (size_t)parameter->count : 0;
}

static size_t count_with_fields(const rxj_parameter *const *parameters, size_t count) {
    size_t total = count;
    for (size_t i = 0; i < count; i++)
        total += count_with_fields(parameters[i]->fields, field_count(parameters[i]));
    return total;
}

static void append(signature *opened, const rxj_parameter *const *parameters, size_t count) {
    for (size_t i = 0; i < count; i++)
        opened->parameters[opened->count++] = parameters[i];
}

signature open_signature(const rxj_function *function) {
    size_t own = function->input_count + function->weight_count;
    size_t total = count_with_fields(function->parameters, own);
    signature opened = {function,
                        (const rxj_parameter **)allocate(total, sizeof *opened.parameters),
                        allocate(total, sizeof *opened.values)};
    append(&opened, function->parameters, own);
    for (size_t i = 0; i < opened.count; i++) {
        const rxj_parameter *parameter = opened.parameters[i];
        if (parameter->kind != RXJ_TUPLE)
            continue;
        opened.values[i] = (rxj_value){
            .kind = RXJ_TUPLE, .tuple = {&opened.values[opened.count], field_count(parameter)}};
        append(&opened, parameter->fields, field_count(parameter));
    }
    return opened;
}

void release_signature(signature *opened) {
    free((void *)opened->parameters);
    free(opened->values);
}

/* A tensor is passed as it is: the compiled code checks it on entry. */
static rxj_value value_of(const DLTensor *array, int32_t kind) {
    size_t count = element_count(array);
    bool is_int64 = array->dtype.code == kDLInt && array->dtype.bits == 64;
    if (kind == RXJ_TENSOR || kind == RXJ_NONE)
        return (rxj_value){.kind = RXJ_TENSOR, .tensor = *array};
    if (kind == RXJ_SHAPE && is_int64 && array->ndim == 1)
        return (rxj_value){.kind = kind, .shape = {element_at(array, 0), count}};
    if (kind == RXJ_INTEGER && count == 1 && !is_real(array->dtype))
        return (rxj_value){.kind = kind, .integer = load_integer(array, 0)};
    if (kind == RXJ_REAL && count == 1)
        return (rxj_value){.kind = kind, .real = load_real(array, 0)};
    return (rxj_value){0};
}

bool supply(signature *opened, size_t index, const DLTensor *array) {
    const rxj_parameter *parameter = opened->parameters[index];
    opened->values[index] = value_of(array, parameter->kind);
    if (opened->values[index].kind != RXJ_NONE)
        return true;
    fail("%s: the array for %s does not fit it", opened->function->name, parameter->name);
    note_expected(parameter);
    fputs("note: the array is ", stderr);
    print_tensor_type(stderr, array);
    fputc('\n', stderr);
    return false;
}

static void print_dims(const rxj_parameter *parameter) {
    if (!parameter->dims)
        return;
    fputs(" (", stderr);
    for (int i = 0; i < parameter->count; i++)
        fprintf(stderr, "%s%s", i ? ", " : "", parameter->dims[i].text);
    fputs(parameter->count == 1 ? ",)" : ")", stderr);
}

void note_expected(const rxj_parameter *parameter) {
    fprintf(stderr, "note: %s is ", parameter->name);
    switch (parameter->kind) {
    case RXJ_NONE: fputs("any value", stderr); break;
    case RXJ_INTEGER: fputs("an integer, given as an array of one integer", stderr); break;
    case RXJ_REAL: fputs("a real number, given as an array of one element", stderr); break;
    case RXJ_SHAPE:
        fputs("a shape", stderr);
        print_dims(parameter);
        fputs(", given as an int64 array of rank 1", stderr);
        break;
    case RXJ_TENSOR:
        fputs("a tensor", stderr);
        if (parameter->dtype.bits)
            fprintf(stderr, " of %s", rxj_dtype_name(parameter->dtype));
        print_dims(parameter);
        break;
    default: fputs("an object, which no file can hold", stderr);
    }
    fputc('\n', stderr);
}
