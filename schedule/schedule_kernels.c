/* ScheduleKernels: schedules each kernel that is called directly and that FuseKernels did not make.
 *
 * A kernel made of stages alone is fused within itself. In any other, each top-level statement is
 * scheduled as a stage if it is one, and else keeps its order. If a call lets the kernel write what
 * another argument reads, all of it keeps its order. */
#include "ir/arith.h"
#include "ir/walk.h"
#include "ops/row.h"
#include "planner/liveness.h"
#include "planner/rewriter.h"
#include "schedule/bounds/accesses.h"
#include "schedule/bounds/checks.h"
#include "schedule/kernel_maker.h"
#include "schedule/lower/lower.h"
#include "schedule/lower/written.h"
#include "schedule/schedule.h"
#include "schedule/stage/print.h"
#include "schedule/stage/read.h"
#include "schedule/stage/work.h"

typedef struct state {
    const rxj_pass_context *p;
    rxj_analysis *analysis;
    rxj_map scheduled[2]; /* kernel to its replacement, by whether its arguments are disjoint */
} state;

static rxj_stmts schedule_as_graph(rxj_kernel_maker *m, rxj_kernel *kernel, rxj_stages stages) {
    rxj_graph graph = {m->s.c, m->s.machine};
    RXJ_EACH (stage, stages) {
        rxj_graph_node *node = rxj_add_node(&graph, stage, 0, stage.loc);
        RXJ_EACH (param, kernel->params)
            node->is_pinned |= param.buffer == stage.out;
    }
    rxj_optimise(&graph);
    rxj_stmts body = {0};
    RXJ_EACH (node, graph.nodes) {
        if (!node->is_pinned)
            RXJ_PUSH(m->s.c, m->declarations, rxj_declare(m->s.c, RXJ_ALLOC, node->stage.out));
        rxj_push_all(m->s.c, &body, rxj_schedule_stage(m, &node->stage, node->layout));
        if (m->report)
            rxj_report_node(m->s.c, &m->report->lines, &m->report->declined, node);
    }
    return body;
}

/* Arguments are compact, so strides and offsets that are symbols have known values. */
static rxj_buffer *compact_param(rxj_unblocker *u, rxj_buffer *buffer) {
    rxj_context *c = u->c;
    rxj_exprs written = buffer->strides, actual = {0};
    for (size_t d = 0; d < written.count; d++)
        RXJ_PUSH(c, actual, rxj_product(c, rxj_exprs_from(buffer->shape, d + 1)));
    if (buffer->offset) {
        written = rxj_copy_exprs(c, written);
        RXJ_PUSH(c, written, buffer->offset);
        RXJ_PUSH(c, actual, rxj_int(c, 0));
    }
    for (size_t i = 0; i < written.count; i++) {
        rxj_expr *e = rxj_substitute(c, written.at[i], &u->values);
        if (e->kind == RXJ_VAR && !rxj_get(&u->symbols, e->var))
            rxj_put(c, &u->values, e->var, actual.at[i]);
        else if (!rxj_prove_equal(c, e, actual.at[i]))
            rxj_fail(c, buffer->loc, "%s has strides or an offset, but tensors are always compact",
                     buffer->name);
    }
    struct rxj_buffer *compact = rxj_copy(c, buffer, sizeof *buffer);
    compact->strides = RXJ_NO_EXPRS;
    compact->offset = NULL;
    compact->hints = NULL;
    rxj_put(c, &u->values, buffer, compact);
    return compact;
}

static void read_params(rxj_unblocker *u, struct rxj_kernel *kernel) {
    rxj_var_set symbols = {.c = u->c};
    RXJ_EACH (param, kernel->params) {
        if (param.scalar)
            rxj_include(&symbols, param.scalar);
        else
            rxj_walk(rxj_tuple(u->c, param.buffer->shape), rxj_collect_var, &symbols);
    }
    u->symbols = symbols.members;
    kernel->params.at =
        rxj_copy(u->c, kernel->params.at, kernel->params.count * sizeof(rxj_kernel_param));
    for (size_t i = 0; i < kernel->params.count; i++)
        if (kernel->params.at[i].buffer)
            kernel->params.at[i].buffer = compact_param(u, kernel->params.at[i].buffer);
}

