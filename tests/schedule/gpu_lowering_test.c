/* What thread loops are lowered to for a GPU, and what is refused. None of it needs one. */
#include "tests/support/run.h"

#include <string.h>

#define LINE "\n        "
#define IN LINE "    "
#define BOUND(name, extent, index)                                                                 \
    "for " name " in T.thread_binding(" #extent ", thread=\"" index "\"):"
#define THREADS(name) BOUND(name, 64, "threadIdx.x")
#define BLOCKS(name) BOUND(name, 4, "blockIdx.x")
#define LAUNCH "t = T.launch_thread(\"threadIdx.x\", 64)" LINE
#define SHARED "s = T.alloc_shared((64,))" LINE
#define REDUCE(loop, update)                                                                       \
    loop IN "with T.sblock():" IN "    k = T.axis.reduce(64, t)" IN                                \
            "    with T.init(): out[0] = 0" IN "    out[0] = " update
#define BARRIER "T.cuda.cta_sync()"
#define AT(element) "T.address_of(" element ")"
#define HALVES "h = T.alloc_local((8,), \"float16\")" LINE "r = T.alloc_local((4,))" LINE
#define MMA(c, a, b) "T.mma_m16n8k16(" AT(c) ", " AT(a) ", " AT(b) ")"
#define COPY(bytes) "T.cp_async(" AT("s[t]") ", " AT("a[t]") ", " #bytes ", t < n)"
#define SUMS "f = T.alloc_buffer((256,), scope=\"wmma.accumulator\")" LINE LAUNCH
#define FILL(shape) "T.tvm_fill_fragment(f.data, " shape ", 0, 0)"
#define LARGE(name) name " = T.alloc_shared((8192,))" LINE
#define ANYWHERE "[T.Cast(\"int32\", a[t])]"

static rxj_status emit(const char *body, const char *format, rxj_text *text) {
    rxj_module *module = vector_module("float32", "float32", body);
    rxj_config *config = config_with("relaxjit.target", "cuda");
    rxj_status status = rxj_module_emit(module, format, config, text);
    rxj_config_release(config);
    rxj_module_release(module);
    return status;
}

