/* The paged cache's bookkeeping, against plain lists of tokens. */
#include "runtime/packed/paged/page_table.h"
#include "tests/support/run.h"

#include <string.h>

enum { SEQUENCES = 5, MOST_APPENDED = 9, PAGES = 24, MAX_PAGE_SIZE = 5, SEEDS = 40, STEPS = 400 };
enum { MOST_TOKENS = PAGES * MAX_PAGE_SIZE, MOST_IN_BATCH = 3 };

typedef struct plain {
    bool exists;
    int64_t tokens[MOST_TOKENS], length, window, sinks;
    int64_t parents[MOST_TOKENS], nodes;
} plain;

typedef struct world {
    uint64_t seed;
    rxj_page_table table;
    int64_t slots[MOST_TOKENS]; /* what the pages hold */
    plain sequences[SEQUENCES];
    int64_t next_token;
    int fulls, copies, slides, moves;
} world;

static int64_t below(world *w, int64_t limit) {
    return random_below(&w->seed, limit);
}

static bool succeeds(rxj_status status) {
    rxj_status_release(status);
    return !status;
}

static rxj_sequence *find(world *w, int64_t id) {
    rxj_sequence *s = NULL;
    EXPECT_OK(rxj_find_sequence(&w->table, id, &s));
    return s;
}

static int64_t *slot(world *w, int64_t id, int64_t index) {
    return &w->slots[rxj_slot_of(&w->table, find(w, id), index)];
}

/* Each sequence reads its own tokens, and each page is free or counts just those that have it. */
static void check(world *w) {
    int32_t references[PAGES] = {0}, is_free[PAGES] = {0};
    bool is_sound = true;
    for (int64_t id = 0; id < SEQUENCES; id++) {
        const plain *p = &w->sequences[id];
        rxj_sequence *s = NULL;
        is_sound &= succeeds(rxj_find_sequence(&w->table, id, &s)) == p->exists;
        if (!s)
            continue;
        is_sound &= s->length == p->length && s->pages.count <= p->length / w->table.page_size + 3;
        for (int64_t i = 0; is_sound && i < p->length; i++)
            is_sound &= w->slots[rxj_slot_of(&w->table, s, i)] == p->tokens[i];
        for (int64_t i = 0; i < s->pages.count; i++)
            references[s->pages.at[i]]++;
    }
    for (int64_t i = 0; i < w->table.free_pages.count; i++)
        is_free[w->table.free_pages.at[i]]++;
    for (int page = 0; page < PAGES; page++)
        is_sound &=
            w->table.references[page] == references[page] && is_free[page] == !references[page];
    ck_assert(is_sound);
}

static rxj_status copy_page(void *data, int64_t from, int64_t to) {
    world *w = data;
    if (below(w, 10) == 0)
        return rxj_error(RXJ_ERROR_DEVICE, "the copy failed");
    int64_t size = w->table.page_size;
    memcpy(&w->slots[to * size], &w->slots[from * size], size * sizeof *w->slots);
    w->copies++;
    return NULL;
}

static void slide(world *w, plain *p) {
    int64_t excess = p->window ? p->length - p->window : 0;
    if (excess <= 0)
        return;
    memmove(p->tokens + p->sinks, p->tokens + p->sinks + excess,
            (p->window - p->sinks) * sizeof *p->tokens);
    p->length = p->window;
    w->slides++;
}

static void forward(world *w, int64_t first) {
    int64_t ids[MOST_IN_BATCH], lengths[MOST_IN_BATCH], parents[MOST_IN_BATCH * MOST_APPENDED];
    size_t count = 1 + below(w, MOST_IN_BATCH), nodes = 0;
    bool is_tree = below(w, 5) == 0, is_valid = true;
    for (size_t i = 0; i < count; i++) {
        const plain *p = &w->sequences[ids[i] = (first + (int64_t)i) % SEQUENCES];
        lengths[i] = 1 + below(w, MOST_APPENDED);
        is_valid &= p->exists && (is_tree ? !p->window : !p->nodes);
        for (int64_t k = 0; k < lengths[i]; k++)
            parents[nodes++] = below(w, p->nodes + k + 1) - 1;
    }
    int64_t available = rxj_available_pages(&w->table), at_most = 0;
    for (size_t i = 0; i < count; i++)
        at_most += (lengths[i] + w->table.page_size - 1) / w->table.page_size;
    rxj_status status = rxj_begin_pass(
        &w->table, &(rxj_appends){ids, lengths, count, is_tree ? parents : NULL, copy_page, w});
    rxj_code code = rxj_status_code(status);
    w->fulls += code == RXJ_ERROR_MEMORY;
    ck_assert(is_valid ? code != RXJ_ERROR_ARGUMENT : code != RXJ_OK);
    ck_assert(code != RXJ_ERROR_MEMORY || at_most > available);
    if (!succeeds(status))
        return;
    nodes = 0;
    for (size_t i = 0; i < count; i++) {
        plain *p = &w->sequences[ids[i]];
        for (int64_t k = 0; k < lengths[i]; k++, p->length++) {
            *slot(w, ids[i], p->length) = p->tokens[p->length] = ++w->next_token;
            if (is_tree)
                p->parents[p->nodes++] = parents[nodes++];
        }
    }
    check(w);
    rxj_end_pass(&w->table);
    for (size_t i = 0; i < count; i++)
        slide(w, &w->sequences[ids[i]]);
}

