/* Each state of each layer is a tensor [sequence][history][...], whose history is a ring. The
 * module's kernels read a sequence's current entry and write its next, which becomes the current
 * one when the pass ends. */
#include "runtime/packed/rnn_state.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { LAYERS, SEQUENCES, HISTORY, GETTERS, SETTERS, INITIAL_VALUES };

typedef struct sequence {
    bool is_used;
    int64_t id, length;
    int64_t current;  /* in the ring */
    int64_t undoable; /* how many of its latest tokens have an entry before them */
    int64_t appended; /* by the pass in progress */
} sequence;

typedef struct rnn_state {
    rxj_state state;
    const rxj_value *args;
    int64_t layers, states, capacity, history;
    rxj_value *tensors; /* by layer and state */
    sequence *sequences;
    int64_t batch_size; /* 0 outside a pass */
    int32_t *staged;    /* the batch's sequences, and then their current entries */
    rxj_value indices;
} rnn_state;

static void release_rnn(rxj_state *state) {
    rnn_state *rnn = (rnn_state *)state;
    for (int64_t i = 0; rnn->tensors && i < rnn->layers * rnn->states; i++)
        rxj_value_release(&rnn->tensors[i]);
    rxj_value_release(&rnn->indices);
    free(rnn->tensors);
    free(rnn->sequences);
    free(rnn->staged);
}

static const rxj_value *initial_value(const rnn_state *rnn, int64_t tensor) {
    return &rnn->args[INITIAL_VALUES].tuple.fields[tensor % rnn->states];
}

static rxj_status make_tensor(rxj_instance *instance, rnn_state *rnn, int64_t index) {
    const rxj_value *like = initial_value(rnn, index);
    if (like->kind != RXJ_TENSOR || like->tensor.ndim > RXJ_MAX_RANK - 2)
        return rxj_error(RXJ_ERROR_ARGUMENT,
                         "an initial value must be a tensor of up to %d dimensions",
                         RXJ_MAX_RANK - 2);
    int64_t shape[RXJ_MAX_RANK] = {rnn->capacity, rnn->history};
    memcpy(shape + 2, like->tensor.shape, (size_t)like->tensor.ndim * sizeof *shape);
    return rxj_tensor_create(instance, like->tensor.dtype, shape, like->tensor.ndim + 2,
                             &rnn->tensors[index]);
}

static rxj_status fill(const rxj_state_call *call) {
    rnn_state *rnn = call->state;
    const rxj_value *args = rnn->args = call->args;
    for (size_t i = LAYERS; i <= HISTORY; i++)
        if (args[i].integer < 1 || args[i].integer > INT32_MAX)
            return rxj_error(RXJ_ERROR_ARGUMENT, "argument %zu must be from 1 to %d, not %" PRId64,
                             i, INT32_MAX, args[i].integer);
    size_t states = args[INITIAL_VALUES].tuple.count;
    if (!states || args[GETTERS].tuple.count != states || args[SETTERS].tuple.count != states)
        return rxj_error(RXJ_ERROR_ARGUMENT,
                         "each state needs a getter, a setter and an initial value");
    rnn->layers = args[LAYERS].integer;
    rnn->states = (int64_t)states;
    rnn->capacity = args[SEQUENCES].integer;
    rnn->history = args[HISTORY].integer;
    rnn->tensors = calloc((size_t)rnn->layers, states * sizeof *rnn->tensors);
    rnn->sequences = calloc((size_t)rnn->capacity, sizeof *rnn->sequences);
    rnn->staged = calloc((size_t)rnn->capacity, 2 * sizeof *rnn->staged);
    if (!rnn->tensors || !rnn->sequences || !rnn->staged)
        return rxj_out_of_memory();
    for (int64_t i = 0; i < rnn->layers * rnn->states; i++)
        RXJ_TRY(make_tensor(call->instance, rnn, i));
    return NULL;
}

rxj_status rxj_rnn_create(void *unused, rxj_instance *instance, const rxj_value *args,
                          size_t count) {
    (void)unused;
    return rxj_create_state(instance, (rxj_state){RXJ_RNN_STATE, release_rnn}, sizeof(rnn_state),
                            fill, args, count);
}

/* ---- Sequences ---- */

static sequence *look_up(const rnn_state *rnn, int64_t id) {
    for (sequence *s = rnn->sequences; s < rnn->sequences + rnn->capacity; s++)
        if (s->is_used && s->id == id)
            return s;
    return NULL;
}

static rxj_status find(const rnn_state *rnn, int64_t id, sequence **out) {
    *out = look_up(rnn, id);
    return *out ? NULL : rxj_error(RXJ_ERROR_ARGUMENT, "the state has no sequence %" PRId64, id);
}

