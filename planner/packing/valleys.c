/* What is placed so far is known only by its skyline. A valley in it takes the earliest piece that
 * fits between its walls; if none does, it is filled up to the lower wall. */
#include "planner/packing/greedy.h"

/* A tree over the pieces. A node holds the earliest last section of the unplaced ones below it. */
typedef struct stock {
    size_t *ends; /* the root is 1, and the children of n are 2n and 2n + 1 */
    size_t leaf_count;
} stock;

static void set_end(stock *s, size_t piece, size_t end) {
    size_t node = s->leaf_count + piece;
    for (s->ends[node] = end; node > 1; node /= 2)
        s->ends[node / 2] = s->ends[node] < s->ends[node ^ 1] ? s->ends[node] : s->ends[node ^ 1];
}

static stock make_stock(rxj_context *c, rxj_slabs pieces) {
    stock s = {.leaf_count = 1};
    while (s.leaf_count < pieces.count)
        s.leaf_count *= 2;
    s.ends = rxj_alloc(c, 2 * s.leaf_count, sizeof *s.ends);
    for (size_t i = 0; i < s.leaf_count; i++)
        set_end(&s, i, i < pieces.count ? pieces.at[i].last : SIZE_MAX);
    return s;
}

/* Removes the first piece, from `piece` on, that ends by `last`. SIZE_MAX if there is none. */
static size_t take(stock *s, size_t piece, size_t last) {
    size_t node = s->leaf_count + piece;
    while (s->ends[node] > last) {
        while (node % 2)
            node /= 2;
        if (!node++)
            return SIZE_MAX;
    }
    while (node < s->leaf_count)
        node = s->ends[2 * node] <= last ? 2 * node : 2 * node + 1;
    set_end(s, node - s->leaf_count, SIZE_MAX);
    return node - s->leaf_count;
}

typedef struct ledge {
    size_t first, last;
    int64_t height;
} ledge;

typedef RXJ_VEC(ledge) ledges;

/* Each side is a stack with the nearest ledge on top, and a wall of no end at its bottom. */
typedef struct skyline {
    rxj_context *c;
    ledges left, right;
    ledge here;
} skyline;

static void step_down(skyline *s, ledges *ahead, ledges *behind) {
    RXJ_PUSH(s->c, *behind, s->here);
    s->here = ahead->at[--ahead->count];
}

static void walk_to_a_valley(skyline *s) {
    for (;;) {
        if (RXJ_LAST(s->left).height == s->here.height)
            s->here.first = s->left.at[--s->left.count].first;
        else if (RXJ_LAST(s->right).height == s->here.height)
            s->here.last = s->right.at[--s->right.count].last;
        else if (RXJ_LAST(s->left).height < s->here.height)
            step_down(s, &s->left, &s->right);
        else if (RXJ_LAST(s->right).height < s->here.height)
            step_down(s, &s->right, &s->left);
        else
            return;
    }
}

static void put_here(skyline *s, rxj_slab *piece) {
    piece->offset = s->here.height;
    if (s->here.first < piece->first)
        RXJ_PUSH(s->c, s->left, {s->here.first, piece->first - 1, piece->offset});
    if (piece->last < s->here.last)
        RXJ_PUSH(s->c, s->right, {piece->last + 1, s->here.last, piece->offset});
    s->here = (ledge){piece->first, piece->last, piece->offset + piece->bytes};
}

void rxj_fill_valleys(rxj_context *c, rxj_problem *problem, int64_t base) {
    stock unplaced = make_stock(c, problem->pieces);
    skyline s = {c, .here = {0, problem->section_count - 1, base}};
    RXJ_PUSH(c, s.left, {.height = INT64_MAX});
    RXJ_PUSH(c, s.right, {.height = INT64_MAX});
    while (unplaced.ends[1] != SIZE_MAX) {
        walk_to_a_valley(&s);
        size_t piece = take(&unplaced, problem->starts[s.here.first], s.here.last);
        if (piece != SIZE_MAX)
            put_here(&s, &problem->pieces.at[piece]);
        else
            s.here.height = rxj_min(RXJ_LAST(s.left).height, RXJ_LAST(s.right).height);
    }
}
