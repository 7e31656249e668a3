/* Maps, views and reductions, in the shapes that TVM's operators are legalised to. */
#include "tests/support/generator.h"

typedef struct indices {
    text at[2 * MAX_RANK];
} indices;

static indices same_indices(void) {
    indices all;
    memcpy((void *)all.at, (const void *)block_axes, sizeof all.at);
    return all;
}

static int some_axis(generator *g, const tensor *x) {
    return one_in(g, 3) ? x->shape.rank - 1 : (int)pick(g, 0, x->shape.rank - 1);
}

/* `x`, with another index along one axis. */
static text moved(generator *g, const tensor *x, int axis, text index) {
    indices all = same_indices();
    all.at[axis] = index;
    return element_text(g, x, all.at);
}

static const tensor *resized(generator *g, const tensor *x, int axis, dim size, text value) {
    shape s = x->shape;
    s.dims[axis] = size;
    return write_map(g, x->dtype, s, value);
}

/* ---- Maps ---- */

static bool same_shape(shape a, shape b) {
    bool same = a.rank == b.rank;
    for (int d = 0; same && d < a.rank; d++)
        same = same_dim(a.dims[d], b.dims[d]);
    return same;
}

/* An earlier tensor like `x`, or else an argument that is broadcast to it. */
static operand partner(generator *g, const tensor *x) {
    const tensor *other = ANY(g->made);
    if (same_shape(other->shape, x->shape))
        return (operand){element_text(g, other, block_axes), other->dtype};
    shape s = {0};
    indices all;
    for (int d = 0; d < x->shape.rank; d++) {
        int64_t kind = pick(g, 0, 3);
        all.at[s.rank] = kind == 1 ? "0" : block_axes[d];
        if (kind)
            insert_dim(&s, s.rank, kind == 1 ? fixed(1) : x->shape.dims[d]);
    }
    other = new_argument(g, one_in(g, 6) ? some_dtype(g) : x->dtype, s);
    return (operand){element_text(g, other, all.at), other->dtype};
}

static operands axes_of(generator *g, shape s) {
    operands axes = {0};
    for (int d = 0; d < s.rank; d++)
        RXJ_PUSH(g->c, axes, {TEXT("T.Cast(\"int64\", v%d)", d), RXJ_INT64});
    return axes;
}

const tensor *map_layer(generator *g, const tensor *x) {
    DLDataType dtype = one_in(g, 8) ? some_dtype(g) : x->dtype;
    operands leaves = {0};
    RXJ_PUSH(g->c, leaves, {element_text(g, x, block_axes), x->dtype});
    text value = cast(g, dtype, leaves.at[0]), zero = literal(g, dtype, 0);
    while (one_in(g, 2))
        RXJ_PUSH(g->c, leaves, partner(g, x));
    if (one_in(g, 6))
        RXJ_PUSH(g->c, leaves, {some_index(g, axes_of(g, x->shape), 2), RXJ_INT64});
    text other = some_value(g, dtype, leaves, (int)pick(g, 0, 3));
    switch (rxj_is_bool(dtype) ? 0 : pick(g, 0, 6)) {
    case 0: value = other; break;
    case 1: value = TEXT("T.max(%s, %s)", value, zero); break;
    case 2:
        value = TEXT("T.Select(%s, %s, %s)", some_index_condition(g, axes_of(g, x->shape)), value,
                     other);
        break;
    default: value = TEXT("%s %s %s", value, ONE_OF(text, "+", "+", "*", "-"), other);
    }
    return write_map(g, dtype, x->shape, value);
}

/* ---- Views ---- */

const tensor *transpose_layer(generator *g, const tensor *x) {
    shape s = {0};
    int from[MAX_RANK];
    indices all;
    for (int d = 0; d < x->shape.rank; d++) {
        int place = (int)pick(g, 0, d);
        memmove(from + place + 1, from + place, (d - place) * sizeof *from);
        from[place] = d;
        insert_dim(&s, place, x->shape.dims[d]);
    }
    for (int d = 0; d < s.rank; d++)
        all.at[from[d]] = block_axes[d];
    return write_map(g, x->dtype, s, element_text(g, x, all.at));
}

static shape regrouped(generator *g, shape s) {
    int axis = (int)pick(g, 0, s.rank);
    int64_t factor = ONE_OF(int64_t, 2, 2, 3, 4, 8);
    if (axis < s.rank && s.rank < 5 && !s.dims[axis].symbolic && s.dims[axis].size % factor == 0) {
        s.dims[axis].size /= factor;
        insert_dim(&s, axis + (int)pick(g, 0, 1), fixed(factor));
    } else if (axis + 1 < s.rank) {
        s.dims[axis] = dim_product(g, s.dims[axis], s.dims[axis + 1]);
        remove_dim(&s, axis + 1);
    } else if (s.rank < 5) {
        insert_dim(&s, (int)pick(g, 0, s.rank), fixed(1));
    }
    return s;
}

