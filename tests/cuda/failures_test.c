/* Each CUDA call fails in turn, and each allocation on the host: the error names it, nothing leaks,
 * and the next call is right. */
#include "runtime/cuda/cudart.h"
#include "tests/cuda/as_default_target.h"
#include "tests/cuda/gpu.h"
#include "tests/runtime/scenarios.h"

#include <string.h>

static void plan_call(const fault *self, long nth) {
    standin_fail(self->name, nth, self->code);
}

/* It is too late to fail when a block is freed, a second cudaMalloc may find memory, and a graph
 * that cannot be updated is built again. */
static void judge_call(const fault *self, rxj_status status) {
    bool lacks_memory = self->code == cudaErrorMemoryAllocation;
    if (!status &&
        (lacks_memory || strstr("cudaFree cudaGraphExecChildGraphNodeSetParams", self->name)))
        return;
    const char *message = rxj_status_message(status);
    ck_assert_msg(strstr(message, self->name) && strstr(message, cudaGetErrorName(self->code)),
                  "%s failed, but the error is \"%.500s\"", self->name, message);
    ck_assert_int_eq(rxj_status_code(status), lacks_memory ? RXJ_ERROR_MEMORY : RXJ_ERROR_DEVICE);
    CUDA_OK(cudaGetLastError());
}

#define NAME(name, ...) #name,
static const char *const calls[] = {RXJ_CUDA_FUNCTIONS(NAME)};

/* Sweeps each function that the scenario calls, and adds its errors to `errors`. */
static void sweep_calls(void (*scenario)(void *), void *data, long errors[RXJ_COUNT(calls)]) {
    fault f = {"cudaMalloc", plan_call, standin_failure_is_pending, judge_call,
               cudaErrorMemoryAllocation};
    long live_streams = standin_get_live().streams, counts[RXJ_COUNT(calls)];
    standin_clear_counts();
    sweep(&f, scenario, data);
    for (size_t i = 0; i < RXJ_COUNT(calls); i++)
        counts[i] = strcmp(calls[i], "cudaGetLastError") == 0 ? 0 : standin_calls(calls[i]);
    f.code = cudaErrorInvalidValue;
    for (size_t i = 0; i < RXJ_COUNT(calls); i++) {
        f.name = calls[i];
        errors[i] += counts[i] ? sweep(&f, scenario, data) : 0;
    }
    ck_assert_int_eq(standin_get_live().streams, live_streams);
    ck_assert_str_eq(standin_report(), "");
}

static void sweep_scenario(int index, const char *option, const char *value, long *errors) {
    rxj_executable *executable = compile_scenario(index, option, value);
    sweep_calls(scenarios[index].run, executable, errors);
    rxj_executable_release(executable);
}

/* The planned failure may strike this call too. */
static void switch_devices(bool is_before) {
    while (cudaSetDevice(is_before) != cudaSuccess)
        cudaGetLastError();
}

/* The instances are on device 1, with the caller's stream, while device 0 is current. */
static void sweep_elsewhere(long *errors) {
    standin_machine machine = standin_get_machine();
    machine.device_count = 2;
    standin_set_machine(machine);
    cudaStream_t stream = NULL;
    switch_devices(true);
    CUDA_OK(cudaStreamCreate(&stream));
    instance_options = &(rxj_instance_options){sizeof *instance_options, .stream = stream};
    around_creating = switch_devices;
    sweep_scenario(0, NULL, NULL, errors);
    sweep_scenario(1, NULL, NULL, errors);
    sweep_scenario(2, NULL, NULL, errors);
    around_creating = NULL;
    instance_options = NULL;
    CUDA_OK(cudaStreamDestroy(stream));
}

static void only_compile(void *small) {
    rxj_config *config = config_with(NULL, NULL);
    rxj_executable *executable = NULL;
    SURVIVE(rxj_compile(small, config, &executable));
    observe_bytes(rxj_executable_function(executable, 0)->name, sizeof "main");
    rxj_executable_release(executable);
    rxj_config_release(config);
}

static void share_memory(void *executable) {
    runner r = new_instance(executable);
    step(&r, "main", ARGS(VECTOR(1, 2, 3, 4)));
    end_instance(&r);
}

