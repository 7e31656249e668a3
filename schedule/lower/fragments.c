/* TVM's wmma fragments, to local buffers that hold each thread's share of them.
 *
 *   a = T.sblock_alloc_buffer((64, 32), "float16", scope="wmma.matrix_a")
 *   A = T.match_buffer(a[i * 16:i * 16 + 16, 16:32], ...)
 *   T.tvm_load_matrix_sync(A.data, 16, 16, 16, ..., S.access_ptr("r"), S.strides[0], "row_major")
 * becomes
 *   a = T.sblock_alloc_buffer((4, 2, 16), "float16", scope="local")
 *   T.wmma_load_a(T.address_of(a[i, 1, 0]), T.address_of(S[0, 0]), 16, "row")
 *
 * No offset or stride is left that would depend on how a buffer is compacted. */
#include "ir/footprint.h"
#include "schedule/lower/lowering.h"
#include "schedule/lower/matrices.h"
#include "schedule/lower/written.h"

#define TRANSFERS "T.tvm_load_matrix_sync T.tvm_store_matrix_sync"

/* The arguments of a transfer. A fill has its value in place of the pointer. */
enum { DATA, M, N, K, INDEX, POINTER, STRIDE, LAYOUT };

/* What the calls say about one buffer of fragments. */
typedef struct fragments {
    char role;
    int64_t m;
    const char *layout; /* of a factor, once it is loaded */
    rxj_footprint tile; /* of the regions that are matched, if any is */
    rxj_buffer *shares;
} fragments;

typedef struct reader {
    rxj_context *c;
    rxj_map buffers, matches, fragments; /* all by data */
} reader;

static bool holds_fragments(rxj_buffer *buffer) {
    return rxj_is_one_of(buffer->scope, "wmma.matrix_a wmma.matrix_b wmma.accumulator");
}

static rxj_expr *call_among(rxj_stmt *stmt, const char *names) {
    bool is_call = stmt->kind == RXJ_EVALUATE && stmt->value->kind == RXJ_INTRINSIC;
    return is_call && rxj_is_one_of(stmt->value->intrinsic->name, names) ? stmt->value : NULL;
}

static rxj_buffer *buffer_of(const reader *r, rxj_expr *data) {
    return data->kind == RXJ_VAR ? rxj_get(&r->buffers, data->var) : NULL;
}

static rxj_expr *first_element(rxj_context *c, rxj_buffer *buffer) {
    rxj_exprs zeros = {0};
    while (zeros.count < buffer->shape.count)
        RXJ_PUSH(c, zeros, rxj_int(c, 0));
    return rxj_load(c, buffer, zeros);
}

/* The first element of `buffer`, in the allocation that it is a region of. */
static rxj_expr *origin_of(const reader *r, rxj_buffer *buffer) {
    rxj_expr *element = first_element(r->c, buffer);
    for (rxj_stmt *match; (match = rxj_get(&r->matches, element->buffer->data));)
        element = rxj_matched_element(r->c, match, element);
    return element;
}

static bool is_offset_of(rxj_expr *e, rxj_buffer *buffer) {
    if (buffer->offset)
        return rxj_compare(e, buffer->offset) == 0;
    return e->kind == RXJ_INTRINSIC && rxj_is(e->intrinsic->name, ".elem_offset") &&
           e->args.at[0]->var == buffer->data;
}

static bool has_offset_of(rxj_expr *e, rxj_buffer *buffer) {
    RXJ_EACH (arg, e->args)
        if (has_offset_of(arg, buffer))
            return true;
    return is_offset_of(e, buffer);
}

/* ---- What the calls say ---- */

static const char *layout_of(rxj_context *c, rxj_expr *call) {
    rxj_expr *layout = call->args.at[LAYOUT];
    if (layout->kind != RXJ_STRING || !rxj_is_one_of(layout->text, "row_major col_major"))
        rxj_fail(c, call->loc, "the layout must be \"row_major\" or \"col_major\"");
    return rxj_is(layout->text, "row_major") ? "row" : "col";
}

static int64_t height_of(rxj_context *c, rxj_expr *call) {
    for (int64_t m = 8; m <= 32; m *= 2)
        if (rxj_is_int(call->args.at[M], m) && rxj_is_int(call->args.at[N], RXJ_WMMA_RESULTS / m) &&
            rxj_is_int(call->args.at[K], RXJ_WMMA_DEPTH))
            return m;
    rxj_fail(c, call->loc, "m, n and k must be 16, 16, 16 or 32, 8, 16 or 8, 32, 16");
}

