/* Tiled matrix products give on a GPU what the same module gives on the CPU. Inputs are small whole
 * numbers, so every sum is exact in any order, and in TF32 too. */
#include "tests/cuda/gpu.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define F16 {kDLFloat, 16, 1}
#define BF16 {kDLBfloat, 16, 1}

/* out = max(the sum of `term` over the axes `over` + bias, -9). An axis is a letter, and its extent
 * the capital. A symbolic batch makes the product seem large, so it gets large tiles. */
typedef struct product {
    const char *a, *b, *out, *over;
    const char *sizes, *symbolic;
    const char *term; /* if it is not the plain product */
    DLDataType dtype; /* if it is not float32 */
    bool allows_tf32;
    bool is_coalesced; /* its rows are whole sectors */
    int launches;      /* if not 1 */
} product;

#define MATMUL "mk", "kn", "mn", "k"
#define LINEAR "mk", "nk", "mn", "k"
#define PADDED(element)                                                                            \
    "T.if_then_else(1 <= y + i and y + i <= Y and 1 <= x + j and x + j <= X, " element ", ZERO)"
#define NCHW "bcyx", "fcij", "bfyx", "cij"
#define NCHW_TERM PADDED("a[b, c, y + i - 1, x + j - 1]") " * w[f, c, i, j]"
#define NHWC "byxc", "ijcf", "byxf", "ijc"
#define NHWC_TERM PADDED("a[b, y + i - 1, x + j - 1, c]") " * w[i, j, c, f]"

static const product products[] = {
    {MATMUL, "m37 k53 n29", ""},
    {MATMUL, "m40 k72 n48", "", .is_coalesced = true},
    {MATMUL, "m33 k50 n70", "mkn"},
    {MATMUL, "m1 k1 n1", "mkn"},
    {MATMUL, "m5 k0 n7", "mkn"},
    {MATMUL, "m0 k5 n7", "mkn", .launches = -1},
    {LINEAR, "m50 k40 n24", "m", .is_coalesced = true},
    {"km", "kn", "mn", "k", "m24 k19 n40", "k", .is_coalesced = true},
    {"km", "nk", "nm", "k", "m18 k22 n35", ""},
    {"bmk", "bkn", "bmn", "k", "b1 m128 k32 n128", "b", .is_coalesced = true},
    {"bmk", "bnk", "bmn", "k", "b2 m120 k24 n120", "b", .is_coalesced = true},
    {"bmhk", "bnhk", "bhmn", "k", "b2 h3 m9 n11 k16", "mn"},
    {MATMUL, "m16 k1536 n32", "", .is_coalesced = true, .launches = 2},
    {LINEAR, "m9 k1501 n10", "", .launches = 2},
    {LINEAR, "m20 k32 n24", "", "a[m, k] * (w[n, k] * w[n, k // 8 * 8] - bias[n])"},
    {LINEAR, "m20 k32 n24", "m", "a[T.Cast(\"int64\", T.abs(a[m, 0])), k] * w[n, k]"},
    {NCHW, "b2 c5 y7 x9 f12 i3 j3", "", NCHW_TERM},
    {"bchv", "fcij", "bfyx", "cij", "b2 c3 h11 v13 y5 x6 f16 i3 j3", "b",
     "a[b, c, 2 * y + i, 2 * x + j] * w[f, c, i, j]"},
    {NCHW, "b2 c3 y5 x6 f9 i3 j3", "byx", NCHW_TERM},
    {NCHW, "b1 c3 y0 x6 f9 i3 j3", "byx", NCHW_TERM, .launches = -1},
    {NHWC, "b1 c8 y6 x7 f16 i3 j3", "", NHWC_TERM, .is_coalesced = true},
    {"bgyx", "fc", "bfyx", "c", "b1 g12 c4 y5 x5 f24", "", "a[b, f // 8 * 4 + c, y, x] * w[f, c]"},
    {MATMUL, "m21 k30 n36", "", .dtype = {kDLFloat, 64, 1}},
    {LINEAR, "m32 k64 n32", "", .dtype = {kDLInt, 8, 1}},
    {MATMUL, "m19 k20 n21", "", .dtype = {kDLInt, 64, 1}},

    {MATMUL, "m37 k53 n29", "", .dtype = F16},
    {MATMUL, "m40 k80 n48", "", .dtype = F16, .is_coalesced = true},
    {MATMUL, "m33 k50 n70", "mkn", .dtype = F16},
    {MATMUL, "m5 k0 n7", "mkn", .dtype = F16},
    {LINEAR, "m50 k144 n32", "m", .dtype = F16, .is_coalesced = true},
    {"km", "kn", "mn", "k", "m16 k19 n48", "k", .dtype = F16, .is_coalesced = true},
    {"bmk", "bkn", "bmn", "k", "b1 m128 k64 n128", "b", .dtype = F16, .is_coalesced = true},
    {"bkm", "bnk", "bmn", "k", "b1 m112 k48 n112", "b", .dtype = F16, .is_coalesced = true},
    {LINEAR, "m16 k3072 n32", "", .dtype = F16, .is_coalesced = true, .launches = 2},
    {LINEAR, "m20 k32 n24", "", "a[m, k] * (w[n, k] - bias[n])", F16},
    {LINEAR, "m20 k64 n24", "",
     "a[m, k] * T.Cast(\"float16\", T.shift_right(T.Cast(\"int64\", w[n, k // 8]), k % 8))", F16},
    {NCHW, "b2 c5 y7 x9 f12 i3 j3", "", NCHW_TERM, F16},
    {NHWC, "b1 c16 y6 x7 f16 i3 j3", "", NHWC_TERM, F16, .is_coalesced = true},
    {MATMUL, "m35 k48 n32", "m", .dtype = BF16, .is_coalesced = true},
    {LINEAR, "m17 k21 n22", "", .dtype = BF16},

    {MATMUL, "m37 k53 n29", "", .allows_tf32 = true},
    {"km", "nk", "mn", "k", "m16 k40 n48", "", .allows_tf32 = true, .is_coalesced = true},
    {"bmk", "bkn", "bmn", "k", "b1 m128 k32 n128", "b", .allows_tf32 = true, .is_coalesced = true},
};

