/* Graphs. An executable graph is a copy of its graph's work, and a launch queues a copy of that, so
 * neither sees a later change. */
#include "tests/standin/runtime/graph.h"

typedef struct exec_step {
    work_item work;
    bool is_disabled, starts_early;
} exec_step;

typedef struct graph_exec {
    const void *graph;
    VECTOR(exec_step) steps; /* by node */
    VECTOR(size_t) order;
    cuda_stream *last_stream;
    uint64_t last_ticket;
} graph_exec;

/* ---- Building ---- */

static void destroy_graph(void *object) {
    node_list *nodes = object;
    for (EACH(each, *nodes)) {
        retire_handle((*each)->handle);
        free_work(&(*each)->work);
        free((*each)->dependencies.items);
        free(*each);
    }
    free((void *)nodes->items);
    free(nodes);
}

static cudaGraph_t new_graph(void) {
    return new_handle(GRAPH, zeroed(sizeof(node_list)), destroy_graph);
}

static graph_node *add_node(cudaGraph_t handle, work_item work) {
    node_list *nodes = peek_object(handle);
    graph_node *added = zeroed(sizeof *added);
    *added = (graph_node){new_handle(NODE, added, NULL), handle, nodes->count, work};
    PUSH(*nodes, added);
    return added;
}

cudaGraph_t new_chain(const work_item *chain, size_t count) {
    cudaGraph_t handle = new_graph();
    for (size_t i = 0; i < count; i++) {
        graph_node *added = add_node(handle, copy_work(&chain[i]));
        if (i)
            PUSH(added->dependencies, (graph_edge){i - 1});
    }
    return handle;
}

static cudaError_t create(cudaGraph_t *handle, unsigned flags) {
    REQUIRE_POINTER(handle);
    REQUIRE(!flags, cudaErrorInvalidValue, "the flags must be 0");
    *handle = new_graph();
    return cudaSuccess;
}

cudaError_t find_node(const void *handle, const void *graph_handle, graph_node **found) {
    *found = find_object(handle, NODE);
    if (!*found)
        return cudaErrorInvalidValue;
    REQUIRE((*found)->graph == graph_handle, cudaErrorInvalidValue, "the node is of another graph");
    return cudaSuccess;
}

static cudaError_t check_dependencies(cudaGraph_t graph_handle, const cudaGraphNode_t *handles,
                                      size_t count) {
    REQUIRE_POINTER(handles || !count);
    for (size_t i = 0; i < count; i++) {
        graph_node *found;
        TRY(find_node(handles[i], graph_handle, &found));
        for (size_t earlier = 0; earlier < i; earlier++)
            REQUIRE(handles[earlier] != handles[i], cudaErrorInvalidValue,
                    "a dependency is given twice");
    }
    return cudaSuccess;
}

static cudaGraphNode_t add_after(cudaGraph_t graph, work_item work,
                                 const cudaGraphNode_t *dependencies, size_t count) {
    graph_node *added = add_node(graph, work);
    for (size_t i = 0; i < count; i++)
        PUSH(added->dependencies,
             (graph_edge){((const graph_node *)peek_object(dependencies[i]))->index});
    return added->handle;
}

static cudaError_t add_kernel(cudaGraphNode_t *handle, cudaGraph_t graph_handle,
                              const cudaGraphNode_t *dependencies, size_t count,
                              const struct cudaKernelNodeParams *request) {
    REQUIRE_POINTER(handle);
    if (!find_object(graph_handle, GRAPH))
        return cudaErrorInvalidValue;
    work_item work;
    TRY(check_dependencies(graph_handle, dependencies, count));
    TRY(prepare_launch(request, &work));
    *handle = add_after(graph_handle, work, dependencies, count);
    return cudaSuccess;
}

static cudaError_t destroy(const void *handle, handle_kind kind) {
    if (!find_object(handle, kind))
        return cudaErrorInvalidValue;
    retire_handle(handle);
    return cudaSuccess;
}

/* ---- Executing ---- */

static void destroy_exec(void *object) {
    graph_exec *exec = object;
    for (EACH(step, exec->steps))
        free_work(&step->work);
    free(exec->steps.items);
    free(exec->order.items);
    free(exec);
}

typedef enum progress { UNSEEN, ENTERED, ORDERED } progress;

