#include "schedule/bounds/accesses.h"

#include "ir/arith.h"
#include "ir/footprint.h"
#include "ir/walk.h"
#include "schedule/bounds/checks.h"
#include "schedule/bounds/views.h"

typedef enum phase { WRITTEN, DEFERRING, SCHEDULED } phase;

/* Where a marked kernel's checks are to stand: the values of RXJ_CHECKED_ATTR. */
enum { IN_PLACE = 1, ANYWHERE };

typedef struct checker {
    phase phase;
    bool is_strict; /* the host checks nothing */
    bool has_threads;
    rxj_size_checks *on_host;
    rxj_facts facts;
    rxj_map read;    /* the data that a parameter has, or that something loads from */
    rxj_map matches; /* a matched buffer to its declaration */
    rxj_map owners;  /* data to the buffer that it is allocated as */
    rxj_map misfits; /* a view that is not proved to fit its data, to the owner of that */

    rxj_stmt *block;    /* the innermost */
    rxj_stmt *stmt;     /* whose operands are being checked */
    bool is_in_init;    /* of a reduction */
    bool may_be_unused; /* scheduling may leave them out, and then they must not fault */
    size_t dependents;  /* the indices so far that are not in range whatever the conditions are */
    bool must_defer;
} checker;

/* ---- One index ---- */

static bool is_stored(const checker *k, rxj_expr *element) {
    return k->stmt->kind == RXJ_STORE && k->stmt->target->buffer->data == element->buffer->data;
}

/* Lowering cuts such a buffer down to the part that is used, wherever that lies. */
static bool will_be_compacted(const checker *k, rxj_expr *element) {
    return k->phase != SCHEDULED && k->has_threads && !rxj_is(element->buffer->scope, "global");
}

/* Whether the claim needs nothing in the kernel. */
static bool is_settled(checker *k, rxj_expr *element, rxj_claim claim) {
    rxj_claim bare = claim;
    bare.facts.orderings = NULL;
    if (rxj_prove_claim(bare))
        return true;
    k->dependents++;
    if (claim.facts.orderings && rxj_prove_claim(claim))
        return true;
    size_t count = k->on_host->list.count;
    if (!rxj_add_size_check(k->on_host, claim))
        return false;
    bool was_proved = k->on_host->list.count == count;
    if (k->is_strict || k->phase == DEFERRING || k->may_be_unused || will_be_compacted(k, element))
        k->on_host->list.count = count;
    return was_proved || k->on_host->list.count > count;
}

/* Whether `index`, which is a part of `element`, must be checked where it stands. */
static bool needs_check(checker *k, rxj_expr *element, rxj_expr *index, rxj_expr *extent,
                        const char *buffer) {
    rxj_claim claim = rxj_claim_of(k->facts, index, extent, rxj_mask_of(element));
    claim.buffer = buffer;
    claim.loc = element->loc;
    if (is_settled(k, element, claim))
        return false;
    /* No analysis sees through an index that comes from data anyway. */
    bool hides_index =
        (k->has_threads || is_stored(k, element)) && rxj_is_known_to_host(k->on_host, claim.index);
    k->must_defer |= hides_index || k->phase == DEFERRING;
    return k->phase != DEFERRING || rxj_get(&k->matches, element->buffer);
}

static rxj_expr *check_position(rxj_context *c, checker *k, rxj_expr *given, rxj_expr *checked) {
    rxj_buffer *owner = rxj_get(&k->misfits, given->buffer);
    if (!owner || !needs_check(k, given, rxj_position_in_data(c, given),
                               rxj_capacity_for(c, given->buffer, owner), owner->name))
        return checked;
    return rxj_check_position(c, checked, rxj_position_in_data(c, given), owner);
}

/* The element that a matched one stands for is written nowhere until scheduling. */
static rxj_expr *check_element(rxj_context *c, checker *k, rxj_expr *given) {
    rxj_stmt *match = rxj_get(&k->matches, given->buffer);
    rxj_expr *element = given;
    for (size_t d = 0; d < given->buffer->shape.count; d++)
        if (needs_check(k, given, given->args.at[d], given->buffer->shape.at[d],
                        given->buffer->name))
            element = rxj_check_index(c, element, d);
    if (!match)
        return check_position(c, k, given, element);
    rxj_expr *whole = rxj_matched_element(c, match, given);
    k->must_defer |= check_element(c, k, whole) != whole;
    return element;
}

