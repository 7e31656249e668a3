/* MergeLaunches: on a GPU, nearby calls that do not depend on each other become one launch.
 *
 *   cls.project(x, w0, q)
 *   cls.rotate(q, turned)
 *   cls.project(x, w1, k)
 * becomes
 *   cls.project_project(x, w0, q, x, w1, k)
 *   cls.rotate(q, turned)
 *
 * The last few launches wait in a queue. A call joins the first that comes after all that it
 * depends on, and that can take it. Allocations and aliases wait until something needs them. */
#include "ir/arith.h"
#include "ir/infer.h"
#include "ir/walk.h"
#include "planner/liveness.h"
#include "planner/rewriter.h"
#include "schedule/lower/side_by_side.h"
#include "schedule/report.h"
#include "schedule/schedule.h"

/* A call that moves further would keep its result alive for longer. */
enum { QUEUE_LENGTH = 3, MAX_MEMBERS = 4, MAX_NAME = 60 };

typedef struct state {
    const rxj_pass_context *p;
    rxj_analysis *analysis;
} state;

typedef struct group {
    rxj_binding *first;
    rxj_bindings members; /* with the first */
    rxj_kernel *kernel;
    rxj_exprs args;
    rxj_roots read, written;
    bool reads_anywhere, writes_anywhere;
} group;

typedef struct merger {
    rxj_context *c;
    rxj_rewriter *w;
    const state *pass;
    const rxj_liveness *liveness;
    struct {
        group at[QUEUE_LENGTH + 1];
        size_t count;
    } queue;
    rxj_bindings waiting;
    rxj_map unbound; /* the variables of those that are not emitted yet, to their bindings */
    bool has_merged;
} merger;

/* ---- Dependences ---- */

static bool meet(rxj_roots a, rxj_roots b) {
    RXJ_EACH (x, a)
        RXJ_EACH (y, b)
            if (rxj_roots_meet(x, y))
                return true;
    return false;
}

/* A caller may pass one tensor twice, and a packed function may give out any memory. */
static bool may_be_anywhere(const merger *m, rxj_roots roots) {
    bool params_are_apart =
        m->pass->p->config.noalias && !m->liveness->is_called && !m->liveness->is_captured;
    RXJ_EACH (root, roots) {
        rxj_expr *made = root->binding ? root->binding->value : NULL;
        if (made ? made->kind != RXJ_CONSTANT && !rxj_is_op(made, RXJ_OP_ALLOC) &&
                       !rxj_is_op(made, RXJ_OP_STORAGE)
                 : !params_are_apart)
            return true;
    }
    return false;
}

static bool are_independent(const group *a, const group *b) {
    return !meet(a->written, b->read) && !meet(a->written, b->written) &&
           !meet(a->read, b->written) &&
           !(a->writes_anywhere && (b->reads_anywhere || b->writes_anywhere)) &&
           !(a->reads_anywhere && b->writes_anywhere);
}

static void add_roots(rxj_context *c, rxj_roots *onto, rxj_roots roots) {
    RXJ_EACH (root, roots)
        RXJ_PUSH(c, *onto, root);
}

static group group_of(const merger *m, rxj_binding *binding, rxj_kernel *kernel) {
    group g = {binding, .kernel = kernel, .args = rxj_exprs_from(binding->value->args, 1)};
    RXJ_PUSH(m->c, g.members, binding);
    for (size_t i = 0; i < g.args.count; i++)
        add_roots(m->c, rxj_kernel_writes(m->pass->analysis, kernel, i) ? &g.written : &g.read,
                  rxj_roots_of(m->liveness, g.args.at[i]));
    g.reads_anywhere = may_be_anywhere(m, g.read);
    g.writes_anywhere = may_be_anywhere(m, g.written);
    return g;
}

/* ---- Kernels ---- */

