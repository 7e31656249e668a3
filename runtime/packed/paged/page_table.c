#include "runtime/packed/paged/page_table.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

rxj_status rxj_reserve_integers(rxj_integers *list, int64_t count) {
    if (list->at && count <= list->capacity)
        return NULL;
    int64_t capacity = rxj_max(count, 2 * list->capacity + 1);
    /* NOLINTNEXTLINE(clang-analyzer-optin.portability.UnixAPI): it is 1 or more. */
    int32_t *larger = realloc(list->at, (size_t)capacity * sizeof *larger);
    if (!larger)
        return rxj_out_of_memory();
    *list = (rxj_integers){larger, list->count, capacity};
    return NULL;
}

/* ---- Pages ---- */

static int64_t pages_for(const rxj_page_table *table, int64_t places) {
    return (places + table->page_size - 1) / table->page_size;
}

static int32_t take_page(rxj_page_table *table) {
    int32_t page = table->free_pages.at[--table->free_pages.count];
    table->references[page] = 1;
    return page;
}

static void drop_page(rxj_page_table *table, int32_t page) {
    if (--table->references[page] == 0)
        table->free_pages.at[table->free_pages.count++] = page;
}

/* The last page, if the next token goes there; else NULL. */
static int32_t *open_page(const rxj_page_table *table, const rxj_sequence *s) {
    return (s->length + s->gap) % table->page_size ? &s->pages.at[s->pages.count - 1] : NULL;
}

/* If these sequences append in turn, each copies its open page unless it is the last to have it. */
static int64_t count_copies(rxj_page_table *table, rxj_sequence *const *sequences, size_t count) {
    int64_t copies = 0;
    for (size_t i = 0; i < count; i++) {
        const int32_t *page = open_page(table, sequences[i]);
        copies += page && --table->references[*page] > 0;
    }
    for (size_t i = 0; i < count; i++) {
        const int32_t *page = open_page(table, sequences[i]);
        if (page)
            table->references[*page]++;
    }
    return copies;
}

int64_t rxj_available_pages(rxj_page_table *table) {
    return rxj_max(table->free_pages.count - table->spare_pages -
                       count_copies(table, table->sequences, table->sequence_count),
                   0);
}

rxj_status rxj_page_table_init(rxj_page_table *table, int64_t page_size, int64_t page_count,
                               int64_t spare_pages) {
    *table = (rxj_page_table){page_size, page_count, spare_pages,
                              calloc((size_t)page_count, sizeof *table->references)};
    if (!table->references)
        return rxj_out_of_memory();
    RXJ_TRY(rxj_reserve_integers(&table->free_pages, page_count));
    table->free_pages.count = page_count;
    for (int64_t i = 0; i < page_count; i++)
        table->free_pages.at[i] = (int32_t)(page_count - 1 - i);
    return NULL;
}

void rxj_page_table_release(rxj_page_table *table) {
    rxj_clear_sequences(table);
    free(table->references);
    free(table->free_pages.at);
    free((void *)table->sequences);
    free((void *)table->batch);
}

/* ---- Sequences ---- */

static size_t index_of(const rxj_page_table *table, int64_t id) {
    size_t index = 0;
    while (index < table->sequence_count && table->sequences[index]->id != id)
        index++;
    return index;
}

rxj_status rxj_find_sequence(const rxj_page_table *table, int64_t id, rxj_sequence **out) {
    size_t index = index_of(table, id);
    if (index == table->sequence_count)
        return rxj_error(RXJ_ERROR_ARGUMENT, "the cache has no sequence %" PRId64, id);
    *out = table->sequences[index];
    return NULL;
}

/* It is the table's last, and has room for `pages`. */
static rxj_status new_sequence(rxj_page_table *table, int64_t id, int64_t pages) {
    if (index_of(table, id) < table->sequence_count)
        return rxj_error(RXJ_ERROR_ARGUMENT, "the cache has a sequence %" PRId64 " already", id);
    void *list = realloc((void *)table->sequences, (table->sequence_count + 1) * sizeof(void *));
    if (!list)
        return rxj_out_of_memory();
    table->sequences = (rxj_sequence **)list;
    rxj_sequence *s = calloc(1, sizeof *s);
    rxj_status status = s ? rxj_reserve_integers(&s->pages, pages) : rxj_out_of_memory();
    if (status) {
        free(s);
        return status;
    }
    s->id = id;
    table->sequences[table->sequence_count++] = s;
    return NULL;
}

