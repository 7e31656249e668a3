/* Only entry points must keep their names. Any other function yields its own to whoever has it. */
#include "ir/link.h"

#include "ir/clone.h"
#include "ir/equal.h"

typedef struct linker {
    rxj_context *c;
    rxj_program *linked;
    rxj_table taken;   /* the names of the linked module's functions */
    rxj_table exports; /* by symbol */
    rxj_table entries; /* the part of each entry point, by symbol */
} linker;

typedef struct member {
    rxj_link_part part;
    rxj_table names; /* from old to new */
    rxj_cloner cloner;
} member;

static const char *symbol_of(rxj_context *c, const member *m, const char *name, rxj_expr *attrs) {
    rxj_expr *given = rxj_attr(attrs, "global_symbol");
    const char *symbol = given && given->kind == RXJ_STRING ? given->text : name;
    if (!m->part.name)
        return symbol;
    return rxj_is(symbol, "main") ? m->part.name : rxj_format(c, "%s_%s", m->part.name, symbol);
}

/* ---- Names ---- */

static void choose_name(linker *l, member *m, const char *old, const char *hint) {
    const char *name = hint;
    for (int i = 1; rxj_find(&l->taken, name); i++)
        name = rxj_format(l->c, "%s_%d", hint, i);
    rxj_enter(l->c, &l->taken, name, name);
    rxj_enter(l->c, &m->names, old, name);
}

static void name_entry_points(linker *l, member *m) {
    RXJ_EACH (func, m->part.program->funcs) {
        if (func->is_private)
            continue;
        const char *symbol = symbol_of(l->c, m, func->name, func->attrs);
        const member *other = rxj_find(&l->entries, symbol);
        if (other)
            rxj_throw(l->c, rxj_error(RXJ_ERROR_ARGUMENT,
                                      "%s and %s both have a function named %s\n"
                                      "note: give the modules names of their own",
                                      other->part.source->name, m->part.source->name, symbol));
        rxj_enter(l->c, &l->entries, symbol, m);
        choose_name(l, m, func->name, rxj_is_identifier(symbol) ? symbol : func->name);
    }
}

static void name_the_rest(linker *l, member *m) {
    RXJ_EACH (func, m->part.program->funcs)
        if (func->is_private)
            choose_name(l, m, func->name, func->name);
    RXJ_EACH (kernel, m->part.program->kernels)
        choose_name(l, m, kernel->name, kernel->name);
}

/* ---- Contents ---- */

static rxj_expr *with_symbol(rxj_context *c, rxj_expr *attrs, const char *name,
                             const char *symbol) {
    return rxj_with_attr(c, attrs, "global_symbol",
                         rxj_is(name, symbol) ? NULL : rxj_text_node(c, RXJ_STRING, symbol));
}

static void add_func(linker *l, member *m, rxj_func *old) {
    struct rxj_func *func = rxj_clone_func(&m->cloner, old);
    rxj_add_func(l->c, l->linked, func);
    if (func->is_private)
        return;
    const char *symbol = symbol_of(l->c, m, old->name, old->attrs);
    func->attrs = with_symbol(l->c, func->attrs, func->name, symbol);
    rxj_enter(l->c, &l->exports, symbol, RXJ_NEW(l->c, rxj_export, symbol, func));
}

static void add_kernel(linker *l, member *m, rxj_kernel *old) {
    struct rxj_kernel *kernel = rxj_clone_kernel(&m->cloner, old);
    kernel->attrs = with_symbol(l->c, kernel->attrs, kernel->name, kernel->name);
    rxj_add_kernel(l->c, l->linked, kernel);
    const char *symbol = symbol_of(l->c, m, old->name, old->attrs);
    if (kernel->is_private || rxj_find(&l->entries, symbol))
        return;
    rxj_export *known = rxj_find(&l->exports, symbol);
    if (known)
        known->kernel = NULL;
    else
        rxj_enter(l->c, &l->exports, symbol, RXJ_NEW(l->c, rxj_export, symbol, NULL, kernel));
}

static bool are_equal(rxj_context *c, rxj_expr *a, rxj_expr *b) {
    return !rxj_first_difference(c, &(rxj_program){rxj_with_attr(c, NULL, "", a)},
                                 &(rxj_program){rxj_with_attr(c, NULL, "", b)})
                .what;
}

static rxj_expr *merged(member *m, rxj_expr *dict, rxj_expr *more) {
    rxj_context *c = m->cloner.c;
    more = rxj_clone_expr(&m->cloner, more);
    for (size_t i = 0; more && i < more->args.count; i += 2) {
        const char *key = more->args.at[i]->text;
        rxj_expr *value = more->args.at[i + 1], *known = rxj_attr(dict, key);
        if (known && !are_equal(c, known, value))
            rxj_fail(c, value->loc, "the modules differ in their %s\nnote: the other is at %s", key,
                     rxj_where(c, known->loc));
        dict = rxj_with_attr(c, dict, key, value);
    }
    return dict;
}

static void add_member(linker *l, member *m) {
    const rxj_program *program = m->part.program;
    l->linked->attrs = merged(m, l->linked->attrs, program->attrs);
    l->linked->infos = merged(m, l->linked->infos, program->infos);
    RXJ_EACH (kernel, program->kernels)
        add_kernel(l, m, kernel);
    RXJ_EACH (func, program->funcs)
        add_func(l, m, func);
}

const rxj_program *rxj_link(rxj_context *c, const rxj_link_part *parts, size_t count) {
    linker l = {c, rxj_new_program(c, &(rxj_program){0})};
    member *members = rxj_alloc(c, count, sizeof *members);
    const rxj_source **sources = (const rxj_source **)rxj_alloc(c, count, sizeof *sources);
    rxj_source_shift *shifts = rxj_alloc(c, count, sizeof *shifts);
    for (size_t i = 0; i < count; i++)
        sources[i] = parts[i].source;
    rxj_join_sources(c, sources, count, shifts);
    for (size_t i = 0; i < count; i++) {
        members[i] = (member){parts[i], .cloner = {c, shifts[i], &members[i].names}};
        name_entry_points(&l, &members[i]);
    }
    for (size_t i = 0; i < count; i++) {
        name_the_rest(&l, &members[i]);
        add_member(&l, &members[i]);
    }
    return rxj_resolve_calls(c, l.linked, &l.exports);
}