static bool is_at_or_below(const plain *p, int64_t leaf, int64_t node) {
    while (leaf > node)
        leaf = p->parents[leaf];
    return leaf == node;
}

static void commit(world *w, int64_t id) {
    plain *p = &w->sequences[id];
    int32_t order[2 * MOST_TOKENS];
    rxj_order_tree(find(w, id), order);
    int64_t leaf = below(w, p->nodes + 1) - 1, root = p->length - p->nodes;
    p->length = root;
    for (int64_t node = 0; leaf >= 0 && node < p->nodes; node++) {
        bool is_on_path = is_at_or_below(p, leaf, node);
        ck_assert(is_on_path ==
                  (order[2 * node] <= order[2 * leaf] && order[2 * leaf] < order[2 * node + 1]));
        if (!is_on_path)
            continue;
        w->moves += p->length != root + node;
        *slot(w, id, p->length) = p->tokens[p->length] = p->tokens[root + node];
        p->length++;
    }
    p->nodes = 0;
    rxj_accept_path(&w->table, find(w, id), leaf);
}

static void fork_from(world *w, int64_t id) {
    int64_t child = below(w, SEQUENCES);
    const plain *p = &w->sequences[id];
    int64_t length = below(w, p->length + 3) - 1, kept = length < 0 ? p->length : length;
    bool is_valid = p->exists && !w->sequences[child].exists && !p->nodes && kept <= p->length &&
                    (!p->window || kept <= p->sinks);
    ck_assert(succeeds(rxj_fork_sequence(&w->table, id, child, length)) == is_valid);
    if (!is_valid)
        return;
    w->sequences[child] = (plain){true, .length = kept};
    memcpy(w->sequences[child].tokens, p->tokens, sizeof p->tokens);
}

static void set_window(world *w, int64_t id) {
    plain *p = &w->sequences[id];
    int64_t window = 1 + below(w, 20), sinks = below(w, window);
    if (!succeeds(rxj_set_window(&w->table, id, window, sinks)))
        return;
    ck_assert(p->exists && !p->window && !p->nodes);
    p->window = window;
    p->sinks = find(w, id)->sinks;
    ck_assert(sinks <= p->sinks && p->sinks < window);
}

static void pop(world *w, int64_t id) {
    plain *p = &w->sequences[id];
    int64_t count = below(w, p->length + 2);
    bool is_valid = p->exists && count <= p->length;
    ck_assert(succeeds(rxj_pop_tokens(&w->table, id, count)) == is_valid);
    p->length -= is_valid ? count : 0;
    p->nodes = rxj_max(p->nodes - (is_valid ? count : 0), 0);
}

static void step(world *w) {
    int64_t id = below(w, SEQUENCES), choice = below(w, 14);
    plain *p = &w->sequences[id];
    if (p->nodes && choice > 6) {
        commit(w, id);
    } else if (choice == 0) {
        ck_assert(succeeds(rxj_remove_sequence(&w->table, id)) == p->exists);
        *p = (plain){0};
    } else if (choice == 1) {
        ck_assert(succeeds(rxj_add_sequence(&w->table, id)) != p->exists);
        p->exists = true;
    } else {
        (choice == 2 ? pop : choice == 3 ? set_window : choice < 7 ? fork_from : forward)(w, id);
    }
}

START_TEST(any_history_leaves_each_sequence_its_own_tokens) {
    world w = {0};
    for (uint64_t seed = 1; seed <= SEEDS; seed++) {
        w.seed = seed;
        memset(w.sequences, 0, sizeof w.sequences);
        int64_t spare = below(&w, 4);
        EXPECT_OK(rxj_page_table_init(&w.table, 1 + below(&w, MAX_PAGE_SIZE), PAGES, spare));
        for (int i = 0; i < STEPS; i++) {
            step(&w);
            check(&w);
        }
        rxj_clear_sequences(&w.table);
        ck_assert_int_eq(rxj_available_pages(&w.table), PAGES - spare);
        rxj_page_table_release(&w.table);
    }
    ck_assert(w.fulls > 50 && w.copies > 50 && w.slides > 50 && w.moves > 50);
}
END_TEST

START_TEST(popping_an_unfinished_pass_restores_the_window) {
    world w = {1};
    EXPECT_OK(rxj_page_table_init(&w.table, 2, PAGES, 0));
    EXPECT_OK(rxj_add_sequence(&w.table, 0));
    EXPECT_OK(rxj_set_window(&w.table, 0, 4, 1));
    rxj_appends four = {(int64_t[]){0}, (int64_t[]){4}, 1};
    EXPECT_OK(rxj_begin_pass(&w.table, &four));
    w.sequences[0] = (plain){true, {1, 2, 3, 4}, 4};
    for (int i = 0; i < 4; i++)
        *slot(&w, 0, i) = i + 1;
    EXPECT_OK(rxj_begin_pass(&w.table, &four));
    EXPECT_OK(rxj_pop_tokens(&w.table, 0, 4));
    check(&w);
    rxj_page_table_release(&w.table);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_test(tests, any_history_leaves_each_sequence_its_own_tokens);
    tcase_add_test(tests, popping_an_unfinished_pass_restores_the_window);
}
