#include "schedule/feed_kernel.h"

#include "ir/arith.h"
#include "ir/infer.h"
#include "ir/nest.h"
#include "schedule/bounds/checks.h"
#include "schedule/lower/side_by_side.h"
#include "schedule/stage/formula.h"

#include <math.h>

/* ---- How the kernel reads its parameter ---- */

typedef struct reading {
    rxj_buffer *param;
    rxj_expr *load;
    double trips;     /* of the loops around the present statement */
    double elements;  /* that it reads in all */
    bool is_indirect; /* through a view, an address or a block's regions */
} reading;

static bool find_load(rxj_expr *e, void *data) {
    reading *r = data;
    rxj_expr *pointee = rxj_pointee(e);
    r->is_indirect |= (e->kind == RXJ_VAR && e->var == r->param->data) ||
                      (pointee && pointee->buffer == r->param);
    if (e->kind == RXJ_LOAD && e->buffer == r->param) {
        r->is_indirect |= r->load || e->dtype.lanes > 1 || !rxj_has_plain_indices(e);
        r->load = e;
        r->elements = r->trips;
    }
    return true;
}

static void read_stmts(reading *r, rxj_stmts stmts, double trips) {
    RXJ_EACH (stmt, stmts) {
        r->is_indirect |=
            stmt->kind == RXJ_BLOCK || (stmt->buffer && stmt->buffer->data == r->param->data);
        r->trips = stmt->kind == RXJ_WHILE ? (double)INFINITY : trips;
        rxj_walk_operands(stmt, find_load, r);
        double inside = r->trips * (stmt->kind == RXJ_FOR ? (double)rxj_estimate(stmt->extent) : 1);
        read_stmts(r, stmt->body, inside);
        read_stmts(r, stmt->other, inside);
    }
}

/* NULL unless it is the only one, and reads each element about once. */
static rxj_expr *only_load(rxj_context *c, rxj_kernel *kernel, rxj_buffer *param) {
    reading r = {param};
    rxj_map written = rxj_written_data(c, kernel->body);
    read_stmts(&r, kernel->body, 1);
    bool suits = !r.is_indirect && !param->strides.count && !param->offset &&
                 !rxj_get(&written, param->data) &&
                 r.elements <= rxj_estimate_elements(param) + (double)RXJ_MAX_BLOCK_THREADS;
    return suits ? r.load : NULL;
}

bool rxj_can_feed_kernel(rxj_rewriter *w, rxj_expr *call, size_t index,
                         const rxj_graph_node *node) {
    rxj_context *c = w->c;
    const rxj_stage *stage = &node->stage;
    rxj_kernel *kernel = rxj_kernel_of(w->from, call->args.at[0]);
    return !stage->term && !stage->inner.count && !stage->at.count && !node->readers.count &&
           !node->is_fixed && !node->reads_mutable && rxj_contains(stage->value, RXJ_LOAD) &&
           stage->value->kind != RXJ_LOAD && !rxj_is_costly(stage->value) &&
           !rxj_calls(stage->value, RXJ_CHECKED_INDEX) &&
           rxj_match_kernel(c, kernel, rxj_kernel_arg_types(c, call), &(rxj_map){0}) &&
           only_load(c, kernel, kernel->params.at[index].buffer);
}

/* ---- The new kernel ---- */

typedef struct feeder {
    rxj_context *c;
    RXJ_VEC(rxj_kernel_param) params; /* that it gains */
    rxj_exprs args;
    rxj_map own; /* the node's symbols and buffers, to the kernel's */
} feeder;

static void add_param(feeder *f, rxj_kernel_param param, rxj_expr *arg) {
    RXJ_PUSH(f->c, f->params, param);
    RXJ_PUSH(f->c, f->args, arg);
}

static void add_inputs(feeder *f, const rxj_stage *stage, const rxj_map *values) {
    rxj_context *c = f->c;
    rxj_exprs loads = rxj_stage_loads(c, stage);
    rxj_var_set used = {.c = c};
    rxj_walk(rxj_tuple(c, rxj_uses(c, rxj_stage_symbols(c, stage))), rxj_collect_var, &used);
    RXJ_EACH (load, loads)
        rxj_walk(rxj_tuple(c, load->buffer->shape), rxj_collect_var, &used);
    RXJ_EACH (symbol, used.vars) {
        struct rxj_var *own = rxj_new_var(c, symbol->name, symbol->dtype);
        own->is_size = symbol->is_size;
        rxj_put(c, &f->own, symbol, rxj_use(c, own));
        add_param(f, (rxj_kernel_param){NULL, own}, rxj_substitute(c, rxj_use(c, symbol), values));
    }
    RXJ_EACH (load, loads)
        if (!rxj_get(&f->own, load->buffer))
            add_param(f, (rxj_kernel_param){rxj_clone_param(c, load->buffer, &f->own), NULL},
                      rxj_get(values, load->buffer));
}

