/* Sizes, tensors and kernels of a random module, and the choice of its layers. */
#include "tests/support/generator.h"

#include "tests/support/run.h"

#include <stdarg.h>

int64_t pick(generator *g, int64_t low, int64_t high) {
    return low + random_below(&g->random, high - low + 1);
}

bool one_in(generator *g, int64_t count) {
    return pick(g, 1, count) == 1;
}

text new_name(generator *g, text prefix) {
    return TEXT("%s%zu", prefix, g->names++);
}

/* ---- Shapes ---- */

dim fixed(int64_t size) {
    return (dim){size, NULL};
}

dim some_dim(generator *g) {
    int64_t symbol = pick(g, 0, 13);
    if (symbol < 2)
        return (dim){g->options.sizes[symbol], symbol ? "m" : "n"};
    if (one_in(g, 12))
        return fixed(one_in(g, 2) ? pick(g, 64, 300) : ONE_OF(int64_t, 128, 256, 768, 1025, 4100));
    return fixed(one_in(g, 2) ? pick(g, 1, 19)
                              : ONE_OF(int64_t, 1, 2, 4, 8, 16, 24, 32, 33, 48, 64));
}

text dim_text(generator *g, dim d) {
    return d.symbolic ? d.symbolic : TEXT("%ld", d.size);
}

bool same_dim(dim a, dim b) {
    return a.symbolic ? rxj_is(b.symbolic, a.symbolic) : !b.symbolic && a.size == b.size;
}

static dim derived(generator *g, int64_t size, dim a, text operation, dim b) {
    if (!a.symbolic && !b.symbolic)
        return fixed(size);
    return (dim){size, TEXT("(%s %s %s)", dim_text(g, a), operation, dim_text(g, b))};
}

dim dim_sum(generator *g, dim a, dim b) {
    return same_dim(b, fixed(0)) ? a : derived(g, a.size + b.size, a, "+", b);
}

dim dim_product(generator *g, dim a, dim b) {
    return same_dim(b, fixed(1)) ? a : derived(g, a.size * b.size, a, "*", b);
}

dim dim_ceil(generator *g, dim a, int64_t divisor) {
    dim more = dim_sum(g, a, fixed(divisor - 1));
    return divisor == 1 ? a : derived(g, more.size / divisor, more, "//", fixed(divisor));
}

static text quoted_shape(generator *g, shape s, text quote) {
    text all = "";
    for (int d = 0; d < s.rank; d++)
        all = s.dims[d].symbolic ? TEXT("%s%s%s%s, ", all, quote, s.dims[d].symbolic, quote)
                                 : TEXT("%s%ld, ", all, s.dims[d].size);
    return TEXT("(%s)", all);
}

text shape_text(generator *g, shape s) {
    return quoted_shape(g, s, "");
}

int64_t count_of(shape s) {
    int64_t count = 1;
    for (int d = 0; d < s.rank; d++)
        count = rxj_min(count * s.dims[d].size, INT32_MAX);
    return count;
}

void insert_dim(shape *s, int position, dim d) {
    memmove(s->dims + position + 1, s->dims + position, (s->rank++ - position) * sizeof d);
    s->dims[position] = d;
}

void remove_dim(shape *s, int position) {
    memmove(s->dims + position, s->dims + position + 1, (--s->rank - position) * sizeof(dim));
}

/* ---- Tensors ---- */

DLDataType some_dtype(generator *g) {
    DLDataType dtype = RXJ_FLOAT32;
    rxj_dtype_parse(ONE_OF(text, "float32", "float32", "float16", "float16", "bfloat16", "float64",
                           "int8", "int16", "int32", "int32", "int64", "uint8", "uint16", "uint32",
                           "uint64", "bool"),
                    &dtype);
    return dtype;
}

text dtype_text(generator *g, DLDataType dtype) {
    return rxj_dtype_text(g->c, dtype);
}