const tensor *reshape_layer(generator *g, const tensor *x) {
    shape s = regrouped(g, one_in(g, 2) ? regrouped(g, x->shape) : x->shape);
    text flat = "T.int64(0)";
    indices all;
    for (int d = 0; d < s.rank; d++)
        flat = TEXT("(%s * %s + v%d)", flat, dim_text(g, s.dims[d]), d);
    for (int d = x->shape.rank; d-- > 0;) {
        all.at[d] = TEXT("%s %% %s", flat, dim_text(g, x->shape.dims[d]));
        flat = TEXT("%s // %s", flat, dim_text(g, x->shape.dims[d]));
    }
    return write_map(g, x->dtype, s, element_text(g, x, all.at));
}

const tensor *slice_layer(generator *g, const tensor *x) {
    if (!x->shape.rank)
        return NULL;
    int axis = some_axis(g, x);
    dim whole = x->shape.dims[axis];
    int64_t first = whole.symbolic ? 0 : pick(g, 0, whole.size / 2), step = pick(g, 1, 3);
    text index = TEXT("(%ld + v%d * %ld)", first, axis, step);
    if (one_in(g, 4))
        index = TEXT("%s - 1 - %s", dim_text(g, whole), index);
    return resized(g, x, axis, dim_ceil(g, dim_sum(g, whole, fixed(-first)), step),
                   moved(g, x, axis, index));
}

const tensor *write_padding(generator *g, const tensor *x, const int64_t *before,
                            const int64_t *after, text filler) {
    shape s = x->shape;
    indices all = same_indices();
    text inside = NULL;
    for (int d = 0; d < s.rank; d++) {
        if (!before[d] && !after[d])
            continue;
        dim end = dim_sum(g, s.dims[d], fixed(before[d]));
        text here = TEXT("%ld <= v%d and v%d < %s", before[d], d, d, dim_text(g, end));
        inside = inside ? TEXT("%s and %s", inside, here) : here;
        all.at[d] = TEXT("v%d - %ld", d, before[d]);
        s.dims[d] = dim_sum(g, s.dims[d], fixed(before[d] + after[d]));
    }
    text value = element_text(g, x, all.at);
    return write_map(g, x->dtype, s,
                     inside ? TEXT("T.if_then_else(%s, %s, %s)", inside, value, filler) : value);
}

const tensor *pad_layer(generator *g, const tensor *x) {
    if (!x->shape.rank)
        return NULL;
    int axis = some_axis(g, x);
    dim whole = x->shape.dims[axis];
    if (!whole.symbolic && one_in(g, 3)) /* by repeating the edges */
        return resized(
            g, x, axis, fixed(whole.size + 5),
            moved(g, x, axis, TEXT("T.max(T.min(v%d - 2, %ld), 0)", axis, whole.size - 1)));
    int64_t before[MAX_RANK] = {0}, after[MAX_RANK] = {0};
    before[axis] = pick(g, 0, 9);
    after[some_axis(g, x)] += 3;
    return write_padding(g, x, before, after, literal(g, x->dtype, (double)pick(g, 0, 1)));
}

const tensor *concatenate_layer(generator *g, const tensor *x) {
    if (!x->shape.rank)
        return NULL;
    int axis = some_axis(g, x);
    shape s = x->shape;
    s.dims[axis] = some_dim(g);
    const tensor *other = ANY(g->made), *parts[2];
    if (!same_shape(other->shape, x->shape) || !rxj_dtype_equal(other->dtype, x->dtype))
        other = new_argument(g, x->dtype, s);
    int64_t place = pick(g, 0, 1);
    parts[place] = x;
    parts[!place] = other;
    text first = dim_text(g, parts[0]->shape.dims[axis]);
    text later = moved(g, parts[1], axis, TEXT("v%d - %s", axis, first));
    return resized(g, x, axis, dim_sum(g, x->shape.dims[axis], other->shape.dims[axis]),
                   TEXT("T.if_then_else(%s <= v%d, %s, %s)", first, axis, later,
                        element_text(g, parts[0], block_axes)));
}

const tensor *repeat_layer(generator *g, const tensor *x) {
    if (!x->shape.rank)
        return NULL;
    int axis = some_axis(g, x);
    dim whole = x->shape.dims[axis], times = fixed(pick(g, 2, 4));
    text index = one_in(g, 2) ? TEXT("v%d // %ld", axis, times.size)
                              : TEXT("v%d %% %s", axis, dim_text(g, whole));
    return resized(g, x, axis, dim_product(g, whole, times), moved(g, x, axis, index));
}

