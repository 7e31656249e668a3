/* A user's program, written against release 0.1, on modules that 0.1 printed. It changes only with
 * an upgrade step in the changelog. */
#include <relaxjit/builder.h>
#include <relaxjit/relaxjit.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* What a program that was compiled then has built in. */
_Static_assert(RXJ_ERROR_ARGUMENT == 1 && RXJ_ERROR_SOURCE == 2 && RXJ_ERROR_FILE == 3 &&
                   RXJ_ERROR_MEMORY == 4 && RXJ_ERROR_UNAVAILABLE == 5 && RXJ_ERROR_INTERNAL == 6 &&
                   RXJ_ERROR_DEVICE == 7,
               "codes");
_Static_assert(RXJ_NONE == 0 && RXJ_INTEGER == 1 && RXJ_REAL == 2 && RXJ_TENSOR == 3 &&
                   RXJ_SHAPE == 4 && RXJ_TUPLE == 5 && RXJ_TEXT == 6 && RXJ_OBJECT == 7,
               "kinds");
_Static_assert(sizeof(rxj_value) == 64 && sizeof(rxj_dimension) == 24 && sizeof(rxj_packed) == 24 &&
                   sizeof(rxj_allocator) == 24 && sizeof(rxj_text) == 16,
               "structs that cannot grow");
_Static_assert(offsetof(rxj_value, tensor) == 16 && offsetof(rxj_parameter, may_be_written) == 48 &&
                   offsetof(rxj_function, parameters) == 24 &&
                   offsetof(rxj_kernel_time, bytes) == 32 &&
                   offsetof(rxj_instance_options, parallel_data) == 56,
               "last members");

#define REQUIRE(condition) require(condition, #condition, __LINE__)
#define CHECK(call) check(call, __LINE__)

static void require(int holds, const char *what, int line) {
    if (holds)
        return;
    fprintf(stderr, "line %d: %s\n", line, what);
    exit(EXIT_FAILURE);
}

static void check(rxj_status status, int line) {
    require(!status, rxj_status_message(status), line);
}

static const DLDataType f32 = {kDLFloat, 32, 1};
static float x_data[] = {1, 2, 3, 4}, w_data[] = {2, 3};
static int64_t sides[] = {2, 2};

static rxj_value tensor(float *data, int rank) {
    return (rxj_value){.kind = RXJ_TENSOR, .tensor = {data, {kDLCPU, 0}, rank, f32, sides}};
}

/* Each of the modules gives (x * w + 1) * w + 1. Releases `y`. */
static void expect_result(rxj_value *y) {
    const float *found = y->tensor.data;
    REQUIRE(y->kind == RXJ_TENSOR && y->tensor.ndim == 2 && y->tensor.shape[0] == 2);
    REQUIRE(found[0] == 7 && found[1] == 22 && found[2] == 15 && found[3] == 40);
    rxj_value_release(y);
}

static void call_in_each_way(rxj_executable *executable) {
    const rxj_function *function = NULL;
    rxj_instance *first = NULL, *second = NULL;
    rxj_instance_options options = {.size = sizeof options, .threads = 1};
    float room[4];
    rxj_value args[] = {tensor(x_data, 2), tensor(w_data, 1)}, into = tensor(room, 2), y;
    CHECK(rxj_executable_find(executable, "main", &function));
    REQUIRE(function == rxj_executable_function(executable, 0));
    REQUIRE(function->input_count == 1 && function->weight_count == 1);
    REQUIRE(function->parameters[0]->dims[0].size == -1);
    REQUIRE(function->parameters[0]->dims[0].bound == 8);
    REQUIRE(strcmp(rxj_dtype_name(function->parameters[1]->dtype), "float32") == 0);
    CHECK(rxj_instance_create(executable, &options, &first));
    CHECK(rxj_instance_create(executable, NULL, &second));
    REQUIRE(rxj_instance_device(first).device_type == kDLCPU && !rxj_instance_stream(first));
    CHECK(rxj_call(first, function, args, 2, &y));
    expect_result(&y);
    CHECK(rxj_bind(first, function, args + 1, 1));
    CHECK(rxj_share_weights(second, function, first));
    CHECK(rxj_call_into(second, function, args, 1, &into, &y));
    REQUIRE(y.tensor.data == room && rxj_instance_kernel_time(second, 0));
    expect_result(&y);
    rxj_status refusal = rxj_call(second, function, args + 1, 1, &y);
    REQUIRE(rxj_status_code(refusal) == RXJ_ERROR_ARGUMENT && y.kind == RXJ_NONE);
    rxj_status_release(refusal);
    rxj_instance_release(first);
    rxj_instance_release(second);
}

