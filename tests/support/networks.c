/* Each layer is a sum, a maximum or a single value of a product of up to two operands, and then a
 * function of that. An operand's indices are linear in the axes, and it is 0 out of range. */
#include "tests/support/networks.h"

#include "tests/support/run.h"

#include <math.h>

enum { RANK = 4, AXES = 7, MAX_ELEMENTS = 30000, MAX_STEPS = 1500000 };

/* size = per_n * n + a constant */
typedef struct dim {
    int64_t size, per_n;
} dim;

typedef struct tensor {
    const char *name;
    int rank;
    dim dims[RANK];
    double *elements;
} tensor;

/* base + each axis times its step */
typedef struct subscript {
    int64_t base, steps[AXES];
    int64_t group, group_step; /* adds axis 1 // group * group_step */
} subscript;

typedef struct operand {
    const tensor *from;
    subscript at[RANK];
    bool is_padded;
    bool is_flat; /* it is read in row-major order, whatever `at` says */
} operand;

typedef struct layer {
    int rank, axis_count;
    dim axes[AXES];
    operand operands[2];
    bool adds, takes_max; /* adds the operands, where it would multiply; reduces by maximum */
    int function;
} layer;

typedef struct builder {
    rxj_context *c;
    uint64_t random;
    int64_t n;
    rxj_string kernels, body, inputs, weights;
    RXJ_VEC(const tensor *) made;
    RXJ_VEC(rxj_value) weight_values;
    network net;
    size_t names;
} builder;

static double same(double x) {
    return x;
}

static double relu(double x) {
    return x > 0 ? x : 0;
}

static double swish(double x) {
    return x / (1 + exp(-x));
}

static const struct {
    const char *text;
    double (*apply)(double);
} functions[] = {
    {"v", same},         {"T.max(v, T.float32(0))", relu},
    {"T.tanh(v)", tanh}, {"v * T.sigmoid(v)", swish},
    {"T.erf(v)", erf},   {"T.cos(v)", cos},
};

static int64_t pick(builder *b, int64_t low, int64_t high) {
    return low + random_below(&b->random, high - low + 1);
}

static dim some_size(builder *b) {
    static const int64_t sizes[] = {1, 2, 3, 5, 7, 8, 9, 13, 16, 17, 24, 31, 32, 40, 67};
    return (dim){sizes[pick(b, 0, RXJ_COUNT(sizes) - 1)], 0};
}

static int64_t count_of(const dim *dims, int rank) {
    int64_t count = 1;
    for (int d = 0; d < rank; d++)
        count *= dims[d].size;
    return count;
}

static const char *dim_text(const builder *b, dim d) {
    int64_t rest = d.size - d.per_n * b->n;
    return !d.per_n                ? rxj_format(b->c, "%ld", d.size)
           : d.per_n == 1 && !rest ? "n"
                                   : rxj_format(b->c, "(n * %ld + %ld)", d.per_n, rest);
}

static const char *dims_text(const builder *b, const dim *dims, int rank, const char *quote) {
    rxj_string text = {0};
    rxj_append(b->c, &text, "");
    for (int d = 0; d < rank; d++)
        rxj_appendf(b->c, &text, "%s%s%s, ", quote, dim_text(b, dims[d]), quote);
    return text.at;
}

static tensor *new_tensor(builder *b, const dim *dims, int rank) {
    tensor *t = RXJ_NEW(b->c, tensor, rxj_format(b->c, "t%zu", b->names++), rank);
    memcpy(t->dims, dims, rank * sizeof *dims);
    t->elements = rxj_alloc(b->c, count_of(dims, rank), sizeof(double));
    return t;
}

