#include "schedule/gpu/costs.h"

#include "ir/expr.h"

const rxj_gpu_costs rxj_gpu_cost = {
    .bytes_per_cycle = 32,
    .fmas_per_cycle = 128,
    .step_cycles = 400,
    .launch_cycles = 4000,
    .threads_to_fill = 512,
    .steps_to_split = 64,
    .steps_of_a_part = 8,
};

/* With no device at hand, those of a T4, an A100 and an H100. */
int64_t rxj_multiprocessors(const rxj_machine *machine) {
    if (machine->multiprocessors)
        return machine->multiprocessors;
    return machine->capability < 80 ? 40 : machine->capability < 90 ? 108 : 132;
}

int64_t rxj_shared_bytes(const rxj_machine *machine) {
    return machine->capability < 80 ? 64 << 10 : 96 << 10;
}

int64_t rxj_full_device_threads(const rxj_machine *machine) {
    return rxj_gpu_cost.threads_to_fill * rxj_multiprocessors(machine);
}

int64_t rxj_parts_for(const rxj_machine *machine, int64_t threads, int64_t steps) {
    if (steps < rxj_gpu_cost.steps_to_split)
        return 1;
    return rxj_max(
        rxj_min(rxj_full_device_threads(machine) / threads, steps / rxj_gpu_cost.steps_of_a_part),
        1);
}
