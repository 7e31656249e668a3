/* Which calls of the matrix intrinsics the hardware can make. */
#include "schedule/lower/matrices.h"

#include "ir/footprint.h"
#include "schedule/lower/lowering.h"

#define FLOAT(bits) {kDLFloat, (bits), 1}
#define BFLOAT {kDLBfloat, 16, 1}

static rxj_mma mmas[] = {
    {.intrinsic = "T.mma_m16n8k8",
     .depth = 8,
     .operand = FLOAT(16),
     .sum = FLOAT(32),
     .capability = 75,
     .fmas_per_cycle = 512},
    {.intrinsic = "T.mma_m16n8k8",
     .depth = 8,
     .operand = BFLOAT,
     .sum = FLOAT(32),
     .capability = 80,
     .fmas_per_cycle = 512},
    {.intrinsic = "T.mma_m16n8k8",
     .depth = 8,
     .operand = FLOAT(32),
     .sum = FLOAT(32),
     .rounding = "T.to_tf32",
     .capability = 80,
     .fmas_per_cycle = 512},
    {.intrinsic = "T.mma_m16n8k16",
     .depth = 16,
     .operand = FLOAT(16),
     .sum = FLOAT(32),
     .capability = 80,
     .fmas_per_cycle = 1024},
    {.intrinsic = "T.mma_m16n8k16",
     .depth = 16,
     .operand = BFLOAT,
     .sum = FLOAT(32),
     .capability = 80,
     .fmas_per_cycle = 1024},
};

rxj_mma *rxj_mma_at(size_t index) {
    return index < RXJ_COUNT(mmas) ? &mmas[index] : NULL;
}

rxj_stmt *rxj_matrix_call(rxj_context *c, rxj_loc loc, const char *name, rxj_exprs elements,
                          rxj_exprs options) {
    rxj_exprs args = {0};
    RXJ_EACH (element, elements)
        RXJ_PUSH(c, args, rxj_apply(c, rxj_find_intrinsic("T.address_of"), RXJ_EXPRS(element)));
    RXJ_EACH (option, options)
        RXJ_PUSH(c, args, option);
    rxj_expr *call = rxj_at(c, loc, rxj_apply(c, rxj_find_intrinsic(name), args));
    return RXJ_STMT(c, RXJ_EVALUATE, .loc = loc, .value = call);
}

/* ---- Checks ---- */

#define SHARED "shared shared.dyn"
#define TILES "global " SHARED
#define ANY "int8 uint8 int16 uint16 int32 uint32 float16 bfloat16 float32"
#define HEIGHTS "8 16 32"

/* Each operand's scopes, and then the values of each option that is a constant. */
static const struct {
    const char *scopes[4], *options[2];
} signatures[] = {
    [RXJ_MMA] = {{"local", "local", "local"}},
    [RXJ_LOAD_MATRIX] = {{"local", SHARED}, {"1 2 4"}},
    [RXJ_WMMA] = {{"local", "local", "local", "local"},
                  {HEIGHTS, "row.row row.col col.row col.col"}},
    [RXJ_WMMA_LOAD] = {{"local", TILES}, {HEIGHTS, "row col"}},
    [RXJ_WMMA_STORE] = {{TILES, "local"}, {HEIGHTS, "row col"}},
    [RXJ_COPY_ASYNC] = {{SHARED, "global"}, {"4 8 16"}},
};

/* For the other calls: the dtypes of the first operand, and of the second if that may differ. Any
 * third is like the second, and any fourth like the first. */
static const struct {
    const char *names, *first, *second;
    int capability;
} forms[] = {
    {"T.ldmatrix T.ldmatrix_trans", ANY, NULL, 75},
    {"T.wmma_load_a T.wmma_load_b", "float16 int8 uint8", NULL, 75},
    {"T.wmma_load_a T.wmma_load_b", "bfloat16", NULL, 80},
    {"T.wmma_load_c T.wmma_store", "float16 float32 int32", NULL, 75},
    {"T.wmma", "float16 float32", "float16", 75},
    {"T.wmma", "int32", "int8 uint8", 75},
    {"T.wmma", "float32", "bfloat16", 80},
    {"T.cp_async", ANY, NULL, 80},
};

static void require_capability(const rxj_lowering *l, rxj_expr *call, int capability) {
    if (l->of->machine->capability < capability)
        rxj_refuse_schedule(l->of, call->loc, "this %s needs sm_%d or later, not sm_%d",
                            call->intrinsic->name, capability, (int)l->of->machine->capability);
}

static _Noreturn void refuse_argument(rxj_context *c, rxj_expr *call, size_t position,
                                      const char *must, const char *words) {
    rxj_fail(c, call->loc, "argument %zu of %s must %s%s", position + 1, call->intrinsic->name,
             must, words);
}

/* Returns the number of operands. */
static size_t check_signature(rxj_context *c, rxj_expr *call) {
    const char *const *scopes = signatures[call->intrinsic->id].scopes,
                      *const *options = signatures[call->intrinsic->id].options;
    size_t count = 0;
    for (; count < RXJ_COUNT(signatures->scopes) && scopes[count]; count++) {
        rxj_expr *element = rxj_operand(call, count);
        if (!element || element->dtype.lanes > 1 ||
            !rxj_is_one_of(element->buffer->scope, scopes[count]))
            refuse_argument(c, call, count, "be the address of a scalar in: ", scopes[count]);
    }
    for (size_t i = 0; i < RXJ_COUNT(signatures->options) && options[i]; i++) {
        rxj_expr *option = call->args.at[count + i];
        bool is_number = *options[i] <= '9';
        if (option->kind != (is_number ? RXJ_INT : RXJ_STRING) ||
            !rxj_is_one_of(is_number ? rxj_format(c, "%lld", (long long)option->integer)
                                     : option->text,
                           options[i]))
            refuse_argument(c, call, count + i, "be one of: ", options[i]);
    }
    return count;
}