/* A weight, if its shape is constant and the dice say so. */
static const tensor *new_argument(builder *b, const dim *dims, int rank, double scale) {
    tensor *t = new_tensor(b, dims, rank);
    float *data = rxj_alloc(b->c, count_of(dims, rank), sizeof *data);
    int64_t *shape = rxj_alloc(b->c, rank, sizeof *shape);
    bool is_weight = b->made.count && pick(b, 0, 4);
    for (int d = 0; d < rank; d++) {
        shape[d] = dims[d].size;
        is_weight &= !dims[d].per_n;
    }
    for (int64_t i = 0; i < count_of(dims, rank); i++)
        t->elements[i] = data[i] = (float)(scale * (double)pick(b, -1000, 1000) / 1000);
    rxj_value value = {RXJ_TENSOR, .tensor = {data, {kDLCPU, 0}, rank, F32, shape}};
    if (is_weight)
        RXJ_PUSH(b->c, b->weight_values, value);
    else
        RXJ_PUSH(b->c, b->net.args, value);
    rxj_appendf(b->c, is_weight ? &b->weights : &b->inputs, "%s: R.Tensor((%s), \"float32\"), ",
                t->name, dims_text(b, dims, rank, "\""));
    return t;
}

/* ---- A layer's value ---- */

static double fetch(const layer *l, const operand *o, const int64_t *at) {
    int64_t flat = 0;
    for (int d = 0; o->is_flat && d < l->rank; d++)
        flat = flat * l->axes[d].size + at[d];
    for (int d = 0; !o->is_flat && d < o->from->rank; d++) {
        const subscript *x = &o->at[d];
        int64_t i = x->base + (x->group ? at[1] / x->group * x->group_step : 0);
        for (int a = 0; a < l->axis_count; a++)
            i += x->steps[a] * at[a];
        if (i < 0 || i >= o->from->dims[d].size)
            return 0;
        flat = flat * o->from->dims[d].size + i;
    }
    return o->from->elements[flat];
}

static void evaluate(const layer *l, tensor *out) {
    int64_t inner = count_of(l->axes + l->rank, l->axis_count - l->rank), at[AXES] = {0};
    for (int64_t element = 0; element < count_of(l->axes, l->rank); element++) {
        double total = l->takes_max ? -INFINITY : 0;
        for (int64_t step = 0; step < inner; step++) {
            int64_t rest = element * inner + step;
            for (int a = AXES - 1; a >= 0; a--) {
                int64_t size = a < l->axis_count ? l->axes[a].size : 1;
                at[a] = rest % size;
                rest /= size;
            }
            double term = fetch(l, &l->operands[0], at);
            if (l->operands[1].from)
                term = l->adds ? term + fetch(l, &l->operands[1], at)
                               : term * fetch(l, &l->operands[1], at);
            total = l->takes_max ? fmax(total, term) : total + term;
        }
        out->elements[element] = functions[l->function].apply(total);
    }
}

/* ---- A layer's text, in the shape that TVM gives it ---- */

static const char *axes_text(const builder *b, const char *prefix, int count) {
    rxj_string text = {0};
    for (int a = 0; a < count; a++)
        rxj_appendf(b->c, &text, "%s%d, ", prefix, a);
    return text.at;
}

static const char *index_text(const builder *b, const layer *l, const operand *o, int d) {
    rxj_string text = {0};
    if (o->is_flat) {
        const char *flat = "0";
        for (int a = 0; a < l->rank; a++)
            flat = rxj_format(b->c, "(%s * %s + v%d)", flat, dim_text(b, l->axes[a]), a);
        for (int inner = o->from->rank - 1; inner > d; inner--)
            flat = rxj_format(b->c, "%s // %s", flat, dim_text(b, o->from->dims[inner]));
        return rxj_format(b->c, "%s %% %s", flat, dim_text(b, o->from->dims[d]));
    }
    rxj_appendf(b->c, &text, "%ld", o->at[d].base);
    for (int a = 0; a < l->axis_count; a++)
        if (o->at[d].steps[a])
            rxj_appendf(b->c, &text, " + v%d * %ld", a, o->at[d].steps[a]);
    if (o->at[d].group)
        rxj_appendf(b->c, &text, " + v1 // %ld * %ld", o->at[d].group, o->at[d].group_step);
    return text.at;
}

static const char *operand_text(const builder *b, const layer *l, int which) {
    const operand *o = &l->operands[which];
    rxj_string indices = {0}, inside = {0};
    for (int d = 0; d < o->from->rank; d++) {
        const char *i = index_text(b, l, o, d);
        rxj_appendf(b->c, &indices, "%s, ", i);
        rxj_appendf(b->c, &inside, "%s0 <= %s and %s < %s", d ? " and " : "", i, i,
                    dim_text(b, o->from->dims[d]));
    }
    const char *load = rxj_format(b->c, "in%d[%s]", which, indices.at);
    return o->is_padded ? rxj_format(b->c, "T.if_then_else(%s, %s, T.float32(0))", inside.at, load)
                        : load;
}