static rxj_status copy_on_stream(void *unused, rxj_instance *instance, const rxj_value *args,
                                 size_t count) {
    (void)unused, (void)count;
    if (cudaMemcpyAsync(args[1].tensor.data, args[0].tensor.data, 2 * sizeof(float),
                        cudaMemcpyDeviceToDevice, rxj_instance_stream(instance)))
        return rxj_status_create(
            RXJ_ERROR_DEVICE, cudaGetLastError() ? "cudaMemcpyAsync: cudaErrorInvalidValue" : "");
    return NULL;
}

static void enqueue_on_two_streams(void *executable) {
    runner r = new_instance(executable);
    const rxj_function *function = function_named(&r, "through_host");
    rxj_value given = copied_in(&r, ARGS(VECTOR(1, 2)));
    for (int i = 0; i < 2; i++) {
        rxj_value_release(&r.result);
        SURVIVE(rxj_enqueue(r.instance, function, given.tuple.fields, 1, NULL,
                            i ? cudaStreamLegacy : NULL, &r.result));
    }
    observe_on_device(&r, &r.result);
    rxj_value_release(&given);
    end_instance(&r);
}

static runner start_enqueuing(void) {
    rxj_config *config = config_with("relaxjit.enqueues", "host.exchange");
    EXPECT_OK(rxj_config_add_function(config, "host.exchange", copy_on_stream, NULL));
    return start(read_module("tests/cuda/data/queued.py"), config);
}

START_TEST(each_cuda_call_can_fail) {
    static const char unswept[] =
        "cudaGetLastError cudaFree cudaFreeHost cudaStreamDestroy "
        "cudaLibraryUnload cudaGraphExecDestroy cudaGraphDestroy "
        "cudaEventDestroy cudaDeviceSynchronize cudaGraphExecChildGraphNodeSetParams "
        "cudaThreadExchangeStreamCaptureMode "
        "cudaMemsetAsync"; /* which takes several ranks, and so fails in ranks_test.c */
    long errors[RXJ_COUNT(calls)] = {0};
    rxj_module *small = read_module(SMALL);
    sweep_calls(only_compile, small, errors);
    rxj_module_release(small);
    for (int i = 0; i < (int)RXJ_COUNT(scenarios); i++)
        sweep_scenario(i, NULL, NULL, errors);
    sweep_scenario(0, "relaxjit.graphs", "false", errors);
    sweep_scenario(0, "relaxjit.dependent_launch", "true", errors);
    runner r = start(read_module("tests/cuda/data/dynamic_shared.py"), NULL);
    sweep_calls(share_memory, r.executable, errors);
    stop(&r);
    r = start_enqueuing();
    sweep_calls(enqueue_on_two_streams, r.executable, errors);
    stop(&r);
    sweep_elsewhere(errors);
    expect_nothing_live();
    for (size_t i = 0; i < RXJ_COUNT(calls); i++)
        ck_assert_msg(errors[i] || strstr(unswept, calls[i]), "no scenario fails in %s", calls[i]);
}
END_TEST

START_TEST(each_allocation_of_the_compiler_can_fail) {
    rxj_module *small = read_module(SMALL);
    ck_assert_int_gt(sweep(&one_allocation, compile_and_call, small), 2);
    rxj_module_release(small);
#ifdef __x86_64__
    ck_assert_int_gt(sweep(&one_allocation, open_a_library, NULL), 2);
#endif
}
END_TEST

START_TEST(each_allocation_of_an_enqueued_call_can_fail) {
    runner r = start_enqueuing();
    ck_assert_int_gt(sweep(&one_allocation, enqueue_on_two_streams, r.executable), 2);
    stop(&r);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_checked_fixture(tests, NULL, expect_nothing_live);
    tcase_add_loop_test(tests, each_allocation_of_an_instance_can_fail, 0, RXJ_COUNT(scenarios));
    tcase_add_test(tests, each_allocation_of_the_compiler_can_fail);
    tcase_add_test(tests, each_allocation_of_an_enqueued_call_can_fail);
    if (standin_is_present())
        tcase_add_test(tests, each_cuda_call_can_fail);
}