static void require_arity(rxj_context *c, rxj_expr *call, size_t arity) {
    if (call->args.count != arity)
        rxj_fail(c, call->loc, "%s takes %zu arguments", call->intrinsic->name, arity);
}

static void note_tile(const reader *r, rxj_expr *call, fragments *f, rxj_buffer *region) {
    rxj_footprint tile = rxj_wmma_tile(f->role, f->m);
    rxj_exprs shape = region->shape;
    if (shape.count > 1 && !rxj_is_int(RXJ_LAST(shape), tile.columns))
        tile = (rxj_footprint){tile.columns, tile.rows};
    if (shape.count < 2 || !rxj_is_int(shape.at[shape.count - 2], tile.rows) ||
        !rxj_is_int(RXJ_LAST(shape), tile.columns) || (f->tile.rows && f->tile.rows != tile.rows))
        rxj_fail(r->c, call->loc, "%s must have the shape of one fragment", region->name);
    f->tile = tile;
}

static void note_call(reader *r, rxj_expr *call, bool is_transfer) {
    rxj_context *c = r->c;
    require_arity(c, call, is_transfer ? LAYOUT + 1 : POINTER + 1);
    rxj_buffer *named = buffer_of(r, call->args.at[DATA]),
               *whole = named ? origin_of(r, named)->buffer : NULL;
    if (!whole || !holds_fragments(whole))
        rxj_fail(c, call->loc, "expected the data of a buffer in a wmma scope");
    fragments *f = rxj_get(&r->fragments, whole->data);
    if (!f) {
        const char *factor = strchr(whole->scope, '_');
        f = RXJ_NEW(c, fragments, *(factor ? factor + 1 : "c"), height_of(c, call));
        rxj_put(c, &r->fragments, whole->data, f);
    }
    const char *layout = is_transfer && f->role != 'c' ? layout_of(c, call) : f->layout;
    if (f->m != height_of(c, call) || (f->layout && !rxj_is(layout, f->layout)))
        rxj_fail(c, call->loc, "all fragments of %s must have one shape and layout", whole->name);
    f->layout = layout;
    if (named != whole)
        note_tile(r, call, f, named);
}

static bool survey(rxj_stmt *stmt, void *data) {
    reader *r = data;
    if (stmt->kind == RXJ_DECLARE && stmt->flavor != RXJ_VIEW)
        rxj_put(r->c, &r->buffers, stmt->buffer->data, stmt->buffer);
    if (stmt->kind == RXJ_DECLARE && stmt->flavor == RXJ_MATCH &&
        stmt->buffer->data != stmt->target->buffer->data)
        rxj_put(r->c, &r->matches, stmt->buffer->data, stmt);
    if (call_among(stmt, TRANSFERS " T.tvm_fill_fragment"))
        note_call(r, stmt->value, call_among(stmt, TRANSFERS));
    return true;
}

/* ---- Shares ---- */

/* Counts `positions`, which are a shape or an element's indices, in tiles. */
static rxj_exprs in_tiles(rxj_context *c, rxj_exprs positions, rxj_footprint tile, bool rounds_up) {
    const int64_t units[] = {tile.rows, tile.columns};
    positions = rxj_copy_exprs(c, positions);
    for (size_t i = 0; i < RXJ_COUNT(units); i++) {
        rxj_expr **at = &positions.at[positions.count - 2 + i], *unit = rxj_int(c, units[i]);
        *at = rounds_up ? rxj_ceil_div(c, *at, unit) : rxj_binary(c, RXJ_FLOOR_DIV, *at, unit);
    }
    return positions;
}

static rxj_buffer *shares_of(rxj_context *c, rxj_buffer *whole, const fragments *f) {
    rxj_footprint tile = rxj_wmma_tile(f->role, f->m);
    rxj_exprs shape = {0};
    if (f->tile.rows)
        shape = in_tiles(c, whole->shape, f->tile, true);
    else
        RXJ_PUSH(
            c, shape,
            rxj_ceil_div(c, rxj_product(c, whole->shape), rxj_int(c, tile.rows * tile.columns)));
    RXJ_PUSH(c, shape, rxj_int(c, rxj_wmma_share(f->role, f->m, whole->dtype)));
    struct rxj_buffer *shares = rxj_new_buffer(c, whole->name, whole->dtype, shape);
    shares->loc = whole->loc;
    shares->scope = "local";
    return shares;
}

