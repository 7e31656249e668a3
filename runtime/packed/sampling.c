#include "runtime/packed/sampling.h"

#include "runtime/packed/samplers.h"
#include "runtime/packed/state.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

/* Below this temperature the likeliest token is taken. */
static const double coldest = 1e-6;

/* Tokens less likely than the nucleus over this are looked at only if the others do not fill it. */
static const double rarity = 1024;

/* ---- Arguments ---- */

/* Three tensors at most, and scratch. */
typedef struct job {
    rxj_instance *instance;
    const rxj_value *args;
    rxj_value blocks[4];
    size_t block_count;
    rxj_value helped; /* what a helper gave */
} job;

static rxj_status allocate(job *j, int64_t bytes, void **out) {
    RXJ_TRY(rxj_storage_create(j->instance, RXJ_CPU, bytes, &j->blocks[j->block_count]));
    *out = j->blocks[j->block_count++].tensor.data;
    return NULL;
}

typedef struct rows {
    union {
        void *data;
        float *reals;
        const int32_t *integers;
    };
    int64_t count, size;
    const rxj_value *given;
} rows;

static rxj_status rows_at(const job *j, size_t index, DLDataType dtype, rows *out) {
    const DLTensor *tensor = &j->args[index].tensor;
    if (!rxj_dtype_equal(tensor->dtype, dtype) || !tensor->ndim)
        return rxj_error(RXJ_ERROR_ARGUMENT, "argument %zu: expected rows of %s, found %s%s", index,
                         rxj_dtype_name(dtype), tensor->ndim ? "" : "a scalar of ",
                         rxj_dtype_name(tensor->dtype));
    *out = (rows){{rxj_tensor_data(tensor)}, 1, tensor->shape[tensor->ndim - 1], &j->args[index]};
    for (int d = 0; d < tensor->ndim - 1; d++)
        out->count *= tensor->shape[d];
    return NULL;
}

static rxj_status row_at(const job *j, size_t index, DLDataType dtype, rows *out) {
    RXJ_TRY(rows_at(j, index, dtype, out));
    return out->count == 1
               ? NULL
               : rxj_error(RXJ_ERROR_ARGUMENT, "argument %zu: expected one row, found %" PRId64,
                           index, out->count);
}

/* ---- On a GPU ---- */

/* NULL if the code has none, or there are no tokens. The work is then the host's. */
static rxj_native *helper_for(const job *j, const char *name, rows values) {
    const rxj_executable *executable = j->instance->executable;
    const rxj_entry *helpers = executable->entries + executable->entry_count;
    for (size_t i = 0; values.size && i < executable->helper_count; i++)
        if (strcmp(helpers[i].function.name, name) == 0)
            return helpers[i].call;
    return NULL;
}

/* It borrows its shape from `row`. */
static rxj_value as_vector(const rows *row) {
    return rxj_view(row->given, 0, &row->size, 1);
}

/* When the host calls a builtin, no call has started the queue. */
static rxj_status run_helper(job *j, rxj_native *helper, const rxj_value *args, size_t count) {
    rxj_env *env = &j->instance->env;
    env->is_recording |= env->graphs == RXJ_GRAPH_CALLS;
    return rxj_outcome(j->instance, helper(env, args, (int64_t)count, &j->helped));
}

/* Returns the helper's token from the builtin. Without one, the host's own work says why. */
static rxj_status draw_on_gpu(job *j, rxj_native *helper, const rxj_value *args, size_t count,
                              bool *is_drawn) {
    rxj_value token = rxj_integer_value(-1);
    if (helper) {
        RXJ_TRY(run_helper(j, helper, args, count));
        RXJ_TRY(rxj_copy_data(j->instance, &token.integer, RXJ_CPU, &j->helped.tensor));
        RXJ_TRY(rxj_wait(j->instance));
    }
    *is_drawn = token.integer >= 0;
    return *is_drawn ? rxj_return(j->instance, &token) : NULL;
}

/* ---- On the host ---- */

static rxj_status fetch(job *j, rows *r) {
    const DLTensor *tensor = &r->given->tensor;
    if (rxj_is_on(tensor, RXJ_CPU))
        return NULL;
    RXJ_TRY(allocate(j, rxj_tensor_bytes(tensor), &r->data));
    RXJ_TRY(rxj_copy_data(j->instance, r->data, RXJ_CPU, tensor));
    return rxj_wait(j->instance);
}

/* Puts the first argument's changed copy back. */
static rxj_status write_back(job *j, void *data) {
    DLTensor copy = j->args[0].tensor;
    char *home = rxj_tensor_data(&copy);
    if (data == home)
        return NULL;
    copy = (DLTensor){data, RXJ_CPU, copy.ndim, copy.dtype, copy.shape};
    RXJ_TRY(rxj_copy_data(j->instance, home, j->instance->env.device, &copy));
    return rxj_wait(j->instance);
}

