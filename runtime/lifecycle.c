#include "runtime/lifecycle.h"

#include "runtime/enqueued.h"
#include "runtime/packed/packed.h"
#include "runtime/ranks/joint.h"
#include "runtime/ranks/world.h"
#include "runtime/written.h"

#include <stdlib.h>
#include <string.h>

void rxj_reset_times(rxj_instance *instance) {
    for (size_t i = 0; i < instance->executable->timed_kernel_count; i++)
        instance->times[i] = (rxj_kernel_time){.name = instance->executable->timed_kernels[i]};
}

static size_t own_arena_bytes(const rxj_instance *instance) {
    return (size_t)rxj_max(instance->executable->arena_bytes, 1);
}

static rxj_status blame_largest_tensor(const rxj_executable *executable, rxj_status status) {
    for (size_t i = 0; rxj_status_code(status) == RXJ_ERROR_MEMORY && i < executable->fault_count;
         i++)
        if (strstr(executable->fault_messages[i], RXJ_LARGEST_IN_ARENA))
            return rxj_error_in(executable->fault_messages[i], status);
    return status;
}

/* On a GPU, with neither an arena nor an allocator from the host, the code allocates it. */
static rxj_status acquire_arena(rxj_instance *instance) {
    const rxj_instance_options *options = &instance->options;
    const rxj_allocator *allocator = &instance->allocator;
    size_t bytes = (size_t)instance->executable->arena_bytes;
    if (options->arena &&
        (options->arena_bytes < bytes || (uintptr_t)options->arena % RXJ_ALIGNMENT))
        return rxj_error(RXJ_ERROR_ARGUMENT,
                         "the arena needs %zu bytes, aligned to %d; %zu are given, at %p", bytes,
                         RXJ_ALIGNMENT, options->arena_bytes, options->arena);
    instance->env.arena = options->arena;
    if (options->arena || (instance->executable->cuda && !allocator->allocate))
        return NULL;
    instance->env.arena = instance->own_arena =
        allocator->allocate
            ? allocator->allocate(allocator->data, own_arena_bytes(instance), RXJ_ALIGNMENT)
            : rxj_allocate_aligned(bytes);
    return instance->own_arena
               ? NULL
               : rxj_error(RXJ_ERROR_MEMORY, "cannot allocate the arena's %zu bytes", bytes);
}

static void release_arena(const rxj_instance *instance) {
    const rxj_allocator *allocator = &instance->allocator;
    if (instance->own_arena && allocator->allocate)
        allocator->release(allocator->data, instance->own_arena, own_arena_bytes(instance));
    else
        free(instance->own_arena);
}

static rxj_status open_gpu(rxj_instance *instance) {
    const rxj_executable *executable = instance->executable;
    DLDevice device = instance->options.device;
    if (device.device_type && (device.device_type != kDLCUDA || device.device_id < 0))
        return rxj_error(RXJ_ERROR_ARGUMENT, "the code is for CUDA, but another device is given");
    int id = device.device_type ? device.device_id : executable->device;
    RXJ_TRY(rxj_device_of_rank(instance->options.world, &executable->cuda->cuda, &id));
    RXJ_TRY(rxj_gpu_open(executable->cuda, &instance->env, id, instance->options.stream,
                         executable->fault_bytes, &instance->gpu));
    instance->fault = instance->gpu->fault;
    return NULL;
}

static rxj_status load_onto_gpu(rxj_instance *instance) {
    RXJ_TRY(rxj_begin_use(instance));
    rxj_status status = acquire_arena(instance);
    status =
        status ? status : rxj_outcome(instance, instance->executable->cuda->open(&instance->env));
    status = blame_largest_tensor(instance->executable, status);
    return rxj_end_use(instance, status ? status : rxj_wait(instance));
}

static void choose_threads(rxj_instance *instance) {
    rxj_instance_options *options = &instance->options;
    if (!options->parallel_for) {
        rxj_enrol(&instance->client, rxj_threads_of_rank(options->world, options->threads));
        options->threads = instance->client.cores.count;
    } else if (!options->threads) {
        options->threads = rxj_choose_cores(0).count;
    }
}

static rxj_status acquire_resources(rxj_instance *instance) {
    const rxj_executable *executable = instance->executable;
    const rxj_cuda_code *cuda = executable->cuda;
    if (instance->options.stream && !cuda)
        return rxj_error(RXJ_ERROR_ARGUMENT, "a stream is given, but the code is for the CPU");
    if (instance->options.device.device_type > kDLCPU && !cuda)
        return rxj_error(RXJ_ERROR_ARGUMENT,
                         "the code is for the CPU, but another device is given");
    if (instance->options.allocator)
        instance->allocator = *instance->options.allocator;
    instance->fault = cuda ? NULL : calloc(1, executable->fault_bytes);
    instance->env =
        (rxj_env){.constants = executable->constants, .fault = instance->fault, .device = RXJ_CPU};
    RXJ_TRY(cuda ? open_gpu(instance) : NULL);
    instance->pool = rxj_pool_create(NULL, NULL, (rxj_allocator){0});
    instance->data_pool = rxj_pool_create(
        cuda ? &cuda->cuda : NULL, cuda ? instance->gpu->context : NULL, instance->allocator);
    instance->bindings = calloc(executable->entry_count + 1, sizeof *instance->bindings);
    instance->times = calloc(executable->timed_kernel_count + 1, sizeof *instance->times);
    if (!instance->pool || !instance->data_pool || !instance->bindings || !instance->times ||
        (!cuda && !instance->fault))
        return rxj_out_of_memory();
    rxj_reset_times(instance);
    if (cuda)
        return load_onto_gpu(instance);
    RXJ_TRY(blame_largest_tensor(executable, acquire_arena(instance)));
    choose_threads(instance);
    return NULL;
}