static rxj_status find_room(const rnn_state *rnn, int64_t id, sequence **out) {
    if (look_up(rnn, id))
        return rxj_error(RXJ_ERROR_ARGUMENT, "the state has a sequence %" PRId64 " already", id);
    for (*out = rnn->sequences; *out < rnn->sequences + rnn->capacity; ++*out)
        if (!(*out)->is_used)
            return NULL;
    return rxj_error(RXJ_ERROR_MEMORY,
                     "the state is full: it has room for %" PRId64 " sequences; remove one",
                     rnn->capacity);
}

static DLTensor entry_of(const rnn_state *rnn, int64_t tensor, const sequence *s, int64_t step) {
    DLTensor entry = initial_value(rnn, tensor)->tensor;
    entry.data = rnn->tensors[tensor].tensor.data;
    entry.byte_offset =
        (uint64_t)(((s - rnn->sequences) * rnn->history + step) * rxj_tensor_bytes(&entry));
    return entry;
}

static rxj_status set_entry(const rxj_state_call *call, int64_t tensor, const sequence *s,
                            int64_t step, DLTensor from) {
    DLTensor to = entry_of(call->state, tensor, s, step);
    return rxj_copy_data(call->instance, rxj_tensor_data(&to), to.device, &from);
}

/* A pass that has not ended leaves each sequence at its current entry. Its next may be written. */
static void abandon_pass(rnn_state *rnn) {
    for (int64_t i = 0; i < rnn->batch_size; i++) {
        sequence *s = &rnn->sequences[rnn->staged[i]];
        s->undoable = rxj_max(rxj_min(s->undoable, rnn->history - 2), 0);
    }
    rnn->batch_size = 0;
}

rxj_status rxj_rnn_clear(const rxj_state_call *call) {
    rnn_state *rnn = call->state;
    abandon_pass(rnn);
    memset(rnn->sequences, 0, (size_t)rnn->capacity * sizeof *rnn->sequences);
    return NULL;
}

rxj_status rxj_rnn_add(const rxj_state_call *call) {
    rnn_state *rnn = call->state;
    sequence *s = NULL;
    RXJ_TRY(find_room(rnn, call->args[0].integer, &s));
    for (int64_t i = 0; i < rnn->layers * rnn->states; i++)
        RXJ_TRY(set_entry(call, i, s, 0, initial_value(rnn, i)->tensor));
    RXJ_TRY(rxj_wait(call->instance));
    *s = (sequence){true, call->args[0].integer};
    return NULL;
}

rxj_status rxj_rnn_remove(const rxj_state_call *call) {
    sequence *s = NULL;
    RXJ_TRY(find(call->state, call->args[0].integer, &s));
    abandon_pass(call->state);
    s->is_used = false;
    return NULL;
}

static rxj_status go_back(const rnn_state *rnn, sequence *s, int64_t count) {
    if (count < 0 || count > s->undoable)
        return rxj_error(RXJ_ERROR_ARGUMENT,
                         "the history of sequence %" PRId64 " reaches back %" PRId64
                         " tokens, not %" PRId64,
                         s->id, s->undoable, count);
    s->length -= count;
    s->undoable -= count;
    s->current = (s->current - count + rnn->history) % rnn->history;
    return NULL;
}

/* The parent, the child, and how many tokens that gets: all, for -1. */
rxj_status rxj_rnn_fork(const rxj_state_call *call) {
    rnn_state *rnn = call->state;
    sequence *parent = NULL, *room = NULL;
    RXJ_TRY(find(rnn, call->args[0].integer, &parent));
    RXJ_TRY(find_room(rnn, call->args[1].integer, &room));
    abandon_pass(rnn);
    sequence child = *parent;
    int64_t length = call->args[2].integer;
    RXJ_TRY(go_back(rnn, &child, length == -1 ? 0 : child.length - rxj_max(length, -1)));
    for (int64_t i = 0; i < rnn->layers * rnn->states; i++)
        for (int64_t back = 0; back <= child.undoable; back++) {
            int64_t step = (child.current - back + rnn->history) % rnn->history;
            RXJ_TRY(set_entry(call, i, room, step, entry_of(rnn, i, parent, step)));
        }
    RXJ_TRY(rxj_wait(call->instance));
    child.id = call->args[1].integer;
    *room = child;
    return NULL;
}

rxj_status rxj_rnn_pop(const rxj_state_call *call) {
    sequence *s = NULL;
    RXJ_TRY(find(call->state, call->args[0].integer, &s));
    abandon_pass(call->state);
    return go_back(call->state, s, call->args[1].integer);
}

/* ---- Forward passes ---- */

