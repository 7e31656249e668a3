/* Recurrent layers, with ONNX's layout and order of gates.
 *
 * The inputs of all time steps are multiplied by their weights at once. Each direction is then a
 * loop of the host's, around an operator for one step, whose stages are scheduled like any. */
#include "ops/activations.h"
#include "ops/families.h"
#include "ops/writer.h"

enum { PLAIN, GRU, LSTM };

static const struct cell {
    int64_t gates;
    size_t states, functions;
    const char *usual_functions;
    const char *flag; /* of its own, or NULL */
} cells[] = {
    [PLAIN] = {1, 1, 1, "Tanh"},
    [GRU] = {3, 1, 2, "Sigmoid Tanh", "linear_before_reset"},
    [LSTM] = {4, 2, 3, "Sigmoid Tanh Tanh", "input_forget"},
};

static rxj_buffer *optional_arg(rxj_definition *d, const char *name, rxj_exprs shape) {
    return rxj_arg(d, name) ? rxj_conform(d, rxj_tensor_arg(d, name), shape) : NULL;
}

/* ---- One step. `inputs` has each gate's share of the input, with its biases. ---- */

typedef struct step {
    rxj_buffer *inputs, *r, *h;
    rxj_exprs at; /* batch and unit */
    const rxj_activation *functions;
} step;

static step read_step(rxj_definition *d) {
    const struct cell *cell = &cells[d->row->variant];
    step s = {.h = rxj_conform(d, rxj_float_arg(d, "h"), RXJ_EXPRS(NULL, NULL))};
    rxj_expr *rows = RXJ_INDEX(d, "n * gates", s.h->shape.at[1], rxj_int(d->c, cell->gates));
    s.inputs = rxj_conform(d, rxj_float_arg(d, "inputs"), RXJ_EXPRS(s.h->shape.at[0], rows));
    s.r = rxj_conform(d, rxj_float_arg(d, "r"), RXJ_EXPRS(rows, s.h->shape.at[1]));
    s.at = rxj_axes_over(d, s.h->shape);
    rxj_activations all = rxj_activations_arg(d, cell->usual_functions);
    size_t first = rxj_flag_arg(d, "second") && all.count > cell->functions ? cell->functions : 0;
    if (all.count != cell->functions && all.count != 2 * cell->functions)
        rxj_reject(d, "activations must have %zu names for each direction", cell->functions);
    s.functions = all.at + first;
    return s;
}

/* The product of `state` with the weights of `count` gates from `first` on. */
static rxj_buffer *multiply(rxj_definition *d, const step *s, rxj_buffer *state, int64_t first,
                            int64_t count) {
    rxj_context *c = d->c;
    rxj_expr *n = s->h->shape.at[1], *k = rxj_axis_over(d, n);
    rxj_expr *j = rxj_axis_over(d, RXJ_INDEX(d, "n * count", n, rxj_int(c, count)));
    rxj_expr *row = RXJ_INDEX(d, "n * first + j", n, rxj_int(c, first), j);
    return rxj_reduce(d, RXJ_BY_SUM, RXJ_EXPRS(s->at.at[0], j), RXJ_EXPRS(k),
                      rxj_mul(c, rxj_fetch(d, state, RXJ_EXPRS(s->at.at[0], k)),
                              rxj_fetch(d, s->r, RXJ_EXPRS(row, k))));
}

/* The unit's element in a gate's part of the last axis. */
static rxj_expr *of_gate(rxj_definition *d, const step *s, rxj_buffer *x, int64_t gate) {
    rxj_expr *j = RXJ_INDEX(d, "n * gate + j", s->h->shape.at[1], rxj_int(d->c, gate), s->at.at[1]);
    return rxj_fetch(d, x, x->shape.count == 1 ? RXJ_EXPRS(j) : RXJ_EXPRS(s->at.at[0], j));
}