/* Whether what follows `stmt` in its list depends on it having run in the same thread. */
static bool binds_the_rest(rxj_stmt *stmt) {
    return stmt->kind == RXJ_LET || stmt->kind == RXJ_ASSERT ||
           (stmt->kind == RXJ_DECLARE && stmt->flavor == RXJ_ALLOC);
}

static rxj_stmts schedule_statements(rxj_kernel_maker *m, rxj_unblocker *u, rxj_kernel *kernel) {
    rxj_context *c = m->s.c;
    rxj_stmts body = {0}, tied = {0}; /* `tied` is the rest, once it has to be one piece */
    RXJ_EACH (stmt, kernel->body) {
        rxj_stage_reader r = {c, kernel->name, &u->values};
        if (kernel->is_disjoint && !tied.count && !u->matches.count &&
            !rxj_attr_is_true(kernel->attrs, RXJ_CHECKED_ATTR) && rxj_read_stages(&r, stmt)) {
            RXJ_EACH (stage, r.stages)
                rxj_push_all(c, &body, rxj_schedule_stage(m, &stage, NULL));
            continue;
        }
        rxj_stmts plain = {0};
        rxj_unblock(u, stmt, &plain);
        rxj_push_all(c, &m->declarations, u->hoisted);
        u->hoisted = (rxj_stmts){0};
        RXJ_EACH (part, plain) {
            if (tied.count || binds_the_rest(part))
                RXJ_PUSH(c, tied, part);
            else if (part->kind == RXJ_DECLARE)
                RXJ_PUSH(c, m->declarations, part);
            else
                rxj_push_all(c, &body,
                             rxj_schedule_written(m, rxj_one_stmt(c, part), kernel->is_disjoint));
        }
    }
    if (tied.count)
        rxj_push_all(c, &body, rxj_schedule_written(m, tied, false));
    return body;
}

static bool report_launch(rxj_stmt *stmt, void *maker) {
    rxj_kernel_maker *m = maker;
    if (!rxj_is_thread_loop(stmt))
        return true;
    rxj_stage_printer p = rxj_new_stage_printer(m->s.c, false);
    rxj_string text = {0};
    for (; stmt && rxj_is_thread_loop(stmt); stmt = stmt->body.count == 1 ? stmt->body.at[0] : NULL)
        rxj_appendf(m->s.c, &text, "%s%s < %s", text.count ? ", " : "a launch of ", stmt->name,
                    rxj_formula_text(&p, stmt->extent));
    rxj_report_written(m, text.at);
    return false;
}

static rxj_stmts schedule_threads(rxj_kernel_maker *m, rxj_unblocker *u, rxj_kernel *kernel) {
    rxj_context *c = m->s.c;
    rxj_stmts plain = {0}, body = {0};
    bool may_clash =
        !kernel->is_disjoint && rxj_attr_is_true(kernel->attrs, RXJ_ASSUMES_APART_ATTR);
    u->keeps_schedule = m->s.machine->is_gpu && !may_clash;
    RXJ_EACH (stmt, kernel->body)
        rxj_unblock(u, stmt, &plain);
    if (u->keeps_schedule) {
        body = rxj_lower_for_gpu(&(rxj_gpu_kernel){c, m->s.machine, kernel, u->paddings}, plain);
        if (m->report)
            rxj_walk_stmts(body, report_launch, m);
        return body;
    }
    rxj_report_written(m, "with a GPU's threads, which become loops");
    rxj_push_all(c, &u->hoisted, plain);
    plain = rxj_serialise_threads(c, kernel, u->hoisted);
    for (size_t i = 0; i < plain.count; i++) {
        rxj_stmt *stmt = plain.at[i];
        bool ties = stmt->kind == RXJ_LET || stmt->kind == RXJ_ASSERT;
        rxj_stmts piece = {plain.at + i, ties ? plain.count - i : 1, 0};
        bool stays = stmt->kind == RXJ_DECLARE;
        rxj_push_all(c, &body, stays ? piece : rxj_schedule_written(m, piece, kernel->is_disjoint));
        i += piece.count - 1;
    }
    return body;
}