static rxj_status run(rxj_status (*work)(job *), rxj_instance *instance, const rxj_value *args) {
    job j = {instance, args};
    rxj_status status = work(&j);
    for (size_t i = 0; i < j.block_count; i++)
        rxj_value_release(&j.blocks[i]);
    rxj_value_release(&j.helped);
    return status;
}

/* ---- Softmax ---- */

static rxj_status find_likeliest(const float *row, int64_t size, int64_t *out) {
    *out = 0;
    for (int64_t i = 0; i < size; i++) {
        if (isnan(row[i]))
            return rxj_error(RXJ_ERROR_ARGUMENT, "the value for token %" PRId64 " is NaN", i);
        *out = row[i] > row[*out] ? i : *out;
    }
    return size && row[*out] > -INFINITY ? NULL
                                         : rxj_error(RXJ_ERROR_ARGUMENT, "no token is possible");
}

static float scale_for(double temperature) {
    return (float)(1 / fmax(temperature, coldest));
}

/* `out` may be `logits`, whose largest is `top`. */
static void softmax(const float *logits, int64_t size, float top, double temperature, float *out) {
    float scale = scale_for(temperature);
    double total = 0;
    for (int64_t i = 0; i < size; i++) {
        out[i] = logits[i] == top ? 1 : expf((logits[i] - top) * scale);
        total += (double)out[i];
    }
    for (int64_t i = 0; i < size; i++)
        out[i] = (float)((double)out[i] / total);
}

static rxj_status require_within(const char *what, double value, double most) {
    return value >= 0 && value <= most
               ? NULL
               : rxj_error(RXJ_ERROR_ARGUMENT, "%s must be from 0 to %g, not %g", what, most,
                           value);
}

static rxj_status softmax_in_place(job *j) {
    double temperature = rxj_real_of(&j->args[1]);
    rows logits;
    int64_t best = 0;
    RXJ_TRY(require_within("the temperature", temperature, (double)INFINITY));
    RXJ_TRY(row_at(j, 0, RXJ_REAL_DTYPE, &logits));
    rxj_native *helper = helper_for(j, RXJ_SOFTMAX, logits);
    if (helper)
        return run_helper(
            j, helper,
            RXJ_ARGUMENTS(as_vector(&logits), rxj_real_value((double)scale_for(temperature))));
    RXJ_TRY(fetch(j, &logits));
    RXJ_TRY(find_likeliest(logits.reals, logits.size, &best));
    softmax(logits.reals, logits.size, logits.reals[best], temperature, logits.reals);
    return write_back(j, logits.data);
}

/* ---- The nucleus ---- */

typedef struct candidate {
    float probability;
    int64_t token;
} candidate;

static bool comes_before(candidate a, candidate b) {
    return a.probability > b.probability || (a.probability == b.probability && a.token < b.token);
}

static void sift_down(candidate *heap, int64_t count, int64_t at) {
    candidate moved = heap[at];
    for (int64_t child = 2 * at + 1; child < count; at = child, child = 2 * at + 1) {
        child += child + 1 < count && comes_before(heap[child + 1], heap[child]);
        if (!comes_before(heap[child], moved))
            break;
        heap[at] = heap[child];
    }
    heap[at] = moved;
}

/* The likeliest tokens that make up `top_p`, among those above `least`; at least one of them. */
typedef struct nucleus {
    const candidate *last, *first; /* the likeliest is at the highest address */
    double mass;
} nucleus;

static nucleus find_nucleus(rows p, double top_p, float least, candidate *heap) {
    int64_t count = 0;
    for (int64_t i = 0; i < p.size; i++)
        if (p.reals[i] > least)
            heap[count++] = (candidate){p.reals[i], i};
    for (int64_t i = count / 2 - 1; i >= 0; i--)
        sift_down(heap, count, i);
    nucleus n = {heap + count, heap + count};
    while (count && (n.mass < top_p || n.last == n.first)) {
        candidate best = heap[0];
        heap[0] = heap[--count];
        sift_down(heap, count, 0);
        heap[count] = best;
        n.last--;
        n.mass += (double)best.probability;
    }
    return n;
}

/* The nucleus's mass, and a uniform sample. */
typedef struct draw {
    double top_p, uniform;
} draw;

static rxj_status draw_at(const job *j, size_t first, draw *out) {
    *out = (draw){rxj_real_of(&j->args[first]), rxj_real_of(&j->args[first + 1])};
    RXJ_TRY(require_within("top_p", out->top_p, (double)INFINITY));
    return require_within("the uniform sample", out->uniform, 1);
}