rxj_status rxj_instance_create(rxj_executable *executable, const rxj_instance_options *options,
                               rxj_instance **out) {
    rxj_instance_options chosen = {0};
    if (options && (options->size < sizeof options->size || options->size > sizeof chosen))
        return rxj_error(RXJ_ERROR_ARGUMENT, "options.size is not sizeof(rxj_instance_options)");
    if (options)
        memcpy(&chosen, options, options->size);

    rxj_instance *instance = malloc(sizeof *instance);
    if (!instance)
        return rxj_out_of_memory();
    atomic_fetch_add(&executable->references, 1);
    rxj_world_retain(chosen.world);
    *instance = (rxj_instance){
        .executable = executable, .options = chosen, .bindings_lock = PTHREAD_MUTEX_INITIALIZER};
    rxj_status status = acquire_resources(instance);
    if (status)
        rxj_instance_release(instance);
    else
        *out = instance;
    return status;
}

/* In a child of fork, a use by another of the parent's threads ends as if it had failed. A GPU
 * cannot be used there at all. */
static bool take_over_lost_use(rxj_instance *instance, uint64_t user) {
    if (!user || instance->gpu || !rxj_was_lost_in_fork(user) ||
        !atomic_compare_exchange_strong(&instance->user, &user, rxj_thread_serial()))
        return false;
    rxj_settle_kv_caches(instance, true);
    instance->destination = instance->returned = NULL;
    instance->joint.has_begun = false;
    return true;
}

void rxj_instance_release(rxj_instance *instance) {
    if (!instance)
        return;
    take_over_lost_use(instance, instance->user);
    if (instance->gpu && instance->gpu->is_pending)
        rxj_status_release(rxj_instance_wait(instance));
    for (size_t i = 0; instance->bindings && i < instance->executable->entry_count; i++)
        rxj_bound_release(&instance->bindings[i]);
    if (!instance->gpu)
        free(instance->fault);
    rxj_gpu_close(instance->gpu);
    rxj_release_stream_memory(instance);
    release_arena(instance);
    rxj_withdraw(&instance->client);
    rxj_pool_release(instance->pool);
    rxj_pool_release(instance->data_pool);
    rxj_world_drop(instance->options.world);
    rxj_executable_release(instance->executable);
    free(instance->bindings);
    free(instance->times);
    free(instance);
}

rxj_executable *rxj_instance_executable(const rxj_instance *instance) {
    return instance->executable;
}

DLDevice rxj_instance_device(const rxj_instance *instance) {
    return instance->env.device;
}

void *rxj_instance_stream(const rxj_instance *instance) {
    const rxj_gpu *gpu = instance->gpu;
    return gpu && gpu->lent_stream ? gpu->lent_stream : instance->env.stream;
}

const rxj_kernel_time *rxj_instance_kernel_time(const rxj_instance *instance, size_t index) {
    return index < instance->executable->timed_kernel_count ? &instance->times[index] : NULL;
}

/* The kernels write to the host's memory, so this takes no wait unless one has faulted. A capture
 * cannot wait, and leaves the fault to the next use. */
static rxj_status report_earlier_fault(rxj_instance *instance) {
    rxj_gpu *gpu = instance->gpu;
    if (!gpu->fault->number || gpu->manner == RXJ_IS_CAPTURED)
        return NULL;
    RXJ_TRY(rxj_gpu_finish(gpu));
    return rxj_error_in("an earlier call",
                        rxj_outcome(instance, rxj_rt_check_fault(&instance->env)));
}

static rxj_status enter_gpu(rxj_instance *instance, void *stream) {
    RXJ_TRY(rxj_gpu_enter(instance->gpu, stream));
    rxj_status status = report_earlier_fault(instance);
    return status ? rxj_gpu_leave(instance->gpu, status) : NULL;
}

rxj_status rxj_begin_use_on(rxj_instance *instance, void *stream) {
    uint64_t user = 0;
    if (!atomic_compare_exchange_strong(&instance->user, &user, rxj_thread_serial()) &&
        !take_over_lost_use(instance, user))
        return rxj_error(RXJ_ERROR_ARGUMENT, "the instance is in use: it runs one call at a time");
    rxj_status status = instance->gpu ? enter_gpu(instance, stream) : NULL;
    if (status)
        rxj_unlock_instance(instance);
    else if (!instance->gpu)
        instance->fault->number = 0;
    return status;
}

rxj_status rxj_begin_use(rxj_instance *instance) {
    return rxj_begin_use_on(instance, NULL);
}

rxj_status rxj_instance_wait(rxj_instance *instance) {
    RXJ_TRY(rxj_begin_use(instance));
    return rxj_end_use(instance, NULL);
}

rxj_status rxj_clean_up_use(rxj_instance *instance, rxj_status status) {
    rxj_release_team(&instance->client);
    status = rxj_end_joint_call(instance, status);
    status = rxj_first_error(status, rxj_pool_trim(instance->pool, false));
    status = status ? status : rxj_pool_trim(instance->data_pool, false);
    rxj_end_enqueued(instance);
    if (instance->gpu)
        status = rxj_gpu_leave(instance->gpu, status);
    rxj_settle_kv_caches(instance, status != NULL);
    rxj_release_held_results(instance);
    instance->destination = NULL;
    return status;
}

void rxj_unlock_instance(rxj_instance *instance) {
    atomic_store(&instance->user, 0);
}

rxj_status rxj_end_use(rxj_instance *instance, rxj_status status) {
    status = rxj_clean_up_use(instance, status);
    rxj_unlock_instance(instance);
    return status;
}
