/* MLC packs all weights into one tuple. Their own names are those of the variables that take its
 * fields, which later passes drop. */
#pragma once

#include "ir/relax.h"

/* Of a function: from a field, as "params.3", to the name of its variable. */
#define RXJ_FIELD_NAMES_ATTR "relaxjit.field_names"

/* Gives that attribute to each function with a tuple among its weights. A field that it does not
 * take has the name that it has in another function with the same tuple. */
const rxj_program *rxj_note_field_names(rxj_context *c, const rxj_program *program);
