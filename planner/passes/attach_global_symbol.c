/* AttachGlobalSymbol: each public function becomes an entry point, under its own name unless its
 * `global_symbol` gives another. */
#include "planner/rewriter.h"

static void begin(rxj_rewriter *w) {
    struct rxj_func *func = w->func;
    if (!func->is_private && !rxj_attr(func->attrs, "global_symbol"))
        func->attrs = rxj_with_attr(w->c, func->attrs, "global_symbol",
                                    rxj_text_node(w->c, RXJ_STRING, func->name));
}

const rxj_program *rxj_attach_global_symbol(rxj_pass_context *p, const rxj_program *program) {
    return rxj_rewrite_program(p->c, program, (rxj_rewrite){.begin = begin}, NULL);
}
