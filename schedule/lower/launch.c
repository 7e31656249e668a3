/* Lowers one launch: finds its extents, gives each buffer its memory, and runs the steps. */
#include "schedule/bounds/checks.h"
#include "schedule/lower/lowering.h"

#include <stdarg.h>

static const struct {
    const char *index;
    int64_t limit;
} dims[RXJ_LAUNCH_DIMS] = {{"block_x", INT32_MAX}, {"block_y", 65535}, {"block_z", 65535},
                           {"thread_x", 1024},     {"thread_y", 1024}, {"thread_z", 64}};

void rxj_refuse_schedule(const rxj_gpu_kernel *k, rxj_loc loc, const char *format, ...) {
    va_list args;
    va_start(args, format);
    const char *why = rxj_format_list(k->c, format, args);
    va_end(args);
    rxj_fail(k->c, loc ? loc : k->kernel->loc, "%s cannot run on a GPU as it is scheduled: %s",
             k->kernel->name, why);
}

/* ---- Extents ---- */

typedef struct measurer {
    const rxj_gpu_kernel *k;
    rxj_map inner; /* the variables that the host does not have */
    rxj_expr *extents[RXJ_LAUNCH_DIMS];
} measurer;

static rxj_expr *host_bound(const measurer *m, rxj_stmt *loop) {
    if (!rxj_varies(&m->inner, loop->extent))
        return loop->extent;
    int64_t most = rxj_bounds(loop->extent, NULL).high;
    if (most > dims[rxj_launch_dim(loop)].limit)
        rxj_refuse_schedule(m->k, loop->loc, "the extent of %s is not known before the launch",
                            loop->name);
    return rxj_int(m->k->c, most);
}

static bool measure(rxj_stmt *stmt, void *data) {
    measurer *m = data;
    rxj_context *c = m->k->c;
    size_t dim = rxj_launch_dim(stmt);
    if (stmt->var)
        rxj_put(c, &m->inner, stmt->var, stmt->var);
    if (rxj_is_thread_loop(stmt) && rxj_jumps_out(stmt->body))
        rxj_refuse_schedule(m->k, stmt->loc, "a thread's loop cannot be left early");
    if (dim == RXJ_LAUNCH_DIMS) {
        if (rxj_is_thread_loop(stmt) &&
            !rxj_is_one_of(stmt->name, "vthread vthread.x vthread.y vthread.z cthread"))
            rxj_refuse_schedule(m->k, stmt->loc, "there is no thread %s", stmt->name);
        return true;
    }
    rxj_expr *extent = host_bound(m, stmt);
    if (rxj_bounds(extent, NULL).low > dims[dim].limit)
        rxj_refuse_schedule(m->k, stmt->loc, "the extent of %s is over the limit of %lld",
                            stmt->name, (long long)dims[dim].limit);
    m->extents[dim] = m->extents[dim]
                          ? rxj_simplify_index(c, rxj_binary(c, RXJ_MAX, m->extents[dim], extent))
                          : extent;
    return true;
}

/* Whether nothing is done outside some loop over `dim`. */
static bool is_all_within(rxj_stmts stmts, size_t dim) {
    RXJ_EACH (stmt, stmts) {
        bool is_loop = stmt->kind == RXJ_FOR;
        if (stmt->kind != RXJ_DECLARE && rxj_launch_dim(stmt) != dim &&
            !(is_loop && is_all_within(stmt->body, dim)))
            return false;
    }
    return true;
}

/* Each dimension is as long as its longest loop. */
static void find_extents(rxj_lowering *l, rxj_stmts body) {
    rxj_context *c = l->c;
    measurer m = {.k = l->of};
    int64_t threads = 1;
    rxj_walk_stmts(body, measure, &m);
    for (size_t dim = 0; dim < RXJ_LAUNCH_DIMS; dim++) {
        rxj_expr *extent = m.extents[dim] ? m.extents[dim] : rxj_int(c, 1);
        if (extent->kind == RXJ_INT || !is_all_within(body, dim))
            extent = rxj_simplify_index(c, rxj_binary(c, RXJ_MAX, extent, rxj_int(c, 1)));
        l->indices[dim] = rxj_new_axis(c, dims[dim].index, extent);
        threads *= dim < RXJ_GRID_DIMS ? 1 : rxj_max(rxj_bounds(extent, NULL).low, 1);
    }
    if (threads > RXJ_MAX_BLOCK_THREADS)
        rxj_refuse_schedule(l->of, 0, "a block has %lld threads, over the limit of %d",
                            (long long)threads, RXJ_MAX_BLOCK_THREADS);
}