static rxj_expr *gate_sum(rxj_definition *d, const step *s, rxj_buffer *products, int64_t gate) {
    return rxj_add(d->c, of_gate(d, s, s->inputs, gate), of_gate(d, s, products, gate));
}

/* A sequence that is not `live` keeps its state. */
static rxj_buffer *next_state(rxj_definition *d, const step *s, rxj_buffer *old, rxj_expr *value) {
    rxj_buffer *live = optional_arg(d, "live", RXJ_EXPRS(old->shape.at[0]));
    if (live)
        value = RXJ_FORMULA(d, "select(live, new, old)", RXJ_AT(d, live, s->at.at[0]), value,
                            rxj_fetch(d, old, s->at));
    return rxj_compute_as(d, old->dtype, s->at, value);
}

static rxj_buffer *plain_step(rxj_definition *d) {
    step s = read_step(d);
    return next_state(
        d, &s, s.h,
        rxj_activate(d, s.functions[0], gate_sum(d, &s, multiply(d, &s, s.h, 0, 1), 0)));
}

/* `bias` is the candidate's own, for the product with the state. */
static rxj_buffer *gru_step(rxj_definition *d) {
    enum { UPDATE, RESET, CANDIDATE };
    rxj_context *c = d->c;
    step s = read_step(d);
    rxj_buffer *bias = optional_arg(d, "bias", RXJ_EXPRS(s.h->shape.at[1]));
    bool resets_last = rxj_flag_arg(d, "linear_before_reset");
    rxj_buffer *products = multiply(d, &s, s.h, 0, resets_last ? 3 : 2);
    rxj_expr *h = rxj_fetch(d, s.h, s.at);
    rxj_expr *reset = rxj_activate(d, s.functions[0], gate_sum(d, &s, products, RESET));
    rxj_expr *past =
        resets_last
            ? of_gate(d, &s, products, CANDIDATE)
            : of_gate(d, &s,
                      multiply(d, &s, rxj_compute(d, s.at, rxj_mul(c, reset, h)), CANDIDATE, 1), 0);
    past = bias ? rxj_add(c, past, of_gate(d, &s, bias, 0)) : past;
    past = resets_last ? rxj_mul(c, reset, past) : past;
    rxj_expr *candidate =
        rxj_activate(d, s.functions[1], rxj_add(c, of_gate(d, &s, s.inputs, CANDIDATE), past));
    rxj_expr *update = rxj_activate(d, s.functions[0], gate_sum(d, &s, products, UPDATE));
    return next_state(d, &s, s.h, RXJ_FORMULA(d, "(1 - z) * new + z * h", update, candidate, h));
}

static rxj_expr *lstm_gate(rxj_definition *d, const step *s, rxj_buffer *products, int64_t gate,
                           rxj_buffer *memory) {
    rxj_buffer *peepholes =
        optional_arg(d, "peepholes", RXJ_EXPRS(RXJ_INDEX(d, "3 * n", s->h->shape.at[1])));
    rxj_expr *sum = gate_sum(d, s, products, gate);
    if (peepholes)
        sum = RXJ_FORMULA(d, "sum + p * c", sum, of_gate(d, s, peepholes, gate),
                          rxj_fetch(d, memory, s->at));
    return rxj_activate(d, s->functions[0], sum);
}

static rxj_buffer *lstm_step(rxj_definition *d) {
    enum { INPUT, OUTPUT, FORGET, CANDIDATE };
    step s = read_step(d);
    rxj_buffer *memory = rxj_conform(d, rxj_float_arg(d, "c"), s.h->shape);
    rxj_buffer *products = multiply(d, &s, s.h, 0, 4);
    rxj_expr *input = lstm_gate(d, &s, products, INPUT, memory);
    rxj_expr *forget = rxj_flag_arg(d, "input_forget") ? RXJ_FORMULA(d, "1 - i", input)
                                                       : lstm_gate(d, &s, products, FORGET, memory);
    rxj_expr *candidate = rxj_activate(d, s.functions[1], gate_sum(d, &s, products, CANDIDATE));
    memory = next_state(
        d, &s, memory,
        RXJ_FORMULA(d, "f * c + i * new", forget, rxj_fetch(d, memory, s.at), input, candidate));
    rxj_activation squash = s.functions[2];
    squash.clip = NULL; /* it is for the gates */
    rxj_expr *h = rxj_mul(d->c, lstm_gate(d, &s, products, OUTPUT, memory),
                          rxj_activate(d, squash, rxj_fetch(d, memory, s.at)));
    return RXJ_RESULTS(d, next_state(d, &s, s.h, h), memory);
}