enum { PRODUCTS = sizeof products / sizeof *products };

static DLDataType dtype_of(const product *p) {
    return p->dtype.bits ? p->dtype : F32;
}

static int64_t size_of(const product *p, char axis) {
    return strtol(strchr(p->sizes, axis) + 1, NULL, 10);
}

/* ---- The module ---- */

typedef struct writer {
    FILE *file;
    const product *p;
    char dtype[16];
} writer;

static void write_extent(const writer *w, char axis, const char *quote) {
    if (strchr(w->p->symbolic, axis))
        fprintf(w->file, "%s%c%s", quote, toupper(axis), quote);
    else
        fprintf(w->file, "%d", (int)size_of(w->p, axis));
}

static void write_type(const writer *w, const char *before, const char *axes, const char *quote) {
    fprintf(w->file, "%s((", before);
    for (; *axes; axes++) {
        write_extent(w, *axes, quote);
        fputs(", ", w->file);
    }
    fprintf(w->file, "), \"%s\")", w->dtype);
}

static const char *bias_axes(const product *p) {
    return strchr(p->b, 'f') ? "f" : "n";
}

static void write_inputs(const writer *w, const char *type) {
    const char *axes[] = {w->p->a, w->p->b, bias_axes(w->p)}, *names[] = {"a", ", w", ", bias"};
    for (size_t i = 0; i < 3; i++) {
        fprintf(w->file, "%s: ", names[i]);
        write_type(w, type, axes[i], "\"");
    }
}

