#include "tests/support/interpreter.h"

#include "tests/support/run.h"

#include <inttypes.h>

typedef struct interpreter {
    rxj_context *c;
    const rxj_program *program;
    number *scalars; /* by their variable's id */
    array **arrays;  /* likewise, for Relax's tensors */
    rxj_map buffers; /* to their arrays */
    RXJ_VEC(array *) summed;
    const char *kernel;
    int64_t lane;
    number stray; /* stands for an element that is out of range */
    outcome out;
} interpreter;

typedef enum flow { GOES_ON, CONTINUES, BREAKS } flow;

/* ---- Expressions ---- */

static number evaluate(interpreter *in, rxj_expr *e);

static int64_t decide(interpreter *in, rxj_expr *e) {
    number x = evaluate(in, e);
    in->out.is_undecided |= !is_known(x) && !in->out.faults.count;
    return x.integer;
}

static number fault(interpreter *in, const char *message) {
    RXJ_PUSH(in->c, in->out.faults, rxj_format(in->c, "in %s: %s", in->kernel, message));
    return UNKNOWN;
}

static bool is_below(interpreter *in, const char *buffer, int64_t index, int64_t size) {
    if (index < 0 || index >= size)
        fault(in, rxj_format(in->c, "an index of %s is out of range: %" PRId64 ",", buffer, index));
    return index >= 0 && index < size;
}

static number *element(interpreter *in, rxj_expr *load) {
    const array *a = rxj_get(&in->buffers, load->buffer);
    const char *name = load->buffer->name;
    int64_t offset = 0;
    bool is_inside = true;
    for (int d = 0; d < a->rank; d++) {
        int64_t index = decide(in, load->args.at[d]);
        if (is_below(in, name, index, a->shape[d]) &&
            (!a->origin || is_below(in, name, a->origin[d] + index, a->whole->shape[d])))
            offset += index * a->strides[d];
        else
            is_inside = false;
    }
    if (is_inside && a->whole && !a->origin)
        is_inside = is_below(in, name, offset, (int64_t)a->whole->count);
    in->stray = UNKNOWN;
    return is_inside ? &a->elements[offset] : &in->stray;
}

static number evaluate_binary(interpreter *in, rxj_expr *e) {
    DLDataType dtype = e->args.at[0]->dtype;
    number a = evaluate(in, e->args.at[0]);
    if ((e->kind == RXJ_AND || e->kind == RXJ_OR) && is_known(a) &&
        a.integer == (e->kind == RXJ_OR))
        return a;
    if (!rxj_kind_is(e->kind, RXJ_DIVISION) || rxj_is_float(dtype))
        return combine_numbers(e->kind, dtype, a, evaluate(in, e->args.at[1]));
    number divisor = {.integer = decide(in, e->args.at[1])};
    return divisor.integer ? combine_numbers(e->kind, dtype, a, divisor)
                           : fault(in, "an integer is divided by zero");
}

static number evaluate(interpreter *in, rxj_expr *e) {
    rxj_expr *const *args = e->args.at;
    number x;
    switch (e->kind) {
    case RXJ_INT: return (number){.integer = e->integer};
    case RXJ_FLOAT: return convert_number(RXJ_FLOAT64, e->dtype, (number){.real = e->real});
    case RXJ_VAR: return in->scalars[e->var->id];
    case RXJ_LOAD: return *element(in, e);
    case RXJ_CAST: return convert_number(args[0]->dtype, e->dtype, evaluate(in, args[0]));
    case RXJ_NOT: return combine_numbers(RXJ_EQ, RXJ_BOOL, evaluate(in, args[0]), (number){0});
    case RXJ_BROADCAST: return evaluate(in, args[0]);
    case RXJ_RAMP: return (number){.integer = decide(in, args[0]) + in->lane * decide(in, args[1])};
    case RXJ_SELECT:
    case RXJ_IF_THEN_ELSE:
        x = evaluate(in, args[0]);
        return is_known(x) ? evaluate(in, args[x.integer ? 1 : 2]) : UNKNOWN;
    case RXJ_INTRINSIC:
        x = evaluate(in, args[0]);
        return apply_intrinsic(e->intrinsic, args[0]->dtype, x,
                               e->args.count > 1 ? evaluate(in, args[1]) : x);
    default: return evaluate_binary(in, e);
    }
}

/* ---- Arrays ---- */

/* It has no elements yet. */
static array *shaped(interpreter *in, DLDataType dtype, rxj_exprs dims) {
    array *a = RXJ_NEW(in->c, array, dtype, (int)dims.count, .count = 1,
                       .shape = rxj_alloc(in->c, dims.count, sizeof(int64_t)),
                       .strides = rxj_alloc(in->c, dims.count, sizeof(int64_t)));
    for (int d = a->rank; d-- > 0;) {
        a->shape[d] = decide(in, dims.at[d]);
        a->strides[d] = (int64_t)a->count;
        a->count *= a->shape[d];
    }
    return a;
}

