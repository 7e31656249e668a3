/* RewriteCUDAGraph: with relax.backend.use_cuda_graph, sets apart what is the same on every call,
 * so that it can be captured once and replayed.
 *
 *   s = R.memory.alloc_storage(constant bytes)
 *   cls.f(weight, t)                                    t and u lie in s
 *   cls.g(t, u)
 * becomes
 *   storages = get_cached_alloc(cls.cuda_graph_alloc)
 *   s = storages[0]
 *   run_or_capture(cls.main_cuda_graph_capture, (weight, t, u))
 */
#include "ir/walk.h"
#include "planner/tvm/graph_region.h"
#include "planner/tvm/graph_statics.h"
#include "planner/tvm/passes.h"

/* How often each variable is used, not counting its kills. */
typedef struct tally {
    rxj_context *c;
    rxj_map counts;
} tally;

typedef struct capturer {
    rxj_context *c;
    rxj_call_graph calls;
    rxj_table outlined; /* the functions that an earlier run made or rewrote */
    const char *caller;
    int64_t next_key;
    rxj_statics statics;
    rxj_map cached;   /* by a storage's variable, its field of the cached tuple */
    tally mentions;   /* in the whole function */
    rxj_map internal; /* the variables that only their region still has */
} capturer;

/* Bindings that may become a region: from a launch, up to the next that must keep its place. */
typedef struct run {
    rxj_bindings all;
    size_t launched; /* how many come up to the last launch */
} run;

static bool note_earlier_run(rxj_expr *e, void *data) {
    capturer *k = data;
    if (!rxj_is_op(e, RXJ_OP_CALL_BUILTIN) || e->args.at[0]->kind != RXJ_STRING ||
        !rxj_is_one_of(e->args.at[0]->text, RXJ_CACHED_ALLOC " " RXJ_RUN_OR_CAPTURE))
        return false;
    rxj_enter(k->c, &k->outlined, k->caller, e);
    RXJ_EACH (operand, e->args.at[1]->args) {
        if (operand->kind == RXJ_GLOBAL)
            rxj_enter(k->c, &k->outlined, operand->text, operand);
        if (operand->kind == RXJ_INT && operand->integer < INT32_MAX)
            k->next_key = rxj_max(k->next_key, operand->integer + 1);
    }
    return false;
}

static size_t *count_of(tally *mentions, rxj_var *var) {
    if (!rxj_get(&mentions->counts, var))
        rxj_put(mentions->c, &mentions->counts, var, rxj_alloc(mentions->c, 1, sizeof(size_t)));
    return rxj_get(&mentions->counts, var);
}

static bool count_mention(rxj_expr *e, void *mentions) {
    if (e->kind == RXJ_VAR)
        ++*count_of(mentions, e->var);
    return !rxj_is_kill(e);
}

static tally count_mentions(rxj_context *c, rxj_body body) {
    tally mentions = {c};
    rxj_walk_body(body, count_mention, &mentions);
    return mentions;
}

static void begin(rxj_rewriter *w) {
    capturer *k = w->data;
    bool is_left_alone = rxj_find(&k->outlined, w->func->name) || !rxj_has_frame(w->func);
    k->statics = is_left_alone
                     ? (rxj_statics){0}
                     : rxj_find_statics(w->c, w->from, rxj_caller_of(&k->calls, w->old_func));
    k->cached = (rxj_map){0};
    k->mentions = count_mentions(w->c, w->func->body);
    rxj_bindings storages = k->statics.storages;
    rxj_expr *tuple = storages.count ? rxj_outline_storages(w, storages, k->next_key++) : NULL;
    for (size_t i = 0; i < storages.count; i++)
        rxj_put(w->c, &k->cached, storages.at[i]->var, rxj_item(w->c, tuple, (int64_t)i));
}

static void take_cached_storage(rxj_rewriter *w, rxj_binding *binding) {
    const capturer *k = w->data;
    rxj_expr *field = rxj_get(&k->cached, binding->var);
    rxj_rebind(w, binding, field ? field : binding->value);
}

/* The variables of the region that are used outside it. The others end with it, and need no kill.
 */
static rxj_vars find_outputs(capturer *k, rxj_bindings region) {
    rxj_vars outputs = {0};
    tally inside = count_mentions(k->c, (rxj_body){region});
    RXJ_EACH (binding, region) {
        if (*count_of(&k->mentions, binding->var) > *count_of(&inside, binding->var))
            RXJ_PUSH(k->c, outputs, binding->var);
        else
            rxj_put(k->c, &k->internal, binding->var, binding);
    }
    return outputs;
}

static void finish_run(rxj_rewriter *w, run *open) {
    capturer *k = w->data;
    rxj_bindings region = {0}, after = {0};
    for (size_t i = 0; i < open->all.count; i++) {
        rxj_binding *binding = open->all.at[i];
        bool is_inside = i < open->launched && rxj_role_of(&k->statics, binding) != RXJ_MOVABLE;
        RXJ_PUSH(w->c, *(is_inside ? &region : &after), binding);
    }
    if (region.count)
        rxj_outline_region(w, region, find_outputs(k, region), k->next_key++);
    RXJ_EACH (binding, after)
        rxj_keep(w, binding);
    *open = (run){0};
}

static rxj_body capture_regions(rxj_rewriter *w, rxj_body body) {
    const capturer *k = w->data;
    run open = {0};
    RXJ_EACH (binding, body.bindings) {
        rxj_graph_role role = rxj_role_of(&k->statics, binding);
        if (role == RXJ_FIXED)
            finish_run(w, &open);
        if (role == RXJ_LAUNCH || open.launched)
            RXJ_PUSH(w->c, open.all, binding);
        else
            rxj_keep(w, binding);
        if (role == RXJ_LAUNCH)
            open.launched = open.all.count;
    }
    finish_run(w, &open);
    return (rxj_body){w->out, body.result};
}

static void drop_idle_kill(rxj_rewriter *w, rxj_binding *binding) {
    const capturer *k = w->data;
    rxj_expr *victim = rxj_is_kill(binding->value) ? binding->value->args.at[0] : NULL;
    if (!victim || victim->kind != RXJ_VAR || !rxj_get(&k->internal, victim->var))
        rxj_keep(w, binding);
}

const rxj_program *rxj_rewrite_cuda_graph(rxj_pass_context *p, const rxj_program *program) {
    if (!p->config.use_cuda_graph)
        return program;
    capturer k = {p->c, rxj_make_call_graph(p->c, program, rxj_analyse(p->c, program))};
    RXJ_EACH (func, program->funcs) {
        k.caller = func->name;
        rxj_walk_body(func->body, note_earlier_run, &k);
    }
    program = rxj_rewrite_program(p->c, program,
                                  (rxj_rewrite){begin, take_cached_storage, capture_regions}, &k);
    return rxj_rewrite_program(p->c, program, (rxj_rewrite){.binding = drop_idle_kill}, &k);
}
