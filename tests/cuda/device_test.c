/* Finding a device; streams and memory; and every CUDA call failing in turn. */
#include "tests/cuda/gpu.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CALLS "tests/cuda/data/calls.py"
#define LAYERS "tests/runtime/data/layers.py"
#define ON_STREAM(stream) (&(rxj_instance_options){sizeof(rxj_instance_options), 0, stream})
#define IDENTITY TENSOR(F32, FLOATS(1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1), 4, 4)

/* Compiles for `arch`, or the device's if that is NULL, and makes an instance. */
static rxj_status try_to_start(const char *path, const char *arch, runner *r) {
    rxj_module *module = read_module(path);
    rxj_config *config = config_with(arch ? "relaxjit.arch" : NULL, arch);
    EXPECT_OK(rxj_config_set(config, "relaxjit.target", "cuda"));
    *r = (runner){0};
    rxj_status status = rxj_compile(module, config, &r->executable);
    rxj_config_release(config);
    rxj_module_release(module);
    return status ? status : rxj_instance_create(r->executable, NULL, &r->instance);
}

static void expect_unavailable(const char *words) {
    runner r;
    rxj_status status = try_to_start(CALLS, NULL, &r);
    ck_assert_int_eq(rxj_status_code(status), RXJ_ERROR_UNAVAILABLE);
    ck_assert_ptr_nonnull(strstr(rxj_status_message(status), "--target cpu works"));
    EXPECT_ERROR(status, words);
}

START_TEST(a_missing_library_is_named) {
    setenv("RELAXJIT_CUDART", "/no/such/libcudart.so", true);
    expect_unavailable("no CUDA runtime library: /no/such/libcudart.so");
    setenv("RELAXJIT_CUDART", "libm.so.6", true);
    expect_unavailable("the CUDA runtime library lacks cudaRuntimeGetVersion");
}
END_TEST

static const struct {
    standin_machine machine;
    const char *words;
} lacking[] = {
    {{false, 1, 13000, 90, 1 << 30}, "there is no NVIDIA driver"},
    {{true, 0, 13000, 90, 1 << 30}, "there is no CUDA device"},
    {{true, 1, 12060, 90, 1 << 30}, "is 12.6, but 12.8 or later is needed"},
    {{true, 1, 13000, 90, 1 << 30, 12080}, "is for CUDA 12.8, too old for the library's 13.0"},
    {{true, 1, 12080, 70, 1 << 30}, "is an sm_70, but the oldest that is supported is sm_75"},
};

START_TEST(what_the_machine_lacks_is_named) {
    standin_set_machine(lacking[_i].machine);
    expect_unavailable(lacking[_i].words);
}
END_TEST

/* The loader finds the stand-in that is linked in. A copy of it has a machine of its own. */
START_TEST(a_library_that_the_driver_refuses_gives_way_to_an_older_one) {
    char root[] = "/tmp/relaxjit-XXXXXX", command[200];
    ck_assert_ptr_nonnull(mkdtemp(root));
    setenv(_i ? "CONDA_PREFIX" : "CUDA_HOME", root, true);
    snprintf(command, sizeof command,
             "cd %s && mkdir lib && cp \"$RELAXJIT_CUDART\" lib/libcudart.so.12", root);
    ck_assert_int_eq(system(command), 0); /* NOLINT(cert-env33-c,*-command-processor) */
    unsetenv("RELAXJIT_CUDART");
    setenv("STANDIN_VERSION", "12080", true);
    standin_set_machine((standin_machine){true, 1, 13000, 90, 1 << 30, 12080});
    runner r = start_on_gpu(CALLS, NULL, NULL);
    EXPECT_FLOATS(call(&r, "doubled", ARGS(VECTOR(1, 2))), 2, 4);
    EXPECT_CALLS(cudaMalloc, 0);
    stop(&r);
    snprintf(command, sizeof command, "rm -r %s", root);
    ck_assert_int_eq(system(command), 0); /* NOLINT(cert-env33-c,*-command-processor) */
}
END_TEST

/* The stand-in refuses PTX that is newer than its device. */
START_TEST(the_architecture_follows_the_device) {
    static const int capabilities[] = {75, 86, 88, 90, 129};
    standin_machine machine = standin_get_machine();
    machine.compute_capability = capabilities[_i];
    standin_set_machine(machine);
    runner r = start_on_gpu(CALLS, NULL, NULL);
    EXPECT_FLOATS(call(&r, "doubled", ARGS(VECTOR(1, 2))), 2, 4);
    stop_on_gpu(&r);
    rxj_status status = try_to_start(CALLS, "sm_90a", &r);
    if (capabilities[_i] == 90)
        EXPECT_OK(status);
    else
        EXPECT_ERROR(status, "the code is for sm_90a, which CUDA device 0");
    stop_on_gpu(&r);
}
END_TEST