static void write_block(builder *b, const layer *l, int axis_count, const char *body) {
    rxj_appendf(b->c, &b->kernels,
                "        for %s in T.grid(%s):\n            with T.sblock():\n"
                "                %s = T.axis.remap(\"%.*s%.*s\", [%s])\n                %s\n",
                axes_text(b, "i", axis_count), dims_text(b, l->axes, axis_count, ""),
                axes_text(b, "v", axis_count), l->rank, "SSSS", axis_count - l->rank, "RRR",
                axes_text(b, "i", axis_count), body);
}

static void write_kernel(builder *b, const layer *l, const tensor *out) {
    rxj_context *c = b->c;
    const char *shape = dims_text(b, l->axes, l->rank, ""), *at = axes_text(b, "v", l->rank),
               *term = operand_text(b, l, 0);
    rxj_appendf(c, &b->kernels, "    @T.prim_func(s_tir=True)\n    def make_%s(", out->name);
    rxj_appendf(c, &b->body, "        %s = R.call_tir(Module.make_%s, (", out->name, out->name);
    for (int i = 0; i < 2 && l->operands[i].from; i++) {
        const tensor *from = l->operands[i].from;
        rxj_appendf(c, &b->kernels, "in%d: T.Buffer((%s)), ", i,
                    dims_text(b, from->dims, from->rank, ""));
        rxj_appendf(c, &b->body, "%s, ", from->name);
    }
    rxj_appendf(c, &b->kernels,
                "n: T.int64, out: T.Buffer((%s))):\n        tmp = T.sblock_alloc_buffer((%s))\n",
                shape, shape);
    rxj_appendf(c, &b->body, "n), out_ty=R.Tensor((%s), \"float32\"))\n", shape);
    if (l->operands[1].from)
        term = rxj_format(c, "%s %c %s", term, l->adds ? '+' : '*', operand_text(b, l, 1));
    const char *update = l->takes_max ? rxj_format(c, "T.max(tmp[%s], %s)", at, term)
                                      : rxj_format(c, "tmp[%s] + %s", at, term);
    write_block(
        b, l, l->axis_count,
        l->axis_count == l->rank
            ? rxj_format(c, "tmp[%s] = %s", at, term)
            : rxj_format(c, "with T.init(): tmp[%s] = T.float32(%s)\n                tmp[%s] = %s",
                         at, l->takes_max ? "-1e30" : "0", at, update));
    write_block(b, l, l->rank,
                rxj_format(c, "v = tmp[%s]; out[%s] = %s", at, at, functions[l->function].text));
}

/* ---- The kinds of layer. Each starts from a copy of its input. ---- */

static layer copy_of(const tensor *x) {
    layer l = {x->rank, x->rank, .operands = {{x}}};
    for (int d = 0; d < x->rank; d++) {
        l.axes[d] = x->dims[d];
        l.operands[0].at[d].steps[d] = 1;
    }
    return l;
}

static int some_axis(builder *b, const layer *l) {
    return (int)pick(b, 0, l->rank - 1);
}

static void activate(builder *b, layer *l) {
    l->function = (int)pick(b, 1, RXJ_COUNT(functions) - 1);
}

static void combine(builder *b, layer *l) {
    const tensor *other = b->made.at[pick(b, 0, (int64_t)b->made.count - 1)];
    l->adds = pick(b, 0, 1);
    l->operands[1] = l->operands[0];
    if (other->rank == l->rank && memcmp(other->dims, l->axes, l->rank * sizeof(dim)) == 0) {
        l->operands[1].from = other;
        return;
    }
    int axis = some_axis(b, l);
    l->operands[1] = (operand){new_argument(b, &l->axes[axis], 1, 1), {l->operands[0].at[axis]}};
}

static void transpose(builder *b, layer *l) {
    int x = some_axis(b, l), y = some_axis(b, l);
    operand *o = &l->operands[0];
    subscript first = o->at[x];
    o->at[x] = o->at[y];
    o->at[y] = first;
    l->axes[x] = o->from->dims[y];
    l->axes[y] = o->from->dims[x];
}