/* The kernel may have had some of its symbols from the parameter that goes. */
static void add_symbols(feeder *f, rxj_kernel *kernel, rxj_buffer *param, rxj_expr *call) {
    rxj_context *c = f->c;
    rxj_map values = {0};
    rxj_var_set used = {.c = c};
    rxj_match_kernel(c, kernel, rxj_kernel_arg_types(c, call), &values);
    rxj_walk(rxj_tuple(c, param->shape), rxj_collect_var, &used);
    RXJ_EACH (other, kernel->params)
        if (other.scalar)
            rxj_put(c, &used.members, other.scalar, NULL);
    RXJ_EACH (symbol, used.vars)
        if (rxj_get(&used.members, symbol))
            add_param(f, (rxj_kernel_param){NULL, symbol},
                      rxj_substitute(c, rxj_use(c, symbol), &values));
}

static rxj_expr *exchange(rxj_context *c, rxj_expr *e, void *pair) {
    rxj_expr *const *from_and_to = (rxj_expr *const *)pair;
    return rxj_exchange(c, e, from_and_to[0], from_and_to[1]);
}

static void put_value(rxj_context *c, rxj_stmt *stmt, rxj_stmts *out, void *pair) {
    stmt = rxj_rewrite_operands(c, stmt, exchange, pair);
    RXJ_PUSH(c, *out, rxj_rewrite_bodies(c, stmt, put_value, pair));
}

/* A kernel whose checks are still to come would lose those of `load`. */
static rxj_expr *value_at(feeder *f, rxj_kernel *kernel, const rxj_stage *stage, rxj_expr *load) {
    rxj_context *c = f->c;
    for (size_t d = 0; d < load->args.count; d++) {
        rxj_expr *checked =
            rxj_attr_is_true(kernel->attrs, RXJ_CHECKED_ATTR) ? rxj_check_index(c, load, d) : load;
        rxj_put(c, &f->own, stage->axes.at[d], checked->args.at[d]);
    }
    return rxj_substitute(c, stage->value, &f->own);
}

rxj_expr *rxj_feed_kernel(rxj_rewriter *w, rxj_expr *call, size_t index, const rxj_graph_node *node,
                          const rxj_map *values) {
    rxj_context *c = w->c;
    rxj_kernel *kernel = rxj_kernel_of(w->to, call->args.at[0]);
    rxj_buffer *param = kernel->params.at[index].buffer;
    rxj_expr *load = only_load(c, kernel, param);
    feeder f = {c};
    add_symbols(&f, kernel, param, call);
    add_inputs(&f, &node->stage, values);

    /* The other arguments keep their positions, by which a call names those that it updates. */
    struct rxj_kernel *fed = rxj_copy(c, kernel, sizeof *kernel);
    rxj_exprs args = rxj_copy_exprs(c, call->args.at[1]->args);
    size_t inputs = args.count;
    fed->params.at = rxj_copy(c, kernel->params.at, inputs * sizeof(rxj_kernel_param));
    fed->params.count = fed->params.capacity = inputs;
    for (size_t i = 0; i < f.args.count; i++) {
        if (i == 0) {
            fed->params.at[index] = f.params.at[i];
            args.at[index] = f.args.at[i];
        } else {
            RXJ_PUSH(c, fed->params, f.params.at[i]);
            RXJ_PUSH(c, args, f.args.at[i]);
        }
    }
    for (size_t i = inputs; i < kernel->params.count; i++)
        RXJ_PUSH(c, fed->params, kernel->params.at[i]);
    fed->body =
        rxj_rewrite_stmts(c, kernel->body, put_value,
                          (void *)(rxj_expr *[]){load, value_at(&f, kernel, &node->stage, load)});
    fed->is_private = true;
    fed->attrs = rxj_with_attr(c, kernel->attrs, "global_symbol", NULL);
    return rxj_with_args(c, call, RXJ_EXPRS(rxj_intern_kernel(w, fed), rxj_tuple(c, args)));
}
