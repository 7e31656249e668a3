#include "schedule/bounds/size_checks.h"

#include "ir/arith.h"
#include "ir/walk.h"
#include "schedule/bounds/checks.h"
#include "schedule/bounds/ranges.h"

#include <math.h>

enum { MAX_SPLITS = 3, MAX_SEARCH_STEPS = 1 << 16, SIZE_BITS = 46 };

/* Outermost first. */
typedef RXJ_VEC(struct rxj_step) steps;

/* A claim's path in three parts, none of which mentions another's axes. */
typedef struct rxj_size_check {
    rxj_claim claim;
    steps before; /* conditions on the symbols alone */
    steps own;    /* what the index depends on */
    steps after;  /* what only says whether the access is made at all */
    rxj_expr *suffices;
} size_check;

rxj_size_checks rxj_new_size_checks(rxj_context *c, rxj_kernel *kernel) {
    rxj_var_set symbols = {.c = c};
    RXJ_EACH (param, kernel->params) {
        if (param.scalar)
            rxj_include(&symbols, param.scalar);
        else
            rxj_walk(rxj_tuple(c, param.buffer->shape), rxj_collect_var, &symbols);
    }
    return (rxj_size_checks){c, symbols.members};
}

/* Floats might be rounded otherwise than in the kernel. */
bool rxj_is_known_to_host(const rxj_size_checks *checks, rxj_expr *e) {
    RXJ_EACH (arg, e->args)
        if (!rxj_is_known_to_host(checks, arg))
            return false;
    if (!rxj_is_integer(e->dtype) && !rxj_is_bool(e->dtype))
        return false;
    if (e->kind == RXJ_VAR)
        return e->var->extent ? rxj_is_known_to_host(checks, e->var->extent)
                              : rxj_get(&checks->symbols, e->var) != NULL;
    return e->kind != RXJ_INTRINSIC || rxj_is_intrinsic_with(e, RXJ_LANEWISE | RXJ_GIVES_SCALAR);
}

/* ---- Slicing the path ---- */

static rxj_expr *operand_of(struct rxj_step step) {
    return step.axis ? step.axis->extent : step.condition;
}

static bool mentions_axis_of(rxj_expr *e, const rxj_var_set *set) {
    RXJ_EACH (arg, e->args)
        if (mentions_axis_of(arg, set))
            return true;
    return e->kind == RXJ_VAR && e->var->extent && rxj_get(&set->members, e->var);
}

static bool is_tied_to(struct rxj_step step, const rxj_var_set *set) {
    return (step.axis && rxj_get(&set->members, step.axis)) ||
           mentions_axis_of(operand_of(step), set);
}

/* The variables of the claim, and of each step that shares an axis with those. */
static rxj_var_set own_variables(rxj_claim claim) {
    rxj_var_set own = {.c = claim.facts.c};
    rxj_walk(claim.index, rxj_collect_var, &own);
    rxj_walk(claim.extent, rxj_collect_var, &own);
    for (size_t known = 0; known < own.vars.count;) {
        known = own.vars.count;
        for (rxj_step *step = claim.facts.path; step; step = step->outer) {
            if (!is_tied_to(*step, &own))
                continue;
            rxj_walk(operand_of(*step), rxj_collect_var, &own);
            if (step->axis)
                rxj_include(&own, step->axis);
        }
    }
    return own;
}

/* A loop whose axis nothing mentions matters only if it may be empty. */
static size_check slice(rxj_claim claim) {
    rxj_context *c = claim.facts.c;
    rxj_var_set own = own_variables(claim), used = {.c = c};
    steps inner_first = {0};
    for (rxj_step *step = claim.facts.path; step; step = step->outer) {
        RXJ_PUSH(c, inner_first, *step);
        rxj_walk(operand_of(*step), rxj_collect_var, &used);
    }
    rxj_walk(rxj_tuple(c, RXJ_EXPRS(claim.index, claim.extent)), rxj_collect_var, &used);
    size_check check = {claim};
    for (size_t i = inner_first.count; i-- > 0;) {
        struct rxj_step step = inner_first.at[i];
        if (step.axis && !rxj_get(&used.members, step.axis))
            step = (struct rxj_step){NULL, rxj_binary(c, RXJ_GT, step.axis->extent, rxj_int(c, 0))};
        if (step.condition && rxj_is_int(step.condition, 1))
            continue;
        steps *part = is_tied_to(step, &own)                           ? &check.own
                      : step.axis || rxj_mentions_axis(step.condition) ? &check.after
                                                                       : &check.before;
        RXJ_PUSH(c, *part, step);
    }
    return check;
}

/* With axes of their own, which `values` is given. */
static steps substitute_steps(rxj_context *c, steps given, rxj_map *values) {
    steps made = {0};
    RXJ_EACH (step, given) {
        rxj_expr *e = rxj_substitute(c, operand_of(step), values);
        e = rxj_without_zero_divisors(c, step.axis ? rxj_simplify_index(c, e) : rxj_simplify(c, e));
        rxj_var *axis = step.axis ? rxj_new_axis(c, step.axis->name, e) : NULL;
        if (axis)
            rxj_put(c, values, step.axis, rxj_use(c, axis));
        RXJ_PUSH(c, made, {axis, axis ? NULL : e});
    }
    return made;
}