/* NULL if `buffer` has none, or if no call gives their shape. */
static fragments *fragments_in(const reader *r, rxj_buffer *buffer) {
    return buffer ? rxj_get(&r->fragments, origin_of(r, buffer)->buffer->data) : NULL;
}

/* Element `part` of this thread's share of one fragment. TVM numbers a region's fragment by the
 * region's offset; any other number counts from the start of the allocation. */
static rxj_expr *share_at(const reader *r, rxj_expr *data, rxj_expr *index, rxj_expr *part) {
    rxj_context *c = r->c;
    rxj_buffer *named = buffer_of(r, data);
    const fragments *f = fragments_in(r, named);
    bool is_region = named && rxj_get(&r->matches, named->data) && has_offset_of(index, named);
    if (!f || !f->shares || (is_region && !f->tile.rows) || !rxj_is_integer(index->dtype))
        rxj_fail(c, data->loc, "expected a fragment that is filled, loaded or stored");
    rxj_exprs grid = {f->shares->shape.at, f->shares->shape.count - 1, 0};
    rxj_exprs indices = is_region ? in_tiles(c, origin_of(r, named)->args, f->tile, false)
                                  : rxj_delinearize(c, index, grid);
    RXJ_PUSH(c, indices, part);
    return rxj_at(c, data->loc, rxj_load(c, f->shares, indices));
}

/* ---- Tiles in memory ---- */

static rxj_expr *pointee_of(const reader *r, rxj_expr *pointer) {
    if (pointer->kind != RXJ_INTRINSIC || !rxj_is(pointer->intrinsic->name, "T.tvm_access_ptr"))
        return pointer->kind == RXJ_VAR && buffer_of(r, pointer)
                   ? origin_of(r, buffer_of(r, pointer))
                   : rxj_pointee(pointer);
    require_arity(r->c, pointer, 5);
    rxj_buffer *buffer = buffer_of(r, pointer->args.at[1]);
    rxj_expr *offset = pointer->args.at[2];
    if (buffer && is_offset_of(offset, buffer))
        return first_element(r->c, buffer);
    if (!buffer || rxj_get(&r->matches, buffer->data) || buffer->strides.count ||
        !rxj_is_integer(offset->dtype))
        return NULL;
    return rxj_load(r->c, buffer, rxj_delinearize(r->c, offset, buffer->shape));
}

/* The tile's first element, in a buffer whose rows are the tile's. That may need a view. */
static rxj_expr *tile_of(const reader *r, rxj_expr *call, rxj_footprint tile, rxj_stmts *out) {
    rxj_context *c = r->c;
    rxj_expr *corner = pointee_of(r, call->args.at[POINTER]), *stride = call->args.at[STRIDE];
    if (!corner || !rxj_is_integer(stride->dtype) || stride->dtype.lanes > 1)
        rxj_fail(c, call->loc, "expected the address of a buffer's element, and then a stride");
    rxj_buffer *buffer = corner->buffer;
    if (buffer->shape.count > 1 && rxj_prove_equal(c, stride, rxj_row_stride(buffer)))
        return rxj_at(c, call->loc, corner);
    if (rxj_get(&r->matches, buffer->data) || buffer->strides.count)
        rxj_fail(c, call->loc, "the stride must be that of the rows of %s", buffer->name);
    struct rxj_buffer *view = rxj_copy(c, buffer, sizeof *view);
    view->shape = rxj_copy_exprs(c, RXJ_EXPRS(rxj_int(c, tile.rows), rxj_int(c, tile.columns)));
    view->strides = rxj_copy_exprs(c, RXJ_EXPRS(stride, rxj_int(c, 1)));
    view->offset = rxj_flat_index(c, corner);
    RXJ_PUSH(c, *out, rxj_declare(c, RXJ_VIEW, view));
    return rxj_at(c, call->loc, first_element(c, view));
}

/* ---- Calls ---- */

static void fill(const reader *r, rxj_expr *call, rxj_stmts *out) {
    rxj_context *c = r->c;
    rxj_expr *const *args = call->args.at;
    rxj_buffer *shares = share_at(r, args[DATA], args[INDEX], rxj_int(c, 0))->buffer;
    rxj_var *part = rxj_new_axis(c, "part", RXJ_LAST(shares->shape));
    rxj_stmt *store = rxj_store(c, share_at(r, args[DATA], args[INDEX], rxj_use(c, part)),
                                rxj_cast(c, shares->dtype, args[POINTER]));
    RXJ_PUSH(c, *out, rxj_loop_over(c, part, rxj_one_stmt(c, store)));
}

