#include "jit/collectives.h"

#include "ir/script/script.h"
#include "ir/walk.h"
#include "jit/cache_folder.h"
#include "planner/pass.h"
#include "runtime/packed/packed.h"

#include <stdlib.h>

typedef struct search {
    rxj_context *c;
    const rxj_unit *unit;
    RXJ_VEC(rxj_func *) reached;
    rxj_map seen;
    bool has_found;
} search;

static void reach(search *s, rxj_func *func) {
    if (!func || rxj_get(&s->seen, func))
        return;
    rxj_put(s->c, &s->seen, func, func);
    RXJ_PUSH(s->c, s->reached, func);
}

static bool look_at(rxj_expr *e, void *data) {
    search *s = data;
    bool is_name = (e->kind == RXJ_STRING || e->kind == RXJ_EXTERN) &&
                   !rxj_find(&s->unit->host_functions, e->text);
    const rxj_builtin *builtin = is_name ? rxj_find_builtin(e->text) : NULL;
    s->has_found |= builtin && builtin->traits & RXJ_IS_COLLECTIVE;
    reach(s, rxj_func_of(s->unit->program, e));
    return true;
}

bool rxj_has_collectives(rxj_context *c, const rxj_unit *unit, rxj_func *func) {
    search s = {c, unit};
    reach(&s, func);
    for (size_t i = 0; i < s.reached.count; i++)
        rxj_walk_body(s.reached.at[i]->body, look_at, &s);
    return s.has_found;
}

int64_t rxj_module_digest(rxj_context *c, const rxj_program *source) {
    rxj_string text = rxj_print_script(c, rxj_without_params(c, source));
    const char *digits = rxj_format(c, "1%.15s", rxj_digest(c, text.at, text.count));
    return strtoll(digits, NULL, 16);
}
