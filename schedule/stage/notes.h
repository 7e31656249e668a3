/* What a step of the scheduler declined to do, and why. `relaxjit explain` shows these. */
#pragma once

#include "ir/containers.h"

typedef struct rxj_note {
    const char *what, *why;
} rxj_note;

typedef RXJ_VEC(rxj_note) rxj_notes;

/* Returns false, for the caller to return. A later note on the same matter replaces the earlier. */
static inline bool rxj_decline(rxj_context *c, rxj_notes *notes, const char *what,
                               const char *why) {
    size_t i = 0;
    while (i < notes->count && !rxj_is(notes->at[i].what, what))
        i++;
    if (i == notes->count)
        RXJ_PUSH(c, *notes, {what, why});
    notes->at[i].why = why;
    return false;
}
