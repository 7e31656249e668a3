/* Walking and rewriting expressions and statements. */
#pragma once

#include "ir/relax.h"

/* Returns whether to go on into the node's children. */
typedef bool rxj_expr_visitor(rxj_expr *e, void *data);
typedef bool rxj_stmt_visitor(rxj_stmt *stmt, void *data);

/* Parents come first. `e` may be NULL. A call's attributes count as its children, but not types. */
void rxj_walk(rxj_expr *e, rxj_expr_visitor *visit, void *data);
void rxj_walk_stmts(rxj_stmts stmts, rxj_stmt_visitor *visit, void *data);

/* Walks the expressions of one statement, its buffer's shape included, but not its bodies. */
void rxj_walk_operands(rxj_stmt *stmt, rxj_expr_visitor *visit, void *data);

/* Walks every expression in `stmts`, at any depth. */
void rxj_walk_all(rxj_stmts stmts, rxj_expr_visitor *visit, void *data);

void rxj_walk_type(rxj_type *type, rxj_expr_visitor *visit, void *data);

/* These walk every expression, those in types and in branches included. */
void rxj_walk_binding(rxj_binding *binding, rxj_expr_visitor *visit, void *data);
void rxj_walk_body(rxj_body body, rxj_expr_visitor *visit, void *data);

/* Distinct variables, in the order in which they were found. */
typedef struct rxj_var_set {
    rxj_context *c;
    rxj_vars vars;
    rxj_map members;
} rxj_var_set;

void rxj_include(rxj_var_set *set, rxj_var *var);

/* A visitor that adds each variable to the rxj_var_set in `set`. */
bool rxj_collect_var(rxj_expr *e, void *set);

bool rxj_mentions(rxj_expr *e, rxj_var *var);
bool rxj_contains(rxj_expr *e, rxj_expr_kind kind);

/* Whether there is a call of the intrinsic `id`, or of one with any of `traits`. */
bool rxj_calls(rxj_expr *e, rxj_intrinsic_id id);
bool rxj_calls_with(rxj_expr *e, unsigned traits);
bool rxj_any_calls(rxj_stmts stmts, rxj_intrinsic_id id);
bool rxj_any_calls_with(rxj_stmts stmts, unsigned traits);

/* Whether `holds` for some statement, at any depth. */
bool rxj_any_stmt(rxj_stmts stmts, bool (*holds)(rxj_stmt *));

size_t rxj_node_count(rxj_expr *e);

/* Every load in `e`, outer ones first. */
rxj_exprs rxj_loads_in(rxj_context *c, rxj_expr *e);

/* The buffers that plain statements allocate, at any depth. */
rxj_buffers rxj_allocations_in(rxj_context *c, rxj_stmts stmts);

typedef rxj_expr *rxj_expr_rewriter(rxj_context *c, rxj_expr *e, void *data);
typedef void rxj_stmt_rewriter(rxj_context *c, rxj_stmt *stmt, rxj_stmts *out, void *data);

/* `e` with other operands, folded and typed as if it had been built from them. */
rxj_expr *rxj_with_args(rxj_context *c, rxj_expr *e, rxj_exprs args);
rxj_expr *rxj_rewrite_args(rxj_context *c, rxj_expr *e, rxj_expr_rewriter *rewrite, void *data);

/* Lets `rewrite` push what replaces each of `stmts`. It decides whether to go into bodies. */
rxj_stmts rxj_rewrite_stmts(rxj_context *c, rxj_stmts stmts, rxj_stmt_rewriter *rewrite,
                            void *data);

/* A copy of `stmt` whose bodies are rewritten. */
struct rxj_stmt *rxj_rewrite_bodies(rxj_context *c, rxj_stmt *stmt, rxj_stmt_rewriter *rewrite,
                                    void *data);

/* A copy of `stmt` whose own expressions are rewritten. */
struct rxj_stmt *rxj_rewrite_operands(rxj_context *c, rxj_stmt *stmt, rxj_expr_rewriter *rewrite,
                                      void *data);

/* `values` maps variables to expressions, and perhaps buffers to other buffers. */
rxj_expr *rxj_substitute(rxj_context *c, rxj_expr *e, const rxj_map *values);
rxj_exprs rxj_substitute_all(rxj_context *c, rxj_exprs exprs, const rxj_map *values);
rxj_expr *rxj_replace(rxj_context *c, rxj_expr *e, rxj_var *var, rxj_expr *value);

/* `e` with `to` wherever the very node `from` stands. Nodes that only equal it stay. */
rxj_expr *rxj_exchange(rxj_context *c, rxj_expr *e, rxj_expr *from, rxj_expr *to);
