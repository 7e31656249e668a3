/* The graph cache. A graph serves every queue of like commands from the same site, whatever their
 * addresses and sizes. Its nodes are a chain, or have edges only where their accesses conflict. */
#include "runtime/cuda/nodes.h"

#include <stdlib.h>
#include <string.h>

/* Finding the branches takes quadratic time. */
enum { MOST_BRANCHING_NODES = 1024, WORD_BITS = 64 };

typedef struct node_set {
    uint64_t words[MOST_BRANCHING_NODES / WORD_BITS];
} node_set;

typedef struct rxj_cached_graph {
    struct rxj_cached_graph *next;
    int64_t site;
    rxj_cuda_graph graph; /* kept, since its nodes name those of `exec` */
    rxj_cuda_exec exec;
    rxj_queue commands;
    node_set *ancestors; /* of each node; NULL for a chain */
    rxj_gpu_node nodes[];
} cached_graph;

static rxj_status destroy(const rxj_cudart *cuda, cached_graph *cached) {
    rxj_status status = cached->exec ? RXJ_CUDA(cuda, cudaGraphExecDestroy, cached->exec) : NULL;
    if (cached->graph)
        status = rxj_first_error(status, RXJ_CUDA(cuda, cudaGraphDestroy, cached->graph));
    free(cached->commands.first);
    free(cached->ancestors);
    free(cached);
    return status;
}

/* ---- Edges ---- */

static rxj_status add_edge(rxj_gpu *gpu, cached_graph *cached, size_t from, size_t to) {
    static const rxj_edge_data early = {RXJ_CUDA_PROGRAMMATIC_PORT, 0, RXJ_CUDA_PROGRAMMATIC_EDGE};
    const rxj_gpu_node *first = &cached->nodes[from], *second = &cached->nodes[to];
    bool is_early =
        gpu->code->starts_early && rxj_is_kernel_node(first) && rxj_is_kernel_node(second);
    return RXJ_CUDA(gpu->cuda, cudaGraphAddDependencies, cached->graph, &first->handle,
                    &second->handle, is_early ? &early : NULL, 1);
}

static bool lacks_edge(const cached_graph *cached, size_t from, size_t to) {
    return !(cached->ancestors[to].words[from / WORD_BITS] >> from % WORD_BITS & 1) &&
           rxj_commands_conflict(cached->nodes[from].command, cached->nodes[to].command);
}

/* The nearest come first, so that no edge repeats what a path says. */
static rxj_status add_edges_to(rxj_gpu *gpu, cached_graph *cached, size_t to) {
    if (!cached->ancestors)
        return to ? add_edge(gpu, cached, to - 1, to) : NULL;
    uint64_t *words = cached->ancestors[to].words;
    for (size_t from = to; from-- > 0;) {
        if (!lacks_edge(cached, from, to))
            continue;
        RXJ_TRY(add_edge(gpu, cached, from, to));
        for (size_t i = 0; i < RXJ_COUNT(cached->ancestors->words); i++)
            words[i] |= cached->ancestors[from].words[i];
        words[from / WORD_BITS] |= UINT64_C(1) << from % WORD_BITS;
    }
    return NULL;
}

/* Whether the edges still order all that conflicts with a node. */
static bool is_ordered(const cached_graph *cached, size_t node) {
    for (size_t other = 0; other < cached->commands.count; other++)
        if (other != node &&
            (other < node ? lacks_edge(cached, other, node) : lacks_edge(cached, node, other)))
            return false;
    return true;
}

/* ---- Building and updating ---- */

static rxj_status instantiate(rxj_gpu *gpu, cached_graph *cached) {
    size_t count = cached->commands.count;
    rxj_command *command = cached->commands.first;
    RXJ_TRY(RXJ_CUDA(gpu->cuda, cudaGraphCreate, &cached->graph, 0));
    for (size_t i = 0; i < count; i++, command = rxj_next_command(command)) {
        cached->nodes[i].command = command;
        RXJ_TRY(rxj_add_gpu_node(gpu, cached->graph, &cached->nodes[i]));
        RXJ_TRY(add_edges_to(gpu, cached, i));
    }
    RXJ_TRY(RXJ_CUDA(gpu->cuda, cudaGraphInstantiate, &cached->exec, cached->graph, 0));
    for (size_t i = 0; i < count; i++)
        RXJ_TRY(rxj_settle_gpu_node(gpu, cached->exec, &cached->nodes[i]));
    return NULL;
}

/* The caller destroys `*out` on an error, unless it is NULL. */
static rxj_status build(rxj_gpu *gpu, int64_t site, bool may_branch, cached_graph **out) {
    rxj_queue queue = gpu->queue;
    cached_graph *cached = *out = calloc(1, sizeof *cached + queue.count * sizeof *cached->nodes);
    if (!cached)
        return rxj_out_of_memory();
    bool branches = may_branch && queue.count <= MOST_BRANCHING_NODES;
    cached->site = site;
    cached->commands = (rxj_queue){malloc(queue.bytes), queue.bytes, queue.bytes, queue.count};
    cached->ancestors = branches ? calloc(queue.count, sizeof *cached->ancestors) : NULL;
    if (!cached->commands.first || (branches && !cached->ancestors))
        return rxj_out_of_memory();
    memcpy(cached->commands.first, queue.first, queue.bytes);
    return instantiate(gpu, cached);
}

