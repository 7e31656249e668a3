#include "tests/support/random_strays.h"

#include "tests/support/generator.h"

/* A kernel reads `x` and `w`, and writes `y`. Each has the symbols, and k = q - 3. */
#define SIGNATURE                                                                                  \
    "@T.prim_func(s_tir=True)\ndef %s(x: T.Buffer((n, p)), w: T.Buffer((p, m)), "                  \
    "ids: T.Buffer((4,), 'int32'), n: T.int64, m: T.int64, p: T.int64, k: T.int64, "               \
    "y: T.Buffer((%s))):\n"
#define CALL "R.call_tir(%s, (%s, %s, ids, n, m, p, q - 3), R.Tensor((%s), 'float32'))\n"

static text symbol(generator *g) {
    return ONE_OF(text, "n", "m", "p", "k", "k");
}

static text offset(generator *g) {
    text a = symbol(g), b = symbol(g);
    int64_t small = pick(g, 1, 3);
    return ONE_OF(text, a, a, TEXT("%ld", small), TEXT("(%s - %ld)", a, small),
                  TEXT("(%s - %s)", a, b), TEXT("(%s // 2)", a));
}

static text condition(generator *g, text i, text j) {
    text limit = offset(g), size = symbol(g);
    return ONE_OF(text, TEXT("%s < %s", i, limit), TEXT("%s >= %s", i, limit),
                  TEXT("%s + k < %s", i, size), TEXT("0 <= %s + k and %s + k < %s", i, i, size),
                  TEXT("%s <= %s", i, j), TEXT("%s + %s < %s", i, j, size), TEXT("%s != k", i),
                  TEXT("%s %% 2 == 0", j), TEXT("%s > 2", size), TEXT("ids[%s %% 4] > 0", j));
}

/* Mostly `i`, which is meant to be below `size`. */
static text index_from(generator *g, text i, text j, text size) {
    if (one_in(g, 2))
        return i;
    text inner = one_in(g, 4) ? TEXT("(%s)", index_from(g, i, j, size)) : i, by = offset(g),
         test = condition(g, i, j);
    return ONE_OF(text, TEXT("%s + %s", inner, by), TEXT("%s + %s", inner, by),
                  TEXT("%s - %s", by, inner), TEXT("%s - 1 - %s", size, inner), by, "0",
                  TEXT("%s * 2", inner), TEXT("%s * k", inner), TEXT("(%s + %s) // 2", inner, by),
                  TEXT("(%s + %s) %% 3", inner, by), TEXT("(%s + %s) %% (m + 1)", inner, by),
                  TEXT("%s // (n + 1)", inner), TEXT("T.min(%s + 1, %s - 1)", inner, size),
                  TEXT("T.max(%s - %s, 0)", inner, by), TEXT("%s + %s", inner, j),
                  TEXT("%s * %s // 4", inner, j), TEXT("T.bitwise_xor(%s, T.int64(1))", inner),
                  TEXT("T.Select(%s, %s, %s)", test, inner, by),
                  TEXT("T.Cast('int64', ids[%s %% 4]) // 4 + 2", inner));
}

static text element(generator *g, text name, text row, text column) {
    bool is_x = *name == 'x';
    text first = index_from(g, row, column, is_x ? "n" : "p");
    return TEXT("%s[%s, %s]", name, first, index_from(g, column, row, is_x ? "p" : "m"));
}

static text guarded(generator *g, text value, text i, text j) {
    if (!one_in(g, 3))
        return value;
    text test = condition(g, i, j);
    return ONE_OF(text, TEXT("T.if_then_else(%s, %s, T.float32(1))", test, value),
                  TEXT("T.Select(%s, %s, T.float32(1))", test, value),
                  TEXT("T.Select(%s, T.float32(1), %s)", test, value));
}

static text value_at(generator *g, text i, text j) {
    return guarded(g, element(g, one_in(g, 2) ? "x" : "w", i, j), i, j);
}

/* ---- Kernels, each with a `y` of n rows and m columns ---- */

#define ROWS_AND_COLUMNS " for i, j in T.grid(n, m):\n"
#define CLEARED ROWS_AND_COLUMNS "  y[i, j] = T.float32(0)\n"

static text map(generator *g) {
    return TEXT(ROWS_AND_COLUMNS "  y[i, j] = %s\n", value_at(g, "i", "j"));
}

static text product(generator *g) {
    text depth = ONE_OF(text, "p", "p", "T.int64(3)"), left = element(g, "x", "i", "r");
    text right = one_in(g, 4) ? element(g, "w", "T.int64(0)", "j") : element(g, "w", "r", "j");
    text start = one_in(g, 4) ? element(g, "w", "T.int64(0)", "j") : "T.float32(0)";
    left = guarded(g, left, "i", "r");
    if (one_in(g, 2))
        return TEXT(ROWS_AND_COLUMNS "  y[i, j] = %s\n  for r in range(%s):\n"
                                     "   y[i, j] = y[i, j] + %s * %s\n",
                    start, depth, left, right);
    return TEXT(" for a, b, c in T.grid(n, m, %s):\n  with T.sblock('y'):\n"
                "   i, j, r = T.axis.remap('SSR', [a, b, c])\n   with T.init(): y[i, j] = %s\n"
                "   y[i, j] = y[i, j] + %s * %s\n",
                depth, start, left, right);
}

