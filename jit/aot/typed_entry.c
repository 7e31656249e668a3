/* Each name starts with dim_, in_ or out_, so that none of the module's is a keyword or a macro. */
#include "jit/aot/typed_entry.h"

#include "ir/script/script.h"
#include "ir/walk.h"

#include <inttypes.h>

typedef struct typing {
    rxj_context *c;
    rxj_func *func;
    rxj_typed_entry made;
    rxj_table taken;
    rxj_map symbols; /* to their parameters' names */
    rxj_string sizes, values;
    bool is_result, is_written;
} typing;

const char *rxj_unique_name(rxj_context *c, rxj_table *taken, const char *wanted) {
    const char *name = wanted;
    for (size_t i = 2; rxj_find(taken, name); i++)
        name = rxj_format(c, "%s_%zu", wanted, i);
    rxj_enter(c, taken, name, name);
    return name;
}

static const char *new_name(typing *t, const char *start, const char *name) {
    return rxj_unique_name(t->c, &t->taken,
                           rxj_format(t->c, "%s%s", start, rxj_as_identifier(t->c, name)));
}

static void add_parameter(typing *t, const char *type, const char *name, const char *about) {
    RXJ_PUSH(t->c, t->made.parameters, {name, rxj_format(t->c, "%s%s", type, name), about, -1});
}

static void add_array(typing *t, const char *type, const char *name, int64_t count,
                      const char *about) {
    bool is_const = !t->is_result && !t->is_written;
    const char *element = rxj_format(t->c, "%s%s ", is_const ? "const " : "", type);
    RXJ_PUSH(t->c, t->made.parameters,
             {name,
              count > 0 ? rxj_format(t->c, "%s%s[%" PRId64 "]", element, name, count)
                        : rxj_format(t->c, "%s*%s", element, name),
              about, -1});
}

/* ---- Sizes ---- */

/* NULL for one that the parameters do not give, or that C could not safely work out. */
static const char *size_in_c(const typing *t, rxj_expr *e) {
    static const char *const forms[] = {
        [RXJ_ADD] = "(%s + %s)",          [RXJ_SUB] = "(%s - %s)",
        [RXJ_MUL] = "(%s * %s)",          [RXJ_MIN] = "rxj_smaller(%s, %s)",
        [RXJ_MAX] = "rxj_larger(%s, %s)", [RXJ_FLOOR_DIV] = "rxj_divide_down(%s, %s)"};
    if (e->kind == RXJ_INT)
        return e->integer == INT64_MIN ? NULL : rxj_format(t->c, "%" PRId64, e->integer);
    if (e->kind == RXJ_VAR)
        return rxj_get(&t->symbols, e->var);
    const char *form = e->kind < RXJ_COUNT(forms) ? forms[e->kind] : NULL;
    if (!form || (e->kind == RXJ_FLOOR_DIV &&
                  (e->args.at[1]->kind != RXJ_INT || e->args.at[1]->integer <= 0)))
        return NULL;
    const char *a = size_in_c(t, e->args.at[0]), *b = size_in_c(t, e->args.at[1]);
    return a && b ? rxj_format(t->c, form, a, b) : NULL;
}

/* With commas between, or NULL. */
static const char *sizes_in_c(const typing *t, rxj_type *type) {
    rxj_string all = {0};
    RXJ_EACH (dim, type->dims) {
        const char *size = size_in_c(t, dim);
        if (!size)
            return NULL;
        rxj_appendf(t->c, &all, "%s%s", all.count ? ", " : "", size);
    }
    return type->has_dims ? all.at : NULL;
}

static const char *dims_text(const typing *t, rxj_type *type) {
    rxj_string all = {0};
    for (int64_t d = 0; d < type->rank; d++)
        rxj_appendf(t->c, &all, "%s%s", d ? ", " : "",
                    type->has_dims ? rxj_expr_text(t->c, type->dims.at[d]) : "?");
    return rxj_format(t->c, "(%s)", all.count ? all.at : "");
}