static rxj_status require_chains(const rxj_value *lengths, const rxj_value *parents) {
    size_t node = 0;
    bool is_chain = true;
    for (size_t i = 0; i < lengths->shape.rank; i++)
        for (int64_t depth = 0; is_chain && depth < lengths->shape.dims[i]; depth++, node++)
            is_chain = node < parents->shape.rank && parents->shape.dims[node] == depth - 1;
    return is_chain && node == parents->shape.rank
               ? NULL
               : rxj_error(RXJ_ERROR_ARGUMENT, "an RNN's token trees must be chains of its tokens");
}

rxj_status rxj_rnn_begin(const rxj_state_call *call) {
    rnn_state *rnn = call->state;
    const int64_t *ids = call->args[0].shape.dims, *lengths = call->args[1].shape.dims;
    int64_t count = (int64_t)call->args[0].shape.rank;
    abandon_pass(rnn);
    RXJ_TRY(rxj_require_one_each(&call->args[0], &call->args[1], "lengths"));
    if (count < 1 || count > rnn->capacity)
        return rxj_error(RXJ_ERROR_ARGUMENT, "a pass has from 1 to %" PRId64 " sequences",
                         rnn->capacity);
    if (call->count > 2 && call->args[2].kind == RXJ_SHAPE)
        RXJ_TRY(require_chains(&call->args[1], &call->args[2]));
    for (int64_t i = 0; i < count; i++) {
        sequence *s = NULL;
        RXJ_TRY(find(rnn, ids[i], &s));
        for (int64_t j = 0; j < i; j++)
            if (ids[j] == ids[i])
                return rxj_error(RXJ_ERROR_ARGUMENT, "sequence %" PRId64 " is in the batch twice",
                                 ids[i]);
        if (lengths[i] < 1 || lengths[i] > INT32_MAX)
            return rxj_error(RXJ_ERROR_ARGUMENT,
                             "sequence %" PRId64 " cannot append %" PRId64 " tokens", ids[i],
                             lengths[i]);
        s->appended = lengths[i];
        rnn->staged[i] = (int32_t)(s - rnn->sequences);
        rnn->staged[count + i] = (int32_t)s->current;
    }
    RXJ_TRY(rxj_upload_indices(call->instance, rnn->staged, 2 * count, &rnn->indices));
    rnn->batch_size = count;
    return NULL;
}

/* No state is kept from inside a prompt, so it cannot be undone token by token. */
rxj_status rxj_rnn_end(const rxj_state_call *call) {
    rnn_state *rnn = call->state;
    for (int64_t i = 0; i < rnn->batch_size; i++) {
        sequence *s = &rnn->sequences[rnn->staged[i]];
        s->length += s->appended;
        s->undoable = s->appended > 1 ? 0 : rxj_min(s->undoable + 1, rnn->history - 1);
        s->current = (s->current + 1) % rnn->history;
    }
    rnn->batch_size = 0;
    return NULL;
}

/* From the first two arguments: a layer, and one of its states. */
static rxj_status find_tensor(const rxj_state_call *call, int64_t *out) {
    const rnn_state *rnn = call->state;
    int64_t layer = call->args[0].integer, state = call->args[1].integer;
    if (layer < 0 || layer >= rnn->layers || state < 0 || state >= rnn->states)
        return rxj_error(RXJ_ERROR_ARGUMENT, "there is no state %" PRId64 " in a layer %" PRId64,
                         state, layer);
    *out = layer * rnn->states + state;
    return NULL;
}

static rxj_status transfer(const rxj_state_call *call, size_t kernels) {
    const rnn_state *rnn = call->state;
    int64_t tensor = 0, count = rnn->batch_size;
    RXJ_TRY(find_tensor(call, &tensor));
    if (!count)
        return rxj_error(RXJ_ERROR_ARGUMENT,
                         "no forward pass is in progress; call kv_state_begin_forward first");
    return rxj_run_kernel(call->instance, "this state",
                          &rnn->args[kernels].tuple.fields[tensor % rnn->states],
                          RXJ_ARGUMENTS(rnn->tensors[tensor], rxj_view(&rnn->indices, 0, &count, 1),
                                        rxj_view(&rnn->indices, count, &count, 1), call->args[2]));
}

rxj_status rxj_rnn_get(const rxj_state_call *call) {
    return transfer(call, GETTERS);
}

rxj_status rxj_rnn_set(const rxj_state_call *call) {
    RXJ_TRY(transfer(call, SETTERS));
    return rxj_return(call->instance, &call->args[-1]);
}

rxj_status rxj_rnn_read(const rxj_state_call *call) {
    int64_t tensor = 0;
    sequence *s = NULL;
    RXJ_TRY(find_tensor(call, &tensor));
    RXJ_TRY(find(call->state, call->args[2].integer, &s));
    DLTensor entry = entry_of(call->state, tensor, s, s->current);
    return rxj_return_copy(call->instance, &entry);
}
