/* What each kind of command becomes in a graph. */
#pragma once

#include "runtime/cuda/gpu.h"

typedef struct rxj_gpu_node {
    rxj_command *command; /* as the executable graph has it now */
    rxj_cuda_node handle;
    bool is_empty; /* a kernel without threads keeps its node, disabled */
} rxj_gpu_node;

/* Whether one node can stand for either, once it is updated. */
bool rxj_commands_are_alike(const rxj_command *a, const rxj_command *b);

/* Whether a node that has `held` needs an update to do `wanted`, which is like it. */
bool rxj_needs_update(const rxj_command *held, const rxj_command *wanted);

bool rxj_is_kernel_node(const rxj_gpu_node *node);

/* Adds it, with no edges. Once the graph is instantiated, it must be settled. */
rxj_status rxj_add_gpu_node(rxj_gpu *gpu, rxj_cuda_graph graph, rxj_gpu_node *node);
rxj_status rxj_settle_gpu_node(rxj_gpu *gpu, rxj_cuda_exec exec, const rxj_gpu_node *node);

/* After its command has changed. Sets `*is_stale` if only a new graph can do that. */
rxj_status rxj_update_gpu_node(rxj_gpu *gpu, rxj_cuda_exec exec, rxj_gpu_node *node,
                               bool *is_stale);