static void write_element(const writer *w, const char *before, const char *axes) {
    fputs(before, w->file);
    for (size_t i = 0; axes[i]; i++)
        fprintf(w->file, "%s%c", i ? ", " : "[", axes[i]);
    fputc(']', w->file);
}

/* Opens a block with the output's axes, and the reduce axes `over`. */
static void write_block(const writer *w, const char *over) {
    char axes[16];
    snprintf(axes, sizeof axes, "%s%s", w->p->out, over);
    for (size_t i = 0; axes[i]; i++)
        fprintf(w->file, "%s%c_", i ? ", " : "\n        for ", axes[i]);
    for (size_t i = 0; axes[i]; i++) {
        fputs(i ? ", " : " in T.grid(", w->file);
        write_extent(w, axes[i], "");
    }
    fputs("):\n            with T.sblock():", w->file);
    for (size_t i = 0; axes[i]; i++)
        fprintf(w->file, "\n                %1$c = T.axis.remap(\"%2$c\", [%1$c_])", axes[i],
                strchr(over, axes[i]) ? 'R' : 'S');
}

static void write_term(const writer *w) {
    if (!w->p->term) {
        write_element(w, "a", w->p->a);
        write_element(w, " * w", w->p->b);
    }
    for (const char *at = w->p->term; at && *at; at++) {
        if (strncmp(at, "ZERO", 4) == 0) {
            fprintf(w->file, "T.%s(0)", w->dtype);
            at += 3;
        } else if (*at == 'X' || *at == 'Y') {
            write_extent(w, (char)tolower(*at), "");
        } else {
            fputc(*at, w->file);
        }
    }
}

static void write_kernel(const writer *w) {
    const char *out = w->p->out;
    fputs("    @T.prim_func(private=True, s_tir=True)\n    def product(", w->file);
    write_inputs(w, "T.Buffer");
    write_type(w, ", out: T.Buffer", out, "");
    write_type(w, "):\n        total = T.sblock_alloc_buffer", out, "");
    write_block(w, w->p->over);
    write_element(w, "\n                with T.init(): total", out);
    fprintf(w->file, " = T.%s(0)", w->dtype);
    write_element(w, "\n                total", out);
    fputs(" += ", w->file);
    write_term(w);
    write_block(w, "");
    write_element(w, "\n                out", out);
    write_element(w, " = T.max(total", out);
    fprintf(w->file, " + bias[%s], T.%s(-9))\n", bias_axes(w->p), w->dtype);
}

static rxj_module *module_of(const product *p) {
    char *text = NULL;
    size_t size = 0;
    writer w = {open_memstream(&text, &size), p};
    DLDataType dtype = dtype_of(p);
    snprintf(w.dtype, sizeof w.dtype, "%s%s%d", dtype.code == kDLBfloat ? "b" : "",
             dtype.code == kDLInt ? "int" : "float", dtype.bits);
    fputs("@I.ir_module\nclass Module:\n", w.file);
    write_kernel(&w);
    fputs("    @R.function\n    def main(", w.file);
    write_inputs(&w, "R.Tensor");
    write_type(&w, "):\n        return R.call_tir(Module.product, (a, w, bias), R.Tensor", p->out,
               "");
    fputs(")\n", w.file);
    fclose(w.file);
    rxj_module *module = parse_module(text);
    free(text);
    return module;
}

/* ---- Running it ---- */

/* Of a number from -2 to 2. */
static uint64_t bits_of(DLDataType dtype, int64_t number) {
    if (dtype.code == kDLInt || !number)
        return (uint64_t)number;
    int exponent_bits = dtype.bits == 64 ? 11 : dtype.bits == 16 && dtype.code == kDLFloat ? 5 : 8;
    uint64_t exponent = (UINT64_C(1) << (exponent_bits - 1)) - 2 + labs(number);
    return ((uint64_t)(number < 0) << (dtype.bits - 1)) |
           (exponent << (dtype.bits - 1 - exponent_bits));
}

typedef struct input {
    int64_t shape[4];
    char *bytes;
    rxj_value on_host, copied, on_gpu;
} input;

