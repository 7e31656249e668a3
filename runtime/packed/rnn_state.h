/* TVM's state for recurrent models: a few tensors for each layer and sequence, with a history. */
#pragma once

#include "runtime/packed/state.h"

rxj_packed_function rxj_rnn_create;

rxj_state_method rxj_rnn_clear, rxj_rnn_add, rxj_rnn_remove, rxj_rnn_fork, rxj_rnn_pop,
    rxj_rnn_begin, rxj_rnn_end, rxj_rnn_get, rxj_rnn_set, rxj_rnn_read;