static void transfer(const reader *r, rxj_expr *call, rxj_stmts *out) {
    rxj_context *c = r->c;
    rxj_expr *share = share_at(r, call->args.at[DATA], call->args.at[INDEX], rxj_int(c, 0));
    const fragments *f = fragments_in(r, buffer_of(r, call->args.at[DATA]));
    const char *layout = layout_of(c, call);
    rxj_expr *tile = tile_of(r, call, rxj_laid_out(rxj_wmma_tile(f->role, f->m), layout), out);
    bool stores = rxj_is(call->intrinsic->name, "T.tvm_store_matrix_sync");
    if (stores && f->role != 'c')
        rxj_fail(c, call->loc, "only an accumulator can be stored");
    rxj_stmt *made = rxj_matrix_call(
        c, call->loc, stores ? "T.wmma_store" : rxj_format(c, "T.wmma_load_%c", f->role),
        RXJ_EXPRS(stores ? tile : share, stores ? share : tile),
        RXJ_EXPRS(rxj_int(c, f->m), rxj_text_node(c, RXJ_STRING, layout)));
    RXJ_PUSH(c, *out, made);
}

static void multiply(const reader *r, rxj_expr *call, rxj_stmts *out) {
    rxj_context *c = r->c;
    const fragments *f[4];
    rxj_exprs shares = {0};
    require_arity(c, call, 2 * RXJ_COUNT(f));
    for (size_t i = 0; i < RXJ_COUNT(f); i++) {
        rxj_expr *data = rxj_at(c, call->loc, call->args.at[2 * i]);
        RXJ_PUSH(c, shares, share_at(r, data, call->args.at[2 * i + 1], rxj_int(c, 0)));
        f[i] = fragments_in(r, buffer_of(r, data));
        if (f[i]->role != "cabc"[i] || f[i]->m != f[0]->m)
            rxj_fail(c, call->loc,
                     "expected an accumulator, a matrix_a, a matrix_b and an accumulator, all "
                     "for one m, n and k");
    }
    const char *layouts = rxj_format(c, "%s.%s", f[1]->layout ? f[1]->layout : "row",
                                     f[2]->layout ? f[2]->layout : "row");
    RXJ_PUSH(
        c, *out,
        rxj_matrix_call(c, call->loc, "T.wmma", shares,
                        RXJ_EXPRS(rxj_int(c, f[0]->m), rxj_text_node(c, RXJ_STRING, layouts))));
}

static bool refuse_element(rxj_expr *e, void *data) {
    const reader *r = data;
    if (e->kind == RXJ_LOAD && fragments_in(r, e->buffer))
        rxj_fail(r->c, e->loc, "the elements of %s are spread over a warp, and have no index",
                 e->buffer->name);
    return true;
}

static void rewrite(rxj_context *c, rxj_stmt *stmt, rxj_stmts *out, void *data) {
    fragments *f = stmt->kind == RXJ_DECLARE ? fragments_in(data, stmt->buffer) : NULL;
    if (f && stmt->flavor != RXJ_MATCH && stmt->flavor != RXJ_VIEW) {
        f->shares = shares_of(c, stmt->buffer, f);
        RXJ_PUSH(c, *out, rxj_declare(c, stmt->flavor, f->shares));
    } else if (call_among(stmt, "T.tvm_fill_fragment")) {
        fill(data, stmt->value, out);
    } else if (call_among(stmt, TRANSFERS)) {
        transfer(data, stmt->value, out);
    } else if (call_among(stmt, "T.tvm_mma_sync")) {
        multiply(data, stmt->value, out);
    } else if (!f) {
        if (stmt->kind != RXJ_BLOCK)
            rxj_walk_operands(stmt, refuse_element, data);
        RXJ_PUSH(c, *out, rxj_rewrite_bodies(c, stmt, rewrite, data));
    }
}

rxj_stmts rxj_distribute_fragments(rxj_context *c, rxj_buffers params, rxj_stmts body) {
    reader r = {.c = c};
    RXJ_EACH (param, params)
        rxj_put(c, &r.buffers, param->data, param);
    rxj_walk_stmts(body, survey, &r);
    return r.fragments.count ? rxj_rewrite_stmts(c, body, rewrite, &r) : body;
}