/* ---- Expressions ---- */

static rxj_expr *check_expr(rxj_context *c, rxj_expr *e, void *data);

/* That the loops which a reduction runs for one result are not empty. */
static rxj_expr *reduction_runs(rxj_context *c, const checker *k, rxj_expr *load) {
    rxj_expr *runs = rxj_number(c, RXJ_BOOL, 1);
    rxj_expr *target = rxj_resolve(&k->facts, rxj_tuple(c, k->stmt->target->args)),
             *indices = rxj_resolve(&k->facts, rxj_tuple(c, load->args));
    for (rxj_step *step = k->facts.path; step; step = step->outer) {
        rxj_var *axis = step->axis;
        if (axis && !rxj_mentions(target, axis) && (k->is_in_init || !rxj_mentions(indices, axis)))
            runs = rxj_and_loop_runs(c, runs, axis);
    }
    return rxj_is_known_to_host(k->on_host, runs) ? runs : rxj_number(c, RXJ_BOOL, 1);
}

static bool moves_with_reduction(rxj_context *c, const checker *k, rxj_expr *load) {
    rxj_expr *target = rxj_resolve(&k->facts, rxj_tuple(c, k->stmt->target->args)),
             *indices = rxj_resolve(&k->facts, rxj_tuple(c, load->args));
    for (rxj_step *step = k->facts.path; step; step = step->outer)
        if (step->axis && !rxj_mentions(target, step->axis) && rxj_mentions(indices, step->axis))
            return true;
    return false;
}

/* A stage works out its init, and may work out a factor that does not vary, even if it reduces
 * over nothing. A load that counts on there being something must say so. */
static rxj_expr *check_load(rxj_context *c, checker *k, rxj_expr *load) {
    size_t dependents = k->dependents;
    rxj_expr *checked = check_element(c, k, load);
    if (k->phase != WRITTEN || k->has_threads || k->stmt->kind != RXJ_STORE || is_stored(k, load) ||
        (k->dependents == dependents && !(k->is_in_init && moves_with_reduction(c, k, load))))
        return checked;
    return rxj_choose(c, RXJ_IF_THEN_ELSE, reduction_runs(c, k, load), checked,
                      rxj_number(c, load->dtype, 0));
}

static rxj_expr *shifted(rxj_context *c, rxj_expr *element, int64_t rows, int64_t columns) {
    rxj_exprs indices = rxj_copy_exprs(c, element->args);
    RXJ_LAST(indices) = rxj_add(c, RXJ_LAST(indices), rxj_int(c, columns));
    if (rows)
        indices.at[indices.count - 2] = rxj_add(c, indices.at[indices.count - 2], rxj_int(c, rows));
    return rxj_with_args(c, element, indices);
}

/* A tile is in range if its corners are. */
static rxj_expr *check_tile(rxj_context *c, checker *k, rxj_expr *corner, rxj_footprint tile) {
    corner = rxj_rewrite_args(c, corner, check_expr, k);
    for (int64_t row = 0; row < tile.rows; row += rxj_max(tile.rows - 1, 1)) {
        for (int64_t column = 0; column < tile.columns; column += rxj_max(tile.columns - 1, 1)) {
            rxj_expr *far = shifted(c, corner, row, column), *checked = check_element(c, k, far);
            corner = checked == far ? corner : shifted(c, checked, -row, -column);
        }
    }
    return corner;
}

/* A copy reads its source only if its last operand says so. */
static rxj_expr *check_matrix_call(rxj_context *c, checker *k, rxj_expr *call) {
    rxj_exprs args = rxj_copy_exprs(c, call->args);
    rxj_facts outer = k->facts;
    for (size_t i = 0; i < args.count; i++) {
        rxj_expr *corner = rxj_operand(call, i);
        if (i == 1 && rxj_is_intrinsic(call, RXJ_COPY_ASYNC))
            k->facts = rxj_assuming(outer, args.at[3], true);
        args.at[i] =
            corner ? rxj_with_args(c, args.at[i],
                                   RXJ_EXPRS(check_tile(c, k, corner, rxj_footprint_of(call, i))))
                   : check_expr(c, args.at[i], k);
        k->facts = outer;
    }
    return rxj_with_args(c, call, args);
}

