/* The plan of one function, with offsets that count from the start of its frame. */
#pragma once

#include "planner/liveness.h"
#include "planner/packing.h"
#include "planner/plan.h"

/* A number of bytes as laid out, and as it would be with no gaps. */
typedef struct rxj_extent {
    int64_t packed, tight;
} rxj_extent;

typedef struct rxj_frame {
    const rxj_liveness *liveness;
    rxj_func_plan plan;
    bool is_recursive;
    rxj_extent size;
    rxj_extent *kept; /* across each of its calls; nothing, if it is recursive */
    size_t peak_step;
} rxj_frame;

/* Lists the weights and the allocations, and says of each whether it can be in the arena. */
void rxj_list_buffers(rxj_context *c, rxj_frame *frame);

/* Gives the listed buffers offsets, and then measures the frame. */
typedef void rxj_frame_layout(rxj_context *c, rxj_frame *frame, const rxj_program *program,
                              const rxj_config *config);

/* Packs them, or puts them end to end if the config asks for no planner. */
rxj_frame_layout rxj_lay_out_frame;

/* Fills in the sizes of a frame whose buffers have offsets, all below `size`. */
void rxj_measure_frame(rxj_context *c, rxj_frame *frame, int64_t size);

/* The most bytes alive at one step, and the first step at which they are. */
int64_t rxj_find_peak(rxj_context *c, rxj_slabs slabs, size_t step_count, size_t *step);

/* Gathers the buffers that lack only a bound into dynamic arenas. */
void rxj_plan_dynamic_arenas(rxj_context *c, rxj_func_plan *plan);