/* One long sum is split over as many blocks as fill the device. */
static long instructions_of_a_sum(int capability, const char *multiprocessors) {
    static float zeros[1 << 20];
    standin_machine machine = standin_get_machine();
    machine.compute_capability = capability;
    standin_set_machine(machine);
    rxj_config *config = config_with("relaxjit.target", "cuda");
    EXPECT_OK(rxj_config_set(config, "relaxjit.arch", "sm_80"));
    if (multiprocessors)
        EXPECT_OK(rxj_config_set(config, "relaxjit.multiprocessors", multiprocessors));
    runner r =
        start(parse_module(
                  "@R.function\ndef main(x: R.Tensor((1048576,), 'float32')):\n return R.sum(x)\n"),
              config);
    clear_counts();
    EXPECT_FLOATS(call(&r, "main", ARGS(TENSOR(F32, zeros, 1 << 20))), 0);
    stop_on_gpu(&r);
    return standin_get_counters(NULL).instructions;
}

/* The stand-in's sm_87 has 16. */
START_TEST(grids_follow_the_devices_multiprocessors) {
    long found = instructions_of_a_sum(87, NULL);
    ck_assert_int_eq(found, instructions_of_a_sum(80, "16"));
    ck_assert_int_ne(found, instructions_of_a_sum(80, NULL));
}
END_TEST

START_TEST(an_instance_makes_one_allocation) {
    runner r = start_on_gpu(LAYERS, NULL, NULL);
    EXPECT_CALLS(cudaMalloc, 1);
    rxj_value result = {0};
    EXPECT_ERROR(rxj_call(r.instance, function_named(&r, "bounded"),
                          ARGS(TENSOR(F32, FLOATS(1, 2, 3, 4), 1, 4), IDENTITY), &result),
                 "bounded: x: the tensor is on the CPU, not CUDA device 0");
    const rxj_value *fields = call(&r, "passes_through", ARGS(VECTOR(1, 2)))->tuple.fields;
    EXPECT_FLOATS(&fields[1], 7, 8);
    EXPECT_FLOATS(&fields[2], 5, 6);
    stop_on_gpu(&r);
}
END_TEST

static void *allocate_on_device(void *count, size_t bytes, size_t alignment) {
    void *memory = NULL;
    (void)alignment;
    ++*(int *)count;
    return cudaMalloc(&memory, bytes) == cudaSuccess ? memory : NULL;
}

static void release_on_device(void *count, void *memory, size_t bytes) {
    (void)bytes;
    --*(int *)count;
    CUDA_OK(cudaFree(memory));
}

/* Only the constants then have a cudaMalloc of the instance's own. */
START_TEST(the_host_can_give_the_devices_memory) {
    runner r = start_on_gpu(LAYERS, NULL, NULL);
    int count = 0;
    rxj_instance_options options = {
        sizeof options,
        .allocator = &(rxj_allocator){allocate_on_device, release_on_device, &count}};
    rxj_instance_release(r.instance);
    clear_counts();
    EXPECT_OK(rxj_instance_create(r.executable, &options, &r.instance));
    EXPECT_FLOATS(call(&r, "bounded", ARGS(TENSOR(F32, FLOATS(1, 2, 3, 4), 1, 4), IDENTITY)), 1, 3,
                  6, 10);
    EXPECT_FLOATS(&call(&r, "passes_through", ARGS(VECTOR(1, 2)))->tuple.fields[2], 5, 6);
    ck_assert_int_gt(count, 1);
    ck_assert(!standin_is_present() || standin_get_live().allocations == count + 1);
    stop_on_gpu(&r);
    ck_assert_int_eq(count, 0);
}
END_TEST

/* The input is still on its way when the call starts. */
START_TEST(a_call_follows_the_work_on_the_callers_stream) {
    runner r = start_on_gpu(CALLS, NULL, NULL);
    cudaStream_t stream = NULL;
    float *x = NULL, *pinned = NULL;
    CUDA_OK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    CUDA_OK(cudaMalloc((void **)&x, sizeof *x));
    CUDA_OK(cudaHostAlloc((void **)&pinned, sizeof *pinned, 0));
    rxj_instance_release(r.instance);
    clear_counts();
    EXPECT_OK(rxj_instance_create(r.executable, ON_STREAM(stream), &r.instance));
    EXPECT_CALLS(cudaStreamCreateWithFlags, 0);
    *pinned = 21;
    CUDA_OK(cudaMemcpyAsync(x, pinned, sizeof *x, cudaMemcpyHostToDevice, stream));
    const rxj_function *doubled = function_named(&r, "doubled");
    rxj_value result = {0};
    EXPECT_OK(rxj_call(r.instance, doubled, ARGS(on_device(TENSOR(F32, x, 1))), &result));
    EXPECT_OK(rxj_copy_out(r.instance, &result, &r.result));
    EXPECT_FLOATS(&r.result, 42);
    rxj_value_release(&result);

    cudaGraph_t captured = NULL;
    CUDA_OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    EXPECT_ERROR(rxj_call(r.instance, doubled, ARGS(on_device(TENSOR(F32, x, 1))), &result),
                 "is being captured");
    CUDA_OK(cudaStreamEndCapture(stream, &captured));
    CUDA_OK(cudaGraphDestroy(captured));
    stop(&r);
    CUDA_OK(cudaStreamDestroy(stream));
    CUDA_OK(cudaFree(x));
    CUDA_OK(cudaFreeHost(pinned));
    expect_nothing_live();
}
END_TEST