/* Sets `*is_stale` if the graph cannot be made to do what the queue does. */
static rxj_status update(rxj_gpu *gpu, cached_graph *cached, bool *is_stale) {
    bool has_moved[MOST_BRANCHING_NODES] = {0};
    const rxj_command *wanted = gpu->queue.first;
    for (size_t i = 0; i < gpu->queue.count && !*is_stale; i++, wanted = rxj_next_command(wanted)) {
        rxj_command *held = cached->nodes[i].command;
        bool differs = rxj_needs_update(held, wanted);
        if (cached->ancestors)
            has_moved[i] = memcmp(held->accesses, wanted->accesses, rxj_access_bytes(held)) != 0;
        memcpy(held, wanted, rxj_command_bytes(wanted));
        RXJ_TRY(differs ? rxj_update_gpu_node(gpu, cached->exec, &cached->nodes[i], is_stale)
                        : NULL);
    }
    for (size_t i = 0; cached->ancestors && i < gpu->queue.count && !*is_stale; i++)
        *is_stale = has_moved[i] && !is_ordered(cached, i);
    return NULL;
}

/* A graph that has gone stale is built again as a chain, which holds wherever tensors move. */
static rxj_status update_or_rebuild(rxj_gpu *gpu, int64_t site, cached_graph **cached) {
    bool is_stale = false;
    RXJ_TRY(update(gpu, *cached, &is_stale));
    if (!is_stale)
        return NULL;
    rxj_status status = destroy(gpu->cuda, *cached);
    *cached = NULL;
    return status ? status : build(gpu, site, false, cached);
}

/* ---- The cache ---- */

static bool serves(const cached_graph *cached, const rxj_queue *queue, int64_t site) {
    if (cached->site != site || cached->commands.bytes != queue->bytes ||
        cached->commands.count != queue->count)
        return false;
    const rxj_command *wanted = queue->first;
    for (size_t i = 0; i < queue->count; i++, wanted = rxj_next_command(wanted))
        if (!rxj_commands_are_alike(cached->nodes[i].command, wanted))
            return false;
    return true;
}

/* Takes the queue's graph out of the cache. If there is none, makes room for it. */
static rxj_status take(rxj_gpu *gpu, int64_t site, cached_graph **out) {
    size_t position = 0;
    for (cached_graph **link = &gpu->graphs; *link; link = &(*link)->next) {
        cached_graph *cached = *link;
        bool matches = serves(cached, &gpu->queue, site);
        if (!matches && ++position < RXJ_MOST_GRAPHS)
            continue;
        *link = cached->next;
        *out = matches ? cached : NULL;
        return matches ? NULL : destroy(gpu->cuda, cached);
    }
    return NULL;
}

/* A graph that failed halfway is dropped, and the next call builds it again. */
static rxj_status find_graph(rxj_gpu *gpu, int64_t site, rxj_cuda_exec *out) {
    cached_graph *cached = NULL;
    bool may_branch = gpu->code->graphs == RXJ_GRAPH_BRANCHES && !gpu->code->starts_early;
    RXJ_TRY(take(gpu, site, &cached));
    rxj_status status =
        cached ? update_or_rebuild(gpu, site, &cached) : build(gpu, site, may_branch, &cached);
    if (status || !cached)
        return rxj_first_error(status, cached ? destroy(gpu->cuda, cached) : NULL);
    cached->next = gpu->graphs;
    gpu->graphs = cached;
    *out = cached->exec;
    return NULL;
}

rxj_status rxj_graph_of_queue(rxj_gpu *gpu, int64_t site, rxj_cuda_exec *out) {
    *out = NULL;
    rxj_status status = gpu->queue.count ? find_graph(gpu, site, out) : NULL;
    status = rxj_announce_collectives(gpu, status);
    return rxj_first_error(status, rxj_clear_queue(&gpu->queue, gpu->cuda));
}

rxj_status rxj_submit(rxj_gpu *gpu) {
    rxj_cuda_exec exec = NULL;
    RXJ_TRY(rxj_graph_of_queue(gpu, 0, &exec));
    return exec ? RXJ_CUDA(gpu->cuda, cudaGraphLaunch, exec, gpu->env->stream) : NULL;
}

void rxj_drop_graphs(rxj_gpu *gpu) {
    while (gpu->graphs) {
        cached_graph *cached = gpu->graphs;
        gpu->graphs = cached->next;
        rxj_status_release(destroy(gpu->cuda, cached));
    }
}