/* ---- A layer ---- */

typedef struct layer {
    const struct cell *cell;
    rxj_buffer *x, *w, *r, *bias, *lengths, *peepholes, *starts[2];
    rxj_expr *directions, *units;
    bool is_reversed;   /* its only direction */
    rxj_expr *keywords; /* that each step gets */
} layer;

static layer read_layer(rxj_definition *d) {
    rxj_context *c = d->c;
    layer l = {&cells[d->row->variant],
               rxj_conform(d, rxj_float_arg(d, "x"), RXJ_EXPRS(NULL, NULL, NULL))};
    const char *direction = rxj_choice_arg(d, "direction", "forward reverse bidirectional");
    l.is_reversed = rxj_is(direction, "reverse");
    l.directions = rxj_int(c, rxj_is(direction, "bidirectional") ? 2 : 1);
    l.units = rxj_ranked_arg(d, "r", 3)->shape.at[2];
    rxj_expr *batch = l.x->shape.at[1],
             *rows = RXJ_INDEX(d, "n * gates", l.units, rxj_int(c, l.cell->gates));
    l.r = rxj_conform(d, rxj_float_arg(d, "r"), RXJ_EXPRS(l.directions, rows, l.units));
    l.w = rxj_conform(d, rxj_float_arg(d, "w"), RXJ_EXPRS(l.directions, rows, l.x->shape.at[2]));
    rxj_ensure_same_dtype(d, l.x, l.w);
    rxj_ensure_same_dtype(d, l.x, l.r);
    l.bias = optional_arg(d, "bias", RXJ_EXPRS(l.directions, RXJ_INDEX(d, "2 * rows", rows)));
    l.lengths = optional_arg(d, "lengths", RXJ_EXPRS(batch));
    for (size_t i = 0; i < l.cell->states; i++)
        l.starts[i] = optional_arg(d, i ? "c0" : "h0", RXJ_EXPRS(l.directions, batch, l.units));
    if (d->row->variant == LSTM)
        l.peepholes =
            optional_arg(d, "peepholes", RXJ_EXPRS(l.directions, RXJ_INDEX(d, "3 * n", l.units)));
    rxj_activations_arg(d, l.cell->usual_functions);
    const char *const shared[] = {"activations", "alphas", "betas", "clip", l.cell->flag};
    for (size_t i = 0; i < RXJ_COUNT(shared) && shared[i]; i++)
        l.keywords = rxj_with_attr(c, l.keywords, shared[i], rxj_arg(d, shared[i]));
    return l;
}

/* The Relax value of one direction's part of `x`. NULL gives NULL. */
static rxj_expr *part_for(rxj_definition *d, rxj_buffer *x, rxj_expr *direction, DLDataType dtype) {
    if (!x)
        return NULL;
    rxj_exprs at = rxj_axes_over(d, rxj_exprs_from(x->shape, 1));
    return rxj_value_of(
        d, rxj_compute_as(d, dtype, at,
                          rxj_load(d->c, x, rxj_list_join(d, RXJ_EXPRS(direction), at))));
}

static rxj_expr *zeros(rxj_definition *d, DLDataType dtype, rxj_exprs shape) {
    return rxj_value_of(d, rxj_compute(d, rxj_axes_over(d, shape), rxj_number(d->c, dtype, 0)));
}

/* Of (time, batch, gate and unit). Both biases are in it, but for the one that a GRU's step adds.
 */
