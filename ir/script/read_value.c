/* Reads expressions of any kind, and hands calls and operators to their own readers. */
#include "ir/infer.h"
#include "ir/script/notation.h"
#include "ir/script/reader.h"

#include <stdlib.h>

static rxj_expr *read_global(rxj_reader *r, rxj_syntax *node) {
    rxj_global *global = rxj_find(&r->file->globals, node->text);
    if (!global)
        rxj_fail(r->c, node->loc, "the module has no function %s", node->text);
    return rxj_text_node(r->c, RXJ_GLOBAL, rxj_name_of(r, global->def));
}

static rxj_expr *read_outer_constant(rxj_reader *r, rxj_syntax *name) {
    rxj_syntax *value = rxj_expand(r, name);
    DLDataType dtype;
    if (!rxj_is_symbol(r, value, &dtype))
        return rxj_read_value(r, value);
    if (!rxj_get(&r->outer_symbols, value))
        rxj_put(r->scratch, &r->outer_symbols, value,
                rxj_new_var(r->c, rxj_name_of(r, name), r->in_relax ? RXJ_INT64 : dtype));
    return rxj_use(r->c, rxj_get(&r->outer_symbols, value));
}

static rxj_expr *read_name(rxj_reader *r, rxj_syntax *name) {
    const rxj_meaning *meaning = rxj_lookup(r, name);
    if (meaning && meaning->buffer)
        return meaning->is_scalar ? rxj_load(r->c, meaning->buffer, RXJ_NO_EXPRS)
                                  : rxj_use(r->c, meaning->buffer->data);
    if (meaning && meaning->value)
        return meaning->value;
    if (rxj_is_one_of(name->text, "True False"))
        return rxj_number(r->c, RXJ_BOOL, rxj_is(name->text, "True"));
    if (rxj_is(name->text, "None"))
        return rxj_node(r->c, RXJ_NULL, RXJ_VOID, RXJ_NO_EXPRS);
    if (!meaning && rxj_find(&r->file->constants, name->text))
        return read_outer_constant(r, name);
    if (!meaning && r->in_pattern && !name->is_outer)
        return rxj_use(r->c, rxj_define_new(r, name, RXJ_INT64));
    if (!meaning && rxj_find(&r->file->globals, name->text))
        return read_global(r, name);
    rxj_fail(r->c, name->loc, meaning ? "%s is not a value" : "%s is not defined", name->text);
}

static rxj_expr *buffer_member(rxj_reader *r, rxj_buffer *buffer, const char *member) {
    rxj_expr *data = rxj_use(r->c, buffer->data);
    if (rxj_is(member, "data"))
        return data;
    if (rxj_is(member, "dtype"))
        return rxj_text_node(r->c, RXJ_STRING, rxj_dtype_text(r->c, buffer->dtype));
    if (rxj_is_one_of(member, "shape strides"))
        return rxj_node(r->c, RXJ_LIST, RXJ_VOID,
                        rxj_is(member, "shape") ? buffer->shape : buffer->strides);
    if (!rxj_is(member, "elem_offset"))
        return NULL;
    return buffer->offset ? buffer->offset
                          : rxj_foreign(r->c, ".elem_offset", RXJ_INT64, RXJ_EXPRS(data));
}

static rxj_expr *read_member(rxj_reader *r, rxj_syntax *node) {
    const rxj_meaning *owner = rxj_lookup(r, node->head);
    if (owner ? owner->is_module
              : node->head->kind == RXJ_PY_NAME && rxj_is(r->file->class_name, node->head->text))
        return read_global(r, node);
    const char *path = rxj_path_of(r, node);
    DLDataType dtype;
    if (rxj_path_is_dtype(path, &dtype))
        return rxj_text_node(r->c, RXJ_STRING, rxj_dtype_text(r->c, dtype));
    rxj_expr *member = owner && owner->buffer ? buffer_member(r, owner->buffer, node->text) : NULL;
    if (!member)
        rxj_fail(r->c, node->loc, "%s is not a value", *path ? path : node->text);
    return member;
}

static rxj_expr *read_metadata_list(rxj_reader *r, rxj_syntax *node) {
    if (!r->file->has_metadata)
        rxj_fail(r->c, node->loc,
                 "the module's constants are missing\nnote: print it with "
                 "mod.script(show_meta=True)");
    const char *kind = rxj_read_string(r, node->items.at[0]);
    rxj_expr *list = rxj_find(&r->file->metadata, kind);
    if (!list)
        rxj_fail(r->c, node->loc, "the metadata has no tensors under \"%s\"", kind);
    return list;
}

