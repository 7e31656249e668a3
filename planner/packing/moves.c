/* Any packing can be let down until each piece rests on another. So on the floor of a valley lies
 * either a piece that fits between its walls, or nothing up to the lower wall. Forced moves come
 * first; the guess is made in the section that is most likely to go wrong. */
#include "planner/packing/moves.h"

#include <math.h>

#define NONE INT64_MAX

/* Sections with one floor, tied together by unplaced pieces. */
typedef struct plateau {
    rxj_span span;
    int64_t floor;
    int64_t wall; /* the lower floor of the neighbours that it is tied to, or NONE */
} plateau;

/* A section where a piece may be placed. */
typedef struct site {
    double comfort;
    size_t section;
    rxj_span valley;
} site;

enum { FEWEST_OPTIONS, LEAST_SLACK, LOWEST_FLOOR, URGENCY_COUNT };

rxj_heuristic rxj_make_heuristic(rxj_board *board) {
    return (rxj_heuristic){
        board, .appeal = rxj_alloc(board->c, board->problem.pieces.count, sizeof(double)),
        .more_picks = rxj_alloc(board->c, board->problem.section_count + 1, sizeof(int64_t))};
}

/* No score adds to a product, which a compiler might fuse: they round alike on every machine. */
void rxj_vary_heuristic(rxj_heuristic *g) {
    rxj_board *b = g->board;
    bool likes_long = rxj_draw(b->effort, 4), likes_large = rxj_draw(b->effort, 2);
    g->urgency = rxj_draw(b->effort, URGENCY_COUNT);
    for (size_t i = 0; i < b->problem.pieces.count; i++) {
        const rxj_slab *piece = &b->problem.pieces.at[i];
        g->appeal[i] = (double)(likes_long ? piece->last - piece->first + 1 : 1) *
                       (double)(likes_large ? piece->bytes : 1) *
                       (double)(1000 + rxj_draw(b->effort, 700));
    }
    for (size_t s = 0; s < b->problem.section_count; s++)
        b->sections[s].activity -= b->sections[s].activity / 5;
    b->effort->steps -= 4 * (int64_t)b->problem.pieces.count;
}

static plateau plateau_from(const rxj_board *b, size_t first) {
    const rxj_section *sections = b->sections;
    size_t end = first + 1;
    while (sections[end].ties && sections[end].floor == sections[first].floor)
        end++;
    int64_t left = sections[first].ties ? sections[first - 1].floor : NONE;
    int64_t right = sections[end].ties ? sections[end].floor : NONE;
    return (plateau){{first, end - 1}, sections[first].floor, rxj_min(left, right)};
}

/* Equal pieces are placed in their order, since swapping them changes nothing. */
static bool waits_for_its_twin(const rxj_board *b, size_t index) {
    const rxj_slab *piece = &b->problem.pieces.at[index];
    return index > 0 && !b->states[index - 1].is_placed && piece[-1].bytes == piece->bytes &&
           piece[-1].first == piece->first && piece[-1].last == piece->last;
}

static bool is_candidate(const rxj_board *b, size_t piece, int64_t floor) {
    const rxj_piece_state *state = &b->states[piece];
    return !state->is_placed && state->lowest == floor && state->banned_at != floor &&
           !waits_for_its_twin(b, piece);
}

/* Of the unplaced pieces that lie between a valley's walls. */
typedef struct census {
    int64_t smallest, smallest_candidate; /* bytes, or NONE */
    size_t widest_candidate;
} census;

static census count_candidates(const rxj_heuristic *g, plateau valley) {
    const rxj_board *b = g->board;
    size_t begin = b->problem.starts[valley.span.first],
           end = b->problem.starts[valley.span.last + 1];
    census found = {NONE, NONE};
    for (size_t s = valley.span.first; s <= valley.span.last; s++)
        g->more_picks[s] = 0;
    for (size_t i = end; i-- > begin;) {
        const rxj_slab *piece = &b->problem.pieces.at[i];
        if (b->states[i].is_placed || piece->last > valley.span.last)
            continue;
        found.smallest = rxj_min(found.smallest, piece->bytes);
        if (!is_candidate(b, i, valley.floor))
            continue;
        found.smallest_candidate = rxj_min(found.smallest_candidate, piece->bytes);
        found.widest_candidate = i;
        g->more_picks[piece->first]++;
        g->more_picks[piece->last + 1]--;
    }
    b->effort->steps -= (int64_t)(end - begin + valley.span.last - valley.span.first);
    return found;
}