static const struct {
    const char *body, *format, *words;
    int count;
} outcomes[] = {
    /* Barriers: none for a thread's own elements, one after a write, one more before the next. */
    {SHARED LAUNCH "s[t] = a[t]; out[t] = s[t]", "tir", BARRIER, 0},
    {SHARED LAUNCH "s[t] = a[t]; out[t] = s[63 - t]", "tir", BARRIER, 1},
    {SHARED LAUNCH "s[t] = a[t]; T.tvm_storage_sync(\"shared\"); out[t] = s[63 - t]", "tir",
     BARRIER, 1},
    {SHARED LAUNCH "for i in range(n): s[t] = a[i]; out[t] += s[63 - t]", "tir", BARRIER, 2},
    {SHARED LAUNCH "s[t] = a[t]" LINE "for i in range(n): out[t] += s[i % 64]", "tir", BARRIER, 1},
    {SHARED LAUNCH "s[t] = 0" LINE "if t == 0: s[5] = 1", "tir", BARRIER, 1},
    {SHARED LAUNCH "if t == 0:" IN "s[0] = 0" IN "while s[0] < a[0]: s[0] += 1", "tir", BARRIER, 0},
    {BLOCKS("i")
         IN THREADS("t") " out[i * 64 + t] = 1" IN THREADS("u") " out[i * 64 + 63 - u] += 1",
     "tir", BARRIER, 1},
    {"s = T.alloc_shared((256,))" LINE LAUNCH
     "for i in range(4): s[i * 64 + t * 3 % 64] = a[t]" LINE "out[t] = s[255 - t]",
     "tir", "for i in range(T.int64(4)):\n                    s[", 1},
    {SHARED LAUNCH COPY(4) "; out[t] = s[63 - t]", "tir", BARRIER, 0},
    /* Large buffers share memory, unless they are in use together. */
    {LARGE("s") LARGE("u") LAUNCH "s[t] = 1; out[t] = s" ANYWHERE
                                  "; u[t] = 2; out[t] += u" ANYWHERE,
     "tir", "(T.int64(32768),), \"uint8\"", 1},
    {LARGE("s") LARGE("u") LAUNCH "s[t] = 1; u[t] = 2; out[t] = s" ANYWHERE " + u" ANYWHERE, "tir",
     "pool", 0},
    /* Buffers shrink to their windows, and keep what a loop carries. */
    {"s = T.alloc_shared((n,))" LINE BLOCKS("i") IN "for k in range(9):" IN "    " THREADS(
         "t") " s[i * 576 + k * 64 + t] = a[t]; out[i * 64 + t] += s[i * 576 + k * 64]",
     "tir", "T.alloc_buffer((T.int64(64),), \"float32\", scope=\"shared\")", 1},
    {"r = T.alloc_local((n,))" LINE LAUNCH "for j in range(4): r[t * 4 + j] = a[j]" LINE
     "for j in range(4): out[t] += r[t * 4 + j]",
     "tir", "T.alloc_buffer((T.int64(4),), \"float32\", scope=\"local\")", 1},
    {"r = T.alloc_local((99,))" LINE LAUNCH "for j in range(8):" IN "r[j + 1] = a[j]" IN
     "if j > 0: out[t] += r[j]",
     "tir", "T.alloc_buffer((T.int64(9),), \"float32\", scope=\"local\")", 1},
    {LAUNCH "s = T.alloc_shared((12288,))" LINE "s[t] = 1; out[t] = s[T.Cast(\"int32\", a[t])]",
     "ptx", ".extern .shared", 0},
    {LAUNCH "s = T.alloc_shared((12289,))" LINE "s[t] = 1; out[t] = s[T.Cast(\"int32\", a[t])]",
     "ptx", ".extern .shared", 1},
    /* Within a warp, a reduction needs no memory. */
    {REDUCE(BOUND("t", 32, "threadIdx.x"), "out[0] + a[k]"), "ptx", "shfl.sync.down", 5},
    {REDUCE(BOUND("t", 32, "threadIdx.x"), "out[0] + a[k]"), "ptx", ".shared", 0},
    /* A reduction's start is not tested for in its loop. */
    {LAUNCH "for k in range(n):" IN "if k == 0: out[t % n] = 0" IN "out[t % n] += a[k]", "tir",
     "k == ", 0},
    /* Wide accesses, where the index allows them. */
    {LAUNCH "for l in T.vectorized(4): out[t * 4 + l] = a[t * 4 + l]", "ptx", "st.global.v", 1},
    {LAUNCH "for l in T.vectorized(4): out[t * 5 + l] = a[t * 4 + l]", "ptx", "st.global.v", 0},
    {LAUNCH "for j in T.unroll(100): out[t] = out[t] * a[j] + b[j]", "ptx", "fma.rn", 100},
    {LAUNCH
     "for j in T.serial(8, annotations={\"pragma_auto_unroll_max_step\": 8}): out[t] += a[j]",
     "tir", "T.unroll", 1},
    {LAUNCH
     "for j in T.serial(9, annotations={\"pragma_auto_unroll_max_step\": 8}): out[t] += a[j]",
     "tir", "T.unroll", 0},
    {LAUNCH "out[t] = 1", "ptx", ".maxntid 64", 1},
    /* A division takes 64 bits only if it needs them. */
    {BOUND("i", 99999, "blockIdx.x") IN THREADS("t") " out[(i * 61 + t) // (t + 1)] = 1", "ptx",
     "div.u64", 0},
    {BOUND("i", 99999999, "blockIdx.x") IN THREADS("t") " out[(i * 61 + t) // (t + 1)] = 1", "ptx",
     "div.u64", 1},
};

START_TEST(a_kernel_is_lowered_so) {
    rxj_text text = {0};
    EXPECT_OK(emit(outcomes[_i].body, outcomes[_i].format, &text));
    const char *words = outcomes[_i].words, *start = text.data;
    if (strcmp(outcomes[_i].format, "ptx") == 0 && *words != '.') /* an instruction */
        start = strstr(start, "_kernel"); /* past the kernels that every module has */
    int count = 0;
    for (const char *at = strstr(start, words); at; at = strstr(at + 1, words))
        count++;
    ck_assert_int_eq(count, outcomes[_i].count);
    rxj_text_release(&text);
}
END_TEST