const tensor *new_argument(generator *g, DLDataType dtype, shape s) {
    bool is_weight = g->latest && !one_in(g, 4), is_wild = g->is_wild && one_in(g, 2);
    for (int d = 0; d < s.rank; d++)
        is_weight &= !s.dims[d].symbolic;
    tensor *t = RXJ_NEW(g->c, tensor, new_name(g, is_wild ? "wild" : "x"), dtype, s);
    rxj_appendf(g->c, is_weight ? &g->weights : &g->inputs, ", %s: R.Tensor(%s, \"%s\")", t->name,
                quoted_shape(g, s, "\""), dtype_text(g, dtype));
    g->input_count += !is_weight;
    g->steps += count_of(s);
    RXJ_PUSH(g->c, g->made, t);
    return t;
}

const tensor *new_buffer(generator *g, DLDataType dtype, shape s) {
    RXJ_PUSH(g->c, g->own, RXJ_NEW(g->c, tensor, new_name(g, "t"), dtype, s));
    return RXJ_LAST(g->own);
}

static bool has(tensors all, const tensor *t) {
    RXJ_EACH (other, all)
        if (other == t)
            return true;
    return false;
}

text name_in_kernel(generator *g, const tensor *t) {
    if (has(g->made, t) && !has(g->read, t))
        RXJ_PUSH(g->c, g->read, t);
    return t->name;
}

text element_text(generator *g, const tensor *t, const text *indices) {
    text all = t->shape.rank ? indices[0] : "()";
    for (int d = 1; d < t->shape.rank; d++)
        all = TEXT("%s, %s", all, indices[d]);
    return TEXT("%s[%s]", name_in_kernel(g, t), all);
}

/* ---- Kernels ---- */

void line(generator *g, text format, ...) {
    va_list args;
    va_start(args, format);
    text all = rxj_format_list(g->c, format, args);
    va_end(args);
    for (size_t size = 0; *all; all += size + (all[size] == '\n')) {
        size = strcspn(all, "\n");
        rxj_appendf(g->c, &g->body, "%*s%.*s\n", 8 + 4 * g->indent, "", (int)size, all);
        g->indent += all[size - 1] == ':';
    }
}

static text buffer_type(generator *g, const tensor *t) {
    return TEXT("%s, \"%s\"", shape_text(g, t->shape), dtype_text(g, t->dtype));
}

void close_kernel(generator *g) {
    if (!g->own.count)
        return;
    const tensor *out = RXJ_LAST(g->own);
    text params = "", args = "", allocations = "";
    RXJ_EACH (t, g->read) {
        params = TEXT("%s%s: T.Buffer(%s), ", params, t->name, buffer_type(g, t));
        args = TEXT("%s%s, ", args, t->name);
    }
    RXJ_EACH (t, g->own)
        if (t != out)
            allocations = TEXT("%s        %s = T.sblock_alloc_buffer(%s)\n", allocations, t->name,
                               buffer_type(g, t));
    rxj_appendf(g->c, &g->kernels,
                "    @T.prim_func(s_tir=True)\n"
                "    def make_%s(%sn: T.int64, m: T.int64, %s: T.Buffer(%s)):\n%s%.*s\n",
                out->name, params, out->name, buffer_type(g, out), allocations, (int)g->body.count,
                g->body.at);
    rxj_appendf(g->c, &g->calls,
                "        %s = R.call_tir(Module.make_%s, (%sn, m), out_ty=R.Tensor(%s))\n",
                out->name, out->name, args, buffer_type(g, out));
    RXJ_PUSH(g->c, g->made, out);
    g->body = (rxj_string){0};
    g->read = g->own = (tensors){0};
}

/* ---- Modules ---- */

enum { LAYERS_IN_A_THEME = 12 };

