/* ToNonDataflow: the bindings of dataflow blocks become ordinary ones, so that later passes may put
 * side effects between them. */
#include "planner/rewriter.h"

static void rewrite(rxj_rewriter *w, rxj_binding *binding) {
    struct rxj_binding *ordinary = rxj_copy(w->c, binding, sizeof *binding);
    ordinary->dataflow = 0;
    ordinary->is_output = false;
    rxj_keep(w, ordinary);
}

const rxj_program *rxj_to_non_dataflow(rxj_pass_context *p, const rxj_program *program) {
    return rxj_rewrite_program(p->c, program, (rxj_rewrite){.binding = rewrite}, NULL);
}
