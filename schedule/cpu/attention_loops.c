/* The loops of attention for many queries, around the steps that its plan has:
 *
 *   for each other axis and block of tiles:                  shared between cores
 *       load each tile's queries
 *       find the first and the last key that each tile sees
 *       for each block of keys that some tile sees:
 *           copy its keys and values
 *           for each tile: update its sums with the keys that it sees
 *       write each tile's results
 *
 * A hidden key counts for nothing only beside one that is seen. So if some row has seen none, all
 * is done again with every key. */
#include "ir/arith.h"
#include "schedule/cpu/loops.h"
#include "schedule/lower/serial.h"

/* The exponential of this much below the top is 0, in float64 too. */
enum { NEGLIGIBLE = 1024 };

typedef struct nest {
    rxj_context *c;
    const rxj_attention_blocks *b;
    rxj_expr *begin, *end;         /* of the keys that a tile sees */
    rxj_expr *all_begin, *all_end; /* and that any does */
} nest;

static rxj_stmts for_tiles(const nest *n, rxj_cpu_plan *step) {
    return rxj_loop_over_strip(n->c, &n->b->tiles, rxj_build_for_cpu(step));
}

static rxj_stmts when(rxj_context *c, rxj_expr *condition, rxj_stmts body) {
    return rxj_branch(c, condition, body, (rxj_stmts){0});
}

static rxj_stmts leave_loop(rxj_context *c) {
    rxj_expr *jump = rxj_apply(c, rxj_find_intrinsic("T.break_loop"), RXJ_NO_EXPRS);
    return rxj_one_stmt(c, RXJ_STMT(c, RXJ_EVALUATE, .value = jump));
}

/* Whether `condition` holds for all of a tile's queries. */
static rxj_expr *in_all_slots(const nest *n, rxj_expr *condition) {
    rxj_context *c = n->c;
    rxj_var *lane = rxj_new_axis(c, "lane", rxj_int(c, n->b->lanes));
    rxj_expr *all = NULL;
    for (int64_t first = 0; first < n->b->slot->extent->integer; first += n->b->lanes) {
        rxj_expr *slot = rxj_add(c, rxj_int(c, first), rxj_use(c, lane));
        rxj_expr *vector = rxj_vectorize(
            c, rxj_simplify(c, rxj_replace(c, condition, n->b->slot, slot)), (rxj_lanes){lane});
        all = all ? rxj_binary(c, RXJ_AND, all, vector) : vector;
    }
    return rxj_apply(c, rxj_find_intrinsic("T.lanes_min"), RXJ_EXPRS(all));
}

/* Moves one end of the tile's keys inwards, for as long as the key there is hidden. */
static rxj_stmt *trim(const nest *n, bool from_end) {
    rxj_context *c = n->c;
    rxj_var *step = rxj_new_axis(c, "step", n->b->keys.count), *key = n->b->key;
    rxj_expr *last = rxj_sub(c, step->extent, rxj_int(c, 1)), *index = rxj_use(c, key);
    rxj_stmts body = rxj_one_stmt(
        c, rxj_let(c, key, from_end ? rxj_sub(c, last, rxj_use(c, step)) : rxj_use(c, step)));
    rxj_push_all(c, &body, when(c, rxj_not(c, in_all_slots(n, n->b->hidden)), leave_loop(c)));
    RXJ_PUSH(c, body,
             from_end ? rxj_store(c, n->end, index)
                      : rxj_store(c, n->begin, rxj_add(c, index, rxj_int(c, 1))));
    return rxj_loop_over(c, step, body);
}

static rxj_stmts find_seen_keys(const nest *n, rxj_expr *may_skip) {
    rxj_context *c = n->c;
    rxj_expr *zero = rxj_int(c, 0), *count = n->b->keys.count;
    rxj_stmts out = {0}, tile = {0}, trims = {0};
    RXJ_PUSH(c, out, rxj_store(c, n->all_begin, count));
    RXJ_PUSH(c, out, rxj_store(c, n->all_end, zero));
    RXJ_PUSH(c, tile, rxj_store(c, n->begin, zero));
    RXJ_PUSH(c, tile, rxj_store(c, n->end, count));
    RXJ_PUSH(c, trims, trim(n, false));
    RXJ_PUSH(c, trims, trim(n, true));
    rxj_push_all(c, &tile, when(c, may_skip, trims));
    RXJ_PUSH(c, tile, rxj_store(c, n->all_begin, rxj_binary(c, RXJ_MIN, n->all_begin, n->begin)));
    RXJ_PUSH(c, tile, rxj_store(c, n->all_end, rxj_binary(c, RXJ_MAX, n->all_end, n->end)));
    rxj_push_all(c, &out, rxj_loop_over_strip(c, &n->b->tiles, tile));
    return out;
}