/* ---- Scopes ---- */

typedef struct scoper {
    const rxj_lowering *l;
    const char *scope; /* of a "global" buffer that is allocated here */
    rxj_map *scopes;   /* by data */
    rxj_map *moved;    /* as for rxj_substitute */
} scoper;

static rxj_expr *use_moved(rxj_context *c, rxj_expr *e, void *moved) {
    return rxj_substitute(c, e, moved);
}

static rxj_buffer *with_scope(const scoper *s, rxj_stmt *declaration) {
    rxj_context *c = s->l->c;
    rxj_buffer *old = declaration->buffer;
    if (declaration->flavor == RXJ_ALLOC) {
        if (!rxj_is_one_of(old->scope, "global local shared shared.dyn"))
            rxj_refuse_schedule(s->l->of, declaration->loc,
                                "the scope \"%s\" of %s is not supported", old->scope, old->name);
        rxj_put(c, s->scopes, old->data, rxj_is(old->scope, "global") ? s->scope : old->scope);
    }
    const char *scope = rxj_get(s->scopes, old->data);
    struct rxj_buffer *buffer = rxj_copy(c, old, sizeof *old);
    buffer->scope = scope ? scope : "global";
    rxj_put(c, s->moved, old, buffer);
    return buffer;
}

static void settle_scope(rxj_context *c, rxj_stmt *stmt, rxj_stmts *out, void *data) {
    scoper s = *(scoper *)data;
    size_t dim = rxj_launch_dim(stmt);
    struct rxj_stmt *settled = rxj_rewrite_operands(c, stmt, use_moved, s.moved);
    if (stmt->kind == RXJ_DECLARE && stmt->flavor != RXJ_LITERAL)
        settled->buffer = with_scope(&s, stmt);
    if (dim >= RXJ_GRID_DIMS && dim < RXJ_LAUNCH_DIMS)
        s.scope = "local";
    RXJ_PUSH(c, *out, rxj_rewrite_bodies(c, settled, settle_scope, &s));
}

/* A buffer that names no scope belongs to the thread or the block that allocates it, and a view is
 * where its data is. */
static rxj_stmts settle_scopes(rxj_lowering *l, rxj_stmts body) {
    bool has_threads = false;
    for (size_t dim = RXJ_GRID_DIMS; dim < RXJ_LAUNCH_DIMS; dim++)
        has_threads |= rxj_spans(l, dim);
    scoper s = {l, has_threads ? "shared" : "local", &(rxj_map){0}, &(rxj_map){0}};
    return rxj_rewrite_stmts(l->c, body, settle_scope, &s);
}

/* ---- Assertions ---- */

static bool is_assertion(rxj_stmt *stmt) {
    return stmt->kind == RXJ_ASSERT;
}

static void check_stmt(rxj_context *c, rxj_stmt *stmt, rxj_stmts *out, void *unused) {
    stmt = rxj_rewrite_operands(c, stmt, rxj_check_unproved_indices, NULL);
    RXJ_PUSH(c, *out, rxj_rewrite_bodies(c, stmt, check_stmt, unused));
}

/* A thread that others wait for goes on after a fault, so no access may rely on an assertion. */
static rxj_stmts distrust_assertions(rxj_lowering *l, rxj_stmts body) {
    bool goes_on = rxj_any_stmt(body, is_assertion) && rxj_any_calls_with(body, RXJ_COLLECTIVE);
    return goes_on ? rxj_rewrite_stmts(l->c, body, check_stmt, NULL) : body;
}

static rxj_lowering_step *const steps[] = {
    settle_scopes,        rxj_check_matrix_calls, rxj_read_allreduces,
    rxj_split_reductions, rxj_compact_buffers,    rxj_interleave_vthreads,
    rxj_insert_barriers,  rxj_overlay_shared,     rxj_bind_threads,
    rxj_converge,         rxj_expand_allreduces,  distrust_assertions,
    rxj_vectorize_loops,  rxj_unroll_loops,
};

rxj_stmts rxj_lower_launch(const rxj_gpu_kernel *k, rxj_stmts body) {
    rxj_lowering l = {k->c, k};
    find_extents(&l, body);
    body = rxj_hoist_inits(l.c, body);
    for (size_t i = 0; i < RXJ_COUNT(steps); i++)
        body = steps[i](&l, body);
    for (size_t dim = RXJ_LAUNCH_DIMS; dim-- > 0;)
        if (rxj_spans(&l, dim) || dim == 0)
            body = rxj_thread_loop(l.c, dim, l.indices[dim], body);
    return body;
}
