/* Which pages hold the tokens of which sequence. This is bookkeeping alone: it knows no tensors.
 *
 * A slot is a page's number times the page size, plus a place in that page. A fork shares its
 * parent's pages, and a shared page is copied only when a sequence appends to it. A function that
 * fails leaves every sequence with the tokens that it had. */
#pragma once

#include "runtime/dtype.h"

typedef struct rxj_integers {
    int32_t *at;
    int64_t count, capacity;
} rxj_integers;

/* Makes room for `count` in all. */
rxj_status rxj_reserve_integers(rxj_integers *list, int64_t count);

typedef struct rxj_sequence {
    int64_t id;
    rxj_integers pages;
    int64_t length;   /* the tokens that it holds, without those that left its window */
    int64_t appended; /* the last of those, which came with its latest forward pass */
    int64_t prefix;   /* the tokens in whole pages before its latest fork */

    /* A window keeps the first `sinks` tokens and the latest others. */
    int64_t window; /* 0 if it has none */
    int64_t sinks;
    int64_t gap; /* unused places in its pages, after the sinks */

    /* Its last tokens may be a tree whose accepted path is not known yet. */
    rxj_integers parents; /* for each node: an earlier one, or -1 */
} rxj_sequence;

typedef struct rxj_page_table {
    int64_t page_size, page_count;
    int64_t spare_pages; /* among those: for a window's oldest tokens, until its pass has ended */
    int32_t *references; /* by page */
    rxj_integers free_pages;
    rxj_sequence **sequences;
    size_t sequence_count;

    /* The forward pass in progress, if `batch_size` is not 0. */
    rxj_sequence **batch;
    size_t batch_size, batch_capacity;
} rxj_page_table;

/* The caller releases `*table` in any case. */
rxj_status rxj_page_table_init(rxj_page_table *table, int64_t page_size, int64_t page_count,
                               int64_t spare_pages);
void rxj_page_table_release(rxj_page_table *table);

rxj_status rxj_find_sequence(const rxj_page_table *table, int64_t id, rxj_sequence **out);

/* Of the token at `index`, among those that the sequence holds. */
static inline int64_t rxj_slot_of(const rxj_page_table *table, const rxj_sequence *s,
                                  int64_t index) {
    int64_t place = index < s->sinks ? index : index + s->gap;
    return s->pages.at[place / table->page_size] * table->page_size + place % table->page_size;
}

/* Those that are free, less the copies that appending to shared pages would take. */
int64_t rxj_available_pages(rxj_page_table *table);

rxj_status rxj_add_sequence(rxj_page_table *table, int64_t id);

/* ---- Each of the following ends the forward pass in progress. ---- */

void rxj_clear_sequences(rxj_page_table *table);
rxj_status rxj_remove_sequence(rxj_page_table *table, int64_t id);

/* The child gets the parent's first `length` tokens; all of them, for -1. */
rxj_status rxj_fork_sequence(rxj_page_table *table, int64_t parent, int64_t child, int64_t length);

rxj_status rxj_pop_tokens(rxj_page_table *table, int64_t id, int64_t count);

/* What it shares with a fork counts as sinks too, as in TVM. */
rxj_status rxj_set_window(rxj_page_table *table, int64_t id, int64_t window, int64_t sinks);

/* What a forward pass appends. */
typedef struct rxj_appends {
    const int64_t *ids, *lengths;
    size_t count;
    const int64_t *parents; /* for each token, its parent in its sequence's tree; or NULL */

    /* Copies a page's data, and returns when that is done. */
    rxj_status (*copy_page)(void *data, int64_t from, int64_t to);
    void *data;
} rxj_appends;

/* Gives each new token a slot. Windows slide only when the pass ends. */
rxj_status rxj_begin_pass(rxj_page_table *table, const rxj_appends *appends);
void rxj_end_pass(rxj_page_table *table);

/* ---- Token trees ---- */

/* -1 is the parent of the roots, and has the depth -1. */
int64_t rxj_node_depth(const rxj_sequence *s, int64_t node);

/* Fills two numbers for each node, such that `a` is `b` or below it just if
 * order[2 * b] <= order[2 * a] < order[2 * b + 1]. */
void rxj_order_tree(const rxj_sequence *s, int32_t *order);

/* Keeps as many of the tree's tokens as the path to `leaf` has, once the caller has moved those to
 * its front. Without a tree, `leaf` is -1, and what the latest pass appended is dropped. */
void rxj_accept_path(rxj_page_table *table, rxj_sequence *s, int64_t leaf);
