#pragma once

#include "ir/context.h"
#include "runtime/abi.h"

#include <relaxjit/relaxjit.h>

typedef enum rxj_planner { RXJ_ARENA_PLANNER, RXJ_TOKEN_PLANNER, RXJ_NO_PLANNER } rxj_planner;
typedef enum rxj_packing { RXJ_PACK_GREEDY, RXJ_PACK_QUICK, RXJ_PACK_THOROUGH } rxj_packing;

/* An upper bound for every symbol of this name. */
typedef struct rxj_given_bound {
    char *name;
    int64_t bound;
} rxj_given_bound;

typedef struct rxj_added_pass {
    rxj_pass_point point;
    rxj_host_pass *run;
    void *data;
} rxj_added_pass;

/* Each choice is the position of its word in the option's row. */
struct rxj_config {
    int for_cuda;
    int planner; /* an rxj_planner */
    int packing; /* an rxj_packing */
    int graphs;  /* an rxj_graphs */
    int fuse, in_place, poison, profile, perf, verify, use_cuda_graph, tf32, dependent_launch;
    int check_bounds, link_params, noalias, winograd, quantize_data, replace_paged_attention;
    int cublas;                           /* none of the products, the large ones, or all */
    int64_t multiprocessors;              /* 0 unless it was chosen */
    char arch[16], triple[128], cpu[128]; /* each is empty unless it was chosen */
    int64_t memory_limit;                 /* -1 for none */
    struct {
        rxj_given_bound *at;
        size_t count;
    } bounds;
    struct {
        rxj_packed *at; /* the config owns their names */
        size_t count;
    } functions;
    struct {
        char **at;
        size_t count;
    } enqueuers; /* the names of those that only enqueue */
    struct {
        rxj_added_pass *at;
        size_t count;
    } passes;
    rxj_pass_observer *observer;
    void *observer_data;

    /* These have no bearing on the code. */
    int device;              /* the N of "cuda:N", or -1 */
    char *cache;             /* as it was set, or NULL */
    int64_t cache_limit;     /* -1 unless it was set */
    int64_t compile_threads; /* 0 for one a core */
    rxj_progress_observer *progress;
    void *progress_data;
};

/* A copy that borrows from `config`, or the defaults if it is NULL. */
rxj_config rxj_config_or_default(const rxj_config *config);

/* A text that is the same for two configs only if their options lead to the same code. */
const char *rxj_config_text(rxj_context *c, const rxj_config *config);

/* Reads a size such as "64MiB". Messages call it `name`. */
rxj_status rxj_read_bytes(const char *name, const char *value, int64_t *bytes);