/* Takes over `module`. */
static void compile_and_call(rxj_module *module) {
    rxj_config *config = NULL;
    rxj_executable *executable = NULL;
    CHECK(rxj_config_create(&config));
    CHECK(rxj_config_set(config, "relaxjit.profile", "true"));
    CHECK(rxj_compile(module, config, &executable));
    rxj_config_release(config);
    rxj_module_release(module);
    call_in_each_way(executable);
    rxj_executable_release(executable);
}

static rxj_module *build(void) {
    rxj_builder *b = NULL;
    rxj_module *module = NULL;
    CHECK(rxj_builder_create("built", &b));
    rxj_build_function(b, "main");
    rxj_term *shape[] = {rxj_build_symbol(b, "n", 8), rxj_build_integer(b, 2)};
    rxj_term *y = rxj_build_input(b, "x", f32, shape, 2);
    rxj_term *w = rxj_build_weight(b, "w", f32, shape + 1, 1);
    rxj_term *at[] = {rxj_build_axis(b, "i", shape[0]), rxj_build_axis(b, "j", shape[1])};
    for (int turn = 0; turn < 2; turn++) {
        rxj_term *factors[] = {rxj_build_load(b, y, at, 2), rxj_build_load(b, w, at + 1, 1)};
        rxj_term *terms[] = {rxj_build_apply(b, "*", factors, 2), rxj_build_real(b, f32, 1)};
        y = rxj_build_map(b, turn ? "z" : "y", at, 2, rxj_build_apply(b, "+", terms, 2));
    }
    rxj_build_return(b, &y, 1);
    CHECK(rxj_builder_finish(b, &module));
    return module;
}

static void expect_text(rxj_text *text, const char *words) {
    require(strstr(text->data, words) != NULL, words, __LINE__);
    rxj_text_release(text);
}

static void inspect(const rxj_module *module) {
    rxj_module *again = NULL, *lowered = NULL;
    rxj_text text, difference, object;
    CHECK(rxj_module_print(module, &text));
    CHECK(rxj_module_parse(text.data, text.size, "printed", &again));
    CHECK(rxj_module_diff(module, again, &difference));
    REQUIRE(difference.size == 0 && !*rxj_module_warnings(again));
    rxj_text_release(&difference);
    expect_text(&text, "def main");
    CHECK(rxj_module_plan(module, "json", NULL, &text));
    expect_text(&text, "\"lower_bound_bytes\"");
    CHECK(rxj_module_emit(module, "llvm", NULL, &text));
    expect_text(&text, "define");
    CHECK(rxj_module_build(module, NULL, "model_", &object, &text));
    expect_text(&text, "model_library");
    rxj_text_release(&object);
    CHECK(rxj_module_lower(again, "relax.lower", NULL, &lowered));
    rxj_module_release(again);
    compile_and_call(lowered);
}

static void set_each_option(void) {
    static const char *const options[][2] = {
        {"relaxjit.target", "cuda"},
        {"relaxjit.arch", "sm_90"},
        {"relaxjit.triple", "aarch64-linux-gnu"},
        {"relaxjit.cpu", "neoverse-n1"},
        {"relaxjit.extern", "host.f"},
        {"relaxjit.graphs", "regions"},
        {"relaxjit.tf32", "true"},
        {"relaxjit.dependent_launch", "true"},
        {"relaxjit.planner", "tokens"},
        {"relaxjit.packing", "thorough"},
        {"relaxjit.in_place", "false"},
        {"relaxjit.memory_limit", "1000"},
        {"relaxjit.poison", "true"},
        {"relaxjit.fuse", "false"},
        {"relaxjit.winograd", "false"},
        {"relaxjit.link_params", "true"},
        {"relaxjit.check_bounds", "true"},
        {"relaxjit.profile", "true"},
        {"relaxjit.perf", "true"},
        {"relaxjit.verify", "true"},
        {"relaxjit.cache", "off"},
        {"relaxjit.cache_limit", "1000"},
        {"relaxjit.compile_threads", "2"},
        {"relaxjit.bound.n", "4"},
        {"relax.backend.use_cuda_graph", "true"},
    };
    rxj_config *config = NULL;
    CHECK(rxj_config_create(&config));
    for (size_t i = 0; i < sizeof options / sizeof *options; i++)
        CHECK(rxj_config_set(config, options[i][0], options[i][1]));
    rxj_config_release(config);
}

int main(int count, char **words) {
    static const char *const stored[] = {"model.py", "lowered.py", "scheduled.py"};
    REQUIRE(count == 2 && chdir(words[1]) == 0);
    for (size_t i = 0; i < sizeof stored / sizeof *stored; i++) {
        rxj_module *module = NULL;
        CHECK(rxj_module_read(stored[i], &module));
        inspect(module);
        compile_and_call(module);
    }
    compile_and_call(build());
    set_each_option();
    return EXIT_SUCCESS;
}