typedef struct masker {
    checker *k;
    rxj_expr *condition;
    rxj_expr *mask; /* that, or its negation, or whether either holds in any lane */
} masker;

static bool is_in_range(const checker *k, rxj_expr *load) {
    for (size_t d = 0; d < load->buffer->shape.count; d++)
        if (!rxj_prove_claim(rxj_claim_of(k->facts, load->args.at[d], load->buffer->shape.at[d],
                                          rxj_mask_of(load))))
            return false;
    return !rxj_get(&k->matches, load->buffer) && !rxj_get(&k->misfits, load->buffer);
}

static bool has_conjunct(rxj_expr *all, rxj_expr *one) {
    return rxj_compare(all, one) == 0 ||
           (all->kind == RXJ_AND &&
            (has_conjunct(all->args.at[0], one) || has_conjunct(all->args.at[1], one)));
}

/* A mask is a choice too, and is checked as one. That ends only because neither the condition nor
 * a load that has it already is masked again. */
static rxj_expr *mask_loads(rxj_context *c, rxj_expr *e, void *data) {
    const masker *m = data;
    if (!rxj_contains(e, RXJ_LOAD) || rxj_compare(e, m->condition) == 0 ||
        (e->kind == RXJ_LOAD && rxj_mask_of(e) && has_conjunct(rxj_mask_of(e), m->mask)))
        return e;
    masker any = {m->k, m->condition,
                  rxj_apply(c, rxj_find_intrinsic("T.lanes_max"), RXJ_EXPRS(m->mask))};
    bool has_own_lanes = e->dtype.lanes == m->mask->dtype.lanes && e->dtype.lanes > 1 &&
                         (e->kind != RXJ_LOAD || e->buffer->dtype.lanes == 1);
    e = rxj_rewrite_args(c, e, mask_loads,
                         has_own_lanes || m->mask->dtype.lanes == 1 ? data : &any);
    if (e->kind != RXJ_LOAD || is_in_range(m->k, e))
        return e;
    if (!has_own_lanes)
        return rxj_choose(c, RXJ_IF_THEN_ELSE, m->mask->dtype.lanes > 1 ? any.mask : m->mask, e,
                          rxj_number(c, e->dtype, 0));
    rxj_exprs args = rxj_copy_exprs(c, (rxj_exprs){e->args.at, e->buffer->shape.count, 0});
    RXJ_PUSH(c, args, rxj_mask_of(e) ? rxj_binary(c, RXJ_AND, m->mask, rxj_mask_of(e)) : m->mask);
    return rxj_with_args(c, e, args);
}

/* An operand whose accesses count on the first operand must not be evaluated without it. Between
 * vectors both are, so their loads are masked. */
static rxj_expr *check_choice(rxj_context *c, checker *k, rxj_expr *e) {
    rxj_exprs args = rxj_copy_exprs(c, e->args);
    rxj_expr *condition = args.at[0];
    args.at[0] = check_expr(c, condition, k);
    rxj_facts outer = k->facts;
    size_t dependents = k->dependents;
    for (size_t i = 1; i < args.count; i++) {
        bool holds = i == 1 && e->kind != RXJ_OR;
        if (rxj_is_choice(e))
            k->facts = rxj_assuming(outer, condition, holds);
        else
            args.at[i] = mask_loads(
                c, args.at[i], &(masker){k, condition, holds ? condition : rxj_not(c, condition)});
        args.at[i] = check_expr(c, args.at[i], k);
    }
    k->facts = outer;
    e = rxj_with_args(c, e, args);
    return k->dependents > dependents ? rxj_lazily(c, e) : e;
}

static bool is_pointer(rxj_expr *e) {
    return (e->kind == RXJ_VAR && !rxj_is_number(e->dtype)) || rxj_pointee(e);
}

