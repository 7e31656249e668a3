#include "results.h"

#include "elements.h"

#include <stdlib.h>

enum { SHOWN_VALUES = 8 };

/* What an array needs beyond the value that it borrows from. */
typedef struct label {
    char name[sizeof "out18446744073709551615"];
    int64_t length; /* the one dimension of a shape's array */
} label;

typedef struct arrays {
    DLTensor *at;
    label *labels;
    const char **names;
    size_t count;
} arrays;

static size_t count_leaves(const rxj_value *value) {
    if (value->kind != RXJ_TUPLE)
        return 1;
    size_t count = 0;
    for (size_t i = 0; i < value->tuple.count; i++)
        count += count_leaves(&value->tuple.fields[i]);
    return count;
}

static DLTensor view(const void *data, uint8_t code, int rank, int64_t *shape) {
    return (DLTensor){(void *)data, {kDLCPU, 0}, rank, {code, 64, 1}, shape};
}

static bool append_leaf(arrays *list, const rxj_value *value) {
    DLTensor *array = &list->at[list->count];
    label *own = &list->labels[list->count];
    snprintf(own->name, sizeof own->name, "out%zu", list->count);
    list->names[list->count++] = own->name;
    switch (value->kind) {
    case RXJ_TENSOR: *array = value->tensor; return true;
    case RXJ_INTEGER: *array = view(&value->integer, kDLInt, 0, &own->length); return true;
    case RXJ_REAL: *array = view(&value->real, kDLFloat, 0, &own->length); return true;
    case RXJ_SHAPE:
        own->length = (int64_t)value->shape.rank;
        *array = view(value->shape.dims, kDLInt, 1, &own->length);
        return true;
    default: return fail("the result %s is an object, such as a closure, not an array", own->name);
    }
}

static bool append(arrays *list, const rxj_value *value) {
    if (value->kind != RXJ_TUPLE)
        return value->kind == RXJ_NONE || append_leaf(list, value);
    for (size_t i = 0; i < value->tuple.count; i++)
        if (!append(list, &value->tuple.fields[i]))
            return false;
    return true;
}

/* The caller releases `*out` in any case. */
static bool flatten(const rxj_value *result, arrays *out) {
    size_t most = count_leaves(result);
    *out = (arrays){allocate(most, sizeof *out->at), allocate(most, sizeof *out->labels),
                    (const char **)allocate(most, sizeof *out->names)};
    return append(out, result);
}

static void release_arrays(arrays *list) {
    free(list->at);
    free(list->labels);
    free((void *)list->names);
}

static void print_array(const char *name, const DLTensor *array) {
    size_t count = element_count(array);
    printf("%s: ", name);
    print_tensor_type(stdout, array);
    fputs(" = [", stdout);
    for (size_t i = 0; i < count && i < SHOWN_VALUES; i++) {
        fputs(i ? ", " : "", stdout);
        print_element(array, i);
    }
    puts(count > SHOWN_VALUES ? ", ...]" : "]");
}

bool print_results(const rxj_value *result) {
    arrays list;
    bool ok = flatten(result, &list);
    for (size_t i = 0; ok && i < list.count; i++)
        print_array(list.names[i], &list.at[i]);
    release_arrays(&list);
    return ok;
}

bool write_results(const rxj_value *result, const char *path) {
    arrays list;
    bool ok = flatten(result, &list) &&
              succeeded(rxj_tensors_write(path, list.names, list.at, list.count));
    release_arrays(&list);
    return ok;
}