START_TEST(an_instance_stays_on_its_device_and_leaves_the_callers_current) {
    standin_machine machine = standin_get_machine();
    machine.device_count = 2;
    standin_set_machine(machine);
    CUDA_OK(cudaSetDevice(1));
    runner r = start_on_gpu(CALLS, NULL, NULL);
    CUDA_OK(cudaSetDevice(0));
    ck_assert_int_eq(rxj_instance_device(r.instance).device_id, 1);
    EXPECT_FLOATS(call(&r, "doubled", ARGS(VECTOR(1, 2))), 2, 4);
    int current = -1;
    CUDA_OK(cudaGetDevice(&current));
    ck_assert_int_eq(current, 0);
    EXPECT_ERROR(try_call(&r, "doubled", ARGS(on_device(VECTOR(1)))), "not CUDA device 1");
    stop_on_gpu(&r);
}
END_TEST

static void *call_and_stop(void *r) {
    EXPECT_FLOATS(call(r, "doubled", ARGS(VECTOR(1, 2))), 2, 4);
    stop(r);
    return NULL;
}

/* A new thread's current device is 0, which another process has. */
START_TEST(no_context_is_made_on_another_device) {
    standin_machine machine = standin_get_machine();
    machine.device_count = 2;
    machine.taken_devices = 1;
    standin_set_machine(machine);
    runner r = start(read_module(CALLS), config_with("relaxjit.target", "cuda:1"));
    ck_assert_int_eq(rxj_instance_device(r.instance).device_id, 1);
    rxj_instance_options options = {sizeof options, .device = {kDLCUDA, 2}};
    rxj_instance *other = NULL;
    EXPECT_ERROR(rxj_instance_create(r.executable, &options, &other), "there is no CUDA device 2");
    options.device.device_type = kDLCPU;
    EXPECT_ERROR(rxj_instance_create(r.executable, &options, &other), "the code is for CUDA");
    pthread_t thread;
    ck_assert_int_eq(pthread_create(&thread, NULL, call_and_stop, &r), 0);
    ck_assert_int_eq(pthread_join(thread, NULL), 0);
    expect_nothing_live();
    ck_assert_uint_eq(standin_get_live().contexts, 1 << 1);
    ck_assert_str_eq(standin_report(), "");
}
END_TEST

START_TEST(weights_are_shared_in_place_and_on_one_device) {
    standin_machine machine = standin_get_machine();
    machine.device_count = 2;
    standin_set_machine(machine);
    runner r = start_on_gpu(LAYERS, NULL, NULL);
    const rxj_function *bounded = function_named(&r, "bounded");
    EXPECT_OK(rxj_bind(r.instance, bounded, ARGS(IDENTITY)));
    rxj_instance *beside = NULL, *elsewhere = NULL;
    EXPECT_OK(rxj_instance_create(r.executable, NULL, &beside));
    CUDA_OK(cudaSetDevice(1));
    EXPECT_OK(rxj_instance_create(r.executable, NULL, &elsewhere));
    clear_counts();
    EXPECT_OK(rxj_share_weights(beside, bounded, r.instance));
    EXPECT_CALLS(cudaMalloc, 0);
    EXPECT_ERROR(rxj_share_weights(elsewhere, bounded, r.instance), "on CUDA device 0, not 1");
    rxj_instance_release(elsewhere);
    stop(&r);
    rxj_instance_release(beside);
    expect_nothing_live();
}
END_TEST