static text loops(generator *g) {
    text limit = offset(g), test = condition(g, "i", "j"), value = value_at(g, "i", "j"),
         row = index_from(g, "i", "j", "n");
    text store = TEXT("y[%s, %s] = %s", row, index_from(g, "j", "i", "m"), value);
    text inner = ONE_OF(text, TEXT("for j in range(m):\n   if %s: %s", test, store),
                        TEXT("for j in range(T.min(i + 1, m)): %s", store),
                        TEXT("for j in range(%s, m): %s", limit, store),
                        TEXT("for j in range(T.Cast('int64', ids[i %% 4]) // 2): %s", store),
                        TEXT("for j in range(m + 2):\n   if j >= %s: break\n   %s", limit, store),
                        TEXT("j = T.int64(0)\n  while j < %s:\n   %s\n   j += 1", limit, store));
    return TEXT(CLEARED " for i in range(n):\n  %s\n", inner);
}

static text view(generator *g) {
    text length = ONE_OF(text, "n * p", "n * m", "n * p + 2"), at = index_from(g, "j", "i", "m");
    if (one_in(g, 2))
        return TEXT(" v = T.decl_buffer((%s,), 'float32', data=x.data)\n" ROWS_AND_COLUMNS
                    "  y[i, j] = v[i * p + (%s)]\n",
                    length, at);
    return TEXT(" v = T.decl_buffer((n, m), 'float32', data=x.data)\n" ROWS_AND_COLUMNS
                "  y[i, j] = %s\n",
                guarded(g, TEXT("v[i, %s]", at), "i", "j"));
}

static text region(generator *g) {
    text start = offset(g), at = index_from(g, "j", "i", "2");
    return TEXT(CLEARED " for i in range(n):\n  with T.sblock():\n"
                        "   r = T.match_buffer(x[i:i + 1, %s:%s + 2], (1, 2))\n"
                        "   for j in range(T.min(m, 2)): y[i, j] = r[0, %s]\n",
                start, start, at);
}

static text vectors(generator *g) {
    text start = index_from(g, "(j * 2)", "i", "p"), limit = offset(g);
    text lanes = TEXT("T.Ramp(T.Cast('int64', %s), %ld, 2)", start, pick(g, -1, 2));
    text value = ONE_OF(text, TEXT("x[i, %s]", lanes),
                        TEXT("T.Select(%s < p, x[i, %s], T.float32(1))", lanes, lanes),
                        TEXT("T.Select(%s > %s, x[i, %s], x[i, 1])", lanes, limit, lanes));
    return TEXT(CLEARED " for i, j in T.grid(n, (m + %ld) // 2):\n"
                        "  y[i, T.Ramp(j * 2, 1, 2)] = %s\n",
                pick(g, 0, 3) / 3, value);
}

static text threads(generator *g) {
    text limit = ONE_OF(text, "m", "m", "m", "p"), value = value_at(g, "i", "j");
    text loops = " for i in T.thread_binding(n, thread='blockIdx.x'):\n"
                 "  s = T.alloc_buffer((8,), scope='shared')\n"
                 "  for j in T.thread_binding(T.int64(8), thread='threadIdx.x'):\n";
    if (one_in(g, 2))
        return TEXT("%s   if j < %s: y[i, j] = %s\n", loops, limit, value);
    return TEXT("%s   s[j] = T.if_then_else(j < m, %s, T.float32(0))\n"
                "  for t in T.thread_binding(T.int64(8), thread='threadIdx.x'):\n"
                "   if t < %s: y[i, t] = s[T.max(t - 1, 0)]\n",
                loops, value, limit);
}

/* ---- Modules ---- */

/* The name of a tensor like `input`. Fusion inlines its maker, and some ignore an index. */
static text produced(generator *g, text input, text dims) {
    if (one_in(g, 2))
        return input;
    text name = TEXT("make_%s", input);
    text value = ONE_OF(text, TEXT("%s[i, j] + T.float32(1)", input), "T.float32(2)",
                        "T.Cast('float32', i - j)", "T.Cast('float32', ids[j % 4])");
    rxj_appendf(g->c, &g->kernels, SIGNATURE " for i, j in T.grid(%s):\n  y[i, j] = %s\n", name,
                dims, dims, value);
    rxj_appendf(g->c, &g->calls, " new_%s = " CALL, input, name, "x", "w", dims);
    return TEXT("new_%s", input);
}

const char *random_straying_module(rxj_context *c, uint64_t seed) {
    static text (*const kinds[])(generator *) = {map,   map,  product, product, loops,
                                                 loops, view, region,  vectors, threads};
    generator *g = &(generator){c, seed * UINT64_C(0x9E3779B97F4A7C15)};
    text x = produced(g, "x", "n, p"), w = produced(g, "w", "p, m");
    text body = kinds[seed % RXJ_COUNT(kinds)](g);
    rxj_appendf(c, &g->kernels, SIGNATURE "%s", "kernel", "n, m", body);
    rxj_appendf(c, &g->calls, " y = " CALL, "kernel", x, w, "n, m");
    return TEXT("%s@R.function\ndef main(sizes: R.Shape(['n', 'm', 'p', 'q']), "
                "x: R.Tensor(('n', 'p'), 'float32'), w: R.Tensor(('p', 'm'), 'float32'), "
                "ids: R.Tensor((4,), 'int32')):\n%s return (y,)\n",
                g->kernels.at, g->calls.at);
}
