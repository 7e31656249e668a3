#include "schedule/cpu/costs.h"

/* The last row serves any dtype that no other does. */
static const rxj_multiply_add multiply_adds[] = {
    {.name = "fused multiply-add", .code = kDLFloat, .per_cycle = 2, .latency_cycles = 5},
    {.name = "multiply and add", .code = kDLInt, .per_cycle = 1, .latency_cycles = 4},
};

const rxj_multiply_add *rxj_multiply_add_for(DLDataType sum) {
    size_t i = 0;
    while (i + 1 < RXJ_COUNT(multiply_adds) && multiply_adds[i].code != sum.code)
        i++;
    return &multiply_adds[i];
}

const rxj_cpu_costs rxj_cpu_cost = {
    .loads_per_cycle = 2,
    .broadcast_cycles = 0.05,
    .stream_cycles = 0.3,
    .horizontal_cycles = 6,
    .dot_cycles = 10,
    .fetch_cycles = 8,
    .transform_cycles = 48,
    .handoff_cycles = 6000,
    .lead_bytes = 2048,
};