START_TEST(idle_blocks_go_before_memory_runs_out) {
    static float values[1 << 18];
    standin_machine machine = standin_get_machine();
    machine.memory_bytes = sizeof values * 3 / 2;
    standin_set_machine(machine);
    runner r = start_on_gpu(CALLS, NULL, NULL);
    for (int64_t count = 1 << 14; count <= 1 << 17; count *= 2)
        call(&r, "doubled", ARGS(TENSOR(F32, values, count)));
    rxj_status status = try_call(&r, "doubled", ARGS(TENSOR(F32, values, 1 << 18)));
    ck_assert_int_eq(rxj_status_code(status), RXJ_ERROR_MEMORY);
    EXPECT_ERROR(status, "cudaMalloc failed for 1048576 bytes");
    EXPECT_FLOATS(call(&r, "doubled", ARGS(VECTOR(1, 2))), 2, 4);
    stop_on_gpu(&r);
}
END_TEST

/* All that an instance does: it binds, builds a graph and updates it. */
static rxj_status use(runner *r) {
    rxj_status status = r->instance ? NULL : rxj_instance_create(r->executable, NULL, &r->instance);
    status = status ? status : rxj_bind(r->instance, function_named(r, "bounded"), ARGS(IDENTITY));
    for (int64_t rows = 0; !status && rows < 3; rows++)
        status = try_call(r, "bounded", ARGS(TENSOR(F32, FLOATS(1, 2, 3, 4, 1, 1, 1, 1), rows, 4)));
    if (!status)
        EXPECT_FLOATS(&r->result, 1, 3, 6, 10, 1, 2, 3, 4);
    return status;
}

/* A failure goes unreported only where something is released. */
START_TEST(each_cuda_call_can_fail) {
    runner r = start_on_gpu(LAYERS, "relaxjit.graphs", _i ? "false" : "true");
    long nth = 0, reported = 0, releases = 0;
    for (bool has_failed = true; has_failed;) {
        rxj_instance_release(r.instance);
        r.instance = NULL;
        expect_nothing_live();
        standin_clear_counts();
        standin_fail(NULL, ++nth, cudaErrorInvalidValue);
        rxj_status status = use(&r);
        has_failed = !standin_failure_is_pending();
        standin_fail(NULL, 0, 0);
        reported += status != NULL;
        releases = 2 * standin_calls("cudaFree"); /* each asks for the context first */
        if (status)
            EXPECT_ERROR(status, "invalid argument (cudaErrorInvalidValue)");
        EXPECT_OK(use(&r));
    }
    ck_assert_int_gt(nth, 40);
    ck_assert_int_ge(reported, nth - 1 - releases);
    stop_on_gpu(&r);
}
END_TEST

static const struct {
    const char *key, *value, *call, *words;
    long nth;
} named[] = {
    {"relaxjit.graphs", "false", "cudaLaunchKernelExC", "cudaLaunchKernelExC failed for k", 1},
    {"relaxjit.graphs", "true", "cudaGraphAddKernelNode", "cudaGraphAddKernelNode failed for k", 1},
    {"relaxjit.profile", "true", "cudaStreamSynchronize", "cudaStreamSynchronize failed for k", 3},
};

START_TEST(an_error_names_the_call_and_the_kernel) {
    runner r = start_on_gpu(CALLS, named[_i].key, named[_i].value);
    standin_fail(named[_i].call, named[_i].nth, cudaErrorLaunchOutOfResources);
    rxj_status status = try_call(&r, "doubled", ARGS(VECTOR(1)));
    ck_assert_int_eq(rxj_status_code(status), RXJ_ERROR_DEVICE);
    ck_assert_ptr_nonnull(strstr(rxj_status_message(status), "twice"));
    EXPECT_ERROR(status, named[_i].words);
    CUDA_OK(cudaGetLastError());
    stop_on_gpu(&r);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_test(tests, a_missing_library_is_named);
    tcase_add_test(tests, an_instance_makes_one_allocation);
    tcase_add_test(tests, the_host_can_give_the_devices_memory);
    tcase_add_test(tests, a_call_follows_the_work_on_the_callers_stream);
    if (!standin_is_present())
        return;
    tcase_add_loop_test(tests, what_the_machine_lacks_is_named, 0, 5);
    tcase_add_loop_test(tests, the_architecture_follows_the_device, 0, 5);
    tcase_add_test(tests, an_instance_stays_on_its_device_and_leaves_the_callers_current);
    tcase_add_loop_test(tests, a_library_that_the_driver_refuses_gives_way_to_an_older_one, 0, 2);
    tcase_add_test(tests, grids_follow_the_devices_multiprocessors);
    tcase_add_test(tests, no_context_is_made_on_another_device);
    tcase_add_test(tests, weights_are_shared_in_place_and_on_one_device);
    tcase_add_test(tests, idle_blocks_go_before_memory_runs_out);
    tcase_add_loop_test(tests, each_cuda_call_can_fail, 0, 2);
    tcase_add_loop_test(tests, an_error_names_the_call_and_the_kernel, 0, 3);
}