static rxj_status sample_nucleus(job *j, rows p, draw d) {
    double top_p = d.top_p;
    void *heap = NULL;
    RXJ_TRY(allocate(j, p.size * (int64_t)sizeof(candidate), &heap));
    nucleus n = find_nucleus(p, top_p, top_p < 1 ? (float)(top_p / rarity) : 0, heap);
    if (n.mass < top_p && top_p < 1)
        n = find_nucleus(p, top_p, 0, heap);
    if (n.last == n.first)
        return rxj_error(RXJ_ERROR_ARGUMENT, "no token is possible");
    const candidate *chosen = n.first - 1;
    for (double left = d.uniform * n.mass; chosen > n.last; chosen--) {
        left -= (double)chosen->probability;
        if (left < 0)
            break;
    }
    rxj_value token = rxj_integer_value(chosen->token);
    return rxj_return(j->instance, &token);
}

static rxj_status sample_from_probabilities(job *j) {
    rows p;
    draw d;
    bool is_drawn = false;
    RXJ_TRY(row_at(j, 0, RXJ_REAL_DTYPE, &p));
    RXJ_TRY(draw_at(j, 1, &d));
    RXJ_TRY(draw_on_gpu(
        j, helper_for(j, RXJ_SAMPLE_NUCLEUS, p),
        RXJ_ARGUMENTS(as_vector(&p), rxj_real_value(d.top_p), rxj_real_value(d.uniform)),
        &is_drawn));
    if (is_drawn)
        return NULL;
    RXJ_TRY(fetch(j, &p));
    RXJ_TRY(find_likeliest(p.reals, p.size, &(int64_t){0}));
    return sample_nucleus(j, p, d);
}

static rxj_status take_likeliest(job *j, rows logits) {
    rxj_value best = rxj_integer_value(0);
    bool is_drawn = false;
    RXJ_TRY(draw_on_gpu(j, helper_for(j, RXJ_LIKELIEST, logits), RXJ_ARGUMENTS(as_vector(&logits)),
                        &is_drawn));
    if (is_drawn)
        return NULL;
    RXJ_TRY(fetch(j, &logits));
    RXJ_TRY(find_likeliest(logits.reals, logits.size, &best.integer));
    return rxj_return(j->instance, &best);
}

static rxj_status sample_from_logits(job *j) {
    double temperature = rxj_real_of(&j->args[1]);
    rows logits;
    draw d;
    bool is_drawn = false;
    int64_t best = 0;
    RXJ_TRY(require_within("the temperature", temperature, (double)INFINITY));
    RXJ_TRY(row_at(j, 0, RXJ_REAL_DTYPE, &logits));
    if (temperature < coldest)
        return take_likeliest(j, logits);
    RXJ_TRY(draw_at(j, 2, &d));
    RXJ_TRY(draw_on_gpu(j, helper_for(j, RXJ_SAMPLE_LOGITS, logits),
                        RXJ_ARGUMENTS(as_vector(&logits),
                                      rxj_real_value((double)scale_for(temperature)),
                                      rxj_real_value(d.top_p), rxj_real_value(d.uniform)),
                        &is_drawn));
    if (is_drawn)
        return NULL;
    RXJ_TRY(fetch(j, &logits));
    RXJ_TRY(find_likeliest(logits.reals, logits.size, &best));
    rows p = logits;
    RXJ_TRY(allocate(j, p.size * (int64_t)sizeof(float), &p.data));
    softmax(logits.reals, p.size, logits.reals[best], temperature, p.reals);
    return sample_nucleus(j, p, d);
}

/* The first token at which the running sum passes the sample; else the last that is possible. */
static int64_t sample_in_order(const float *p, int64_t size, float uniform) {
    int64_t token = size - 1;
    double sum = 0;
    for (int64_t i = 0; i < size && sum <= (double)uniform; i++) {
        token = p[i] > 0 ? i : token;
        sum += (double)p[i];
    }
    return token;
}

static rxj_status sample_rows_on_host(job *j, rows p, rows uniform) {
    RXJ_TRY(fetch(j, &p));
    RXJ_TRY(fetch(j, &uniform));
    DLTensor tokens = {NULL, RXJ_CPU, 2, {kDLInt, 64, 1}, (int64_t[]){p.count, 1}};
    RXJ_TRY(allocate(j, rxj_tensor_bytes(&tokens), &tokens.data));
    for (int64_t i = 0; i < p.count; i++) {
        const float *row = p.reals + i * p.size;
        RXJ_TRY(require_within("a uniform sample", (double)uniform.reals[i], 1));
        RXJ_TRY(find_likeliest(row, p.size, &(int64_t){0}));
        ((int64_t *)tokens.data)[i] = sample_in_order(row, p.size, uniform.reals[i]);
    }
    RXJ_TRY(rxj_return_copy(j->instance, &tokens));
    return rxj_wait(j->instance);
}