static int64_t fixed_elements(rxj_type *type) {
    int64_t count = type->has_dims ? 1 : -1;
    RXJ_EACH (dim, type->dims)
        if (dim->kind != RXJ_INT || __builtin_mul_overflow(count, dim->integer, &count))
            return -1;
    return count <= RXJ_MAX_BYTES ? count : -1;
}

static const char *declare_sizes(typing *t, const char *sizes) {
    const char *name = rxj_format(t->c, "sizes%zu", t->made.value_count);
    rxj_appendf(t->c, &t->sizes, "    int64_t %s[] = {%s};\n", name, sizes);
    return name;
}

/* The caller passes them in an array, which for a result is also written. */
static const char *take_sizes(typing *t, const char *name, int64_t rank, const char *about) {
    bool is_written = t->is_written;
    t->is_written = false;
    add_array(t, "int64_t", name, rank, about);
    t->is_written = is_written;
    rxj_string copied = {0};
    for (int64_t d = 0; d < rank; d++)
        rxj_appendf(t->c, &copied, "%s%s[%" PRId64 "]", d ? ", " : "", name, d);
    return t->is_result ? name : declare_sizes(t, copied.at);
}

/* ---- Values ---- */

static void add_value(typing *t, const char *kind, DLDataType dtype, int64_t count,
                      const char *data, const char *sizes) {
    bool is_written = t->is_result || (t->is_written && rxj_is(kind, "RXJ_TENSOR"));
    rxj_appendf(t->c, &t->values, "        {%s, {%d, %d, %d}, %" PRId64 ", %s, %s, %s},\n", kind,
                dtype.code, dtype.bits, dtype.lanes, count, data && !is_written ? data : "NULL",
                data && is_written ? data : "NULL", sizes ? sizes : "NULL");
    t->made.value_count++;
}

/* NULL if C has none. A 16-bit float is passed as its bits. */
static const char *element_type(rxj_context *c, DLDataType dtype) {
    if (!rxj_is_number(dtype) || dtype.lanes != 1 || dtype.bits < 8)
        return NULL;
    if (dtype.code == kDLFloat && dtype.bits >= 32)
        return dtype.bits == 32 ? "float" : "double";
    return rxj_format(c, "%sint%d_t", dtype.code == kDLInt ? "" : "u", dtype.bits);
}

static void add_tensor(typing *t, const char *name, const char *label, rxj_type *type) {
    rxj_context *c = t->c;
    add_array(t, element_type(c, type->dtype), name, fixed_elements(type),
              rxj_format(c, "%s%s %s%s", label, rxj_dtype_name(type->dtype), dims_text(t, type),
                         t->is_written ? ", which the call may write to" : ""));
    RXJ_LAST(t->made.parameters).elements = fixed_elements(type);
    const char *sizes = sizes_in_c(t, type);
    if (sizes)
        sizes = declare_sizes(t, sizes);
    else if (type->rank)
        sizes =
            take_sizes(t, new_name(t, "", rxj_format(c, "%s_shape", name)), type->rank,
                       t->is_result ? "a shape that the buffer has room for; it gets the real one"
                                    : "its shape");
    add_value(t, "RXJ_TENSOR", type->dtype, type->rank, name, sizes);
}

static void add_shape(typing *t, const char *name, const char *label, rxj_type *type) {
    const char *sizes = t->is_result ? NULL : sizes_in_c(t, type);
    if (sizes)
        sizes = declare_sizes(t, sizes);
    else if (type->rank)
        sizes = take_sizes(t, name, type->rank,
                           rxj_format(t->c, "%sa shape %s", label, dims_text(t, type)));
    add_value(t, "RXJ_SHAPE", (DLDataType){0}, type->rank, NULL, sizes);
}

static void add_scalar(typing *t, const char *name, const char *label, rxj_type *type) {
    bool is_real = rxj_is_float(type->dtype);
    const char *symbol = !t->is_result && type->dims.count && type->dims.at[0]->kind == RXJ_VAR
                             ? rxj_get(&t->symbols, type->dims.at[0]->var)
                             : NULL;
    if (!symbol)
        add_parameter(
            t, rxj_format(t->c, "%s %s", is_real ? "double" : "int64_t", t->is_result ? "*" : ""),
            name, rxj_format(t->c, "%s%s", label, rxj_dtype_text(t->c, type->dtype)));
    add_value(t, is_real ? "RXJ_REAL" : "RXJ_INTEGER", (DLDataType){0}, 0,
              rxj_format(t->c, "%s%s", t->is_result ? "" : "&", symbol ? symbol : name), NULL);
}