static rxj_expr *check_expr(rxj_context *c, rxj_expr *e, void *data) {
    checker *k = data;
    bool chooses = e->kind == RXJ_SELECT || e->kind == RXJ_IF_THEN_ELSE || e->kind == RXJ_AND ||
                   e->kind == RXJ_OR;
    if (chooses && rxj_contains(e, RXJ_LOAD))
        return check_choice(c, k, e);
    if (rxj_is_intrinsic(e, RXJ_WILL_LOAD) || rxj_is_intrinsic(e, RXJ_LIBRARY_MATMUL))
        return e;
    if (rxj_is_matrix_call(e) && k->phase == SCHEDULED && k->has_threads) /* so it is well formed */
        return check_matrix_call(c, k, e);
    /* What is done through a pointer is known once lowering has read the call. */
    if (!rxj_is_intrinsic(e, RXJ_ATOMIC) || !rxj_pointee(e->args.at[0]))
        RXJ_EACH (arg, e->args)
            k->must_defer |= is_pointer(arg);
    if (rxj_pointee(e))
        return rxj_with_args(
            c, e,
            RXJ_EXPRS(check_element(c, k, rxj_rewrite_args(c, rxj_pointee(e), check_expr, k))));
    e = rxj_rewrite_args(c, e, check_expr, k);
    return e->kind == RXJ_LOAD ? check_load(c, k, e) : e;
}

/* ---- Values that may go unused ---- */

static bool always_evaluates(rxj_expr *e, rxj_var *var) {
    for (size_t i = 0; i < (rxj_is_choice(e) ? 1 : e->args.count); i++)
        if (always_evaluates(e->args.at[i], var))
            return true;
    return e->kind == RXJ_VAR && e->var == var;
}

static bool is_needed_by(rxj_stmts stmts, rxj_var *var) {
    RXJ_EACH (stmt, stmts) {
        rxj_expr *operands[] = {stmt->min, stmt->extent, stmt->value, stmt->target};
        for (size_t i = 0; i < RXJ_COUNT(operands); i++)
            if (operands[i] && always_evaluates(operands[i], var))
                return true;
        if (is_needed_by(stmt->body, var) || is_needed_by(stmt->other, var))
            return true;
    }
    return false;
}

static bool may_be_unused(const checker *k, rxj_stmt *stmt, rxj_stmts rest) {
    if (k->phase != WRITTEN || k->has_threads)
        return false;
    if (stmt->kind == RXJ_LET)
        return rxj_contains(stmt->value, RXJ_LOAD) && !is_needed_by(rest, stmt->var);
    return stmt->kind == RXJ_STORE && !rxj_get(&k->read, stmt->target->buffer->data) &&
           !rxj_get(&k->matches, stmt->target->buffer);
}

/* What a reduction loads of its own result does not count. */
static bool note_reads(rxj_stmt *stmt, void *data) {
    checker *k = data;
    rxj_context *c = k->facts.c;
    rxj_exprs loads = rxj_loads_in(c, stmt->value);
    RXJ_EACH (load, loads)
        if (stmt->kind != RXJ_STORE || load->buffer->data != stmt->target->buffer->data)
            rxj_put(c, &k->read, load->buffer->data, load);
    return true;
}

/* ---- Statements ---- */

static rxj_stmts check_body(checker *k, rxj_facts facts, rxj_stmts body);

static void note_match(rxj_context *c, checker *k, rxj_stmt *match) {
    rxj_exprs region = match->target->args, shape = match->buffer->shape;
    rxj_put(c, &k->matches, match->buffer, match);
    /* Scheduling moves the region's bounds to each use. */
    k->must_defer |= rxj_contains(rxj_tuple(c, region), RXJ_LOAD);
    for (size_t d = 0; d < shape.count; d++) {
        rxj_expr *dim = shape.at[d], *range = region.at[region.count - shape.count + d];
        if (dim->kind == RXJ_VAR && !rxj_get(k->facts.values, dim->var) &&
            !rxj_get(&k->on_host->symbols, dim->var))
            rxj_learn_value(&k->facts, dim->var,
                            range->kind == RXJ_SLICE
                                ? rxj_sub(c, range->args.at[1], range->args.at[0])
                                : rxj_int(c, 1));
    }
}

