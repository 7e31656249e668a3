#include "planner/packing/board.h"

/* The activity for one dead end. Each section starts with as much. */
enum { ACTIVITY_BUMP = 64 };

struct rxj_change {
    int64_t *cell, before;
};

rxj_board rxj_make_board(rxj_context *c, rxj_part part, int64_t capacity, rxj_effort *effort) {
    rxj_board b = {c, effort, rxj_make_problem(c, part.slabs), capacity};
    b.members = rxj_section_members(c, &b.problem);
    b.sections = rxj_alloc(c, b.problem.section_count + 1, sizeof *b.sections);
    b.states = rxj_alloc(c, b.problem.pieces.count, sizeof *b.states);
    for (size_t i = 0; i < b.problem.pieces.count; i++)
        b.states[i] = (rxj_piece_state){.lowest = part.base, .banned_at = -1};
    for (size_t s = 0; s < b.problem.section_count; s++) {
        b.sections[s] =
            (rxj_section){part.base, .witness = b.members[s].at[0], .activity = ACTIVITY_BUMP};
        RXJ_EACH (member, b.members[s]) {
            b.sections[s].unplaced_bytes += b.problem.pieces.at[member].bytes;
            b.sections[s].ties += b.problem.pieces.at[member].first < s;
        }
        effort->steps -= 2 * (int64_t)b.members[s].count;
    }
    return b;
}

void rxj_bump_activity(rxj_section *section) {
    section->activity += ACTIVITY_BUMP;
}

static void change(rxj_board *b, int64_t *cell, int64_t value) {
    if (b->trail.count == b->trail.capacity)
        b->trail.at = rxj_reserve(b->c, b->trail.at, b->trail.count, 1, &b->trail.capacity,
                                  sizeof *b->trail.at);
    b->trail.at[b->trail.count++] = (struct rxj_change){cell, *cell};
    b->effort->steps--;
    *cell = value;
}

void rxj_board_undo(rxj_board *b, size_t mark) {
    for (size_t i = b->trail.count; i-- > mark;)
        *b->trail.at[i].cell = b->trail.at[i].before;
    b->trail.count = mark;
}

/* The section of `piece` that is nearest to `s` among those with a floor above `limit`. */
static size_t nearest_above(const rxj_board *b, const rxj_slab *piece, size_t s, int64_t limit) {
    for (size_t distance = 0;; distance++, b->effort->steps--) {
        if (piece->first + distance <= s && b->sections[s - distance].floor > limit)
            return s - distance;
        if (s + distance <= piece->last && b->sections[s + distance].floor > limit)
            return s + distance;
    }
}

static void explain_overflow(rxj_board *b, size_t s, int64_t limit) {
    rxj_bump_activity(&b->sections[s]);
    b->conflict = (rxj_span){s, s};
    RXJ_EACH (member, b->members[s]) {
        if (b->states[member].is_placed)
            continue;
        size_t cause = nearest_above(b, &b->problem.pieces.at[member], s, limit);
        b->conflict = rxj_hull(b->conflict, (rxj_span){cause, cause});
    }
}

static bool can_start_by(const rxj_board *b, size_t piece, int64_t limit) {
    return !b->states[piece].is_placed && b->states[piece].lowest <= limit;
}

/* A section's unplaced pieces will lie on top of each other, so one of them must start low enough
 * to leave room for all. The one that could last time usually still can. */
static bool has_room(rxj_board *b, size_t s) {
    rxj_section *section = &b->sections[s];
    int64_t limit = b->capacity - section->unplaced_bytes;
    if (!section->unplaced_bytes || can_start_by(b, section->witness, limit))
        return true;
    b->effort->steps -= (int64_t)b->members[s].count;
    RXJ_EACH (member, b->members[s]) {
        if (can_start_by(b, member, limit)) {
            section->witness = member;
            return true;
        }
    }
    explain_overflow(b, s, limit);
    return false;
}

static void lift(rxj_board *b, size_t piece, int64_t floor, rxj_span *affected) {
    if (!can_start_by(b, piece, floor - 1))
        return;
    change(b, &b->states[piece].lowest, floor);
    *affected = rxj_hull(*affected, rxj_span_of(&b->problem.pieces.at[piece]));
}

bool rxj_board_raise(rxj_board *b, rxj_span span, int64_t floor) {
    size_t later = b->problem.starts[span.first + 1], end = b->problem.starts[span.last + 1];
    rxj_span affected = span;
    for (size_t s = span.first; s <= span.last; s++)
        change(b, &b->sections[s].floor, floor);
    RXJ_EACH (member, b->members[span.first])
        lift(b, member, floor, &affected);
    for (size_t piece = later; piece < end; piece++)
        lift(b, piece, floor, &affected);
    b->effort->steps -=
        (int64_t)(b->members[span.first].count + end - later + affected.last - affected.first);
    for (size_t s = affected.first; s <= affected.last; s++)
        if (!has_room(b, s))
            return false;
    return true;
}

bool rxj_board_place(rxj_board *b, size_t piece) {
    const rxj_slab *placed = &b->problem.pieces.at[piece];
    change(b, &b->states[piece].is_placed, true);
    for (size_t s = placed->first; s <= placed->last; s++) {
        change(b, &b->sections[s].unplaced_bytes, b->sections[s].unplaced_bytes - placed->bytes);
        if (s > placed->first)
            change(b, &b->sections[s].ties, b->sections[s].ties - 1);
    }
    return rxj_board_raise(b, rxj_span_of(placed), b->states[piece].lowest + placed->bytes);
}

void rxj_board_ban(rxj_board *b, size_t piece) {
    change(b, &b->states[piece].banned_at, b->states[piece].lowest);
}