/* Simplified as the kernel's own indices will be. It has no facts. */
static size_check substitute(size_check check, const rxj_map *symbols) {
    rxj_context *c = check.claim.facts.c;
    rxj_map values = rxj_copy_map(c, symbols);
    check.claim.facts = (rxj_facts){c};
    check.before = substitute_steps(c, check.before, &values);
    check.own = substitute_steps(c, check.own, &values);
    check.after = substitute_steps(c, check.after, &values);
    rxj_expr **operands[] = {&check.claim.index, &check.claim.extent};
    for (size_t i = 0; i < RXJ_COUNT(operands); i++)
        *operands[i] = rxj_without_zero_divisors(
            c, rxj_simplify_index(c, rxj_substitute(c, *operands[i], &values)));
    return check;
}

static rxj_exprs operands_of(const size_check *check, bool only_own) {
    rxj_context *c = check->claim.facts.c;
    rxj_exprs all = rxj_copy_exprs(c, RXJ_EXPRS(check->claim.index, check->claim.extent));
    const steps parts[] = {check->own, check->before, check->after};
    for (size_t i = 0; i < (only_own ? 1 : RXJ_COUNT(parts)); i++)
        RXJ_EACH (step, parts[i])
            RXJ_PUSH(c, all, operand_of(step));
    return all;
}

static rxj_vars symbols_in(rxj_context *c, rxj_exprs exprs) {
    rxj_var_set used = {.c = c};
    rxj_vars symbols = {0};
    RXJ_EACH (e, exprs)
        rxj_walk(e, rxj_collect_var, &used);
    RXJ_EACH (var, used.vars)
        if (!var->extent)
            RXJ_PUSH(c, symbols, var);
    return symbols;
}

/* ---- Searching while compiling ---- */

static bool is_free_of_symbols(const size_check *check) {
    return !symbols_in(check->claim.facts.c, operands_of(check, true)).count;
}

/* Tries each value of the loops from `depth` on, until the bounds of what is left will do. */
static bool holds_from(rxj_size_checks *checks, const size_check *check, size_t depth,
                       rxj_map *values) {
    rxj_context *c = checks->c;
    rxj_interval index = rxj_bounds(rxj_substitute(c, check->claim.index, values), NULL),
                 extent = rxj_bounds(rxj_substitute(c, check->claim.extent, values), NULL);
    if (index.low >= 0 && index.high < extent.low)
        return true;
    if (depth == check->own.count || checks->steps_taken > MAX_SEARCH_STEPS)
        return false;
    struct rxj_step step = check->own.at[depth];
    rxj_expr *operand = rxj_simplify(c, rxj_substitute(c, operand_of(step), values));
    if (!step.axis)
        return rxj_is_int(operand, 0) || holds_from(checks, check, depth + 1, values);
    bool holds = true;
    for (int64_t i = 0, count = rxj_bounds(operand, NULL).high; holds && i < count; i++) {
        rxj_put(c, values, step.axis, rxj_int(c, i));
        holds = checks->steps_taken++ <= MAX_SEARCH_STEPS &&
                holds_from(checks, check, depth + 1, values);
    }
    rxj_put(c, values, step.axis, NULL);
    return holds;
}

static bool never_runs(const size_check *check) {
    RXJ_EACH (step, check->before)
        if (rxj_is_int(step.condition, 0))
            return true;
    return false;
}

static rxj_verdict judge(rxj_size_checks *checks, const size_check *check) {
    if (never_runs(check))
        return RXJ_HOLDS;
    if (!is_free_of_symbols(check))
        return RXJ_HOST_DECIDES;
    rxj_context before = *checks->c;
    bool holds = holds_from(checks, check, 0, &(rxj_map){0});
    rxj_rewind(checks->c, &before);
    return holds ? RXJ_HOLDS : RXJ_KERNEL_DECIDES;
}

rxj_verdict rxj_judge_call(rxj_size_checks *checks, const rxj_map *values) {
    rxj_context *c = checks->c;
    rxj_verdict verdict = RXJ_HOLDS;
    RXJ_EACH (check, checks->list) {
        if (rxj_is_int(rxj_simplify(c, rxj_substitute(c, check->suffices, values)), 1))
            continue;
        size_check given = substitute(*check, values);
        rxj_verdict own = judge(checks, &given);
        if (own == RXJ_KERNEL_DECIDES)
            return own;
        verdict = own == RXJ_HOLDS ? verdict : own;
    }
    return verdict;
}

/* ---- Adding ---- */

static bool is_path_known(const rxj_size_checks *checks, rxj_step *path) {
    for (; path; path = path->outer)
        if (!rxj_is_known_to_host(checks, operand_of(*path)))
            return false;
    return true;
}