static rxj_status sample_each_row(job *j) {
    rows p, uniform;
    RXJ_TRY(rows_at(j, 0, RXJ_REAL_DTYPE, &p));
    RXJ_TRY(rows_at(j, 1, RXJ_REAL_DTYPE, &uniform));
    if (uniform.count * uniform.size != p.count)
        return rxj_error(RXJ_ERROR_ARGUMENT,
                         "there are %" PRId64 " rows, but %" PRId64 " uniform samples", p.count,
                         uniform.count * uniform.size);
    rxj_native *helper = helper_for(j, RXJ_SAMPLE_ROWS, p);
    if (!helper)
        return sample_rows_on_host(j, p, uniform);
    RXJ_TRY(run_helper(j, helper,
                       RXJ_ARGUMENTS(rxj_view(p.given, 0, RXJ_SHAPE_OF(p.count, p.size)),
                                     rxj_view(uniform.given, 0, RXJ_SHAPE_OF(p.count)))));
    return rxj_return(j->instance, &j->helped);
}

/* ---- Penalties ---- */

typedef struct penalties {
    double repetition, presence, frequency;
} penalties;

static rxj_status penalise_on_host(job *j, rows logits, rows tokens, rows counts, penalties by) {
    RXJ_TRY(fetch(j, &logits));
    RXJ_TRY(fetch(j, &tokens));
    RXJ_TRY(fetch(j, &counts));
    for (int64_t i = 0; i < tokens.size; i++)
        if (tokens.integers[i] < 0 || tokens.integers[i] >= logits.size)
            return rxj_error(RXJ_ERROR_ARGUMENT,
                             "there are %" PRId64 " logits, and none for the token %" PRId32,
                             logits.size, tokens.integers[i]);
    for (int64_t i = 0; i < tokens.size; i++) {
        float *logit = &logits.reals[tokens.integers[i]];
        double x = *logit > 0 ? (double)*logit / by.repetition : (double)*logit * by.repetition;
        *logit = (float)(x - (by.presence + by.frequency * counts.integers[i]));
    }
    return write_back(j, logits.data);
}

static rxj_status penalise(job *j, size_t counts_index, penalties by) {
    rows logits, tokens, counts;
    RXJ_TRY(row_at(j, 0, RXJ_REAL_DTYPE, &logits));
    RXJ_TRY(row_at(j, 1, RXJ_INDEX_DTYPE, &tokens));
    RXJ_TRY(row_at(j, counts_index, RXJ_INDEX_DTYPE, &counts));
    if (counts.size != tokens.size)
        return rxj_error(RXJ_ERROR_ARGUMENT, "there are %" PRId64 " tokens, but %" PRId64 " counts",
                         tokens.size, counts.size);
    rxj_native *helper = helper_for(j, RXJ_PENALISE, logits);
    if (!helper)
        return penalise_on_host(j, logits, tokens, counts, by);
    return run_helper(j, helper,
                      RXJ_ARGUMENTS(as_vector(&logits), as_vector(&tokens), as_vector(&counts),
                                    rxj_real_value(by.repetition), rxj_real_value(by.presence),
                                    rxj_real_value(by.frequency)));
}

/* Without a penalty for frequency any counts will do, so the tokens stand for them. */
static rxj_status penalise_repetition(job *j) {
    double penalty = rxj_real_of(&j->args[2]);
    if (!(penalty > 0))
        return rxj_error(RXJ_ERROR_ARGUMENT, "the penalty must be above 0, not %g", penalty);
    return penalise(j, 1, (penalties){penalty});
}

static rxj_status penalise_presence(job *j) {
    return penalise(j, 2, (penalties){1, rxj_real_of(&j->args[3]), rxj_real_of(&j->args[4])});
}

#define BUILTIN(work)                                                                              \
    rxj_status rxj_##work(void *unused, rxj_instance *instance, const rxj_value *args,             \
                          size_t count) {                                                          \
        (void)unused;                                                                              \
        (void)count;                                                                               \
        return run(work, instance, args);                                                          \
    }

BUILTIN(sample_from_logits)
BUILTIN(sample_from_probabilities)
BUILTIN(sample_each_row)
BUILTIN(penalise_repetition)
BUILTIN(penalise_presence)
BUILTIN(softmax_in_place)
