/* Choosing a token, and changing the logits before that. All of it runs on the host. */
#pragma once

#include "runtime/status.h"

rxj_packed_function rxj_sample_from_logits, rxj_sample_from_probabilities, rxj_sample_each_row,
    rxj_penalise_repetition, rxj_penalise_presence, rxj_softmax_in_place;