/* A kernel that is being made of two. Its symbols are those of the caller. */
typedef struct pair {
    struct rxj_kernel *kernel;
    rxj_exprs args;
    rxj_var_set symbols;
    rxj_buffer *workspace; /* of the first; calls of a library take turns, so one will do */
    rxj_expr *spared;      /* that of the second, if it uses this one */
} pair;

static bool find_workspace(rxj_expr *e, void *data) {
    if (rxj_is_intrinsic(e, RXJ_LIBRARY_MATMUL))
        *(rxj_buffer **)data = rxj_pointee(e->args.at[0])->buffer;
    return true;
}

/* NULL unless the kernel's argument is scratch for cuBLASLt. */
static rxj_buffer *workspace_of(const merger *m, const group *g, size_t index) {
    rxj_roots roots = rxj_roots_of(m->liveness, g->args.at[index]);
    rxj_binding *made = roots.count == 1 ? roots.at[0]->binding : NULL;
    rxj_buffer *found = NULL;
    rxj_expr *scope =
        made && rxj_is_op(made->value, RXJ_OP_ALLOC) ? RXJ_LAST(made->value->args) : NULL;
    if (scope && scope->kind == RXJ_STRING && rxj_is(scope->text, RXJ_SCRATCH_SCOPE))
        rxj_walk_all(g->kernel->body, find_workspace, (void *)&found);
    return found && found->shape.count == 1 && found == g->kernel->params.at[index].buffer ? found
                                                                                           : NULL;
}

/* Gives `both` the group's tensors, and `body` its statements over those. False unless they are
 * proved to fit. */
static bool add_member(const merger *m, pair *both, const group *g, rxj_stmts *body) {
    rxj_context *c = m->c;
    rxj_types types = {0};
    rxj_map values = {0};
    RXJ_EACH (arg, g->args)
        RXJ_PUSH(c, types, rxj_type_of(c, NULL, arg));
    if (!g->kernel->is_disjoint || !rxj_match_kernel(c, g->kernel, types, &values))
        return false;
    for (size_t i = 0; i < types.count; i++) {
        rxj_kernel_param param = g->kernel->params.at[i];
        if (param.scalar &&
            !(rxj_is_integer(param.scalar->dtype) && rxj_get(&values, param.scalar)))
            return false;
        rxj_walk(rxj_tuple(c, types.at[i]->dims), rxj_collect_var, &both->symbols);
        if (param.scalar)
            continue;
        rxj_buffer *workspace = workspace_of(m, g, i);
        if (workspace && both->workspace &&
            rxj_prove_equal(c, workspace->shape.at[0], both->workspace->shape.at[0])) {
            rxj_put(c, &values, workspace, both->workspace);
            both->spared = g->args.at[i];
            continue;
        }
        RXJ_PUSH(c, both->kernel->params, {rxj_clone_param(c, param.buffer, &values), NULL});
        both->workspace = workspace ? RXJ_LAST(both->kernel->params).buffer : both->workspace;
        RXJ_PUSH(c, both->args, g->args.at[i]);
    }
    *body = rxj_clone_stmts(c, g->kernel->body, &values);
    return true;
}

static const char *joint_name(rxj_context *c, rxj_kernel *a, rxj_kernel *b) {
    const char *name = rxj_format(c, "%s_and_%s", rxj_title_of(a), rxj_title_of(b));
    return strlen(name) > MAX_NAME ? rxj_title_of(a) : name;
}

static void add_report(rxj_context *c, rxj_kernel_report *to, const rxj_kernel_report *from) {
    RXJ_EACH (stage, from->stages)
        RXJ_PUSH(c, to->stages, stage);
    RXJ_EACH (line, from->lines)
        RXJ_PUSH(c, to->lines, line);
    rxj_report_notes(c, &to->declined, from->declined);
}