static void check_view(rxj_context *c, checker *k, rxj_stmt *stmt, rxj_stmts *out) {
    rxj_buffer *view = stmt->buffer, *owner = rxj_get(&k->owners, view->data);
    rxj_expr *fits = owner ? rxj_view_fits(c, view, owner) : NULL;
    if (!fits || rxj_is_int(rxj_simplify(c, rxj_resolve(&k->facts, fits)), 1))
        return;
    rxj_expr *is_empty = rxj_binary(c, RXJ_LT, rxj_product(c, view->shape), rxj_int(c, 1));
    if (!rxj_can_check_position(view) || (k->is_strict && k->phase == DEFERRING))
        RXJ_PUSH(c, *out,
                 RXJ_STMT(c, RXJ_ASSERT, .loc = stmt->loc,
                          .value = rxj_binary(c, RXJ_OR, is_empty, fits),
                          .name = rxj_format(c, "%s does not fit in %s", view->name, owner->name)));
    else
        rxj_put(c, &k->misfits, view, owner);
}

/* Scheduling moves the loads in a buffer's shape to each use. */
static void check_declaration(rxj_context *c, checker *k, rxj_stmt *stmt, rxj_stmts *out) {
    rxj_buffer *buffer = stmt->buffer;
    RXJ_PUSH(c, *out,
             stmt->flavor == RXJ_SCALAR ? rxj_rewrite_operands(c, stmt, check_expr, k) : stmt);
    if (stmt->flavor == RXJ_MATCH)
        note_match(c, k, stmt);
    else if (stmt->flavor == RXJ_VIEW)
        check_view(c, k, stmt, out);
    else
        rxj_put(c, &k->owners, buffer->data, buffer);
}

static bool jumps(rxj_stmts body) {
    RXJ_EACH (stmt, body) {
        bool is_loop = stmt->kind == RXJ_FOR || stmt->kind == RXJ_WHILE;
        if (stmt->kind == RXJ_EVALUATE ? rxj_calls_with(stmt->value, RXJ_JUMPS)
                                       : !is_loop && (jumps(stmt->body) || jumps(stmt->other)))
            return true;
    }
    return false;
}

/* A block's axes are worked out before its predicate, but needed only under it. */
static rxj_stmts guard_axes(rxj_context *c, rxj_stmt *block) {
    rxj_stmts axes = {0};
    RXJ_EACH (axis, block->other) {
        struct rxj_stmt *guarded = rxj_copy(c, axis, sizeof *axis);
        if (block->value && rxj_contains(axis->value, RXJ_LOAD))
            guarded->value = rxj_choose(c, RXJ_IF_THEN_ELSE, block->value, axis->value,
                                        rxj_number(c, axis->value->dtype, 0));
        RXJ_PUSH(c, axes, guarded);
    }
    return axes;
}

static rxj_facts at_start_of(rxj_facts facts, rxj_stmt *block) {
    RXJ_EACH (axis, block->other)
        if (axis->flavor == RXJ_REDUCE)
            facts = rxj_assuming(
                facts, rxj_binary(facts.c, RXJ_EQ, rxj_use(facts.c, axis->var), axis->min), true);
    return facts;
}

static void check_block(rxj_context *c, checker *k, rxj_stmt *block, rxj_stmts *out) {
    struct rxj_stmt *checked = rxj_copy(c, block, sizeof *block);
    rxj_stmt *outer = k->block;
    checked->value = block->value ? check_expr(c, block->value, k) : NULL;
    checked->other = check_body(k, k->facts, block->value ? guard_axes(c, block) : block->other);
    k->block = block;
    checked->body = check_body(
        k, block->value ? rxj_assuming(k->facts, block->value, true) : k->facts, block->body);
    k->block = outer;
    RXJ_PUSH(c, *out, checked);
}

