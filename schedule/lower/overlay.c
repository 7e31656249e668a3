/* Lets shared buffers that are in use at different times take the same memory, in a launch that
 * would otherwise need more than every GPU has. A product's result can so replace its factors.
 *
 * Time is counted in the statements of one list, which runs once. The buffers become views of one
 * pool, and a barrier goes before each that takes over another's memory. */
#include "schedule/lower/lowering.h"

enum { PORTABLE_BYTES = 48 << 10, ALIGNMENT = 128 };

typedef struct tenant {
    rxj_buffer *buffer;
    int64_t bytes, offset;
    size_t first, last; /* the statements that use it; `first` is SIZE_MAX if none does */
} tenant;

typedef struct overlay {
    RXJ_VEC(tenant) tenants;
    int64_t bytes;
} overlay;

static bool uses_shared(rxj_touches touches) {
    RXJ_EACH (touch, touches)
        if (rxj_is_shared(touch.element->buffer))
            return true;
    return false;
}

/* The one of `stmts` whose body has all the uses of shared memory and runs once, or their count. */
static size_t only_user(rxj_context *c, rxj_stmts stmts) {
    size_t user = stmts.count;
    for (size_t i = 0; i < stmts.count; i++) {
        rxj_stmt *stmt = stmts.at[i];
        if (!uses_shared(rxj_touches_in(c, rxj_one_stmt(c, stmt), NULL)))
            continue;
        if (user < stmts.count || rxj_repeats(stmt) || stmt->other.count ||
            uses_shared(rxj_own_touches(c, stmt, NULL)))
            return stmts.count;
        user = i;
    }
    return user;
}

static void find_lifetimes(rxj_context *c, overlay *o, rxj_stmts stmts) {
    for (size_t i = 0; i < stmts.count; i++) {
        rxj_touches touches = rxj_touches_in(c, rxj_one_stmt(c, stmts.at[i]), NULL);
        for (tenant *t = o->tenants.at; t < o->tenants.at + o->tenants.count; t++) {
            if (rxj_touches_of(c, touches, t->buffer->data, false).count) {
                t->first = t->first < i ? t->first : i;
                t->last = i;
            }
        }
    }
}

static bool share_memory(const tenant *a, const tenant *b) {
    return a->offset < b->offset + b->bytes && b->offset < a->offset + a->bytes;
}

/* Each takes the lowest offset that those before it leave free. */
static void find_offsets(overlay *o) {
    for (tenant *t = o->tenants.at; t < o->tenants.at + o->tenants.count; t++) {
        for (const tenant *other = o->tenants.at; other < t;) {
            bool clashes =
                t->first <= other->last && other->first <= t->last && share_memory(t, other);
            t->offset = clashes ? other->offset + other->bytes : t->offset;
            other = clashes ? o->tenants.at : other + 1;
        }
        o->bytes = rxj_max(o->bytes, t->offset + t->bytes);
    }
}

static bool changes_hands_at(const overlay *o, size_t position) {
    RXJ_EACH (next, o->tenants)
        RXJ_EACH (earlier, o->tenants)
            if (next.first == position && earlier.last < position && share_memory(&next, &earlier))
                return true;
    return false;
}

/* Gives each tenant its offset, and returns `stmts` with the barriers that this needs. */
static rxj_stmts place(rxj_context *c, overlay *o, rxj_stmts stmts) {
    size_t user = only_user(c, stmts);
    rxj_stmts out = {0};
    if (user < stmts.count) {
        struct rxj_stmt *around = rxj_copy(c, stmts.at[user], sizeof *around);
        around->body = place(c, o, around->body);
        rxj_push_all(c, &out, stmts);
        out.at[user] = around;
        return out;
    }
    find_lifetimes(c, o, stmts);
    find_offsets(o);
    for (size_t i = 0; i < stmts.count; i++) {
        if (changes_hands_at(o, i))
            RXJ_PUSH(c, out, rxj_barrier(c, stmts.at[i]->loc));
        RXJ_PUSH(c, out, stmts.at[i]);
    }
    return out;
}

static rxj_expr *use_views(rxj_context *c, rxj_expr *e, void *views) {
    return rxj_substitute(c, e, views);
}

static void move_to_views(rxj_context *c, rxj_stmt *stmt, rxj_stmts *out, void *views) {
    rxj_buffer *view = stmt->buffer ? rxj_get(views, stmt->buffer) : NULL;
    stmt = view ? rxj_declare(c, RXJ_VIEW, view) : rxj_rewrite_operands(c, stmt, use_views, views);
    RXJ_PUSH(c, *out, rxj_rewrite_bodies(c, stmt, move_to_views, views));
}

static rxj_stmts move_into_pool(rxj_context *c, const overlay *o, rxj_stmts body) {
    struct rxj_buffer *pool = rxj_new_buffer(c, "pool", RXJ_UINT8, RXJ_EXPRS(rxj_int(c, o->bytes)));
    rxj_map views = {0};
    pool->scope = "shared.dyn";
    pool->loc = o->tenants.at[0].buffer->loc;
    RXJ_EACH (t, o->tenants) {
        struct rxj_buffer *view = rxj_copy(c, t.buffer, sizeof *view);
        view->data = pool->data;
        view->scope = pool->scope;
        view->offset = rxj_int(c, t.offset / rxj_dtype_bytes(view->dtype));
        rxj_put(c, &views, t.buffer, view);
    }
    rxj_stmts out = rxj_one_stmt(c, rxj_declare(c, RXJ_ALLOC, pool));
    rxj_push_all(c, &out, rxj_rewrite_stmts(c, body, move_to_views, &views));
    return out;
}

static bool is_shared_view(rxj_stmt *stmt) {
    return stmt->kind == RXJ_DECLARE && stmt->flavor == RXJ_VIEW && rxj_is_shared(stmt->buffer);
}

rxj_stmts rxj_overlay_shared(rxj_lowering *l, rxj_stmts body) {
    rxj_context *c = l->c;
    rxj_buffers buffers = rxj_allocations_in(c, body);
    overlay o = {0};
    int64_t total = 0;
    RXJ_EACH (buffer, buffers) {
        if (!rxj_is_shared(buffer))
            continue;
        rxj_expr *bytes = rxj_type_bytes(c, rxj_tensor_type(c, buffer->dtype, buffer->shape));
        if (bytes->kind != RXJ_INT || bytes->integer > INT32_MAX || buffer->dtype.lanes > 1)
            return body;
        RXJ_PUSH(c, o.tenants,
                 {buffer, rxj_round_up(bytes->integer, ALIGNMENT), .first = SIZE_MAX});
        total += RXJ_LAST(o.tenants).bytes;
    }
    if (total <= PORTABLE_BYTES || l->orders_itself || rxj_any_stmt(body, is_shared_view))
        return body;
    rxj_stmts ordered = place(c, &o, body);
    return o.bytes < total ? move_into_pool(c, &o, ordered) : body;
}