static void add_any(typing *t, const char *name, const char *label, rxj_type *type) {
    add_parameter(t, t->is_result ? "rxj_value *" : "const rxj_value *", name,
                  rxj_format(t->c, "%s%s%s", label, rxj_type_text(t->c, type),
                             t->is_result ? ", which the caller releases" : ""));
    add_value(t, "RXJ_NONE", (DLDataType){0}, 0, name, NULL);
}

/* `path` is the input's name, or the result's place; then any fields' places. */
static void add(typing *t, const char *path, rxj_type *type) {
    rxj_context *c = t->c;
    if (type->kind == RXJ_TUPLE_TYPE) {
        add_value(t, "RXJ_TUPLE", (DLDataType){0}, (int64_t)type->fields.count, NULL, NULL);
        for (size_t i = 0; i < type->fields.count; i++)
            add(t, rxj_format(c, "%s%s%zu", path, *path ? "." : "", i), type->fields.at[i]);
        return;
    }
    const char *name = new_name(t, t->is_result ? "out_" : "in_", *path ? path : "0");
    const char *label = t->is_result ? "" : rxj_format(c, "%s: ", path);
    if (type->kind == RXJ_TENSOR_TYPE && type->rank >= 0 && element_type(c, type->dtype))
        add_tensor(t, name, label, type);
    else if (type->kind == RXJ_SHAPE_TYPE && type->rank >= 0)
        add_shape(t, name, label, type);
    else if (type->kind == RXJ_SCALAR_TYPE && rxj_is_number(type->dtype))
        add_scalar(t, name, label, type);
    else
        add_any(t, name, label, type);
}

/* Only those of values that are passed plainly, since the others bring their own sizes. */
static void collect_symbols(rxj_var_set *found, rxj_type *type) {
    RXJ_EACH (field, type->fields)
        if (type->kind == RXJ_TUPLE_TYPE)
            collect_symbols(found, field);
    bool is_plain = type->kind == RXJ_SHAPE_TYPE ||
                    (type->kind == RXJ_SCALAR_TYPE && rxj_is_integer(type->dtype)) ||
                    (type->kind == RXJ_TENSOR_TYPE && element_type(found->c, type->dtype));
    RXJ_EACH (dim, type->dims)
        if (is_plain && dim->kind == RXJ_VAR)
            rxj_include(found, dim->var);
}

static void add_symbols(typing *t, size_t inputs) {
    rxj_context *c = t->c;
    rxj_var_set found = {.c = c};
    for (size_t i = 0; i < inputs; i++)
        collect_symbols(&found, t->func->params.at[i]->type);
    RXJ_EACH (symbol, found.vars) {
        const char *name = new_name(t, "dim_", symbol->name);
        int64_t bound = rxj_upper_bound(t->func, symbol);
        rxj_put(c, &t->symbols, symbol, name);
        add_parameter(t, "int64_t ", name,
                      rxj_format(c, "the size %s%s", symbol->name,
                                 bound < 0 ? "" : rxj_format(c, ", at most %" PRId64, bound)));
    }
}

rxj_typed_entry rxj_type_entry(rxj_context *c, rxj_func *func, const rxj_function *function) {
    typing t = {c, func};
    add_symbols(&t, function->input_count);
    for (size_t i = 0; i < function->input_count; i++) {
        t.is_written = function->parameters[i]->may_be_written;
        add(&t, func->params.at[i]->name, func->params.at[i]->type);
    }
    t.is_written = false;
    t.is_result = true;
    add(&t, "", func->result_type);
    rxj_appendf(c, &t.made.body, "%s    const rxj_plain values[] = {\n%s    };\n",
                t.sizes.count ? t.sizes.at : "", t.values.at);
    return t.made;
}
