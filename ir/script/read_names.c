/* Names, imports and argument lists. */
#include "ir/script/reader.h"

/* A longer prefix comes before one that it starts with. */
static const struct {
    const char *prefix, *namespace;
} namespaces[] = {
    {"tvm.script.tirx.", "T."},
    {"tvm.script.tir.", "T."},
    {"tvm.script.relax.", "R."},
    {"tvm.script.ir.", "I."},
    {"tvm.script.parser.tirx.", "T."},
    {"tvm.script.parser.tir.", "T."},
    {"tvm.script.parser.relax.", "R."},
    {"tvm.script.parser.ir.", "I."},
    {"tvm.script.parser.", "I."},
    {"tvm.script.", "I."},
    {"tvm.tirx.", "T."},
    {"tvm.tir.", "T."},
    {"tvm.relax.script.", "R."},
    {"tvm.relax.op.", "R."},
    {"tvm.relax.", "R."},
    {"typing.", ""},
};

const rxj_meaning *rxj_lookup(const rxj_reader *r, rxj_syntax *name) {
    return name->kind == RXJ_PY_NAME && !name->is_outer ? rxj_find(&r->scope, name->text) : NULL;
}

void rxj_define(rxj_reader *r, const char *name, rxj_meaning meaning) {
    RXJ_PUSH(r->scratch, r->shadowed, {name, rxj_find(&r->scope, name)});
    rxj_enter(r->scratch, &r->scope, name, rxj_copy(r->scratch, &meaning, sizeof meaning));
}

void rxj_define_var(rxj_reader *r, rxj_var *var) {
    rxj_define(r, var->name, (rxj_meaning){.value = rxj_use(r->c, var)});
}

struct rxj_var *rxj_define_new(rxj_reader *r, rxj_syntax *name, DLDataType dtype) {
    struct rxj_var *var = rxj_new_var(r->c, rxj_name_of(r, name), dtype);
    var->loc = name->loc;
    rxj_define_var(r, var);
    return var;
}

void rxj_leave_scope(rxj_reader *r, size_t mark) {
    while (r->shadowed.count > mark) {
        struct rxj_shadowed earlier = r->shadowed.at[--r->shadowed.count];
        rxj_enter(r->scratch, &r->scope, earlier.name, earlier.meaning);
    }
}

const char *rxj_name_of(rxj_reader *r, rxj_syntax *name) {
    if (name->kind != RXJ_PY_NAME && name->kind != RXJ_PY_PARAM && name->kind != RXJ_PY_DEF)
        rxj_fail(r->c, name->loc, "expected a name");
    if (rxj_is_one_of(name->text, "True False None"))
        rxj_fail(r->c, name->loc, "%s cannot be a name", name->text);
    return rxj_copy_text(r->c, name->text, strlen(name->text));
}

static const char *dotted(rxj_reader *r, rxj_syntax *node) {
    if (node->kind == RXJ_PY_NAME) {
        const char *imported = rxj_find(&r->file->imports, node->text);
        return imported ? imported : node->text;
    }
    const char *head = node->kind == RXJ_PY_MEMBER ? dotted(r, node->head) : NULL;
    if (!head)
        return NULL;
    char *path = rxj_alloc(r->scratch, strlen(head) + strlen(node->text) + sizeof ".", 1);
    stpcpy(stpcpy(stpcpy(path, head), "."), node->text);
    return path;
}

const char *rxj_path_of(rxj_reader *r, rxj_syntax *node) {
    const char *path = dotted(r, node);
    for (size_t i = 0; path && *path == 't' && i < RXJ_COUNT(namespaces); i++) {
        if (rxj_starts_with(path, namespaces[i].prefix)) {
            path = rxj_format(r->scratch, "%s%s", namespaces[i].namespace,
                              path + strlen(namespaces[i].prefix));
            break;
        }
    }
    return !path ? "" : rxj_is(path, "T.buffer") ? "T.Buffer" : path;
}

const char *rxj_callee_of(rxj_reader *r, rxj_syntax *node) {
    return node && node->kind == RXJ_PY_CALL ? rxj_path_of(r, node->head) : "";
}

rxj_syntax *rxj_expand(rxj_reader *r, rxj_syntax *node) {
    for (int i = 0; i < RXJ_MAX_NESTING && node->kind == RXJ_PY_NAME && !rxj_lookup(r, node); i++) {
        rxj_syntax *value = rxj_outer_constant(r, node);
        if (!value)
            break;
        node = value;
    }
    return node;
}