rxj_status rxj_add_sequence(rxj_page_table *table, int64_t id) {
    return new_sequence(table, id, 0);
}

static void drop_last_tokens(rxj_page_table *table, rxj_sequence *s, int64_t count) {
    s->length -= count;
    s->appended = rxj_max(s->appended - count, 0);
    s->parents.count = rxj_max(s->parents.count - count, 0);
    s->prefix = rxj_min(s->prefix, s->length - s->length % table->page_size);
    s->gap = s->length > s->sinks ? s->gap : 0;
    while (s->pages.count > pages_for(table, s->length + s->gap))
        drop_page(table, s->pages.at[--s->pages.count]);
}

static void remove_at(rxj_page_table *table, size_t index) {
    rxj_sequence *s = table->sequences[index];
    drop_last_tokens(table, s, s->length);
    table->sequences[index] = table->sequences[--table->sequence_count];
    free(s->pages.at);
    free(s->parents.at);
    free(s);
}

void rxj_clear_sequences(rxj_page_table *table) {
    rxj_end_pass(table);
    while (table->sequence_count)
        remove_at(table, 0);
}

rxj_status rxj_remove_sequence(rxj_page_table *table, int64_t id) {
    rxj_sequence *s = NULL;
    RXJ_TRY(rxj_find_sequence(table, id, &s));
    rxj_end_pass(table);
    remove_at(table, index_of(table, id));
    return NULL;
}

static rxj_status require_no_tree(const rxj_sequence *s) {
    return s->parents.count ? rxj_error(RXJ_ERROR_ARGUMENT,
                                        "sequence %" PRId64 " ends in a token tree, so its "
                                        "accepted nodes must be committed first",
                                        s->id)
                            : NULL;
}

rxj_status rxj_fork_sequence(rxj_page_table *table, int64_t parent, int64_t child, int64_t length) {
    rxj_sequence *from = NULL;
    RXJ_TRY(rxj_find_sequence(table, parent, &from));
    RXJ_TRY(require_no_tree(from));
    rxj_end_pass(table);
    length = length == -1 ? from->length : length;
    if (length < 0 || length > from->length)
        return rxj_error(RXJ_ERROR_ARGUMENT,
                         "sequence %" PRId64 " has %" PRId64
                         " tokens, so it cannot fork at %" PRId64,
                         parent, from->length, length);
    if (from->window && length > from->sinks)
        return rxj_error(RXJ_ERROR_ARGUMENT,
                         "sequence %" PRId64 " has a sliding window, so it can fork only within "
                         "its %" PRId64 " sinks, not at %" PRId64,
                         parent, from->sinks, length);
    RXJ_TRY(new_sequence(table, child, pages_for(table, length)));
    rxj_sequence *s = table->sequences[table->sequence_count - 1];
    for (; s->pages.count < pages_for(table, length); s->pages.count++) {
        s->pages.at[s->pages.count] = from->pages.at[s->pages.count];
        table->references[s->pages.at[s->pages.count]]++;
    }
    s->length = length;
    s->prefix = length - length % table->page_size;
    from->prefix = rxj_max(from->prefix, s->prefix);
    return NULL;
}

/* It comes before the windows slide, so that taking back a failed pass loses nothing. */
rxj_status rxj_pop_tokens(rxj_page_table *table, int64_t id, int64_t count) {
    rxj_sequence *s = NULL;
    RXJ_TRY(rxj_find_sequence(table, id, &s));
    if (count < 0 || count > s->length)
        return rxj_error(RXJ_ERROR_ARGUMENT,
                         "sequence %" PRId64 " has %" PRId64 " tokens, so it cannot pop %" PRId64,
                         id, s->length, count);
    drop_last_tokens(table, s, count);
    rxj_end_pass(table);
    return NULL;
}

/* ---- Windows ---- */

