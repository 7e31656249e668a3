/* What a built header's typed entry points call. */
#include "runtime/instance.h"
#include "runtime/loader.h"

#include <string.h>

typedef struct unfolding {
    const rxj_plain *next;
    rxj_value *spare; /* for the fields of tuples */
    DLDevice device;
    bool is_result;
} unfolding;

static void unfold(unfolding *u, rxj_value *out) {
    const rxj_plain *given = u->next++;
    size_t count = (size_t)given->count;
    void *data = given->written ? given->written : (void *)given->read;
    *out = (rxj_value){given->kind};
    if (given->kind == RXJ_TENSOR) {
        out->tensor = (DLTensor){data, u->device, given->count, given->dtype, given->sizes};
    } else if (given->kind == RXJ_TUPLE) {
        rxj_value *fields = u->spare;
        u->spare += count;
        *out = (rxj_value){RXJ_TUPLE, .tuple = {fields, count}};
        for (size_t i = 0; i < count; i++)
            unfold(u, &fields[i]);
    } else if (u->is_result) {
        out->kind = RXJ_NONE;
    } else if (given->kind == RXJ_SHAPE) {
        *out = (rxj_value){RXJ_SHAPE, .shape = {given->sizes, count}};
    } else if (given->kind == RXJ_NONE) {
        *out = *(const rxj_value *)data;
    } else {
        memcpy(&out->integer, data, sizeof out->integer);
    }
}

static size_t rank_of(const rxj_value *value) {
    return value->kind == RXJ_TENSOR  ? (size_t)value->tensor.ndim
           : value->kind == RXJ_SHAPE ? value->shape.rank
                                      : 0;
}

/* rxj_call_into has seen to the tuples, but a module may return other than it declares. */
static bool fits(const rxj_plain **next, const rxj_value *result) {
    const rxj_plain *wanted = (*next)++;
    if (wanted->kind != RXJ_TUPLE)
        return wanted->kind == RXJ_NONE ||
               (wanted->kind == result->kind && (size_t)wanted->count == rank_of(result));
    for (size_t i = 0; i < result->tuple.count; i++)
        if (!fits(next, &result->tuple.fields[i]))
            return false;
    return true;
}

static void hand_over(const rxj_plain **next, const rxj_value *result) {
    const rxj_plain *wanted = (*next)++;
    if (wanted->kind == RXJ_NONE)
        *(rxj_value *)wanted->written = rxj_value_retain(result);
    else if (wanted->kind == RXJ_INTEGER || wanted->kind == RXJ_REAL)
        memcpy(wanted->written, &result->integer, sizeof result->integer);
    else if (wanted->kind == RXJ_TUPLE)
        for (size_t i = 0; i < result->tuple.count; i++)
            hand_over(next, &result->tuple.fields[i]);
    else
        for (int32_t d = 0; d < wanted->count; d++)
            wanted->sizes[d] =
                (wanted->kind == RXJ_TENSOR ? result->tensor.shape : result->shape.dims)[d];
}

static rxj_status call(rxj_instance *instance, const rxj_function *function,
                       const rxj_plain *values, rxj_value *room) {
    size_t inputs = function->input_count;
    unfolding u = {values, room + inputs + 1, instance->env.device};
    for (size_t i = 0; i < inputs; i++)
        unfold(&u, &room[i]);
    const rxj_plain *to_check = u.next, *to_fill = u.next;
    u.is_result = true;
    unfold(&u, &room[inputs]);
    rxj_value result = {0};
    RXJ_TRY(rxj_call_into(instance, function, room, inputs, &room[inputs], &result));
    bool is_as_declared = fits(&to_check, &result);
    if (is_as_declared)
        hand_over(&to_fill, &result);
    rxj_value_release(&result);
    return is_as_declared ? NULL
                          : rxj_error(RXJ_ERROR_ARGUMENT,
                                      "%s: the result is not of its stated type", function->name);
}

rxj_status rxj_call_plain(rxj_instance *instance, const rxj_library *library, size_t entry,
                          const rxj_plain *values, size_t count) {
    rxj_object *room = NULL;
    RXJ_TRY(rxj_require_library(instance->executable, library));
    RXJ_TRY(rxj_pool_take(instance->pool, count * sizeof(rxj_value), &room));
    rxj_status status =
        call(instance, &instance->executable->entries[entry].function, values, room->payload);
    rxj_pool_give_back(room);
    return status;
}
