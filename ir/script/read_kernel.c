/* Reads a prim func, starting with its parameters. */
#include "ir/script/kernel_reader.h"
#include "ir/walk.h"

/* A parameter's shape is known on entry, before any statement has run. */
static bool refuse_local(rxj_expr *e, void *data) {
    const rxj_kernel_reader *k = data;
    if (e->kind == RXJ_VAR && (rxj_get(&k->lets, e->var) || rxj_get(&k->loops, e->var)))
        rxj_fail(k->r->c, e->loc,
                 "a parameter's shape cannot use %s, which the body assigns\nnote: write its value "
                 "here, or assign it outside the module",
                 e->var->name);
    return true;
}

bool rxj_match_parameter(rxj_kernel_reader *k, rxj_syntax *name, rxj_syntax *call) {
    const rxj_meaning *handle = call->items.count ? rxj_lookup(k->r, call->items.at[0]) : NULL;
    for (size_t i = 0; handle && handle->value && i < k->kernel->params.count; i++) {
        rxj_kernel_param *param = &k->kernel->params.at[i];
        if (handle->value->kind != RXJ_VAR || param->scalar != handle->value->var ||
            rxj_is_number(param->scalar->dtype))
            continue;
        *param = (rxj_kernel_param){rxj_read_buffer(k->r, rxj_name_of(k->r, name), call, 1), NULL};
        rxj_walk_operands(&(rxj_stmt){.buffer = param->buffer}, refuse_local, k);
        rxj_define(k->r, param->buffer->name, (rxj_meaning){.buffer = param->buffer});
        return true;
    }
    return false;
}

static void read_parameters(rxj_kernel_reader *k, rxj_syntax *def) {
    rxj_reader *r = k->r;
    RXJ_EACH (param, def->items) {
        rxj_syntax *type = param->note ? rxj_expand(r, param->note) : NULL;
        const char *path =
            type ? rxj_path_of(r, type->kind == RXJ_PY_MEMBER || !type->head ? type : type->head)
                 : "";
        DLDataType dtype;
        bool is_scalar = rxj_path_is_dtype(path, &dtype);
        if (!is_scalar && !(rxj_is(path, "T.Buffer") && type->items.count))
            rxj_fail(r->c, param->loc, "expected T.Buffer(...), T.handle or a scalar type");
        RXJ_PUSH(r->c, k->kernel->params,
                 {NULL, is_scalar ? rxj_define_new(r, param, dtype) : NULL});
    }
    rxj_declare_symbols(r, def);
    for (size_t i = 0; i < def->items.count; i++) {
        rxj_syntax *param = def->items.at[i];
        if (k->kernel->params.at[i].scalar)
            continue;
        r->in_pattern = true;
        k->kernel->params.at[i].buffer =
            rxj_read_buffer(r, rxj_name_of(r, param), rxj_expand(r, param->note), 0);
        r->in_pattern = false;
    }
    RXJ_EACH (param, k->kernel->params)
        if (param.buffer)
            rxj_define(r, param.buffer->name, (rxj_meaning){.buffer = param.buffer});
}

static void find_reassigned(rxj_kernel_reader *k, rxj_syntaxes suite, rxj_table *assigned) {
    RXJ_EACH (stmt, suite) {
        rxj_syntaxes targets = rxj_targets_of(stmt);
        RXJ_EACH (target, targets) {
            const char *name = target->kind == RXJ_PY_NAME ? target->text : "";
            rxj_enter(k->r->scratch, rxj_find(assigned, name) ? &k->reassigned : assigned, name,
                      name);
        }
        find_reassigned(k, stmt->body, assigned);
        if (stmt->kind == RXJ_PY_IF)
            find_reassigned(k, stmt->items, assigned);
    }
}

struct rxj_kernel *rxj_read_kernel(rxj_reader *r, rxj_syntax *def) {
    rxj_kernel_reader k = {
        .r = r, .is_modern = r->file->is_modern || rxj_decorator_says(def, "s_tir", "True")};
    k.kernel = RXJ_NEW(r->c, struct rxj_kernel, rxj_name_of(r, def), def->loc,
                       rxj_decorator_says(def, "private", "True"));
    read_parameters(&k, def);
    find_reassigned(&k, def->body, &(rxj_table){0});
    rxj_stmts body = rxj_read_suite(&k, def->body, NULL);
    rxj_stmt *root = body.count == 1 && body.at[0]->kind == RXJ_BLOCK ? body.at[0] : NULL;
    bool is_implicit =
        root && rxj_is(root->name, "root") && !root->other.count && !root->value && !root->attrs;
    k.kernel->body = is_implicit ? root->body : body;
    return k.kernel;
}