rxj_status rxj_set_window(rxj_page_table *table, int64_t id, int64_t window, int64_t sinks) {
    rxj_sequence *s = NULL;
    RXJ_TRY(rxj_find_sequence(table, id, &s));
    RXJ_TRY(require_no_tree(s));
    if (s->window)
        return rxj_error(RXJ_ERROR_ARGUMENT, "sequence %" PRId64 " has a window already", id);
    if (sinks < 0 || window <= sinks)
        return rxj_error(RXJ_ERROR_ARGUMENT,
                         "a window of %" PRId64 " tokens cannot have %" PRId64 " sinks", window,
                         sinks);
    if (window <= s->prefix)
        return rxj_error(RXJ_ERROR_ARGUMENT,
                         "the window must be larger than the %" PRId64
                         " tokens that sequence %" PRId64 " keeps from before a fork",
                         s->prefix, id);
    rxj_end_pass(table);
    s->window = window;
    s->sinks = rxj_max(sinks, s->prefix);
    return NULL;
}

static int64_t tokens_past_window(const rxj_sequence *s, int64_t length) {
    return s->window ? rxj_max(length - s->window, 0) : 0;
}

/* The pages that would lie wholly in the gap, if the window slid at this length. */
static int64_t pages_left_behind(const rxj_page_table *table, const rxj_sequence *s,
                                 int64_t length) {
    int64_t first_kept = s->sinks + s->gap + tokens_past_window(s, length);
    return rxj_max(first_kept / table->page_size - pages_for(table, s->sinks), 0);
}

static void slide(rxj_page_table *table, rxj_sequence *s) {
    int64_t tokens = tokens_past_window(s, s->length);
    if (!tokens)
        return;
    int64_t first = pages_for(table, s->sinks), pages = pages_left_behind(table, s, s->length);
    for (int64_t i = first; i < first + pages; i++)
        drop_page(table, s->pages.at[i]);
    s->pages.count -= pages;
    memmove(s->pages.at + first, s->pages.at + first + pages,
            (size_t)(s->pages.count - first) * sizeof *s->pages.at);
    s->gap += tokens - pages * table->page_size;
    s->length -= tokens;
    s->appended = rxj_min(s->appended, s->length - s->sinks);
}

/* ---- Forward passes ---- */

void rxj_end_pass(rxj_page_table *table) {
    for (size_t i = 0; i < table->batch_size; i++)
        slide(table, table->batch[i]);
    table->batch_size = 0;
}

static rxj_status find_batch(rxj_page_table *table, const rxj_appends *a) {
    if (!a->count)
        return rxj_error(RXJ_ERROR_ARGUMENT, "a forward pass needs at least one sequence");
    if (a->count > table->batch_capacity) {
        void *larger = realloc((void *)table->batch, a->count * sizeof(void *));
        if (!larger)
            return rxj_out_of_memory();
        table->batch = (rxj_sequence **)larger;
        table->batch_capacity = a->count;
    }
    for (size_t i = 0; i < a->count; i++) {
        RXJ_TRY(rxj_find_sequence(table, a->ids[i], &table->batch[i]));
        for (size_t j = 0; j < i; j++)
            if (a->ids[j] == a->ids[i])
                return rxj_error(RXJ_ERROR_ARGUMENT, "sequence %" PRId64 " is in the batch twice",
                                 a->ids[i]);
        if (a->lengths[i] < 1 || a->lengths[i] > INT32_MAX)
            return rxj_error(RXJ_ERROR_ARGUMENT,
                             "sequence %" PRId64 " cannot append %" PRId64 " tokens", a->ids[i],
                             a->lengths[i]);
    }
    return NULL;
}

static rxj_status require_pages(rxj_page_table *table, const rxj_appends *a) {
    int64_t taken = count_copies(table, table->batch, a->count), given_back = 0;
    for (size_t i = 0; i < a->count; i++) {
        const rxj_sequence *s = table->batch[i];
        taken += pages_for(table, s->length + s->gap + a->lengths[i]) - s->pages.count;
        given_back += pages_left_behind(table, s, s->length + a->lengths[i]);
    }
    int64_t free = table->free_pages.count, offered = rxj_max(free - table->spare_pages, 0);
    if (taken <= free && taken - given_back <= offered)
        return NULL;
    return rxj_error(RXJ_ERROR_MEMORY,
                     "the cache is full: this pass needs %" PRId64 " more pages of %" PRId64
                     " tokens, but %" PRId64 " of %" PRId64 " are free; remove a sequence",
                     taken, table->page_size, offered, table->page_count - table->spare_pages);
}