/* Both copies start `skipped` elements into their memory. */
static void make_input(input *in, const product *p, const char *axes, runner *gpu, int skipped) {
    DLDataType dtype = dtype_of(p);
    size_t size = dtype.bits / 8;
    in->on_host = TENSOR(dtype, NULL, 0);
    DLTensor *tensor = &in->on_host.tensor;
    tensor->shape = in->shape;
    for (tensor->ndim = 0; axes[tensor->ndim]; tensor->ndim++)
        in->shape[tensor->ndim] = size_of(p, axes[tensor->ndim]);
    int64_t count = (int64_t)element_count(tensor) + skipped;
    uint64_t seed = (uint64_t)count + (uint64_t)axes[0];
    in->bytes = calloc(count + 1, size);
    for (int64_t i = 0; i < count; i++)
        memcpy(in->bytes + i * size, &(uint64_t){bits_of(dtype, random_below(&seed, 5) - 2)}, size);
    EXPECT_OK(rxj_copy_in(gpu->instance, &TENSOR(dtype, in->bytes, count), &in->copied));
    tensor->data = in->bytes + skipped * size;
    in->on_gpu = on_device(in->on_host);
    in->on_gpu.tensor.data = (char *)in->copied.tensor.data + skipped * size;
}

static void expect_same_bytes(const DLTensor *found, const DLTensor *expected) {
    size_t count = element_count(expected), size = expected->dtype.bits / 8, same = 0;
    ck_assert_uint_eq(element_count(found), count);
    while (same < count &&
           !memcmp((char *)found->data + same * size, (char *)expected->data + same * size, size))
        same++;
    ck_assert_msg(same == count, "element %zu of %zu differs", same, count);
}

/* Takes over `module`, which does what `p` does. */
static void expect_as_on_cpu(const product *p, rxj_module *module, rxj_config *config,
                             int skipped) {
    runner gpu = start(module, config), cpu = start(module_of(p), NULL);
    const char *axes[] = {p->a, p->b, bias_axes(p)};
    input in[3] = {0};
    rxj_value made = {0};
    for (size_t i = 0; i < 3; i++)
        make_input(&in[i], p, axes[i], &gpu, skipped);
    clear_counts();
    EXPECT_OK(rxj_call(gpu.instance, function_named(&gpu, "main"),
                       ARGS(in[0].on_gpu, in[1].on_gpu, in[2].on_gpu), &made));
    EXPECT_OK(rxj_copy_out(gpu.instance, &made, &gpu.result));
    expect_same_bytes(
        &gpu.result.tensor,
        &call(&cpu, "main", ARGS(in[0].on_host, in[1].on_host, in[2].on_host))->tensor);
    for (size_t i = 0; i < 3; i++) {
        rxj_value_release(&in[i].copied);
        free(in[i].bytes);
    }
    rxj_value_release(&made);
    stop(&cpu);
    stop_on_gpu(&gpu);
}

/* A real GPU stays what it is. */
static rxj_config *config_for(const product *p, int capability) {
    if (standin_is_present()) {
        standin_machine machine = standin_get_machine();
        machine.compute_capability = capability;
        standin_set_machine(machine);
    }
    rxj_config *config = config_with("relaxjit.tf32", p->allows_tf32 ? "true" : "false");
    EXPECT_OK(rxj_config_set(config, "relaxjit.target", "cuda"));
    return config;
}

static bool has_tensor_cores(const product *p, int capability) {
    DLDataType dtype = dtype_of(p);
    if (dtype.code == kDLFloat && dtype.bits == 16)
        return true;
    return capability >= 80 && (dtype.code == kDLBfloat || p->allows_tf32);
}

static void expect_whole_sectors(standin_traffic traffic, const char *what) {
    long moved = traffic.sectors * STANDIN_SECTOR_BYTES;
    ck_assert_msg(traffic.used_bytes * 10 >= moved * 9, "%s use %ld of %ld bytes", what,
                  traffic.used_bytes, moved);
}