static void reshape(builder *b, layer *l) {
    int axis = some_axis(b, l);
    dim *at = &l->axes[axis];
    int64_t factor = pick(b, 2, 4);
    l->operands[0].is_flat = true;
    if (l->rank < RANK && !at->per_n && at->size % factor == 0) {
        memmove(at + 1, at, (l->rank++ - axis) * sizeof *at);
        at[0].size /= factor;
        at[1].size = factor;
    } else if (axis + 1 < l->rank && !(at[0].per_n && at[1].per_n)) {
        at[0] = (dim){at[0].size * at[1].size, at[0].per_n * at[1].size + at[1].per_n * at[0].size};
        memmove(at + 1, at + 2, (--l->rank - axis - 1) * sizeof *at);
    }
    l->axis_count = l->rank;
}

static void slice(builder *b, layer *l) {
    int axis = some_axis(b, l);
    if (l->axes[axis].per_n)
        return;
    subscript *at = &l->operands[0].at[axis];
    at->base = pick(b, 0, l->axes[axis].size / 2);
    at->steps[axis] = pick(b, 1, 2);
    l->axes[axis].size = (l->axes[axis].size - at->base - 1) / at->steps[axis] + 1;
}

/* Two tensors, each padded where the other lies, and added. */
static void concatenate(builder *b, layer *l) {
    int axis = some_axis(b, l);
    dim own = l->axes[axis], before = l->axes[axis] = some_size(b);
    l->operands[0].is_padded = l->adds = true;
    l->operands[1] = l->operands[0];
    l->operands[1].from = new_argument(b, l->axes, l->rank, 1);
    l->operands[0].at[axis].base = -before.size;
    l->axes[axis] = (dim){own.size + before.size, own.per_n};
}

static void reduce(builder *b, layer *l) {
    int axis = some_axis(b, l);
    l->takes_max = pick(b, 0, 1);
    l->function = l->takes_max ? 0 : 2;
    l->axes[l->axis_count] = l->axes[axis];
    l->axes[axis] = (dim){1, 0};
    l->operands[0].at[axis] = (subscript){0};
    l->operands[0].at[axis].steps[l->axis_count++] = 1;
}

static void multiply(builder *b, layer *l) {
    int last = l->rank - 1, k = l->axis_count++;
    bool is_transposed = pick(b, 0, 1), is_batched = l->rank > 2 && pick(b, 0, 1);
    l->axes[k] = l->axes[last];
    l->axes[last] = pick(b, 0, 7) ? some_size(b) : (dim){b->n, 1};
    l->operands[0].at[last] = (subscript){0};
    l->operands[0].at[last].steps[k] = 1;
    int axes[] = {0, is_transposed ? last : k, is_transposed ? k : last}, rank = 2 + is_batched;
    dim dims[3];
    for (int d = 0; d < rank; d++) {
        dims[d] = l->axes[axes[d + !is_batched]];
        l->operands[1].at[d].steps[axes[d + !is_batched]] = 1;
    }
    l->operands[1].from = new_argument(b, dims, rank, 2 / sqrt((double)l->axes[k].size));
}

static const tensor *add_layer(builder *b, const layer *l);

/* A convolution, plain, grouped or depthwise; or a pooling. TVM pads in a stage of its own. */
static void convolve(builder *b, layer *l) {
    const tensor *x = l->operands[0].from;
    if (x->rank != 4 || x->dims[1].per_n)
        return;
    int64_t size = pick(b, 0, 1) * 2 + 1,
            stride = x->dims[2].per_n || x->dims[3].per_n ? 1 : pick(b, 1, 2);
    layer pad = copy_of(x);
    pad.operands[0].is_padded = true;
    for (int d = 2; d < 4; d++) {
        pad.axes[d].size += size - 1;
        pad.operands[0].at[d].base = -size / 2;
        l->axes[d].size = (l->axes[d].size - 1) / stride + 1;
        l->axes[d + 2] = (dim){size, 0};
        l->operands[0].at[d].steps[d] = stride;
        l->operands[0].at[d].steps[d + 2] = l->operands[1].at[d].steps[d + 2] = 1;
    }
    l->operands[0].from = add_layer(b, &pad);
    l->axis_count = 6;
    int64_t kind = pick(b, 0, 4), channels = x->dims[1].size,
            groups = kind == 2 && channels % 2 == 0 ? 2 : 1;
    l->takes_max = kind == 0;
    if (kind == 0 || !l->operands[0].from)
        return;
    l->axes[l->axis_count++] = (dim){kind == 1 ? 1 : channels / groups, 0};
    if (kind > 1) {
        l->axes[1].size = some_size(b).size * groups;
        l->operands[0].at[1] = (subscript){
            .steps[6] = 1, .group = l->axes[1].size / groups, .group_step = channels / groups};
    }
    l->operands[1].at[0].steps[1] = l->operands[1].at[1].steps[6] = 1;
    l->operands[1].from = new_argument(b, (dim[]){l->axes[1], l->axes[6], l->axes[4], l->axes[5]},
                                       4, 2 / sqrt((double)(l->axes[6].size * size * size)));
}

