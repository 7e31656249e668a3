/* Claims that the host can decide from a kernel's symbols, before the kernel runs.
 *
 *   for i, j in T.grid(n, m): y[i, j] = x[i + k]
 * needs
 *   if not (k >= 0 and size - k - n >= 0):
 *       if m > 0:
 *           for i in range(n): T.evaluate(T.checked_index(i + k, size, "x"))
 *
 * The first line is all that a good call costs. The others search for the index that is out of
 * range, so a call is refused only if there is one, and with the fault that the access would give.
 */
#pragma once

#include "schedule/bounds/facts.h"

typedef RXJ_VEC(const struct rxj_size_check *) rxj_size_check_list;

/* Those of one kernel. */
typedef struct rxj_size_checks {
    rxj_context *c;
    rxj_map symbols; /* the variables that have a value before the kernel starts */
    rxj_size_check_list list;
    int64_t steps_taken; /* by searches while compiling */
} rxj_size_checks;

rxj_size_checks rxj_new_size_checks(rxj_context *c, rxj_kernel *kernel);

/* Whether the host can work out `e`, which is resolved, given the values of its axes. */
bool rxj_is_known_to_host(const rxj_size_checks *checks, rxj_expr *e);

/* Adds what the claim needs, which may turn out to be nothing. False if the host cannot decide it,
 * or if no symbol could make it true: a kernel like that may run at bind time, before any check. */
bool rxj_add_size_check(rxj_size_checks *checks, rxj_claim claim);

typedef enum rxj_verdict { RXJ_HOLDS, RXJ_HOST_DECIDES, RXJ_KERNEL_DECIDES } rxj_verdict;

/* For a call that gives the symbols these `values`. */
rxj_verdict rxj_judge_call(rxj_size_checks *checks, const rxj_map *values);

/* Statements that touch no memory, and that need no scheduling. */
rxj_stmts rxj_size_check_stmts(const rxj_size_checks *checks);
