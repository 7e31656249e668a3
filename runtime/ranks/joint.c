#include "runtime/ranks/joint.h"

#include "runtime/instance.h"
#include "runtime/packed/packed.h"
#include "runtime/ranks/exchange.h"

static bool is_alone(const rxj_world *world) {
    return !world || world->link.ranks == 1;
}

rxj_status rxj_join_call(rxj_instance *instance, const rxj_entry *entry) {
    rxj_world *world = instance->options.world;
    if (is_alone(world) || instance->joint.has_begun)
        return NULL;
    RXJ_TRY(rxj_begin_joint_work(world));
    instance->joint = entry
                          ? (rxj_joint_call){true, (int32_t)(entry - instance->executable->entries),
                                             entry->module}
                          : (rxj_joint_call){true, -1};
    if (!instance->gpu)
        return NULL;
    RXJ_TRY(rxj_require_host(instance->gpu));
    return rxj_begin_gpu_exchanges(instance);
}

rxj_status rxj_end_joint_call(rxj_instance *instance, rxj_status status) {
    if (!instance->joint.has_begun)
        return status;
    instance->joint.has_begun = false;
    return rxj_end_joint_work(instance->options.world,
                              instance->gpu ? rxj_end_gpu_exchanges(instance, status) : status);
}

size_t rxj_threads_of_rank(const rxj_world *world, size_t threads) {
    if (threads || !world || world->sharers == 1)
        return threads;
    return (size_t)rxj_max((int64_t)rxj_choose_cores(0).count / world->sharers, 1);
}

rxj_status rxj_device_of_rank(const rxj_world *world, const rxj_cudart *cuda, int *device) {
    int count = 0;
    if (is_alone(world) || *device != RXJ_CURRENT_DEVICE)
        return NULL;
    RXJ_TRY(RXJ_CUDA(cuda, cudaGetDeviceCount, &count));
    *device = count ? world->place_on_machine % count : *device;
    return NULL;
}

int rxj_executable_uses_ranks(const rxj_executable *executable) {
    for (size_t i = 0; i < executable->packed_count; i++) {
        const rxj_packed *packed = &executable->packed[i];
        if (packed->function == rxj_run_builtin &&
            ((const rxj_builtin *)packed->data)->traits & RXJ_USES_RANKS)
            return true;
    }
    return false;
}