static bool order_node(graph_exec *exec, const node_list *nodes, size_t index, progress *states) {
    if (states[index] != UNSEEN)
        return states[index] == ORDERED;
    states[index] = ENTERED;
    const graph_node *own = nodes->items[index];
    for (size_t i = own->dependencies.count; i-- > 0;)
        if (!order_node(exec, nodes, own->dependencies.items[i].from, states))
            return false;
    states[index] = ORDERED;
    PUSH(exec->order, index);
    return true;
}

/* Later nodes go first wherever they may, to defeat reliance on the order of adding. Returns false
 * if there is a cycle. */
static bool order_nodes(graph_exec *exec, const node_list *nodes) {
    progress *states = zeroed(nodes->count * sizeof *states);
    bool is_acyclic = true;
    for (size_t index = nodes->count; is_acyclic && index-- > 0;)
        is_acyclic = order_node(exec, nodes, index, states);
    free(states);
    return is_acyclic;
}

static cudaError_t instantiate(cudaGraphExec_t *handle, cudaGraph_t graph_handle,
                               unsigned long long flags) {
    REQUIRE_POINTER(handle);
    REQUIRE(!flags, cudaErrorInvalidValue, "the stand-in lacks flags 0x%llx", flags);
    const node_list *nodes = find_object(graph_handle, GRAPH);
    if (!nodes)
        return cudaErrorInvalidValue;
    graph_exec *exec = zeroed(sizeof *exec);
    exec->graph = graph_handle;
    for (EACH(each, *nodes))
        PUSH(exec->steps,
             (exec_step){copy_work(&(*each)->work), .starts_early = starts_early(*each)});
    if (!order_nodes(exec, nodes)) {
        destroy_exec(exec);
        return refuse(cudaErrorInvalidValue, "the graph has a cycle");
    }
    *handle = new_handle(GRAPH_EXEC, exec, destroy_exec);
    return cudaSuccess;
}

static cudaError_t find_step(cudaGraphExec_t handle, cudaGraphNode_t node_handle,
                             exec_step **found) {
    const graph_exec *exec = find_object(handle, GRAPH_EXEC);
    if (!exec)
        return cudaErrorInvalidValue;
    graph_node *node;
    TRY(find_node(node_handle, exec->graph, &node));
    REQUIRE(node->index < exec->steps.count, cudaErrorInvalidValue,
            "the node was added after the graph was instantiated");
    *found = &exec->steps.items[node->index];
    return cudaSuccess;
}

static cudaError_t update_kernel(cudaGraphExec_t handle, cudaGraphNode_t node_handle,
                                 const struct cudaKernelNodeParams *request) {
    exec_step *step;
    work_item work;
    TRY(find_step(handle, node_handle, &step));
    REQUIRE(step->work.kind == LAUNCH && step->work.launch.grid.device == current_device,
            cudaErrorInvalidValue, "the node is no kernel of the current device");
    TRY(prepare_launch(request, &work));
    free_work(&step->work);
    step->work = work;
    return cudaSuccess;
}

/* ---- Graphs within graphs ---- */

static cudaError_t clone_graph(cudaGraph_t handle, work_item *clone) {
    cudaGraphExec_t ordered = NULL;
    TRY(instantiate(&ordered, handle, 0));
    const graph_exec *exec = peek_object(ordered);
    *clone = (work_item){CHILD};
    for (EACH(index, exec->order))
        PUSH(clone->children, copy_work(&exec->steps.items[*index].work));
    retire_handle(ordered);
    return cudaSuccess;
}

static cudaError_t add_child(cudaGraphNode_t *handle, cudaGraph_t graph,
                             const cudaGraphNode_t *dependencies, size_t count, cudaGraph_t child) {
    REQUIRE_POINTER(handle);
    if (!find_object(graph, GRAPH))
        return cudaErrorInvalidValue;
    work_item work;
    TRY(check_dependencies(graph, dependencies, count));
    TRY(clone_graph(child, &work));
    *handle = add_after(graph, work, dependencies, count);
    return cudaSuccess;
}

static bool has_same_topology(const work_item *a, const work_item *b) {
    if (a->kind != b->kind || a->children.count != b->children.count)
        return false;
    for (size_t i = 0; i < a->children.count; i++)
        if (!has_same_topology(&a->children.items[i], &b->children.items[i]))
            return false;
    return true;
}