static bool join(merger *m, group *g, const group *other) {
    rxj_context *c = m->c;
    pair both = {
        RXJ_NEW(c, struct rxj_kernel, joint_name(c, g->kernel, other->kernel), g->kernel->loc,
                .is_private = true, .is_disjoint = true,
                .attrs = rxj_with_attr(c, NULL, "tirx.is_scheduled", rxj_number(c, RXJ_BOOL, 1))),
        .symbols = {.c = c}};
    rxj_stmts first, second;
    if (g->members.count == MAX_MEMBERS || !add_member(m, &both, g, &first) ||
        !add_member(m, &both, other, &second) ||
        !rxj_run_side_by_side(c, first, second, &both.kernel->body))
        return false;
    RXJ_EACH (symbol, both.symbols.vars) {
        RXJ_PUSH(c, both.kernel->params, {NULL, symbol});
        RXJ_PUSH(c, both.args, rxj_use(c, symbol));
    }
    if (g->kernel->report && other->kernel->report) {
        both.kernel->report = rxj_alloc(c, 1, sizeof(rxj_kernel_report));
        add_report(c, both.kernel->report, g->kernel->report);
        RXJ_PUSH(c, both.kernel->report->stages, {NULL, "and beside that, in the same launch:"});
        add_report(c, both.kernel->report, other->kernel->report);
    }
    if (both.spared)
        rxj_put(c, &m->unbound, both.spared->var, NULL);
    g->kernel = both.kernel;
    g->args = both.args;
    RXJ_PUSH(c, g->members, other->first);
    g->reads_anywhere |= other->reads_anywhere;
    g->writes_anywhere |= other->writes_anywhere;
    add_roots(c, &g->read, other->read);
    add_roots(c, &g->written, other->written);
    return m->has_merged = true;
}

/* ---- Bindings ---- */

static void emit(merger *m, rxj_binding *binding);

static bool emit_needed(rxj_expr *e, void *data) {
    merger *m = data;
    rxj_binding *binding = e->kind == RXJ_VAR ? rxj_get(&m->unbound, e->var) : NULL;
    if (binding) {
        rxj_put(m->c, &m->unbound, e->var, NULL);
        emit(m, binding);
    }
    return true;
}

static void emit(merger *m, rxj_binding *binding) {
    rxj_walk_binding(binding, emit_needed, m);
    rxj_keep(m->w, binding);
}

/* What was said of each member's call is now said of the one call. */
static void report_members(const merger *m, const group *g, rxj_kernel_report *report) {
    rxj_context *c = m->c;
    rxj_reports *reports = m->pass->p->reports;
    rxj_call_report *joint = rxj_report_call(c, reports, report, g->first->loc);
    RXJ_EACH (member, g->members) {
        rxj_kernel *kernel = rxj_kernel_of(m->w->from, member->value->args.at[0]);
        for (const rxj_call_report *call = rxj_calls_at(c, reports, member->loc); call;
             call = call->next) {
            if (call->kernel != kernel->report)
                continue;
            RXJ_EACH (line, call->lines)
                RXJ_PUSH(c, joint->lines, line);
            rxj_report_notes(c, &joint->declined, call->declined);
        }
    }
}

static void emit_group(merger *m, const group *g) {
    rxj_context *c = m->c;
    struct rxj_binding *binding = rxj_copy(c, g->first, sizeof *binding);
    if (g->members.count > 1) {
        rxj_exprs operands = {0};
        RXJ_PUSH(c, operands, rxj_intern_kernel(m->w, (struct rxj_kernel *)g->kernel));
        RXJ_EACH (arg, g->args)
            RXJ_PUSH(c, operands, arg);
        binding->value = rxj_new_call(c, RXJ_OP_CALL, operands, NULL);
        rxj_kernel_report *report = rxj_kernel_of(m->w->to, operands.at[0])->report;
        if (report)
            report_members(m, g, report);
    }
    emit(m, binding);
    for (size_t i = 1; i < g->members.count; i++) { /* what a call gives is an empty tuple */
        struct rxj_binding *result = rxj_copy(c, g->members.at[i], sizeof *result);
        result->value = rxj_use(c, binding->var);
        rxj_put(c, &m->unbound, result->var, result);
    }
}