/* The least comfortable section is decided first. */
static double comfort_of(const rxj_heuristic *g, const rxj_section *section, int64_t candidates,
                         bool may_stay_empty) {
    int64_t capacity = g->board->capacity;
    int64_t slack = capacity - section->floor - section->unplaced_bytes;
    int64_t margin = capacity / 128 + 1; /* so that the rest still counts where there is no slack */
    switch (g->urgency) {
    case FEWEST_OPTIONS:
        return (double)(100 * (candidates + 3 * (int64_t)may_stay_empty) - 99) /
               (double)section->activity;
    case LEAST_SLACK:
        return (double)(10 * (candidates + may_stay_empty) - 9) * (double)(slack + margin) /
               (double)section->activity;
    default: return (double)section->floor + (double)slack / (double)capacity;
    }
}

/* Updates `best`. Returns false if some section can neither be covered nor stay empty. */
static bool rate_sections(const rxj_heuristic *g, plateau valley, int64_t next_floor, site *best) {
    int64_t candidates = 0;
    for (size_t s = valley.span.first; s <= valley.span.last; s++) {
        rxj_section *section = &g->board->sections[s];
        bool may_stay_empty = next_floor + section->unplaced_bytes <= g->board->capacity;
        candidates += g->more_picks[s];
        if (!candidates && !may_stay_empty) {
            rxj_bump_activity(section);
            return false;
        }
        double comfort = candidates ? comfort_of(g, section, candidates, may_stay_empty) : INFINITY;
        if (comfort < best->comfort)
            *best = (site){comfort, s, valley.span};
    }
    return true;
}

/* Returns whether the valley forces a move. Otherwise it offers its sites. */
static bool examine(const rxj_heuristic *g, plateau valley, site *best, rxj_move *forced) {
    rxj_span span = valley.span;
    census found = count_candidates(g, valley);
    *forced = (rxj_move){RXJ_DEAD_END,
                         span,
                         {span.first - (span.first > 0), span.last + 1},
                         found.widest_candidate,
                         valley.wall};
    if (found.smallest_candidate == NONE) {
        /* A piece that fits into the gap could be let down, to where it has failed already. */
        if (valley.wall != NONE && valley.wall - valley.floor < found.smallest)
            forced->kind = RXJ_RAISE_FLOOR;
        return true;
    }
    const rxj_slab *widest = &g->board->problem.pieces.at[found.widest_candidate];
    if (valley.wall == NONE && widest->first == span.first && widest->last == span.last) {
        forced->kind = RXJ_MUST_PLACE; /* for the reason that rxj_split has */
        return true;
    }
    return !rate_sections(g, valley, rxj_min(valley.wall, valley.floor + found.smallest_candidate),
                          best);
}

/* A piece that touches a wall, and more so one that is level with it, keeps the skyline simple. */
static int snugness(const rxj_board *b, const rxj_slab *piece, site at) {
    int64_t top = b->sections[at.section].floor + piece->bytes;
    int fits = 0;
    if (piece->first == at.valley.first)
        fits += 1 + (piece->first > 0 && b->sections[piece->first - 1].floor == top);
    if (piece->last == at.valley.last)
        fits += 1 + (b->sections[piece->last + 1].floor == top);
    return 1 << 2 * fits;
}

static rxj_move guess(const rxj_heuristic *g, site at) {
    const rxj_board *b = g->board;
    rxj_move move = {RXJ_TRY_PLACING};
    double best = 0;
    RXJ_EACH (member, b->members[at.section]) {
        if (!is_candidate(b, member, b->sections[at.section].floor))
            continue;
        double appeal = g->appeal[member] * snugness(b, &b->problem.pieces.at[member], at);
        if (appeal > best) {
            best = appeal;
            move.piece = member;
        }
    }
    b->effort->steps -= (int64_t)b->members[at.section].count;
    move.span = move.grounds = rxj_span_of(&b->problem.pieces.at[move.piece]);
    return move;
}

rxj_move rxj_next_move(const rxj_heuristic *g) {
    const rxj_board *b = g->board;
    site best = {INFINITY};
    rxj_move forced;
    for (size_t s = 0; s < b->problem.section_count;) {
        plateau here = plateau_from(b, s);
        b->effort->steps -= (int64_t)(here.span.last + 2 - s);
        if (b->sections[s].unplaced_bytes && here.wall > here.floor &&
            examine(g, here, &best, &forced))
            return forced;
        s = here.span.last + 1;
    }
    return isinf(best.comfort) ? (rxj_move){RXJ_ALL_PLACED} : guess(g, best);
}