/* A module has one theme, so that layers meet those that they are fused with in real models. */
static const struct theme {
    int least_rank, most_rank;
    bool is_mostly_float32;
    layer *layers[LAYERS_IN_A_THEME];
} themes[] = {
    {0,
     4,
     false,
     {map_layer, map_layer, transpose_layer, reshape_layer, slice_layer, pad_layer,
      concatenate_layer, repeat_layer, gather_layer, reduce_layer, scan_layer, argmax_layer}},
    {1,
     3,
     false,
     {written_layer, written_layer, written_layer, written_layer, written_layer, written_layer,
      written_layer, written_layer, map_layer, reshape_layer, reduce_layer, transpose_layer}},
    {1,
     4,
     true,
     {matmul_layer, matmul_layer, matmul_layer, attention_layer, softmax_layer, norm_layer,
      map_layer, map_layer, transpose_layer, reshape_layer, slice_layer, concatenate_layer}},
    {2,
     4,
     true,
     {attention_layer, attention_layer, attention_layer, attention_layer, matmul_layer,
      matmul_layer, scan_layer, argmax_layer, reduce_layer, map_layer, transpose_layer,
      repeat_layer}},
    {3,
     4,
     true,
     {convolution_layer, convolution_layer, convolution_layer, convolution_layer,
      transposed_convolution_layer, pool_layer, map_layer, map_layer, norm_layer, repeat_layer,
      concatenate_layer, pad_layer}},
};

static const tensor *first_input(generator *g, const struct theme *theme) {
    shape s = {(int)rxj_min(pick(g, theme->least_rank, theme->most_rank + 1), theme->most_rank)};
    bool is_image = theme->least_rank > 2;
    int64_t most = g->options.steps / (theme->is_mostly_float32 ? 100 : 20);
    do {
        for (int d = 0; d < s.rank; d++)
            s.dims[d] = is_image && d == 0 && !one_in(g, 8) ? fixed(pick(g, 1, 2)) : some_dim(g);
    } while (count_of(s) > most || (is_image && count_of(s) < most / 8 && !one_in(g, 8)));
    bool is_float32 = theme->is_mostly_float32 && !one_in(g, 3);
    return new_argument(g, is_float32 ? RXJ_FLOAT32 : some_dtype(g), s);
}

static bool add_layer(generator *g, const struct theme *theme) {
    generator before = *g;
    if (one_in(g, 10))
        theme = &themes[pick(g, 0, RXJ_COUNT(themes) - 1)];
    if (!one_in(g, 4))
        close_kernel(g);
    layer *chosen = theme->layers[pick(g, 0, LAYERS_IN_A_THEME - 1)];
    const tensor *made = chosen(g, one_in(g, 8) ? ANY(g->made) : g->latest);
    if (made && g->steps <= g->options.steps) {
        g->latest = made;
        return true;
    }
    before.random = g->random;
    *g = before;
    return false;
}

static text module_text(generator *g) {
    text results = "", bounds = "";
    RXJ_EACH (t, g->kept)
        results = TEXT("%s%s, ", results, t->name);
    if (one_in(g, 2))
        bounds = TEXT(", \"tir_var_upper_bound\": {\"n\": %ld, \"m\": 64}", g->options.sizes[0]);
    return TEXT("@I.ir_module\nclass Module:\n%.*s    @R.function\n"
                "    def main(sizes: R.Shape([\"n\", \"m\"])%.*s%.*s):\n"
                "        n, m = T.int64(), T.int64()\n"
                "        R.func_attr({\"num_input\": %zu%s})\n%.*s        return (%s)\n",
                (int)g->kernels.count, g->kernels.at, (int)g->inputs.count, g->inputs.at,
                (int)g->weights.count, g->weights.at, g->input_count + 1, bounds,
                (int)g->calls.count, g->calls.at, results);
}

const char *random_module(rxj_context *c, uint64_t seed, random_options options) {
    generator state = {c, seed * UINT64_C(0x9E3779B97F4A7C15), options}, *g = &state;
    const struct theme *theme = &themes[pick(g, 0, RXJ_COUNT(themes) - 1)];
    rxj_append(c, &g->weights, "");
    g->is_wild = theme->least_rank < 3 && one_in(g, 4);
    g->latest = first_input(g, theme);
    int64_t wanted = pick(g, 1, 7);
    for (int tries = 0; (wanted > 0 && tries < 60) || (!g->own.count && !g->calls.count); tries++)
        wanted -= add_layer(g, theme);
    close_kernel(g);
    RXJ_PUSH(c, g->kept, g->latest);
    if (one_in(g, 2))
        RXJ_PUSH(c, g->kept, ANY(g->made));
    return module_text(g);
}