const tensor *gather_layer(generator *g, const tensor *x) {
    int axis = x->shape.rank ? some_axis(g, x) : 0;
    if (!x->shape.rank || x->shape.dims[axis].symbolic)
        return NULL;
    dim count = some_dim(g);
    const tensor *ids = new_argument(g, one_in(g, 2) ? RXJ_INT32 : RXJ_INT64, (shape){1, {count}});
    text id = element_text(g, ids, block_axes + axis);
    int64_t size = x->shape.dims[axis].size;
    text index = one_in(g, 2) ? TEXT("%s %% %ld", id, size) : TEXT("T.abs(%s %% %ld)", id, size);
    return resized(g, x, axis, count, moved(g, x, axis, index));
}

/* ---- Reductions ---- */

/* `x` is read as `whole` in a reduction, and its result as `part` in a map that is like `x`. */
typedef struct reduction {
    shape kept, reduced;
    indices whole, part;
} reduction;

static reduction reduce_over(const tensor *x, unsigned axes, bool keeps_dims) {
    reduction r = {0};
    for (int d = 0; d < x->shape.rank; d++) {
        bool is_reduced = axes >> d & 1;
        r.whole.at[d] = block_axes[r.kept.rank];
        r.part.at[r.kept.rank] = is_reduced ? "0" : block_axes[d];
        if (!is_reduced || keeps_dims)
            insert_dim(&r.kept, r.kept.rank, is_reduced ? fixed(1) : x->shape.dims[d]);
    }
    for (int d = 0; d < x->shape.rank; d++) {
        if (!(axes >> d & 1))
            continue;
        r.whole.at[d] = block_axes[r.kept.rank + r.reduced.rank];
        insert_dim(&r.reduced, r.reduced.rank, x->shape.dims[d]);
    }
    return r;
}

static text extreme(generator *g, DLDataType dtype, text which) {
    return TEXT("T.%s_value(\"%s\")", which, dtype_text(g, dtype));
}

const tensor *reduce_layer(generator *g, const tensor *x) {
    if (!x->shape.rank)
        return NULL;
    unsigned axes = (unsigned)pick(g, 1, (1 << x->shape.rank) - 1);
    reduction r = reduce_over(x, axes, one_in(g, 2));
    DLDataType dtype = one_in(g, 8) ? some_dtype(g) : x->dtype;
    text term = cast(g, dtype, (operand){element_text(g, x, r.whole.at), x->dtype});
    int64_t kind = pick(g, 0, rxj_is_integer(dtype) ? 4 : 3);
    text combiner = rxj_is_bool(dtype) ? (text[]){"or", "and"}[kind % 2]
                                       : (text[]){"+", "+", "T.max", "T.min", "*"}[kind];
    text start = rxj_is_bool(dtype) || kind == 4 ? literal(g, dtype, kind != 0 && kind != 2)
                 : kind < 2                      ? literal(g, dtype, 0)
                                                 : extreme(g, dtype, kind == 2 ? "min" : "max");
    if (one_in(g, 8))
        start = literal(g, dtype, 1);
    return write_reduction(g, dtype, r.kept, r.reduced, start, combiner, term);
}

/* As TVM writes it, which is a tuple reducer; or in a way that is none. */
const tensor *argmax_layer(generator *g, const tensor *x) {
    if (!x->shape.rank || rxj_is_bool(x->dtype))
        return NULL;
    int axis = some_axis(g, x);
    reduction r = reduce_over(x, 1U << axis, false);
    const tensor *tops = new_buffer(g, x->dtype, r.kept), *out = new_buffer(g, RXJ_INT64, r.kept);
    text top = element_text(g, tops, block_axes), term = element_text(g, x, r.whole.at),
         place = element_text(g, out, block_axes), step = r.whole.at[axis];
    bool is_max = one_in(g, 2);
    text wins = TEXT("%s %s %s", top, is_max ? ">" : "<", term);
    text stays = one_in(g, 4) ? wins
                              : TEXT("%s or %s == %s and %s %s %s", wins, top, term, place,
                                     ONE_OF(text, "<", ">"), step);
    write_nest(g, (nest){r.kept, r.reduced,
                         TEXT("%s = -1\n%s = %s", place, top,
                              extreme(g, x->dtype, is_max ? "min" : "max")),
                         TEXT("place = T.Select(%s, %s, %s)\ntop = T.Select(%s, %s, %s)\n"
                              "%s = place\n%s = top",
                              stays, place, step, wins, top, term, place, top)});
    return out;
}

