/* How a CPU computes a stage. Making a plan builds no loops, and building them decides nothing. */
#pragma once

#include "schedule/cpu/layout.h"
#include "schedule/cpu/sharing.h"
#include "schedule/lower/loops.h"
#include "schedule/stage/flat.h"

typedef enum rxj_cpu_scheme {
    RXJ_SCALAR_LOOPS,    /* one element at a time, in the written order */
    RXJ_VECTOR_LOOPS,    /* the same, for a vector of elements along a spatial axis */
    RXJ_TILED_LOOPS,     /* a register tile of such vectors */
    RXJ_DOT_LOOPS,       /* lanes along a reduce axis, with `tile.vectors` partial results */
    RXJ_WINOGRAD_LOOPS,  /* register tiles of transformed patches */
    RXJ_ATTENTION_LOOPS, /* tiles of queries, each against blocks of keys */
    RXJ_STEPS,           /* other plans, one after another */
} rxj_cpu_scheme;

/* How a tiled stage's work is cut up for the caches. */
typedef struct rxj_blocking {
    rxj_strips rows, columns; /* of tiles; for Winograd's method, rows are patches */
    rxj_strips steps; /* of the outermost reduce axis; zeroed if the reduction stays whole */
    rxj_expr *tiles_in_block; /* of rows; fewer than a block holds if their number is symbolic */
    bool widens; /* a chunk of the panel's factor is worked out once for the block's rows */
} rxj_blocking;

typedef const struct rxj_cpu_plan rxj_cpu_plan;

/* A score is hidden if it is this low whatever its product is, as one under a mask is. */
enum { RXJ_HIDDEN_SCORE = -4096 };

/* How attention for many queries is cut up, and the steps on its pieces. */
typedef struct rxj_attention_blocks {
    rxj_strips tiles, keys;
    rxj_var *slot, *key; /* a query in its tile, and a key among all */
    int64_t lanes;
    rxj_cpu_plan *load, *start, *write; /* for a tile */
    rxj_cpu_plan *copy;                 /* for a block of keys */
    rxj_cpu_plan *update;               /* for both */

    /* These are NULL unless keys may be skipped. */
    rxj_expr *hidden;             /* whether the score of `slot` and `key` is */
    rxj_expr *top;                /* the highest score that `slot` has seen */
    rxj_var *first_seen, *unseen; /* of a block's keys: where `update` starts, how many it omits */
} rxj_attention_blocks;

struct rxj_cpu_plan {
    rxj_cpu_scheme scheme;
    const char *purpose; /* for people. A step without one is not worth showing. */
    rxj_flat_stage f;    /* with its axes joined, and in the order of their loops */
    rxj_sharing sharing; /* the loops around all the rest */
    rxj_expr *cycles;    /* for one of their iterations */

    rxj_tile tile;
    rxj_blocking blocking;
    const rxj_winograd *winograd;
    const rxj_attention_blocks *attention;
    bool scales_once;      /* a tile of one row multiplies its sums by a scale, and not its terms */
    bool moves_last_tile;  /* up, over rows of the one before; else it repeats the last row */
    bool rolls_epilogue;   /* over the vectors of a tile of one row */
    bool unrolls_epilogue; /* over the rows of a tile */
    rxj_expr *copy;        /* where dot loops also store each term, or NULL */

    rxj_buffers locals; /* what the steps share */
    RXJ_VEC(rxj_cpu_plan *) steps;

    rxj_cpu_plan *then; /* runs when all cores are done, or NULL */

    /* A variant serves only the sizes or weights for which `when` holds, and `otherwise` the rest.
     */
    rxj_expr *when;
    rxj_cpu_plan *otherwise;
};

/* `layout` is that of the stage's node, and may be NULL. */
rxj_cpu_plan *rxj_plan_for_cpu(rxj_scheduler *s, const rxj_stage *stage,
                               const rxj_cpu_layout *layout);

/* The data of the inputs that the stage's output may replace. */
rxj_vars rxj_overwritable_on_cpu(rxj_context *c, const rxj_stage *stage);

/* ---- Its parts. Each leaves the loops to one core, until rxj_share_plan. ---- */

void rxj_share_plan(struct rxj_cpu_plan *plan);

/* Scalar loops, or lanes along whichever axis is cheapest. */
struct rxj_cpu_plan *rxj_plan_nest(rxj_flat_stage f);

struct rxj_cpu_plan *rxj_plan_dot(rxj_flat_stage f, rxj_var *axis, int64_t lanes);
struct rxj_cpu_plan *rxj_plan_tiles(rxj_flat_stage f, rxj_tile tile);

/* Up to so many rows are better served by a tile that streams its panels than by this one. */
int64_t rxj_rows_to_stream(const rxj_stage *stage, const rxj_tile *tile);

/* No steps yet, for each iteration over `axes`. */
struct rxj_cpu_plan *rxj_plan_steps(const rxj_flat_stage *f, rxj_vars axes);
void rxj_add_step(struct rxj_cpu_plan *plan, const char *purpose, struct rxj_cpu_plan *step);

/* The most that a head of keys and one of values may take together. Its plan is shared already. */
enum { RXJ_MAX_HEAD_BYTES = 4096 };
rxj_cpu_plan *rxj_plan_attention(rxj_scheduler *s, const rxj_stage *stage);

/* A map with statistics, one row after another. */
struct rxj_cpu_plan *rxj_plan_rows(rxj_scheduler *s, const rxj_stage *stage);
bool rxj_rows_may_overwrite(rxj_context *c, const rxj_stage *stage, rxj_buffer *input);

/* Why the node would be slower as part of such a map; an rxj_row_objection. */
const char *rxj_object_to_rows(const rxj_graph *graph, const rxj_graph_node *node,
                               rxj_vars columns);