/* A refusal is no broken rule: trying is the documented way to find out. */
static cudaError_t update_child(cudaGraphExec_t handle, cudaGraphNode_t node, cudaGraph_t child) {
    exec_step *step;
    work_item work;
    TRY(find_step(handle, node, &step));
    TRY(clone_graph(child, &work));
    bool fits = has_same_topology(&step->work, &work);
    free_work(fits ? &step->work : &work);
    step->work = fits ? work : step->work;
    return fits ? cudaSuccess : cudaErrorInvalidValue;
}

/* ---- Launching ---- */

static cudaError_t enable(cudaGraphExec_t handle, cudaGraphNode_t node_handle, bool is_enabled) {
    exec_step *step;
    TRY(find_step(handle, node_handle, &step));
    REQUIRE(step->work.kind != CHILD, cudaErrorInvalidValue, "a child graph cannot be disabled");
    step->is_disabled = !is_enabled;
    return cudaSuccess;
}

static void enqueue_steps(const graph_exec *exec, cuda_stream *stream) {
    uint32_t kernels = 0;
    for (EACH(index, exec->order)) {
        const exec_step *step = &exec->steps.items[*index];
        if (step->is_disabled)
            continue;
        work_item work = copy_work(&step->work);
        work.launch.grid.starts_early = step->starts_early;
        work.launch.earlier_in_graph = kernels;
        kernels += work.kind == LAUNCH;
        enqueue(stream, work);
    }
}

/* It follows the graph's previous launch, in whichever stream that was. */
static cudaError_t launch_graph(cudaGraphExec_t handle, cudaStream_t stream_handle) {
    graph_exec *exec = find_object(handle, GRAPH_EXEC);
    if (!exec)
        return cudaErrorInvalidValue;
    cuda_stream *stream;
    TRY(find_stream(stream_handle, &stream));
    TRY(check_not_capturing(stream));
    TRY(submit(stream, (work_item){WAIT, .awaited = exec->last_stream,
                                   .awaited_ticket = exec->last_ticket}));
    enqueue_steps(exec, stream);
    exec->last_stream = stream;
    exec->last_ticket = enqueue(stream, (work_item){WAIT});
    return cudaSuccess;
}

cudaError_t cudaGraphCreate(cudaGraph_t *pGraph, unsigned int flags) {
    return CALL(create(pGraph, flags));
}

cudaError_t cudaGraphAddKernelNode(cudaGraphNode_t *pGraphNode, cudaGraph_t graph,
                                   const cudaGraphNode_t *pDependencies, size_t numDependencies,
                                   const struct cudaKernelNodeParams *pNodeParams) {
    return CALL(add_kernel(pGraphNode, graph, pDependencies, numDependencies, pNodeParams));
}

cudaError_t cudaGraphAddChildGraphNode(cudaGraphNode_t *pGraphNode, cudaGraph_t graph,
                                       const cudaGraphNode_t *pDependencies, size_t numDependencies,
                                       cudaGraph_t childGraph) {
    return CALL(add_child(pGraphNode, graph, pDependencies, numDependencies, childGraph));
}

cudaError_t cudaGraphExecChildGraphNodeSetParams(cudaGraphExec_t hGraphExec, cudaGraphNode_t node,
                                                 cudaGraph_t childGraph) {
    return CALL(update_child(hGraphExec, node, childGraph));
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
    return RELEASING_CALL(destroy(graph, GRAPH));
}

cudaError_t cudaGraphInstantiate(cudaGraphExec_t *pGraphExec, cudaGraph_t graph,
                                 unsigned long long flags) {
    return CALL(instantiate(pGraphExec, graph, flags));
}

cudaError_t cudaGraphExecKernelNodeSetParams(cudaGraphExec_t hGraphExec, cudaGraphNode_t node,
                                             const struct cudaKernelNodeParams *pNodeParams) {
    return CALL(update_kernel(hGraphExec, node, pNodeParams));
}

cudaError_t cudaGraphNodeSetEnabled(cudaGraphExec_t hGraphExec, cudaGraphNode_t hNode,
                                    unsigned int isEnabled) {
    return CALL(enable(hGraphExec, hNode, isEnabled));
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t graphExec, cudaStream_t stream) {
    return CALL(launch_graph(graphExec, stream));
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t graphExec) {
    return RELEASING_CALL(destroy(graphExec, GRAPH_EXEC));
}