static rxj_buffer *weigh_inputs(rxj_definition *d, const layer *l, rxj_expr *direction) {
    rxj_context *c = d->c;
    rxj_expr *rows = l->w->shape.at[1], *k = rxj_axis_over(d, l->x->shape.at[2]);
    rxj_exprs at = rxj_axes_over(d, rxj_list_with(d, l->x->shape, 2, rows));
    rxj_expr *j = at.at[2];
    rxj_buffer *products = rxj_reduce(d, RXJ_BY_SUM, at, RXJ_EXPRS(k),
                                      rxj_mul(c, rxj_fetch(d, l->x, rxj_list_with(d, at, 2, k)),
                                              rxj_fetch(d, l->w, RXJ_EXPRS(direction, j, k))));
    if (!l->bias)
        return products;
    rxj_expr *both =
        RXJ_FORMULA(d, "a + select(j < end, b, 0)", rxj_fetch(d, l->bias, RXJ_EXPRS(direction, j)),
                    j, d->row->variant == GRU ? RXJ_INDEX(d, "2 * n", l->units) : rows,
                    rxj_fetch(d, l->bias, RXJ_EXPRS(direction, rxj_add(c, rows, j))));
    return rxj_compute(d, at,
                       rxj_add(c, rxj_load(c, products, at),
                               rxj_tabulated(d, RXJ_EXPRS(j), rxj_simplify(c, both))));
}

static rxj_expr *step_keywords(rxj_definition *d, const layer *l, rxj_expr *direction) {
    rxj_context *c = d->c;
    rxj_expr *keywords = rxj_with_attr(c, l->keywords, "second", rxj_cast(c, RXJ_BOOL, direction));
    if (d->row->variant != GRU || !l->bias)
        return rxj_with_attr(c, keywords, "peepholes",
                             part_for(d, l->peepholes, direction, rxj_working_dtype(l->x->dtype)));
    rxj_expr *j = rxj_axis_over(d, l->units);
    rxj_buffer *bias = rxj_compute(
        d, RXJ_EXPRS(j), RXJ_AT(d, l->bias, direction, RXJ_INDEX(d, "5 * n + j", l->units, j)));
    return rxj_with_attr(c, keywords, "bias", rxj_value_of(d, bias));
}

/* Gives the state at each time, and then the last of each state. */
static rxj_exprs run_direction(rxj_definition *d, const layer *l, rxj_expr *direction) {
    enum { TURN, HISTORY, STATES };
    rxj_context *c = d->c;
    DLDataType dtype = rxj_working_dtype(l->x->dtype);
    rxj_expr *inputs = rxj_value_of(d, weigh_inputs(d, l, direction)), *zero = rxj_int(c, 0);
    rxj_expr *r = part_for(d, l->r, direction, l->r->dtype),
             *keywords = step_keywords(d, l, direction);
    rxj_exprs shape = rxj_list_with(d, l->x->shape, 2, l->units);
    rxj_exprs state = rxj_copy_exprs(c, RXJ_EXPRS(zero, zeros(d, dtype, shape)));
    for (size_t i = 0; i < l->cell->states; i++)
        RXJ_PUSH(c, state,
                 l->starts[i] ? part_for(d, l->starts[i], direction, dtype)
                              : zeros(d, dtype, rxj_exprs_from(shape, 1)));
    if (!d->site)
        return rxj_exprs_from(state, HISTORY);

    struct rxj_func caller = {
        rxj_format(c, "%s_%s", d->site->func->name, strchr(d->row->name, '.') + 1),
        .attrs = d->site->func->attrs};
    rxj_writer w = {c, d->site->program, &caller, rxj_call_place(d)};
    state = rxj_write_loop(&w, state, NULL);
    rxj_write_while(&w, rxj_binary(c, RXJ_LT, state.at[TURN], shape.at[0]));
    rxj_expr *time = l->is_reversed || direction->integer
                         ? RXJ_FORMULA(d, "n - 1 - turn", shape.at[0], state.at[TURN])
                         : state.at[TURN];
    if (l->lengths)
        keywords =
            rxj_with_attr(c, keywords, "live",
                          rxj_write_operator(&w, "live", "greater",
                                             RXJ_EXPRS(rxj_value_of(d, l->lengths), time), NULL));
    inputs = rxj_write_operator(&w, "inputs", "take", RXJ_EXPRS(inputs, time, zero), NULL);
    rxj_expr *next = rxj_write_operator(
        &w, "state", rxj_format(c, "%s_step", d->row->name),
        rxj_list_join(d, RXJ_EXPRS(inputs, r), rxj_exprs_from(state, STATES)), keywords);
    rxj_exprs states = l->cell->states > 1 ? next->args : RXJ_EXPRS(next);
    rxj_expr *row =
        rxj_write_operator(&w, "row", "expand_dims", RXJ_EXPRS(states.at[0], zero), NULL);
    rxj_expr *history = rxj_write_operator(&w, "history", "overwrite",
                                           RXJ_EXPRS(state.at[HISTORY], row, zero, time), NULL);
    state = rxj_write_end_loop(
        &w,
        rxj_list_join(d, RXJ_EXPRS(RXJ_FORMULA(d, "turn + 1", state.at[TURN]), history), states));
    rxj_host_bindings(d, caller.body.bindings);
    return rxj_exprs_from(state, HISTORY);
}