static void check_stmt(rxj_context *c, checker *k, rxj_stmt *stmt, rxj_stmts *out) {
    struct rxj_stmt *checked = rxj_rewrite_operands(c, stmt, check_expr, k);
    rxj_facts inside = k->facts, otherwise = k->facts;
    if (stmt->kind == RXJ_LET || stmt->kind == RXJ_AXIS) {
        rxj_learn_value(&k->facts, stmt->var, stmt->value);
    } else if (stmt->kind == RXJ_ASSERT) {
        /* A thread that others wait for goes on after a fault. */
        if (!k->facts.path && !rxj_contains(stmt->value, RXJ_LOAD) && !k->has_threads)
            k->facts = rxj_assuming(k->facts, stmt->value, true);
    } else if (stmt->kind == RXJ_FOR) {
        rxj_learn_loop(&inside, stmt);
        inside = jumps(stmt->body) ? rxj_at_unknown_times(inside) : inside;
    } else if (stmt->kind == RXJ_IF || stmt->kind == RXJ_WHILE) {
        inside = stmt->kind == RXJ_WHILE ? rxj_at_unknown_times(inside) : inside;
        inside = rxj_assuming(inside, stmt->value, true);
        otherwise = rxj_assuming(otherwise, stmt->value, false);
    } else if (stmt->kind == RXJ_INIT && k->block) {
        inside = at_start_of(inside, k->block);
    }
    checked->other = check_body(k, otherwise, stmt->other);
    k->is_in_init |= stmt->kind == RXJ_INIT;
    checked->body = check_body(k, inside, stmt->body);
    k->is_in_init &= stmt->kind != RXJ_INIT;
    RXJ_PUSH(c, *out, checked);
}

static rxj_stmts check_body(checker *k, rxj_facts facts, rxj_stmts body) {
    rxj_context *c = facts.c;
    rxj_facts outer = k->facts;
    rxj_stmts out = {0};
    k->facts = facts;
    for (size_t i = 0; i < body.count; i++) {
        rxj_stmt *stmt = k->stmt = body.at[i];
        k->may_be_unused =
            may_be_unused(k, stmt, (rxj_stmts){body.at + i + 1, body.count - i - 1, 0});
        (stmt->kind == RXJ_DECLARE ? check_declaration
         : stmt->kind == RXJ_BLOCK ? check_block
                                   : check_stmt)(c, k, stmt, &out);
    }
    k->facts = outer;
    return out;
}

/* ---- Kernels ---- */

static struct rxj_kernel *check_kernel(checker *k, rxj_kernel *given) {
    rxj_context *c = k->on_host->c;
    struct rxj_kernel *kernel = rxj_copy(c, given, sizeof *given);
    k->facts = (rxj_facts){c, &(rxj_map){0}};
    k->has_threads = rxj_any_stmt(kernel->body, rxj_is_thread_loop);
    RXJ_EACH (param, kernel->params) {
        if (!param.buffer)
            continue;
        rxj_put(c, &k->owners, param.buffer->data, param.buffer);
        rxj_put(c, &k->read, param.buffer->data, param.buffer);
    }
    rxj_walk_stmts(kernel->body, note_reads, k);
    kernel->body = check_body(k, k->facts, kernel->body);
    return kernel;
}

struct rxj_kernel *rxj_check_written(rxj_kernel *kernel, rxj_size_checks *on_host) {
    checker k = {WRITTEN, .on_host = on_host};
    struct rxj_kernel *checked = check_kernel(&k, kernel);
    return k.must_defer ? NULL : checked;
}

struct rxj_kernel *rxj_defer_checks(rxj_context *c, rxj_kernel *kernel, bool is_strict) {
    rxj_size_checks unused = rxj_new_size_checks(c, kernel);
    checker k = {DEFERRING, is_strict, .on_host = &unused};
    struct rxj_kernel *checked = check_kernel(&k, kernel);
    if (k.must_defer || !is_strict)
        checked->attrs = rxj_with_attr(c, checked->attrs, RXJ_CHECKED_ATTR,
                                       rxj_int(c, is_strict ? IN_PLACE : ANYWHERE));
    return checked;
}

/* Its faults name it, so the attribute keeps it from being merged with an equal kernel. */
void rxj_check_scheduled(rxj_context *c, struct rxj_kernel *kernel, rxj_kernel *written) {
    if (!rxj_attr_is_true(written->attrs, RXJ_CHECKED_ATTR))
        return;
    rxj_size_checks on_host = rxj_new_size_checks(c, kernel);
    checker k = {SCHEDULED, rxj_attr(written->attrs, RXJ_CHECKED_ATTR)->integer == IN_PLACE,
                 .on_host = &on_host};
    rxj_stmts checked = check_kernel(&k, kernel)->body;
    kernel->body = rxj_size_check_stmts(&on_host);
    rxj_push_all(c, &kernel->body, checked);
    kernel->attrs = rxj_with_attr(c, kernel->attrs, "relaxjit.checked_as",
                                  rxj_text_node(c, RXJ_STRING, kernel->name));
}