static void (*const kinds[])(builder *, layer *) = {
    activate, combine,  combine,  transpose, reshape,  slice,    concatenate,
    reduce,   multiply, multiply, convolve,  convolve, convolve,
};

/* NULL if it would be too large for a quick test. */
static const tensor *add_layer(builder *b, const layer *l) {
    if (!l->operands[0].from || count_of(l->axes, l->rank) > MAX_ELEMENTS ||
        count_of(l->axes, l->axis_count) > MAX_STEPS)
        return NULL;
    tensor *out = new_tensor(b, l->axes, l->rank);
    evaluate(l, out);
    write_kernel(b, l, out);
    return out;
}

static const tensor *first_input(builder *b) {
    dim dims[RANK];
    int rank = (int)rxj_min(pick(b, 1, 6), RANK);
    do {
        for (int d = 0; d < rank; d++)
            dims[d] = d == 0 && rank == RANK ? (dim){pick(b, 1, 2), 0} : some_size(b);
        if (pick(b, 0, 1))
            dims[pick(b, 0, rank - 1)] = (dim){b->n, 1};
    } while (count_of(dims, rank) > MAX_ELEMENTS / 3);
    return new_argument(b, dims, rank, 1);
}

network random_network(rxj_context *c, uint64_t seed) {
    builder b = {c, seed * UINT64_C(0x9E3779B97F4A7C15)};
    b.n = pick(&b, 1, 37);
    rxj_append(c, &b.weights, "");
    RXJ_PUSH(c, b.net.args, {RXJ_SHAPE, .shape = {rxj_copy(c, &b.n, sizeof b.n), 1}});
    RXJ_PUSH(c, b.made, first_input(&b));
    for (size_t wanted = pick(&b, 3, 10); b.made.count < wanted;) {
        layer l = copy_of(pick(&b, 0, 5) ? RXJ_LAST(b.made)
                                         : b.made.at[pick(&b, 0, (int64_t)b.made.count - 1)]);
        kinds[pick(&b, 0, RXJ_COUNT(kinds) - 1)](&b, &l);
        const tensor *out = add_layer(&b, &l);
        if (out)
            RXJ_PUSH(c, b.made, out);
    }
    const tensor *results[] = {RXJ_LAST(b.made), b.made.at[pick(&b, 0, (int64_t)b.made.count - 1)]};
    for (size_t i = 0; i < 2; i++)
        RXJ_PUSH(c, b.net.results,
                 {results[i]->elements, count_of(results[i]->dims, results[i]->rank)});
    b.net.input_count = b.net.args.count;
    RXJ_EACH (weight, b.weight_values)
        RXJ_PUSH(c, b.net.args, weight);
    b.net.script =
        rxj_format(c,
                   "@I.ir_module\nclass Module:\n%s    @R.function\n    def main(size: "
                   "R.Shape([\"n\"]), %s%s):\n"
                   "        n = T.int64()\n        R.func_attr({\"num_input\": %zu, "
                   "\"tir_var_upper_bound\": {\"%s\": 40}})\n"
                   "%s        return %s, %s\n",
                   b.kernels.at, b.inputs.at, b.weights.at, b.net.input_count,
                   pick(&b, 0, 2) ? "n" : "other", b.body.at, results[0]->name, results[1]->name);
    return b.net;
}