/* `body`, with the part of the block from `begin` to `end`, if there is one. */
static rxj_stmts with_overlap(const nest *n, rxj_expr *begin, rxj_expr *end, bool names_it,
                              rxj_stmts body) {
    rxj_context *c = n->c;
    const rxj_strips *keys = &n->b->keys;
    begin = rxj_binary(c, RXJ_MAX, rxj_sub(c, begin, keys->first), rxj_int(c, 0));
    end = rxj_binary(c, RXJ_MIN, rxj_sub(c, end, keys->first), keys->member->extent);
    rxj_stmts all = {0};
    if (names_it) {
        RXJ_PUSH(c, all, rxj_let(c, n->b->first_seen, begin));
        RXJ_PUSH(
            c, all,
            rxj_let(c, n->b->unseen, rxj_sub(c, keys->member->extent, rxj_sub(c, end, begin))));
    }
    rxj_push_all(c, &all, body);
    return when(c, rxj_binary(c, RXJ_LT, begin, end), all);
}

static rxj_stmts sum_blocks(const nest *n) {
    rxj_context *c = n->c;
    const rxj_attention_blocks *b = n->b;
    rxj_stmts out = for_tiles(n, b->start), block = rxj_build_for_cpu(b->copy),
              update = rxj_build_for_cpu(b->update);
    update = b->hidden ? with_overlap(n, n->begin, n->end, true, update) : update;
    rxj_push_all(c, &block, rxj_loop_over_strip(c, &b->tiles, update));
    block = b->hidden ? with_overlap(n, n->all_begin, n->all_end, false, block) : block;
    RXJ_PUSH(c, out, rxj_loop_over(c, b->keys.block, block));
    return out;
}

/* Leaves the loop around it, unless a tile has skipped keys that might count after all. */
static rxj_stmts leave_if_settled(const nest *n) {
    rxj_context *c = n->c;
    rxj_stmts out = {0};
    rxj_expr *is_settled = rxj_element(c, rxj_local_array(c, "is_settled", RXJ_BOOL, 1, &out), 0);
    rxj_expr *is_low = rxj_binary(c, RXJ_LT, n->b->top, rxj_int(c, RXJ_HIDDEN_SCORE + NEGLIGIBLE));
    rxj_expr *saw_all = rxj_binary(c, RXJ_EQ, rxj_sub(c, n->end, n->begin), n->b->keys.count);
    rxj_expr *is_fine = rxj_binary(c, RXJ_OR, saw_all, in_all_slots(n, rxj_not(c, is_low)));
    RXJ_PUSH(c, out, rxj_store(c, is_settled, rxj_number(c, RXJ_BOOL, 1)));
    rxj_stmt *note = rxj_store(c, is_settled, rxj_binary(c, RXJ_AND, is_settled, is_fine));
    rxj_push_all(c, &out, rxj_loop_over_strip(c, &n->b->tiles, rxj_one_stmt(c, note)));
    rxj_push_all(c, &out, when(c, is_settled, leave_loop(c)));
    return out;
}

static rxj_stmts sum_seen_blocks(nest *n) {
    rxj_context *c = n->c;
    rxj_var *tile = n->b->tiles.member, *attempt = rxj_new_axis(c, "attempt", rxj_int(c, 2));
    rxj_stmts body = {0};
    rxj_expr **ends[] = {&n->begin, &n->end}, **all[] = {&n->all_begin, &n->all_end};
    for (size_t i = 0; i < RXJ_COUNT(ends); i++) {
        rxj_buffer *each =
            rxj_local_array(c, i ? "end" : "begin", RXJ_INT64, tile->extent->integer, &body);
        *ends[i] = rxj_simplify(c, rxj_load(c, each, RXJ_EXPRS(rxj_use(c, tile))));
        *all[i] =
            rxj_element(c, rxj_local_array(c, i ? "all_end" : "all_begin", RXJ_INT64, 1, &body), 0);
    }
    rxj_push_all(c, &body,
                 find_seen_keys(n, rxj_binary(c, RXJ_EQ, rxj_use(c, attempt), rxj_int(c, 0))));
    rxj_push_all(c, &body, sum_blocks(n));
    rxj_push_all(c, &body, leave_if_settled(n));
    return rxj_one_stmt(c, rxj_loop_over(c, attempt, body));
}

rxj_stmts rxj_attention_loops(rxj_cpu_plan *plan) {
    nest n = {plan->f.c, plan->attention};
    rxj_stmts body = for_tiles(&n, n.b->load);
    rxj_push_all(n.c, &body, n.b->hidden ? sum_seen_blocks(&n) : sum_blocks(&n));
    rxj_push_all(n.c, &body, for_tiles(&n, n.b->write));
    return body;
}