static void check_dtypes(const rxj_lowering *l, rxj_expr *call, size_t operands) {
    const char *first = rxj_dtype_text(l->c, rxj_operand(call, 0)->dtype),
               *second = rxj_dtype_text(l->c, rxj_operand(call, 1)->dtype);
    for (size_t i = 2; i < operands; i++)
        if (!rxj_is(rxj_dtype_text(l->c, rxj_operand(call, i)->dtype), i == 2 ? second : first))
            refuse_argument(l->c, call, i, "point to ", i == 2 ? second : first);
    for (rxj_mma *row = mmas; row < mmas + RXJ_COUNT(mmas); row++) {
        if (rxj_is(call->intrinsic->name, row->intrinsic) &&
            rxj_dtype_equal(rxj_operand(call, 0)->dtype, row->sum) &&
            rxj_dtype_equal(rxj_operand(call, 1)->dtype, row->operand)) {
            require_capability(l, call, row->capability);
            return;
        }
    }
    for (size_t i = 0; i < RXJ_COUNT(forms); i++) {
        if (rxj_is_one_of(call->intrinsic->name, forms[i].names) &&
            rxj_is_one_of(first, forms[i].first) &&
            rxj_is_one_of(second, forms[i].second ? forms[i].second : first)) {
            require_capability(l, call, forms[i].capability);
            return;
        }
    }
    rxj_fail(l->c, call->loc, "there is no %s from %s to %s", call->intrinsic->name, second, first);
}

static void check_layout(rxj_context *c, rxj_expr *call, size_t position) {
    rxj_buffer *buffer = rxj_operand(call, position)->buffer;
    rxj_footprint covered = rxj_footprint_of(call, position);
    if (buffer->shape.count < (covered.rows > 1 ? 2U : 1U) ||
        rxj_bounds(RXJ_LAST(buffer->shape), NULL).high < covered.columns ||
        (buffer->strides.count && !rxj_is_int(RXJ_LAST(buffer->strides), 1)))
        refuse_argument(c, call, position, "be in ",
                        rxj_format(c, "%s of at least %d adjacent elements",
                                   covered.rows > 1 ? "a matrix with rows" : "a row",
                                   (int)covered.columns));
}

/* A wmma stands outside the loops over its lanes, so those must be what threadIdx.x counts. */
static void require_whole_warps(const rxj_lowering *l, rxj_expr *call) {
    bool is_wmma = rxj_is_intrinsic_with(call, RXJ_WARP_LEVEL);
    rxj_expr *threads = l->indices[RXJ_GRID_DIMS]->extent;
    for (size_t dim = RXJ_GRID_DIMS + 1; !is_wmma && dim < RXJ_LAUNCH_DIMS; dim++)
        threads = rxj_mul(l->c, threads, l->indices[dim]->extent);
    rxj_expr *spare = rxj_binary(l->c, RXJ_FLOOR_MOD, threads, rxj_int(l->c, RXJ_WARP_THREADS));
    if (!rxj_prove_equal(l->c, spare, rxj_int(l->c, 0)))
        rxj_refuse_schedule(l->of, call->loc, "%s needs a multiple of %d threads %s",
                            call->intrinsic->name, RXJ_WARP_THREADS,
                            is_wmma ? "along threadIdx.x" : "in a block");
}

static void check_call(const rxj_lowering *l, rxj_expr *call) {
    size_t operands = check_signature(l->c, call);
    check_dtypes(l, call, operands);
    for (size_t position = 0; position < operands; position++)
        check_layout(l->c, call, position);
    if (!rxj_is_intrinsic(call, RXJ_COPY_ASYNC))
        require_whole_warps(l, call);
    else if (!rxj_dtype_equal(call->args.at[3]->dtype, RXJ_BOOL))
        refuse_argument(l->c, call, 3, "be a bool", "");
}

static bool check_expr(rxj_expr *e, void *data) {
    const rxj_lowering *l = data;
    if (rxj_is_matrix_call(e))
        check_call(l, e);
    if (rxj_is_intrinsic(e, RXJ_TO_TF32) || rxj_is_intrinsic(e, RXJ_COMMIT_COPIES) ||
        rxj_is_intrinsic(e, RXJ_AWAIT_COPIES))
        require_capability(l, e, 80);
    if (rxj_is_intrinsic(e, RXJ_TO_TF32) && !rxj_dtype_equal(e->args.at[0]->dtype, RXJ_FLOAT32))
        refuse_argument(l->c, e, 0, "be a float32", "");
    if (rxj_is_intrinsic(e, RXJ_AWAIT_COPIES) &&
        (e->args.at[0]->kind != RXJ_INT || (uint64_t)e->args.at[0]->integer > INT8_MAX))
        refuse_argument(l->c, e, 0, "be a constant from 0 to 127", "");
    return true;
}

rxj_stmts rxj_check_matrix_calls(rxj_lowering *l, rxj_stmts body) {
    rxj_walk_all(body, check_expr, l);
    l->orders_itself = rxj_any_calls(body, RXJ_COPY_ASYNC) ||
                       ((rxj_any_calls(body, RXJ_MMA) || rxj_any_calls(body, RXJ_LOAD_MATRIX)) &&
                        rxj_any_stmt(body, rxj_is_barrier));
    return body;
}