static array *allocate(interpreter *in, DLDataType dtype, rxj_exprs dims) {
    array *a = shaped(in, dtype, dims);
    a->elements = rxj_alloc(in->c, a->count, sizeof(number));
    for (size_t i = 0; i < a->count; i++)
        a->elements[i] = UNKNOWN;
    return a;
}

static void bind_buffer(interpreter *in, rxj_buffer *buffer, array *a) {
    rxj_put(in->c, &in->buffers, buffer, a);
    in->arrays[buffer->data->id] = a;
}

/* A sum may be taken in another order, or by an algorithm that mixes neighbouring results. Its
 * error then follows the largest of them, and not its own size. */
static void blur_sums(interpreter *in) {
    RXJ_EACH (a, in->summed) {
        double largest = 0;
        for (size_t i = 0; i < a->count; i++)
            if (isfinite(a->elements[i].real))
                largest = fmax(largest, fabs(a->elements[i].real));
        for (size_t i = 0; i < a->count; i++)
            if (isfinite(a->elements[i].real))
                a->elements[i].slack += largest * (a->dtype.bits == 64 ? 0x1p-46 : 0x1p-17);
        a->is_summed = false;
    }
    in->summed.count = 0;
}

/* ---- Statements ---- */

static flow run(interpreter *in, rxj_stmts stmts);

static void note_sum(interpreter *in, rxj_stmt *stmt) {
    rxj_expr *value = stmt->value;
    array *a = rxj_get(&in->buffers, stmt->target->buffer);
    for (size_t i = 0; value->kind == RXJ_ADD && rxj_is_float(a->dtype) && i < 2; i++) {
        rxj_expr *operand = value->args.at[i];
        if (!a->is_summed && operand->kind == RXJ_LOAD && operand->buffer == stmt->target->buffer) {
            a->is_summed = true;
            RXJ_PUSH(in->c, in->summed, a);
        }
    }
}

/* A vector is read whole before it is written. */
static void store(interpreter *in, rxj_stmt *stmt) {
    number values[16];
    for (in->lane = 0; in->lane < stmt->target->dtype.lanes; in->lane++)
        values[in->lane] = evaluate(in, stmt->value);
    for (in->lane = 0; in->lane < stmt->target->dtype.lanes; in->lane++)
        *element(in, stmt->target) = values[in->lane];
    note_sum(in, stmt);
}

/* A matched buffer has as many dimensions as the buffer that it is a region of. */
static array *match(interpreter *in, rxj_stmt *stmt) {
    const array *whole = rxj_get(&in->buffers, stmt->target->buffer);
    array *part = shaped(in, whole->dtype, stmt->buffer->shape);
    part->elements = whole->elements;
    part->strides = whole->strides;
    part->whole = whole;
    part->origin = rxj_alloc(in->c, whole->rank, sizeof(int64_t));
    part->is_summed = true; /* its elements do not lie together */
    for (int d = 0; d < whole->rank; d++) {
        rxj_expr *range = stmt->target->args.at[d];
        part->origin[d] = decide(in, range->kind == RXJ_SLICE ? range->args.at[0] : range);
        part->elements += whole->strides[d] * part->origin[d];
    }
    return part;
}

static void declare(interpreter *in, rxj_stmt *stmt) {
    rxj_buffer *buffer = stmt->buffer;
    array *a = stmt->flavor == RXJ_MATCH  ? match(in, stmt)
               : stmt->flavor == RXJ_VIEW ? shaped(in, buffer->dtype, buffer->shape)
                                          : allocate(in, buffer->dtype, buffer->shape);
    if (stmt->flavor == RXJ_VIEW) {
        const array *viewed = in->arrays[buffer->data->id];
        a->whole = viewed->whole && !viewed->origin ? viewed->whole : viewed;
        a->elements = viewed->elements;
    }
    if (stmt->flavor == RXJ_SCALAR && stmt->value)
        a->elements[0] = evaluate(in, stmt->value);
    bind_buffer(in, buffer, a);
}

static void run_for(interpreter *in, rxj_stmt *loop) {
    int64_t first = decide(in, loop->min), extent = decide(in, loop->extent);
    for (int64_t i = 0; i < extent; i++) {
        in->scalars[loop->var->id] = (number){.integer = first + i};
        if (run(in, loop->body) == BREAKS)
            break;
    }
}

static flow run_block(interpreter *in, rxj_stmt *block) {
    if (block->value && !decide(in, block->value))
        return GOES_ON;
    bool is_first = true;
    RXJ_EACH (axis, block->other) {
        number value = in->scalars[axis->var->id] = evaluate(in, axis->value);
        is_first &= axis->flavor != RXJ_REDUCE || value.integer == decide(in, axis->min);
    }
    if (is_first && block->body.at[0]->kind == RXJ_INIT)
        run(in, block->body.at[0]->body);
    return run(in, block->body);
}

