#include "schedule/cpu/costs.h"

#include "schedule/machine.h"

/* The last row serves any dtype that no other does. */
static const rxj_multiply_add multiply_adds[] = {
    {.name = "fused multiply-add", .code = kDLFloat, .per_cycle = 2, .latency_cycles = 5},
    {.name = "multiply and add", .code = kDLInt, .per_cycle = 1, .latency_cycles = 4},
};

/* Two products cannot saturate, and are widened at once. */
static const rxj_multiply_add narrow_dot = {
    .name = "vpmaddubsw and vpmaddwd",
    .code = kDLInt,
    .per_cycle = 1,
    .latency_cycles = 2,
    .temporaries = 2,
    .intrinsic = "T.dot4_u8_halves",
    .products = 4,
    .needs = RXJ_PMADDUBSW,
    .inputs = {INT8_MIN, INT8_MAX},
    .weights = {0, 128},
};

static const rxj_multiply_add dots[] = {
    {.name = "vpdpbusd",
     .code = kDLInt,
     .per_cycle = 2,
     .latency_cycles = 5,
     .intrinsic = "T.dot4_u8",
     .products = 4,
     .needs = RXJ_VPDPBUSD,
     .inputs = {INT8_MIN, INT8_MAX},
     .weights = {0, UINT8_MAX}},
    {.name = "sdot",
     .code = kDLInt,
     .per_cycle = 2,
     .latency_cycles = 4,
     .intrinsic = "T.dot4_i8",
     .products = 4,
     .needs = RXJ_SDOT,
     .inputs = {INT8_MIN, INT8_MAX},
     .weights = {INT8_MIN, INT8_MAX}},
    {.name = "vpmaddubsw",
     .code = kDLInt,
     .per_cycle = 2,
     .latency_cycles = 2,
     .temporaries = 1,
     .intrinsic = "T.dot4_u8",
     .products = 4,
     .needs = RXJ_PMADDUBSW,
     .inputs = {-INT8_MAX, INT8_MAX},
     .weights = {0, UINT8_MAX},
     .in_halves = true},
    {.name = "vpmaddwd",
     .code = kDLInt,
     .per_cycle = 2,
     .latency_cycles = 2,
     .temporaries = 2,
     .intrinsic = "T.dot2_i16",
     .products = 2,
     .needs = RXJ_PMADDWD,
     .inputs = {INT16_MIN, INT16_MAX},
     .weights = {INT16_MIN, INT16_MAX},
     .for_narrow = &narrow_dot},
    {.name = "widening multiplies",
     .code = kDLInt,
     .per_cycle = 0.5,
     .latency_cycles = 4,
     .temporaries = 2,
     .intrinsic = "T.dot4_i8",
     .products = 4,
     .inputs = {INT8_MIN, INT8_MAX},
     .weights = {INT8_MIN, INT8_MAX}},
    {.name = "vdpbf16ps",
     .code = kDLFloat,
     .per_cycle = 2,
     .latency_cycles = 7,
     .intrinsic = "T.dot2_bf16",
     .products = 2,
     .needs = RXJ_VDPBF16PS},
    {.name = "bfdot",
     .code = kDLFloat,
     .per_cycle = 2,
     .latency_cycles = 5,
     .intrinsic = "T.dot2_bf16",
     .products = 2,
     .needs = RXJ_BFDOT},
};

const rxj_multiply_add *rxj_dot_instruction_at(size_t index) {
    return index < RXJ_COUNT(dots) ? &dots[index] : NULL;
}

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
};
