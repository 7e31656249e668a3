/* A request for s bytes takes the smallest free token in [s, 16s], else grows the largest in
 * [s/16, s), else makes a new one. A symbolic size takes only a token of that very size. */
#include "planner/tvm/tokens.h"

#include "ir/arith.h"
#include "ir/infer.h"
#include "ir/script/script.h"
#include "ir/walk.h"
#include "planner/pass.h"
#include "planner/textures.h"
#include "planner/tvm/tokens_lifetimes.h"
#include "planner/tvm/tokens_sizes.h"

enum { MATCH_RANGE = 16 };

typedef struct free_token {
    rxj_token *token;
    int64_t bytes;
    size_t released; /* among tokens of one size, this decides */
} free_token;

/* The free tokens that can stand in for each other, by size and then by release. */
typedef RXJ_VEC(free_token) pool;

typedef struct claim {
    rxj_token *token;
    pool *home;
} claim;

typedef struct planner {
    rxj_context *c;
    const rxj_program *program;
    rxj_symbol_ranges ranges;
    rxj_table pools;
    rxj_map claims; /* by lifetime */
    rxj_token_plan plan;
} planner;

/* The constant factors come first. NULL if they overflow. */
static rxj_expr *worst_bytes(planner *p, rxj_expr *alloc) {
    rxj_context *c = p->c;
    rxj_type *type = rxj_type_of(c, NULL, alloc);
    if (!rxj_type_bytes(c, type))
        return NULL;
    rxj_exprs dims = rxj_worst_dims(&p->ranges, type->dims), constants = {0}, symbolic = {0};
    rxj_expr *texture = rxj_texture_bytes(c, rxj_device_at(c, p->program, alloc->args.at[2]),
                                          rxj_tensor_type(c, type->dtype, dims));
    if (texture) /* TVM takes its bytes for elements */
        dims = rxj_copy_exprs(c, RXJ_EXPRS(texture));
    RXJ_PUSH(c, constants, rxj_int(c, rxj_dtype_bytes(type->dtype)));
    RXJ_EACH (dim, dims)
        RXJ_PUSH(c, *(dim->kind == RXJ_INT ? &constants : &symbolic), dim);
    rxj_expr *factor = rxj_product(c, constants);
    return factor->integer > RXJ_MAX_BYTES ? NULL : rxj_mul(c, factor, rxj_product(c, symbolic));
}

/* TVM lends a token across devices. That is right only among CPUs, which share their memory. */
static const char *memory_of(planner *p, rxj_expr *index) {
    rxj_device device = rxj_device_at(p->c, p->program, index);
    if (device.kind)
        return rxj_is_one_of(device.kind, "llvm c")
                   ? "0"
                   : rxj_format(p->c, "%s:%lld", device.kind, (long long)device.id);
    return rxj_expr_text(p->c, index);
}

/* Scratch is ordinary memory. */
static rxj_expr *scope_of(rxj_context *c, rxj_expr *alloc) {
    rxj_expr *scope = alloc->args.at[3];
    bool is_scratch = scope->kind == RXJ_STRING && rxj_is(scope->text, RXJ_SCRATCH_SCOPE);
    return is_scratch ? rxj_text_node(c, RXJ_STRING, "global") : scope;
}

static pool *pool_for(planner *p, rxj_expr *alloc, rxj_expr *bytes) {
    rxj_context *c = p->c;
    rxj_string name = {0};
    rxj_appendf(c, &name, "%s %s %s", memory_of(p, alloc->args.at[2]),
                rxj_expr_text(c, scope_of(c, alloc)), alloc->args.at[1]->text);
    if (bytes->kind != RXJ_INT) {
        rxj_var_set symbols = {.c = c};
        bytes = rxj_simplify_index(c, bytes);
        rxj_walk(bytes, rxj_collect_var, &symbols);
        rxj_appendf(c, &name, " %s", rxj_expr_text(c, bytes));
        RXJ_EACH (symbol, symbols.vars) /* two may have one name */
            rxj_appendf(c, &name, " %u", symbol->id);
    }
    if (!rxj_find(&p->pools, name.at))
        rxj_enter(c, &p->pools, name.at, rxj_alloc(c, 1, sizeof(pool)));
    return rxj_find(&p->pools, name.at);
}

