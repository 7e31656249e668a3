/* Folding interprets a definition's loops, with expressions for the elements. */
#include "ops/fold.h"

#include "ir/constant.h"
#include "ir/infer.h"
#include "ir/walk.h"
#include "ops/define/steps.h"

#include <math.h>

enum { MAX_TURNS = 8 * RXJ_MAX_FOLDED, MAX_ELEMENT_NODES = 200 };

typedef struct folder {
    rxj_definition *d;
    const rxj_map *known;
    rxj_map indices;  /* of the loops that are open */
    rxj_map contents; /* buffer to its rxj_exprs */
    size_t turns;
} folder;

/* -1 unless the tensor is small. */
static int64_t element_count(rxj_context *c, rxj_exprs dims) {
    RXJ_EACH (dim, dims)
        if (dim->kind != RXJ_INT || dim->integer > RXJ_MAX_FOLDED)
            return -1;
    int64_t count = rxj_product(c, dims)->integer;
    return count <= RXJ_MAX_FOLDED ? count : -1;
}

const rxj_folded *rxj_known_tensor(rxj_context *c, rxj_expr *value, const rxj_map *known) {
    if (value->kind != RXJ_CONSTANT)
        return value->kind == RXJ_VAR ? rxj_get(known, value->var) : NULL;
    rxj_folded tensor = {rxj_type_of(c, NULL, value)};
    int64_t count = element_count(c, tensor.type->dims);
    while ((int64_t)tensor.elements.count < count)
        RXJ_PUSH(c, tensor.elements, rxj_get_element(c, value->constant, tensor.elements.count));
    return count < 0 ? NULL : rxj_copy(c, &tensor, sizeof tensor);
}

/* ---- Floats ---- */

static rxj_expr *rounded(rxj_context *c, DLDataType dtype, double value) {
    return rxj_float(c, dtype, rxj_float_from_bits(dtype, rxj_float_to_bits(dtype, value)));
}

static rxj_expr *converted(rxj_context *c, DLDataType dtype, double value) {
    if (rxj_is_float(dtype))
        return rounded(c, dtype, value);
    if (rxj_is_bool(dtype))
        return rxj_number(c, dtype, value != 0);
    rxj_expr *whole = fabs(value) < 0x1p53 ? rxj_number(c, dtype, (int64_t)value) : NULL;
    return whole && (double)whole->integer == trunc(value) ? whole : NULL;
}

/* Only those that are exact, so that the machine's library has no say. */
static rxj_expr *fold_function(rxj_context *c, rxj_expr *call, double x) {
    static const struct {
        const char *name;
        double (*apply)(double);
    } functions[] = {{"T.sqrt", sqrt},   {"T.floor", floor},     {"T.ceil", ceil},
                     {"T.trunc", trunc}, {"T.round", nearbyint}, {"T.fabs", fabs}};
    for (size_t i = 0; i < RXJ_COUNT(functions); i++)
        if (rxj_is(call->intrinsic->name, functions[i].name))
            return rounded(c, call->dtype, functions[i].apply(x));
    return NULL;
}

/* `e` with `args`, of which one is a float if `e` is not. */
static rxj_expr *fold_floats(rxj_context *c, rxj_expr *e, rxj_exprs args) {
    double x[2] = {0};
    for (size_t i = 0; i < args.count; i++) {
        rxj_expr *arg = args.at[i];
        bool is_exact = arg->kind == RXJ_INT && fabs((double)arg->integer) < 0x1p53 &&
                        (arg->integer >= 0 || arg->dtype.code == kDLInt);
        if (i >= RXJ_COUNT(x) || (arg->kind != RXJ_FLOAT && !is_exact))
            return NULL;
        x[i] = is_exact ? (double)arg->integer : arg->real;
    }
    switch (e->kind) {
    case RXJ_CAST: return converted(c, e->dtype, x[0]);
    case RXJ_INTRINSIC: return fold_function(c, e, x[0]);
    case RXJ_ADD: return rounded(c, e->dtype, x[0] + x[1]);
    case RXJ_SUB: return rounded(c, e->dtype, x[0] - x[1]);
    case RXJ_MUL: return rounded(c, e->dtype, x[0] * x[1]);
    case RXJ_DIV: return rounded(c, e->dtype, x[0] / x[1]);
    case RXJ_MIN: return rounded(c, e->dtype, x[0] < x[1] ? x[0] : x[1]);
    case RXJ_MAX: return rounded(c, e->dtype, x[0] > x[1] ? x[0] : x[1]);
    case RXJ_EQ: return rxj_number(c, RXJ_BOOL, x[0] == x[1]);
    case RXJ_NE: return rxj_number(c, RXJ_BOOL, x[0] != x[1]);
    case RXJ_LT: return rxj_number(c, RXJ_BOOL, x[0] < x[1]);
    case RXJ_LE: return rxj_number(c, RXJ_BOOL, x[0] <= x[1]);
    case RXJ_GT: return rxj_number(c, RXJ_BOOL, x[0] > x[1]);
    case RXJ_GE: return rxj_number(c, RXJ_BOOL, x[0] >= x[1]);
    default: return NULL;
    }
}

/* ---- The interpreter. NULL, or false, gives up. ---- */

static rxj_expr *evaluate(folder *f, rxj_expr *e);