static rxj_expr *read_index(rxj_reader *r, rxj_syntax *node) {
    const rxj_meaning *meaning = rxj_lookup(r, node->head);
    if (meaning && meaning->buffer)
        return rxj_read_access(r, meaning->buffer, node->items, node->loc);
    if (node->items.count != 1)
        rxj_fail(r->c, node->loc, "only a buffer takes %zu indices", node->items.count);
    if (node->head->kind == RXJ_PY_NAME && rxj_is(node->head->text, "metadata") && !meaning)
        return read_metadata_list(r, node);
    rxj_expr *whole = rxj_read_value(r, node->head);
    int64_t index = rxj_read_integer(r, node->items.at[0]);
    if (whole->kind != RXJ_LIST && whole->kind != RXJ_FIELDS && r->frame) {
        whole = rxj_as_operand(r, whole);
        index += index < 0 ? (int64_t)rxj_type_of(r->c, NULL, whole)->fields.count : 0;
        return rxj_item(r->c, whole, index);
    }
    if (whole->kind != RXJ_LIST && whole->kind != RXJ_FIELDS)
        rxj_fail(r->c, node->loc, "this is not a buffer");
    index += index < 0 ? (int64_t)whole->args.count : 0;
    if ((uint64_t)index >= whole->args.count)
        rxj_fail(r->c, node->loc, "the index is out of range: there are %zu", whole->args.count);
    return whole->args.at[index];
}

bool rxj_is_statement_word(const char *path) {
    return rxj_starts_with(path, "T.axis.") ||
           rxj_is_one_of(path, "T.launch_thread T.env_thread T.attr T.Assert T.match_buffer");
}

static rxj_expr *read_call(rxj_reader *r, rxj_syntax *call) {
    const char *path = rxj_callee_of(r, call);
    const rxj_meaning *owner =
        call->head->kind == RXJ_PY_MEMBER ? rxj_lookup(r, call->head->head) : NULL;
    if (owner && owner->buffer && rxj_is(call->head->text, "vload")) {
        rxj_syntax *args[3];
        rxj_sort_arguments(r, call, "begin dtype= predicate=", args);
        return rxj_read_masked(r, owner->buffer, args[0], args[2]);
    }
    if (call->head->kind == RXJ_PY_MEMBER && rxj_is(call->head->text, "astype") &&
        (owner || !*path))
        return rxj_read_astype(r, call);
    bool is_builtin = rxj_is_one_of(path, "min max abs") && !rxj_lookup(r, call->head) &&
                      !rxj_find(&r->file->globals, path);
    if (is_builtin)
        return rxj_read_tir_call(r, call, rxj_format(r->scratch, "T.%s", path));
    bool is_attribute = rxj_starts_with(path, "I.") || rxj_is(path, "R.device");
    if (r->frame && !rxj_starts_with(path, "T.") && !is_attribute)
        return rxj_read_relax_call(r, call, path);
    if (!strchr(path, '.'))
        rxj_fail(r->c, call->loc, "a prim func can call only TIR's intrinsics");
    if (rxj_is_statement_word(path))
        rxj_fail(r->c, call->loc, "%s is a statement of a prim func, not a value", path);
    rxj_expr *e = rxj_read_tir_call(r, call, path);
    DLDataType dtype;
    if (r->frame && rxj_is_intrinsic(e, RXJ_FOREIGN) && rxj_is_symbol(r, call, &dtype))
        rxj_fail(r->c, call->loc, "%s declares a symbol, so it must be assigned to a name", path);
    return e;
}

static rxj_expr *read_sequence(rxj_reader *r, rxj_syntax *node) {
    rxj_exprs items = {0};
    rxj_syntaxes written = rxj_spread(r, node->items);
    RXJ_EACH (item, written)
        RXJ_PUSH(r->scratch, items, rxj_as_operand(r, rxj_read_value(r, item)));
    return rxj_node(r->c, node->kind == RXJ_PY_LIST ? RXJ_LIST : RXJ_FIELDS, RXJ_VOID, items);
}

typedef struct entry {
    rxj_expr *key, *value;
    size_t position;
} entry;

static int by_key(const void *first, const void *second) {
    const entry *a = first, *b = second;
    int order = strcmp(a->key->text, b->key->text);
    return order ? order : (a->position > b->position) - (a->position < b->position);
}