static rxj_status check_nodes(const rxj_sequence *s, const int64_t *parents, int64_t count) {
    if (s->window)
        return rxj_error(RXJ_ERROR_ARGUMENT, "a sliding window cannot hold a token tree");
    for (int64_t i = 0, node = s->parents.count; i < count; i++, node++)
        if (parents[i] < -1 || parents[i] >= node)
            return rxj_error(RXJ_ERROR_ARGUMENT,
                             "the parent of node %" PRId64 " of sequence %" PRId64
                             " must be an earlier node or -1, not %" PRId64,
                             node, s->id, parents[i]);
    return NULL;
}

/* All that can fail. A sequence that has got a page of its own holds the same tokens as before. */
static rxj_status prepare_append(rxj_page_table *table, const rxj_appends *a, rxj_sequence *s,
                                 int64_t count, const int64_t *parents) {
    RXJ_TRY(parents ? check_nodes(s, parents, count) : require_no_tree(s));
    RXJ_TRY(rxj_reserve_integers(&s->parents, parents ? s->parents.count + count : 0));
    RXJ_TRY(rxj_reserve_integers(&s->pages, pages_for(table, s->length + s->gap + count)));
    int32_t *page = open_page(table, s);
    if (!page || table->references[*page] == 1)
        return NULL;
    RXJ_TRY(a->copy_page(a->data, *page, table->free_pages.at[table->free_pages.count - 1]));
    drop_page(table, *page);
    *page = take_page(table);
    return NULL;
}

static void append(rxj_page_table *table, rxj_sequence *s, int64_t count, const int64_t *parents) {
    s->length += count;
    s->appended = count;
    while (s->pages.count < pages_for(table, s->length + s->gap))
        s->pages.at[s->pages.count++] = take_page(table);
    for (int64_t i = 0; parents && i < count; i++)
        s->parents.at[s->parents.count++] = (int32_t)parents[i];
}

rxj_status rxj_begin_pass(rxj_page_table *table, const rxj_appends *a) {
    rxj_end_pass(table);
    RXJ_TRY(find_batch(table, a));
    RXJ_TRY(require_pages(table, a));
    for (size_t i = 0, first = 0; i < a->count; first += (size_t)a->lengths[i++])
        RXJ_TRY(prepare_append(table, a, table->batch[i], a->lengths[i],
                               a->parents ? a->parents + first : NULL));
    for (size_t i = 0, first = 0; i < a->count; first += (size_t)a->lengths[i++])
        append(table, table->batch[i], a->lengths[i], a->parents ? a->parents + first : NULL);
    table->batch_size = a->count;
    return NULL;
}

/* ---- Token trees ---- */

int64_t rxj_node_depth(const rxj_sequence *s, int64_t node) {
    int64_t depth = -1;
    for (; node >= 0; node = s->parents.at[node])
        depth++;
    return depth;
}

/* Depth first, without a search, since parents come first. In the first loop a node's second
 * number is the size of its subtree; in the second it is where its next child starts. */
void rxj_order_tree(const rxj_sequence *s, int32_t *order) {
    const int32_t *parents = s->parents.at;
    for (int64_t node = 0; node < s->parents.count; node++)
        order[2 * node + 1] = 1;
    for (int64_t node = s->parents.count - 1; node >= 0; node--)
        if (parents[node] >= 0)
            order[2 * (int64_t)parents[node] + 1] += order[2 * node + 1];
    int32_t next_root = 0;
    for (int64_t node = 0; node < s->parents.count; node++) {
        int32_t *next = parents[node] < 0 ? &next_root : &order[2 * (int64_t)parents[node] + 1];
        order[2 * node] = *next;
        *next += order[2 * node + 1];
        order[2 * node + 1] = order[2 * node] + 1;
    }
}

void rxj_accept_path(rxj_page_table *table, rxj_sequence *s, int64_t leaf) {
    int64_t offered = s->parents.count ? s->parents.count : s->appended;
    drop_last_tokens(table, s, offered - (rxj_node_depth(s, leaf) + 1));
    s->parents.count = s->appended = 0;
    rxj_end_pass(table);
}