const tensor *scan_layer(generator *g, const tensor *x) {
    if (x->shape.rank < 1 || rxj_is_bool(x->dtype))
        return NULL;
    int axis = some_axis(g, x);
    const char *extent = dim_text(g, x->shape.dims[axis]);
    bool is_sum = !one_in(g, 3);
    DLDataType wide = rxj_is_float(x->dtype) && x->dtype.bits == 16 ? RXJ_FLOAT32 : x->dtype;
    text term = cast(g, wide, (operand){element_text(g, x, block_axes), x->dtype});
    const tensor *out = new_buffer(g, x->dtype, x->shape);
    for (int d = 0; d < x->shape.rank; d++)
        if (d != axis)
            line(g, "for v%d in range(%s):", d, dim_text(g, x->shape.dims[d]));
    if (x->shape.rank == 1)
        line(g, "for once in range(1):");
    line(g, "total = T.alloc_buffer((1,), \"%s\", scope=\"local\")\ntotal[0] = %s",
         dtype_text(g, wide), is_sum ? literal(g, wide, 1) : extreme(g, wide, "min"));
    line(g, "for v%d in range(%s):", axis, extent);
    line(g, is_sum ? "total[0] = total[0] + %s" : "total[0] = T.max(total[0], %s)", term);
    line(g, "%s = %s", element_text(g, out, block_axes),
         cast(g, x->dtype, (operand){"total[0]", wide}));
    g->steps += count_of(x->shape);
    g->indent = 0;
    return out;
}

static const tensor *write_sum(generator *g, DLDataType dtype, const reduction *r, text term) {
    return write_reduction(g, dtype, r->kept, r->reduced, literal(g, dtype, 0), "+", term);
}

const tensor *write_softmax(generator *g, const tensor *x, int axis) {
    reduction r = reduce_over(x, 1U << axis, false);
    const tensor *top = write_reduction(g, x->dtype, r.kept, r.reduced, extreme(g, x->dtype, "min"),
                                        "T.max", element_text(g, x, r.whole.at));
    text shifted = TEXT("%s - %s", element_text(g, x, block_axes), element_text(g, top, r.part.at));
    const tensor *powers = write_map(g, x->dtype, x->shape, TEXT("T.exp(%s)", shifted));
    text sum =
        element_text(g, write_sum(g, x->dtype, &r, element_text(g, powers, r.whole.at)), r.part.at);
    return write_map(g, x->dtype, x->shape,
                     one_in(g, 5) ? TEXT("%s - T.log(%s)", shifted, sum)
                                  : TEXT("%s / %s", element_text(g, powers, block_axes), sum));
}

const tensor *softmax_layer(generator *g, const tensor *x) {
    if (!x->shape.rank || !rxj_is_float(x->dtype))
        return NULL;
    return write_softmax(g, x, some_axis(g, x));
}

/* A layer norm takes its two sums in one block. An RMS norm has only the second. */
const tensor *norm_layer(generator *g, const tensor *x) {
    if (!x->shape.rank || !rxj_is_float(x->dtype))
        return NULL;
    int axis = some_axis(g, x);
    unsigned axes = one_in(g, 2) ? 1U << axis : ~0U << axis;
    reduction r = reduce_over(x, axes, one_in(g, 2));
    DLDataType wide = x->dtype.bits == 16 ? RXJ_FLOAT32 : x->dtype;
    text term = cast(g, wide, (operand){element_text(g, x, r.whole.at), x->dtype}),
         share = literal(g, wide, 1.0 / (double)count_of(r.reduced)), mean = literal(g, wide, 0);
    const tensor *squares;
    if (one_in(g, 2)) {
        squares = write_sum(g, wide, &r, TEXT("%s * %s", term, term));
    } else {
        const tensor *sums = new_buffer(g, wide, r.kept);
        squares = new_buffer(g, wide, r.kept);
        text a = element_text(g, sums, block_axes), b = element_text(g, squares, block_axes);
        write_nest(g, (nest){r.kept, r.reduced, TEXT("%s = 0\n%s = 0", a, b),
                             TEXT("a = %s + %s\nb = %s + %s * %s\n%s = a\n%s = b", a, term, b, term,
                                  term, a, b)});
        mean = TEXT("(%s * %s)", element_text(g, sums, r.part.at), share);
    }
    text value = cast(g, wide, (operand){element_text(g, x, block_axes), x->dtype});
    value = TEXT("(%s - %s) * T.rsqrt(%s * %s - %s * %s + %s)", value, mean,
                 element_text(g, squares, r.part.at), share, mean, mean, literal(g, wide, 0.125));
    const tensor *scale = new_argument(g, x->dtype, (shape){1, {x->shape.dims[axis]}});
    return write_map(g, x->dtype, x->shape,
                     TEXT("%s * %s", cast(g, x->dtype, (operand){value, wide}),
                          element_text(g, scale, block_axes + axis)));
}