static rxj_expr *read_key(rxj_reader *r, rxj_syntax *node) {
    const char *key = rxj_read_string(r, node);
    if (*key == '=') /* which marks a foreign intrinsic's keyword */
        rxj_fail(r->c, node->loc, "a key cannot start with =");
    if (rxj_starts_with(key, "tir."))
        key = rxj_format(r->c, "tirx.%s", key + strlen("tir."));
    return rxj_text_node(r->c, RXJ_STRING, key);
}

rxj_expr *rxj_add_entries(rxj_reader *r, rxj_expr *dict, rxj_exprs pairs) {
    if (!pairs.count)
        return dict;
    RXJ_VEC(entry) entries = {0};
    for (size_t i = 0; dict && i < dict->args.count; i += 2)
        RXJ_PUSH(r->scratch, entries, {dict->args.at[i], dict->args.at[i + 1], entries.count});
    for (size_t i = 0; i < pairs.count; i += 2)
        RXJ_PUSH(r->scratch, entries, {pairs.at[i], pairs.at[i + 1], entries.count});
    qsort(entries.at, entries.count, sizeof(entry), by_key);
    rxj_exprs items = {0};
    for (size_t i = 0; i < entries.count; i++) {
        if (i + 1 < entries.count && rxj_is(entries.at[i].key->text, entries.at[i + 1].key->text))
            continue;
        RXJ_PUSH(r->scratch, items, entries.at[i].key);
        RXJ_PUSH(r->scratch, items, entries.at[i].value);
    }
    return rxj_node(r->c, RXJ_DICT, RXJ_VOID, items);
}

static rxj_expr *read_entries(rxj_reader *r, rxj_expr *dict, rxj_syntax *node) {
    rxj_exprs pairs = {0};
    for (size_t i = 0; i < node->items.count; i += 2) {
        RXJ_PUSH(r->scratch, pairs, read_key(r, node->items.at[i]));
        RXJ_PUSH(r->scratch, pairs, rxj_read_attr(r, node->items.at[i + 1]));
    }
    return rxj_add_entries(r, dict, pairs);
}

/* An index map is only ever printed. Its parameters are named by position, so that they need no
 * scope and their written names do not count. */
static rxj_expr *read_lambda(rxj_reader *r, rxj_syntax *node) {
    size_t mark = r->shadowed.count;
    rxj_exprs parts = {0};
    RXJ_EACH (name, node->items) {
        const char *position = rxj_format(r->c, RXJ_LAMBDA_PARAMETER "%zu", parts.count);
        RXJ_PUSH(r->scratch, parts, rxj_foreign(r->c, position, RXJ_INT64, RXJ_NO_EXPRS));
        rxj_define(r, rxj_name_of(r, name), (rxj_meaning){.value = RXJ_LAST(parts)});
    }
    bool outer = r->in_lambda;
    r->in_lambda = true;
    RXJ_PUSH(r->scratch, parts, rxj_as_operand(r, rxj_read_value(r, node->value)));
    r->in_lambda = outer;
    rxj_leave_scope(r, mark);
    return rxj_foreign(r->c, "lambda", RXJ_VOID, parts);
}

static rxj_expr *read_unplaced(rxj_reader *r, rxj_syntax *node) {
    rxj_expr *e = rxj_read_literal(r, node);
    if (e)
        return e;
    switch (node->kind) {
    case RXJ_PY_NAME: return read_name(r, node);
    case RXJ_PY_STRING: return rxj_text_node(r->c, RXJ_STRING, rxj_format(r->c, "%s", node->text));
    case RXJ_PY_MEMBER: return read_member(r, node);
    case RXJ_PY_INDEX: return read_index(r, node);
    case RXJ_PY_CALL: return read_call(r, node);
    case RXJ_PY_TUPLE:
    case RXJ_PY_LIST: return read_sequence(r, node);
    case RXJ_PY_DICT:
        e = read_entries(r, NULL, node);
        return e ? e : rxj_node(r->c, RXJ_DICT, RXJ_VOID, RXJ_NO_EXPRS);
    case RXJ_PY_UNARY:
    case RXJ_PY_BINARY:
    case RXJ_PY_CONDITION: return rxj_read_operator(r, node);
    case RXJ_PY_LAMBDA: return read_lambda(r, node);
    case RXJ_PY_STARRED: rxj_fail(r->c, node->loc, "* cannot stand here");
    default: rxj_fail(r->c, node->loc, "expected a value");
    }
}