static const struct {
    const char *body, *words;
} refusals[] = {
    {BOUND("t", 2048, "threadIdx.x") " out[t] = 1",
     "module.py:5:9: error: kernel cannot run on a GPU"},
    {LAUNCH BOUND("u", 32, "threadIdx.y") " out[t] = 1", "a block has 2048 threads"},
    {BOUND("i", 70000, "blockIdx.y") " out[i] = 1", "over the limit of 65535"},
    {BOUND("t", 4, "warpIdx.x") " out[t] = 1", "there is no thread warpIdx.x"},
    {BOUND("t", T.Cast("int64", a[0]), "threadIdx.x") " out[t] = 1", "not known before the launch"},
    {"while out[0] < 1:" IN BLOCKS("i") " out[i] += 1",
     "the number of its launches depends on data"},
    {THREADS("t") IN "if a[t] > 0: break", "cannot be left early"},
    {THREADS("t") IN THREADS("u") " out[t * 64 + u] = 1", "depends on t, the index of another"},
    {LAUNCH "while out[t] < a[t]: out[t] += 1; T.tvm_storage_sync(\"shared\")", "equally often"},
    {LAUNCH "for i in range(n):" IN "if a[t] > i: break" IN BARRIER, "equally often"},
    {LAUNCH "T.tvm_storage_sync(\"global\")", "a barrier's scope must be"},
    {LAUNCH "out[t] = T.if_then_else(t > 0, " BARRIER ", 0)", "a statement of its own"},
    {LAUNCH BLOCKS("i") " out[i] = 1" LINE BLOCKS("j") " out[j] += out[3 - j]",
     "a block may need what another does to out"},
    {"r = T.alloc_local((64,))" LINE LAUNCH "r[t] = a[t]; out[t] = r[63 - t]",
     "may read what another wrote"},
    {LAUNCH "r = T.alloc_local((n,))" LINE "for j in range(n): r[j] = 1" LINE "out[t] = r[0]",
     "of local memory"},
    {LAUNCH "s = T.alloc_shared((1 << 20,))" LINE "s[t] = 1; out[t] = s[T.Cast(\"int32\", a[t])]",
     "of shared memory"},
    {LAUNCH "w = T.alloc_buffer((4,), scope=\"warp\")", "the scope \"warp\" of w is not supported"},
    {REDUCE(THREADS("t"), "a[k] - out[0]"), "is no sum, product"},
    {REDUCE(THREADS("t"), "T.Select(b[k] > 0, out[0], a[k])"), "is no sum, product"},
    {"for j in range(2):" IN BLOCKS("i") IN "    " THREADS("t") IN
     "        with T.sblock():" IN "            k = T.axis.reduce(128, j * 64 + t)" IN
     "            out[i] += a[k]",
     "also over launches"},
    {REDUCE(BLOCKS("t"), "out[0] + a[k]"), "only threadIdx can be a reduce axis"},
    {LAUNCH "T.tvm_thread_allreduce(1, a[t], True, out[0], t)", "needs a \"reduce_scope\""},
    {LAUNCH "out[t] = T.tvm_warp_shuffle(-1, a[t], 0, 12, 32)", "a power of two"},
    {LAUNCH "T.call_extern(\"float32\", \"atomicMax\", out.data, a[t])",
     "there is no atomicMax of float32"},
    {LAUNCH "r = T.alloc_local((1,))" LINE "T.cuda.atomic_add(r.data, a[t])", "one thread's own"},
    {LAUNCH "T.call_extern(\"float32\", \"atomicAdd\", 0, a[t])",
     "the address of a buffer's element"},
    {HALVES LAUNCH MMA("r[0]", "h[0]", "a[0]"), "argument 3 of T.mma_m16n8k16 must be the address"},
    {HALVES LAUNCH MMA("r[0]", "r[0]", "r[0]"), "there is no T.mma_m16n8k16 from float32"},
    {HALVES LAUNCH MMA("r[0]", "h[0]", "r[0]"), "must point to float16"},
    {HALVES "g = T.alloc_local((4,), \"float16\")" LINE LAUNCH MMA("r[0]", "g[0]", "h[0]"),
     "a row of at least 8"},
    {HALVES BOUND("t", 48, "threadIdx.x") " " MMA("r[0]", "h[0]", "h[0]"), "a multiple of 32"},
    {HALVES LAUNCH "v = " MMA("r[0]", "h[0]", "h[0]"), "a statement of its own"},
    {SHARED LAUNCH COPY(12), "must be one of: 4 8 16"},
    {LAUNCH "T.cp_async_wait(t)", "must be a constant"},
    {SUMS FILL("16, 16, 8"), "m, n and k must be"},
    {SUMS FILL("16, 16, 16") LINE FILL("32, 8, 16"), "one shape and layout"},
    {SUMS FILL("16, 16, 16") LINE "out[t] = f[t]", "spread over a warp"},
    {SUMS FILL("16, 16, 16") LINE "T.tvm_mma_sync(f.data, 0, f.data, 0, f.data, 0, f.data, 0)",
     "expected an accumulator, a matrix_a"},
    {LAUNCH "out[t] = T.call_extern(\"float32\", \"mine\", a[t])",
     "T.call_extern of mine cannot be compiled"},
};

START_TEST(what_cannot_be_right_is_refused) {
    EXPECT_ERROR(emit(refusals[_i].body, "ptx", &(rxj_text){0}), refusals[_i].words);
}
END_TEST

START_TEST(hand_written_calls_are_printed_as_they_are_read) {
    rxj_module *module = read_module("tests/cuda/data/kernels/warps.py");
    rxj_text text = {0};
    EXPECT_OK(rxj_module_print(module, &text));
    rxj_module *again = parse_module(text.data);
    expect_equal_modules(module, again);
    rxj_text_release(&text);
    rxj_module_release(again);
    rxj_module_release(module);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, a_kernel_is_lowered_so, 0, sizeof outcomes / sizeof *outcomes);
    tcase_add_loop_test(tests, what_cannot_be_right_is_refused, 0,
                        sizeof refusals / sizeof *refusals);
    tcase_add_test(tests, hand_written_calls_are_printed_as_they_are_read);
}