static const rxj_exprs *contents_of(folder *f, rxj_buffer *buffer) {
    rxj_context *c = f->d->c;
    const rxj_tensor_note *note = rxj_get(&f->d->steps->notes, buffer);
    int64_t count = element_count(c, buffer->shape);
    if (note && count >= 0 && !rxj_get(&f->contents, buffer)) {
        const rxj_folded *given = note->maker ? NULL : rxj_known_tensor(c, note->value, f->known);
        rxj_exprs all =
            given ? rxj_copy_exprs(c, given->elements) : rxj_list_repeat(f->d, NULL, (size_t)count);
        rxj_put(c, &f->contents, buffer, rxj_copy(c, &all, sizeof all));
    }
    return rxj_get(&f->contents, buffer);
}

static rxj_expr **element_at(folder *f, rxj_expr *load) {
    const rxj_exprs *contents = contents_of(f, load->buffer);
    int64_t flat = 0;
    for (size_t i = 0; contents && i < load->args.count; i++) {
        rxj_expr *index = evaluate(f, load->args.at[i]);
        int64_t size = load->buffer->shape.at[i]->integer;
        if (!index || index->kind != RXJ_INT || index->integer < 0 || index->integer >= size)
            return NULL;
        flat = flat * size + index->integer;
    }
    return contents ? &contents->at[flat] : NULL;
}

/* The host computes in 64 bits, so a symbol is of use only in types that are taken not to wrap. */
static rxj_expr *fold_integers(rxj_context *c, rxj_expr *e, rxj_exprs args) {
    e = rxj_with_args(c, e, args);
    if (e->kind == RXJ_INT)
        return e;
    bool is_wide = e->dtype.code == kDLInt && e->dtype.bits >= 32;
    if ((!is_wide && !rxj_is_bool(e->dtype)) || e->kind == RXJ_INTRINSIC ||
        !rxj_contains(e, RXJ_VAR) || rxj_node_count(e) > MAX_ELEMENT_NODES)
        return NULL;
    return is_wide ? rxj_cast(c, e->dtype, rxj_simplify_index(c, e)) : rxj_simplify(c, e);
}

static rxj_expr *evaluate(folder *f, rxj_expr *e) {
    rxj_context *c = f->d->c;
    if (e->kind == RXJ_LOAD) {
        rxj_expr **element = element_at(f, e);
        return element ? *element : NULL;
    }
    if (e->kind == RXJ_FLOAT)
        return rounded(c, e->dtype, e->real);
    if (!e->args.count)
        return e->kind == RXJ_VAR && rxj_get(&f->indices, e->var) ? rxj_get(&f->indices, e->var)
                                                                  : e;
    rxj_exprs args = {0};
    bool has_floats = rxj_is_float(e->dtype);
    RXJ_EACH (arg, e->args) {
        RXJ_PUSH(c, args, evaluate(f, arg));
        if (!RXJ_LAST(args))
            return NULL;
        if ((e->kind == RXJ_SELECT || e->kind == RXJ_IF_THEN_ELSE) && args.at[0]->kind == RXJ_INT)
            return evaluate(f, e->args.at[args.at[0]->integer ? 1 : 2]);
        has_floats |= rxj_is_float(arg->dtype);
    }
    return has_floats ? fold_floats(c, e, args) : fold_integers(c, e, args);
}

rxj_expr *rxj_fold_number(rxj_context *c, rxj_expr *e) {
    rxj_expr *folded = evaluate(&(folder){&(rxj_definition){c}}, e);
    return folded ? folded : e;
}

static bool run(folder *f, rxj_stmts stmts);

static bool run_loop(folder *f, rxj_stmt *loop) {
    rxj_context *c = f->d->c;
    bool goes_on = element_count(c, RXJ_EXPRS(loop->extent)) >= 0;
    for (int64_t i = 0; goes_on && i < loop->extent->integer; i++) {
        rxj_put(c, &f->indices, loop->var, rxj_int(c, i));
        goes_on = ++f->turns <= MAX_TURNS && run(f, loop->body);
    }
    return goes_on;
}

static bool run_store(folder *f, rxj_stmt *store) {
    rxj_expr **element = element_at(f, store->target);
    if (element)
        *element = evaluate(f, store->value);
    return element && *element;
}

static bool run(folder *f, rxj_stmts stmts) {
    RXJ_EACH (stmt, stmts)
        if (stmt->kind == RXJ_FOR ? !run_loop(f, stmt)
                                  : stmt->kind != RXJ_STORE || !run_store(f, stmt))
            return false;
    return true;
}

static bool has_known_operands(rxj_context *c, rxj_expr *e, const rxj_map *known) {
    RXJ_EACH (arg, e->args)
        if (!has_known_operands(c, arg, known))
            return false;
    bool is_tensor = e->kind == RXJ_CONSTANT || (e->kind == RXJ_VAR && !rxj_is_number(e->dtype));
    return !is_tensor || rxj_known_tensor(c, e, known);
}

const rxj_folded *rxj_fold_operator(rxj_context *c, rxj_expr *call, const rxj_map *known) {
    if (!has_known_operands(c, call, known))
        return NULL;
    rxj_site nowhere = {.program = rxj_alloc(c, 1, sizeof(rxj_program)),
                        RXJ_NEW(c, struct rxj_func, "folded")};
    folder f = {rxj_run_definition(c, call, &nowhere), known};
    const struct rxj_steps *steps = f.d->steps;
    if (steps->results.count != 1 || f.d->row->traits & (RXJ_GIVES_TUPLE | RXJ_RANDOM))
        return NULL;
    rxj_buffer *result = steps->results.at[0];
    const rxj_exprs *elements = contents_of(&f, result);
    RXJ_EACH (step, steps->list)
        if (!elements || step->kind != RXJ_STAGES_STEP || !run(&f, step->body))
            return NULL;
    if (!elements || !steps->list.count)
        return NULL;
    return RXJ_NEW(c, rxj_folded, rxj_tensor_type(c, result->dtype, result->shape), *elements);
}