static void expect_counts(const product *p, int capability) {
    standin_counters n = standin_get_counters(NULL);
    ck_assert_int_eq(n.launches, p->launches < 0 ? 0 : p->launches ? p->launches : 1);
    ck_assert_int_eq(n.shared_loads.conflicts + n.shared_stores.conflicts, 0);
    ck_assert_int_eq(n.local_requests, 0);
    if (n.global_loads.requests && size_of(p, p->over[0])) {
        ck_assert_int_gt(n.shared_loads.requests, 0);
        ck_assert_int_eq(n.matrix_products > 0, has_tensor_cores(p, capability));
    }
    if (p->is_coalesced) {
        expect_whole_sectors(n.global_loads, "loads");
        expect_whole_sectors(n.global_stores, "stores");
    }
}

/* Before sm_80 there is no cp.async, and tensor cores take only float16. */
START_TEST(a_product_is_right_and_wastes_no_traffic) {
    const product *p = &products[_i / 2];
    int capability = _i % 2 ? 90 : 75;
    expect_as_on_cpu(p, module_of(p), config_for(p, capability), 0);
    if (standin_is_present())
        expect_counts(p, capability);
}
END_TEST

START_TEST(its_tensors_may_be_aligned_only_to_their_elements) {
    const product *p = &products[_i];
    expect_as_on_cpu(p, module_of(p), config_for(p, 80), 1);
}
END_TEST

START_TEST(its_lowered_form_reads_back) {
    const product *p = &products[_i];
    rxj_config *config = config_for(p, 80);
    rxj_module *module = module_of(p);
    rxj_text text = {0};
    EXPECT_OK(rxj_module_emit(module, "tir", config, &text));
    expect_as_on_cpu(p, parse_module(text.data), config, 0);
    rxj_text_release(&text);
    rxj_module_release(module);
}
END_TEST

/* The others have a factor that is not a strided matrix of floats, or are empty. */
static bool suits_library(const product *p) {
    DLDataType dtype = dtype_of(p);
    bool is_grouped = p->term && strstr(p->term, "f // 8");
    return (!p->term || is_grouped) && dtype.code != kDLInt && dtype.bits <= 32 &&
           !strstr(p->sizes, "k0") && !strstr(p->sizes, "m0") && !strstr(p->sizes, "m1 ") &&
           !strchr(p->a, 'h');
}

/* Every other one goes through the lowered form, and has tensors that are aligned to their
 * elements. */
START_TEST(cublaslt_gives_the_same) {
    const product *p = &products[_i];
    rxj_config *config = config_for(p, 80);
    rxj_module *module = module_of(p);
    rxj_text text = {0};
    EXPECT_OK(rxj_config_set(config, "relaxjit.cublas", "always"));
    EXPECT_OK(rxj_module_emit(module, "tir", config, &text));
    expect_as_on_cpu(p, _i % 2 ? parse_module(text.data) : module_of(p), config, _i % 2);
    EXPECT_CALLS(cublasLtMatmul, suits_library(p));
    rxj_text_release(&text);
    rxj_module_release(module);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, a_product_is_right_and_wastes_no_traffic, 0, 2 * PRODUCTS);
    for (int i = 0; i < PRODUCTS; i++)
        if (HAS_CUBLASLT && (suits_library(&products[i]) || i % 3 == 0))
            tcase_add_loop_test(tests, cublaslt_gives_the_same, i, i + 1);
    for (int i = 0; i < PRODUCTS; i++)
        if (products[i].is_coalesced)
            tcase_add_loop_test(tests, its_tensors_may_be_aligned_only_to_their_elements, i, i + 1);
    for (int i = 0; i < PRODUCTS; i++)
        if (products[i].is_coalesced && strchr(products[i].symbolic, 'm'))
            tcase_add_loop_test(tests, its_lowered_form_reads_back, i, i + 1);
}