bool rxj_parameter_is(const char *parameters, const char *name) {
    for (const char *at = parameters;; at++) {
        size_t size = strcspn(at, "|= ");
        if (size == strlen(name) && memcmp(at, name, size) == 0)
            return true;
        at += size;
        if (*at != '|')
            return false;
    }
}

void rxj_sort_arguments(rxj_reader *r, rxj_syntax *call, const char *parameters, rxj_syntax **out) {
    rxj_syntaxes items = rxj_spread(r, call->items);
    size_t count = 0, used = 0;
    for (const char *at = parameters; *at; count++) {
        size_t size = strcspn(at, " ");
        rxj_syntax *found = count < items.count ? items.at[count] : NULL;
        if (found && found->kind == RXJ_PY_KEYWORD)
            found = NULL;
        RXJ_EACH (item, items)
            if (!found && item->kind == RXJ_PY_KEYWORD && rxj_parameter_is(at, item->text))
                found = item->head;
        used += found != NULL;
        out[count] =
            found && found->kind == RXJ_PY_NAME && rxj_is(found->text, "None") ? NULL : found;
        if (!out[count] && at[size - 1] != '=')
            rxj_fail(r->c, call->loc, "the argument '%.*s' is missing", (int)strcspn(at, "| "), at);
        at += size + (at[size] == ' ');
    }
    if (used < items.count)
        rxj_fail(r->c, RXJ_LAST(call->items)->loc,
                 "an argument is unknown or repeated\nnote: the parameters are: %s", parameters);
}

static rxj_syntaxes written_items(rxj_reader *r, rxj_syntax *node) {
    if (rxj_is_sequence(node))
        return node->items;
    rxj_syntaxes alone = {0};
    RXJ_PUSH(r->scratch, alone, node);
    return alone;
}

rxj_syntaxes rxj_items_of(rxj_reader *r, rxj_syntax *node) {
    return rxj_is_sequence(node) ? rxj_spread(r, node->items) : written_items(r, node);
}

bool rxj_decorator_says(rxj_syntax *def, const char *keyword, const char *value) {
    RXJ_EACH (item, def->head->items)
        if (item->kind == RXJ_PY_KEYWORD && rxj_is(item->text, keyword))
            return rxj_is(item->head->text, value);
    return false;
}

/* T.int64(), T.int64(is_size_var=True), T.var("int64"), T.Var("n", "int64") or TypeVar("n") */
bool rxj_is_symbol(rxj_reader *r, rxj_syntax *value, DLDataType *dtype) {
    const char *callee = rxj_callee_of(r, value);
    if (rxj_is(callee, "TypeVar")) {
        *dtype = RXJ_INT64;
        return true;
    }
    if (rxj_is_one_of(callee, "T.var T.Var T.SizeVar") && value->items.count) {
        rxj_syntax *last = RXJ_LAST(value->items);
        *dtype = rxj_read_dtype(r, last->kind == RXJ_PY_KEYWORD ? last->head : last);
        return true;
    }
    return rxj_path_is_dtype(callee, dtype) &&
           (!value->items.count || value->items.at[0]->kind == RXJ_PY_KEYWORD ||
            !rxj_is_number(*dtype));
}

bool rxj_read_symbols(rxj_reader *r, rxj_syntax *stmt) {
    if (stmt->kind != RXJ_PY_ASSIGN || !stmt->value)
        return false;
    rxj_syntaxes names = written_items(r, stmt->head), values = written_items(r, stmt->value);
    DLDataType dtype = RXJ_INT64;
    bool all = names.count == values.count && names.count;
    for (size_t i = 0; all && i < values.count; i++)
        all = rxj_is_symbol(r, values.at[i], &dtype);
    for (size_t i = 0; all && i < values.count; i++) {
        rxj_is_symbol(r, values.at[i], &dtype);
        const rxj_meaning *meaning = rxj_lookup(r, names.at[i]);
        if (meaning && meaning->is_scalar)
            rxj_fail(r->c, names.at[i]->loc, "%s has a value, so it cannot be declared a symbol",
                     names.at[i]->text);
        if (!meaning)
            rxj_define_new(r, names.at[i],
                           r->in_relax && rxj_is_integer(dtype) ? RXJ_INT64 : dtype);
    }
    return all;
}

void rxj_declare_symbols(rxj_reader *r, rxj_syntax *def) {
    if (def->value)
        RXJ_EACH (symbol, def->value->items)
            rxj_define_new(r, symbol, RXJ_INT64);
    RXJ_EACH (stmt, def->body)
        rxj_read_symbols(r, stmt);
}

void rxj_warn(rxj_reader *r, rxj_loc loc, const char *message) {
    rxj_appendf(r->c, r->file->warnings, "%s\n", rxj_diagnostic(r->c, loc, "warning", message));
}