/* Past the end of its sequence, a result is 0. */
static rxj_buffer *recur(rxj_definition *d) {
    rxj_context *c = d->c;
    layer l = read_layer(d);
    rxj_exprs first = run_direction(d, &l, rxj_int(c, 0));
    rxj_exprs last = l.directions->integer > 1 ? run_direction(d, &l, rxj_int(c, 1)) : first;
    for (size_t i = 0; i < first.count; i++) {
        rxj_buffer *a = rxj_tensor_of(d, "state", first.at[i]);
        rxj_exprs at = rxj_axes_over(d, a->shape);
        rxj_expr *direction = rxj_axis_over(d, l.directions), *value = rxj_load(c, a, at);
        if (l.directions->integer > 1)
            value = RXJ_FORMULA(d, "a if k == 0 else b", value, direction,
                                rxj_load(c, rxj_tensor_of(d, "reversed", last.at[i]), at));
        if (!i && l.lengths)
            value = RXJ_FORMULA(d, "select(time < length, x, 0)", at.at[0],
                                RXJ_AT(d, l.lengths, at.at[1]), value);
        RXJ_RESULTS(d, rxj_compute_as(d, l.x->dtype,
                                      rxj_list_splice(d, at, at.count - 2, 0, RXJ_EXPRS(direction)),
                                      value));
    }
    return NULL;
}

#define FUNCTIONS "activations=None alphas=None betas=None clip=None"
#define LAYER(more) "x w r bias=None lengths=None h0=None " more "direction=forward " FUNCTIONS
#define STEP(more) "inputs r h " more "live=None second=False " FUNCTIONS

rxj_operator_row rxj_recurrent_rows[] = {
    {"nn.rnn", LAYER(""), recur, PLAIN, .traits = RXJ_EXTENSION},
    {"nn.gru", LAYER("") " linear_before_reset=False", recur, GRU, .traits = RXJ_EXTENSION},
    {"nn.lstm", LAYER("c0=None peepholes=None ") " input_forget=False", recur, LSTM,
     .traits = RXJ_EXTENSION},
    {"nn.rnn_step", STEP(""), plain_step, PLAIN, .traits = RXJ_EXTENSION},
    {"nn.gru_step", STEP("bias=None ") " linear_before_reset=False", gru_step, GRU,
     .traits = RXJ_EXTENSION},
    {"nn.lstm_step", STEP("c peepholes=None ") " input_forget=False", lstm_step, LSTM,
     .traits = RXJ_EXTENSION},
    {0},
};