rxj_expr *rxj_read_value(rxj_reader *r, rxj_syntax *node) {
    rxj_charge_steps(r, node->loc, 1);
    rxj_descend(r, node->loc);
    rxj_expr *e = read_unplaced(r, node);
    rxj_ascend(r);
    return rxj_at(r->c, node->loc, e);
}

rxj_expr *rxj_read_attr(rxj_reader *r, rxj_syntax *node) {
    DLDataType outer = r->integer_dtype;
    r->integer_dtype = RXJ_INT64;
    rxj_expr *e = rxj_read_value(r, node);
    r->integer_dtype = outer;
    return e;
}

rxj_expr *rxj_read_dict(rxj_reader *r, rxj_expr *attrs, rxj_syntax *node) {
    node = rxj_expand(r, node);
    if (node->kind != RXJ_PY_DICT)
        rxj_fail(r->c, node->loc, "expected a dict");
    return read_entries(r, attrs, node);
}

rxj_expr *rxj_read_more_attrs(rxj_reader *r, rxj_expr *attrs, rxj_syntax *call) {
    rxj_syntax *dict = NULL;
    rxj_sort_arguments(r, call, "attrs", &dict);
    return rxj_read_dict(r, attrs, dict);
}

static rxj_syntax *parse_inside(rxj_reader *r, rxj_syntax *string) {
    rxj_parser parser = {
        r->scratch, rxj_tokenize(r->scratch, string->text, strlen(string->text), string->loc + 1)};
    rxj_syntax *inside = rxj_parse_expression(&parser);
    rxj_expect_newline(&parser);
    return inside;
}

rxj_expr *rxj_read_dim(rxj_reader *r, rxj_syntax *node) {
    bool outer = r->in_pattern;
    r->in_pattern |= node->kind == RXJ_PY_STRING;
    rxj_expr *dim = rxj_read_value(r, node->kind == RXJ_PY_STRING ? parse_inside(r, node) : node);
    r->in_pattern = outer;
    if (!rxj_is_integer(dim->dtype) || dim->dtype.lanes > 1)
        rxj_fail(r->c, node->loc, "expected an integer");
    return rxj_limit_expr(r, node->loc, r->in_relax ? rxj_cast(r->c, RXJ_INT64, dim) : dim);
}

rxj_exprs rxj_read_dims(rxj_reader *r, rxj_syntax *node) {
    rxj_syntax *expanded = rxj_expand(r, node);
    rxj_expr *member = node->kind == RXJ_PY_MEMBER ? rxj_read_value(r, node) : NULL;
    if (member && member->kind == RXJ_LIST) /* another buffer's shape or strides */
        return member->args;
    rxj_syntaxes items = rxj_items_of(r, expanded->kind == RXJ_PY_CALL ? node : expanded);
    if (items.count > RXJ_MAX_RANK)
        rxj_fail(r->c, node->loc, "%zu dimensions are more than the limit of %d", items.count,
                 RXJ_MAX_RANK);
    rxj_exprs dims = {0};
    RXJ_EACH (item, items)
        RXJ_PUSH(r->c, dims, rxj_read_dim(r, item));
    return dims;
}

rxj_exprs rxj_read_shape(rxj_reader *r, rxj_syntax *node) {
    rxj_exprs dims = rxj_read_dims(r, node);
    RXJ_EACH (dim, dims)
        if (dim->kind == RXJ_VAR)
            ((struct rxj_var *)dim->var)->is_size = true; /* its function is still being built */
    return dims;
}

int64_t rxj_read_integer(rxj_reader *r, rxj_syntax *node) {
    rxj_expr *e = rxj_read_attr(r, node);
    if (e->kind != RXJ_INT)
        rxj_fail(r->c, node->loc, "expected a constant integer");
    return e->integer;
}

const char *rxj_read_string(rxj_reader *r, rxj_syntax *node) {
    rxj_expr *e = rxj_read_value(r, node);
    if (e->kind != RXJ_STRING && e->kind != RXJ_DTYPE)
        rxj_fail(r->c, node->loc, "expected a string");
    return e->text;
}

DLDataType rxj_read_dtype(rxj_reader *r, rxj_syntax *node) {
    const char *name = rxj_read_string(r, node);
    DLDataType dtype;
    if (!rxj_dtype_parse(name, &dtype))
        rxj_fail(r->c, node->loc, "the dtype \"%.40s\" is not supported", name);
    return dtype;
}

bool rxj_path_is_dtype(const char *path, DLDataType *out) {
    return rxj_starts_with(path, "T.") && rxj_dtype_parse(path + 2, out);
}
