#include "runtime/cuda/nodes.h"

#include <string.h>

/* ---- Kernels ---- */

/* A disabled node would not wait, and would let the kernels on either side of it overlap. So where
 * kernels start early, an empty launch is a copy of nothing. */
static rxj_status prepare_kernel(rxj_gpu *gpu, rxj_gpu_node *node, rxj_node_params *params) {
    rxj_ready_launch *ready = &gpu->ready;
    RXJ_TRY(rxj_prepare_launch(gpu, rxj_operands_of(node->command)));
    if (ready->is_empty && gpu->code->starts_early)
        RXJ_TRY(rxj_prepare_launch(gpu, rxj_copy_launch(gpu, NULL, NULL, 0, 1)));
    node->is_empty = ready->is_empty;
    *params = (rxj_node_params){ready->kernel, .shared_bytes = (uint32_t)ready->config.shared_bytes,
                                .arguments = ready->arguments};
    memcpy(params->grid, ready->config.grid, sizeof params->grid);
    memcpy(params->block, ready->config.block, sizeof params->block);
    return NULL;
}

static rxj_status add_kernel(rxj_gpu *gpu, rxj_cuda_graph graph, rxj_gpu_node *node) {
    rxj_node_params params;
    RXJ_TRY(prepare_kernel(gpu, node, &params));
    return RXJ_CUDA_FOR(gpu->ready.name, gpu->cuda, cudaGraphAddKernelNode, &node->handle, graph,
                        NULL, 0, &params);
}

static rxj_status set_enabled(rxj_gpu *gpu, rxj_cuda_exec exec, const rxj_gpu_node *node) {
    const rxj_launch *launch = rxj_operands_of(node->command);
    return RXJ_CUDA_FOR(gpu->code->kernel_names[launch->kernel], gpu->cuda, cudaGraphNodeSetEnabled,
                        exec, node->handle, !node->is_empty);
}

static rxj_status update_kernel(rxj_gpu *gpu, rxj_cuda_exec exec, rxj_gpu_node *node) {
    rxj_node_params params;
    bool was_empty = node->is_empty;
    RXJ_TRY(prepare_kernel(gpu, node, &params));
    RXJ_TRY(node->is_empty == was_empty ? NULL : set_enabled(gpu, exec, node));
    return node->is_empty
               ? NULL
               : RXJ_CUDA_FOR(gpu->ready.name, gpu->cuda, cudaGraphExecKernelNodeSetParams, exec,
                              node->handle, &params);
}

/* ---- Others' work, as a graph within the graph ---- */

/* The caller drops `*out` in any case. */
static rxj_status make_child(rxj_gpu *gpu, const rxj_command *command, rxj_cuda_graph *out) {
    if (command->kind != RXJ_MATMUL_COMMAND) {
        *out = rxj_captured_graph(command);
        return NULL;
    }
    RXJ_TRY(rxj_lend_stream(gpu, true));
    rxj_status status = rxj_enqueue_matmul(gpu, rxj_operands_of(command), gpu->lent_stream);
    return rxj_first_error(status, rxj_reclaim_stream(gpu, out));
}

/* A node has its own copy. The queue destroys a graph that it holds. */
static rxj_status drop_child(rxj_gpu *gpu, const rxj_command *command, rxj_cuda_graph child) {
    return child && command->kind == RXJ_MATMUL_COMMAND
               ? RXJ_CUDA(gpu->cuda, cudaGraphDestroy, child)
               : NULL;
}

static rxj_status add_child(rxj_gpu *gpu, rxj_cuda_graph graph, rxj_gpu_node *node) {
    rxj_cuda_graph child = NULL;
    rxj_status status = make_child(gpu, node->command, &child);
    if (!status)
        status =
            RXJ_CUDA(gpu->cuda, cudaGraphAddChildGraphNode, &node->handle, graph, NULL, 0, child);
    return rxj_first_error(status, drop_child(gpu, node->command, child));
}

/* CUDA refuses a child whose nodes or edges are other than they were. */
static rxj_status update_child(rxj_gpu *gpu, rxj_cuda_exec exec, rxj_gpu_node *node,
                               bool *is_stale) {
    rxj_cuda_graph child = NULL;
    rxj_status status = make_child(gpu, node->command, &child);
    rxj_status refusal = status ? NULL
                                : RXJ_CUDA(gpu->cuda, cudaGraphExecChildGraphNodeSetParams, exec,
                                           node->handle, child);
    *is_stale = refusal != NULL;
    rxj_status_release(refusal);
    return rxj_first_error(status, drop_child(gpu, node->command, child));
}

/* ---- Any node ---- */

static bool is_launch(const rxj_command *command) {
    return command->kind == RXJ_KERNEL_COMMAND || command->kind == RXJ_COPY_COMMAND;
}

bool rxj_is_kernel_node(const rxj_gpu_node *node) {
    return is_launch(node->command);
}

bool rxj_commands_are_alike(const rxj_command *a, const rxj_command *b) {
    const rxj_launch *x = rxj_operands_of(a), *y = rxj_operands_of(b);
    return memcmp(a, b, sizeof *a) == 0 && (!is_launch(a) || x->kernel == y->kernel);
}

/* A new graph may have the handle of one that is gone. */
bool rxj_needs_update(const rxj_command *held, const rxj_command *wanted) {
    return wanted->kind == RXJ_CAPTURED_COMMAND ||
           memcmp(rxj_operands_of(held), rxj_operands_of(wanted), wanted->operand_bytes) != 0;
}

rxj_status rxj_add_gpu_node(rxj_gpu *gpu, rxj_cuda_graph graph, rxj_gpu_node *node) {
    return (rxj_is_kernel_node(node) ? add_kernel : add_child)(gpu, graph, node);
}

rxj_status rxj_settle_gpu_node(rxj_gpu *gpu, rxj_cuda_exec exec, const rxj_gpu_node *node) {
    return node->is_empty ? set_enabled(gpu, exec, node) : NULL;
}

rxj_status rxj_update_gpu_node(rxj_gpu *gpu, rxj_cuda_exec exec, rxj_gpu_node *node,
                               bool *is_stale) {
    return rxj_is_kernel_node(node) ? update_kernel(gpu, exec, node)
                                    : update_child(gpu, exec, node, is_stale);
}