static flow run_one(interpreter *in, rxj_stmt *stmt) {
    switch (stmt->kind) {
    case RXJ_STORE: store(in, stmt); break;
    case RXJ_LET: in->scalars[stmt->var->id] = evaluate(in, stmt->value); break;
    case RXJ_DECLARE: declare(in, stmt); break;
    case RXJ_FOR: run_for(in, stmt); break;
    case RXJ_WHILE:
        while (decide(in, stmt->value) && run(in, stmt->body) != BREAKS)
            continue;
        break;
    case RXJ_ASSERT:
        if (!decide(in, stmt->value))
            fault(in, stmt->name);
        break;
    case RXJ_EVALUATE: return rxj_is_intrinsic(stmt->value, RXJ_BREAK) ? BREAKS : CONTINUES;
    case RXJ_IF: return run(in, decide(in, stmt->value) ? stmt->body : stmt->other);
    case RXJ_BLOCK: return run_block(in, stmt);
    default: break;
    }
    return GOES_ON;
}

static flow run(interpreter *in, rxj_stmts stmts) {
    flow next = GOES_ON;
    for (size_t i = 0; next == GOES_ON && i < stmts.count; i++)
        next = run_one(in, stmts.at[i]);
    return next;
}

/* ---- Relax ---- */

static void run_call(interpreter *in, rxj_binding *binding) {
    rxj_kernel *kernel = rxj_kernel_of(in->program, binding->value->args.at[0]);
    rxj_exprs args = binding->value->args.at[1]->args;
    rxj_type *type = binding->var->type;
    array *out = in->arrays[binding->var->id] = allocate(in, type->dtype, type->dims);
    for (size_t i = 0; i < args.count; i++) {
        rxj_kernel_param param = kernel->params.at[i];
        if (param.scalar)
            in->scalars[param.scalar->id] = evaluate(in, args.at[i]);
        else
            bind_buffer(in, param.buffer, in->arrays[args.at[i]->var->id]);
    }
    bind_buffer(in, RXJ_LAST(kernel->params).buffer, out);
    in->kernel = kernel->name;
    RXJ_EACH (stmt, kernel->body) {
        run_one(in, stmt);
        blur_sums(in);
    }
    /* A reduction over nothing never runs its init, and the stand-in reports a use of that. */
    in->out.is_undecided |= out->count && !rxj_is_float(out->dtype) && !is_known(out->elements[0]);
}

/* Most are small and round, so that sums are exact and one wrong term shows. */
static number make_up(DLDataType dtype, uint64_t *random, bool is_wild) {
    static const double specials[] = {NAN, INFINITY, -INFINITY, 1000, -0.0};
    int64_t small = random_below(random, 17) - 8, special = random_below(random, 64);
    if (rxj_is_float(dtype))
        return (number){.real = is_wild && special < 5 ? specials[special] : (double)small / 8};
    if (is_wild && special < 16)
        return (number){.integer = rxj_is_bool(dtype) ? 1 : (int64_t)*random};
    return (number){.integer = rxj_is_bool(dtype)      ? small > 0
                               : dtype.code == kDLUInt ? small + 8
                                                       : small};
}

static void make_up_argument(interpreter *in, rxj_var *param, uint64_t *random) {
    array *a = in->arrays[param->id] = allocate(in, param->type->dtype, param->type->dims);
    void *data = rxj_alloc(in->c, a->count, a->dtype.bits / 8);
    for (size_t i = 0; i < a->count; i++) {
        write_number(a->dtype, data, i,
                     make_up(a->dtype, random, rxj_starts_with(param->name, "wild")));
        a->elements[i] = read_number(a->dtype, data, i);
    }
    RXJ_PUSH(in->c, in->out.args,
             {RXJ_TENSOR, .tensor = {data, {kDLCPU, 0}, a->rank, a->dtype, a->shape}});
}

outcome interpret(rxj_context *c, const rxj_module *module, const int64_t *sizes, uint64_t seed) {
    size_t vars = module->context.var_count;
    interpreter in = {c, module->program, rxj_alloc(c, vars, sizeof(number)),
                      (array **)rxj_alloc(c, vars, sizeof(array *))};
    rxj_func *entry = rxj_find(&in.program->funcs_by_name, "main");
    rxj_exprs symbols = entry->params.at[0]->type->dims;
    for (size_t i = 0; i < symbols.count; i++)
        in.scalars[symbols.at[i]->var->id].integer = sizes[i];
    RXJ_PUSH(c, in.out.args, {RXJ_SHAPE, .shape = {sizes, symbols.count}});
    for (size_t i = 1; i < entry->params.count; i++) {
        uint64_t random = seed * 1000 + i;
        make_up_argument(&in, entry->params.at[i], &random);
    }
    RXJ_EACH (binding, entry->body.bindings)
        if (!in.out.faults.count)
            run_call(&in, binding);
    RXJ_EACH (result, entry->body.result->args)
        RXJ_PUSH(c, in.out.results, in.arrays[result->var->id]);
    return in.out;
}