static bool add_by_cases(rxj_size_checks *checks, rxj_claim claim, int splits) {
    rxj_claim arms[2];
    if (splits && rxj_split_claim(claim, arms))
        return add_by_cases(checks, arms[0], splits - 1) &&
               add_by_cases(checks, arms[1], splits - 1);
    rxj_expr *suffices = rxj_sufficient_condition(claim);
    if (rxj_is_int(suffices, 1))
        return true;
    size_check check = substitute(slice(claim), &(rxj_map){0});
    check.suffices = suffices;
    rxj_verdict verdict = judge(checks, &check);
    if (verdict != RXJ_HOST_DECIDES || rxj_is_int(suffices, 0))
        return verdict == RXJ_HOLDS;
    RXJ_PUSH(checks->c, checks->list, rxj_copy(checks->c, &check, sizeof check));
    return true;
}

bool rxj_add_size_check(rxj_size_checks *checks, rxj_claim claim) {
    size_t count = checks->list.count;
    if (rxj_is_known_to_host(checks, claim.index) && rxj_is_known_to_host(checks, claim.extent) &&
        is_path_known(checks, claim.facts.path) && add_by_cases(checks, claim, MAX_SPLITS))
        return true;
    checks->list.count = count;
    return false;
}

/* ---- Statements ---- */

/* No part of `e` is further from 0 than this, if no symbol is further than `most`. */
static double magnitude(rxj_expr *e, double most) {
    if (e->kind == RXJ_INT)
        return fabs((double)e->integer);
    if (e->kind == RXJ_VAR)
        return e->var->extent ? magnitude(e->var->extent, most) : most;
    double total = e->kind == RXJ_MUL;
    RXJ_EACH (arg, e->args) {
        double part = magnitude(arg, most);
        total = e->kind == RXJ_MUL ? total * fmax(part, 1) : total + part;
    }
    return total;
}

/* That the symbols are too small for the check's arithmetic to overflow. */
static rxj_expr *cannot_overflow(const size_check *check) {
    rxj_context *c = check->claim.facts.c;
    rxj_exprs operands = operands_of(check, true);
    RXJ_PUSH(c, operands, check->suffices);
    int bits = SIZE_BITS;
    while (bits && magnitude(rxj_tuple(c, operands), ldexp(1, bits)) > 0x1p62)
        bits--;
    rxj_expr *all = rxj_number(c, RXJ_BOOL, 1), *most = rxj_int(c, INT64_C(1) << bits);
    rxj_vars symbols = symbols_in(c, operands);
    RXJ_EACH (symbol, symbols) {
        rxj_expr *value = rxj_cast(c, RXJ_INT64, rxj_use(c, symbol));
        all = rxj_binary(c, RXJ_AND, all, rxj_binary(c, RXJ_LE, value, most));
        all = rxj_binary(c, RXJ_AND, all, rxj_binary(c, RXJ_GE, value, rxj_int(c, -most->integer)));
    }
    return rxj_simplify(c, all);
}

static rxj_stmts within(rxj_context *c, steps path, rxj_stmts body) {
    for (size_t i = path.count; i-- > 0;)
        body = path.at[i].axis ? rxj_one_stmt(c, rxj_loop_over(c, path.at[i].axis, body))
                               : rxj_branch(c, path.at[i].condition, body, (rxj_stmts){0});
    return body;
}

static rxj_stmts search(const size_check *check) {
    rxj_claim claim = check->claim;
    rxj_context *c = claim.facts.c;
    rxj_expr *checked = rxj_checked_index(c, claim.loc, claim.index, claim.extent, claim.buffer);
    rxj_stmts body = rxj_one_stmt(c, RXJ_STMT(c, RXJ_EVALUATE, .loc = claim.loc, .value = checked));
    if (check->after.count) {
        rxj_expr *is_outside =
            rxj_binary(c, RXJ_OR, rxj_binary(c, RXJ_LT, claim.index, rxj_int(c, 0)),
                       rxj_binary(c, RXJ_GE, claim.index, claim.extent));
        body = rxj_branch(c, is_outside, within(c, check->after, body), (rxj_stmts){0});
    }
    return within(c, check->before, within(c, check->own, body));
}

/* Checks that have the same condition share it. */
rxj_stmts rxj_size_check_stmts(const rxj_size_checks *checks) {
    rxj_context *c = checks->c;
    RXJ_VEC(struct rxj_stmt *) tests = {0};
    rxj_stmts all = {0};
    RXJ_EACH (check, checks->list) {
        rxj_expr *may_fail = rxj_not(c, rxj_choose(c, RXJ_IF_THEN_ELSE, cannot_overflow(check),
                                                   check->suffices, rxj_number(c, RXJ_BOOL, 0)));
        size_t i = 0;
        while (i < tests.count && rxj_compare(tests.at[i]->value, may_fail) != 0)
            i++;
        if (i == tests.count) {
            RXJ_PUSH(
                c, tests,
                RXJ_NEW(c, struct rxj_stmt, RXJ_IF, .loc = check->claim.loc, .value = may_fail));
            RXJ_PUSH(c, all, tests.at[i]);
        }
        rxj_push_all(c, &tests.at[i]->body, search(check));
    }
    return all;
}