static void shorten_queue(merger *m, size_t length) {
    while (m->queue.count > length) {
        emit_group(m, m->queue.at);
        memmove(m->queue.at, m->queue.at + 1, --m->queue.count * sizeof(group));
    }
}

static void flush(merger *m) {
    shorten_queue(m, 0);
    RXJ_EACH (binding, m->waiting)
        emit_needed(rxj_use(m->c, binding->var), m);
    m->waiting.count = 0;
}

static void enqueue(merger *m, group call) {
    size_t first = m->queue.count;
    while (first > 0 && are_independent(&m->queue.at[first - 1], &call))
        first--;
    for (size_t i = first; i < m->queue.count; i++)
        if (join(m, &m->queue.at[i], &call))
            return;
    m->queue.at[m->queue.count++] = call;
    shorten_queue(m, QUEUE_LENGTH);
}

static bool uses_queued_call(const merger *m, rxj_expr *e) {
    for (size_t i = 0; i < m->queue.count; i++)
        RXJ_EACH (member, m->queue.at[i].members)
            if (rxj_mentions(e, member->var))
                return true;
    return false;
}

static bool only_names_memory(rxj_expr *e) {
    return e->kind == RXJ_VAR || e->kind == RXJ_FIELDS || e->kind == RXJ_ITEM ||
           e->kind == RXJ_CONSTANT || rxj_is_op(e, RXJ_OP_ALLOC) || rxj_is_op(e, RXJ_OP_RESHAPE);
}

/* Whether it touches no memory, and so may come before launches that were called earlier. */
static bool only_checks_sizes(rxj_expr *call, bool is_kernel) {
    if (!is_kernel && !rxj_is_op(call, RXJ_OP_ASSERT) && !rxj_is_op(call, RXJ_OP_CHECK_BOUND))
        return false;
    rxj_exprs operands = rxj_exprs_from(call->args, is_kernel);
    RXJ_EACH (operand, operands)
        if (!rxj_is_number(operand->dtype) && operand->kind != RXJ_STRING)
            return false;
    return true;
}

static void place(merger *m, rxj_binding *binding) {
    rxj_expr *value = binding->value;
    bool is_plain = binding->kind == RXJ_BIND && !uses_queued_call(m, value);
    rxj_kernel *kernel = is_plain && rxj_is_op(value, RXJ_OP_CALL)
                             ? rxj_kernel_of(m->w->from, value->args.at[0])
                             : NULL;
    if (is_plain && only_names_memory(value)) {
        RXJ_PUSH(m->c, m->waiting, binding);
        rxj_put(m->c, &m->unbound, binding->var, binding);
    } else if (is_plain && only_checks_sizes(value, kernel != NULL)) {
        emit(m, binding);
    } else if (kernel) {
        enqueue(m, group_of(m, binding, kernel));
    } else {
        flush(m);
        emit(m, binding);
    }
}

static rxj_body merge(rxj_rewriter *w, rxj_body body) {
    const state *pass = w->data;
    merger m = {w->c, w, pass, rxj_liveness_of(pass->analysis, w->old_func)};
    if (rxj_attr_is_true(w->old_func->attrs, RXJ_IS_BIND_ATTR))
        return body;
    RXJ_EACH (binding, body.bindings)
        place(&m, binding);
    flush(&m);
    rxj_walk(body.result, emit_needed, &m);
    return m.has_merged ? (rxj_body){w->out, body.result} : body;
}

const rxj_program *rxj_merge_launches(rxj_pass_context *p, const rxj_program *program) {
    if (!p->machine->is_gpu)
        return program;
    state pass = {p, rxj_analyse(p->c, program)};
    return rxj_rewrite_program(p->c, program, (rxj_rewrite){.body = merge}, &pass);
}
