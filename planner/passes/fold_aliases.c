/* FoldAliases: drops the bindings that only give a value another name, and writes constants where
 * they are used.
 *
 *   pair = (t, u)
 *   y = pair[0]
 *   z = R.match_cast(y, its own type)
 *   cls.f(z)
 * becomes
 *   pair = (t, u)
 *   cls.f(t)
 */
#include "ir/infer.h"
#include "ir/walk.h"
#include "planner/rewriter.h"

/* One value, under all its names. */
typedef struct identity {
    bool is_killed;
    bool is_contested; /* one name is needed after another is killed, so they must stay apart */
} identity;

typedef struct folder {
    rxj_context *c;
    rxj_map identities; /* by variable */
    rxj_map tuples;     /* by variable, the tuple that it is known to be */
    rxj_map renamers;   /* the variables whose source was a variable before any was folded */
} folder;

/* The binding's value, or the field itself if it takes one from a tuple that is known. */
static rxj_expr *source_of(folder *f, rxj_binding *binding) {
    rxj_expr *value = binding->value;
    rxj_expr *whole = value->kind == RXJ_ITEM ? value->args.at[0] : value;
    if (whole->kind == RXJ_VAR)
        whole = rxj_get(&f->tuples, whole->var);
    if (value->kind == RXJ_ITEM && whole && whole->kind == RXJ_FIELDS &&
        (size_t)value->integer < whole->args.count)
        value = whole->args.at[value->integer];
    rxj_expr *tuple = value->kind == RXJ_VAR ? rxj_get(&f->tuples, value->var) : value;
    if (tuple && tuple->kind == RXJ_FIELDS)
        rxj_put(f->c, &f->tuples, binding->var, tuple);
    return value;
}

static identity *identity_of(folder *f, rxj_var *var) {
    if (!rxj_get(&f->identities, var))
        rxj_put(f->c, &f->identities, var, rxj_alloc(f->c, 1, sizeof(identity)));
    return rxj_get(&f->identities, var);
}

static bool note_use(rxj_expr *e, void *data) {
    folder *f = data;
    identity *used = e->kind == RXJ_VAR ? rxj_get(&f->identities, e->var) : NULL;
    if (used)
        used->is_contested |= used->is_killed;
    return true;
}

static void find_contested(folder *f, rxj_body body) {
    rxj_expr *nested = NULL; /* in the current binding, which to TVM is then no mere cast */
    RXJ_EACH (binding, body.bindings) {
        rxj_expr *value = binding->value;
        rxj_expr *source = binding->kind == RXJ_BRANCH ? NULL : source_of(f, binding);
        if (source && source->kind == RXJ_VAR && !(nested && nested->kind == RXJ_CALL)) {
            rxj_put(f->c, &f->identities, binding->var, identity_of(f, source->var));
            rxj_put(f->c, &f->renamers, binding->var, binding);
        }
        if (binding->kind != RXJ_BIND || value->kind != RXJ_VAR)
            rxj_walk(value, note_use, f);
        if (rxj_is_kill(value) && value->args.at[0]->kind == RXJ_VAR)
            identity_of(f, value->args.at[0]->var)->is_killed = true;
        find_contested(f, binding->arms[0]);
        find_contested(f, binding->arms[1]);
        nested = binding->is_nested ? value : NULL;
    }
    rxj_walk(body.result, note_use, f);
}

static void begin(rxj_rewriter *w) {
    folder *f = w->data;
    *f = (folder){w->c};
    find_contested(f, w->func->body);
    f->tuples = (rxj_map){0};
}

/* Whether nothing is lost if the variable's uses name `source` instead. */
static bool only_renames(rxj_context *c, rxj_binding *binding, rxj_expr *source) {
    rxj_type *type = binding->var->type,
             *given = rxj_without_values(c, rxj_type_of(c, NULL, source));
    return binding->kind == RXJ_BIND ? rxj_type_includes(c, type, given)
                                     : rxj_same_type(type, given);
}

/* A constant keeps its first name, although nothing uses that. */
static void rewrite(rxj_rewriter *w, rxj_binding *binding) {
    folder *f = w->data;
    const identity *same = identity_of(f, w->current->var);
    rxj_expr *source =
        binding->kind == RXJ_BRANCH || same->is_contested ? NULL : source_of(f, binding);
    bool is_dropped =
        source && rxj_get(&f->renamers, w->current->var) && only_renames(w->c, binding, source);
    if (is_dropped || (source && source->kind == RXJ_CONSTANT && !same->is_killed))
        rxj_forward(w, source);
    if (!is_dropped)
        rxj_keep(w, binding);
}

typedef struct output_finder {
    rxj_context *c;
    rxj_map homes; /* by variable, its binding in a dataflow block */
    uint32_t dataflow;
} output_finder;

static bool mark_output(rxj_expr *e, void *data) {
    const output_finder *finder = data;
    struct rxj_binding *home = e->kind == RXJ_VAR ? rxj_get(&finder->homes, e->var) : NULL;
    if (home && home->dataflow != finder->dataflow)
        home->is_output = true;
    return true;
}

/* A dataflow block's outputs are the variables that are now used outside it. */
static rxj_body settle_outputs(rxj_rewriter *w, rxj_body body) {
    output_finder finder = {w->c};
    RXJ_EACH (binding, body.bindings) {
        finder.dataflow = binding->dataflow;
        if (finder.homes.count)
            rxj_walk_binding(binding, mark_output, &finder);
        if (binding->dataflow) {
            struct rxj_binding *copy = rxj_copy(w->c, binding, sizeof *binding);
            copy->is_output = false;
            rxj_put(w->c, &finder.homes, copy->var, copy);
            binding = copy;
        }
        rxj_keep(w, binding);
    }
    finder.dataflow = 0;
    rxj_walk(body.result, mark_output, &finder);
    return (rxj_body){w->out, body.result};
}

const rxj_program *rxj_fold_aliases_in(rxj_pass_context *p, const rxj_program *before,
                                       const rxj_program *program) {
    const rxj_program *made = rxj_rewrite_program(
        p->c, program, (rxj_rewrite){begin, rewrite, settle_outputs}, &(folder){0});
    return rxj_refresh_types(p->c, before, made, RXJ_SEES_FUNCTION);
}

const rxj_program *rxj_fold_aliases(rxj_pass_context *p, const rxj_program *program) {
    return rxj_fold_aliases_in(p, program, program);
}
