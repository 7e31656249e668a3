#include "ops/symbols.h"

rxj_expr *rxj_fresh_symbol(rxj_context *c, bool is_size) {
    const char *name = rxj_format(c, "%s_%u", is_size ? "size" : "value", c->var_count);
    struct rxj_var *symbol = rxj_new_var(c, name, RXJ_INT64);
    symbol->is_size = is_size;
    return rxj_use(c, symbol);
}