static struct rxj_kernel *schedule(const rxj_pass_context *p, rxj_kernel *written,
                                   bool is_disjoint) {
    rxj_context *c = p->c;
    rxj_kernel_maker m = rxj_new_kernel_maker(p);
    rxj_unblocker u = {.c = c};
    struct rxj_kernel kernel = *written;
    kernel.is_disjoint = is_disjoint;
    rxj_stage_reader r = {c, written->name, &(rxj_map){0}};
    rxj_stmts body;
    if (m.report)
        rxj_report_line(c, &m.report->lines, written->loc);
    if (!is_disjoint)
        rxj_decline(c, &r.declined, "reordering", "what it writes may overlap another argument");
    if (is_disjoint && rxj_read_kernel_stages(&r, written)) {
        body = schedule_as_graph(&m, written, r.stages);
    } else {
        m.s.declined = r.declined;
        kernel.body = p->machine->is_gpu ? rxj_normalise_gpu_calls(c, written) : written->body;
        read_params(&u, &kernel);
        body = (rxj_needs_threads(kernel.body) ? schedule_threads : schedule_statements)(&m, &u,
                                                                                         &kernel);
    }
    struct rxj_kernel *scheduled = rxj_finish_kernel(&m, kernel.name, kernel.loc, body);
    scheduled->params = kernel.params;
    scheduled->is_disjoint = is_disjoint;
    rxj_check_scheduled(c, scheduled, written);
    if (m.report)
        rxj_complete_report(c, p->reports, m.report, written);
    return scheduled;
}

/* Two parameters may be one tensor, unless the kernel says that it is never called so. */
static bool may_overlap(rxj_roots a, rxj_roots b, bool params_are_apart) {
    RXJ_EACH (x, a)
        RXJ_EACH (y, b)
            if (rxj_roots_meet(x, y) || (!x->binding && !y->binding && !params_are_apart))
                return true;
    return false;
}

static bool has_disjoint_args(rxj_rewriter *w, rxj_kernel *kernel, rxj_exprs args) {
    const state *pass = w->data;
    const rxj_liveness *liveness = rxj_liveness_of(pass->analysis, w->old_func);
    bool params_are_apart = rxj_attr_is_true(kernel->attrs, "tirx.noalias");
    for (size_t i = 0; i < args.count; i++)
        for (size_t j = 0; j < args.count && rxj_kernel_writes(pass->analysis, kernel, i); j++)
            if (i != j && may_overlap(rxj_roots_of(liveness, args.at[i]),
                                      rxj_roots_of(liveness, args.at[j]), params_are_apart))
                return false;
    return true;
}

static void rewrite(rxj_rewriter *w, rxj_binding *binding) {
    state *pass = w->data;
    rxj_action action = rxj_action_of(w->c, binding->value);
    rxj_kernel *kernel =
        action.op == RXJ_OP_CALL ? rxj_kernel_of(w->from, action.operands.at[0]) : NULL;
    if (!kernel || kernel->is_disjoint) {
        rxj_keep(w, binding);
        return;
    }
    bool is_disjoint = has_disjoint_args(w, kernel, rxj_exprs_from(action.operands, 1));
    rxj_map *scheduled = &pass->scheduled[is_disjoint];
    if (!rxj_get(scheduled, kernel)) {
        struct rxj_kernel *made = schedule(pass->p, kernel, is_disjoint);
        if (pass->p->config.profile)
            rxj_note_written_work(w->c, made, kernel);
        rxj_put(w->c, scheduled, kernel, rxj_intern_kernel(w, made));
    }
    rxj_exprs operands = rxj_emit_operands(w, binding->value);
    operands.at[0] = rxj_get(scheduled, kernel);
    rxj_kernel_report *report = rxj_kernel_of(w->to, operands.at[0])->report;
    if (report)
        rxj_report_line(w->c, &rxj_report_call(w->c, pass->p->reports, report, binding->loc)->lines,
                        binding->loc);
    rxj_rebind(w, binding, rxj_new_call(w->c, RXJ_OP_CALL, operands, NULL));
}

const rxj_program *rxj_schedule_kernels(rxj_pass_context *p, const rxj_program *program) {
    state pass = {p, rxj_analyse(p->c, program)};
    return rxj_rewrite_program(p->c, program, (rxj_rewrite){.binding = rewrite}, &pass);
}
