/* Checks, branches and loops. */
#include "jit/builder/builder.h"

static rxj_expr *condition_of(rxj_context *c, const rxj_step *step) {
    return rxj_values_of(c, step, (rxj_terms){&step->term, 1}).at[0];
}

static rxj_term *check(rxj_context *c, const rxj_step *step) {
    rxj_write_check(rxj_step_writer(c, step), condition_of(c, step), step->name ? step->name : "",
                    rxj_values_of(c, step, step->terms));
    return NULL;
}

void rxj_build_check(rxj_builder *builder, rxj_term *condition, const char *message,
                     rxj_term *const *values, size_t count) {
    rxj_run_step(__func__, check,
                 (rxj_step){builder, message, .term = condition, .terms = {values, count}});
}

static rxj_term *begin_branch(rxj_context *c, const rxj_step *step) {
    rxj_write_if(rxj_step_writer(c, step), condition_of(c, step));
    return NULL;
}

void rxj_build_if(rxj_builder *builder, rxj_term *condition) {
    rxj_run_step(__func__, begin_branch, (rxj_step){builder, .term = condition});
}

static rxj_term *begin_else(rxj_context *c, const rxj_step *step) {
    rxj_write_else(rxj_step_writer(c, step), rxj_values_of(c, step, step->terms));
    return NULL;
}

void rxj_build_else(rxj_builder *builder, rxj_term *const *results, size_t count) {
    rxj_run_step(__func__, begin_else, (rxj_step){builder, .terms = {results, count}});
}

static rxj_term *end_branch(rxj_context *c, const rxj_step *step) {
    rxj_exprs chosen =
        rxj_write_end_if(rxj_step_writer(c, step), rxj_values_of(c, step, step->terms));
    return rxj_term_for(c, step, rxj_tuple(c, chosen));
}

rxj_term *rxj_build_end_if(rxj_builder *builder, rxj_term *const *results, size_t count) {
    return rxj_run_step(__func__, end_branch, (rxj_step){builder, .terms = {results, count}});
}

static rxj_term *begin_loop(rxj_context *c, const rxj_step *step) {
    rxj_exprs state =
        rxj_write_loop(rxj_step_writer(c, step), rxj_values_of(c, step, step->terms), step->flags);
    return rxj_term_for(c, step, rxj_tuple(c, state));
}

rxj_term *rxj_build_loop(rxj_builder *builder, rxj_term *const *start, const bool *varies,
                         size_t count) {
    return rxj_run_step(__func__, begin_loop,
                        (rxj_step){builder, .terms = {start, count}, .flags = varies});
}

static rxj_term *test_loop(rxj_context *c, const rxj_step *step) {
    rxj_write_while(rxj_step_writer(c, step), condition_of(c, step));
    return NULL;
}

void rxj_build_while(rxj_builder *builder, rxj_term *condition) {
    rxj_run_step(__func__, test_loop, (rxj_step){builder, .term = condition});
}

static rxj_term *end_loop(rxj_context *c, const rxj_step *step) {
    rxj_exprs last =
        rxj_write_end_loop(rxj_step_writer(c, step), rxj_values_of(c, step, step->terms));
    return rxj_term_for(c, step, rxj_tuple(c, last));
}

rxj_term *rxj_build_end_loop(rxj_builder *builder, rxj_term *const *next, size_t count) {
    return rxj_run_step(__func__, end_loop, (rxj_step){builder, .terms = {next, count}});
}