/* Within their pool, symbolic sizes are all alike. */
static int64_t size_of(rxj_expr *bytes) {
    return bytes->kind == RXJ_INT ? bytes->integer : 0;
}

static size_t first_at_least(const pool *tokens, int64_t bytes, size_t released) {
    size_t low = 0, high = tokens->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        free_token at = tokens->at[middle];
        if (at.bytes < bytes || (at.bytes == bytes && at.released < released))
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void release(planner *p, claim held, size_t moment) {
    pool *tokens = held.home;
    free_token freed = {held.token, size_of(held.token->bytes), moment};
    size_t place = first_at_least(tokens, freed.bytes, moment);
    RXJ_PUSH(p->c, *tokens, freed);
    memmove(tokens->at + place + 1, tokens->at + place, (tokens->count - 1 - place) * sizeof freed);
    tokens->at[place] = freed;
}

/* NULL if no free token is near enough in size. */
static rxj_token *reuse(pool *tokens, rxj_expr *bytes) {
    int64_t size = size_of(bytes);
    size_t place = first_at_least(tokens, size, 0);
    if (place == tokens->count || tokens->at[place].bytes > size * MATCH_RANGE) {
        if (place == 0 || tokens->at[place - 1].bytes < size / MATCH_RANGE)
            return NULL;
        tokens->at[--place].token->bytes = bytes;
    }
    rxj_token *token = tokens->at[place].token;
    /* The gap is closed from the front, which is where requests of one size take from. */
    memmove(tokens->at + 1, tokens->at, place * sizeof *tokens->at);
    *tokens = (pool){tokens->at + 1, tokens->count - 1, tokens->capacity - 1};
    return token;
}

static void allocate(planner *p, const rxj_lifetime *life) {
    rxj_context *c = p->c;
    rxj_expr *alloc = life->binding->value;
    rxj_token_tensor tensor = {life->binding, NULL, worst_bytes(p, alloc), life->first_step,
                               life->last_step};
    if (tensor.bytes && !life->is_unplanned && alloc->args.at[1]->kind == RXJ_DTYPE) {
        pool *home = pool_for(p, alloc, tensor.bytes);
        tensor.token = life->last_counted ? reuse(home, tensor.bytes) : NULL;
        if (!tensor.token) {
            tensor.token =
                RXJ_NEW(c, rxj_token, p->plan.tokens.count, tensor.bytes, scope_of(c, alloc));
            RXJ_PUSH(c, p->plan.tokens, tensor.token);
        }
        rxj_put(c, &p->claims, life, RXJ_NEW(c, claim, tensor.token, home));
    }
    RXJ_PUSH(c, p->plan.tensors, tensor);
}

rxj_token_plan rxj_plan_tokens(rxj_context *c, const rxj_program *program, rxj_func *func) {
    planner p = {c, program, rxj_ranges_of(c, func)};
    rxj_moments moments = rxj_trace_tensors(c, program, func);
    for (size_t now = 1; now < moments.count; now++) {
        const rxj_lifetime *life = moments.at[now];
        const claim *held = rxj_get(&p.claims, life);
        if (now == life->born)
            allocate(&p, life);
        else if (held && life->last_counted && now == life->last_needed)
            release(&p, *held, life->last_counted);
    }
    RXJ_EACH (token, p.plan.tokens)
        p.plan.bytes = rxj_min(p.plan.bytes, INT64_MAX - RXJ_MAX_BYTES) + size_of(token->bytes);
    return p.plan;
}

int64_t rxj_token_bytes(rxj_context *c, const rxj_program *program) {
    int64_t most = 0;
    RXJ_EACH (func, program->funcs)
        if (rxj_has_frame(func))
            most = rxj_max(most, rxj_plan_tokens(c, program, func).bytes);
    return most;
}
